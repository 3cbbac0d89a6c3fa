"""Exports that could lose a test or mislead their reader, each with its right result."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support import FIXTURES, perfscribe, record


def line(value, name="t", metric="size", better="lower", **fields):
    metrics = [{"name": metric, "value": value, **({"better": better} if better else {})}]
    return {"result": {"perf_case_name": name, "state": "valid", "metrics": metrics, **fields}}


def export(to, *arguments):
    return perfscribe("export", *arguments, "--to", to)


def bencher(*paths):
    tests = json.loads(export("bencher", *paths).stdout)
    return {name: next(iter(measures.values()))["value"] for name, measures in tests.items()}


def junit(*arguments):
    cases = ElementTree.fromstring(export("junit", *arguments).stdout).iter("testcase")
    return [(case.get("name"), case.find("failure") is None) for case in cases]


@pytest.mark.parametrize(
    ("first", "second", "names"),
    [
        ({"device_subtype": "A100"}, {"device_subtype": "H100"}, ["t[A100]", "t[H100]"]),
        ({"framework": "junit"}, {"framework": "divan"}, ["t[junit]", "t[divan]"]),
        ({}, {}, ["t", "t#2"]),
        ({"device_subtype": "A100"}, {"device_subtype": "H100", "name": "u"}, ["t", "u"]),
    ],
)
def test_tests_of_one_name_stay_apart(out, first, second, names):
    record(out, [line(1, **first), line(2, **second)])
    assert bencher(out) == dict(zip(names, [1, 2]))
    assert junit(out) == [(name, True) for name in names]
    done = export("github-benchmark", out)
    entries = json.loads(Path("customSmallerIsBetter.json").read_text())
    assert [entry["name"] for entry in entries] == [f"{name} size" for name in names]
    assert ("numbered" in done.stderr) == ("t#2" in names)


def test_ranks_stay_apart(out):
    record(out, [line(1, rank=0), line(2, rank=1)])
    assert junit(out) == [("t", True), ("t[rank 1]", True)]
    assert sorted(bencher(out).values()) == [1, 2]


def test_files_and_parameters_stay_apart():
    for name, mean in [("a.json", 1), ("b.json", 2)]:
        Path(name).write_text(json.dumps({"results": [{"command": "t", "mean": mean}]}))
    assert bencher("a.json", "b.json") == {"t[a.json]": 1, "t[b.json]": 2}
    found = bencher(FIXTURES / "cases/hyperfine-parameters/new.json")
    assert set(found) == {f"./serve[batch={size}]" for size in [1, 8, 64]}


def test_a_rerun_that_passed_is_a_pass(out):
    failed = {"state": "failed"}
    record(out, [line(9, **failed), line(9, "u", **failed), line(1), line(9, "u", **failed)])
    assert junit(out) == [("t", True), ("u", False)]
    assert bencher(out) == {"t": 1}
    assert "left out: u" in export("bencher", out).stderr


def test_a_pass_on_another_gpu_is_no_rerun(out):
    record(out, [line(9, state="failed", device_subtype="A100"), line(1, device_subtype="H100")])
    assert junit(out) == [("t[A100]", False), ("t[H100]", True)]


def test_a_regression_fails_the_case_that_has_its_metric():
    for path, size in [("base", 1), ("new", 9)]:
        record(path, [line(size, framework="a"), line(1, metric="depth", framework="b")])
    assert junit("new", "--base", "base") == [("t[a]", False), ("t[b]", True)]


@pytest.mark.parametrize(
    ("name", "advice"),
    [("x.json", "--to bencher"), ("x.XML", "--to junit"), ("x.html", "report"), ("x.md", "--to")],
)
def test_the_name_of_a_file_makes_no_directory(out, name, advice):
    record(out, [line(1)])
    assert advice in perfscribe("export", out, "-o", name, code=2).stderr
    assert not Path(name).exists()
    perfscribe("export", out, "-o", f"{name}/")
    assert Path(name).is_dir()


def test_no_github_benchmark_file_is_empty_or_stale():
    record("first", [line(1, better="higher")])
    record("second", [line(1)])
    assert "Did not write x.customSm" in export("github-benchmark", "first", "-o", "x.json").stderr
    assert "Removed" in export("github-benchmark", "second", "-o", "x.json").stderr
    assert [path.name for path in Path().glob("x.*")] == ["x.customSmallerIsBetter.json"]


def test_github_benchmark_names_the_direction_that_it_assumes(out):
    record(out, [line(1, metric="misses", better=None), line(1, "u")])
    warning = "no direction is stated for misses; lower is assumed"
    assert warning in export("github-benchmark", out).stderr


def test_junit_warns_when_the_gate_fails_for_no_test_of_the_file():
    case = FIXTURES / "cases" / "junit-disabled-is-valid"
    done = perfscribe("export", case / "new.xml", "--to", "junit", "--base", case / "base.xml")
    assert "does not pass" in done.stderr and "none of the base's tests ran" in done.stderr
