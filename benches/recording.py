"""The cost of `record` and `run`."""

import json
import shutil
import sys
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

from measure import BINARY, Figure, fresh, medians, reference, seconds, simulator, usage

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
    write_results("input", 50, samples_json(400), log_file="t.log", return_code=0)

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
    yield Figure(
        "`record`, 50 tests of 400 samples, CSV and YAML",
        f"{own * 1e3:.0f} ms",
        beside,
        "100 times",
    )


def append() -> Iterator[Figure]:
    metrics = [{"name": "latency", "value": 1.5}]
    write_results("many", 100_000, metrics=metrics)
    write_results("one", 1, metrics=metrics)
    filled = seconds([BINARY, "record", "-o", "full", "many"])
    full, empty = medians(
        101,
        lambda: seconds([BINARY, "record", "-o", "full", "one"]),
        lambda: seconds([BINARY, "record", "-o", fresh(), "one"]),
    )
    beside = f"to an empty directory {empty * 1e3:.1f} ms"
    yield Figure("Appending one result to 100,000", f"{full * 1e3:.1f} ms", beside, "the same")
    checked = usage([BINARY, "export", "full"])
    measured = f"{checked.seconds:.1f} s, {checked.megabytes:.0f} MB"
    yield Figure("`export` checking those 100,000", measured, f"recording them {filled:.1f} s", "")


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
    used = usage([BINARY, "monitor", "--duration", "60"], simulator(8))
    share = f"{100 * used.cpu_seconds / used.seconds:.2f}% of a core"
    yield Figure("Sampling 8 simulated GPUs for 60 s, files included", share, "", "0.5%")


def memory() -> Iterator[Figure]:
    Path("part").write_text(samples_json(10_000) + ",")
    start = '{"result": {"perf_case_name": "t"}, "gpu_samples": ['
    parts = "for n in $(seq 1000); do cat part; done"
    feed = f"(printf '%s' '{start}'; {parts}; echo '{{}}]}}') | $0 record"
    output = (
        "yes 'step 7: loss 0.25, 910.5 tokens a second, nothing to report' | head -c 5000000000"
    )
    commands: dict[str, list[str]] = {
        "`record`, one test of 10 million samples": ["sh", "-c", feed, str(BINARY)],
        "`export` checking those": [str(BINARY), "export", "perf-results"],
        "`run`, 5 GB of output searched by a preset": [
            *[str(BINARY), "run", "-o", "big", "--preset", "trtllm-serve", "--", "sh", "-c", output]
        ],
    }
    for what, command in commands.items():
        if "big" in command:
            shutil.rmtree("perf-results")
        used = usage(command)
        yield Figure(what, f"{used.megabytes:.0f} MB, {used.seconds:.0f} s", "", "32 MB")


BENCHMARKS = [record, append, overhead, sampler, memory]
