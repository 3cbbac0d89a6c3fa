"""Which way is good, and whose limit decides."""

import random
from pathlib import Path

import pytest
from realistic import write_csv
from simulated import metric_line
from support import METRICS, METRICS_YAML, SHARED, needs_shared, perfscribe, record, rows
from verdicts import CASES, codes, compared, printed, verdicts

BENCH_OUTPUT = """Request Throughput (req/sec): 10
Total Output Throughput (tokens/sec): 200
Total Token Throughput (tokens/sec): 400
Total Latency (ms): 1000
Per User Output Throughput [w/ ctx] (tps/user): 20
Per GPU Output Throughput (tps/gpu): 200
Average time-per-output-token [TPOT] (ms): {}
"""


def one(folder, value, metric="latency", **fields):
    record(folder, [metric_line("t", value, metric, **fields)])
    return folder


def edited(source, target, **cells):
    return write_csv(target, [row | cells for row in rows(f"{source}/{METRICS}")])


def test_a_run_and_the_baseline_copied_from_it_give_one_direction():
    chance, base, new, stated = random.Random(14), [], [], {}
    for index in range(400):
        fields = {
            "unit": chance.choice([None, "ms", "s", "tok/s", "MiB", "%"]),
            "better": chance.choice([None, "lower", "higher"]),
            "threshold": chance.choice([None, 0, 0.0, -0.0, 0.05, -0.05, 0.2]),
        }
        fields = {key: value for key, value in fields.items() if value is not None}
        metric = chance.choice(["latency", "throughput", "error_rate", "accuracy", "memory", "qps"])
        factor = chance.choice([0.5, 2])
        base.append(metric_line(f"t{index}", 100, metric, **fields))
        new.append(metric_line(f"t{index}", 100 * factor, metric, **fields))
        if "better" in fields:
            is_better = (factor < 1) == (fields["better"] == "lower")
            stated[f"t{index}"] = "improved" if is_better else "regressed"
    record("base", base)
    record("new", new)

    def judged(*sides):
        found = compared(*sides, code=1)["rows"]
        return {row["name"]: (row["better"], row["verdict"]) for row in found}

    of_runs = judged("base", "new")
    assert {name: of_runs[name][1] for name in stated} == stated
    assert {verdict for _, verdict in of_runs.values()} == {"improved", "regressed"}
    for file in [METRICS, METRICS_YAML]:
        assert judged(f"base/{file}", "new") == of_runs
        # In two files of rows, a rate's positive sign may be a default that nobody chose.
        of_rows = judged(f"base/{file}", f"new/{file}")
        assert all(own in (of_runs[name], ("higher", "regressed")) for name, own in of_rows.items())
        assert judged("base", f"new/{file}") == of_runs


def test_a_rate_without_a_direction_gets_the_sign_of_a_rate_and_a_note():
    for folder, value in [("base", 100), ("new", 50)]:
        rule = r"throughput:tok/s=(\d+)"
        perfscribe("run", "-o", folder, "--name", "t", "--metric", rule, "--", "echo", value)
    assert rows(f"base/{METRICS}")[0]["threshold"] == "-0.1"
    for base in ["base", f"base/{METRICS}"]:
        found = verdicts(base, "new", "--only", "throughput", code=1)
        assert found == {"t": "regressed"}
    assert "Higher is assumed to be better for throughput" in printed("base", "new", code=1)


def test_a_zero_that_lost_its_sign_does_not_turn_a_rate_round():
    one("base", 100, "decode", better="higher", threshold=0)
    baseline = edited("base", "base.csv", threshold="0")
    assert verdicts(baseline, one("new", 50, "decode", better="higher"), code=1) == {
        "t": "regressed"
    }


@pytest.mark.parametrize("cells", [{"threshold": "nan"}, {"absolute_threshold": "NaN"}])
def test_a_threshold_that_is_no_number_leaves_it_to_the_limit(cells):
    baseline = edited(one("base", 100), "base.csv", **cells)
    assert "is not a number" in printed(baseline, one("new", 200), code=1)


@pytest.mark.parametrize("value", [50, 200])
def test_a_sign_against_the_stated_direction_warns_and_passes_no_change(value):
    baseline = edited(one("base", 100), "base.csv", threshold="-0.1")
    text = printed(baseline, one("new", value, better="lower"), code=1)
    assert "contradicts the direction of latency" in text
    Path("gate.toml").write_text('[[metric]]\nbetter = "lower"\n')
    compared(baseline, "new", "--config", "gate.toml", code=int(value > 100))


def test_counters_go_by_their_names_or_are_left_open():
    case = CASES / "rate-counter-direction"
    found = verdicts(case / "base.json", case / "new.json", by="metric")
    assert {found[name] for name in ["rate", "Pixels/WallTime", "bytes_per_s"]} == {"improved"}
    for name in ["base.json", "new.json"]:
        Path(name).write_text((case / name).read_text().replace('"rate"', '"nodes"'))
    report = compared("base.json", "new.json", code=1)
    assert (report["rows"][0]["metric"], report["rows"][0]["verdict"]) == ("nodes", "regressed")
    assert "direction_unknown" in codes(report)
    Path("gate.toml").write_text('[[metric]]\nname = "NODES"\nbetter = "higher"\n')
    compared("base.json", "new.json", "--config", "gate.toml")


def test_a_presets_tolerances_are_for_baselines_alone():
    def bench(folder, milliseconds):
        command = ["run", "-o", folder, "--name", "t", "--preset", "trtllm-bench", "--", "cat"]
        perfscribe(*command, input=BENCH_OUTPUT.format(milliseconds))
        return folder

    only = ["--only", "output_token_time"]
    bench("base", 5)
    assert verdicts("base", bench("near", 5.4), *only, code=1) == {"t": "regressed"}
    assert verdicts("base", bench("new", 45), *only, "--limit", "5%", code=1) == {"t": "regressed"}
    for base, options in [("base", ["--thresholds"]), (f"base/{METRICS}", [])]:
        (row,) = compared(base, "new", *only, *options)["rows"]
        assert (row["verdict"], row["evidence"]) == ("unchanged", "thresholds")
        assert "50% or more" in row["notes"][0]


def test_the_limit_comes_from_the_flag_the_config_the_users_threshold_or_the_default():
    for value in [100, 100.2, 99.8, 100.1]:
        one("base", value, threshold=0.2)
    (row,) = compared("base", one("new", 110, threshold=0.2))["rows"]
    assert (row["verdict"], row["evidence"], row["runs"]) == ("unchanged", "runs", [4, 1])
    Path("gate.toml").write_text('limit = "5%"\n')
    compared("base", "new", "--limit", "5%", code=1)
    compared("base", "new", "--config", "gate.toml", code=1)
    compared("base", "new", "--config", "gate.toml", "--limit", "15%")


def test_a_stored_threshold_does_not_make_noise_a_regression():
    for value in [100, 112, 91, 108, 90]:
        one("base", value, threshold=0.05)
    compared("base", one("new", 104, threshold=0.05))
    compared("base", "new", "--thresholds", code=1)


def test_the_older_name_of_the_output_throughput_is_compared_and_updated():
    baseline = edited(one("base", 100, "TOKEN_THROUGHPUT", better="higher"), "base.csv")
    new = one("new", 50, "TOTAL_OUTPUT_THROUGHPUT", better="higher")
    assert verdicts(baseline, new, by="metric", code=1) == {"TOTAL_OUTPUT_THROUGHPUT": "regressed"}
    compared(baseline, new, "--update-baseline")
    assert float(rows(baseline)[0]["perf_metric"]) == 50


@needs_shared
def test_the_public_baselines_main_metric_is_compared():
    path = Path(SHARED, "data/rabbit/base_perf_pytorch.csv")
    row = next(row for row in rows(path) if row["metric_type"] == "TOKEN_THROUGHPUT")
    name = row["perf_case_name"].replace("_metric_token_throughput", "").split("/", 1)[1]
    fields = {"device_subtype": row["device_subtype"]} if row.get("device_subtype") else {}
    half = float(row["perf_metric"]) / 2
    record("new", [metric_line(name, half, "TOTAL_OUTPUT_THROUGHPUT", **fields)])
    worst = compared(path, "new", code=1)["rows"][0]
    assert (worst["metric"], worst["change"]) == ("TOTAL_OUTPUT_THROUGHPUT", -0.5)


def test_a_mean_is_not_compared_with_a_median():
    case = CASES / "nvbench-mean-against-median"
    sides = [case / "base.json", case / "new.json"]
    for base, new in [sides, sides[::-1]]:
        found = [row for row in compared(base, new)["rows"] if row["metric"] == "gpu_time"]
        assert [row["verdict"] for row in found] == ["unchanged"]
        assert "means are compared" in found[0]["notes"][0]
    perfscribe("import", case / "base.json", "-o", "base")
    perfscribe("import", case / "new.json", "-o", "new")
    assert verdicts("base", "new", by="metric")["gpu_time"] == "unchanged"


def test_a_value_that_cannot_be_is_no_improvement():
    values = {"zero": 0, "negative": -5, "endless": float("inf"), "unknown": float("nan")}
    record("base", [metric_line(name, 100, unit="ms") for name in values])
    record("new", [metric_line(name, value, unit="ms") for name, value in values.items()])
    expected = {**dict.fromkeys(values, "inconclusive"), "endless": "regressed"}
    assert verdicts("base", "new", code=1) == expected


def test_a_base_in_another_unit_is_not_shown_in_the_new_one():
    record("base", [metric_line("t", 900, "bandwidth", unit="MB/s")])
    record("new", [metric_line("t", 0.9, "bandwidth", unit="GB/s")])
    (row,) = compared("base", "new")["rows"]
    assert (row["verdict"], row["base"], row["unit"]) == ("unchanged", 0.9, "GB/s")
    record("other", [metric_line("t", 0.9, "bandwidth", unit="req/s")])
    (row,) = compared("base", "other")["rows"]
    assert (row["verdict"], row["base"], row["unit"]) == ("inconclusive", None, "req/s")
    assert "900 in MB/s" in row["notes"][0]
