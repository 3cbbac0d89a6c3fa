"""One pytest process's recorder, which is replaced if it dies. Nothing here fails a test."""

import os
import platform
import sys
from collections.abc import Mapping, Sequence
from typing import Any, Optional

from ._client import Client, PerfscribeError, RecorderDiedError
from ._environment import EnvironmentWatcher, report_variables
from ._launch import INHERITED, path_of
from ._relay import Pipes

MOST_RESTARTS = 3
# Saved here because tests may replace these, as pyfakefs does in every module.
_CALLS = (os.fstat, os.lseek)


def may_have_captured() -> bool:
    """Whether anything is in the files of descriptors 1 and 2."""
    _, seek = _CALLS
    try:
        return seek(1, 0, os.SEEK_END) > 0 or seek(2, 0, os.SEEK_END) > 0
    except OSError:
        return True


def capture_files() -> list[os.stat_result]:
    """Descriptors 1 and 2, or nothing if a test has closed one."""
    status, _ = _CALLS
    try:
        return [status(1), status(2)]
    except OSError:
        return []


def this_python() -> dict[str, object]:
    """The interpreter as the recorder needs it, to find the versions of packages by itself."""
    path = [os.path.abspath(folder) for folder in sys.path if isinstance(folder, str)]
    return {"version": platform.python_version(), "path": path}


class Recorder:
    def __init__(
        self, arguments: Sequence[str], run_id: Optional[str], is_worker: bool, relays: bool
    ) -> None:
        """Raises PerfscribeError if the session cannot be opened."""
        self.pipes: Optional[Pipes] = None
        self.run_id = run_id
        self.notes: list[str] = []
        self.follows = False
        self._arguments, self._is_worker, self._relays = arguments, is_worker, relays
        self._client: Optional[Client] = None
        self._restarts = 0
        self._followed: Optional[tuple[int, ...]] = None
        self.session = self._open()
        self._end_reports = report_variables(self._show_variables)

    def _open(self) -> dict[str, Any]:
        self._followed = None
        self._environment = EnvironmentWatcher()
        self.pipes = Pipes() if self._relays else None
        read_ends = self.pipes.read_ends if self.pipes else []
        arguments = [*self._arguments, *([f"--run-id={self.run_id}"] * bool(self.run_id))]
        try:
            self._client = Client(arguments, read_ends)
            if paths := dict(zip(INHERITED, map(path_of, read_ends))):
                self._client.request("capture", wait=True, relay_to=INHERITED, **paths)
            variables = self._environment.changes()
            self._client.request("secrets", wait=False, variables=variables, arguments=sys.argv)
            session = self._client.request(
                "open", worker=self._is_worker, python=this_python(), will_close=True
            )
        except PerfscribeError:
            self._drop()
            raise
        finally:
            for end in read_ends:
                os.close(end)
        self.run_id = session["run_id"]
        return session

    def revive(self) -> None:
        if self._client is None and self._restarts < MOST_RESTARTS:
            self._restarts += 1
            try:
                self._open()
                self.notes.append("a new recorder took over")
            except PerfscribeError as error:
                self.notes.append(str(error))

    def request(self, during: str, op: str, **arguments: Any) -> dict[str, Any]:
        """The reply is empty if the recorder is gone. A refusal raises."""
        if self._client is None:
            return {}
        try:
            return self._client.request(op, **arguments)
        except RecorderDiedError as error:
            self._drop()
            self.notes.append(f"{error}; noticed at {during}")
            return {}

    def attempt(self, during: str, op: str, **arguments: object) -> dict[str, Any]:
        """Like `request`, but a refusal is added to `notes` and does not raise."""
        try:
            return self.request(during, op, **arguments)
        except PerfscribeError as error:
            self.notes.append(f"{during}: {error}")
            return {}

    def show_secrets(self, values: Optional[Mapping[str, object]] = None) -> None:
        """Sends `values` and the variables that have changed, so that their secrets get masked."""
        variables = self._environment.changes()
        if variables or values:
            self.attempt("the secrets", "secrets", wait=False, variables=variables, values=values)

    def _show_variables(self, variables: dict[str, str]) -> None:
        # This runs within the user's code, perhaps a signal handler that interrupted a request.
        if self._client is not None and not self._client.is_busy():
            self.attempt("the secrets", "secrets", wait=False, variables=variables)

    def follow_capture(self) -> bool:
        """Shows the recorder the files that pytest captures into. True if they are new to it."""
        files = tuple(file.st_ino for file in capture_files())
        if files in (self._followed, ()):
            return False
        self._followed = files
        folder = f"/proc/{os.getpid()}/fd"
        reply = self.attempt("the output", "capture", stdout=f"{folder}/1", stderr=f"{folder}/2")
        self.follows = bool(reply)
        return True

    def close(self, is_interrupted: bool = False) -> None:
        self._end_reports()
        # A new recorder also records the test that a dead one left open.
        if not self.attempt("the end of the session", "close", interrupted=is_interrupted):
            self.revive()
            self.attempt("the end of the session", "close", interrupted=is_interrupted)
        self._drop()

    def _drop(self) -> None:
        if self.pipes is not None:
            self.pipes.close()
            self.pipes = None
        if self._client is not None:
            self._client.close()
            self.notes += self._client.warnings
            self._client = None
