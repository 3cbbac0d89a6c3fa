"""How often `ab` is right on a machine that drifts or is busy, beside runs in blocks."""

import json
import random
import shutil
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy

from measure import BINARY, Figure, seconds

TRIALS, ROUNDS = 500, 40
SERVER_TRIALS, BLOCK = 100, 3
REAL_TRIALS, REPEATS = 20, 20
QUIET = ["-o", "out", "--gpus", "none", "--quiet"]
# Busy and idle by turns, each for 0.5 to 3 s. Every copy draws the same turns.
LOAD = """
import random, time
chance, end = random.Random(0), time.monotonic()
while True:
    end += chance.uniform(0.5, 3)
    while time.monotonic() < end: pass
    end += chance.uniform(0.5, 3)
    time.sleep(max(0, end - time.monotonic()))
"""


def judged(*arguments: Any) -> Any:
    """The only row that `ab` or `compare` gives."""
    done = subprocess.run([BINARY, *map(str, arguments), "--json"], capture_output=True)
    shutil.rmtree("out", ignore_errors=True)
    assert done.returncode < 2, done.stderr
    (row,) = json.loads(done.stdout)["rows"]
    return row


def seeded_times(chance: numpy.random.Generator) -> Any:
    """The time of each call in turn, whichever side makes it."""
    calls = numpy.arange(2 * ROUNDS)
    drift = 1 + 0.08 * numpy.sin(2 * numpy.pi * (calls / chance.uniform(40, 160) + chance.random()))
    spikes = numpy.where(chance.random(calls.size) < 0.05, chance.uniform(1.2, 3, calls.size), 1)
    return 1e6 * drift * chance.lognormal(0, 0.02, calls.size) * spikes


def seeded_pairs(times: Any, percent: int, seed: int) -> Any:
    Path("times").write_text("".join(f"t{call}={one:.0f}\n" for call, one in enumerate(times)))
    Path("call").write_text("0\n")
    side = ". ./times; read n < call; echo $((n + 1)) > call; echo took $((t$n * {} / 100))"
    sides = ["--base", side.format(100), "--new", side.format(percent)]
    metric = ["--metric", r"latency:ns=took (\d+)", "--only", "latency"]
    return judged("ab", *sides, *metric, *QUIET, "--seed", seed, "--max-rounds", ROUNDS)


def seeded_blocks(times: Any, percent: int) -> Any:
    for side, own in [("base", times[:ROUNDS]), ("new", times[ROUNDS:] * percent / 100)]:
        entry = {"command": "it", "times": (own / 1e9).tolist()}
        Path(f"{side}.json").write_text(json.dumps({"results": [entry]}))
    return judged("compare", "--base", "base.json", "--new", "new.json")


def shares(rows: Sequence[Any]) -> str:
    counts = Counter(row["verdict"] for row in rows)
    words = ["regressed", "unchanged", "inconclusive", "improved"]
    return ", ".join(f"{counts[word] / len(rows):.1%} {word}" for word in words if counts[word])


def pairs() -> Iterator[Figure]:
    for percent, what, target in [
        (100, "equal sides", "1% regressed, 90% unchanged"),
        (110, "10% slower", "98% regressed"),
    ]:
        chance = numpy.random.default_rng(percent)
        trials = [seeded_times(chance) for _ in range(TRIALS)]
        rows = [seeded_pairs(times, percent, seed) for seed, times in enumerate(trials)]
        rounds = statistics.mean(row["runs"][0] for row in rows)
        blocks = shares([seeded_blocks(times, percent) for times in trials])
        measured = f"{shares(rows)}; {rounds:.0f} rounds"
        yield Figure(f"`ab`, seeded, {what}", measured, f"in two blocks {blocks}", target)


def seeded_servers(chance: numpy.random.Generator, percent: int, seed: int) -> tuple[Any, Any]:
    """The rows of `ab` in blocks, and of one start a side with its requests as the samples."""
    # Each start of a server has a speed of its own, which all of its requests share.
    starts = chance.lognormal(0, 0.03, (2 * ROUNDS, 1))
    times = 1e6 * starts * chance.lognormal(0, 0.02, (2 * ROUNDS, ROUNDS))
    lines = [
        f"t{start}_{run}={times[start, run]:.0f}\n"
        for start, run in numpy.ndindex(2 * ROUNDS, BLOCK)
    ]
    Path("times").write_text("".join(lines))
    Path("start").write_text("-1\n")
    server = (
        "read n < start; echo $((n + 1)) > start; echo 0 {} > run; echo $$ > pid; exec sleep 60"
    )
    client = (
        ". ./times; read n < start; read r p < run; echo $((r + 1)) $p > run;"
        " echo took $((t${n}_$r * p / 100))"
    )
    servers = ["--base-server", server.format(100), "--server", server.format(percent)]
    ready = ["--ready", "read p < pid && kill -0 $p", "--block", BLOCK]
    metric = ["--metric", r"latency:ns=took (\d+)", "--only", "latency", "--seed", seed]
    in_blocks = judged("ab", *servers, *ready, *metric, *QUIET, "--base", client, "--new", client)
    return in_blocks, seeded_blocks(times[:2].ravel(), percent)


def servers() -> Iterator[Figure]:
    for percent, what in [(100, "equal sides"), (110, "10% slower")]:
        chance = numpy.random.default_rng(percent)
        rows, once = zip(*(seeded_servers(chance, percent, seed) for seed in range(SERVER_TRIALS)))
        starts = statistics.mean(row["runs"][0] for row in rows)
        measured = f"{shares(rows)}; {starts:.0f} starts a side"
        yield Figure(
            f"`ab`, servers in blocks, {what}", measured, f"one start a side {shares(once)}", ""
        )


def by_ab(base: str, new: str) -> Any:
    return judged("ab", "--base", base, "--new", new, "--only", "wall_time", *QUIET)


def by_repeats(base: str, new: str) -> Any:
    for folder, command in [("out/base", base), ("out/new", new)]:
        options = ["-o", folder, "--gpus", "none", "--name", "it", "--repeat", str(REPEATS)]
        seconds([BINARY, "run", *options, "--shell", "--", command])
    return judged("compare", "--base", "out/base", "--new", "out/new", "--only", "wall_time")


def by_hyperfine(base: str, new: str) -> Any:
    """hyperfine gives no verdict, so its ratio of the means is held against the limit of 5%."""
    seconds(["hyperfine", "--runs", str(REPEATS), "--export-json", "times.json", base, new])
    before, after = (one["mean"] for one in json.loads(Path("times.json").read_text())["results"])
    is_large = abs(after / before - 1) >= 0.05
    return {"verdict": ("regressed" if after > before else "improved") if is_large else "unchanged"}


def busy() -> Iterator[Figure]:
    data = random.Random(0).randbytes(2_200_000)
    for name, size in [("base", 2_000_000), ("same", 2_000_000), ("more", 2_200_000)]:
        Path(name).write_bytes(data[:size])
    ways = {"`ab`": by_ab, "`run --repeat`": by_repeats, "hyperfine": by_hyperfine}
    loads = [subprocess.Popen([sys.executable, "-c", LOAD]) for _ in range(3)]
    try:
        for new, what in [("same", "equal sides"), ("more", "10% more work")]:
            rows: dict[str, list[Any]] = {name: [] for name in ways}
            taken = dict.fromkeys(ways, 0.0)
            for _ in range(REAL_TRIALS):
                for name, way in ways.items():
                    began = time.perf_counter()
                    rows[name].append(way("gzip < base > /dev/null", f"gzip < {new} > /dev/null"))
                    taken[name] += (time.perf_counter() - began) / REAL_TRIALS
            ours, *others = (f"{shares(rows[name])} in {taken[name]:.1f} s" for name in ways)
            beside = "; ".join(f"{name} {text}" for name, text in zip(list(ways)[1:], others))
            yield Figure(
                f"`ab`, gzip beside a load, {what}",
                ours.replace(".0%", "%"),
                beside.replace(".0%", "%"),
                "",
            )
    finally:
        for load in loads:
            load.kill()


def backfill() -> Iterator[Figure]:
    """Of 30 commits, those from one on do 10% more work."""
    git = ["git", "-c", "user.name=bench", "-c", "user.email=", "-c", "commit.gpgSign=false"]
    loads = [subprocess.Popen([sys.executable, "-c", LOAD]) for _ in range(3)]
    tries, found, clean, began = 10, 0, 0, time.perf_counter()
    try:
        for number, culprit in enumerate(numpy.random.default_rng(0).integers(8, 22, tries)):
            folder = Path(f"repository{number}")
            subprocess.run([*git, "init", "-q", folder], check=True)
            for commit in range(30):
                lines = 550_000 if commit >= culprit else 500_000
                script = f"awk 'BEGIN {{ for (n = 0; n < {lines}; n++) sum += n }}' # {commit}"
                (folder / "work.sh").write_text(script)
                subprocess.run([*git, "add", "."], cwd=folder, check=True)
                subprocess.run([*git, "commit", "-qm", "Change"], cwd=folder, check=True)
            ids = subprocess.check_output([*git, "rev-list", "--reverse", "HEAD"], cwd=folder)
            only = ["--only", "wall_time"]
            command: list[Any] = [BINARY, "history", "backfill", "--last", "30", "--gpus", "none"]
            command += [*only, "--", "sh", "work.sh"]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            command = [BINARY, "history", "changes", "perf-history", "--json", *only]
            changes = json.loads(subprocess.check_output(command, cwd=folder))["changes"]
            are_right = [one["commits"][1] == ids.decode().split()[culprit] for one in changes]
            found += any(are_right)
            clean += all(are_right)
    finally:
        for load in loads:
            load.kill()
    taken = (time.perf_counter() - began) / tries
    measured = f"the right commit in {found} of {tries}, no false step in {clean}; {taken:.0f} s"
    yield Figure("`history backfill` beside a load, a step of 10%", measured, "", "9 of 10")


BENCHMARKS = [pairs, servers, busy, backfill]
