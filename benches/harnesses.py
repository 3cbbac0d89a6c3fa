"""What recording costs a pytest suite and a Rust harness."""

import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from measure import ROOT, SCALE, Figure, fresh, medians, rounds_of, seconds

TESTS = 5000 * SCALE


def plugin() -> Iterator[Figure]:
    marker = f"@pytest.mark.parametrize('n', range({TESTS}))"
    Path("test_empty.py").write_text(f"import pytest\n{marker}\ndef test_empty(n): pass\n")
    Path("pytest.ini").touch()
    pytest = [sys.executable, "-m", "pytest", "-q", "test_empty.py"]
    rounds = [
        [seconds([*pytest, *more]) for more in ([f"--perfscribe={fresh()}"], [], ["--junitxml=j"])]
        for _ in rounds_of(21)
    ]
    # The machine's speed drifts by more than is added, so each run is set against its neighbour.
    added, peer = (
        f"{statistics.median(times[own] - times[1] for times in rounds) / TESTS * 1e3:.2f} ms"
        for own in (0, 2)
    )
    bare = statistics.median(times[1] for times in rounds)
    beside = f"`--junitxml` {peer}; pytest itself {bare / TESTS * 1e3:.2f} ms"
    yield Figure(f"The plugin adds to each of {TESTS:,} empty tests", added, beside, "0.25 ms")


def reporter() -> Iterator[Figure]:
    command = ["cargo", "bench", "--quiet", "--bench", "reporter", "--", str(Path.cwd())]
    (micros,) = medians(5, lambda: float(subprocess.check_output(command, cwd=ROOT)))
    yield Figure("Rust: start, one metric and finish", f"{micros:.0f} µs", "", "200 µs")


BENCHMARKS = [plugin, reporter]
