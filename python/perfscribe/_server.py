"""Keeps a server running for the tests that need it, through `perfscribe run --server`."""

import json
import os
import subprocess
from pathlib import Path
from typing import Optional

import pytest

from ._binary import find_binary
from ._fixture import Perfscribe

# The measured command of that run. It says that the server is ready, and waits for its input's end.
HOLD = 'echo "$PERFSCRIBE_SERVER_PID $PERFSCRIBE_SERVER_STARTUP_TIME"; read -r _; exit 0'


class ServerSlot:
    """At most one server, since two may not fit on the GPUs together."""

    def __init__(self, run_directory: Path, scratch: Path) -> None:
        self._run_directory = run_directory
        self._report = scratch / "server.json"
        self._holder: Optional[subprocess.Popen[str]] = None
        self._command: Optional[str] = None
        self._variables: dict[str, str] = {}
        self.pid: Optional[int] = None

    def provide(self, command: str, options: list[str]) -> Optional[float]:
        """Returns the start-up time, or None if that server was running already."""
        # A variable may choose the server's backend or GPUs, as its command does.
        variables = dict(os.environ)
        variables.pop("PYTEST_CURRENT_TEST", None)
        if command == self._command and variables == self._variables and self.is_alive():
            return None
        self.stop()
        self._report.unlink(missing_ok=True)
        own = [f"--report-to={self._report}", f"--output={self._run_directory}"]
        argv = [find_binary(), "run", *own, f"--server={command}", *options, "--", "sh", "-c", HOLD]
        holder = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self._holder = holder
        assert holder.stdout
        words = holder.stdout.readline().split()
        if not words:
            pytest.fail(self.stop(), pytrace=False)
        self._command = command
        self._variables = variables
        self.pid = int(words[0])
        return float(words[1])

    def is_alive(self) -> bool:
        try:
            stat = Path(f"/proc/{self.pid}/stat").read_text(errors="replace")
        except OSError:
            return False
        return not stat.rpartition(") ")[2].startswith("Z")

    def stop(self) -> str:
        """Returns why the server could not be used, for a caller that has found it so."""
        holder = self._holder
        if holder is None:
            return "the server has been stopped"
        if self.pid is None and holder.poll() is None and not self._report.exists():
            # The wait for the server was interrupted, as by a test's time limit.
            holder.terminate()
        self._holder = self._command = self.pid = None
        holder.communicate()
        if not self._report.exists():
            return f"perfscribe run exited {holder.returncode}; see standard error"
        return str(json.loads(self._report.read_text()).get("reason") or "the server has ended")


class Server:
    """The `perfscribe_server` fixture. It also works without `--perfscribe`."""

    def __init__(self, slot: ServerSlot, recorder: Perfscribe) -> None:
        self._slot = slot
        self._recorder = recorder
        self._is_used = False

    def start(
        self, command: str, *, ready: str, ready_timeout: float = 600, stop_timeout: float = 30
    ) -> None:
        """Runs a shell command as the server, and waits until the shell command `ready` exits 0.

        The server stays for later tests with the same command and environment variables.
        """
        if not isinstance(command, str) or not isinstance(ready, str):
            raise TypeError("command and ready are lines for a shell; see shlex.join")
        options = [f"--ready={ready}", f"--ready-timeout={ready_timeout}"]
        seconds = self._slot.provide(command, [*options, f"--stop-timeout={stop_timeout}"])
        self._is_used = True
        if seconds is not None:
            self._recorder.metric("server_startup_time", seconds, "s", "lower")

    def check(self) -> None:
        """Fails the test with the end of the server's log if that has died. Its end does so too."""
        if self._is_used and not self._slot.is_alive():
            self._is_used = False
            pytest.fail(self._slot.stop(), pytrace=False)
