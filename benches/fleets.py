"""Real histories replayed night by night, as a gate would have seen them."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy
import pandas
from history import SHARED, as_table, public

from measure import BINARY, Figure, seconds

# A step lasts if the medians of so many runs on its two sides differ.
LASTING_RUNS = 20
TARGET = "2 in 100, 85%, 5 runs"


def add_and_judge(rows: Any, history: str) -> dict[str, Any]:
    """What the gate says after these rows."""
    rows.to_parquet("night.parquet")
    seconds([BINARY, "history", "add", "night.parquet", "-o", history])
    command: list[Any] = [BINARY, "history", "changes", history, "--json", "--fail-on", "new"]
    done = subprocess.run(command, capture_output=True)
    if done.returncode > 1:
        raise RuntimeError(done.stderr.decode())
    answer: dict[str, Any] = json.loads(done.stdout)
    return answer


def is_open(one: dict[str, Any]) -> bool:
    return (one["direction"], one["status"]) == ("worse", "open")


def news(answer: dict[str, Any]) -> list[dict[str, Any]]:
    """The open changes of the findings that failed the gate."""
    new = [finding for finding in answer["findings"] if is_open(finding) and finding["new"]]
    changes = (answer["changes"][index] for finding in new for index in finding["changes"])
    return list(filter(is_open, changes))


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


def replayed(table: Any, nights: range, steps: dict[str, list[int]]) -> str:
    """Adds one run after another. `steps` has the positions of each series' lasting steps."""
    series = dict(iter(table.groupby("name")))
    history = f"replay-{len(table)}"

    def position(name: str, night: int) -> int:
        return int(numpy.searchsorted(series[name].run_id, night))

    def lasts(change: dict[str, Any], night: int) -> bool:
        values = series[change["name"]].value.to_numpy()
        at, now = (position(change["name"], run) for run in (int(change["run_id"]), night))
        old, new = values[max(0, at - LASTING_RUNS) : at], values[now : now + LASTING_RUNS]
        return bool(numpy.median(new) >= 1.025 * numpy.median(old))

    if nights.start:
        add_and_judge(table[table.run_id < nights.start], history)
    # By a series and the position of its step, how many runs it took.
    delays: dict[tuple[str, int], int] = {}
    red = false = 0
    for night in nights:
        answer = add_and_judge(table[table.run_id == night], history)
        for change in filter(is_open, answer["changes"]):
            name = change["name"]
            for at in steps.get(name, []):
                if abs(position(name, int(change["run_id"])) - at) <= 2:
                    delays.setdefault((name, at), position(name, night) - at + 1)
        new = news(answer)
        red += bool(new)
        false += bool(new) and not any(lasts(change, night) for change in new)
    due = range(nights.start, nights.stop - 9)
    wanted = [(n, at) for n in steps for at in steps[n] if series[n].run_id.iloc[at] in due]
    taken = [delays.get(step, len(nights)) for step in wanted]
    return (
        f"{red} red nights of {len(nights)}, {false} with nothing lasting; "
        f"{sum(runs <= 10 for runs in taken)} of {len(taken)} steps within ten runs, "
        f"after a median of {numpy.median(taken):g}"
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
    what = "`history changes --fail-on new`"
    table, steps = simulated_suite(2000, 150, 50)
    yield Figure(f"{what}, 2,000 simulated metrics", replayed(table, range(50, 150), steps), "", "")
    if not (SHARED / "data/history").is_dir():
        return
    for name, chosen in [("numpy", range(40, 140)), ("cudajl", None), ("django", None)]:
        rows = public(name)
        table = as_table(rows.series, rows.groupby(["time", "commit"]).ngroup(), rows.value)
        steps = {test: lasting_steps(own.value.to_numpy()) for test, own in table.groupby("name")}
        nights = chosen or range(table.run_id.max() + 1)
        yield Figure(f"{what}, {name}", replayed(table, nights, steps), "", TARGET)


def newton() -> Iterator[Figure]:
    path = SHARED / "data/history/newton/table.csv.gz"
    if not path.exists():
        return
    table = pandas.read_csv(path, dtype=str)
    days = table.time.str[:10]
    first = days.max()[:4] + "-04-01"
    answer = add_and_judge(table[days < first], "newton")
    red = 0
    for _, rows in table[days >= first].groupby(days):
        answer = add_and_judge(rows, "newton")
        red += bool(news(answer))
    count = (pandas.Timestamp(days.max()) - pandas.Timestamp(first)).days + 1
    lines = subprocess.check_output([BINARY, "history", "changes", Path("newton")]).count(b"\n")
    measured = (
        f"{red} red days of {count}; {sum(map(is_open, answer['findings']))} open findings "
        f"at the end, in {lines} lines"
    )
    yield Figure("`history changes --fail-on new`, newton", measured, "", "33, 80, 60")


def base_level() -> Iterator[Figure]:
    """Each test is a trial of its own: main has stepped up or down, some runs ago."""
    chance, tests, runs = numpy.random.default_rng(27), 1200, 30
    since = 2 + numpy.arange(tests) % 6
    factor = chance.choice([1 / 2, 1 / 1.5, 1 / 1.3, 1.3, 1.5, 2], tests)
    levels = numpy.where(numpy.arange(runs) >= runs - since[:, None], factor[:, None], 1)
    names, numbers = numpy.nonzero(levels)
    values = levels.ravel() * chance.normal(1, 0.05, levels.size)
    rates = []
    for slowdown in [1, 1.4]:
        new = factor * slowdown * chance.normal(1, 0.05, tests)
        regressed = 0
        # One test at a time, since a suite's many tests make the gate more careful with each.
        for test in range(tests):
            own = names == test
            as_table("t", numbers[own], values[own]).to_parquet("main.parquet")
            as_table("t", numpy.array([runs]), new[test]).to_parquet("new.parquet")
            command: list[Any] = [
                BINARY,
                "compare",
                "--base",
                "main.parquet",
                "--new",
                "new.parquet",
            ]
            regressed += subprocess.run(command, capture_output=True).returncode == 1
        rates.append(regressed / tests)
    measured = f"{rates[0]:.1%} false alarms, {1 - rates[1]:.1%} of 40% slowdowns missed"
    yield Figure("`compare`, two to seven runs after main has stepped", measured, "", "5%, 5%")


BENCHMARKS = [nightly, newton, base_level]
