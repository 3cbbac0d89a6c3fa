"""What the job needs of GitHub or GitLab."""

from __future__ import annotations

import base64
import itertools
import json
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from ._programs import JobError, call, retried

LABEL = "perfscribe"
PAGE_SIZE = 100
# These would colour the JSON of `gh` and `glab`.
PLAIN_OUTPUT = {"CLICOLOR_FORCE": None, "GH_FORCE_TTY": None, "FORCE_COLOR": None, "NO_COLOR": "1"}


@dataclass(frozen=True)
class Issue:
    number: int
    body: str
    is_open: bool


def variable(name: str) -> str:
    if not os.environ.get(name):
        raise JobError(f"{name} is not set, although the CI service sets it for every such job")
    return os.environ[name]


def is_shallow() -> bool:
    """Whether the working directory is in a checkout that lacks its earlier commits."""
    return call(["git", "rev-parse", "--is-shallow-repository"], codes=(0, 128)).stdout == "true\n"


def git_settings(settings: Iterable[tuple[str, str]]) -> dict[str, str]:
    """The variables that give git these settings, after those that it is given already."""
    variables = {}
    for index, (key, value) in enumerate(settings, int(os.environ.get("GIT_CONFIG_COUNT") or 0)):
        variables[f"GIT_CONFIG_KEY_{index}"] = key
        variables[f"GIT_CONFIG_VALUE_{index}"] = value
        variables["GIT_CONFIG_COUNT"] = str(index + 1)
    return variables


class Service(ABC):
    #: The repository's address, which for a fork's pull request is that of its target.
    url: str
    #: The job's branch, or "" unless the job tests a branch's own commit.
    branch: str
    default_branch: str
    pull_request: int | None
    #: The branch that the job's commits are to be merged into, or "".
    target: str
    #: The batch that runs get which are recorded in this pipeline.
    batch: str
    #: Whether the runner is one of the service's own.
    is_hosted = False
    is_rehearsal = False
    #: The commit that people know the job by.
    commit: str
    job_name: str
    #: Whether the job may comment and open issues.
    may_write: bool
    #: `gh` or `glab`, and the variables that it needs.
    client: str
    client_variables: dict[str, str]
    #: The user and password for git, or "".
    credentials: str

    @property
    def remote(self) -> str:
        return f"{self.url}.git"

    def git_variables(self) -> dict[str, str]:
        """In the environment, the token shows in no file, command line or message."""
        variables = {"GIT_TERMINAL_PROMPT": "0"}
        if self.credentials:
            header = "Authorization: Basic " + base64.b64encode(self.credentials.encode()).decode()
            # The empty value drops the header that a checkout may have stored.
            key = f"http.{self.remote}.extraHeader"
            variables |= git_settings([(key, ""), (key, header)])
        return variables

    def fetch(self, commit: str) -> None:
        """Gives the checkout this commit, without making it shallow."""
        if call(["git", "cat-file", "-e", commit], codes=(0, 1)).returncode:
            options = ["--quiet", "--no-tags", *(["--depth=1"] if is_shallow() else [])]
            command = ["git", "fetch", *options, self.remote, commit]
            retried(lambda: call(command, env=self.git_variables()))

    def request(self, method: str, path: str, **fields: object) -> Any:
        command = [self.client, "api", path, "--method", method]
        if fields:
            command += ["--header", "Content-Type: application/json", "--input", "-"]
        answer = call(
            command, env=self.client_variables | PLAIN_OUTPUT, stdin=json.dumps(fields)
        ).stdout
        try:
            return json.loads(answer)
        except ValueError:
            raise JobError(f"{self.client} gave no JSON for {path}: {answer[:200]!r}") from None

    def items(self, path: str, query: str = "") -> Iterator[Any]:
        for page in itertools.count(1):
            address = f"{path}?{query}per_page={PAGE_SIZE}&page={page}"
            items = retried(partial(self.request, "GET", address))
            yield from items
            if len(items) < PAGE_SIZE:
                return

    @abstractmethod
    def revisions(self) -> tuple[str, str]:
        """Two commits of the checkout that differ by the pull request alone."""

    @abstractmethod
    def own_comments(self) -> Iterator[tuple[int, str]]:
        """The id and text of each comment that the token's user made on the pull request."""

    @abstractmethod
    def write_comment(self, comment: int | None, body: str) -> None:
        """Without an id, adds one."""

    @abstractmethod
    def issues(self) -> Iterator[Issue]:
        """All that have the label, closed ones too."""

    @abstractmethod
    def open_issue(self, title: str, body: str) -> int: ...

    @abstractmethod
    def update_issue(self, issue: Issue, title: str | None) -> None:
        """Without a title, keeps the old one."""
