"""Running git, perfscribe and the services' clients, never through a shell."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TypeVar

from .._binary import find_binary

T = TypeVar("T")
#: In seconds, before each further try.
PAUSES = (0.2, 1, 3)


class JobError(Exception):
    """Why the job cannot do its work."""


def call(
    command: Sequence[str],
    *,
    codes: Collection[int] = (0,),
    env: Mapping[str, str | None] | None = None,
    stdin: str = "",
) -> subprocess.CompletedProcess[str]:
    """A variable that is None in `env` is removed."""
    variables = {**os.environ, **(env or {})}
    try:
        done = subprocess.run(
            command,
            input=stdin,
            env={name: value for name, value in variables.items() if value is not None},
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        raise JobError(f"cannot run {command[0]}: {error.strerror}; is it installed?") from None
    if done.returncode not in codes:
        program = os.path.basename(command[0])
        raise JobError(done.stderr.strip() or f"{program} exited with {done.returncode}")
    return done


def retried(read: Callable[[], T]) -> T:
    """For what only reads from a server, which fails now and then."""
    for pause in PAUSES:
        try:
            return read()
        except JobError:
            time.sleep(pause)
    return read()


def perfscribe(
    *arguments: str, is_gate: bool = False, env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """A gate may also exit 1."""
    done = call([find_binary(), *arguments], codes=(0, 1) if is_gate else (0,), env=env)
    sys.stderr.write(done.stderr)
    return done


def error_code(*arguments: str) -> str | None:
    """The code of the error with which a command that judges ends, if it has one."""
    done = call([find_binary(), *arguments, "--json"], codes=(0, 1, 2))
    if done.returncode != 2:
        return None
    # A wrong flag is refused before any JSON is written.
    return str(json.loads(done.stdout)["error"]["code"]) if done.stdout else "usage"


def obstacles(results: Sequence[str], options: Sequence[str]) -> list[str]:
    """Why the results fail whatever the history says: a file that is cut off, or a broken bound."""
    command = [find_binary(), "history", "changes", *results, *options, "--json"]
    done = call(command, codes=(0, 2))
    answer = json.loads(done.stdout or "{}")
    if answer.get("error", {}).get("code") == "unreadable_rows":
        return [answer["error"]["message"]]
    return [note["text"] for note in answer.get("obstacles", [])]


def has_values(results: Sequence[str], options: Sequence[str]) -> bool:
    """Whether any test passed with a value that the options leave to judge."""
    return error_code("history", "changes", *results, "--fail-on=open", *options) is None
