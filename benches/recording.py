"""The cost of `record` and `run`."""

import fcntl
import json
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

from measure import (
    BINARY,
    SCALE,
    Figure,
    fresh,
    median_usage,
    medians,
    over_floor,
    reference,
    seconds,
    simulator,
    usage,
)

READINGS = {
    "gpu_clock__MHz": 1980,
    "memory_clock__MHz": 2619,
    "graphics_clock__MHz": 1980,
    "gpu_utilization__pct": 97,
    "memory_utilization__pct": 41,
    "encoder_utilization__pct": 0,
    "decoder_utilization__pct": 0,
    "gpu_temperature__C": 61,
    "memory_temperature__C": 66,
    "fan_speed__pct": None,
    "perf_state": 0,
    "process_num": 1,
}
# Only the exporter's calls are timed, not Python's start or the parsing of the input.
EXPORTER = """
import datetime, json, sys, time, types, data_export
lines = [json.loads(line) for line in open(sys.argv[1])]
unset = dict.fromkeys(k if isinstance(k, str) else k[0] for k in data_export.TEST_FORMAT_KEYS)
results = [types.SimpleNamespace(**{**unset, **line["result"]}) for line in lines]
tests = {result.perf_case_name: result for result in results}
for sample in (sample for line in lines for sample in line["gpu_samples"]):
    sample["timestamp"] = datetime.datetime.fromisoformat(sample["timestamp"])
samples = {n: [types.SimpleNamespace(**s) for s in l["gpu_samples"]] for n, l in zip(tests, lines)}
began = time.perf_counter()
for output in ["csv", "yaml"]:
    data_export.write_gpu_monitoring_results(sys.argv[2], tests, samples, "GPU-1", output)
open("seconds", "w").write(str(time.perf_counter() - began))
"""


def samples_json(count: int) -> str:
    began = datetime(2026, 3, 1, 9)
    times = (began + timedelta(microseconds=100_003 * n) for n in range(count))
    samples = [
        {"gpu_id": 0, "timestamp": time.isoformat(), "power_draw__W": 250.125 + n, **READINGS}
        for n, time in enumerate(times)
    ]
    return json.dumps(samples)[1:-1]


def write_results(path: str, count: int, samples: str = "", **fields: object) -> None:
    with open(path, "w") as file:
        for n in range(count):
            result = json.dumps({"perf_case_name": f"t.py::t[{n}]", "state": "valid", **fields})
            file.write(f'{{"result": {result}, "gpu_uuid": "GPU-1", "gpu_samples": [{samples}]}}\n')


def record() -> Iterator[Figure]:
    Path("t.log").write_text(">>> stdout for t\n" + "a line of output\n" * 50)
    write_results("input", 50 * SCALE, samples_json(400), log_file="t.log", return_code=0)

    def ours() -> float:
        return seconds([BINARY, "record", "-o", fresh(), "input"])

    def theirs() -> float:
        seconds(
            [sys.executable, "-B", "-c", EXPORTER, "input", fresh()],
            {"PYTHONPATH": str(reference())},
        )
        return float(Path("seconds").read_text())

    own, *peer = medians(5, ours, *([theirs] if reference() else []))
    beside = f"Python exporter {peer[0]:.1f} s: {peer[0] / own:.0f} times" if peer else "not run"
    seconds([BINARY, "record", "-o", "out", "input"])
    yield Figure(
        f"`record`, {50 * SCALE} tests of 400 samples, CSV and YAML",
        f"{own * 1e3:.0f} ms",
        beside,
        "250 times",
        over_floor(own, "input", "out/**/*"),
    )


def append() -> Iterator[Figure]:
    metrics, count = [{"name": "latency", "value": 1.5}], 100_000 * SCALE
    write_results("many", count, metrics=metrics)
    write_results("one", 1, metrics=metrics)
    filled = median_usage([BINARY, "record", "-o", "full", "many"], rounds=5, output="full")
    floor = over_floor(filled.seconds, "many", "full/**/*")
    yield Figure(f"`record`, {count:,} results", str(filled), "", "1.5 s", floor)
    full, empty = medians(
        101,
        lambda: seconds([BINARY, "record", "-o", "full", "one"]),
        lambda: seconds([BINARY, "record", "-o", fresh(), "one"]),
    )
    beside = f"to an empty directory {empty * 1e3:.1f} ms"
    yield Figure("Appending one result to those", f"{full * 1e3:.1f} ms", beside, "the same")
    checked = median_usage([BINARY, "export", "full"])
    floor = over_floor(checked.seconds, "full/**/*")
    yield Figure("`export` checking those", str(checked), "", "", floor)


def cpu_per_writer(count: int) -> float:
    """All run their tests at once, and end them at the same moment."""
    out, before = fresh(), resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [str(BINARY), "run", "-q", "-o", str(out), "--", "flock", "-s", "gate", "true"]
    with open("gate", "w") as gate:
        fcntl.flock(gate, fcntl.LOCK_EX)
        started = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(count)]
        while sum(b'{"start"' in path.read_bytes() for path in out.glob("journal/*")) < count:
            time.sleep(0.2)
    assert not any([writer.wait() for writer in started])
    assert (out / "test_results.yml").read_text().count("\n  test_result:") == count
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) / count


def writers() -> Iterator[Figure]:
    many, few = medians(3, lambda: cpu_per_writer(1024), lambda: cpu_per_writer(20))
    beside = f"among 20 {few * 1e3:.1f} ms: {many / few:.2f} times"
    yield Figure("CPU time of a `run` among 1,024", f"{many * 1e3:.1f} ms", beside, "1.5 times")


def overhead() -> Iterator[Figure]:
    run, bare = medians(
        101, lambda: seconds([BINARY, "run", "--", "true"]), lambda: seconds(["true"])
    )
    yield Figure(
        "`run -- true` adds, without a GPU",
        f"{(run - bare) * 1e3:.1f} ms",
        f"`true` {bare * 1e3:.1f} ms",
        "30 ms",
    )


def sampler() -> Iterator[Figure]:
    used = usage([BINARY, "run", "--", "sleep", str(60 * SCALE)], simulator(8))
    share = f"{100 * used.cpu_seconds / used.seconds:.2f}% of a core"
    what = f"Sampling 8 simulated GPUs and the host for {60 * SCALE} s, files included"
    yield Figure(what, share, "", "0.3%")


def memory() -> Iterator[Figure]:
    Path("part").write_text(samples_json(10_000) + ",")
    start = '{"result": {"perf_case_name": "t"}, "gpu_samples": ['
    parts = f"for n in $(seq {1000 * SCALE}); do cat part; done"
    feed = f"(printf '%s' '{start}'; {parts}; echo '{{}}]}}') | $0 record"
    used = usage(["sh", "-c", feed, BINARY])
    floor = over_floor(used.seconds, "part " * 1000 * SCALE, "perf-results/**/*")
    yield Figure(
        f"`record`, one test of {10 * SCALE} million samples", str(used), "", "32 MB", floor
    )
    used = usage([BINARY, "export", "perf-results"])
    floor = over_floor(used.seconds, "perf-results/**/*")
    yield Figure("`export` checking those", str(used), "", "32 MB", floor)


def output() -> Iterator[Figure]:
    line = "step 7: loss 0.25, 910.5 tokens a second, nothing to report"
    talker = f"yes '{line}' | head -c {5 * SCALE * 10**9}"
    used = usage([BINARY, "run", "--preset", "trtllm-serve", "--", "sh", "-c", talker])
    floor = over_floor(used.seconds, "perf-results/logs/*", "perf-results/logs/*")
    what = f"`run`, {5 * SCALE} GB of output searched by a preset"
    yield Figure(what, str(used), "", "32 MB", floor)


BENCHMARKS = [record, append, writers, overhead, sampler, memory, output]
