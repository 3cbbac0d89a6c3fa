"""Starts a recorder that is no child of this process, so that a wait for all children ends."""

import os
import socket
import subprocess
from collections.abc import Sequence

# The shell forks and exits. Its copy writes the recorder's process id to the socket, and at the end
# a space and its exit status. Then it takes over the pipes, if there are any, so that nothing
# that writes to them blocks or is killed.
_SCRIPT = r"""
stdout=$1 stderr=$2
shift 2
exec 3>&1 4<&0 </dev/null >/dev/null
trap '' PIPE
{
    "$@" <&4 >&4 4<&- &
    {
        printf '{"pid": %s}\n' $! >&4
        wait $!
        printf ' %s' $? >&4
    } 2>/dev/null
    exec 4<&-
    { exec >&2 3>&-; [ -z "$stderr" ] || command -p cat "$stderr"; } &
    exec >&3 2>/dev/null
    [ -z "$stdout" ] || command -p cat "$stdout"
} &
"""
# The recorder's descriptors for this process's standard output and standard error.
INHERITED = {"stdout": 3, "stderr": 2}


def path_of(descriptor: int) -> str:
    return f"/proc/self/fd/{descriptor}"


def launch(command: Sequence[str], connection: socket.socket, pipes: Sequence[int]) -> None:
    """`pipes` may hold a read end for standard output, and then one for standard error."""
    paths = [*map(path_of, pipes), "", ""][:2]
    subprocess.run(
        ["/bin/sh", "-c", _SCRIPT, "sh", *paths, *command, f"--client={os.getpid()}"],
        stdin=connection.fileno(),
        stdout=None if pipes else subprocess.DEVNULL,
        pass_fds=pipes,
        # In a session of its own it outlives Ctrl-C, and a kill of pytest's group.
        start_new_session=True,
        check=False,
    )


def describe_ending(last_output: bytes) -> str:
    """How the recorder ended, from what came after its last whole reply."""
    status = last_output.rpartition(b" ")[2]
    if not status.isdigit():
        return "the recorder died"
    code = int(status)
    how = f"was killed by signal {code - 128}" if code > 128 else f"exited with code {code}"
    return f"the recorder died: it {how}"
