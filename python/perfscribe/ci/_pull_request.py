"""The job anywhere but on the main branch: judge, and keep nothing."""

from __future__ import annotations

import json
import os
from pathlib import PurePath

from . import _comment
from ._findings import digest
from ._history_branch import HistoryBranch
from ._markdown import span
from ._options import Options
from ._programs import JobError, call, error_code, has_values, obstacles, perfscribe
from ._service import Service
from ._summary import Summary

# It runs the tests as the job would, and moves the paths that it is given into the first of them.
ONE_SIDE = """\
results=$1
shift
bash -eo pipefail -c "$PERFSCRIBE_CI_RUN"
code=$?
mkdir "$results" && mv -- "$@" "$results" && exit "$code"
"""
# pytest's exit code when tests failed, and nothing else went wrong.
TESTS_FAILED = 1


def _gate(options: Options) -> list[str]:
    return [*(f"--fail-on={which}" for which in options.fail_on), *options.options]


def default_pairs(service: Service, options: Options) -> list[str]:
    """The arguments of `ab` on a hosted runner, whose CPU model changes from job to job."""
    paths = list(map(PurePath, options.results))
    are_in_checkout = all(
        path.parts and not path.is_absolute() and ".." not in path.parts for path in paths
    )
    if not (service.is_hosted and options.run and paths and are_in_checkout) or options.machine:
        return []
    # `ab` would take braces in the script for its own, so it travels in a variable.
    os.environ["PERFSCRIBE_CI_RUN"] = options.run
    return ["--", "sh", "-c", ONE_SIDE, "sh", "{results}", *options.results]


def judge_in_pairs(service: Service, options: Options, summary: Summary) -> bool:
    base, new = service.revisions()
    trees = call(["git", "rev-parse", f"{base}^{{tree}}", f"{new}^{{tree}}"]).stdout.split()
    if trees[0] == trees[1]:
        summary.add("The pull request has the same files as its base, so it is not judged.")
        return True
    revisions = [f"--base-rev={base}", f"--new-rev={new}"]
    done = perfscribe("ab", *revisions, "--markdown", *_gate(options), *options.ab, is_gate=True)
    summary.add(done.stdout)
    return done.returncode == 0


def _has_runs_of(branch: str, history: HistoryBranch) -> bool:
    def is_unknown(name: str) -> bool:
        arguments = ["history", "changes", str(history.folder), f"--branch={name}"]
        return error_code(*arguments) == "unknown_branch"

    # A history that names no branch takes any name, even one that git allows no branch.
    return not is_unknown(branch) and is_unknown("?")


class ByHistory:
    def __init__(self, service: Service, options: Options, history: HistoryBranch) -> None:
        self._options, self._history = options, history
        self._branch = service.target or options.branch
        # All the results are this job's, even if it ran some tests twice.
        sides = ["--base", str(history.folder), "--new", *options.results, "--new-runs=all"]
        labels = [f"--branch={self._branch}", *options.flags("machine", "environment", "shard")]
        self._compare = ["compare", *sides, *labels, *_gate(options)]

    def judge(self, summary: Summary) -> bool:
        options = self._options
        if not options.results:
            summary.add("No results were given, so nothing is judged.")
            return True
        begins = f"The first run on {span(options.branch)} begins it."
        if not self._history.update():
            summary.add(f"There is no history yet, so nothing is judged. {begins}")
        elif self._branch != options.branch and not _has_runs_of(self._branch, self._history):
            summary.add(
                f"**There is no history of {span(self._branch)}, so this is not judged.** "
                "`ab` judges a pull request into any branch."
            )
        else:
            try:
                done = perfscribe(*self._compare, "--markdown", is_gate=True)
            except JobError:
                new = self._what_is_new()
                if new is None or not has_values(options.results, options.options):
                    raise
                summary.add(f"**There is no history of {new} yet, so nothing is judged.** {begins}")
            else:
                summary.add(done.stdout)
                return done.returncode == 0
        return summary.add_obstacles(obstacles(options.results, options.options))

    def _what_is_new(self) -> str | None:
        """Otherwise a pull request that adds a machine or a suite could never pass."""
        code = error_code(*self._compare)
        if code == "unknown_machine":
            return span(self._options.machine)
        if code == "nothing_in_common" and "missing" not in self._options.fail_on:
            return "any of these tests"
        return None

    def excuses(self, code: int) -> bool:
        """Whether only such tests failed as are quarantined, or fail on the branch too."""
        if code != TESTS_FAILED or not self._history.commit or error_code(*self._compare):
            return False
        compared = json.loads(perfscribe(*self._compare, "--json", is_gate=True).stdout)
        alone = json.loads(
            perfscribe("history", "changes", *self._options.results, "--json").stdout
        )
        return (
            any(note["code"] == "failing" for note in alone["coded_notes"])
            and all(note["code"] != "new_tests_failed" for note in compared["coded_notes"])
            and all(row["verdict"] != "missing" for row in compared["rows"])
        )


def comment(service: Service, options: Options, summary: Summary) -> None:
    if not service.may_write:
        summary.add("No comment is made, since the job has no token that may write, as in a fork.")
        return
    workflow = os.environ.get("GITHUB_WORKFLOW")
    job = digest(workflow, options.name, options.machine, options.environment)
    try:
        _comment.write(service, job, summary.text)
    except JobError as error:
        summary.warn("The comment could not be written.", error)
