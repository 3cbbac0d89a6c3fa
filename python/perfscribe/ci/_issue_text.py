"""The title and text of a commit range's issue."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence

from ._changes import Change, commits_of, still_open
from ._markdown import block, row, span

# With the longest cells, this stays below the 65,536 characters that GitHub takes.
MOST_ROWS = 25
COLUMNS = ("status", "test", "metric", "machine", "before", "after", "change", "notes")


def _word(text: str) -> str:
    """A title has no markup that would keep a mention from being one."""
    return re.sub(r"[^\w.-]", "_", text)


def title(changes: Sequence[Change]) -> str:
    commits = commits_of(changes[0])
    if commits:
        return "Performance regression in " + "..".join(_word(commit[:7]) for commit in commits)
    return f"Performance regression since run {_word(changes[0]['run_id'][:60])}"


def _row(change: Change) -> str:
    name = change["name"] + ("" if change.get("rank") is None else f" (rank {change['rank']})")
    machine = " ".join(filter(None, map(change.get, ("machine", "environment"))))
    levels = (f"{change[key]:.6g} {change.get('unit') or ''}" for key in ("before", "after"))
    size = "from 0" if change["change"] is None else f"{change['change']:+.1%}"
    texts = (name, change["metric"], machine, *map(str.strip, levels))
    return row([change["status"], *map(span, texts), size, span("; ".join(change["notes"]))])


def body(changes: Sequence[Change], url: str, history_branch: str, options: Sequence[str]) -> str:
    """`options` are those with which the changes were found, and which accepting them takes."""
    unsettled, shown = still_open(changes), changes[:MOST_ROWS]
    since = min(change["time"] for change in changes)[:10]
    parts = [
        f"{len(unsettled)} of {len(changes)} series are still worse, since {since}."
        if unsettled
        else "Every regression of this range is fixed or accepted.",
        "\n".join([row(COLUMNS), row(["---"] * 4 + ["--:"] * 3 + ["---"]), *map(_row, shown)]),
    ]
    if len(changes) > len(shown):
        parts.append(f"`perfscribe history changes --all` lists {len(changes) - len(shown)} more.")
    if not unsettled:
        return "\n\n".join(parts)
    commits = commits_of(changes[0])
    if commits and all(re.fullmatch("[0-9a-f]{7,64}", commit) for commit in commits):
        good, bad = commits
        bisect = ["perfscribe", "bisect", "--good", good, "--bad", bad]
        bisect += [f"--only={unsettled[0]['metric']}", "--build", "BUILD", "--", "COMMAND"]
        parts.append(f"To find the commit among [these]({url}/compare/{good}...{bad}):")
        parts.append(block([shlex.join(bisect)]))
    accept = ["perfscribe", "history", "accept", "perf-history", "*", *options]
    runs = dict.fromkeys((change["run_id"], change["time"]) for change in unsettled[:MOST_ROWS])
    commands = [
        ["git", "clone", f"--branch={history_branch}", f"{url}.git", "perf-history"],
        *([*accept, f"--at={run}", f"--on={time}", "--reason", "REASON"] for run, time in runs),
        ["git", "-C", "perf-history", "commit", "-am", "Accept a regression"],
        ["git", "-C", "perf-history", "push"],
    ]
    parts.append(
        "This issue is closed when the values return, or after you accept them. "
        "Do that from a checkout of the project, whose settings count:"
    )
    return "\n\n".join([*parts, block(map(shlex.join, commands))])
