"""Runs the benchmarks that are named, or all, and prints the table of docs/performance.md."""

import os
import sys
import tempfile

import beside_divan
import card
import fleets
import harnesses
import history
import logs
import pages
import pairs
import profiles
import reading
import recording
import samples
import traces
import verdicts

from measure import ROOT

MODULES = [
    recording,
    harnesses,
    beside_divan,
    reading,
    logs,
    traces,
    profiles,
    samples,
    verdicts,
    pairs,
    history,
    fleets,
    pages,
    card,
]
BENCHMARKS = {one.__name__: one for module in MODULES for one in module.BENCHMARKS}


def main(names: list[str]) -> None:
    if not set(names) <= set(BENCHMARKS):
        sys.exit(f"the benchmarks are {', '.join(BENCHMARKS)}")
    print("| Benchmark | Measured | Beside it | Target | Slowdown against plain I/O |")
    print("|---|---|---|---|---|")
    for name in names or BENCHMARKS:
        # On the checkout's disk: the system's temporary folder is often memory.
        with tempfile.TemporaryDirectory(dir=ROOT / "target") as folder:
            os.chdir(folder)
            for figure in BENCHMARKS[name]():
                print(f"| {' | '.join(vars(figure).values())} |", flush=True)
            os.chdir(ROOT)


if __name__ == "__main__":
    main(sys.argv[1:])
