"""Runs the tests, and then does what the job's event calls for."""

from __future__ import annotations

import os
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
from ._programs import JobError
from ._rehearsal import Rehearsal
from ._results import describe_exit, gather
from ._service import Service, git_settings
from ._summary import Summary

NEGATIVE_VERDICT, ERROR = 1, 2


def find_service(options: Options) -> Service:
    # The tests and builds that run from here do not inherit the token.
    token = os.environ.pop("PERFSCRIBE_TOKEN", "")
    if options.dry_run:
        return Rehearsal(options.branch)
    if os.environ.get("GITHUB_ACTIONS") == "true":
        return GitHub(token)
    if os.environ.get("GITLAB_CI") == "true":
        return GitLab(token)
    raise JobError(
        "this is for a job of GitHub Actions or GitLab CI; "
        "--dry-run rehearses one here, and docs/reference/ci.md has other services"
    )


def prepare_environment(options: Options) -> None:
    """For the tests, and for every program that the job runs."""
    os.environ["PERFSCRIBE_SHARD"] = options.shard
    if options.environment:
        os.environ["PERFSCRIBE_ENVIRONMENT"] = options.environment
    # In a container the checkout belongs to another user, and git would refuse it.
    folders = {os.environ.get(name) for name in ("GITHUB_WORKSPACE", "CI_PROJECT_DIR")}
    checkouts = sorted(filter(None, folders | {os.getcwd()}))
    os.environ.update(git_settings(("safe.directory", folder) for folder in checkouts))


def judge(service: Service, options: Options, summary: Summary) -> bool:
    if service.target and options.ab != ["off"]:
        if options.ab:
            return _pull_request.judge_in_pairs(service, options, summary)
        if pairs := _pull_request.default_pairs(service, options):
            try:
                return _pull_request.judge_in_pairs(service, replace(options, ab=pairs), summary)
            except JobError as error:
                summary.warn(
                    "It cannot run in pairs with its base, so the history judges it.", error
                )
    with tempfile.TemporaryDirectory(prefix="perfscribe-ci-") as scratch:
        results = gather(options, service.batch, Path(scratch, "results"), summary)
        options = replace(options, results=results.paths)
        history = HistoryBranch(service, options.history_branch, Path(scratch, "history"))
        failure = f"The tests {describe_exit(results.code)}"
        is_excused = False
        try:
            if service.branch == options.branch:
                passes = MainBranch(service, options, history, summary).run()
            else:
                by_history = _pull_request.ByHistory(service, options, history)
                passes = by_history.judge(summary)
                is_excused = passes and by_history.excuses(results.code)
        finally:
            if is_excused:
                summary.add(f"{failure}, for tests that are quarantined or fail on the branch too.")
            elif results.code:
                summary.add(f"**{failure}, so the job fails.**")
        return passes and results.is_whole and (is_excused or not results.code)


def main() -> int:
    options, summary = parse(), Summary()
    try:
        service = find_service(options)
    except JobError as error:
        print(f"perfscribe: error: {error}", file=sys.stderr)
        return ERROR
    name = options.name.strip() or " ".join([service.job_name, *options.matrix]).strip()
    options = replace(
        options,
        branch=options.branch or service.default_branch,
        name=name,
        environment=options.environment or os.environ.get("PERFSCRIBE_ENVIRONMENT", ""),
        shard=os.environ.get("PERFSCRIBE_SHARD") or name,
    )
    prepare_environment(options)
    summary.add(f"Performance of {span(service.commit[:7])} in {span(options.name)}")
    try:
        code = 0 if judge(service, options, summary) else NEGATIVE_VERDICT
    except (JobError, OSError) as error:
        # The comment says this too, or an earlier push's verdict would stand.
        summary.warn("The job could not be completed.", error)
        code = ERROR
    if service.pull_request and (options.results or options.ab):
        _pull_request.comment(service, options, summary)
    if not (service.is_rehearsal and service.pull_request):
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
