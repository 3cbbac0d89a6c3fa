"""One test, from its setup to its teardown."""

from typing import Any, Optional, Union

import pytest

from ._fields import encode_fields
from ._fixture import Perfscribe, describe_state
from ._harvest import Harvest, Metric
from ._parameters import parameters_of
from ._recorder import Recorder, may_have_captured
from ._secrets import nested_arguments, shortened

LONGEST_REASON = 300
STOPPED_CLOCK = "every round took 0 s; does the test stop the clock?"
# Marks a report that failed only by perfscribe's objection, which leaves the result as it is.
OBJECTED = "perfscribe_objected"


class RunningTest:
    def __init__(self, recorder: Recorder, item: pytest.Item, number: int) -> None:
        self.item = item
        self.fixture = Perfscribe(self._request)
        self.is_started = False
        self._recorder, self._number = recorder, number
        self._outcome, self._reason = "passed", ""
        self._errors: list[str] = []
        self._harvested: dict[str, Metric] = {}
        self._milliseconds: Optional[float] = None
        self._source = Harvest(item)
        self._is_followed = False
        self._is_paused = False
        self._has_gpus = False
        self._has_failed_in_pytest = False
        # Whether the recorder may know better than this process how the test has ended.
        self._asks_for_state = False
        self._late_objections: list[str] = []

    def start(self, has_own_gpu: bool) -> None:
        """A marker that cannot be used raises, once the test has been started without it."""
        try:
            fields: dict[str, Any] = {}
            for marker in reversed(list(self.item.iter_markers("perfscribe"))):
                if marker.args:
                    raise TypeError("the perfscribe marker takes only keywords")
                fields.update(marker.kwargs)
            gpus = fields.pop("gpus", None)
            if isinstance(gpus, (list, tuple)):
                gpus = ",".join(map(str, gpus)) or "none"
            if has_own_gpu and gpus not in (None, "none"):
                self._recorder.notes.append(
                    "with a GPU for each worker, markers do not choose GPUs"
                )
                gpus = None
            self._start(encode_fields(fields), None if gpus is None else str(gpus))
        except Exception:
            self._start({}, None)
            raise

    def _start(self, fields: dict[str, object], gpus: Optional[str]) -> None:
        result = {"perf_case_name": _name(self.item), **fields}
        if parameters := parameters_of(self.item):
            result.setdefault("parameters", parameters)
        # The recorder may have died since the last test.
        for _ in range(2):
            self._recorder.revive()
            self._recorder.show_secrets(nested_arguments(self.item))
            send = self._recorder.request if fields or gpus else self._recorder.attempt
            if send(self.item.nodeid, "start", test=self._number, result=result, gpus=gpus):
                self.is_started = True
                self._has_gpus = bool(gpus or self._recorder.session["gpus"])
                self._asks_for_state = self._has_gpus or "state" in fields
                return

    def _request(self, op: str, **arguments: object) -> dict[str, Any]:
        if not self.is_started:
            return {}
        self._asks_for_state = True
        return self._recorder.request(self.item.nodeid, op, test=self._number, **arguments)

    def _attempt(self, op: str, **arguments: object) -> dict[str, Any]:
        if not self.is_started:
            return {}
        return self._recorder.attempt(self.item.nodeid, op, test=self._number, **arguments)

    def begin_call(self) -> None:
        """Call just before pytest starts its clock, which would count the wait for a reading."""
        if not self.fixture._has_timed_command:
            self._attempt("begin_timing", wait=self._has_gpus)

    def end_call(self) -> None:
        """Call just after pytest has stopped its clock."""
        self._attempt("end_timing", wait=self._has_gpus)

    def enter_phase(self) -> None:
        """Call while pytest's capture is on."""
        if (not self._is_followed and self._recorder.follow_capture()) or self._is_paused:
            self._attempt("resume")
        self._is_followed, self._is_paused = self._recorder.follows, False

    def leave_phase(self) -> None:
        """Call before pytest empties its capture files."""
        if "capsys" in (names := getattr(self.item, "fixturenames", ())) or "capfd" in names:
            # pytest does this next, and it passes on what the test has not read.
            manager: Any = self.item.config.pluginmanager.getplugin("capturemanager")
            manager.deactivate_fixture()
        if may_have_captured():
            self._attempt("pause")
            self._is_paused = True

    def take_report(self, report: pytest.TestReport) -> None:
        # The teardown may remove a variable that the test has set.
        self._recorder.show_secrets()
        self._has_failed_in_pytest |= report.outcome == "failed"
        if report.outcome == "failed" and not hasattr(report, OBJECTED):
            self._errors.append(f"{report.longreprtext}\n")
            if self._outcome != "failed":
                self._outcome, self._reason = "failed", f"{report.when}: {_cause(report)}"
        elif report.when != "teardown" and self._outcome != "failed":
            self._outcome, self._reason = "passed", ""
            if report.outcome == "skipped":
                expected = hasattr(report, "wasxfail")
                self._outcome = "expected_failure" if expected else "skipped"
                self._reason = getattr(report, "wasxfail", None) or _cause(report)
        if report.when == "call":
            self._milliseconds = round(report.duration * 1000, 3)
            # A crash in teardown must not lose what the test has measured.
            self.save_metrics()
        elif report.when == "teardown":
            stdout = stderr = ""
            if report.sections:
                if not self._is_followed:
                    stdout, stderr = report.capstdout, report.capstderr
                stderr += f"{report.caplog}\n" if report.caplog else ""
            self.finish(self._outcome, self._reason, stdout, stderr)

    def object_to(self, report: pytest.TestReport) -> None:
        """Fails a report that passed, if the result is not valid or a value is out of bounds."""
        if not report.passed or hasattr(report, "wasxfail") or self._has_failed_in_pytest:
            return
        objections = []
        if report.when == "call":
            objections = self.fixture._objections()
            if self._has_stopped_clock():
                objections.append(f"the result is invalid: {STOPPED_CLOCK}")
        elif report.when == "teardown" and self._outcome == "passed":
            objections = self._late_objections or self.fixture._objections()
        if objections:
            self._has_failed_in_pytest = True
            report.outcome = "failed"
            report.longrepr = "\n".join(f"perfscribe: {line}" for line in objections)
            setattr(report, OBJECTED, True)

    def _has_stopped_clock(self) -> bool:
        return self._harvested.get("benchmark_max", {}).get("value") == 0

    def take_subtest_output(self, report: pytest.TestReport) -> None:
        self._attempt("update", stdout=report.capstdout or None, stderr=report.capstderr or None)

    def save_metrics(self) -> None:
        if metrics := self._harvest():
            self._attempt("update", metrics=metrics)

    def conclude(self) -> None:
        """Finishes a test for which pytest sent no teardown report."""
        self.finish(self._outcome, self._reason)

    def _harvest(self) -> list[Metric]:
        """New metrics from properties and benchmarks, unless the test has used their names."""
        self.fixture._send_series()
        if self._source.is_empty():
            return []
        found = {metric["name"]: metric for metric in self._source.metrics()}
        fresh = [
            metric
            for name, metric in found.items()
            if name.lower() not in self.fixture._names and self._harvested.get(name) != metric
        ]
        self._harvested = found
        return fresh

    def finish(self, outcome: str, reason: str, stdout: str = "", stderr: str = "") -> None:
        if not self.is_started:
            return
        metrics = self._harvest()
        if outcome == "passed" and self._has_stopped_clock():
            outcome, reason = "invalid", STOPPED_CLOCK
        # The next test's start waits for this, so pytest need not wait for it here.
        ending = self._attempt(
            "finish",
            wait=self._asks_for_state,
            outcome=outcome,
            reason=reason,
            metrics=metrics,
            defaults={"perf_time": self._milliseconds},
            stdout=stdout or None,
            stderr=stderr + "".join(self._errors) or None,
        )
        self._late_objections = describe_state(ending)
        self.is_started = False


def record_uncollected(recorder: Recorder, report: pytest.CollectReport, number: int) -> None:
    """Records a file or class that failed or was skipped as a whole, in place of its tests."""
    name, reason = report.nodeid or ".", _cause(report)
    if report.failed:
        # The report of an import is a traceback, in which pytest marks the error's lines.
        marked = [line[1:] for line in report.longreprtext.splitlines() if line.startswith("E  ")]
        errors = [line.strip() for line in marked if not line.startswith("    ")]
        reason = f"collection: {shortened(errors[0], LONGEST_REASON) if errors else reason}"
    recorder.revive()
    recorder.show_secrets()
    if recorder.attempt(name, "start", test=number, result={"perf_case_name": name}, gpus="none"):
        log = f"{report.capstderr}{report.longreprtext}\n" if report.failed else None
        ending = {"outcome": report.outcome, "reason": reason, "stderr": log}
        recorder.attempt(name, "finish", test=number, stdout=report.capstdout or None, **ending)


def _name(item: pytest.Item) -> str:
    """The node id, without the `@group` that xdist before 3.9 appends under `--dist loadgroup`."""
    parent, has_group, _ = item.nodeid.rpartition(f"::{item.name}@")
    return f"{parent}::{item.name}" if has_group else item.nodeid


def _cause(report: Union[pytest.TestReport, pytest.CollectReport]) -> str:
    told = report.longrepr
    crash = getattr(getattr(told, "reprcrash", None), "message", None)
    text = str(told[-1] if isinstance(told, tuple) else crash or told)
    return shortened(text.strip().partition("\n")[0], LONGEST_REASON)
