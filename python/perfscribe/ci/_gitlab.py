"""GitLab CI, and GitLab's API through `glab`."""

from __future__ import annotations

import os
from collections.abc import Iterator

from ._service import LABEL, Issue, Service, variable


class GitLab(Service):
    client = "glab"

    def __init__(self, token: str) -> None:
        number = os.environ.get("CI_MERGE_REQUEST_IID")
        project = "CI_MERGE_REQUEST_PROJECT" if number else "CI_PROJECT"
        self.url, self._api = variable(f"{project}_URL"), f"projects/{variable(f'{project}_ID')}"
        self.branch = "" if number else os.environ.get("CI_COMMIT_BRANCH", "")
        self.default_branch = variable("CI_DEFAULT_BRANCH")
        self.pull_request = int(number) if number else None
        target = os.environ.get("CI_MERGE_REQUEST_TARGET_BRANCH_NAME") or self.default_branch
        self.target = target if number else ""
        pipeline = map(os.environ.get, ("CI_PROJECT_PATH", "CI_PIPELINE_ID"))
        self.batch = "gitlab/{}/{}".format(*pipeline)
        self.commit = os.environ.get("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA") or variable(
            "CI_COMMIT_SHA"
        )
        self.job_name = os.environ.get("CI_JOB_NAME", "")
        # A token that a fork has set is for the fork, and not for the target.
        self.may_write = bool(token) and variable("CI_PROJECT_ID") == variable(f"{project}_ID")
        self.credentials = (
            f"oauth2:{token}" if self.may_write else f"gitlab-ci-token:{variable('CI_JOB_TOKEN')}"
        )
        self.client_variables = {"GITLAB_HOST": variable("CI_SERVER_URL"), "GITLAB_TOKEN": token}
        self._notes = f"{self._api}/merge_requests/{number}/notes"

    def revisions(self) -> tuple[str, str]:
        # Only a pipeline that tests the result of the merge has the first of these.
        base = os.environ.get("CI_MERGE_REQUEST_TARGET_BRANCH_SHA") or variable(
            "CI_MERGE_REQUEST_DIFF_BASE_SHA"
        )
        self.fetch(base)
        return base, variable("CI_COMMIT_SHA")

    def own_comments(self) -> Iterator[tuple[int, str]]:
        user = self.request("GET", "user")["id"]
        for note in self.items(self._notes):
            if note["author"]["id"] == user:
                yield note["id"], note["body"]

    def write_comment(self, comment: int | None, body: str) -> None:
        if comment is None:
            self.request("POST", self._notes, body=body)
        else:
            self.request("PUT", f"{self._notes}/{comment}", body=body)

    def issues(self) -> Iterator[Issue]:
        for issue in self.items(f"{self._api}/issues", f"labels={LABEL}&"):
            yield Issue(issue["iid"], issue["description"] or "", issue["state"] == "opened")

    def open_issue(self, title: str, body: str) -> int:
        path = f"{self._api}/issues"
        return int(self.request("POST", path, title=title, description=body, labels=LABEL)["iid"])

    def update_issue(self, issue: Issue, title: str | None) -> None:
        self.request(
            "PUT",
            f"{self._api}/issues/{issue.number}",
            description=issue.body,
            state_event="reopen" if issue.is_open else "close",
            **({"title": title} if title else {}),
        )
