"""The hooks that are active only under `--perfscribe`."""

import subprocess
from pathlib import Path
from typing import Any, Optional

import pytest

from . import _gate, _options
from ._binary import find_binary
from ._client import PerfscribeError
from ._harvest import codspeed_warnings, keep_benchmarks_on
from ._hooks import Wrapper, wrapper
from ._output import CaptureFollower, OutputRelay
from ._recorder import Recorder, capture_files
from ._running import RunningTest, record_uncollected
from ._workers import Workers

SUMMARY_ROWS = 30


class Recording:
    def __init__(self, config: pytest.Config, directory: Path) -> None:
        self.test: Optional[RunningTest] = None
        self._config, self._directory = config, directory
        self._recorder: Optional[Recorder] = None
        self._workers: Optional[Workers] = None
        self._count = self._unrecorded = 0
        self._marker_error: Optional[Exception] = None
        self._has_own_gpu = False
        self._is_in_call = False
        self._uncollected: set[str] = set()
        self._is_worker = hasattr(config, "workerinput")
        self._gate = None if self._is_worker else _gate.Gate(config, directory)
        self._verdict: Optional[_gate.Verdict] = None
        # The test runs in a child of pytest-forked, and its reports come back to this process.
        self.is_forked = False

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        config = self._config
        from_controller = getattr(config, "workerinput", {}).get("perfscribe", {})
        is_controller = config.pluginmanager.has_plugin("dsession")
        arguments = _options.serve_arguments(config)
        del arguments["run-id"]
        if is_controller:
            del arguments["lock-clocks"], arguments["keep-clocks"]
        if from_controller:
            keep_benchmarks_on(config)
        self._has_own_gpu = bool(from_controller.get("has_own_gpu"))
        if self._has_own_gpu:
            del arguments["gpus"]
        words = [f"--output={self._directory}", *(w for ws in arguments.values() for w in ws)]
        given_id = _options.value_of(config, _options.RUN_ID)
        capture = config.getoption("capture", "no")
        relays = capture == "no" and not is_controller and bool(capture_files())
        try:
            run_id = from_controller.get("run_id", given_id)
            self._recorder = Recorder(words, run_id, bool(from_controller), relays)
        except PerfscribeError as error:
            raise pytest.UsageError(f"perfscribe: {error}") from None
        self._recorder.notes += codspeed_warnings(config)
        if is_controller:
            self._workers = Workers(config, self._recorder)
            config.pluginmanager.register(self._workers)
        if hasattr(config.option, "forked"):
            config.pluginmanager.register(ForkedTests(self))
        if capture == "fd":
            config.pluginmanager.register(CaptureFollower(self._unforked_test))
        elif relays:
            config.pluginmanager.register(OutputRelay(self._recorder, self._unforked_test))

    def _unforked_test(self) -> Optional[RunningTest]:
        return None if self.is_forked else self.test

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        # Each of xdist's workers collects everything, and tells the controller.
        is_new = not (report.passed or self._is_worker or report.nodeid in self._uncollected)
        if is_new and self._recorder is not None:
            self._uncollected.add(report.nodeid)
            self._count += 1
            record_uncollected(self._recorder, report, self._count)

    @wrapper(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Wrapper:
        if not self.is_forked:
            self.start_test(item)
        return (yield)

    def start_test(self, item: pytest.Item) -> None:
        self._marker_error = None
        if self._recorder is not None:
            self._abandon_test("its teardown was never reported")
            self._count += 1
            self.test = RunningTest(self._recorder, item, self._count)
            try:
                self.test.start(self._has_own_gpu)
            except (TypeError, PerfscribeError) as error:
                self._marker_error = error
            self._unrecorded += not self.test.is_started

    @pytest.hookimpl(specname="pytest_runtest_setup")
    def pytest_runtest_setup_marker(self) -> None:
        if self._marker_error is not None:
            pytest.fail(f"perfscribe marker: {self._marker_error}", pytrace=False)

    @wrapper(tryfirst=True)
    def pytest_runtest_call(self) -> Wrapper:
        self._is_in_call = True
        try:
            return (yield)
        finally:
            self._is_in_call = False

    @wrapper(tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: Any) -> Wrapper:
        test = self.test if self.test is not None and self.test.item is item else None
        # A subtest is reported as a call too, while the test's own goes on.
        if test is not None and call.when == "call" and not self._is_in_call:
            test.end_call()
        report = yield
        if test is not None:
            if self.is_forked:
                test.save_metrics()
            else:
                test.take_report(report)
            if not self._is_in_call:
                test.object_to(report)
            if call.when == "setup" and report.passed:
                test.begin_call()
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not self.is_forked and type(report).__name__ not in ("SubTestReport", "SubtestReport"):
            return
        if self.test is None or self.test.item.nodeid != report.nodeid:
            return
        if self.is_forked:
            self.test.take_report(report)
        else:
            self.test.take_subtest_output(report)

    def _abandon_test(self, reason: str) -> None:
        if self.test is not None:
            self.test.finish("interrupted", reason)
            self.test = None

    def _has_left_out_tests(self, session: pytest.Session) -> bool:
        codes = pytest.ExitCode
        return bool(
            session.exitstatus not in (codes.OK, codes.TESTS_FAILED, codes.NO_TESTS_COLLECTED)
            or session.shouldfail
            or session.shouldstop
            or self._unrecorded
            or (self._workers is not None and self._workers.has_crashes)
        )

    # Last, so that session fixtures have been torn down.
    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._recorder is None:
            return
        self._abandon_test("the run was interrupted")
        if self._unrecorded:
            self._recorder.notes.append(f"{self._unrecorded} tests ran without being recorded")
        if self._workers is not None:
            self._workers.wait_for_crashed(self._directory)
        has_run = session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
        gate = self._gate if has_run and not self._config.option.collectonly else None
        if gate is not None and not gate.is_wanted(self._recorder):
            gate = None
        self._recorder.close(is_interrupted=self._has_left_out_tests(session))
        if gate is not None:
            self._verdict = gate.judge(self._recorder.run_id)
            if not self._verdict.passed:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
        if hasattr(self._config, "workeroutput"):
            self._config.workeroutput["perfscribe"] = self._recorder.notes

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._recorder is None or self._is_worker:
            return
        brief = "--brief" if self._config.option.verbose > 0 else f"--brief={SUMMARY_ROWS}"
        terminalreporter.section("perfscribe")
        try:
            command = [find_binary(), "show", brief, f"--run-id={self._recorder.run_id}"]
            shown = subprocess.run([*command, str(self._directory)], capture_output=True)
            terminalreporter.write((shown.stdout + shown.stderr).decode(errors="replace"))
        except OSError as error:
            self._recorder.notes.append(str(error))
        for note in dict.fromkeys(self._recorder.notes):
            terminalreporter.line(f"warning: {note}", yellow=True)
        if self._recorder.session["journal_only"]:
            terminalreporter.line(f"`perfscribe export {self._directory}` builds the RABBIT files")
        else:
            terminalreporter.line(f"Recorded in {self._directory}")
        if self._verdict is not None:
            passed, text = self._verdict
            title = f"perfscribe: the gate {'passed' if passed else 'failed'}"
            terminalreporter.section(title, red=not passed, green=passed)
            terminalreporter.write(text)


class ForkedTests:
    """Starts and ends the tests of pytest-forked in this process, and not in the child."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording

    @wrapper()
    def pytest_runtest_protocol(self, item: pytest.Item) -> Wrapper:
        recording = self._recording
        recording.is_forked = bool(item.config.option.forked or item.get_closest_marker("forked"))
        if recording.is_forked:
            recording.start_test(item)
        result = yield
        if recording.is_forked and recording.test is not None:
            recording.test.conclude()
        return result
