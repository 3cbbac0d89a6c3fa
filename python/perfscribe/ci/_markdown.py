"""Markdown in which users' text stays text."""

from __future__ import annotations

import re
from collections.abc import Iterable

LONGEST_SPAN = 200


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def span(text: str) -> str:
    """Code, in which neither service finds markup, a mention or a reference."""
    text = _printable(text[:LONGEST_SPAN]) + ("…" if len(text) > LONGEST_SPAN else "")
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    pad = " " if "`" in text else ""
    return f"{fence}{pad}{text}{pad}{fence}" if text.strip() else ""


def block(lines: Iterable[str]) -> str:
    """Indented code, from which no line can break out."""
    return "\n".join(f"    {_printable(line)}" for line in lines)


def row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
