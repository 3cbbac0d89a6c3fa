"""Work for the first GPU: `phases` to vary its readings, or `steps` to time them."""

import json
import sys
import time
from collections.abc import Callable

import torch

small = torch.zeros(16, device="cuda")
square = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)
source = torch.randn(1 << 29, device="cuda")


def allocate() -> None:
    torch.empty(1 << 24, device="cuda")
    torch.cuda.empty_cache()


def repeat(seconds: float, step: Callable[[], object]) -> float:
    """The mean microseconds of a step."""
    began, count = time.perf_counter(), 0
    while time.perf_counter() - began < seconds:
        step()
        torch.cuda.synchronize()
        count += 1
    return (time.perf_counter() - began) / count * 1e6


STEPS: dict[str, Callable[[], object]] = {
    "A tiny kernel and a wait": lambda: small.add_(1),
    "`cudaMalloc` and `cudaFree`": allocate,
    "A matrix product": lambda: square @ square,
}

if sys.argv[1] == "phases":
    for work in [lambda: square @ square, source.clone]:
        time.sleep(2)
        repeat(6, work)
    time.sleep(2)
else:
    for step in STEPS.values():
        repeat(0.01, step)
    for _ in sys.stdin:
        print(json.dumps({name: repeat(1, step) for name, step in STEPS.items()}), flush=True)
