"""Under `pytest -s`, sends a test's output through the recorder, which logs it and passes it on."""

import contextlib
import fcntl
import io
import os
import sys

# Saved here because tests may replace `os`, as pyfakefs does in every module.
_CALLS = (os.dup2, os.fstat, os.path.samestat)
# The shell that starts the recorder needs the lower ones.
LOWEST_DESCRIPTOR = 10


def _copy(descriptor: int) -> int:
    return fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, LOWEST_DESCRIPTOR)


def _are_one_file(first: int, second: int) -> bool:
    _, status, is_same = _CALLS
    return is_same(status(first), status(second))


def _buffer_by_line() -> None:
    """As on a terminal. Otherwise Python and C would hold back what is written to a pipe."""
    if isinstance(sys.__stdout__, io.TextIOWrapper) and not sys.__stdout__.write_through:
        with contextlib.suppress(ImportError, OSError, ValueError, AttributeError):
            sys.__stdout__.reconfigure(line_buffering=True)
            import ctypes

            libc = ctypes.CDLL(None)
            libc.setlinebuf(ctypes.c_void_p.in_dll(libc, "stdout"))


class Pipes:
    """Pipes that stand in for standard output and standard error while a test runs."""

    def __init__(self) -> None:
        _buffer_by_line()
        self.read_ends: list[int] = []
        self._originals = {descriptor: _copy(descriptor) for descriptor in (1, 2)}
        first = self._new_pipe()
        # Through two pipes, lines for one terminal or file would come in another order.
        second = _copy(first) if _are_one_file(1, 2) else self._new_pipe()
        self._write_ends = {1: first, 2: second}

    def _new_pipe(self) -> int:
        ends = os.pipe()
        read_end, write_end = map(_copy, ends)
        for end in ends:
            os.close(end)
        self.read_ends.append(read_end)
        return write_end

    def insert(self) -> None:
        _replace(self._originals, self._write_ends)

    def remove(self) -> None:
        _replace(self._write_ends, self._originals)

    def close(self) -> None:
        self.remove()
        for descriptor in [*self._write_ends.values(), *self._originals.values()]:
            os.close(descriptor)


def _replace(old: dict[int, int], new: dict[int, int]) -> None:
    """Leaves a descriptor alone if a fixture has closed it, or pointed it elsewhere."""
    duplicate, _, _ = _CALLS
    for descriptor, stream in [(1, sys.__stdout__), (2, sys.__stderr__)]:
        with contextlib.suppress(OSError, ValueError):
            if stream is not None:
                stream.flush()
        with contextlib.suppress(OSError):
            if _are_one_file(descriptor, old[descriptor]):
                duplicate(new[descriptor], descriptor)
