"""Under `pytest -s`, sends a test's output through the recorder, which logs it and passes it on."""

import contextlib
import fcntl
import os
import sys

# Saved here because tests may replace `os`, as pyfakefs does in every module.
_CALLS = (os.dup2, os.fstat, os.path.samestat)
# The shell that starts the recorder needs the lower ones.
LOWEST_DESCRIPTOR = 10


def _copy(descriptor: int) -> int:
    return fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, LOWEST_DESCRIPTOR)


class Pipe:
    """A pipe that stands in for one descriptor while a test runs."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._original = descriptor, _copy(descriptor)
        ends = os.pipe()
        self.read_end, self._write_end = map(_copy, ends)
        for end in ends:
            os.close(end)

    def insert(self) -> None:
        self._replace(self._original, self._write_end)

    def remove(self) -> None:
        self._replace(self._write_end, self._original)

    def _replace(self, old: int, new: int) -> None:
        """Leaves the descriptor alone if a fixture has closed it, or pointed it elsewhere."""
        duplicate, status, is_same = _CALLS
        stream = sys.__stdout__ if self._descriptor == 1 else sys.__stderr__
        with contextlib.suppress(OSError, ValueError):
            if stream is not None:
                stream.flush()
        with contextlib.suppress(OSError):
            if is_same(status(self._descriptor), status(old)):
                duplicate(new, self._descriptor)

    def close(self) -> None:
        self.remove()
        os.close(self._write_end)
        os.close(self._original)
