"""The title and text of a finding's issue."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence

from ._findings import Change, Finding
from ._markdown import block, row, span
from ._parts import describe_parts

# With the longest cells, this stays below the 65,536 characters that GitHub takes.
MOST_ROWS = 25
MOST_NOTES = 5
LONGEST_TITLE = 200
LONGEST_COMMAND = 4000
COLUMNS = ("status", "test", "metric", "machine", "before", "after", "change", "notes")


def title(finding: Finding) -> str:
    # A title has no markup that would keep a mention from being one.
    words = re.sub(r"[^\w .,%=\[\]-]", "_", finding.facts["title"])
    if len(words) > LONGEST_TITLE:
        words = f"{words[: LONGEST_TITLE // 2]}…{words[-LONGEST_TITLE // 2 :]}"
    return f"Performance regression: {words}"


def _figures(change: Change) -> list[str]:
    if change["kind"] == "failure":
        return ["passed", "fails", ""]
    levels = (f"{change[key]:.6g} {change.get('unit') or ''}" for key in ("before", "after"))
    size = "from 0" if change["change"] is None else f"{change['change']:+.1%}"
    return [*(span(level.strip()) for level in levels), size]


def _row(change: Change) -> str:
    name = change["name"] + ("" if change.get("rank") is None else f" (rank {change['rank']})")
    machine = " ".join(filter(None, map(change.get, ("machine", "environment"))))
    names = map(span, (name, change["metric"], machine))
    return row([change["status"], *names, *_figures(change), span("; ".join(change["notes"]))])


def _state(finding: Finding) -> str:
    if finding.is_open:
        counts = f"{len(finding.open_changes)} of {len(finding.changes)} series"
        return f"{counts} are still worse, since {finding.facts['time'][:10]}."
    if finding.facts["status"] == "stopped":
        return "The tests or machines that showed this regression no longer run."
    return "This regression is fixed or accepted."


def _finding_the_commit(finding: Finding, url: str) -> list[str]:
    parts = []
    good, bad = finding.facts["commits"]
    if good != bad and all(re.fullmatch("[0-9a-f]{7,64}", commit or "") for commit in (good, bad)):
        parts.append(f"It began with one of [these commits]({url}/compare/{good}...{bad}).")
    command = finding.facts.get("bisect")
    if command and len(command) <= LONGEST_COMMAND:
        parts += ["To find the commit:", block([command])]
    return parts


def body(finding: Finding, url: str, history_branch: str, options: Sequence[str]) -> str:
    """`options` are those with which it was found, and which accepting it takes."""
    shown = finding.changes[:MOST_ROWS]
    parts = [_state(finding), *map(span, finding.facts["notes"][:MOST_NOTES])]
    header = [row(COLUMNS), row(["---"] * 4 + ["--:"] * 3 + ["---"])]
    parts.append("\n".join([*header, *map(_row, shown)]))
    if more := len(finding.changes) - len(shown):
        parts.append(f"`perfscribe history changes --all` lists {more} more.")
    parts += describe_parts(finding.facts["parts"])
    if not finding.is_open:
        return "\n\n".join(parts)
    parts += _finding_the_commit(finding, url)
    accept = ["perfscribe", "history", "accept", "perf-history", "--finding", finding.id]
    commands = [
        ["git", "clone", f"--branch={history_branch}", f"{url}.git", "perf-history"],
        [*accept, *options, "--reason", "REASON"],
        ["git", "-C", "perf-history", "commit", "-am", "Accept a regression"],
        ["git", "-C", "perf-history", "push"],
    ]
    parts.append(
        "This issue is closed when the values return, or after you accept them. "
        "Do that from a checkout of the project, whose settings count:"
    )
    return "\n\n".join([*parts, block(map(shlex.join, commands))])
