"""`perfscribe compare`."""

import json
import random
from pathlib import Path

import numpy
import pytest
from realistic import write_csv
from scipy import stats
from simulated import metric_line, nights
from suites import run_pytest, write_suite
from support import METRICS, SHARED, needs_shared, perfscribe, record, rows
from verdicts import compared, verdicts


def test_each_verdict_worst_first():
    wobble = [1.0, 1.01, 0.99, 1.005, 0.995]
    nights(
        "base",
        *[
            {"slow": n, "fast": n, "same": n, "gone": n, "noisy": n**12, "broken": n}
            for n in wobble
        ],
    )
    record(
        "new",
        [
            *map(metric_line, ["slow", "fast", "same", "noisy", "added"], [1.2, 0.8, 1.02, 1.1, 1]),
            metric_line("broken", 1, state="failed"),
        ],
    )
    assert list(verdicts("base", "new", code=1).items()) == [
        *[
            ("broken", "regressed"),
            ("slow", "regressed"),
            ("noisy", "inconclusive"),
            ("gone", "missing"),
        ],
        *[("fast", "improved"), ("added", "new"), ("same", "unchanged")],
    ]
    printed = perfscribe("compare", "--base", "base", "--new", "new", code=1).stdout
    assert "+20.0%" in printed and "runs a side would settle it" in printed
    assert "Does not pass: 1 failed, 1 regression (7 tests" in printed


def test_what_fails_by_option_and_nothing_in_common():
    nights("base", *[{"noisy": n, "gone": 1} for n in [1, 1.2, 0.8]])
    nights("new", {"noisy": 1.1})
    for options, code in [
        ([], 0),
        (["--fail-on", "missing"], 1),
        (["--fail-on", "inconclusive"], 1),
    ]:
        assert compared("base", "new", *options, code=code)["passed"] == (code == 0)
    assert (
        "in common"
        in perfscribe(
            "compare", "--base", "base", "--new", nights("other", {"x": 1}), code=2
        ).stderr
    )


@pytest.mark.parametrize("counts", [(5, 5), (9, 1), (1, 3)])
def test_runs_are_judged_as_scipy_does(counts):
    chance = numpy.random.default_rng(1)
    base, new = (
        chance.lognormal(numpy.linspace(0, shift, 30), 0.03, (count, 30))
        for count, shift in zip(counts, [0, 0.2])
    )
    nights("base", *[{f"t{n}": value for n, value in enumerate(run)} for run in base])
    folders = [
        nights(f"new{index}", {f"t{n}": value for n, value in enumerate(run)})
        for index, run in enumerate(new)
    ]
    found = json.loads(
        perfscribe("compare", "--base", "base", "--new", *folders, "--json", code=None).stdout
    )["rows"]
    found.sort(key=lambda row: int(row["name"][1:]))
    test = stats.ttest_ind(numpy.log(new), numpy.log(base), alternative="greater")
    interval = stats.ttest_ind(numpy.log(new), numpy.log(base)).confidence_interval()
    assert [row["p_value"] for row in found] == pytest.approx(test.pvalue, rel=1e-6)
    assert [row["q_value"] for row in found] == pytest.approx(
        stats.false_discovery_control(test.pvalue), rel=1e-6
    )
    assert numpy.array([row["interval"] for row in found]) == pytest.approx(
        numpy.expm1(interval).T, abs=1e-6
    )


def test_one_run_a_side_goes_by_size_and_samples_and_says_so():
    chance = numpy.random.default_rng(2)
    before, after = ([*chance.lognormal(shift, 0.03, 19), 9.0] for shift in [0, 0.1])
    record(
        "base",
        [
            metric_line("sampled", samples=before),
            metric_line("bare", 1),
            metric_line("wild", samples=[1, 2, 3, 4]),
        ],
    )
    record(
        "new",
        [
            metric_line("sampled", samples=after),
            metric_line("bare", 1.05),
            metric_line("wild", samples=[1, 3, 3, 4]),
        ],
    )
    report = compared("base", "new", code=1)
    found = {row["name"]: row for row in report["rows"]}
    assert [found[name]["verdict"] for name in ["sampled", "bare", "wild"]] == [
        "regressed",
        "regressed",
        "inconclusive",
    ]
    yuen = stats.ttest_ind(
        numpy.log(after), numpy.log(before), equal_var=False, trim=0.2, alternative="greater"
    )
    assert found["sampled"]["p_value"] == pytest.approx(yuen.pvalue, rel=1e-6)
    assert "thin" in report["notes"][0]


def test_one_directory_gives_its_latest_as_new_and_a_bad_night_hides_nothing():
    chance = random.Random(3)
    nights("all", {"t": 5}, *[{"t": chance.gauss(1, 0.01)} for _ in range(11)], {"t": 1.1})
    (row,) = compared("all", "all", code=1)["rows"]
    assert (row["runs"], row["notes"]) == ([12, 1], ["1 outlying run of the base left out"])


def test_a_series_of_commands_is_one_suite_and_a_gross_change_needs_few_runs():
    others = {f"t{n}": 1 for n in range(200)}
    nights("base", {"a": 1.0} | others, {"a": 1.02} | {name: 1.01 for name in others})
    nights("new", {"a": 1}, {"a": 2}, others)
    assert [
        name for name, verdict in verdicts("base", "new", code=1).items() if verdict == "regressed"
    ] == ["a"]


def test_directions_units_zeros_and_the_config():
    for folder, values in [
        ("base", [100, 1, 1, 1, 0, 1]),
        ("new", [90, 1010, 1.1, 2, 3, float("nan")]),
    ]:
        rate, time, loose, ignored, zero, lost = values
        lines = [
            metric_line("rate", rate, unit="tok/s"),
            metric_line("time", time, unit="s" if time == 1 else "ms"),
        ]
        record(
            folder,
            [
                *lines,
                metric_line("loose[a]", loose),
                metric_line("ignored", ignored, "Peak"),
                metric_line("zero", zero),
                metric_line("lost", lost),
            ],
        )
    Path("gate.toml").write_text(
        '[[metric]]\ntest = "loose[*]"\nlimit = "20%"\n[[metric]]\nname = "peak"\nignore = true\n'
    )
    assert verdicts("base", "new", "--config", "gate.toml", code=1) == {
        "rate": "regressed",
        "time": "unchanged",
        "loose[a]": "unchanged",
        "zero": "regressed",
        "lost": "inconclusive",
    }
    Path("gate.toml").write_text("\nlimit = 5\n")
    assert (
        "line 2: write a share"
        in perfscribe(
            "compare", "--base", "base", "--new", "new", "--config", "gate.toml", code=2
        ).stderr
    )


def baseline_row(label, value, threshold, absolute=0, kind="TIME", subtype="", stage="H100-1"):
    name = f"test_perf_metric_{kind.lower()}[{label}]"
    fields = {
        "threshold": threshold,
        "absolute_threshold": absolute,
        "metric_type": kind,
        "perf_metric": value,
        "device_subtype": subtype,
    }
    return {
        "network_name": label,
        "perf_case_name": f"{stage}/perf/t.py::{name}",
        "test_name": name,
        **fields,
    }


def test_a_baseline_is_judged_by_upstreams_formula_and_updated_in_place():
    cases = {
        "a,b": (111, [0.1], "unchanged"),
        "b": (111.2, [0.1], "regressed"),
        "c": (91, ["0.10"], "unchanged"),
        "d": (90.5, [0.1], "improved"),
        "e": (80, [-0.1], "regressed"),
        "f": (160, [0.1, 50], "unchanged"),
        "g": (900, [0.1, 0, "BUILD_TIME"], "unchanged"),
        "h": (101, ["", ""], "unchanged"),
    }
    table = [baseline_row(label, 100, *cells) for label, (_, cells, _) in cases.items()]
    table += [
        baseline_row("i", value, 0.1, subtype=subtype)
        for value, subtype in [(50, "B200"), (100, "H100")]
    ]
    write_csv("base.csv", table, lineterminator="\n")
    cases["i"] = (100, [], "unchanged")
    lines = [
        metric_line(
            f"perf/t.py::test_perf[{label}]",
            value,
            "BUILD_TIME" if label == "g" else "TIME",
            device_subtype="H100",
        )
        for label, (value, *_) in cases.items()
    ]
    record("new", lines)
    record("prefixed", lines, "--test-prefix", "H100-1")
    expected = {f"perf/t.py::test_perf[{label}]": verdict for label, (*_, verdict) in cases.items()}
    assert (
        verdicts("base.csv", "new", code=1)
        == verdicts("base.csv", f"prefixed/{METRICS}", code=1)
        == expected
    )
    before = Path("base.csv").read_text().splitlines()
    compared("base.csv", "new", "--update-baseline")
    changed = [
        (old, new)
        for old, new in zip(before, Path("base.csv").read_text().splitlines())
        if old != new
    ]
    assert [new for _, new in changed] == [
        old.replace(",100,", f",{value},") for (old, _), value in zip(changed, [111.2, 90.5, 80.0])
    ]
    assert set(verdicts("base.csv", "new").values()) == {"unchanged"}


@needs_shared
def test_a_public_baseline_and_nvbenchs_rerun():
    path = Path(SHARED, "data/rabbit/base_perf_pytorch.csv")
    slower = [
        row
        | {
            "perf_metric": float(row["perf_metric"])
            * (2 if row["metric_type"] == "INFERENCE_TIME" else 1)
        }
        for row in rows(path)
    ]
    assert {
        row["metric"]
        for row in compared(path, write_csv("new.csv", slower), code=1)["rows"]
        if row["verdict"] != "unchanged"
    } == {"INFERENCE_TIME"}
    base, rerun = (
        Path(SHARED, f"data/nvbench/g2_2022-01/test_{name}.json") for name in ["ref", "cmp"]
    )
    assert set(verdicts(base, rerun).values()) == {"unchanged"}

    def slow(node):
        if node.get("tag", "").endswith("/mean"):
            node["data"][0]["value"] = str(1.5 * float(node["data"][0]["value"]))
        return node

    Path("slow.json").write_text(json.dumps(json.loads(rerun.read_text(), object_hook=slow)))
    slower = verdicts(base, "slow.json", "--only", "*_time", code=1)
    assert set(slower.values()) == {"regressed"}


def test_differences_between_the_machines_are_told():
    for folder, gpu, driver, clock, reasons in [
        ("base", "A100", "550", 1410, 0),
        ("new", "H100", "570", 1980, 4),
    ]:
        session = {"nvidia_driver_version": driver, "gpu_properties": {"device_product_name": gpu}}
        record(
            folder,
            [
                {"session": session},
                metric_line("t", 1, sm_clk=clock)
                | {"gpu_samples": [{"gpu_id": 0, "throttle_reasons": reasons}]},
            ],
        )
    printed = perfscribe("compare", "--base", "base", "--new", "new").stdout
    assert all(
        text in printed
        for text in [
            "GPU: A100 in the base, H100",
            "driver: 550",
            "1410 and 1980 MHz",
            "new throttled (power_cap)",
        ]
    )


def test_markdown_is_capped_and_keeps_names_text():
    names = ["a|b <img> `c` @d\n[e](f)", *(f"t{n}" for n in range(3000))]
    nights("base", dict.fromkeys(names, 1))
    nights("new", dict.fromkeys(names, 2) | {names[0]: 3})
    text = perfscribe("compare", "--base", "base", "--new", "new", "--markdown", code=1).stdout
    assert len(text.encode()) < 65_000 and text.rstrip().endswith("more rows.")
    assert "| regressed | a\\|b &lt;img> \\`c\\` @\u200bd\\\\n\\[e\\](f) | latency |" in text


def test_the_plugin_gates_a_run(out):
    write_suite("def test_t(perfscribe): perfscribe.metric('latency', float(os.environ['VALUE']))")
    run_pytest("--perfscribe", "base", env={"VALUE": "1"})
    gate = ["--perfscribe", out, "--perfscribe-base", "base"]
    assert "the gate passed" in run_pytest(*gate, env={"VALUE": "1.01"})
    assert "+20.0%" in run_pytest(*gate, "-n2", env={"VALUE": "1.2"}, code=1)
    run_pytest(*gate, "--perfscribe-limit", "30%", env={"VALUE": "1.2"})
    assert "does not exist" in run_pytest("--perfscribe", out, "--perfscribe-base=absent", code=4)
    assert "needs --perfscribe" in run_pytest("--perfscribe-base=base", code=4)


@pytest.mark.parametrize(("other", "written"), [("100.5", "200.1250"), ("100,5", "200,1250")])
def test_an_update_follows_the_files_decimal_mark_and_its_last_row(other, written):
    table = [baseline_row("a", 200, 0), baseline_row("b", other, 0), baseline_row("a", 100, 0)]
    write_csv("base.csv", table, delimiter=";")
    record("new", [metric_line("perf/t.py::test_perf[a]", 200.125, "TIME")])
    compared("base.csv", "new", "--update-baseline")
    assert [line.split(";")[6] for line in Path("base.csv").read_text().splitlines()[1:]] == [
        "200",
        other,
        written,
    ]
    assert compared("base.csv", "new")["rows"][-1]["change"] == 0


def write_benchmark(path, seconds):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(
        json.dumps({"benchmarks": [{"fullname": "t.py::t", "stats": {"median": seconds}}]})
    )


def test_two_harnesses_make_one_run_and_a_timers_tick_is_no_regression():
    for folder, seconds in [("base", 1), ("new", 2)]:
        write_benchmark(f"{folder}/benchmark.json", seconds)
        Path(f"{folder}/junit.xml").write_text(
            f'<testsuite name="pytest">'
            f'<testcase classname="t" name="t" time="0.00{seconds}"/></testsuite>'
        )
    assert [(row["metric"], row["verdict"]) for row in compared("base", "new", code=1)["rows"]] == [
        ("benchmark_median", "regressed"),
        ("duration", "unchanged"),
    ]


def test_older_results_never_stand_in_for_the_latest():
    for path, seconds in [("base.json", 1), ("new/run-9.json", 1), ("new/run-10.json", 2)]:
        write_benchmark(path, seconds)
    compared("base.json", "new", code=1)
    Path("new/run-10.json").write_text("")
    assert (
        "run-10.json" in perfscribe("compare", "--base", "base.json", "--new", "new", code=2).stderr
    )
    nights("base", {"a": 1, "b": 1})
    nights("nights", {"a": 1, "b": 1}, {"b": 1})
    for new in ["nights", f"nights/{METRICS}"]:
        assert "1 earlier run" in " ".join(
            compared("base", new, "--fail-on", "missing", code=1)["notes"]
        )
    record("nights", [{"session": {}}])
    perfscribe("compare", "--base", "base", "--new", "nights", code=2)
