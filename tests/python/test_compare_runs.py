"""Which runs and tests count on each side, and how the output says so."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from simulated import metric_line, nights
from support import METRICS, perfscribe, record, results
from verdicts import CASES, compared, printed, verdicts

BINARIES = CASES / "directory-drops-a-file"


def gbench(path, **times):
    row = {"iterations": 9, "time_unit": "s"}
    benchmarks = [{"name": name, "real_time": time, **row} for name, time in times.items()]
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps({"context": {"num_cpus": 2}, "benchmarks": benchmarks}))


def on_gpus(folder, **values):
    record(folder, [metric_line("t", value, device_subtype=gpu) for gpu, value in values.items()])
    return folder


@pytest.mark.parametrize("second", ["AB", "BC", "AC", "BA"])
def test_a_test_that_the_latest_commands_left_out_is_missing(second):
    nights("base", dict.fromkeys("ABC", 1))
    nights("new", *({name: 1} for name in "ABC" + second))
    found = verdicts("base", "new", "--fail-on", "missing", code=1)
    assert found == {name: "unchanged" if name in second else "missing" for name in "ABC"}
    assert verdicts("base", f"new/{METRICS}", "--fail-on", "missing", code=1) == found
    report = compared("new", "new", "--fail-on", "missing", code=1)
    assert [len(report["runs"][side]) for side in ["base", "new", "left_out"]] == [3, 2, 0]


def test_a_file_for_each_binary_is_one_run():
    report = compared(BINARIES / "base", BINARIES / "new", code=1)
    assert (report["rows"][0]["name"], report["rows"][0]["verdict"]) == ("BM_Sort", "regressed")
    assert report["rows"][0]["change"] == pytest.approx(2)
    assert {row["name"] for row in report["rows"]} >= {"BM_Empty (a_sort)", "BM_Empty (b_hash)"}
    assert "missing" not in {row["verdict"] for row in report["rows"]}
    text = printed(BINARIES / "base", BINARIES / "new", code=1)
    assert "New: 2 runs (a_sort.json, b_hash.json)." in text
    for side in ["base", "new"]:
        perfscribe("import", BINARIES / side, "-o", side)
    for base, new in [("base", "new"), ("base", BINARIES / "new"), (BINARIES / "base", "new")]:
        assert verdicts(base, new, code=1) == verdicts(BINARIES / "base", BINARIES / "new", code=1)


def test_files_with_the_same_tests_are_not_averaged():
    for side, slow in [("base", 100), ("new", 150)]:
        gbench(f"{side}/fp8.json", gemm=slow)
        gbench(f"{side}/fp16.json", gemm=300)
    assert verdicts("base", "new", code=1) == {
        "gemm (fp8)": "regressed",
        "gemm (fp16)": "unchanged",
    }


def test_an_empty_file_hides_no_other_and_does_not_pass():
    shutil.copytree(BINARIES / "new", "new")
    Path("new/c_none.json").write_text('{"context": {"num_cpus": 2}, "benchmarks": []}')
    Path("new/d_blank.json").touch()
    assert verdicts(BINARIES / "base", "new", code=1)["BM_Sort"] == "regressed"
    Path("new/a_sort.json").write_text("")
    last = printed(BINARIES / "base", "new", code=1).splitlines()[-1]
    assert last.startswith("Does not pass: nothing was written to a_sort.json")


def test_the_numbers_of_runs_can_be_chosen():
    nights("base", *({"t": value} for value in [1, 1.01, 0.99, 1.02]))
    nights("new", *({"t": value} for value in [1, 1.01, 1.02]))
    for options, counts in [
        ([], [4, 1]),
        (["--new-runs", "all"], [4, 3]),
        (["--new-runs", "2", "--base-runs", "3"], [3, 2]),
    ]:
        report = compared("base", "new", *options)
        assert report["rows"][0]["runs"] == counts
        assert [len(report["runs"][side]) for side in ["base", "new"]] == counts
        assert len(report["runs"]["left_out"]) == 7 - sum(counts)
    assert "Base: 4 runs (" in printed("base", "new")
    perfscribe("compare", "--base", "base", "--new", "new", "--new-runs", "0", code=2)


def test_an_absent_gpu_is_missing_and_rows_name_their_gpu():
    base = on_gpus("base", H100=1, A100=2)
    found = verdicts(base, on_gpus("new", H100=1), "--fail-on", "missing", by="machine", code=1)
    assert found == {"A100": "missing", "H100": "unchanged"}
    text = printed(base, on_gpus("both", H100=2, A100=2), code=1)
    assert "t on H100" in text.splitlines()[1] and "t on A100" in text.splitlines()[2]
    assert "rows for A100 are not compared" in printed(f"base/{METRICS}", "new")
    cases = ElementTree.fromstring(
        perfscribe("export", "both", "--to", "junit", "--base", base).stdout
    ).iter("testcase")
    failed = [case.get("name") for case in cases if case.find("failure") is not None]
    assert failed == ["t[H100]"]


def test_the_base_counts_from_its_current_level():
    wobble = [1, 1.01, 0.99, 1.005, 0.995] * 2
    nights("base", *({"t": level * noise} for level in [200, 100] for noise in wobble))
    (row,) = compared("base", nights("new", {"t": 150}), code=1)["rows"]
    assert (row["runs"], row["base"]) == ([10, 1], pytest.approx(100, rel=1e-3))


def test_networks_under_one_name_are_told_apart():
    for folder, value in [("base", 1), ("new", 2)]:
        pairs = [("small", value), ("large", 10 / value)]
        record(folder, [metric_line("t", time, network_name=name) for name, time in pairs])
    for base in ["base", f"base/{METRICS}"]:
        assert verdicts(base, "new", code=1) == {"t (small)": "regressed", "t (large)": "improved"}


def test_namesakes_that_nothing_tells_apart_do_not_pass_as_unchanged():
    record("base", [metric_line("t", value) for value in [1, 10, 100]])
    record("new", [metric_line("t", value) for value in [3, 10, 100]])
    report = compared("base", "new", code=1)
    assert report["rows"][0]["verdict"] == "inconclusive"
    assert report["obstacle"]["code"] == "tests_not_told_apart"


def test_a_missing_row_gives_the_reason_of_the_skip():
    nights("base", {"a": 1, "b": 1})
    skipped = {"result": {"perf_case_name": "b", "outcome": "skipped", "reason": "needs 8 GPUs"}}
    record("new", [metric_line("a", 1), skipped])
    row = compared("base", "new")["rows"][0]
    assert (row["verdict"], row["notes"]) == ("missing", ["the test is skipped: needs 8 GPUs"])
    case = CASES / "junit-disabled-is-valid"
    found = verdicts(case / "base.xml", case / "new.xml", "--fail-on", "missing", code=1)
    assert list(found.values()) == ["missing"] * 3


def test_the_tests_of_a_file_that_could_not_be_collected_have_failed():
    nights("base", {"t/a.py::one": 1, "t/b.py::two": 1})
    error = {"perf_case_name": "t/a.py", "state": "failed", "reason": "ImportError"}
    record("new", [{"result": error}, metric_line("t/b.py::two", 1)])
    row = compared("base", "new", code=1)["rows"][0]
    assert (row["name"], row["notes"]) == ("t/a.py::one", ["the test is failed: ImportError"])


def test_tests_are_counted_and_the_last_line_agrees_with_the_exit_code():
    metrics = [{"name": f"m{n}", "value": 1} for n in range(9)]
    crashing = {"perf_case_name": "crash", "state": "valid", "metrics": metrics}
    record("base", [{"result": crashing}, metric_line("a", 1), metric_line("b", 1)])
    record("new", [{"result": {**crashing, "state": "failed"}}, metric_line("a", 1)])
    assert printed("base", "new", code=1).splitlines()[-1] == (
        "Does not pass: 1 failed (3 tests: 1 failed, 1 missing, 1 unchanged)"
    )
    assert printed("base", "new", "--markdown", code=1).startswith("### 1 failed\n")
    nights("fewer", {"a": 1})
    assert printed("base", "fewer").splitlines()[-1].startswith("No regression")
    last = printed("base", "fewer", "--fail-on", "missing", code=1).splitlines()[-1]
    assert last.startswith("Does not pass: 2 missing")


def test_metrics_can_be_chosen_by_name():
    for folder, value in [("base", 1), ("new", 2)]:
        lines = [metric_line("a", value, "Peak_Memory"), metric_line("b", 2.37e-6, unit="s")]
        record(folder, lines)
    for options in [["--ignore", "PEAK_*"], ["--only", "lat*"]]:
        text = printed("base", "new", *options)
        assert "removed 1 row." in text and "2.37 µs" in text
    assert "matches no metric" in printed("base", "new", "--ignore", "typo", code=1)
    done = perfscribe("compare", "--base", "base", "--new", "new", "--only", "typo", code=2)
    assert "removed 2 rows" in done.stderr


def test_the_hidden_folder_of_pytest_benchmark_is_searched():
    perfscribe("import", CASES / "hidden-benchmarks-folder" / "project", "-o", "out")
    assert [result["framework"] for result in results("out")] == ["pytest-benchmark"]


def test_files_that_are_not_read_are_named():
    gbench("new/a.json", a=1)
    gbench("new/1/2/3/4/deep.json", b=1)
    Path("new/other.json").write_text('{"score": 3}')
    Path("new/notes.txt").write_text("nothing")
    nights("new/run", {"c": 1})
    gbench("new/run/stray.json", d=1)
    warning = perfscribe("compare", "--base", "new/a.json", "--new", "new").stderr
    assert all(name in warning for name in ["deep.json", "other.json", "stray.json"])
    assert "notes.txt" not in warning


def test_an_older_run_does_not_stand_in_for_a_journal_that_cannot_be_read():
    nights("base", {"t": 1})
    latest = max(Path(nights("new", {"t": 1}, {"t": 5}), "journal").glob("*.jsonl"))
    latest.write_text(latest.read_text().replace('"version":1', '"version":2', 1))
    done = perfscribe("compare", "--base", "base", "--new", "new", code=2)
    assert "upgrade perfscribe" in done.stderr
