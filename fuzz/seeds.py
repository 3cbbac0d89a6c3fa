"""Writes each target's first inputs and its dictionary below the folder that is named."""

import json
import re
import struct
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FIXTURES = ROOT / "tests/fixtures"
ITERATION = (
    "iter = {}, global_rank = 0, rank = 0, currank_total_requests = 3/24, host_step_time = 1.5ms, "
    "timestamp = 2025-06-01 10:00:00, num_scheduled_requests: 8, states = "
    "{{'num_ctx_requests': 0, 'num_ctx_tokens': 0, 'num_generation_tokens': tensor(8)}}\n"
)
EVENT = (
    '\x1b[32mLOG_TRACE: {{"name": "é", "ph": "{}", "tid": 1, "ts": 1, "dur": 2e1, "a": [{{}}]}},\n'
)
LITERALS = [
    r"OrderedDict([(None, 'a\n\xe9\U0001f600'), ('returncode', -9)])",
    "[np.float64(1e-05), nan, (1,), f(a=True), datetime.timedelta(days=-1, seconds=5)]",
    "datetime.datetime(2026, 3, 1, 9, 0, tzinfo=datetime.timezone(datetime.timedelta(seconds=60)))",
]


def files(*patterns: str) -> list[bytes]:
    return [path.read_bytes() for pattern in patterns for path in FIXTURES.glob(pattern)]


def trace(folder: Path) -> bytes:
    paths = [folder / f"traces{end}" for end in [".otf2", ".def", "/0.def", "/0.evt", "/1.evt"]]
    return b"NEXTFILE".join(path.read_bytes() if path.exists() else b"" for path in paths)


def nvbench() -> bytes:
    def state(number: int) -> object:
        fields = {"filename": {"value": f"r.json-bin/{number}.bin"}, "size": {"value": "24"}}
        mean = {"tag": "nv/cold/time/gpu/mean", "data": [{"name": "value", "value": "1e-5"}]}
        return {
            "name": "s",
            "summaries": [{"tag": "nv/json/bin:nv/cold/sample_times", **fields}, mean],
        }

    root = json.dumps({"benchmarks": [{"name": "b", "states": [state(0), state(1)]}]}).encode()
    samples = struct.pack("<24f", *(1e-5 * (1 + n % 2 + n / 100) for n in range(24)))
    return b"NEXTFILE".join([root, samples, samples])


def torn_directory() -> bytes:
    """Short enough that most changes fall on the torn rows and on the ledger."""
    header = json.loads(files("journal-v1/journal/*")[0].splitlines()[0])
    header["journal"]["layout"] = {"include_keys": ["perf_case_name", "start_time", "flags"]}
    lines, csv, yaml = [header], "perf_case_name,flags,start_timestamp\r\n", ""
    for test, name in enumerate("aab"):
        time = f"2026-03-04 09:05:0{test}"
        result = {"perf_case_name": name, "state": "valid", "flags": "x,y", "start_time": time}
        finish = {"test": test, "at": test, "result": result, "raw_result": "", "gpus": []}
        lines.append({"finish": finish})
        csv += f'{name},"x,y",{time}\r\n'
        yaml += (
            f"{name}{'#2' * (test == 1)}:\n"
            "  monitor_data:\n    cpu: []\n    os: []\n    gpu: {}\n"
            f"  test_description:\n    perf_case_name: {name}\n    flags: x,y\n"
            f"  test_result:\n    start_timestamp: '{time}'\n"
        )
    journal = "".join(json.dumps(line) + "\n" for line in lines)
    ledger = b"appends1" + struct.pack("<9Q", 0, 0, 0, 67, 180, 0, 0, 1, 3) + b"a"
    return "NEXTFILE".join([journal, csv[:-25], yaml[:-25], "", ""]).encode() + ledger


def beginning(data: bytes) -> bytes:
    """Whole lines, and few: a short input is tried many times as often."""
    return data[:4000].rpartition(b"\n")[0] + b"\n" if len(data) > 4000 else data


def dictionary(sources: list[str]) -> str:
    """The words that the parser's own source looks for, which chance would never hit."""
    paths = [path for pattern in sources for path in (ROOT / "src").glob(pattern)]
    words = {word for path in paths for word in re.findall(r'"([^"\\\n]{2,32})"', path.read_text())}
    return "".join(f'"{word}"\n' for word in sorted(words) if word.isascii())


RABBIT = [beginning(data) for data in files("*/*.csv", "*/*.y*ml")]
# What follows the key of each file's first entry.
ENTRIES = [re.split(rb"(?m)^\w.*\n", data)[1] for data in files("*/*results.y*ml")]
IMPORTS = files("importers/*.json", "importers/*.xml")
JOURNALS = files("journal-v1/journal/*")
VIEW_NAMES = ["perf_test_results.csv", "test_results.yml", "gpu_monitoring.csv"]
VIEWS = [beginning(files(f"journal-v1/{name}")[0]) for name in VIEW_NAMES]
DIRECTORIES = [torn_directory(), *(b"NEXTFILE".join([one, *VIEWS]) for one in JOURNALS)]
DECISIONS = files("history-v1/decisions.txt")[0]
HISTORIES = [data + b"NEXTFILE" + DECISIONS for data in files("history-v1/values/*/*.parquet")]
RECORDS = (FIXTURES / "exporter/input.jsonl").read_bytes().replace(b"log_file", b"reason")
PROFILES = [
    b'{"traceEvents": [{"ph": "X", "cat": "cuda_runtime", "name": "launch", "ts": 1, "dur": 2,'
    b' "args": {"correlation": 1}}, {"ph": "X", "cat": "kernel", "name": "_Z1kIfEvPT_", "ts": 4.5,'
    b' "dur": 2, "args": {"correlation": 1}}]}',
    b"app 7 1.000000: 1000 cpu-clock:\n\t10 <A<T> as B>::f+0x1 (inlined)\n\t10 main+0x1 (/app)\n",
    b"main (a.py:1);void ns::f<int>(int) 3\n",
    b"events: Ir\nfn=(1) main\n1 10\ncfn=(2) work\ncalls=3 5\n+2 90\ntotals: 10\n",
]
SERVING = [
    b'{"model_id": "m", "num_prompts": 2, "completed": 2, "total_output_tokens": 8,'
    b' "request_throughput": 1.5, "output_throughput": 6, "mean_ttft_ms": 2, "ttfts": [0.1, 0.2]}',
    b'{"input_config": {"model": ["m"], "concurrency": 2}, "request_throughput": {"avg": 1},'
    b' "request_latency": {"unit": "ms", "avg": 2, "p50": 2, "p99": 3}}',
    b"| model | test | t/s |\n| -- | -- | -- |\n| llama | pp8+tg4 @ d2 | 12.5 0.1 |\n",
    b"# OSU MPI Latency Test v7.4\n# Datatype: MPI_CHAR.\n# Size Avg Latency(us)\n1 0.25\n",
]
# Each target's inputs, and the source that it runs.
TARGETS = {
    "otf2": (
        [trace(folder) for folder in FIXTURES.glob("otf2/*")],
        ["formats/otf2/*", "post/otf2/*"],
    ),
    "iterlog": (["".join(map(ITERATION.format, range(3))).encode()], ["post/iterlog/*"]),
    "vacc": (["".join(map(EVENT.format, "BXE")).encode()], ["post/vacc/*"]),
    "nvbench": ([nvbench()], ["formats/nvbench.rs"]),
    "profile": (PROFILES, ["post/profile/**/*.rs"]),
    "turtle": (files("exporter/*.log", "journal-v1/logs/*"), ["formats/rabbit/turtle.rs"]),
    "literals": ([text.encode() for text in LITERALS], ["formats/rabbit/read/literal.rs"]),
    "importers": (IMPORTS + SERVING, ["formats/import/**/*.rs", "formats/json/lenient.rs"]),
    "rabbit": (RABBIT, ["formats/rabbit/read/*", "formats/rabbit/keys.rs", "formats/text_input/*"]),
    "yaml": (ENTRIES, ["formats/rabbit/read/yaml*", "formats/rabbit/keys.rs"]),
    "journal": (JOURNALS, ["model/*", "journal/event.rs"]),
    "repair": (DIRECTORIES, ["model/*.rs"]),
    "history": (HISTORIES, ["dataset/files/columns.rs", "dataset/decisions.rs"]),
    "record": (RECORDS.splitlines(), ["model/*", "formats/json/record_line.rs"]),
    "outputs": (RABBIT + IMPORTS, ["formats/rabbit/keys.rs", "formats/rabbit/metric_rows.rs"]),
}

for target, (inputs, sources) in TARGETS.items():
    folder = Path(sys.argv[1], "corpus", target)
    folder.mkdir(parents=True, exist_ok=True)
    Path(sys.argv[1], f"{target}.dict").write_text(dictionary(sources))
    for number, data in enumerate(inputs):
        (folder / f"seed-{number}").write_bytes(data)
