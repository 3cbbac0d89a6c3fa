"""Runs the tests, and then does what the job's event calls for."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from . import _pull_request
from ._github import GitHub
from ._gitlab import GitLab
from ._history_branch import HistoryBranch
from ._main_branch import MainBranch
from ._markdown import span
from ._options import Options, parse
from ._programs import JobError, perfscribe
from ._service import Service
from ._summary import Summary

NEGATIVE_VERDICT, ERROR = 1, 2


def find_service() -> Service:
    # The tests and builds that run from here do not inherit the token.
    token = os.environ.pop("PERFSCRIBE_TOKEN", "")
    if os.environ.get("GITHUB_ACTIONS") == "true":
        return GitHub(token)
    if os.environ.get("GITLAB_CI") == "true":
        return GitLab(token)
    raise JobError("this is for a job of GitHub Actions or GitLab CI; see docs/ci.md for others")


def run_tests(options: Options, summary: Summary) -> bool:
    """Returns whether they passed. What they recorded counts either way."""
    code = options.run and subprocess.call(["bash", "-eo", "pipefail", "-c", options.run])
    if code:
        summary.add(f"**The tests exited with {code}, so the job fails.**")
    for path in map(Path, options.results):
        if not path.exists():
            raise JobError(f"there are no results in {path}; record them there, or set `results`")
        for journal in path.glob("**/journal/"):
            try:
                # This records a test that took its recorder with it as failed.
                perfscribe("export", "--", str(journal.parent))
            except JobError as error:
                summary.warn("The results could not be completed.", error)
    return not code


def judge(service: Service, options: Options, summary: Summary) -> bool:
    if service.pull_request and options.ab:
        return _pull_request.judge_in_pairs(service, options, summary)
    tests_pass = run_tests(options, summary)
    with tempfile.TemporaryDirectory(prefix="perfscribe-history-") as folder:
        history = HistoryBranch(service, options.history_branch, Path(folder))
        if service.branch == options.branch:
            return MainBranch(service, options, history, summary).run() and tests_pass
        return _pull_request.judge_by_history(options, history, summary) and tests_pass


def main() -> int:
    options, summary = parse(), Summary()
    try:
        service = find_service()
    except JobError as error:
        print(f"perfscribe: error: {error}", file=sys.stderr)
        return ERROR
    options = replace(
        options,
        branch=options.branch or service.default_branch,
        name=options.name.strip() or service.job_name,
    )
    summary.add(f"Performance of {span(service.commit[:7])} in {span(options.name)}")
    try:
        code = 0 if judge(service, options, summary) else NEGATIVE_VERDICT
    except (JobError, OSError) as error:
        # The comment says this too, or an earlier push's verdict would stand.
        summary.warn("The job could not be completed.", error)
        code = ERROR
    if service.pull_request and (options.results or options.ab):
        _pull_request.comment(service, options, summary)
    print(summary.text, end="")
    path = options.summary or os.environ.get("GITHUB_STEP_SUMMARY")
    if path:
        try:
            with open(path, "a", encoding="utf-8") as file:
                file.write(summary.text)
        except OSError as error:
            print(f"perfscribe: error: cannot write {path}: {error.strerror}", file=sys.stderr)
            return ERROR
    return code


if __name__ == "__main__":
    sys.exit(main())
