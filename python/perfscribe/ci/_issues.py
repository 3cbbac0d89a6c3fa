"""One issue for each range of commits that has a regression.

The issues are the only state: the first line of each says what it was last told.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from . import _issue_text
from ._changes import Change, by_range, series_of, still_open
from ._service import Issue, Service

MOST_NEW_ISSUES = 10
MOST_MARKED_SERIES = 20
MARK = re.compile(r"<!-- perfscribe (\w+) range=(\w+) (open|settled) series=([\w,]*) -->")
GONE = (
    "The history no longer shows this regression. Later runs or another limit made it too small, "
    "it has moved to a range that has its own issue, or a decision leaves it out."
)


@dataclass(frozen=True)
class _Marked:
    issue: Issue
    range: str
    was_open: bool
    series: list[str]


class Issues:
    def __init__(
        self, service: Service, scope: str, describe: Callable[[Sequence[Change]], str]
    ) -> None:
        """`scope` keeps the issues of two histories in one repository apart."""
        self._service, self._scope, self._describe = service, scope, describe
        self._opened: dict[int, Issue] = {}
        self._marked: list[_Marked] = []
        #: How many ranges must wait for a later job.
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

    def write(self, changes: Sequence[Change]) -> bool:
        """Returns whether it opened an issue, which another job may have done at the same time."""
        ranges, count = by_range(changes), len(self._opened)
        owners: dict[str, _Marked] = {}
        for marked in self._marked:
            first = owners.setdefault(marked.range, marked)
            if first is not marked:
                body = f"Duplicate of #{first.issue.number}"
                self._update(Issue(marked.issue.number, body, is_open=False))
        strays = [marked for key, marked in owners.items() if key not in ranges and marked.was_open]
        self.postponed = 0
        for key, own in ranges.items():
            owner = owners.get(key) or self._take_moved(strays, own)
            if owner:
                self._tell(owner, key, own)
            elif still_open(own):
                self._open(key, own)
        for stray in strays:
            body = f"{self._mark(stray.range, [])}\n\n{GONE}"
            self._update(Issue(stray.issue.number, body, is_open=False))
        return len(self._opened) > count

    @staticmethod
    def _take_moved(strays: list[_Marked], changes: Sequence[Change]) -> _Marked | None:
        """Later runs may move a change to other commits, and its discussion should follow."""
        series = set(map(series_of, still_open(changes)))
        for stray in strays:
            if series.intersection(stray.series):
                strays.remove(stray)
                return stray
        return None

    def _mark(self, key: str, changes: Sequence[Change]) -> str:
        state = "open" if still_open(changes) else "settled"
        series = ",".join(map(series_of, changes[:MOST_MARKED_SERIES]))
        return f"<!-- perfscribe {self._scope} range={key} {state} series={series} -->"

    def _body(self, key: str, changes: Sequence[Change]) -> str:
        return f"{self._mark(key, changes)}\n\n{self._describe(changes)}"

    def _open(self, key: str, changes: Sequence[Change]) -> None:
        if len(self._opened) == MOST_NEW_ISSUES:
            self.postponed += 1
            return
        body = self._body(key, changes)
        number = self._service.open_issue(_issue_text.title(changes), body)
        self._opened[number] = Issue(number, body, is_open=True)

    def _tell(self, marked: _Marked, key: str, changes: Sequence[Change]) -> None:
        issue, body, is_open = marked.issue, self._body(key, changes), bool(still_open(changes))
        # Whoever closed, reopened or renamed it is overruled only by news.
        state = issue.is_open if is_open == marked.was_open else is_open
        title = None if key == marked.range else _issue_text.title(changes)
        if body.split() != issue.body.split():
            self._update(Issue(issue.number, body, state), title)

    def _update(self, issue: Issue, title: str | None = None) -> None:
        self._service.update_issue(issue, title)
        if issue.number in self._opened:
            self._opened[issue.number] = issue
