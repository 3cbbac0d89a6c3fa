"""Profiles the training of a small model. Each argument is `PLANTED=FILE`."""

import sys
import time
from typing import Any

import torch
from torch.profiler import profile, schedule
from torch.utils.data import DataLoader

WIDTH, BATCH, STEPS = 512, 256, 10


class Rows:
    def __init__(self, planted: str) -> None:
        self.rows = torch.randn(BATCH * STEPS, WIDTH)
        self.is_slow = planted == "loader"

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Any:
        if self.is_slow:
            sorted(str(number) for number in range(300))
        return self.rows[index]


def train(planted: str, path: str) -> None:
    layers = [torch.nn.Linear(WIDTH, WIDTH) for _ in range(3)]
    optimizer = torch.optim.SGD([one for layer in layers for one in layer.parameters()], lr=0.01)
    cache = torch.zeros(8, BATCH, WIDTH)
    rows: Any = Rows(planted)
    loader = iter(DataLoader(rows, batch_size=BATCH))
    with profile(
        schedule=schedule(wait=0, warmup=2, active=STEPS - 2, repeat=1),
        with_stack=planted.endswith("with_stack"),
        on_trace_ready=lambda profiler: profiler.export_chrome_trace(path),
    ) as profiler:
        for values in loader:
            for layer in layers:
                values = torch.relu(layer(values))
                if planted == "copy":
                    cache.transpose(1, 2).contiguous()
            if planted == "sort":
                values.detach().sort(dim=1)
            if planted == "sleep_with_stack":
                time.sleep(0.01)
            optimizer.zero_grad()
            values.square().mean().backward()
            optimizer.step()
            profiler.step()


torch.set_num_threads(1)
for argument in sys.argv[1:]:
    train(*argument.split("=", 1))
