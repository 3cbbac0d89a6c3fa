"""How often `history changes` is right, beside asv and Otava, and how quick and small it is."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy
import pandas
from verdicts import record, suite

from measure import BINARY, SCALE, Figure, median_usage, over_floor, seconds, usage

SHARED = Path(os.environ.get("PERFSCRIBE_CONFORMANCE", "")).resolve()
START = pandas.Timestamp("2020-01-01", tz="UTC")


def changes(path: str, *options: str) -> list[dict[str, Any]]:
    command: list[Any] = [BINARY, "history", "changes", path, "--json", *options]
    found: list[dict[str, Any]] = json.loads(subprocess.check_output(command))["changes"]
    return found


def as_table(names: Any, runs: Any, values: Any) -> Any:
    """One run a day, whose id is its number."""
    times = START + pandas.to_timedelta(runs, unit="D")
    columns = {"run_id": runs, "time": times, "name": names, "metric": "time", "value": values}
    return pandas.DataFrame(columns | {"better": "lower"})


def public(name: str) -> Any:
    return pandas.read_csv(SHARED / "data/history" / name / "series.csv.gz")


def by_asv(values: list[float]) -> list[int]:
    from asv.step_detect import detect_steps

    levels = detect_steps(values)
    return [new[0] for old, new in zip(levels, levels[1:]) if abs(new[2] / old[2] - 1) >= 0.02]


def by_otava(values: list[float]) -> list[int]:
    from otava.analysis import compute_change_points

    found, _ = compute_change_points(values, max_pvalue=1e-5, min_magnitude=0.02)
    return [change.index for change in found]


def scores(name: str, margin: int) -> tuple[str, str]:
    """Ours and the peers', on a set with labels."""
    rows = public(name)
    series = {test: list(own.value) for test, own in rows.groupby("series")}
    as_table(rows.series, rows["index"], rows.value).to_parquet("labelled.parquet")

    def ours() -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for change in changes("labelled.parquet", "--limit", "2%"):
            found.setdefault(change["name"], []).append(int(change["run_id"]))
        return found

    def scored(detect: Callable[[], dict[str, list[int]]]) -> str:
        began = time.perf_counter()
        try:
            Path("found.json").write_text(json.dumps(detect(), default=int))
        except ImportError:
            return "is not installed"
        taken = time.perf_counter() - began
        script, labels = SHARED / "tools/score_changes.py", SHARED / "data/history" / name
        command: list[Any] = [sys.executable, script, labels, "found.json", str(margin)]
        score = json.loads(subprocess.check_output(command))
        return f"F1 {score['f1']:.3f}, {score['clean_alarmed']} clean series flagged, {taken:.2f} s"

    asv = scored(lambda: {test: by_asv(values) for test, values in series.items()})
    otava = scored(lambda: {test: by_otava(values) for test, values in series.items()})
    return scored(ours), f"asv {asv}; Otava {otava}"


def planted() -> Iterator[Figure]:
    if (SHARED / "data/history").is_dir():
        for name, margin in [("labelled", 5), ("planted", 2), ("planted-numpy", 2)]:
            yield Figure(f"`history changes`, {name}", *scores(name, margin), "")


def history() -> Iterator[Figure]:
    chance, count, runs = numpy.random.default_rng(0), 10_000 * SCALE, 1000
    tests = [
        f"perf/test_perf.py::test_perf[model_{n // 40}-bs:{n % 40}]" for n in range(count // 4)
    ]
    names = pandas.Categorical(numpy.repeat(tests, 4))
    metrics = pandas.Categorical(["latency", "ttft", "tpot", "build_time"] * len(tests))
    levels, noise = chance.lognormal(3, 2, count), chance.choice([0.005, 0.01, 0.02, 0.04], count)
    for run in range(runs):
        levels *= numpy.where(chance.random(count) < 0.002, chance.choice([0.85, 1.15], count), 1)
        spikes = numpy.where(chance.random(count) < 0.02, 1.5, 1)
        table = as_table(
            names, numpy.full(count, run), levels * spikes * chance.lognormal(0, noise)
        )
        facts = {
            "commit": chance.bytes(20).hex(),
            "branch": "main",
            "machine": "H100",
            "unit": "ms",
        }
        table.assign(metric=metrics, hostname=f"node{run % 7}", **facts).to_parquet("run.parquet")
        seconds([BINARY, "history", "add", "run.parquet"])
    for state, target in [("as added", 40), ("after `compact`", 10)]:
        what = f"{count:,} series of {runs:,} runs {state}"
        size = sum(path.stat().st_size for path in Path().glob("perf-history/values/*/*"))
        used = median_usage([BINARY, "history", "changes", "perf-history"])
        slowdown = over_floor(used.seconds, "perf-history/values/*/*")
        measured = f"{used}; {size / count / runs:.1f} bytes a value"
        yield Figure(f"`history changes`, {what}", measured, "", f"5 s, 500 MB; {target}", slowdown)
        record(f"tonight{target}", suite(chance.lognormal(0, 1, (count // 4, 4))))
        taken = seconds([BINARY, "history", "add", f"tonight{target}"])
        yield Figure("`history add` of a run directory to those", f"{taken:.2f} s", "", "0.2 s")
        if target == 40:
            used = usage([BINARY, "history", "compact"])
            yield Figure("`history compact` of those", str(used), "", "")


BENCHMARKS = [planted, history]
