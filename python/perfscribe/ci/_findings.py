"""The regressions that `history changes --json` gives."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from typing import Any

Change = dict[str, Any]


@dataclass(frozen=True)
class Finding:
    #: As the command gives it.
    facts: dict[str, Any]
    #: Open ones first, and among them the worst.
    changes: list[Change]

    @property
    def id(self) -> str:
        return str(self.facts["id"])

    @property
    def is_open(self) -> bool:
        return bool(self.facts["status"] == "open")

    @property
    def open_changes(self) -> list[Change]:
        return [change for change in self.changes if self.is_open and change["status"] == "open"]


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]


def regressions(answer: str) -> list[Finding]:
    found = json.loads(answer)
    return [
        Finding(facts, [found["changes"][index] for index in facts["changes"]])
        for facts in found["findings"]
        if facts["direction"] == "worse"
    ]


def unreadable(answer: str) -> str | None:
    """The note on the history's files that could not be read, if there are any."""
    notes = json.loads(answer)["obstacles"]
    return next((note["text"] for note in notes if note["code"] == "unreadable_rows"), None)


def series_of(change: Change) -> str:
    return digest(*map(change.get, ("name", "rank", "metric", "machine", "environment")))
