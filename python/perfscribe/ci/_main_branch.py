"""The job on the main branch: keep the run, judge the history, and publish what it shows."""

from __future__ import annotations

import os

from . import _issue_text
from ._findings import Finding, digest, regressions, unreadable
from ._history_branch import HistoryBranch
from ._issues import Issues
from ._markdown import span
from ._options import Options
from ._programs import JobError, error_code, has_values, obstacles, perfscribe
from ._service import Service
from ._summary import Summary

MOST_ROUNDS = 10
GATE_NOTES = ".perfscribe-gate"


class MainBranch:
    def __init__(
        self, service: Service, options: Options, history: HistoryBranch, summary: Summary
    ) -> None:
        self._service, self._options = service, options
        self._history, self._summary = history, summary
        self._judging = [*options.flags("branch"), *options.options]
        self._found: dict[str | None, list[Finding]] = {None: []}
        self._unreadable: JobError | None = None

    def run(self) -> bool:
        """Returns whether it passes."""
        if self._options.results:
            passes = self._keep()
        elif self._history.update():
            passes = True
            self._regressions()
            self._summary.add("No results were given, so nothing is added to the history.")
        else:
            self._summary.add("There is no history yet, and no results were given to begin one.")
            if self._options.site:
                raise JobError("there is no history to write a site from")
            return True
        if self._options.issues == "true":
            try:
                self._update_issues()
            except JobError as error:
                self._summary.warn("The issues could not be brought up to date.", error)
        self._summary.add(self._changes("--markdown"))
        if self._options.site:
            folder, site = str(self._history.folder), f"--output={self._options.site}/"
            perfscribe("report", folder, site, f"--commit-url={self._service.url}", *self._judging)
        return passes

    def _changes(self, *arguments: str) -> str:
        command = ["history", "changes", str(self._history.folder), *arguments, *self._judging]
        return perfscribe(*command, is_gate=True).stdout

    def _regressions(self, *arguments: str) -> list[Finding]:
        """Raises if a file cannot be read, since its regressions would pass for fixed."""
        commit = self._history.commit
        if commit not in self._found:
            answer = self._changes("--json", *arguments)
            if problem := unreadable(answer):
                raise JobError(problem)
            self._found[commit] = regressions(answer)
        return self._found[commit]

    def _add(self, variables: dict[str, str]) -> None:
        """Keeps whatever can be read, whatever is wrong with the settings or with other results."""
        options = self._options
        add = ["history", "add", f"--output={self._history.folder}"]
        # A detached checkout names no branch, and another harness's file no commit.
        add += [f"--commit={self._service.commit}"]
        add += options.flags("branch", "machine", "environment", "shard")

        def error_of(paths: list[str], config: list[str]) -> JobError | None:
            try:
                perfscribe(*add, *paths, *config, env=variables)
            except JobError as error:
                return error
            return None

        # Judging the run will say what is wrong with the settings.
        no_config = [f"--config={os.devnull}"]
        if error_of(options.results, options.config) and error_of(options.results, no_config):
            errors = [error_of([path], no_config) for path in options.results]
            self._unreadable = next(filter(None, errors), None)
            if self._unreadable and not any(self._history.folder.glob("values/*/*")):
                raise self._unreadable

    def _keep(self) -> bool:
        history, options = self._history, self._options
        try:
            variables = history.ancestry()
        except JobError as error:
            self._summary.warn("The order of the commits is taken from their dates.", error)
            variables = {}
        message = f"Add a run of {self._service.commit} [skip ci]"
        parent = history.push(lambda: self._add(variables), message)
        if self._unreadable:
            self._summary.add("What can be read of this run is added to the history.")
            raise self._unreadable
        own, place = history.commit, span(history.name)
        if parent is not None:
            # The gate notes what it sees, so that only what this job's run confirms is new.
            history.switch(parent)
            error_code("history", "changes", str(history.folder), "--fail-on=new", *self._judging)
            history.switch(own, keep=GATE_NOTES)
        found = self._regressions("--fail-on=new")
        if parent is None:
            self._summary.add(f"There was no history yet. This run begins it, on {place}.")
        elif parent == own:
            self._summary.add(f"The history on {place} has this run already.")
        else:
            self._summary.add(f"This run is added to the history on {place}.")
        if not self._summary.add_obstacles(obstacles(options.results, options.options)):
            return False
        if not has_values(options.results, options.options):
            self._summary.add("**It has no value to judge, so the job fails.**")
            return False
        count = sum(len(finding.open_changes) for finding in found if finding.facts["new"])
        self._summary.add(
            f"**It confirms a regression in {count} series, so the job fails.**"
            if count
            else "It confirms no regression."
        )
        return not count

    def _update_issues(self) -> None:
        service, history = self._service, self._history
        if not service.may_write:
            raise JobError("PERFSCRIBE_TOKEN is not set")
        issues = Issues(
            service,
            digest(history.name, self._options.branch),
            lambda finding: _issue_text.body(finding, service.url, history.name, self._judging),
        )
        # Other jobs do the same meanwhile. The history is read after the issues, so it is no older
        # than what they say, and a job that wrote from an old one sees that and writes again.
        for _ in range(MOST_ROUNDS):
            issues.read()
            history.update()
            if not issues.write(self._regressions()) and history.tip() == history.commit:
                break
        if issues.postponed:
            count = issues.postponed
            self._summary.add(f"Later jobs will open the issues of {count} more findings.")
