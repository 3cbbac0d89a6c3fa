"""`nvbench` beside its script."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy

from measure import BINARY, SCALE, Figure, against_script, over_floor, usage


def write_states(count: int) -> None:
    """In the one layout that the script reads."""
    states = []
    for n in range(10):
        samples = 1e-5 * (n + 1) * numpy.random.default_rng(n).lognormal(0, 0.05, count)
        samples.astype("<f4").tofile(f"{n}.bin")
        file = {"filename": {"value": f"{n}.bin"}, "size": {"value": str(count)}}
        states.append(
            {"name": f"N={n}", "summaries": [{"tag": "nv/json/bin:nv/cold/sample_times", **file}]}
        )
    Path("r.json").write_text(json.dumps({"benchmarks": [{"name": "copy", "states": states}]}))


def nvbench() -> Iterator[Figure]:
    write_states(100_000 * SCALE)
    arguments = ["nvbench", "r.json", "-o", "plot.svg"]
    own, beside, floor = against_script(
        arguments, "nvbench_histogram.py", ["r.json"], "*.bin", "*.svg"
    )
    yield Figure(
        f"`nvbench`, ten states of {100_000 * SCALE:,} samples to SVG",
        own,
        beside,
        "300 times",
        floor,
    )
    write_states(10**7 * SCALE)
    used = usage([BINARY, *arguments])
    measured = f"{used.seconds * 10 / SCALE:.0f} ns a sample, {used.megabytes:.0f} MB"
    yield Figure(
        f"`nvbench`, {100 * SCALE:,} million samples",
        measured,
        f"the SVG has {Path('plot.svg').stat().st_size // 1000} kB",
        "linear, 1 MB",
        over_floor(used.seconds, "*.bin"),
    )


BENCHMARKS = [nvbench]
