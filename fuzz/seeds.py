"""Writes each target's first inputs below the folder that is named."""

import json
import struct
import sys
from pathlib import Path

FIXTURES = Path(__file__).resolve().parents[1] / "tests/fixtures"
ITERATION = (
    "iter = {}, global_rank = 0, rank = 0, currank_total_requests = 3/24, host_step_time = 1.5ms, "
    "timestamp = 2025-06-01 10:00:00, num_scheduled_requests: 8, states = "
    "{{'num_ctx_requests': 0, 'num_ctx_tokens': 0, 'num_generation_tokens': tensor(8)}}\n"
)
EVENT = (
    '\x1b[32mLOG_TRACE: {{"name": "é", "ph": "{}", "tid": 1, "ts": 1, "dur": 2e1, "a": [{{}}]}},\n'
)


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


SEEDS = {
    "otf2": [trace(folder) for folder in FIXTURES.glob("otf2/*")],
    "iterlog": ["".join(map(ITERATION.format, range(3))).encode()],
    "vacc": ["".join(map(EVENT.format, "BXE")).encode()],
    "nvbench": [nvbench()],
    "turtle": files("exporter/*.log", "journal-v1/logs/*"),
    "importers": files("importers/*.json", "importers/*.xml"),
    "rabbit": files("*/*.csv", "*/*.y*ml"),
    "journal": files("journal-v1/journal/*"),
}

for target, inputs in SEEDS.items():
    Path(sys.argv[1], target).mkdir(parents=True, exist_ok=True)
    for number, data in enumerate(inputs):
        Path(sys.argv[1], target, f"seed-{number}").write_bytes(data)
