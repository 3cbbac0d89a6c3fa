"""`otf2` beside its script and libotf2."""

import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from measure import (
    BINARY,
    ROOT,
    SCALE,
    Command,
    Figure,
    against_script,
    medians,
    over_floor,
    seconds,
    usage,
)


def otf2() -> Iterator[Figure]:
    seconds(["cc", "-O2", "-o", "libotf2", ROOT / "benches/libotf2.c", "-lotf2"])
    seconds(["./libotf2", "t", "8", str(200_000 * SCALE)])
    anchor = Path("t/traces.otf2").resolve()
    own, beside, floor = against_script(
        ["otf2", anchor, "o.txt"], "otf2_mpi.py", [anchor, "o.txt"], "t/**/*", "*.txt"
    )
    (peer,) = medians(9, lambda: seconds(["otf2-print", "--silent", anchor]))
    beside += f"; `otf2-print --silent` {peer * 1e3:.0f} ms"
    yield Figure(
        f"`otf2`, 8 ranks of {200_000 * SCALE:,} events", own, beside, "200 times, 3 times", floor
    )

    sums = set()

    def rate(command: Command) -> float:
        speed, checksum = subprocess.check_output(command, cwd=ROOT).split()
        sums.add(checksum)
        return float(speed) / 1e6

    ours, theirs = medians(
        9,
        lambda: rate(["cargo", "bench", "--quiet", "--bench", "otf2_decode", "--", anchor]),
        lambda: rate([Path("libotf2").resolve(), anchor]),
    )
    assert len(sums) == 1, "the two read different events"
    beside = f"libotf2 {theirs:.0f} million: {ours / theirs:.1f} times"
    yield Figure(
        "Decoding those on one thread", f"{ours:.0f} million events a second", beside, "3 times"
    )

    for ranks, usual in [(1, 10**8), (8, 10**8), (4096, 10**7), (4096, 10**8)]:
        events = usual * SCALE
        shutil.rmtree("t")
        Path("o.txt").unlink()
        seconds(["./libotf2", "t", str(ranks), str(events // ranks)])
        used = usage([BINARY, "otf2", "t", "o.txt"])
        measured = f"{used.seconds * 1e9 / events:.0f} ns an event, {used.megabytes:.0f} MB"
        yield Figure(
            f"`otf2`, {events // 10**6:,} million events on {ranks:,} rank{'s' * (ranks > 1)}",
            measured,
            "",
            "linear, 256 MB",
            over_floor(used.seconds, "t/**/*", "o.txt"),
        )


def waits() -> Iterator[Figure]:
    seconds(["cc", "-O2", "-o", "libotf2", ROOT / "benches/libotf2.c", "-lotf2"])
    for ranks, usual in [(8, 10**7), (8, 10**8), (4096, 10**8)]:
        events = usual * SCALE
        seconds(["./libotf2", "t", str(ranks), str(events // ranks), "exchanges"])
        used = usage([BINARY, "otf2", "t", "--waits", "waits.csv"])
        yield Figure(
            f"`otf2 --waits`, {events // 10**6:,} million events on {ranks:,} ranks",
            f"{used.seconds * 1e9 / events:.0f} ns an event, {used.megabytes:.0f} MB",
            "",
            "linear, 256 MB",
            over_floor(used.seconds, "t/**/*", "waits.csv"),
        )
        shutil.rmtree("t")


BENCHMARKS = [otf2, waits]
