"""Run directories that released versions wrote, and what they made of them."""

import json
import shutil

from support import FIXTURES

DIRECTORIES = FIXTURES / "journal-v1-cases"
# Each case's `show --json`, and those of its rebuilt files that differ from the directory's own.
OUTPUTS = FIXTURES / "released" / "journals"

# With the exit code that `validate` gave.
CASES = {
    # Its recorder was killed during a test with samples, and nothing has run since.
    "killed": 0,
    # The same after `export`. Two whole tests come first, so `samples_in` starts far in.
    "recovered": 0,
    # One journal has more lines before the overwrite than its last result has bytes.
    "overwrite": 0,
    # Three ranks of one run share a GPU.
    "ranks": 0,
    # Some of the samples have `extra`.
    "sample-extra": 0,
    # The cases above are of commit 50f7d2d, and those below of 0d6d4d0.
    # A preset's metrics, two with the user's thresholds; GPU samples, the host, and an omission.
    "preset": 0,
    # Seven rounds of `ab --limit 3% --only latency`, of 10 ms against 12 ms.
    "paired": 0,
}


def copy_case(name, out):
    shutil.copytree(DIRECTORIES / name, out)


def rabbit_files(folder):
    paths = [path for path in folder.iterdir() if path.suffix in [".csv", ".yml", ".yaml"]]
    return {path.name: path.read_bytes() for path in paths}


def rebuilt_files(name):
    return {**rabbit_files(DIRECTORIES / name), **rabbit_files(OUTPUTS / name)}


def shown(name):
    return json.loads((OUTPUTS / name / "show.json").read_text())


def assert_holds(now, released, path=""):
    """They are equal, also in their types, but for keys that are new."""
    assert type(now) is type(released), path
    if isinstance(released, dict):
        for key, value in released.items():
            assert key in now, path
            assert_holds(now[key], value, f"{path}.{key}")
    elif isinstance(released, list):
        assert len(now) == len(released), path
        for index, pair in enumerate(zip(now, released)):
            assert_holds(*pair, f"{path}[{index}]")
    else:
        assert now == released, path
