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
from measure import BINARY, SCALE, Figure, median_usage, over_floor, seconds, usage
from verdicts import record, suite

SHARED = Path(os.environ.get("PERFSCRIBE_CONFORMANCE", "")).resolve()
START = pandas.Timestamp("2020-01-01", tz="UTC")
# A step lasts if the medians of so many runs on its two sides differ.
LASTING_RUNS = 20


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


def planted() -> Iterator[Figure]:
    if not (SHARED / "data/history").is_dir():
        return
    rows = public("planted")
    series = {name: list(own.value) for name, own in rows.groupby("series")}
    as_table(rows.series, rows["index"], rows.value).to_parquet("planted.parquet")

    def ours() -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for change in changes("planted.parquet", "--limit", "2%"):
            found.setdefault(change["name"], []).append(int(change["run_id"]))
        return found

    def scored(detect: Callable[[], dict[str, list[int]]]) -> str:
        began = time.perf_counter()
        try:
            Path("found.json").write_text(json.dumps(detect(), default=int))
        except ImportError:
            return "is not installed"
        taken = time.perf_counter() - began
        script, labels = SHARED / "tools/score_changes.py", SHARED / "data/history/planted"
        command: list[Any] = [sys.executable, script, labels, "found.json", "2"]
        score = json.loads(subprocess.check_output(command))
        return f"F1 {score['f1']:.3f}, {score['clean_alarmed']} clean series flagged, {taken:.2f} s"

    asv = scored(lambda: {name: by_asv(values) for name, values in series.items()})
    otava = scored(lambda: {name: by_otava(values) for name, values in series.items()})
    yield Figure("`history changes`, planted", scored(ours), f"asv {asv}; Otava {otava}", "0.85, 4")


def lasting_steps(values: Any) -> list[int]:
    """In hindsight: 10% worse, with at most two runs of either side nearer to the other."""
    found: list[tuple[int, int]] = []
    for at in range(LASTING_RUNS, len(values) - LASTING_RUNS + 1):
        before, after = values[at - LASTING_RUNS : at], values[at : at + LASTING_RUNS]
        old, new = numpy.median(before), numpy.median(after)
        strays = [sum(before > (old + new) / 2), sum(after < (old + new) / 2)]
        if new >= 1.1 * old and max(strays) <= 2:
            found.append((sum(strays), at))
    steps: list[int] = []
    for _, at in sorted(found):
        steps += [at] if all(abs(at - other) > 10 for other in steps) else []
    return steps


def replayed(table: Any, first_night: int, steps: dict[str, list[int]]) -> str:
    """Adds one run after another. `steps` has the positions of each series' lasting steps."""
    series = dict(iter(table.groupby("name")))
    alarms: dict[str, list[int]] = {name: [] for name in series}
    red = false = nights = 0
    for night, rows in table.groupby("run_id"):
        rows.to_parquet("night.parquet")
        seconds([BINARY, "history", "add", "night.parquet", "-o", "replay"])
        if night < first_night:
            continue
        is_lasting = []
        for change in changes("replay"):
            if change["new"] and (change["direction"], change["status"]) == ("worse", "open"):
                own = series[change["name"]]
                now = int(numpy.searchsorted(own.run_id, night))
                alarms[change["name"]].append(now)
                values, at = (
                    own.value.to_numpy(),
                    numpy.searchsorted(own.run_id, int(change["run_id"])),
                )
                old, new = values[max(0, at - LASTING_RUNS) : at], values[now : now + LASTING_RUNS]
                is_lasting.append(numpy.median(new) >= 1.025 * numpy.median(old))
        nights += 1
        red += bool(is_lasting)
        false += bool(is_lasting) and not any(is_lasting)
    subprocess.run(["rm", "-r", "replay"], check=True)
    delays = [
        min((now - at for now in alarms[name] if now >= at - 2), default=100)
        for name, own in steps.items()
        for at in own
    ]
    return (
        f"{red} red nights of {nights}, {false} with nothing lasting; "
        f"{sum(delay < 10 for delay in delays)} of {len(delays)} steps within ten runs"
    )


def simulated_suite(metrics: int, runs: int, first: int) -> tuple[Any, dict[str, list[int]]]:
    chance, shape = numpy.random.default_rng(15), (metrics, runs)
    noise = chance.standard_t(5, shape) * numpy.geomspace(0.002, 0.025, metrics)[:, None]
    for run in range(1, runs):
        noise[:, run] += 0.3 * noise[:, run - 1]
    noise += (chance.random(shape) < 0.03) * chance.uniform(0.05, 0.7, shape)
    noise += (chance.random(runs) < 0.04) * chance.uniform(0, 0.2, shape)
    modes = (chance.random(shape) < chance.uniform(0.1, 0.9, (metrics, 1)))[::10]
    noise[::10] += modes * chance.uniform(0.05, 0.3, (len(modes), 1))
    nights = chance.choice(range(first, runs - 10), 16, replace=False)
    starts = dict(zip(chance.choice(metrics, 44, replace=False), chance.choice(nights, 44)))
    for metric, start in starts.items():
        noise[metric, start:] += numpy.log(1.1) + chance.exponential(0.1)
    is_there = chance.random(shape) > 0.01
    names, numbers = numpy.nonzero(is_there)
    table = as_table(names.astype(str), numbers, numpy.exp(noise[is_there]))
    return table, {str(name): [int(is_there[name, :at].sum())] for name, at in starts.items()}


def nightly() -> Iterator[Figure]:
    table, steps = simulated_suite(2000, 150, 50)
    what = "`history changes --fail-on new`"
    yield Figure(
        f"{what}, 2,000 simulated metrics", replayed(table, 50, steps), "", "5 in 100, 85%"
    )
    for name in ["cudajl", "django"] if (SHARED / "data/history").is_dir() else []:
        rows = public(name)
        table = as_table(rows.series, rows.groupby(["time", "commit"]).ngroup(), rows.value)
        steps = {name: lasting_steps(own.value.to_numpy()) for name, own in table.groupby("name")}
        yield Figure(f"{what}, {name}", replayed(table, 0, steps), "", "5 in 100, 85%")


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


BENCHMARKS = [planted, nightly, history]
