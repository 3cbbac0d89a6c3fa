"""Runs a command for the fixture, through the binary or, with the plugin off, without it."""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Optional, Union

from ._binary import find_binary
from ._client import PerfscribeError

Path = Union[str, "os.PathLike[str]"]
Environment = Optional[Mapping[str, str]]


def run_measured(
    argv: Sequence[str],
    options: Sequence[str],
    cwd: Optional[Path],
    env: Environment,
    timing: Callable[[], contextlib.AbstractContextManager[None]],
) -> dict[str, Any]:
    """The result that `perfscribe run` would have recorded. Its measured runs are in `timing`."""
    with contextlib.ExitStack() as stack:
        read_end, write_end = os.pipe()
        pipe = stack.enter_context(open(read_end, "rb", buffering=0))
        theirs = stack.enter_context(open(write_end, "wb"))
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        report = os.path.join(folder, "result.json")
        own = [f"--report-to={report}", f"--timing-to={write_end}"]
        command = [find_binary(), "run", *own, *options, "--", *argv]
        with subprocess.Popen(command, cwd=cwd, env=env, pass_fds=[write_end]) as process:
            try:
                theirs.close()
                # A byte comes before the first measured run, and the pipe closes after the last.
                if pipe.read(1):
                    with timing():
                        pipe.read()
                process.wait()
            except BaseException:
                # perfscribe passes this on to the command's whole group.
                process.terminate()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(5)
                process.kill()
                raise
        if not os.path.exists(report):
            raise PerfscribeError(f"perfscribe run exited {process.returncode}; see standard error")
        with open(report, encoding="utf-8") as file:
            result: dict[str, Any] = json.load(file)
    return result


def run_plainly(
    argv: Sequence[str], timeout: Optional[float], cwd: Optional[Path], env: Environment
) -> dict[str, Any]:
    """The same outcomes and return codes, from one run and without metrics."""
    try:
        process = subprocess.Popen(argv, cwd=cwd, env=env, start_new_session=True)
    except (FileNotFoundError, PermissionError) as error:
        code = 127 if isinstance(error, FileNotFoundError) else 126
        return {"outcome": "not_started", "return_code": code}
    try:
        code = process.wait(timeout)
    except BaseException as error:
        os.killpg(process.pid, signal.SIGKILL)
        code = process.wait()
        if isinstance(error, subprocess.TimeoutExpired):
            return {"outcome": "timed_out", "return_code": code}
        raise
    return {"outcome": "failed" if code else "passed", "return_code": code}
