"""Runs the tests, and finds the results that are this job's."""

from __future__ import annotations

import json
import shutil
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

from ._markdown import span
from ._options import Options
from ._programs import JobError, perfscribe
from ._summary import Summary

# A shell adds this to the number of the signal that ended its last command.
SIGNALLED = 128


@dataclass(frozen=True)
class Results:
    paths: list[str]
    #: The exit code of `run`, which is negative if a signal ended it.
    code: int
    #: Whether every path that the job names has something.
    is_whole: bool


def describe_exit(code: int) -> str:
    try:
        name = signal.Signals(-code if code < 0 else code - SIGNALLED).name
    except ValueError:
        return f"exited with {code}"
    return f"were killed by {name}" if code < 0 else f"exited with {code} ({name})"


def _journals(path: Path) -> set[Path]:
    return set(path.glob("**/journal/*.jsonl"))


def _run_of(journal: Path) -> str | None:
    try:
        with journal.open("rb") as file:
            return str(json.loads(file.readline())["journal"]["run_id"])
    except (ValueError, KeyError, TypeError):
        return None


def _left_by_other_jobs(path: Path, fresh: set[Path] | None, batch: str) -> set[Path]:
    """The journals of other pipelines, as a reused workspace or a cache holds them.

    `fresh` are those that `run` made, or None without it. Then the latest run is this job's.
    """
    journals = _journals(path)
    if journals == fresh or (fresh is None and len(journals) < 2):
        return set()
    runs = json.loads(perfscribe("show", "--json", "--", str(path)).stdout)["runs"]
    batches = {run["run_id"]: (run["sessions"] or [{}])[0].get("batch") for run in runs}
    latest = {max(journals, key=lambda journal: journal.name)}
    own = {batches.get(_run_of(journal)) for journal in (latest if fresh is None else fresh)}
    own |= {batch, None}
    return {journal for journal in journals if batches.get(_run_of(journal)) not in own}


def _copy_without(stale: set[Path], path: Path, target: Path) -> None:
    def left_out(folder: str, names: list[str]) -> list[str]:
        # The RABBIT files of a run directory hold the rows of all its runs.
        if Path(folder, "journal").is_dir():
            return [name for name in names if name != "journal"]
        return [name for name in names if Path(folder, name) in stale]

    shutil.copytree(path, target, ignore=left_out)


def _is_empty(path: Path) -> bool:
    files = path.rglob("*") if path.is_dir() else [path]
    return not any(file.is_file() and file.stat().st_size for file in files)


def gather(options: Options, batch: str, scratch: Path, summary: Summary) -> Results:
    """What the tests recorded counts, however they ended."""
    given = list(map(Path, options.results))
    earlier = {journal for path in given for journal in _journals(path)}
    code = subprocess.call(["bash", "-eo", "pipefail", "-c", options.run]) if options.run else 0
    paths, lacking = [], []
    for index, (name, path) in enumerate(zip(options.results, given)):
        try:
            for folder in path.glob("**/journal/"):
                # This records a test that took its recorder with it as failed.
                perfscribe("export", "--", str(folder.parent))
            stale = _left_by_other_jobs(
                path, _journals(path) - earlier if options.run else None, batch
            )
        except JobError as error:
            summary.warn("The results could not be completed.", error)
            stale = set()
        if stale:
            summary.add(f"The runs that earlier pipelines left in {span(name)} are left out.")
            name = str(scratch / str(index) / path.resolve().name)
            _copy_without(stale, path, Path(name))
        if _is_empty(Path(name)):
            lacking.append(str(path))
        else:
            paths.append(name)
    if lacking and not paths:
        ending = f" The tests {describe_exit(code)}." if code else ""
        names = ", ".join(lacking)
        raise JobError(
            f"there are no results in {names}; record them there, or set `results`.{ending}"
        )
    for name in lacking:
        summary.add(f"**There are no results in {span(name)}, so the job fails.**")
    return Results(paths, code, is_whole=not lacking)
