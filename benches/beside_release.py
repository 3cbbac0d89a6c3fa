"""Runs benchmarks with another release too, command by command in turns, and prints the ratios.

Usage: beside_release.py OTHER_BINARY BENCHMARK...
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Optional

import measure


def is_scratch(word: str) -> bool:
    """Whether it names a folder that differs from call to call, or from side to side."""
    return "/" in word or word.startswith("tmp")


def take_turns(name: str, own_turn: int, other_turn: int, report: str) -> None:
    """Runs one benchmark. Only one of the two processes works at a time, be that on its inputs."""
    timed = measure.seconds
    times: dict[str, list[float]] = defaultdict(list)

    def seconds(command: measure.Command, env: Optional[Mapping[str, str]] = None) -> float:
        taken = timed(command, env)
        if measure.BINARY in command:
            words = [str(word) for word in command[list(command).index(measure.BINARY) + 1 :]]
            times[" ".join(word for word in words if not is_scratch(word))[:60]].append(taken)
            os.write(other_turn, b".")
            # This returns at once when the other has ended.
            os.read(own_turn, 1)
        return taken

    measure.seconds = seconds
    import run

    os.read(own_turn, 1)
    try:
        run.main([name])
    finally:
        Path(report).write_text(json.dumps(times))


def compare(name: str, other: str, folder: Path) -> None:
    pipes = [os.pipe(), os.pipe()]
    # The other release need not wait for the peers again.
    of_other = {"PERFSCRIBE_BINARY": other, "PERFSCRIBE_CONFORMANCE": ""}
    children = []
    for side, variables in enumerate([{}, of_other]):
        # Each keeps the other's pipe open for reading, so that its last write cannot fail.
        ends = [pipes[side][0], pipes[1 - side][1], pipes[1 - side][0]]
        arguments = ["--side", name, str(ends[0]), str(ends[1]), str(folder / str(side))]
        command = [sys.executable, __file__, *arguments]
        env = {**os.environ, **variables}
        # Standard output has only this build's rows.
        output = sys.stderr if variables else None
        children.append(subprocess.Popen(command, env=env, pass_fds=ends, stdout=output))
    os.write(pipes[0][1], b".")
    for pipe in pipes:
        for end in pipe:
            os.close(end)
    if any([child.wait() for child in children]):
        print(f"{name}: one side failed, so only their common commands are compared")
    own, others = (json.loads((folder / side).read_text()) for side in "01")
    for words in own.keys() & others.keys():
        ratios = [new / old for new, old in zip(own[words], others[words])]
        ratio = statistics.median(ratios)
        print(f"{name}: {ratio:.2f} times as long in {len(ratios)} pairs: {words}", flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "--side":
        take_turns(sys.argv[2], int(sys.argv[3]), int(sys.argv[4]), sys.argv[5])
    else:
        for benchmark in sys.argv[2:]:
            with tempfile.TemporaryDirectory() as reports:
                compare(benchmark, sys.argv[1], Path(reports))
