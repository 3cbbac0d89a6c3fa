"""`{results}` with the real harnesses, each by its line of the manual."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from paired import ab
from support import BINARY, ROOT, perfscribe, results

PATH = {"PATH": f"{BINARY.parent}:{os.environ['PATH']}"}


def documented(harness):
    page = (ROOT / "docs/reference/ab.md").read_text()
    return re.search(rf"^\| {harness} \| `([^`]*)`", page, re.M)[1]


def by_test(done):
    return {(row["name"], row["metric"]): row for row in json.loads(done.stdout)["rows"]}


def test_pytest():
    Path("test_suite.py").write_text(
        "import os, pytest\n"
        "@pytest.mark.parametrize('size', [1, 2])\n"
        "def test_it(perfscribe, size):\n"
        "    perfscribe.metric('latency', int(os.environ['COST']) if size == 2 else 5, unit='ms')\n"
    )
    base, new = (f"COST={cost} {documented('pytest')}" for cost in [10, 15])
    done = ab(base, new, "--json", code=1, env=PATH)
    assert {key: row["verdict"] for key, row in by_test(done).items()} == {
        ("test_suite.py::test_it[1]", "latency"): "unchanged",
        ("test_suite.py::test_it[2]", "latency"): "regressed",
    }
    assert perfscribe("compare", "out", "--json", code=1).stdout == done.stdout
    perfscribe("validate", "out")


def bench_binary(name):
    command = ["cargo", "test", "--locked", "--no-run", "--bench", name, "--message-format=json"]
    lines = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    built = (one for one in map(json.loads, lines) if one.get("target", {}).get("name") == name)
    return next(one["executable"] for one in built if one.get("executable"))


@pytest.mark.parametrize(
    "harness, bench, only, test",
    [
        ("criterion", "beside_criterion", "sum", "sum/1k"),
        ("A Rust harness", "sizes", "n=100]", "sum[n=100]"),
    ],
)
def test_cargo_benches(harness, bench, only, test):
    command = documented(harness).replace("cargo bench", f"{bench_binary(bench)} --bench {only}")
    rows = by_test(ab(command, command, "--max-rounds", 2, "--json", code=1))
    (row,) = (
        row for (name, metric), row in rows.items() if name.endswith(test) and metric == "time"
    )
    assert (row["evidence"], row["runs"]) == ("pairs", [2, 2])


@pytest.mark.skipif(
    not (shutil.which("c++") and Path("/usr/include/benchmark").exists()),
    reason="no Google Benchmark",
)
def test_google_benchmark():
    Path("bench.cc").write_text(
        "#include <benchmark/benchmark.h>\n#include <cstdlib>\n"
        "void wait(benchmark::State& state) {\n"
        '    for (auto _ : state) state.SetIterationTime(atof(getenv("COST")));\n'
        "}\nBENCHMARK(wait)->UseManualTime();\nBENCHMARK_MAIN();\n"
    )
    subprocess.run(["c++", "bench.cc", "-lbenchmark", "-lpthread", "-o", "bench"], check=True)
    base, new = (f"COST={cost} {documented('Google Benchmark')}" for cost in [1, 1.25])
    (row,) = by_test(ab(base, new, "--only", "real_time", "--json", code=1)).values()
    assert (row["name"], row["change"]) == ("wait/manual_time", pytest.approx(0.25))


def suite(name, *tests):
    """A command that records these results at `{results}`."""
    Path(name).write_text("".join(json.dumps({"result": test}) + "\n" for test in tests))
    return f"{BINARY} record {name} -o {{results}}"


def valid(name, value=1):
    return {"perf_case_name": name, "metrics": [{"name": "latency", "value": value}]}


def test_a_test_that_one_side_lacks_is_missing_or_new():
    sides = suite("old", valid("a"), valid("b")), suite("new", valid("a"), valid("c"))
    rows = by_test(ab(*sides, "--fail-on", "missing", "--json", code=1))
    assert {name: row["verdict"] for (name, _), row in rows.items()} == {
        "a": "unchanged",
        "b": "missing",
        "c": "new",
    }


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("lacking", [valid("a", float("nan")), {"perf_case_name": "a"}])
@pytest.mark.parametrize("when", ["-ge 1", "= 3"])
def test_a_test_that_lacks_its_metric_gives_no_verdict(lacking, when, seed):
    base, bad = suite("old", valid("a"), valid("b")), suite("bad", lacking, valid("b"))
    new = f"echo >> calls; if test $(wc -l < calls) {when}; then {bad}; else {base}; fi"
    assert "a gave no number for latency" in ab(base, new, "--seed", seed, code=2).stderr
    assert "no verdict" in perfscribe("compare", "out", code=2).stderr


@pytest.mark.parametrize("seed", range(3))
def test_a_first_value_that_is_no_number_hides_no_regression(seed):
    first, rest = suite("first", valid("a", float("nan"))), suite("rest", valid("a", 2))
    new = f"if test -e began; then {rest}; else touch began; {first}; fi"
    assert ab(suite("old", valid("a")), new, "--seed", seed, code=None).returncode != 0


def test_many_metrics_ask_for_more_evidence():
    def rounds(count):
        same = [valid(f"same{index}") for index in range(count)]
        sides = suite("old", valid("a"), *same), suite("new", valid("a", 2), *same)
        return json.loads(ab(*sides, "--json", code=1).stdout)["runs"]["rounds"]

    assert rounds(0) + 5 < rounds(200) < 20


@pytest.mark.parametrize(
    "new, cause",
    [
        ("echo {results}", "wrote nothing"),
        ("echo '{\"benchmarks\": [' > {results}", "{results}"),
        (None, "a is failed"),
    ],
)
def test_a_suite_without_valid_results_gives_no_verdict(new, cause):
    new = new or suite("new", valid("a") | {"state": "failed"})
    done = ab(suite("old", valid("a")), new, code=2)
    assert "the new side failed" in done.stderr and cause in done.stderr and not done.stdout
    perfscribe("compare", "out", code=2)


def test_the_path_is_fresh_each_time_and_stays_one_word():
    Path("my 'files'").mkdir()
    command = "test ! -e {results} && " + suite("both", valid("a"))
    ab(command, command, "--warmup", 1, env={"TMPDIR": str(Path("my 'files'").resolve())})
    assert not list(Path("my 'files'").iterdir())
    assert sum(one["perf_case_name"] == "a" for one in results("out")) == 14
