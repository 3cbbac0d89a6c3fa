"""A real GPU's readings beside nvidia-smi's, and what taking them costs. Changes no setting."""

import csv
import json
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from importlib.util import find_spec
from typing import Any, Optional

import numpy

from measure import BINARY, ROOT, Command, Figure, fresh, medians, seconds, usage

WORK = [sys.executable, str(ROOT / "benches/card_work.py")]
COLUMNS = {
    "gpu_clock__MHz": "clocks.sm",
    "memory_clock__MHz": "clocks.mem",
    "graphics_clock__MHz": "clocks.gr",
    "gpu_utilization__pct": "utilization.gpu",
    "memory_utilization__pct": "utilization.memory",
    "encoder_utilization__pct": "utilization.encoder",
    "decoder_utilization__pct": "utilization.decoder",
    "gpu_temperature__C": "temperature.gpu",
    "memory_temperature__C": "temperature.memory",
    "fan_speed__pct": "fan.speed",
    "perf_state": "pstate",
    "power_draw__W": "power.draw",
}
PROPERTIES = {
    "serial_number": "serial",
    "pci_device_id": "pci.device_id",
    "device_product_name": "name",
    "compute_capability": "compute_cap",
    "vbios_version": "vbios_version",
    "mem_total__MB": "memory.total",
    "pci_bus_id": "pci.bus_id",
    "pci_sub_system_id": "pci.sub_device_id",
    "power_limit__W": "enforced.power.limit",
    "uuid": "uuid",
    "index": "index",
}
# The two programs do not ask at the same instants.
NEAR_SECONDS = 0.1
Table = dict[str, Any]


def query(*names: str) -> list[str]:
    return [
        "nvidia-smi",
        "-i",
        "0",
        f"--query-gpu={','.join(names)}",
        "--format=csv,noheader,nounits",
    ]


def number(text: str) -> float:
    try:
        return int(text, 16) if text.startswith("0x") else float(text.removeprefix("P"))
    except ValueError:
        return float("nan")


@contextmanager
def running(command: Optional[Command], log: str = "/dev/null") -> Iterator[None]:
    with open(log, "w") as file:
        process = subprocess.Popen(command or ["true"], stdout=file, stderr=file)
        time.sleep(1)
        try:
            yield
        finally:
            process.terminate()
            process.wait()


def table(rows: Any) -> Table:
    """Each column as an array, with times in seconds."""
    whole = [row for row in rows if None not in row.values()]
    columns = {name: numpy.array([number(row[name]) for row in whole]) for name in whole[0]}
    times = (datetime.fromisoformat(row["timestamp"].replace("/", "-")) for row in whole)
    return {**columns, "timestamp": numpy.array([one.timestamp() for one in times])}


def properties(ours: Table) -> Figure:
    answers = subprocess.check_output(query(*PROPERTIES.values()), text=True).strip().split(", ")
    differing = [
        f"{key}: {ours.get(key)}, not {theirs}"
        for key, theirs in zip(PROPERTIES, answers)
        if ours.get(key, "[N/A]") not in (theirs, number(theirs))
    ]
    measured = f"{len(PROPERTIES) - len(differing)} of {len(PROPERTIES)} equal nvidia-smi's"
    return Figure(
        f"Properties of one {ours['device_product_name']}", measured, "; ".join(differing), "all"
    )


def columns(ours: Table, theirs: Table) -> Iterator[Figure]:
    times = ours["timestamp"]
    for column, name in COLUMNS.items():
        own, peer = ours[column], theirs[name]
        if numpy.isnan(own).all() and numpy.isnan(peer).all():
            yield Figure(f"`{column}`", "empty", "nvidia-smi has none", "")
            continue
        near = (peer[abs(theirs["timestamp"] - at) <= NEAR_SECONDS] for at in times)
        # nvidia-smi rounds to hundredths.
        within = sum(
            len(some) > 0 and some.min() - 0.01 <= value <= some.max() + 0.01
            for value, some in zip(own, near)
        )
        measured = f"{own.min():g} to {own.max():g}, mean {own.mean():.1f}"
        mean = numpy.interp(times, theirs["timestamp"], peer).mean()
        yield Figure(
            f"`{column}`",
            measured,
            f"nvidia-smi's mean {mean:.1f}; {within} of {len(own)} samples agree",
            "",
        )


def energy(used: Table, times: Any, theirs: Table) -> Figure:
    grid = numpy.linspace(times[0], times[-1], 10_000)
    span = times[-1] - times[0]
    peer = numpy.interp(grid, theirs["timestamp"], theirs["power.draw.instant"]).mean() * span
    measured = f"{used['energy__J']:.0f} J by `{used['energy_method']}`"
    beside = f"nvidia-smi's instant power sums to {peer:.0f} J: {used['energy__J'] / peer - 1:+.1%}"
    return Figure(f"Energy over those {span:.0f} s", measured, beside, "")


def readings() -> Iterator[Figure]:
    names = ["timestamp", "power.draw.instant", *COLUMNS.values()]
    with running([*query(*names), "-lms", "25"], "smi.csv"):
        seconds([BINARY, "run", "--gpus", "0", "--", *WORK, "phases"])
        time.sleep(0.5)
    (run,) = json.loads(subprocess.check_output([BINARY, "show", "--json", "perf-results"]))["runs"]
    with open("perf-results/gpu_monitoring.csv") as own, open("smi.csv") as peer:
        ours = table(csv.DictReader(own))
        theirs = table(csv.DictReader(peer, names, skipinitialspace=True))
    yield properties(run["gpus"][0])
    yield from columns(ours, theirs)
    yield energy(run["results"][0]["gpu_usage"][0], ours["timestamp"], theirs)


def costs() -> Iterator[Figure]:
    monitor: Command = [BINARY, "monitor", "--gpus", "0", "-o", fresh()]
    peer = [*query(*COLUMNS.values()), "-lms", "100"]

    def share(command: Command) -> str:
        """Without the start, which wakes the driver."""
        stop = ["timeout", "--preserve-status", "-s", "INT"]
        short, long = (usage([*stop, str(span), *command]) for span in (2, 22))
        return f"{(long.cpu_seconds - short.cpu_seconds) / (long.seconds - short.seconds):.2%}"

    yield Figure(
        "Sampling that card",
        f"{share(monitor)} of a core",
        f"`nvidia-smi -lms 100` {share(peer)}",
        "0.5%",
    )
    run, bare = medians(
        9,
        lambda: seconds([BINARY, "run", "--gpus", "0", "--", "true"]),
        lambda: seconds(query("name")),
    )
    yield Figure(
        "`run -- true` with it",
        f"{run * 1e3:.0f} ms",
        f"one query of nvidia-smi {bare * 1e3:.0f} ms",
        "",
    )

    with subprocess.Popen(
        [*WORK, "steps"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as work:

        def steps(beside: Optional[Command]) -> Any:
            assert work.stdin and work.stdout
            with running(beside):
                print(file=work.stdin, flush=True)
                return json.loads(work.stdout.readline())

        rounds = [[steps(beside) for beside in (None, monitor, peer)] for _ in range(5)]
    for name in rounds[0][0]:
        alone, own, other = numpy.array([[one[name] for one in turn] for turn in rounds]).T
        middle = numpy.median(alone)
        beside = f"unwatched {middle:.1f} µs ({alone.min():.1f} to {alone.max():.1f}); "
        beside += f"beside nvidia-smi {numpy.median(other) / middle - 1:+.1%}"
        yield Figure(
            f"{name}, while it is sampled", f"{numpy.median(own) / middle - 1:+.1%}", beside, ""
        )


def card() -> Iterator[Figure]:
    if not (shutil.which("nvidia-smi") and find_spec("torch")):
        print("card is left out: it needs an NVIDIA GPU and PyTorch", file=sys.stderr)
        return
    yield from readings()
    yield from costs()


BENCHMARKS = [card]
