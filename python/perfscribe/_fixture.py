"""What a test calls."""

import contextlib
import math
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Optional, Protocol, SupportsFloat, Union

from ._client import PerfscribeError
from ._command import Environment, Path, run_measured, run_plainly
from ._fields import encode_fields
from ._profiler import torch_profile
from ._values import Number, as_number

BLOCKS_SAVED_AT_ONCE = 100
STAT = re.compile(r"mean|p(100|\d\d?(\.\d+)?)")
POST_PROCESSORS = ("iterlog", "vacc", "otf2", "nvbench", "profile")


class Channel(Protocol):
    def __call__(self, op: str, **arguments: object) -> dict[str, Any]:
        """Sends a request about the running test. With the recorder gone, the reply is empty."""


@dataclass
class Measurement:
    """What `Perfscribe.measure` found, once its block has ended.

    Of blocks shorter than a second, only the one that completes a second has `joules`: their mean.
    """

    seconds: float = math.nan
    joules: Optional[float] = None


if TYPE_CHECKING:
    _CompletedProcess = subprocess.CompletedProcess[str]
else:
    _CompletedProcess = subprocess.CompletedProcess


class CompletedRun(_CompletedProcess):
    """What `Perfscribe.run` returns."""

    def __init__(self, args: list[str], returncode: int, metrics: dict[str, float]) -> None:
        super().__init__(args, returncode)
        #: The value of each of the command's metrics. It is empty unless the test is recorded.
        self.metrics = metrics


class Perfscribe:
    """The `perfscribe` fixture. Without `--perfscribe` it checks arguments and records nothing."""

    def __init__(self, channel: Optional[Channel] = None) -> None:
        self._channel = channel
        self._names: set[str] = set()
        self._blocks = 0
        self._series: dict[str, dict[str, Any]] = {}
        self._has_failed_command = False
        self._has_timed_command = False
        self._series_sent_at = -math.inf
        self._profiles = 0
        self._is_profiling = False
        self._ending: dict[str, object] = {}
        self._broken_bounds: dict[str, str] = {}

    @property
    def enabled(self) -> bool:
        """Whether the test is being recorded."""
        return self._channel is not None

    def metric(
        self,
        name: str,
        value: Optional[SupportsFloat] = None,
        unit: Optional[str] = None,
        better: Optional[Literal["lower", "higher"]] = None,
        samples: Optional[Iterable[SupportsFloat]] = None,
        threshold: Optional[float] = None,
        absolute_threshold: Optional[float] = None,
        part_of: Optional[str] = None,
        *,
        stats: Optional[Sequence[str]] = None,
        max: Optional[SupportsFloat] = None,
        min: Optional[SupportsFloat] = None,
    ) -> None:
        """Records a metric in the place of any of that name, by default as its samples' median.

        `part_of` names the metric that it is a piece of. A part never fails a gate.
        `stats` chooses the statistics of the samples that are judged too, such as "p90" or "mean";
        by default 100 or more keep their p99. A value above `max` or below `min` fails the test.
        """
        if not isinstance(name, str) or not name:
            raise ValueError(f"a metric needs a name, not {name!r}")
        if better not in (None, "lower", "higher"):
            raise ValueError(f"better must be 'lower' or 'higher', not {better!r}")
        if not isinstance(unit, (str, type(None))):
            raise TypeError(f"unit must be text, not {unit!r}")
        if part_of is not None and (not isinstance(part_of, str) or not part_of):
            raise ValueError(f"part_of must be the name of a metric, not {part_of!r}")
        each = [] if samples is None else [_number(f"a sample of {name}", one) for one in samples]
        if value is None and each:
            value = math.nan if any(map(math.isnan, each)) else statistics.median(each)
        metric: dict[str, Any] = {"name": name, "value": _number(name, value), "unit": unit}
        limits = dict(threshold=threshold, absolute_threshold=absolute_threshold, max=max, min=min)
        metric.update({key: _number(key, to) for key, to in limits.items() if to is not None})
        metric.update(better=better, stats=_checked_stats(stats))
        self._broken_bounds.pop(name.lower(), None)
        if part_of is None and (broken := _broken_bound(metric)):
            self._broken_bounds[name.lower()] = broken
        self._series.pop(name.lower(), None)
        self._send_metrics([{**metric, "samples": each, "part_of": part_of}])

    def set(self, **fields: object) -> None:
        """Sets RABBIT fields, such as `network_name`; columns of your own go in `extra={...}`."""
        self._send_fields(encode_fields(fields))

    @contextlib.contextmanager
    def measure(self, name: str, *, stats: Optional[Sequence[str]] = None) -> Iterator[Measurement]:
        """Times a block as `name` in seconds, and with GPUs as `name_energy` in joules.

        Blocks of one name become the samples of one metric. A block that raises is not recorded,
        and nor is one that overlaps `profile`.
        Energy takes a second to measure, so shorter blocks give one sample, their mean, for each
        second that they add up to without a pause. `stats` is as for `metric`.
        """
        if not isinstance(name, str) or not name:
            raise ValueError(f"a block needs a name, not {name!r}")
        chosen = _checked_stats(stats)
        profiles_before = self._profiles - self._is_profiling
        self._blocks += 1
        block, found = self._blocks, Measurement()
        _synchronise_cuda()
        self._send("begin_block", block=block, name=name)
        began = time.perf_counter()
        try:
            yield found
            _synchronise_cuda()
            found.seconds = time.perf_counter() - began
        finally:
            is_void = math.isnan(found.seconds) or self._profiles > profiles_before
            found.joules = self._send("end_block", block=block, failed=is_void).get("energy__J")
        if is_void:
            return
        self._add_sample(name, "s", found.seconds)
        if chosen is not None:
            self._series[name.lower()]["stats"] = chosen
        if found.joules is not None:
            self._add_sample(f"{name}_energy", "J", found.joules)
        # Sending every sample after every block would take quadratic time.
        if time.monotonic() - self._series_sent_at > 1 or block <= BLOCKS_SAVED_AT_ONCE:
            self._send_series()

    def run(
        self,
        argv: Sequence[Path],
        *,
        metrics: Union[Sequence[str], Mapping[str, str]] = (),
        preset: Optional[str] = None,
        repeat: int = 1,
        warmup: int = 0,
        timeout: Optional[float] = None,
        cwd: Optional[Path] = None,
        env: Environment = None,
        check: bool = True,
        post: Sequence[str] = (),
        options: Sequence[str] = (),
        stats: Optional[Sequence[str]] = None,
    ) -> CompletedRun:
        """Runs a command as `perfscribe run` does, and adds its figures to this test.

        `metrics` holds `NAME[:UNIT[:higher|lower]]=REGEX` texts, or maps the left side to the
        right. `post` holds `KIND:PATH` texts for `post`, with paths from `cwd`. `options` are
        further options of `perfscribe run`, such as `--log`. With `check`, a command that fails
        raises as in `subprocess.run`. `stats` is as for `metric`.
        """
        if isinstance(argv, (str, bytes)) or not argv:
            raise TypeError("argv must be a list of words, such as ['sh', '-c', 'a | b']")
        words = [os.fspath(word) for word in argv]
        chosen = _checked_stats(stats)
        values: dict[str, float] = {}
        if self.enabled:
            if isinstance(metrics, Mapping):
                metrics = [f"{name}={pattern}" for name, pattern in metrics.items()]
            named = {"preset": preset, "repeat": repeat, "warmup": warmup, "timeout": timeout}
            flags = [f"--{key}={value}" for key, value in named.items() if value is not None]
            flags += [f"--metric={rule}" for rule in _as_list(metrics)]
            if chosen is not None:
                flags.append(f"--stats={','.join(chosen)}")
            variables = os.environ if env is None else env
            texts = {os.fsdecode(name): os.fsdecode(value) for name, value in variables.items()}
            self._send("secrets", variables=texts, arguments=[os.fsdecode(word) for word in words])
            result = run_measured(words, [*flags, *options], cwd, env, self._timing)
            values = {one["name"]: _decoded(one["value"]) for one in result.get("metrics", [])}
            self._take_result(result)
        else:
            result = run_plainly(words, timeout, cwd, env)
        code = result.get("return_code", 1)
        for kind, _, path in (request.partition(":") for request in _as_list(post)):
            # A command that failed may have left no logs, and its own failure says more.
            with contextlib.suppress(*[PerfscribeError] if code else []):
                self.post(kind, os.path.join(cwd or "", path))
        if check and result["outcome"] == "timed_out":
            raise subprocess.TimeoutExpired(words, timeout or 0)
        if check and code:
            raise subprocess.CalledProcessError(code, words)
        return CompletedRun(words, code, values)

    def post(self, kind: str, path: Optional[Path] = None) -> None:
        """Adds the findings of a post-processor to this test: `post("vacc", logs)`.

        One text `KIND:PATH` does as well. Raises `PerfscribeError` if no input is usable.
        """
        if path is None:
            kind, _, path = kind.partition(":")
        if kind not in POST_PROCESSORS or not path:
            raise ValueError(f"give one of {', '.join(POST_PROCESSORS)}, and a path")
        self._send("post", input=f"{kind}:{os.path.abspath(path)}")

    def attach(self, path: Path) -> None:
        """Keeps a copy of any file with this test's result, with its secrets masked."""
        if not os.path.isfile(path):
            raise FileNotFoundError(f"there is no file {os.fspath(path)!r} to attach")
        self._send("attach", path=os.path.abspath(path))

    @contextlib.contextmanager
    def profile(self, **options: Any) -> Iterator[Any]:
        """Profiles a block with `torch.profiler.profile(**options)`, and gives that profiler.

        The largest parts become metrics that are never judged, and the trace is attached. To mark
        a step, call the profiler's `step()`. A block that raises is not recorded.
        """
        self._profiles += 1
        self._is_profiling = True
        try:
            with tempfile.TemporaryDirectory(prefix="perfscribe-") as folder:
                with torch_profile(folder if self.enabled else None, options) as profiler:
                    yield profiler
                    _synchronise_cuda()
                # The parts are of the first time that the test has measured.
                self._send_series()
                self.post("profile", folder)
        finally:
            self._is_profiling = False

    @contextlib.contextmanager
    def _timing(self) -> Iterator[None]:
        """A command's time becomes the test's, so the usage must be the command's too."""
        if self._has_failed_command:
            yield
            return
        self._has_timed_command = True
        self._send("begin_timing")
        try:
            yield
        finally:
            self._send("end_timing")

    def _take_result(self, result: dict[str, Any]) -> None:
        metrics = result.get("metrics", [])
        for metric in metrics:
            # A test's second command must not replace the first one's figures.
            name, number = metric["name"], 1
            while metric["name"].lower() in self._names:
                number += 1
                metric["name"] = f"{name}_{number}"
        self._send_metrics(metrics)
        if self._has_failed_command:
            return
        keys = ["command_str", "return_code", "perf_time"]
        if result["outcome"] != "passed":
            keys += ["state", "reason"]
            self._has_failed_command = True
        self._send_fields({key: result[key] for key in keys if key in result})

    def _send_fields(self, fields: dict[str, object]) -> None:
        self._send("update", fields=fields)
        self._ending.update({key: fields[key] for key in ("state", "reason") if key in fields})

    def _objections(self) -> list[str]:
        """Why the test must not pass, although it has raised nothing."""
        return [*describe_state(self._ending), *self._broken_bounds.values()]

    def _add_sample(self, name: str, unit: str, sample: float) -> None:
        series = {"name": name, "unit": unit, "better": "lower", "samples": []}
        self._series.setdefault(name.lower(), series)["samples"].append(sample)

    def _send_series(self) -> None:
        self._series_sent_at = time.monotonic()
        for series in self._series.values():
            self._send_metrics([{**series, "value": statistics.median(series["samples"])}])

    def _send_metrics(self, metrics: list[dict[str, Any]]) -> None:
        self._names.update(metric["name"].lower() for metric in metrics)
        self._send("update", metrics=metrics)

    def _send(self, op: str, **arguments: object) -> dict[str, Any]:
        return self._channel(op, **arguments) if self._channel else {}


def describe_state(ending: Mapping[str, object]) -> list[str]:
    """A line if a result with this `state` and `reason` is not valid."""
    state, reason = ending.get("state"), ending.get("reason")
    if state not in ("failed", "invalid"):
        return []
    return [f"the result is {state}: {reason}" if reason else f"the result is {state}"]


def _broken_bound(metric: Mapping[str, Any]) -> Optional[str]:
    """NaN is within no bound."""
    value, unit = metric["value"], f" {metric['unit']}" if metric["unit"] else ""
    start = f"{metric['name']} is out of bounds: it is {value}{unit}, and must be"
    if "max" in metric and not value <= metric["max"]:
        return f"{start} at most {metric['max']}{unit}"
    if "min" in metric and not value >= metric["min"]:
        return f"{start} at least {metric['min']}{unit}"
    return None


def _checked_stats(stats: Optional[Sequence[str]]) -> Optional[list[str]]:
    if stats is None:
        return None
    chosen = list(_as_list(stats))
    for stat in chosen:
        if not isinstance(stat, str) or not STAT.fullmatch(stat):
            raise ValueError(f"stats takes 'mean' and percentiles such as 'p99', not {stat!r}")
    return chosen


def _decoded(value: Any) -> float:
    """JSON has a number that is not finite as an object with one text."""
    return float(next(iter(value.values())) if isinstance(value, dict) else value)


def _as_list(rules: Sequence[str]) -> Sequence[str]:
    return [rules] if isinstance(rules, str) else rules


def _number(what: str, value: object) -> Number:
    number = as_number(value)
    if number is None:
        raise TypeError(f"{what} must be a number, not {value!r}")
    return number


def _synchronise_cuda() -> None:
    """Never imports torch, and never starts a CUDA context that the test did not."""
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    questions = [getattr(cuda, name, None) for name in ["is_initialized", "is_available"]]
    if cuda is not None and all(ask() for ask in questions if ask):
        cuda.synchronize()
