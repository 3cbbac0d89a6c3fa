"""`perfscribe validate`."""

import json
from pathlib import Path

import pytest
import realistic
from realistic import metric_rows, sample, write_csv
from support import (
    METRICS,
    METRICS_YAML,
    RESULTS,
    RESULTS_YAML,
    SAMPLES,
    perfscribe,
    record,
    result_line,
)


def errors(path, code=1):
    report = json.loads(perfscribe("validate", path, "--json", code=code).stdout)
    assert report["valid"] == (code == 0)
    return [finding for finding in report["findings"] if finding["severity"] == "error"]


def replace(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new, 1))


def test_our_own_run_is_strictly_valid(out, sim):
    perfscribe("run", "-o", out, "--", "sleep", "0.3", env=sim)
    perfscribe("run", "-o", out, "--", "false", env=sim, code=1)
    assert "0 errors, 0 warnings" in perfscribe("validate", "--strict", out).stdout


def test_a_real_run_of_the_exporter_has_warnings_only(out):
    assert errors(realistic.write_run(out), code=0) == []
    assert "all 16 properties" in perfscribe("validate", "--strict", out, code=1).stdout


def test_a_finding_names_its_place_and_folds_its_repeats():
    write_csv(SAMPLES, [sample(n) | {"gpu_utilization__pct": 98 + n} for n in range(9)])
    assert errors(SAMPLES) == [
        {
            "severity": "error",
            "file": SAMPLES,
            "line": 5,
            "column": "gpu_utilization__pct",
            "found": "101",
            "expected": "a number from 0 to 100",
            "count": 6,
            "last_line": 10,
        }
    ]


def test_a_missing_sample_column_is_an_error():
    write_csv(SAMPLES, [{key: cell for key, cell in sample(0).items() if key != "perf_state"}])
    assert [error["column"] for error in errors(SAMPLES)] == ["perf_state"]


def test_an_end_before_the_start():
    write_csv(METRICS, [metric_rows()[0] | {"end_timestamp": "2026-03-14 08:59:59"}])
    assert [(error["line"], error["column"]) for error in errors(METRICS)] == [(2, "end_timestamp")]


@pytest.mark.parametrize("name", [METRICS, SAMPLES, METRICS_YAML])
def test_a_torn_end(out, name):
    path = realistic.write_run(out) / name
    path.write_bytes(path.read_bytes()[:-45])
    assert ["killed" in error["expected"] for error in errors(path)] == [True]


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        (METRICS, b",1.5,", b",1.6,"),
        (METRICS_YAML, b"perf_metric: 1.5", b"perf_metric: 1.6"),
        (RESULTS, b"valid", b"failed"),
        (SAMPLES, b",2,\r", b",7,\r"),
        (RESULTS_YAML, b"power_draw__W: 2", b"power_draw__W: 7"),
    ],
)
def test_a_view_that_differs_from_the_journal(out, name, old, new):
    record(out, [result_line("a", samples=3), result_line("b")])
    assert errors(out, code=0) == []
    replace(out / name, old, new)
    assert [Path(error["file"]).name for error in errors(out)] == [name]


def test_a_view_that_is_missing(out):
    record(out, [result_line("a")])
    (out / METRICS).unlink()
    assert [error["found"] for error in errors(out)] == ["no such file"]


def test_views_that_differ_without_a_journal(out):
    replace(realistic.write_run(out) / METRICS, b"9820.25", b"9000")
    assert [(error["line"], error["column"]) for error in errors(out)] == [(3, "perf_metric")]


def test_the_input_of_record():
    Path("in.jsonl").write_text(
        '{"result": {"perf_case_name": "a"}}\n{"result": {"perf_tim": 1}}\n'
    )
    assert [error["line"] for error in errors("in.jsonl")] == [2]


def test_annotations_keep_a_files_text_inert():
    write_csv("a,b.csv", [sample(0) | {"perf_state": "%0A\n::error::x ##[y]"}])
    done = perfscribe("validate", "a,b.csv", env={"GITHUB_ACTIONS": "true"}, code=1)
    (command,) = [line for line in done.stdout.splitlines() if line.startswith("::")]
    assert command.startswith("::error file=a%2Cb.csv,line=2,") and "%250A" in command


def test_nothing_to_check_is_bad_usage():
    assert "no RABBIT file" in perfscribe("validate", ".", code=2).stderr
    assert "check the path" in perfscribe("validate", "absent", code=2).stderr


BOMB = "".join(f"    l{n + 1}: &l{n + 1} [{f'*l{n}, ' * 9}*l{n}]\n" for n in range(30))
ENTRY = "t:\n  test_description:\n    perf_case_name: t\n  test_result:\n"


@pytest.mark.parametrize(
    ("name", "make", "limit"),
    [
        (RESULTS, lambda: "perf_case_name,state\nt," + "x" * (33 << 20), "32 MiB"),
        (RESULTS, lambda: "perf_case_name,state\nt" + "," * 70_000, "65,536"),
        (
            "session_properties.csv",
            lambda: "hostname,os_properties\nh,{'a': " + "[" * 10**5 + "\n",
            "32",
        ),
        (RESULTS_YAML, lambda: ENTRY + "    flags: " + "[" * 10**5 + "\n", "32"),
        (RESULTS_YAML, lambda: ENTRY + "    l0: &l0 x\n" + BOMB, "250"),
        (RESULTS_YAML, lambda: ENTRY + "    command: " + "x" * (33 << 20) + "\n", "32 MiB"),
    ],
)
def test_input_past_a_limit_is_refused(name, make, limit):
    Path(name).write_text(make())
    assert any(limit in error["expected"] for error in errors(name))


def test_an_entry_cut_at_a_line_end(out):
    path = realistic.write_run(out) / METRICS_YAML
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-2]))
    assert ["ends before absolute_threshold" in error["found"] for error in errors(path)] == [True]


def test_a_file_at_the_top_does_not_hide_the_directories_below(out):
    write_csv("base_perf.csv", metric_rows())
    replace(realistic.write_run(out) / SAMPLES, b",97,", b",970,")
    assert [error["column"] for error in errors(".")] == ["gpu_utilization__pct"]


def test_a_tuple_is_the_same_in_both_formats():
    write_csv(RESULTS, [{"perf_case_name": "t", "gpu_idx": (0,)}])
    Path(RESULTS_YAML).write_text(ENTRY + "    gpu_idx: !!python/tuple [0]\n")
    assert errors(".", code=0) == []
