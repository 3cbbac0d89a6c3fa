"""How often `compare` is right, and how quick it and `report` are."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy

from measure import BINARY, SCALE, Figure, median_usage, medians, over_floor, seconds

TESTS, SUITES = 200, 400
NOISY = TESTS // 10


def write_run(path: Path, chance: numpy.random.Generator, slowed: int) -> Path:
    """In hyperfine's format. A twentieth of the samples are outliers. The last tests are slowed."""
    noise = numpy.where(numpy.arange(TESTS) < NOISY, 0.06, 0.015)
    centres = chance.lognormal(0, noise) * numpy.where(numpy.arange(TESTS) < TESTS - slowed, 1, 1.1)
    shape = (TESTS, 20)
    outliers = numpy.where(chance.random(shape) < 0.05, chance.uniform(1.2, 3, shape), 1)
    samples = centres[:, None] * chance.lognormal(0, 0.02, shape) * outliers
    entries = [
        {"command": str(n), "times": times} for n, times in enumerate(samples.round(5).tolist())
    ]
    path.write_text(json.dumps({"results": entries}))
    return path


def verdicts() -> Iterator[Figure]:
    for base_runs, new_runs, target in [(5, 5, "5%, 95%"), (20, 1, ""), (1, 1, "")]:
        chance = numpy.random.default_rng(base_runs)
        alarms = plain = caught = 0
        for _ in range(SUITES):
            base = [write_run(Path(f"base{n}"), chance, 0) for n in range(base_runs)]
            for slowed in [0, 1]:
                new = [write_run(Path(f"new{n}"), chance, slowed) for n in range(new_runs)]
                command: list[Any] = [BINARY, "compare", "--json", "--base", *base, "--new", *new]
                rows = json.loads(subprocess.run(command, capture_output=True).stdout)["rows"]
                regressed = {row["name"] for row in rows if row["verdict"] == "regressed"}
                if slowed:
                    caught += str(TESTS - 1) in regressed
                else:
                    alarms += bool(regressed)
                    plain += any(row["change"] >= 0.05 for row in rows)
        measured = f"{alarms / SUITES:.1%} false alarms, {caught / SUITES:.1%} caught"
        yield Figure(
            f"`compare`, {new_runs} against {base_runs} runs",
            measured,
            f"a plain 5% limit alarms on {plain / SUITES:.0%}",
            target,
        )


def record(folder: str, lines: Iterator[object]) -> None:
    with open("input", "w") as file:
        file.writelines(json.dumps(line) + "\n" for line in lines)
    seconds([BINARY, "record", "-o", folder, "input"])


def suite(values: Any) -> Iterator[object]:
    """A result for each row, with a metric for each column."""
    for test, own in enumerate(values.tolist()):
        metrics = [{"name": f"m{n}", "value": value} for n, value in enumerate(own)]
        yield {"result": {"perf_case_name": f"t.py::t[{test}]", "metrics": metrics}}


def timed_compare(what: str, base: str, new: str, target: str) -> Figure:
    command: list[Any] = [BINARY, "compare", "--base", base, "--new", new]
    used, listing = median_usage(command), median_usage([*command, "--json"])
    slowdown = over_floor(used.seconds, f"{base}/journal/* {new}/journal/*")
    return Figure(f"`compare`, {what}", f"{used}; with `--json` {listing}", "", target, slowdown)


def compare() -> Iterator[Figure]:
    chance = numpy.random.default_rng(0)
    for tests, each in [(100_000 * SCALE, 10), (1_000_000 * SCALE, 1)]:
        for side in ["base", "new"]:
            record(f"{side}{each}", suite(chance.lognormal(0, 0.001, (tests, each))))
        what = f"{tests * each:,} metrics of {tests:,} tests a side"
        yield timed_compare(what, f"base{each}", f"new{each}", "5 s, 300 MB")
    nights = 700 * SCALE
    for folder in ["nights"] * nights + ["tonight"]:
        record(folder, suite(chance.lognormal(0, 0.005, (500, 4))))
    what = f"a base of {nights:,} nights of 500 tests with 4 metrics"
    yield timed_compare(what, "nights", "tonight", "150 MB")


def report() -> Iterator[Figure]:
    chance, tests = numpy.random.default_rng(0), 5000 * SCALE
    Path("t.log").write_text(
        ">>> stdout for t\n" + "".join(f"step {n}: loss {chance.random()}\n" for n in range(50))
    )
    keys = ["power_draw__W", "gpu_clock__MHz", "gpu_utilization__pct", "gpu_temperature__C"]

    def line(number: int) -> object:
        readings = chance.integers([100, 1200, 0, 40], [700, 1980, 100, 80], (200, 4)).tolist()
        samples = [
            {"gpu_id": 0, "timestamp": f"2026-03-01T09:00:{n / 10:04.1f}", **dict(zip(keys, own))}
            for n, own in enumerate(readings)
        ]
        metric = {
            "name": "latency",
            "value": 1,
            "unit": "ms",
            "samples": chance.lognormal(0, 0.05, 20).tolist(),
        }
        return {
            "result": {
                "perf_case_name": f"t.py::t[{number}]",
                "metrics": [metric],
                "log_file": "t.log",
            },
            "gpu_samples": samples,
        }

    record("results", map(line, range(tests)))
    (time,) = medians(3, lambda: seconds([BINARY, "report", "results"]))
    measured = f"{time:.1f} s, a page of {Path('report.html').stat().st_size / 1e6:.1f} MB"
    yield Figure(
        f"`report`, {tests:,} tests with {tests * 200:,} GPU samples",
        measured,
        "",
        "3 s, 15 MB",
        over_floor(time, "results/journal/*", "report.html"),
    )


BENCHMARKS = [verdicts, compare, report]
