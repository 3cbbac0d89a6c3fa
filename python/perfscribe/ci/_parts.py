"""The parts of a finding, as its issue shows them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ._markdown import row, span

Part = dict[str, Any]
COLUMNS = ("part", "kind", "before", "after", "share of the change", "calls", "how")


def _row(part: Part) -> str:
    name = " in ".join(filter(None, map(part.get, ("name", "operator"))))
    times = (span(f"{part[key]:.4g} {part['unit'] or ''}".strip()) for key in ("base", "new"))
    share = "" if part["share"] is None else f"{part['share']:.0%}"
    calls = " to ".join(f"{count:g}" for count in part["calls"] or [])
    return row([span(name), part["kind"], *times, share, calls, part["reason"].replace("_", " ")])


def describe_parts(parts: Sequence[Part]) -> list[str]:
    """Paragraphs. The parts are all of one test."""
    if not parts:
        return []
    header = [row(COLUMNS), row(["---"] * 2 + ["--:"] * 4 + ["---"])]
    table = "\n".join([*header, *map(_row, parts)])
    return [f"These parts of {span(parts[0]['test'])} added most:", table]
