"""The regressions that `history changes --json` gives, by their range of commits."""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from collections.abc import Iterable
from typing import Any

Change = dict[str, Any]


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]


def regressions(findings: str) -> list[Change]:
    return [change for change in json.loads(findings)["changes"] if change["direction"] == "worse"]


def unreadable(findings: str) -> str | None:
    """The note on the history's files that could not be read, if there are any."""
    notes = json.loads(findings)["obstacles"]
    return next((note["text"] for note in notes if note["code"] == "unreadable_rows"), None)


def still_open(changes: Iterable[Change]) -> list[Change]:
    return [change for change in changes if change["status"] == "open"]


def series_of(change: Change) -> str:
    return digest(*map(change.get, ("name", "rank", "metric", "machine", "environment")))


def commits_of(change: Change) -> tuple[str, str] | None:
    """None if the commits are unknown, or the same on both sides."""
    good, bad = change["commits"]
    return (good, bad) if good and bad and good != bad else None


def by_range(changes: Iterable[Change]) -> dict[str, list[Change]]:
    """Open ones first, and among them the worst. Without a range, its run stands for it."""

    def rank(change: Change) -> tuple[bool, float]:
        size = change["change"]
        return change["status"] != "open", -abs(float("inf") if size is None else size)

    ranges: dict[str, list[Change]] = {}
    for change in sorted(changes, key=rank):
        ranges.setdefault(digest(commits_of(change) or change["run_id"]), []).append(change)
    return ranges


def count_confirmed(before: Iterable[Change], after: Iterable[Change]) -> int:
    """How many series have one more open regression.

    A change's own `new` holds for a whole night, so it would fail every later job of a matrix too.
    """
    old, new = (Counter(map(series_of, still_open(changes))) for changes in (before, after))
    return len(new - old)
