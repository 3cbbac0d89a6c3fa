"""Hook wrappers in pluggy's current style, which is the cheaper one, on any version of pluggy."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Generator
from typing import Any

import pytest

# It is sent the hook's result or thrown its exception, and returns the result.
Wrapper = Generator[None, Any, Any]
Function = Callable[..., Wrapper]


def wrapper(**order: bool) -> Callable[[Function], Function]:
    mark: Any = pytest.hookimpl
    try:
        current: Callable[[Function], Function] = mark(wrapper=True, **order)
    except TypeError:
        return lambda function: mark(hookwrapper=True, **order)(_for_pluggy_1_0(function))
    return current


def _for_pluggy_1_0(function: Function) -> Function:
    """The wrapper may look at the result, but not change it."""

    @functools.wraps(function)
    def adapted(*arguments: object) -> Wrapper:
        steps = function(*arguments)
        next(steps)
        outcome = yield
        if outcome.excinfo:
            steps.close()
        else:
            with contextlib.suppress(StopIteration):
                steps.send(outcome.get_result())

    # pluggy passes the arguments that this names.
    adapted.__dict__["__signature__"] = inspect.signature(function)
    return adapted
