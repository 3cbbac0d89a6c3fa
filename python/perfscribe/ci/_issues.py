"""One issue for each finding that is a regression.

The issues are the only state: the first line of each says what it was last told.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from . import _issue_text
from ._findings import Finding, series_of
from ._service import Issue, Service

MOST_NEW_ISSUES = 10
MOST_MARKED_SERIES = 20
MARK = re.compile(r"<!-- perfscribe (\w+) range=(\w+) (open|settled) series=([\w,]*) -->")
GONE = (
    "The history no longer shows this regression. Later runs or another limit made it too small, "
    "it has joined a finding that has its own issue, or a decision leaves it out."
)


@dataclass(frozen=True)
class _Marked:
    issue: Issue
    finding: str
    was_open: bool
    series: list[str]


class Issues:
    def __init__(self, service: Service, scope: str, describe: Callable[[Finding], str]) -> None:
        """`scope` keeps the issues of two histories in one repository apart."""
        self._service, self._scope, self._describe = service, scope, describe
        self._opened: dict[int, Issue] = {}
        self._marked: list[_Marked] = []
        #: How many findings must wait for a later job.
        self.postponed = 0

    def read(self) -> None:
        # A list may lag behind an issue that has just been opened.
        issues = self._opened | {issue.number: issue for issue in self._service.issues()}
        marks = ((issues[number], MARK.match(issues[number].body)) for number in sorted(issues))
        self._marked = [
            _Marked(issue, mark[2], mark[3] == "open", mark[4].split(","))
            for issue, mark in marks
            if mark and mark[1] == self._scope
        ]

    def write(self, findings: Sequence[Finding]) -> bool:
        """Returns whether it opened an issue, which another job may have done at the same time."""
        count = len(self._opened)
        owners: dict[str, _Marked] = {}
        for marked in self._marked:
            first = owners.setdefault(marked.finding, marked)
            if first is not marked:
                body = f"Duplicate of #{first.issue.number}"
                self._update(Issue(marked.issue.number, body, is_open=False))
        ids = {finding.id for finding in findings}
        strays = [marked for key, marked in owners.items() if key not in ids and marked.was_open]
        self.postponed = 0
        for finding in findings:
            owner = owners.get(finding.id) or self._take_moved(strays, finding)
            if owner:
                self._tell(owner, finding)
            elif finding.is_open and not finding.facts["old"]:
                self._open(finding)
        for stray in strays:
            body = f"{self._mark(stray.finding, 'settled', [])}\n\n{GONE}"
            self._update(Issue(stray.issue.number, body, is_open=False))
        return len(self._opened) > count

    @staticmethod
    def _take_moved(strays: list[_Marked], finding: Finding) -> _Marked | None:
        """A decision may move a change to another run, and its discussion should follow."""
        series = set(map(series_of, finding.open_changes))
        for stray in strays:
            if series.intersection(stray.series):
                strays.remove(stray)
                return stray
        return None

    def _mark(self, key: str, state: str, series: Iterable[str]) -> str:
        return f"<!-- perfscribe {self._scope} range={key} {state} series={','.join(series)} -->"

    def _body(self, finding: Finding) -> str:
        series = map(series_of, finding.changes[:MOST_MARKED_SERIES])
        mark = self._mark(finding.id, "open" if finding.is_open else "settled", series)
        return f"{mark}\n\n{self._describe(finding)}"

    def _open(self, finding: Finding) -> None:
        if len(self._opened) == MOST_NEW_ISSUES:
            self.postponed += 1
            return
        body = self._body(finding)
        number = self._service.open_issue(_issue_text.title(finding), body)
        self._opened[number] = Issue(number, body, is_open=True)

    def _tell(self, marked: _Marked, finding: Finding) -> None:
        issue, body = marked.issue, self._body(finding)
        # Whoever closed, reopened or renamed it is overruled only by news.
        state = issue.is_open if finding.is_open == marked.was_open else finding.is_open
        title = None if finding.id == marked.finding else _issue_text.title(finding)
        if body.split() != issue.body.split():
            self._update(Issue(issue.number, body, state), title)

    def _update(self, issue: Issue, title: str | None = None) -> None:
        self._service.update_issue(issue, title)
        if issue.number in self._opened:
            self._opened[issue.number] = issue
