"""`profile` beside Python's json, and `explain` on regressions planted for the real tools."""

import gzip
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from measure import BINARY, ROOT, SCALE, Figure, medians, over_floor, reference, seconds, usage

PLANTED = ROOT / "benches/planted"
# PyTorch is large, so it may have an environment of its own.
TORCH_PYTHON = os.environ.get("PERFSCRIBE_TORCH_PYTHON", sys.executable)
CACHEGRIND = "valgrind --tool=cachegrind --cache-sim=no --cachegrind-out-file={profile}"
PROFILES_A_SIDE = 5
PARSE = "import gzip, json, sys; json.loads(gzip.open(sys.argv[1]).read())"
EVENT = """  {{
    "ph": "X", "cat": "{}", "name": "{}", "pid": {}, "tid": 7,
    "ts": {:.3f}, "dur": {:.3f},
    "args": {{
      "External id": {id}, {}
    }}
  }},
"""
SHAPES = '"Input type": ["c10::BFloat16", "ScalarList"], "Input Dims": [[16, 559, 1024], []]'
LAUNCH = '"stream": 7, "registers per thread": 20, "grid": [18, 1, 1], "block": [128, 1, 1]'
KERNEL = "void at::native::elementwise_kernel<4, Functor{}<float>, std::array<char*, 2ul> >(int)"


def write_trace(file: TextIO, size: int) -> None:
    """As PyTorch does: all operators first, and then each launch with its kernel."""
    count = size // 1000
    file.write('{"schemaVersion": 1, "traceEvents": [\n')
    for at in range(count):
        start = 1.4e12 + at * 20.137
        file.write(EVENT.format("cpu_op", f"aten::op{at % 40}", 1, start, 15.2, SHAPES, id=at))
        file.write(EVENT.format("cpu_op", "aten::empty", 1, start + 1, 2.4, SHAPES, id=count + at))
    for at in range(count):
        start, link, name = 1.4e12 + at * 20.137, f'"correlation": {at}', KERNEL.format(at % 90)
        file.write(EVENT.format("cuda_runtime", "cudaLaunchKernel", 1, start + 5, 6, link, id=at))
        file.write(EVENT.format("kernel", name, 0, start + 12, 13.9, f"{link}, {LAUNCH}", id=at))
    file.write('  {"ph": "M", "name": "process_name"}\n]}\n')


def profile() -> Iterator[Figure]:
    with gzip.open("trace.json.gz", "wt", compresslevel=6) as packed:
        write_trace(packed, 10**8)
    traces = {"a made trace of 100 MB": Path("trace.json.gz")}
    if folder := reference():
        traces["ResNet-50's of 35 MB"] = folder / "../data/profiles/resnet50-workers-0.json.gz"
        traces["Qwen's of 9 MB"] = folder / "../data/profiles/h100-qwen.json.gz"
    for name, path in traces.items():
        own, peer = medians(
            7,
            partial(seconds, [BINARY, "profile", path]),
            partial(seconds, [sys.executable, "-c", PARSE, path]),
        )
        beside = f"Python's gzip and json alone {peer * 1e3:.0f} ms: {peer / own:.1f} times"
        yield Figure(f"`profile`, {name}, gzipped", f"{own * 1e3:.0f} ms", beside, "3 times")

    with open("large.json", "w") as plain:
        write_trace(plain, 2 * 10**9 * SCALE)
    used = usage([BINARY, "profile", "large.json"])
    what = f"`profile`, a trace of {Path('large.json').stat().st_size / 1e9:.1f} GB"
    yield Figure(what, str(used), "", "256 MB", over_floor(used.seconds, "large.json"))


def first_cause(explanation: dict[str, Any]) -> str:
    return next((part["name"] for part in explanation["parts"] if part["added"] > 0), "")


def by_ab(profiler: str, base: str, new: str) -> str:
    """One round is too few for a verdict, but only the profiles count here."""
    runs = 1 if profiler == CACHEGRIND else PROFILES_A_SIDE
    options = ["--max-rounds=1", "--gpus=none", "--json", f"--profile-runs={runs}"]
    command = [str(BINARY), "ab", "--base", base, "--new", new, "--profile", profiler, *options]
    done = subprocess.run(command, capture_output=True, text=True)
    assert '"explanation"' in done.stdout, done.stderr
    return first_cause(json.loads(done.stdout)["explanation"])


def built(language: str, planted: str) -> str:
    """The command of a program with this regression."""
    program = f"./{language}-{planted}"
    if language == "Python":
        return f"{sys.executable} {PLANTED / 'app.py'} {planted}"
    if language == "C":
        seconds(
            ["cc", "-O2", "-g", f"-DPLANTED={planted.upper()}", "-o", program, PLANTED / "app.c"]
        )
    else:
        seconds(["rustc", "-O", "-g", "--cfg", planted, "-o", program, PLANTED / "app.rs"])
    return program


# What is planted, the word that its cause must have, and the first cause with it and without it.
Trial = tuple[str, str, str, str]


def trials_of_programs() -> Iterator[Trial]:
    for language, profiler, planted, cause in [
        ("C", "perf", "inlined", "checksum"),
        ("C", "perf", "copy", "mem"),
        ("C", "perf", "sleep", "sleep"),
        ("C", CACHEGRIND, "sort", "insertion_sort"),
        ("Rust", "perf", "inlined", "fingerprint"),
        ("Rust", "perf", "linear", "count_known"),
        ("Rust", CACHEGRIND, "linear", "count_known"),
        ("Python", "py-spy", "sleep", "notify"),
        ("Python", "py-spy", "list", "count_blocked"),
        ("Python", "py-spy", "copy", "copy"),
    ]:
        base, new = built(language, "none"), built(language, planted)
        name = f"{planted} in {language} under {profiler.split()[0]}"
        yield name, cause, by_ab(profiler, base, new), by_ab(profiler, base, base)


def trials_of_pytorch() -> Iterator[Trial]:
    expected = {"copy": "aten::copy_", "loader": "DataLoader", "sort": "aten::sort"}
    expected["sleep_with_stack"] = "sleep"
    sides = ["base", "new", "equal"]
    for number in range(PROFILES_A_SIDE):
        # Each side's profiles come from processes of its own.
        for side in sides:
            jobs = []
            for planted in expected:
                Path(planted, side).mkdir(parents=True, exist_ok=True)
                variant = planted if side == "new" else f"not_{planted}"
                jobs.append(f"{variant}={planted}/{side}/{number}.json")
            seconds([TORCH_PYTHON, PLANTED / "model.py", *jobs])
    for planted, cause in expected.items():
        command = [str(BINARY), "explain", "--json", "--base", f"{planted}/base", "--new"]
        found, of_equal = (
            first_cause(json.loads(subprocess.check_output([*command, f"{planted}/{side}"])))
            for side in sides[1:]
        )
        yield f"{planted} in PyTorch", cause, found, of_equal


def causes() -> Iterator[Figure]:
    missing = [tool for tool in ["perf", "py-spy", "valgrind"] if not shutil.which(tool)]
    assert not missing, f"install {', '.join(missing)}"
    trials = [*trials_of_pytorch(), *trials_of_programs()]
    for name, _, found, of_equal in trials:
        print(
            f"{name}: {found or 'no cause'}; equal sides: {of_equal or 'no cause'}", file=sys.stderr
        )
    missed = [name for name, cause, found, _ in trials if cause not in found]
    alarms = [name for name, _, _, of_equal in trials if of_equal]
    yield Figure(
        "`explain`, regressions planted in PyTorch, Python, C and Rust",
        f"the cause ranks first in {len(trials) - len(missed)} of {len(trials)}",
        f"missed: {', '.join(missed)}" if missed else "",
        "9 of 10",
    )
    yield Figure(
        "`explain`, the same programs against themselves",
        f"a cause in {len(alarms)} of {len(trials)}",
        "",
        "none",
    )


BENCHMARKS = [profile, causes]
