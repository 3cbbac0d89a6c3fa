"""The presets on each generation of their benchmarks' reports."""

from pathlib import Path

import pytest
from released_journals import DIRECTORIES
from support import METRICS, metrics_of, perfscribe, record, result_line, results

OLDEST = """\
Token Throughput (tokens/sec):\t1600.5
Request Throughput (req/sec):\t12.5
Total Latency (seconds):\t8.25
"""
OLD_LATENCY = """\
Request Throughput (req/sec):\t\t  12.5
Total Token Throughput (tokens/sec):\t  1600.5
Generation Token Throughput (tokens/sec): 1700
Total Latency (ms):\t\t  8250
Average time-to-first-token (ms): 40
Average inter-token latency (ms): 5
"""
PER_SECOND = """\
Request Throughput (req/sec):                     12.5
Total Output Throughput (tokens/sec):             1600.5
Per User Output Throughput (tokens/sec/user):     25.0
Per GPU Output Throughput (tokens/sec/gpu):       800.0
Total Latency (ms):                               8250.0
"""
SHARES = {"TOTAL_OUTPUT": 1600.5, "PER_USER_OUTPUT": 25, "PER_GPU_OUTPUT": 800}
SERVE = """\
Request throughput (req/s):              2.50
Output token throughput (tok/s):         300.50
Total token throughput (tok/s):          600.50
Mean TTFT (ms):                          11.00
Mean TPOT (ms):                          5.00
"""


def recorded(out: Path, preset: str, report: str, *options: str) -> dict:
    perfscribe("run", "-o", out, "--preset", preset, *options, "--", "cat", input=report)
    return results(out)[-1]


def values(result: dict) -> dict[str, float]:
    metrics = metrics_of(result).items()
    return {name.removesuffix("_THROUGHPUT"): it["value"] for name, it in metrics if name.isupper()}


@pytest.mark.parametrize(
    ("report", "own"),
    [
        (OLDEST, {"TOTAL_OUTPUT": 1600.5}),
        (OLD_LATENCY, {"TOTAL_TOKEN": 1600.5, "FIRST_TOKEN_TIME": 40, "OUTPUT_TOKEN_TIME": 5}),
        (PER_SECOND, SHARES),
        (PER_SECOND + "Total Token Throughput (tokens/sec): 3e3", {**SHARES, "TOTAL_TOKEN": 3000}),
    ],
)
def test_older_reports_of_trtllm_bench(out: Path, report: str, own: dict[str, float]) -> None:
    result = recorded(out, "trtllm-bench", report)
    assert result["state"] == "valid"
    assert values(result) == {"INFERENCE_TIME": 8250, "SEQ": 12.5, **own}


def test_a_report_that_lacks_what_its_release_prints_is_invalid(out: Path) -> None:
    result = recorded(out, "trtllm-bench", PER_SECOND.replace("Per User", "Each User"))
    assert result["reason"] == "metric PER_USER_OUTPUT_THROUGHPUT never matched"


@pytest.mark.parametrize("label", ["Total token", "Total Token"])
def test_either_case_of_the_total_throughput(out: Path, label: str) -> None:
    result = recorded(out, "trtllm-serve", SERVE.replace("Total token", label))
    assert (result["state"], values(result)["TOTAL_TOKEN"]) == ("valid", 600.5)


@pytest.mark.parametrize(
    ("preset", "report", "metric"),
    [
        ("trtllm-serve", SERVE.replace("300.50", "0.00"), "TOTAL_OUTPUT_THROUGHPUT is 0"),
        ("trtllm-serve", SERVE.replace("11.00", "0.00"), "FIRST_TOKEN_TIME is 0"),
        ("trtllm-serve", SERVE.replace("11.00", "nan"), 'FIRST_TOKEN_TIME matched "nan"'),
        ("trtllm-serve", SERVE.replace(" 5.00", " -5.00"), "OUTPUT_TOKEN_TIME is -5"),
        ("trtllm-bench", PER_SECOND.replace("1600.5", "0.0"), "TOTAL_OUTPUT_THROUGHPUT is 0"),
    ],
)
def test_a_run_that_measured_nothing(out: Path, preset: str, report: str, metric: str) -> None:
    result = recorded(out, preset, report)
    assert result["state"] == "invalid"
    assert metric in result["reason"]
    assert not (out / METRICS).exists()


def test_the_zeros_of_a_healthy_run(out: Path) -> None:
    result = recorded(out, "trtllm-serve", SERVE.replace("2.50", "0.00").replace(" 5.00", " 0.00"))
    assert (result["state"], values(result)["SEQ"]) == ("valid", 0)
    assert "OUTPUT_TOKEN_TIME" not in values(result)


def from_preset(result: dict) -> dict:
    """For each metric with thresholds, whether a preset set the relative and the absolute one."""
    return {
        name: ("threshold_from_preset" in metric, "absolute_threshold_from_preset" in metric)
        for name, metric in metrics_of(result).items()
        if "threshold" in metric
    }


def test_a_threshold_says_who_set_it_also_in_a_released_journal(out: Path) -> None:
    expected = {
        "SEQ_THROUGHPUT": (False, True),
        "TOTAL_OUTPUT_THROUGHPUT": (True, True),
        "TOTAL_TOKEN_THROUGHPUT": (True, True),
        "FIRST_TOKEN_TIME": (False, False),
        "OUTPUT_TOKEN_TIME": (True, True),
    }
    options = ["--threshold=seq_throughput=0.1", "--threshold=FIRST_TOKEN_TIME=0.2,50"]
    assert from_preset(recorded(out, "trtllm-serve", SERVE, *options)) == expected
    assert from_preset(results(DIRECTORIES / "preset")[0]) == expected


@pytest.mark.parametrize("name", ["decode_time", "DECODE_TIME"])
def test_the_users_threshold_counts_whatever_the_name(name: str) -> None:
    for side, values in [("base", [100, 101, 100, 99, 100]), ("new", [140])]:
        for value in values:
            metric = {"name": name, "value": value, "threshold": 0.1, "absolute_threshold": 50}
            record(side, [result_line("t", metrics=[metric])])
    assert from_preset(results("new")[0]) == {name: (False, False)}
    perfscribe("compare", "--base", "base", "--new", "new", code=0)
