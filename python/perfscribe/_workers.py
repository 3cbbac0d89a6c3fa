"""How the xdist controller sets up its workers and handles their crashes."""

import os
import subprocess
import time
from pathlib import Path
from typing import Any

import pytest

from . import _options
from ._binary import find_binary
from ._recorder import Recorder

# A little longer than a recorder can take for its last GPU sample.
TIMEOUT_SECONDS = 4
SHOW_GPU = "import os; os.environ['CUDA_VISIBLE_DEVICES'] = channel.receive()"


class Workers:
    def __init__(self, config: pytest.Config, recorder: Recorder) -> None:
        self._recorder = recorder
        self.has_crashes = False
        self._assigns_gpus = _options.value_of(config, _options.GPU_PER_WORKER)
        self._assigned: dict[str, str] = {}
        # A MIG instance is a GPU to CUDA, though not to the recorder.
        visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
        instances = [entry.strip() for entry in visible if entry.strip().startswith("MIG-")]
        self._gpus: list[str] = instances or recorder.session["gpus"]

    def pytest_xdist_setupnodes(self, specs: list[object]) -> None:
        if self._assigns_gpus and len(specs) > len(self._gpus):
            self._recorder.close()
            raise pytest.UsageError(
                f"--perfscribe-gpu-per-worker: there are {len(specs)} workers and "
                f"{len(self._gpus)} GPUs; give -n no more than there are GPUs"
            )

    def pytest_configure_node(self, node: Any) -> None:
        run_id = self._recorder.run_id
        node.workerinput["perfscribe"] = {"run_id": run_id, "has_own_gpu": self._assigns_gpus}
        if self._assigns_gpus:
            gpu = next(gpu for gpu in self._gpus if gpu not in self._assigned.values())
            self._assigned[node.gateway.id] = gpu
            # Before the worker imports any conftest, which might start CUDA.
            channel = node.gateway.remote_exec(SHOW_GPU)
            channel.send(gpu)
            channel.waitclose()

    def pytest_testnodedown(self, node: Any, error: object) -> None:
        self._assigned.pop(node.gateway.id, None)
        self.has_crashes |= error is not None
        self._recorder.notes += getattr(node, "workeroutput", {}).get("perfscribe", [])

    def wait_for_crashed(self, directory: Path) -> None:
        """Waits briefly for a crashed worker's recorder to record its last test."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while self.has_crashes and time.monotonic() < deadline:
            command = [find_binary(), "show", "--brief=0", f"--run-id={self._recorder.run_id}"]
            shown = subprocess.run([*command, str(directory)], capture_output=True)
            if b" running" not in shown.stdout.partition(b"\n")[2]:
                return
            time.sleep(0.05)
