"""One `perfscribe serve` process, and requests to it."""

import contextlib
import json
import os
import signal
import socket
import struct
import threading
from collections.abc import Sequence
from typing import Any, Optional

from ._binary import find_binary
from ._launch import describe_ending, launch

PROTOCOL = 1
# Longer than the recorder waits for a lock or a driver.
TIMEOUT_SECONDS = 120
# These take as long as their input is large, or as whoever reads pytest's output takes.
UNTIMED = ("post", "flush")
# Falling asleep and waking costs more than a start usually takes, so its reply is looked for so
# many times first. That is under a millisecond, between two tests.
LOOKS_FOR_A_START = 200
_to_json = json.JSONEncoder(ensure_ascii=False).encode


class PerfscribeError(Exception):
    """perfscribe refused a request. The text gives the cause and the next step."""


class RecorderDiedError(PerfscribeError):
    """The perfscribe process has ended or does not answer."""


class Client:
    def __init__(self, arguments: Sequence[str] = (), pipes: Sequence[int] = ()) -> None:
        self.warnings: list[str] = []
        self._lock = threading.Lock()
        self._pid = os.getpid()
        self._recorder_pid: Optional[int] = None
        self._last_id = 0
        self._received = bytearray()
        self._socket, theirs = socket.socketpair()
        self._socket.setblocking(True)
        self._timeout = 0
        self._set_timeout(TIMEOUT_SECONDS)
        with theirs:
            try:
                command = [find_binary(), "serve", f"--protocol={PROTOCOL}", *arguments]
                launch(command, theirs, pipes)
            except OSError as error:
                self._socket.close()
                raise RecorderDiedError(f"cannot start the recorder: {error}") from None

    def request(self, op: str, *, wait: bool = True, **arguments: object) -> dict[str, Any]:
        """Without `wait` the reply is empty, and an error comes later as a warning."""
        if os.getpid() != self._pid:
            # A forked child may send requests, but must not read its parent's replies.
            with contextlib.suppress(OSError):
                self._send({"op": op, "reply": False, **arguments})
            return {}
        with self._lock:
            self._last_id += 1
            try:
                self._send({"id": self._last_id, "op": op, "reply": wait, **arguments})
                if not wait:
                    return {}
                self._set_timeout(0 if op in UNTIMED else TIMEOUT_SECONDS)
                if op == "start":
                    self._look_for_reply()
                while (reply := self._read_reply()).get("id") != self._last_id:
                    pass
            except (ConnectionError, BlockingIOError):
                raise RecorderDiedError(self._end(timeout=1)) from None
        if "error" in reply:
            raise PerfscribeError(reply["error"])
        return reply

    def is_busy(self) -> bool:
        return self._lock.locked()

    def _send(self, request: dict[str, object]) -> None:
        # Ctrl-C may have cut the last request short, or left its reply unread.
        line = f"\n{_to_json(request)}\n".encode(errors="replace")
        self._socket.sendall(line, socket.MSG_NOSIGNAL)

    def close(self) -> None:
        if os.getpid() != self._pid:
            return
        with contextlib.suppress(OSError):
            # Unlike closing, this reaches the recorder even if a forked child has the socket.
            self._socket.shutdown(socket.SHUT_WR)
        self._end(timeout=TIMEOUT_SECONDS)
        self._socket.close()

    def _look_for_reply(self) -> None:
        for _ in range(LOOKS_FOR_A_START):
            try:
                self._received += self._socket.recv(4096, socket.MSG_DONTWAIT)
                return
            except BlockingIOError:
                os.sched_yield()

    def _read_reply(self) -> dict[str, Any]:
        searched = 0
        while (end := self._received.find(b"\n", searched)) < 0:
            searched = len(self._received)
            chunk = self._socket.recv(65536)
            if not chunk:
                raise ConnectionError
            self._received += chunk
        reply: dict[str, Any] = json.loads(self._received[:end].decode())
        del self._received[: end + 1]
        self.warnings += reply.get("warnings", ())
        self._recorder_pid = reply.get("pid", self._recorder_pid)
        return reply

    def _set_timeout(self, seconds: int) -> None:
        """0 is none. Python's own timeout would add a system call to each send and receive."""
        if seconds != self._timeout:
            self._timeout = seconds
            for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
                self._socket.setsockopt(socket.SOL_SOCKET, option, struct.pack("ll", seconds, 0))

    def _end(self, timeout: int) -> str:
        """Waits for the process to end, and says how it did."""
        if not self._has_ended_within(timeout):
            if self._recorder_pid is not None:
                with contextlib.suppress(OSError):
                    os.kill(self._recorder_pid, signal.SIGKILL)
                self._has_ended_within(1)
            return "the recorder did not answer and was stopped"
        return describe_ending(bytes(self._received))

    def _has_ended_within(self, timeout: int) -> bool:
        self._set_timeout(timeout)
        try:
            while True:
                self._read_reply()
        except ConnectionError:
            return True
        except BlockingIOError:
            return False
