"""What recording costs a pytest suite and a Rust harness."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from measure import ROOT, SCALE, Figure, fresh, medians, seconds

TESTS = 5000 * SCALE


def plugin() -> Iterator[Figure]:
    marker = f"@pytest.mark.parametrize('n', range({TESTS}))"
    Path("test_empty.py").write_text(f"import pytest\n{marker}\ndef test_empty(n): pass\n")
    Path("pytest.ini").touch()
    pytest = [sys.executable, "-m", "pytest", "-q", "test_empty.py"]
    bare, ours, junit = medians(
        7,
        lambda: seconds(pytest),
        lambda: seconds([*pytest, f"--perfscribe={fresh()}"]),
        lambda: seconds([*pytest, "--junitxml=junit.xml"]),
    )
    added, peer = (f"{(time - bare) / TESTS * 1e3:.2f} ms" for time in (ours, junit))
    beside = f"`--junitxml` {peer}; pytest itself {bare / TESTS * 1e3:.2f} ms"
    yield Figure(f"The plugin adds to each of {TESTS:,} empty tests", added, beside, "0.25 ms")


def reporter() -> Iterator[Figure]:
    command = ["cargo", "bench", "--quiet", "--bench", "reporter", "--", str(Path.cwd())]
    (micros,) = medians(5, lambda: float(subprocess.check_output(command, cwd=ROOT)))
    yield Figure("Rust: start, one metric and finish", f"{micros:.0f} µs", "", "200 µs")


BENCHMARKS = [plugin, reporter]
