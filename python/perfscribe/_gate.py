"""Judges the run when it ends: against a base, or by the bounds of a config."""

import os
import subprocess
from pathlib import Path
from typing import NamedTuple, Optional

import pytest

from . import _options
from ._binary import find_binary
from ._client import PerfscribeError
from ._recorder import Recorder


class Verdict(NamedTuple):
    passed: bool
    text: str


def _paths(config: pytest.Config, option: _options.Option, directory: Path) -> list[Path]:
    given = config.getoption(option.key)
    start = config.invocation_params.dir if given or not config.inipath else config.inipath.parent
    value = given or _options.configured_value(config, option)
    texts = value if option.repeats else [value] if value else []
    paths = [start / os.path.expanduser(text) for text in texts]
    for path in paths:
        if not path.exists() and path.resolve() != directory.resolve():
            raise pytest.UsageError(f"--perfscribe-{option.name}: {path} does not exist")
    return paths


class Gate:
    def __init__(self, config: pytest.Config, directory: Path) -> None:
        """A wrong path fails here, before any test has run."""
        self._bases = _paths(config, _options.BASE, directory)
        self._configs = _paths(config, _options.CONFIG, directory)
        self._arguments = [
            *(f"--base={path}" for path in self._bases),
            *(f"--config={path}" for path in self._configs),
            f"--new={directory}",
            *(flag for option in _options.FOR_COMPARE for flag in _options.flags(config, option)),
        ]

    def is_wanted(self, recorder: Recorder) -> bool:
        """Without a base there is something to judge only if the settings have a bound."""
        if self._bases:
            return True
        config = str(self._configs[0]) if self._configs else None
        recorder.revive()
        try:
            reply = recorder.request("the settings", "has_bounds", config=config)
        except PerfscribeError:
            # Settings that cannot be read may have a bound. The comparison says what is wrong.
            return True
        return bool(reply.get("has_bounds"))

    def judge(self, run_id: Optional[str]) -> Verdict:
        """A comparison that cannot be made does not pass."""
        try:
            command = [find_binary(), "compare", *self._arguments, f"--new-run={run_id}"]
            done = subprocess.run(command, capture_output=True)
        except OSError as error:
            return Verdict(False, f"{error}\n")
        return Verdict(done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace"))
