"""`iterlog` and `vacc` beside their scripts and ripgrep."""

import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measure import BINARY, SCALE, Figure, against_script, medians, seconds, usage


def write_iterations(path: Path, count: int) -> None:
    chance = random.Random(str(path))
    path.parent.mkdir(parents=True)
    with path.open("w") as file:
        file.writelines(
            f"[06/01/2025-10:00:00] [TRT-LLM] [RANK 0] [I] iter = {n}, global_rank = 0, rank = 0, "
            f"currank_total_requests = 8/{n // 9}, elapsed_time = {chance.uniform(0.01, 0.03)}s, "
            f"timestamp = 2025-06-01 10:{n // 3000 % 60:02}:{n // 50 % 60:02}, "
            "num_scheduled_requests: 8, states = {'num_ctx_requests': 0, 'num_ctx_tokens': 0, "
            "'num_generation_tokens': 8}\n"
            for n in range(count)
        )


def iterlog() -> Iterator[Figure]:
    count = 100_000 * SCALE
    for n in range(8):
        write_iterations(
            Path(f"b/ctx1_gen1_dep8_batch64_eplb{n}/concurrency_64/gen_only.txt"), count
        )
    arguments = ["--dir_prefix", "b/"]
    own, beside, floor = against_script(
        ["iterlog", *arguments], "iterlog.py", arguments, "b/**/*.txt", "**/*.csv"
    )
    (peer,) = medians(5, lambda: seconds(["rg", "-c", "-g", "*.txt", "iter = ", "b"]))
    yield Figure(
        f"`iterlog`, 8 files of {count:,} lines",
        own,
        f"{beside}; `rg -c` {peer * 1e3:.0f} ms",
        "40 times",
        floor,
    )
    write_iterations(
        Path("one/ctx1_gen1_dep8_batch64_eplb0/concurrency_64/gen_only.txt"), 20 * count
    )
    each = usage([BINARY, "iterlog", "one"]).megabytes * 1e6 / (20 * count)
    yield Figure(
        f"`iterlog`, one file of {20 * count:,} lines",
        f"{each:.0f} bytes a kept row",
        "",
        "100 bytes",
    )


def vacc() -> Iterator[Figure]:
    Path("logs").mkdir()
    for pid in range(4000, 4004):
        start = f"[2026-03-01 09:00:00.123456] [{pid}] [info]"
        with open(f"logs/vacc_{pid}.log", "w") as file:
            file.writelines(
                f'{start} LOG_TRACE: {{"name": "kernel_{n % 200}","ph": "X","pid": {pid},'
                f'"tid": {10 + n % 6},"ts": {1772355600000000 + 20 * n},"dur": {n % 17}.25,'
                f'"args": {{"stream": {n % 4}}}}},\n'
                f"{start} [runtime.cpp:212] submitted request {n} to the queue of device 0\n"
                for n in range(500_000 * SCALE)
            )
    megabytes = sum(path.stat().st_size for path in Path("logs").iterdir()) / 1e6
    own, beside, floor = against_script(
        ["vacc", "logs"], "vacc_trace.py", ["logs"], "logs/*", "*.json"
    )

    def ripgrep() -> float:
        each = 'for log in logs/*; do rg -F LOG_TRACE: "$log" > "$0/${log#logs/}"; done'
        with tempfile.TemporaryDirectory(dir=".") as folder:
            return seconds(["sh", "-c", each, folder])

    (peer,) = medians(5, ripgrep)
    beside += f"; `rg -F` to files {peer * 1e3:.0f} ms"
    yield Figure(
        f"`vacc`, 4 files, {megabytes:.0f} MB", own, beside, "3 times, below `rg`, 64 MB", floor
    )


BENCHMARKS = [iterlog, vacc]
