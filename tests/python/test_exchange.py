"""`perfscribe import` and `export --to`."""

import json
import statistics
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest
from simulated import metric_line, nights
from support import (
    FIXTURES,
    RESULTS,
    SHARED,
    column,
    metrics_of,
    needs_shared,
    perfscribe,
    record,
    results,
)

MADE = FIXTURES / "importers"


def imported(path):
    perfscribe("import", path, "-o", "out")
    perfscribe("validate", "out")
    return {result["perf_case_name"]: result for result in results("out")}


def test_pytest_benchmark():
    path = MADE / "pytest-benchmark-5.3.1-nan.json"
    metrics = metrics_of(imported(path)["test_p.py::test_ok[10-a,b]"])
    data = json.loads(path.read_text())["benchmarks"][0]["stats"]["data"]
    assert [metrics["benchmark_median"][key] for key in ["samples", "value", "unit"]] == [
        data,
        statistics.median(data),
        "s",
    ]
    assert metrics["tok_s"]["value"] == 12.5


def test_junit():
    found = imported(MADE / "pytest-9.2.0-properties.xml")
    assert {name.partition("::")[2]: result["outcome"] for name, result in found.items()} == {
        **dict.fromkeys(["test_ok[10-a,b]", "test_ok[100-object]", "test_die"], "passed"),
        **dict.fromkeys(["test_assert_after", "test_raises", "test_fail_and_teardown"], "failed"),
        **{"test_xfail": "expected_failure", "test_skip": "skipped"},
    }
    metrics = metrics_of(found["test_p.py::test_ok[10-a,b]"])
    assert (metrics["duration"]["value"], metrics["tok_s"]["samples"]) == (0.008, [12.5, 13.5])
    assert [
        "RuntimeError: teardown" in raw for raw in column(Path("out", RESULTS), "raw_result")
    ].count(True) == 1


def test_criterion():
    folder = MADE / "criterion-0.8.2"
    found = imported(folder)
    batches = json.loads((folder / "copy_h2d/vec_u8_/4096/new/sample.json").read_text())
    (name,) = [name for name in found if name.endswith("4096")]
    time, rate = metrics_of(found[name]).values()
    assert len(found) == 3 and "_u8_" not in name
    assert time["samples"] == pytest.approx(
        [t / n / 1e9 for t, n in zip(batches["times"], batches["iters"])]
    )
    assert (rate["unit"], rate["better"], rate["value"]) == (
        "bytes/s",
        "higher",
        pytest.approx(4096 / time["value"], rel=0.01),
    )


def test_google_benchmark():
    found = imported(MADE / "gbench-1.9.5-aggregates-nan.json")
    assert [(name, result["outcome"]) for name, result in found.items()] == [
        *[("A/64/repeats:3", "passed"), ("A/512/repeats:3", "passed"), ("M/manual_time", "passed")],
        *[("E", "failed"), ("S", "skipped"), ("D", "passed")],
    ]
    metrics = metrics_of(found["A/64/repeats:3"])
    assert metrics["real_time"]["samples"] == pytest.approx(
        [9.5787e-8, 1.04460e-7, 7.8995e-8], rel=1e-4
    )
    assert metrics["bytes_per_second"]["better"] == "higher"
    assert metrics_of(found["M/manual_time"])["real_time"]["value"] == 0.002


def test_hyperfine():
    assert (
        metrics_of(imported(MADE / "hyperfine-1.20.0-sticky-memory.json")["true"])["wall_time"][
            "value"
        ]
        == 0.002829466
    )
    failed = imported(MADE / "hyperfine-1.20.0-one-run-failed.json")["named 2"]
    assert (failed["state"], failed["return_code"]) == ("failed", 2)


@pytest.mark.parametrize(
    ("name", "end", "count"),
    [
        ("pytest-9.2.0-properties.xml", b"test_raises", 3),
        ("hyperfine-1.20.0-sticky-memory.json", b"0.00074", 1),
        ("gbench-1.9.5-aggregates-nan.json", b"manual_time", 2),
    ],
)
def test_a_cut_off_file_gives_its_whole_entries(name, end, count):
    Path("cut").write_bytes((MADE / name).read_bytes().partition(end)[0])
    assert "cut off" in perfscribe("import", "cut").stderr
    assert len(results("perf-results")) == count


@pytest.mark.parametrize("spell", [float, str])
@pytest.mark.parametrize("name", ["hyperfine-1.20.0-sticky-memory", "gbench-1.9.5-aggregates-nan"])
def test_numbers_that_another_tool_respelled(name, spell):
    def times(path):
        return [
            (one["outcome"], [m for m in metrics_of(one).values() if m.get("unit") == "s"])
            for one in results(path)
        ]

    path = MADE / f"{name}.json"
    Path("again.json").write_text(
        json.dumps(json.loads(path.read_text(), parse_int=spell, parse_float=spell))
    )
    assert times("again.json") == times(path)


def test_an_unknown_file_is_named_and_the_others_are_imported():
    Path("other.json").write_text('{"a": 1}')
    assert (
        "other.json: it holds no results"
        in perfscribe("import", "other.json", MADE / "criterion-0.8.2", code=2).stderr
    )
    assert len(results("perf-results")) == 3


@needs_shared
def test_every_public_file_imports_and_validates():
    data = Path(SHARED, "data")
    paths = [
        *data.glob("importers/*/*.*"),
        *data.glob("nvbench/*/*.json"),
        data / "importers/criterion",
    ]
    for index, path in enumerate(path for path in paths if path.parent.name != "export"):
        perfscribe("import", path, "-o", index)
        perfscribe("validate", index)
        assert any(metrics_of(result) for result in results(index)), path


@pytest.fixture
def run(out):
    lines = [
        metric_line("a.py::t[<\x1b\n>]", unit="ms", samples=[1, 2, 4]),
        metric_line("rate", 7, "r" * 70, better="higher"),
    ]
    record(
        out,
        [
            *lines,
            metric_line("lost", float("nan")),
            metric_line("broken", 1, state="failed", reason="out of memory"),
        ],
    )
    return out


def test_junit_comes_back_and_holds_a_regression(run):
    perfscribe(
        "export",
        run,
        "--to",
        "junit",
        "-o",
        "junit.xml",
        "--base",
        nights("base", {"a.py::t[<\x1b\n>]": 1}),
    )
    assert [one.get("message") for one in ElementTree.parse("junit.xml").iter("failure")] == [
        "latency regressed from 1 ms to 2 ms (+100.0%)",
        "out of memory",
    ]
    assert metrics_of(results("junit.xml")[1])["r" * 70] == {
        "name": "r" * 70,
        "value": 7,
        "better": "higher",
    }
    assert "propert" not in perfscribe("export", run, "--to", "junit", "--no-properties").stdout


def test_bencher(run):
    exported = json.loads(perfscribe("export", run, "--to", "bencher").stdout)
    assert exported["a.py::t[<\x1b\n>]"] == {
        "latency": {"value": 2e6, "lower_value": 1e6, "upper_value": 4e6}
    }
    assert len(exported) == 2 and [len(name) for name in exported["rate"]] == [64]
    if SHARED:
        jsonschema.validate(
            exported, json.loads(Path(SHARED, "data/importers/export/bmf.schema.json").read_text())
        )


def test_github_benchmark(run):
    perfscribe("export", run, "--to", "github-benchmark", "-o", "site")
    smaller, bigger = (
        json.loads(Path(f"site/custom{way}IsBetter.json").read_text())
        for way in ["Smaller", "Bigger"]
    )
    assert [(one["unit"], one["value"], one["range"]) for one in smaller] == [("ms", 2, "1 to 4")]
    assert [one["value"] for one in bigger] == [7]


def test_an_unknown_time_unit_is_named():
    units = {"a": " MS", "b": "min"}
    entries = [{"name": name, "real_time": 5, "time_unit": unit} for name, unit in units.items()]
    Path("units.json").write_text(json.dumps({"benchmarks": entries}))
    assert results("units.json")[0]["metrics"][0]["value"] == 0.005
    assert 'times in "min" are left out' in perfscribe("show", "units.json").stderr
