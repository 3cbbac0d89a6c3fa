"""`--dry-run`: a job in any checkout, which reads the history and prints what it would write."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from ._programs import JobError, call
from ._service import Issue, Service


def _git(*arguments: str) -> str:
    """Empty where git has no answer."""
    return call(["git", *arguments], codes=range(256)).stdout.strip()


def _address_for_people(remote: str) -> str:
    """Without a user's name or password."""
    host_and_path = re.match(r"(?:\w+://)?(?:[^/]*@)?(\w[^/:]*\.[^/:]+)(?::\d+)?[:/](.*)", remote)
    address = f"https://{host_and_path[1]}/{host_and_path[2]}" if host_and_path else remote
    return address.removesuffix(".git")


class Rehearsal(Service):
    """On the default branch it is a night's job, and on any other a pull request's into that."""

    is_rehearsal = may_write = True
    credentials = batch = ""
    job_name = "dry run"

    def __init__(self, kept_branch: str) -> None:
        self.commit = _git("rev-parse", "--verify", "--quiet", "HEAD")
        if not self.commit:
            raise JobError("--dry-run needs a git checkout with a commit")
        self._remote = _git("remote", "get-url", "origin") or _git("rev-parse", "--show-toplevel")
        if os.path.exists(self._remote):
            self._remote = os.path.abspath(self._remote)
        self.url = _address_for_people(self._remote)
        own = _git("branch", "--show-current")
        usual = (name for name in ("main", "master") if _git("branch", "--list", name))
        of_origin = _git("symbolic-ref", "--short", "refs/remotes/origin/HEAD").partition("/")[2]
        self.default_branch = kept_branch or of_origin or next(usual, own or "main")
        is_kept = own == self.default_branch
        self.branch = own if is_kept else ""
        self.target = "" if is_kept else self.default_branch
        self.pull_request = None if is_kept else 1
        self._issues = 0

    @property
    def remote(self) -> str:
        return self._remote

    def revisions(self) -> tuple[str, str]:
        for target in (f"origin/{self.target}", self.target):
            if base := _git("merge-base", target, "HEAD"):
                return base, self.commit
        raise JobError(f"this branch has no commit in common with {self.target}")

    def own_comments(self) -> Iterator[tuple[int, str]]:
        return iter(())

    def write_comment(self, comment: int | None, body: str) -> None:
        print(f"=== It would comment ===\n\n{body}")

    def issues(self) -> Iterator[Issue]:
        return iter(())

    def open_issue(self, title: str, body: str) -> int:
        print(f"=== It would have this issue: {title} ===\n\n{body}\n")
        self._issues += 1
        return self._issues

    def update_issue(self, issue: Issue, title: str | None) -> None:
        print(f"=== It would change issue {issue.number} ===\n\n{issue.body}\n")
