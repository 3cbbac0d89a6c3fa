"""Compares the run with a base when it ends."""

import os
import subprocess
from pathlib import Path
from typing import NamedTuple, Optional

import pytest

from . import _options
from ._binary import find_binary


class Verdict(NamedTuple):
    passed: bool
    text: str


def arguments(config: pytest.Config, directory: Path) -> Optional[list[str]]:
    """Arguments for `perfscribe compare`, or None without a base. A wrong path fails early."""
    words = []
    for option in [_options.BASE, _options.CONFIG]:
        given = config.getoption(option.key)
        start = (
            config.invocation_params.dir if given or not config.inipath else config.inipath.parent
        )
        value = given or _options.configured_value(config, option)
        for text in value if option.repeats else [value] if value else []:
            path = start / os.path.expanduser(text)
            if not path.exists() and path.resolve() != directory.resolve():
                raise pytest.UsageError(f"--perfscribe-{option.name}: {path} does not exist")
            words.append(f"--{option.name}={path}")
    if not any(word.startswith("--base") for word in words):
        return None
    flags = [flag for option in _options.FOR_COMPARE for flag in _options.flags(config, option)]
    return [*words, f"--new={directory}", *flags]


def judge(words: list[str], run_id: Optional[str]) -> Verdict:
    """A comparison that cannot be made does not pass."""
    try:
        command = [find_binary(), "compare", *words, f"--new-run={run_id}"]
        done = subprocess.run(command, capture_output=True)
    except OSError as error:
        return Verdict(False, f"{error}\n")
    return Verdict(done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace"))
