"""A stand-in for `vllm bench serve`: `python3 load.py PORT CONCURRENCY FILE`.

With only the port, it exits 0 if the server answers.
"""

import json
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

INPUT_LEN = 32
OUTPUT_LEN = 16
REQUESTS_FOR_EACH_USER = 3


def ask(port: int) -> list[float]:
    """The seconds until each token."""
    body = json.dumps({"prompt": " word" * INPUT_LEN, "max_tokens": OUTPUT_LEN, "stream": True})
    began = time.perf_counter()
    connection = HTTPConnection("127.0.0.1", port)
    connection.request("POST", "/v1/completions", body)
    lines = connection.getresponse()
    return [time.perf_counter() - began for line in lines if line.startswith(b"data: {")]


def measure(port: int, concurrency: int) -> dict[str, object]:
    count = REQUESTS_FOR_EACH_USER * concurrency
    began = time.perf_counter()
    with ThreadPoolExecutor(concurrency) as users:
        answers = [times for times in users.map(ask, [port] * count) if len(times) == OUTPUT_LEN]
    duration = time.perf_counter() - began
    return {
        "model_id": "toy",
        "num_prompts": count,
        "input_len": INPUT_LEN,
        "output_len": OUTPUT_LEN,
        "max_concurrency": concurrency,
        "completed": len(answers),
        "request_throughput": len(answers) / duration,
        "output_throughput": len(answers) * OUTPUT_LEN / duration,
        "median_ttft_ms": 1000 * statistics.median(times[0] for times in answers),
        "median_e2el_ms": 1000 * statistics.median(times[-1] for times in answers),
    }


if len(sys.argv) == 2:
    health = HTTPConnection("127.0.0.1", int(sys.argv[1]))
    health.request("GET", "/health")
    sys.exit(health.getresponse().status != 200)
with open(sys.argv[3], "w") as file:
    json.dump(measure(int(sys.argv[1]), int(sys.argv[2])), file)
