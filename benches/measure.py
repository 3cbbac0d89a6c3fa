"""What every benchmark needs: the binary, a clock and the peers."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Optional, Union

ROOT = Path(__file__).resolve().parents[1]
BINARY = Path(os.environ.get("PERFSCRIBE_BINARY") or Path(sys.executable).with_name("perfscribe"))
# How many times their usual size the inputs are.
SCALE = int(os.environ.get("PERFSCRIBE_BENCH_SCALE", "1"))
Command = Sequence[Union[str, Path]]


@dataclass
class Figure:
    """One row of the table in docs/performance.md."""

    what: str
    measured: str
    beside: str
    target: str
    floor: str = ""


@dataclass
class Usage:
    seconds: float
    cpu_seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.megabytes:.0f} MB"


def reference() -> Optional[Path]:
    """The folder of the Python scripts that perfscribe replaces."""
    shared = os.environ.get("PERFSCRIBE_CONFORMANCE")
    return Path(shared).resolve() / "reference" if shared else None


def seconds(command: Command, env: Optional[Mapping[str, str]] = None) -> float:
    began = time.perf_counter()
    quiet = subprocess.DEVNULL
    subprocess.run(
        command, env={**os.environ, **(env or {})}, stdout=quiet, stderr=quiet, check=True
    )
    return time.perf_counter() - began


def rounds_of(usual: int) -> range:
    """Fewer for larger inputs, whose longer runs even out by themselves."""
    return range(max(1, usual // SCALE))


def medians(rounds: int, *contenders: Callable[[], float]) -> list[float]:
    """Takes turns, so that a change in the machine's load falls on all alike."""
    times = [[contender() for contender in contenders] for _ in rounds_of(rounds)]
    return [statistics.median(own) for own in zip(*times)]


def usage(command: Command, env: Optional[Mapping[str, str]] = None) -> Usage:
    """Through GNU time, since a child of Python would count Python's memory as its own."""
    with tempfile.NamedTemporaryFile("r") as report:
        before = os.times()
        wall = seconds(["time", "-o", report.name, "-f", "%M", *command], env)
        after = os.times()
        cpu = sum(after[2:4]) - sum(before[2:4])
        return Usage(wall, cpu, int(report.read()) * 1024 / 1e6)


def median_usage(command: Command, rounds: int = 3, output: Optional[str] = None) -> Usage:
    """`output` is a folder to remove before each run."""
    used = []
    for _ in rounds_of(rounds):
        if output:
            shutil.rmtree(output, ignore_errors=True)
        used.append(usage(command))
    return sorted(used, key=lambda one: one.seconds)[len(used) // 2]


def over_floor(taken: float, inputs: str, outputs: str = "") -> str:
    """How many times as long as just reading the inputs and writing as much as the outputs hold.

    Both are patterns with spaces between them.
    """
    read, written = (
        [path for pattern in patterns.split() for path in Path().glob(pattern) if path.is_file()]
        for patterns in (inputs, outputs)
    )
    assert read and bool(written) == bool(outputs), "a pattern matches no file"
    block = memoryview(bytearray(1 << 18))

    def floor() -> float:
        began = time.perf_counter()
        for path in read:
            with path.open("rb", buffering=0) as source:
                while source.readinto(block):
                    pass
        with tempfile.TemporaryFile(dir=".", buffering=0) as target:
            for left in range(sum(path.stat().st_size for path in written), 0, -len(block)):
                target.write(block[:left])
                # A second copy of the largest outputs would not fit on the disk.
                if target.tell() >= 1 << 32:
                    target.truncate(target.seek(0))
            return time.perf_counter() - began

    return f"{taken / medians(3, floor)[0]:.1f}"


def against_script(
    ours: Command, script: str, arguments: Command, inputs: str, outputs: str
) -> tuple[str, str, str]:
    """What perfscribe and a Python script take for one job, and the slowdown against plain I/O.

    Before each run the files that match `outputs` go, and the disk catches up. The script counts
    at its fastest.
    """

    def afresh(command: Command) -> Usage:
        for path in Path().glob(outputs):
            path.unlink()
        os.sync()
        return usage(command, {"MPLBACKEND": "Agg"})

    folder = reference()
    theirs = [sys.executable, (folder or Path()) / script, *arguments]
    own: list[Usage] = []
    peer: list[Usage] = []
    comparisons: list[float] = []
    for _ in rounds_of(5):
        peer += [afresh(theirs)] if folder else []
        own += [afresh([BINARY, *ours]) for _ in range(3)]
        comparisons.append(statistics.median(one.seconds for one in own[-3:]))
    taken = statistics.median(comparisons)
    measured = f"{taken * 1e3:.0f} ms, {max(one.megabytes for one in own):.0f} MB"
    beside = "the script was not run"
    if peer:
        other = min(one.seconds for one in peer)
        ratios = f"{other / taken:.1f} times, at worst {other / max(comparisons):.1f}"
        beside = f"script {other:.1f} s, {peer[0].megabytes:.0f} MB: {ratios}"
    return measured, beside, over_floor(taken, inputs, outputs)


def fresh() -> Path:
    """An empty folder within the benchmark's own."""
    return Path(tempfile.mkdtemp(dir="."))


def simulator(devices: int) -> dict[str, str]:
    folder = fresh().resolve()
    source = ROOT / "tests/nvml-sim/nvml_sim.c"
    seconds(["cc", "-O2", "-shared", "-fPIC", "-o", folder / "libnvidia-ml.so.1", source])
    return {"LD_LIBRARY_PATH": str(folder), "NVML_SIM_DEVICES": str(devices)}
