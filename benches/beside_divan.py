"""How closely the Rust sampling agrees with divan, and how long a bench is."""

import json
import os
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

from measure import BINARY, ROOT, Figure, fresh, rounds_of

CASES = [(name, n) for name in ["sum", "sort", "distinct"] for n in [100, 1000, 10_000, 100_000]]


def build() -> str:
    command = ["cargo", "bench", "--no-default-features", "--bench", "beside_divan", "--no-run"]
    output = subprocess.check_output([*command, "--quiet", "--message-format=json"], cwd=ROOT)
    built = (json.loads(line).get("executable") for line in output.splitlines())
    return str(next(filter(None, built)))


def recorded_median(path: Path) -> float:
    (run,) = json.loads(subprocess.check_output([BINARY, "show", "--json", path]))["runs"]
    (result,) = run["results"]
    return float(result["metrics"][0]["value"])


def under_perfscribe(bench: str, name: str, n: int) -> float:
    folder = fresh()
    subprocess.check_output([bench, "--output", folder, "--exact", f"{name}[n={n}]"])
    return recorded_median(folder)


def under_divan(bench: str, name: str, n: int) -> float:
    command = [bench, "--bench", "--exact", f"beside_divan::{name}::{n}"]
    env = {**os.environ, "UNDER_DIVAN": "1"}
    printed = Path("divan.txt")
    printed.write_bytes(subprocess.check_output(command, env=env, stderr=subprocess.DEVNULL))
    return recorded_median(printed)


def differences(bench: str, name: str, n: int) -> tuple[float, float]:
    """From divan's median: that of perfscribe, and that of divan's own next run."""
    ours, own = [], []
    # The machine's speed drifts, so only runs that follow each other are compared.
    for _ in rounds_of(41):
        measured = under_perfscribe(bench, name, n)
        peer = under_divan(bench, name, n)
        ours.append(measured / peer - 1)
        own.append(under_divan(bench, name, n) / peer - 1)
    return statistics.median(ours), statistics.median(own)


def summary(found: tuple[float, ...]) -> str:
    worst, (name, n) = max(zip(found, CASES), key=lambda pair: abs(pair[0]))
    typical = statistics.median(map(abs, found))
    return f"{typical:.1%} in the median case, at most {worst:+.1%} ({name} of {n:,})"


def divan() -> Iterator[Figure]:
    lines = len((ROOT / "examples/sizes.rs").read_text().splitlines())
    yield Figure("Rust: a bench of three functions at four sizes", f"{lines} lines", "", "30 lines")
    bench = build()
    ours, own = zip(*(differences(bench, name, n) for name, n in CASES))
    what = "Rust: how far those medians are from divan's"
    yield Figure(what, summary(ours), f"divan from itself {summary(own)}", "5%")


BENCHMARKS = [divan]
