"""Metrics from tests that know nothing of perfscribe."""

from collections.abc import Iterator
from typing import Any

import pytest

from ._values import as_number

Metric = dict[str, Any]


def metrics_of(item: pytest.Item, first_property: int) -> Iterator[Metric]:
    yield from _properties(item.user_properties[first_property:])
    yield from _benchmark(item)


def _properties(properties: list[tuple[str, object]]) -> Iterator[Metric]:
    """A property that is recorded more than once gives its last value, with all as samples."""
    values: dict[str, list[object]] = {}
    for name, value in properties:
        number = as_number(value)
        if number is not None:
            values.setdefault(str(name), []).append(number)
    for name, samples in values.items():
        yield {"name": name, "value": samples[-1], "samples": samples if len(samples) > 1 else []}


def _benchmark(item: pytest.Item) -> Iterator[Metric]:
    fixture = (getattr(item, "funcargs", None) or {}).get("benchmark")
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


def keep_benchmarks_on(config: pytest.Config) -> None:
    """pytest-benchmark switches itself off in xdist's workers, having nowhere to put results."""
    session = getattr(config, "_benchmarksession", None)
    if session is not None:
        options = config.option
        session.disabled = options.benchmark_disable and not options.benchmark_enable
