"""The job anywhere but on the main branch: judge, and keep nothing."""

from __future__ import annotations

from ._findings import digest
from ._history_branch import HistoryBranch
from ._markdown import span
from ._options import Options
from ._programs import JobError, call, error_code, has_values, obstacles, perfscribe
from ._service import Service
from ._summary import Summary


def _gate(options: Options) -> list[str]:
    return [*(f"--fail-on={which}" for which in options.fail_on), *options.options]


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


def judge_by_history(options: Options, history: HistoryBranch, summary: Summary) -> bool:
    if not options.results:
        summary.add("No results were given, so nothing is judged.")
        return True
    begins = f"The first run on {span(options.branch)} begins it."
    if not history.update():
        summary.add(f"There is no history yet, so nothing is judged. {begins}")
        return summary.add_obstacles(obstacles(options.results, options.options))
    # All the results are this job's, even if it ran some tests twice.
    sides = ["--base", str(history.folder), "--new", *options.results, "--new-runs=all"]
    compare = ["compare", *sides, *options.flags("branch", "machine"), *_gate(options)]
    try:
        done = perfscribe(*compare, "--markdown", is_gate=True)
    except JobError:
        # Otherwise the pull request that adds a machine or a suite to the matrix could never pass.
        code = error_code(*compare)
        if code == "unknown_machine":
            new = span(options.machine)
        elif code == "nothing_in_common" and "missing" not in options.fail_on:
            new = "any of these tests"
        else:
            raise
        if not has_values(options.results, options.options):
            raise
        summary.add(f"**There is no history of {new} yet, so nothing is judged.** {begins}")
        return summary.add_obstacles(obstacles(options.results, options.options))
    summary.add(done.stdout)
    return done.returncode == 0


def comment(service: Service, options: Options, summary: Summary) -> None:
    if not service.may_write:
        summary.add("No comment is made, since the job has no token that may write, as in a fork.")
        return
    mark = f"<!-- perfscribe {digest(options.name, options.machine)} -->"
    try:
        own = (number for number, body in service.own_comments() if body.startswith(mark))
        service.write_comment(min(own, default=None), f"{mark}\n\n{summary.text}")
    except JobError as error:
        summary.warn("The comment could not be written.", error)
