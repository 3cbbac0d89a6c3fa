"""The hooks that get a test's output into its log, with pytest's capture and without it."""

from collections.abc import Callable, Generator
from typing import Any, Optional

import pytest

from ._recorder import Recorder
from ._running import RunningTest

Wrapper = Generator[None, Any, None]
CurrentTest = Callable[[], Optional[RunningTest]]


class CaptureFollower:
    """Runs within pytest's capture of each phase, when descriptors 1 and 2 are its files."""

    def __init__(self, current_test: CurrentTest) -> None:
        self._current_test = current_test

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_setup(self) -> Wrapper:
        test = self._current_test()
        if test is not None:
            test.enter_phase()
        yield
        if test is not None:
            test.leave_phase()

    pytest_runtest_call = pytest_runtest_teardown = pytest_runtest_setup


class OutputRelay:
    """Runs around each phase under `-s`, outside of what `capfd` does to the descriptors."""

    def __init__(self, recorder: Recorder, current_test: CurrentTest) -> None:
        self._recorder, self._current_test = recorder, current_test

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_setup(self) -> Wrapper:
        if self._current_test() is not None:
            for pipe in self._recorder.pipes:
                pipe.insert()
        yield
        if self._current_test() is not None:
            self._restore()

    pytest_runtest_call = pytest_runtest_teardown = pytest_runtest_setup

    def pytest_enter_pdb(self) -> None:
        self._restore()

    def _restore(self) -> None:
        for pipe in self._recorder.pipes:
            pipe.remove()
        # What the test wrote must come before what pytest writes next.
        self._recorder.attempt("the output", "flush")
