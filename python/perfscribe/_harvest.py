"""Metrics from tests that know nothing of perfscribe."""

from collections.abc import Iterator
from typing import Any

import pytest

from ._values import as_number

Metric = dict[str, Any]


class Harvest:
    """What one attempt at a test has measured. Make it before the attempt starts."""

    def __init__(self, item: pytest.Item) -> None:
        self._item = item
        # A test that is run again still has the properties of its earlier attempts.
        is_rerun = getattr(item, "execution_count", 1) > 1
        self._first_property = len(item.user_properties) if is_rerun else 0
        self._codspeed = _codspeed_plugin(item.config)
        self._first_codspeed = len(_benchmarks_of(self._codspeed))

    def is_empty(self) -> bool:
        """A quick way to tell that there are no metrics, as with most tests."""
        fixtures = getattr(self._item, "funcargs", None) or ()
        return not (self._item.user_properties or self._codspeed or "benchmark" in fixtures)

    def metrics(self) -> Iterator[Metric]:
        yield from _properties(self._item.user_properties[self._first_property :])
        fixtures = getattr(self._item, "funcargs", None) or {}
        fixture = fixtures.get("benchmark", fixtures.get("codspeed_benchmark"))
        measured = _benchmarks_of(self._codspeed)[self._first_codspeed :]
        times = list(_codspeed(measured[-1].stats) if measured else _benchmark(fixture))
        if times:
            yield from _properties(list(getattr(fixture, "extra_info", {}).items()))
            yield from times


def _properties(properties: list[tuple[str, object]]) -> Iterator[Metric]:
    """A property that is recorded more than once gives its last value, with all as samples."""
    values: dict[str, list[object]] = {}
    for name, value in properties:
        number = as_number(value)
        if number is not None:
            values.setdefault(str(name), []).append(number)
    for name, samples in values.items():
        yield {"name": name, "value": samples[-1], "samples": samples if len(samples) > 1 else []}


def _benchmark(fixture: object) -> Iterator[Metric]:
    if not type(fixture).__module__.startswith("pytest_benchmark"):
        return
    stats = getattr(getattr(fixture, "stats", None), "stats", None)
    if not stats:
        return
    for name in ["median", "mean", "min", "max", "stddev"]:
        samples = list(stats.data) if name == "median" else []
        metric = {"name": f"benchmark_{name}", "value": getattr(stats, name), "samples": samples}
        yield {**metric, "unit": "s", "better": "lower"}
    yield {"name": "benchmark_ops", "value": stats.ops, "unit": "1/s", "better": "higher"}


def _codspeed_plugin(config: pytest.Config) -> Any:
    plugin = config.pluginmanager.get_plugin("codspeed_plugin")
    return plugin if getattr(plugin, "is_codspeed_enabled", False) else None


def _benchmarks_of(codspeed: Any) -> list[Any]:
    """All that pytest-codspeed has timed in this process."""
    return getattr(getattr(codspeed, "instrument", None), "benchmarks", [])


def _codspeed(stats: Any) -> Iterator[Metric]:
    for name in ["median", "mean", "min", "max", "stddev"]:
        nanoseconds = getattr(stats, "stdev_ns" if name == "stddev" else f"{name}_ns")
        metric = {"name": f"benchmark_{name}", "value": nanoseconds / 1e9}
        yield {**metric, "unit": "s", "better": "lower"}


def codspeed_warnings(config: pytest.Config) -> list[str]:
    plugin = _codspeed_plugin(config)
    if plugin is None or hasattr(getattr(plugin, "instrument", None), "benchmarks"):
        return []
    return ["pytest-codspeed gives no times in this mode; use --codspeed-mode walltime"]


def keep_benchmarks_on(config: pytest.Config) -> None:
    """pytest-benchmark switches itself off in xdist's workers, having nowhere to put results."""
    session = getattr(config, "_benchmarksession", None)
    if session is not None:
        options = config.option
        session.disabled = options.benchmark_disable and not options.benchmark_enable
