"""Notices changes to the environment, whose secrets the recorder cannot see by itself."""

import contextlib
import os
from collections.abc import Callable
from typing import Any

# pytest sets it three times for each test.
CURRENT_TEST = b"PYTEST_CURRENT_TEST"


class EnvironmentWatcher:
    """Notices the variables that a conftest, a fixture or a test sets."""

    def __init__(self) -> None:
        self._seen: dict[bytes, bytes] = {}

    def changes(self) -> dict[str, str]:
        # Decoding every variable would cost each test far more than comparing the bytes does.
        current: dict[bytes, bytes] = getattr(os.environ, "_data", {})
        self._seen[CURRENT_TEST] = current.get(CURRENT_TEST, b"")
        if current.items() <= self._seen.items():
            return {}
        changed = dict(current.items() - self._seen.items())
        self._seen.update(changed)
        return {os.fsdecode(name): os.fsdecode(value) for name, value in changed.items()}


def report_variables(report: Callable[[dict[str, str]], None]) -> Callable[[], None]:
    """Reports each new value as it is set, since a test may remove it again, or crash.

    Returns the function that ends this.
    """
    putenv = os.putenv
    seen = set(os.environb.items())

    def putenv_and_report(name: Any, value: Any, /) -> None:
        putenv(name, value)
        if name != CURRENT_TEST:
            # A test may have mocked anything, and must not fail for this.
            with contextlib.suppress(Exception):
                if (name, value) not in seen:
                    seen.add((name, value))
                    report({os.fsdecode(name): os.fsdecode(value)})

    def end() -> None:
        if os.putenv is putenv_and_report:
            os.putenv = putenv

    # `os.environ` sets its variables through this name.
    os.putenv = putenv_and_report
    return end
