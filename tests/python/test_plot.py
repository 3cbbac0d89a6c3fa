"""`perfscribe plot`."""

from pathlib import Path

import pytest
from browser import HOSTILE, assert_labels_are_clear
from histories import levels, series, table
from simulated import metric_line
from support import perfscribe, record, warnings_in


@pytest.fixture
def sweep(out):
    lines = [
        metric_line(
            f"gemm[{dtype}-{size}]",
            size * rate,
            "throughput",
            unit="tok/s",
            parameters={"dtype": dtype, "batch_size": size},
        )
        for dtype, rate in [("fp8", 20), (HOSTILE[:20], 10)]
        for size in [1, 8, 64]
    ]
    record(out, lines)
    return out


def plot(path, x, y, *options, output="plot.svg", code=0):
    return perfscribe("plot", path, "--x", x, "--y", y, *options, "-o", output, code=code)


@pytest.mark.parametrize(("options", "axis"), [([], "tok/s"), (["--log"], "tok/s, log scale")])
def test_a_metric_against_a_parameter(sweep, options, axis):
    plot(sweep, "batch_size", "throughput", "--series", "dtype", *options)
    labels = set(assert_labels_are_clear("plot.svg"))
    assert {"1", "8", "64", f"throughput ({axis})", "dtype=fp8", f"dtype={HOSTILE[:20]}"} < labels


def test_a_png(sweep):
    plot(sweep, "batch_size", "throughput", output="plot.png")
    assert Path("plot.png").read_bytes().startswith(b"\x89PNG")


def test_against_time_with_a_line_for_each_machine():
    rows = table(*(series("t", levels((5, 20), (6, 20)), machine=it) for it in ["A100", "H100"]))
    plot(rows, "time", "latency")
    labels = assert_labels_are_clear("plot.svg")
    assert {"A100", "H100", "latency (ms)"} < set(labels)
    assert any("Jan" in label for label in labels)


def test_a_dashed_line_is_called_what_it_marks():
    software = {"software": lambda day: f'{{"torch": "2.{12 + (day >= 10)}"}}'}
    plot(table(series("t", levels((5, 20)), **software)), "time", "latency")
    drawn = Path("plot.svg").read_text()
    assert "besides the code: torch changed from 2.12 to 2.13." in drawn
    assert "driver" not in drawn


def test_a_number_in_the_name_is_a_parameter_and_a_failed_test_is_a_cross():
    tests = {"t[bs:1]": [1, 1], "t[bs:2]": [2, 2], "t[bs:4]": [4, "failed"], "t[bs:8]": ["failed"]}
    done = plot(table(*(series(*test) for test in tests.items())), "bs", "latency")
    never, lately = warnings_in(done)
    assert never.endswith("they failed and have no latency: t[bs:8]")
    assert lately.endswith("the latest run gave no value: t[bs:4]")
    drawn = Path("plot.svg").read_text()
    assert "bs=4: failed" in drawn and "bs=8: failed" in drawn


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["dtype", "throughput"], "--x takes: time, batch_size"),
        (["batch_size", "speed"], "the metrics are: throughput"),
        (["batch_size", "throughput", "--series", "kind"], "dtype"),
        (["time", "throughput", "--test", "conv*"], "the tests are: gemm"),
    ],
)
def test_a_wrong_choice_says_what_there_is(sweep, arguments, message):
    assert message in plot(sweep, *arguments, code=2).stderr
    assert not Path("plot.svg").exists()
