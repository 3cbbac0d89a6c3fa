"""The hooks that get a test's output into its log, with pytest's capture and without it."""

from collections.abc import Callable
from typing import Optional

from ._hooks import Wrapper, wrapper
from ._recorder import Recorder
from ._running import RunningTest

CurrentTest = Callable[[], Optional[RunningTest]]


class CaptureFollower:
    """Runs within pytest's capture of each phase, when descriptors 1 and 2 are its files."""

    def __init__(self, current_test: CurrentTest) -> None:
        self._current_test = current_test

    @wrapper(trylast=True)
    def pytest_runtest_setup(self) -> Wrapper:
        test = self._current_test()
        if test is None:
            return (yield)
        test.enter_phase()
        try:
            return (yield)
        finally:
            test.leave_phase()

    pytest_runtest_call = pytest_runtest_teardown = pytest_runtest_setup


class OutputRelay:
    """Runs around each phase under `-s`, outside of what `capfd` does to the descriptors."""

    def __init__(self, recorder: Recorder, current_test: CurrentTest) -> None:
        self._recorder, self._current_test = recorder, current_test

    @wrapper()
    def pytest_runtest_setup(self) -> Wrapper:
        if self._current_test() is None or self._recorder.pipes is None:
            return (yield)
        self._recorder.pipes.insert()
        try:
            return (yield)
        finally:
            self._restore()

    pytest_runtest_call = pytest_runtest_teardown = pytest_runtest_setup

    def pytest_enter_pdb(self) -> None:
        self._restore()

    def _restore(self) -> None:
        if self._recorder.pipes is not None:
            self._recorder.pipes.remove()
        # What the test wrote must come before what pytest writes next.
        self._recorder.attempt("the output", "flush")
