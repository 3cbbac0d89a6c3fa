"""GitHub Actions, and GitHub's API through `gh`."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from ._programs import JobError, call
from ._service import LABEL, Issue, Service, variable

# Other events, such as pull_request_target, name the main branch but may test anybody's code.
BRANCH_EVENTS = {"push", "schedule", "workflow_dispatch", "repository_dispatch"}


class GitHub(Service):
    client = "gh"

    def __init__(self, token: str) -> None:
        server, repository = variable("GITHUB_SERVER_URL"), variable("GITHUB_REPOSITORY")
        kind, ref = variable("GITHUB_EVENT_NAME"), variable("GITHUB_REF")
        event = json.loads(Path(variable("GITHUB_EVENT_PATH")).read_bytes())
        self.url, self._api = f"{server}/{repository}", f"repos/{repository}"
        is_branch = kind in BRANCH_EVENTS and ref.startswith("refs/heads/")
        self.branch = ref.removeprefix("refs/heads/") if is_branch else ""
        # A schedule runs on the default branch, which its event may not name.
        self.default_branch = (
            self.branch if kind == "schedule" else event["repository"]["default_branch"]
        )
        self.pull_request, self.commit, self.may_write = None, variable("GITHUB_SHA"), bool(token)
        self.target = ""
        self._group = event["merge_group"] if kind == "merge_group" else None
        if self._group:
            self.target = self._group["base_ref"].removeprefix("refs/heads/")
        if kind == "pull_request":
            self.target = event["pull_request"].get("base", {}).get("ref", self.default_branch)
            head = event["pull_request"]["head"]
            self.pull_request, self.commit = event["pull_request"]["number"], head["sha"]
            self.may_write &= (head["repo"] or {}).get("full_name") == repository
        self.job_name = os.environ.get("GITHUB_JOB", "")
        self.batch = f"github/{repository}/{os.environ.get('GITHUB_RUN_ID')}"
        self.is_hosted = os.environ.get("RUNNER_ENVIRONMENT") == "github-hosted"
        self.credentials = token and f"x-access-token:{token}"
        self.client_variables = {
            "GH_HOST": urlsplit(server).netloc,
            "GH_TOKEN": token,
            "GH_ENTERPRISE_TOKEN": token,
        }

    def revisions(self) -> tuple[str, str]:
        merge = variable("GITHUB_SHA")
        self.fetch(merge)
        # A shallow checkout hides a commit's parents from all but cat-file.
        lines = call(["git", "cat-file", "commit", merge]).stdout.splitlines()
        base = self._group["base_sha"] if self._group else lines[1].removeprefix("parent ")
        self.fetch(base)
        return base, merge

    def own_comments(self) -> Iterator[tuple[int, str]]:
        try:
            login = self.request("GET", "user")["login"]
        except JobError:
            # The token of a workflow or an app may not ask who it is.
            login = None
        for comment in self.items(f"{self._api}/issues/{self.pull_request}/comments"):
            user = comment["user"] or {}
            if user.get("login") == login if login else user.get("type") == "Bot":
                yield comment["id"], comment["body"]

    def write_comment(self, comment: int | None, body: str) -> None:
        if comment is None:
            self.request("POST", f"{self._api}/issues/{self.pull_request}/comments", body=body)
        else:
            self.request("PATCH", f"{self._api}/issues/comments/{comment}", body=body)

    def issues(self) -> Iterator[Issue]:
        for issue in self.items(f"{self._api}/issues", f"labels={LABEL}&state=all&"):
            if "pull_request" not in issue:
                yield Issue(issue["number"], issue["body"] or "", issue["state"] == "open")

    def open_issue(self, title: str, body: str) -> int:
        issue = self.request("POST", f"{self._api}/issues", title=title, body=body, labels=[LABEL])
        return int(issue["number"])

    def update_issue(self, issue: Issue, title: str | None) -> None:
        self.request(
            "PATCH",
            f"{self._api}/issues/{issue.number}",
            body=issue.body,
            state="open" if issue.is_open else "closed",
            **({"title": title} if title else {}),
        )
