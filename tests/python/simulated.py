"""Runs whose noise is known."""

import numpy
from support import record


def metric_line(name, value=None, metric="latency", **fields):
    own = {
        key: fields.pop(key) for key in ["unit", "better", "samples", "threshold"] if key in fields
    }
    value = numpy.median(own["samples"]) if value is None else value
    metrics = [{"name": metric, "value": value, **own}]
    return {"result": {"perf_case_name": name, "state": "valid", "metrics": metrics, **fields}}


def nights(folder, *runs):
    """Records one run for each mapping of names to values."""
    for run in runs:
        record(folder, [metric_line(name, value) for name, value in run.items()])
    return folder
