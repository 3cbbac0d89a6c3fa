"""What a test calls."""

import contextlib
import math
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Optional, Protocol, SupportsFloat, Union

from ._client import PerfscribeError
from ._command import Environment, Path, run_measured, run_plainly
from ._fields import encode_fields
from ._values import Number, as_number

BLOCKS_SAVED_AT_ONCE = 100
POST_PROCESSORS = ("iterlog", "vacc", "otf2", "nvbench")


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
    ) -> None:
        """Records a metric in the place of any of that name, by default as its samples' median.

        `part_of` names the metric that it is a piece of. A part never fails a gate.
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
        metric = {"name": name, "value": _number(name, value), "unit": unit, "better": better}
        limits = {"threshold": threshold, "absolute_threshold": absolute_threshold}
        metric.update({key: _number(key, to) for key, to in limits.items() if to is not None})
        self._series.pop(name.lower(), None)
        self._send_metrics([{**metric, "samples": each, "part_of": part_of}])

    def set(self, **fields: object) -> None:
        """Sets RABBIT fields, such as `network_name`; columns of your own go in `extra={...}`."""
        self._send("update", fields=encode_fields(fields))

    @contextlib.contextmanager
    def measure(self, name: str) -> Iterator[Measurement]:
        """Times a block as `name` in seconds, and with GPUs as `name_energy` in joules.

        Blocks of one name become the samples of one metric. A block that raises is not recorded.
        Energy takes a second to measure, so shorter blocks give one sample, their mean, for each
        second that they add up to without a pause.
        """
        if not isinstance(name, str) or not name:
            raise ValueError(f"a block needs a name, not {name!r}")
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
            failed = math.isnan(found.seconds)
            found.joules = self._send("end_block", block=block, failed=failed).get("energy__J")
        self._add_sample(name, "s", found.seconds)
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
    ) -> "subprocess.CompletedProcess[str]":
        """Runs a command as `perfscribe run` does, and adds its figures to this test.

        `metrics` holds `NAME[:UNIT[:higher|lower]]=REGEX` texts, or maps the left side to the
        right. `post` holds `KIND:PATH` texts for `post`, with paths from `cwd`. `options` are
        further options of `perfscribe run`, such as `--log`. With `check`, a command that fails
        raises as in `subprocess.run`.
        """
        if isinstance(argv, (str, bytes)) or not argv:
            raise TypeError("argv must be a list of words, such as ['sh', '-c', 'a | b']")
        words = [os.fspath(word) for word in argv]
        if self.enabled:
            if isinstance(metrics, Mapping):
                metrics = [f"{name}={pattern}" for name, pattern in metrics.items()]
            named = {"preset": preset, "repeat": repeat, "warmup": warmup, "timeout": timeout}
            flags = [f"--{key}={value}" for key, value in named.items() if value is not None]
            flags += [f"--metric={rule}" for rule in _as_list(metrics)]
            variables = os.environ if env is None else env
            texts = {os.fsdecode(name): os.fsdecode(value) for name, value in variables.items()}
            self._send("secrets", variables=texts, arguments=[os.fsdecode(word) for word in words])
            result = run_measured(words, [*flags, *options], cwd, env, self._timing)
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
        return subprocess.CompletedProcess(words, code)

    def post(self, kind: str, path: Optional[Path] = None) -> None:
        """Adds the findings of a post-processor to this test: `post("vacc", logs)`.

        One text `KIND:PATH` does as well. Raises `PerfscribeError` if no input is usable.
        """
        if path is None:
            kind, _, path = kind.partition(":")
        if kind not in POST_PROCESSORS or not path:
            raise ValueError(f"give one of {', '.join(POST_PROCESSORS)}, and a path")
        self._send("post", input=f"{kind}:{os.path.abspath(path)}")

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
        self._send("update", fields={key: result[key] for key in keys if key in result})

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
