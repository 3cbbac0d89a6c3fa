"""Files of other harnesses that invite a wrong verdict, each with its right result."""

import json
import shutil
from pathlib import Path

import pytest
from support import FIXTURES, metrics_of, perfscribe, results

CASES, MADE = FIXTURES / "cases", FIXTURES / "importers"


def write(content, name="in"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content, indent=2))
    return name


def outcomes(path):
    return [(one["perf_case_name"], one["outcome"]) for one in results(path)]


def values(path, metric):
    valid = [one for one in results(path) if one["outcome"] == "passed"]
    return {one["perf_case_name"]: metrics_of(one)[metric]["value"] for one in valid}


def warnings(path):
    return perfscribe("show", path).stderr


def verdicts(case, ending, metric, *options, code):
    sides = ["--base", CASES / case / f"base.{ending}", "--new", CASES / case / f"new.{ending}"]
    rows = json.loads(perfscribe("compare", *sides, "--json", *options, code=code).stdout)["rows"]
    return {row["name"]: row["verdict"] for row in rows if row["metric"] == metric}


def gbench(*rows, **context):
    return {"context": {"num_cpus": 2, **context}, "benchmarks": list(rows)}


def row(name, time, **fields):
    return {"name": name, "iterations": 9, "real_time": time, "time_unit": "s", **fields}


def pytest_benchmark(*entries):
    return {"machine_info": {}, "benchmarks": list(entries)}


def codspeed(*entries, mode="walltime"):
    creator = {"name": "pytest-codspeed"}
    return {"creator": creator, "instrument": {"type": mode}, "benchmarks": list(entries)}


def suite(*cases, attributes='name="s"'):
    return f"<testsuite {attributes}>{''.join(cases)}</testsuite>"


def case(name, time, inside=""):
    return f'<testcase name="{name}" time="{time}">{inside}</testcase>'


def test_gbench_families_of_one_name():
    found = verdicts("gbench-same-name", "json", "real_time", code=1)
    assert found == {"BM_Copy": "regressed", "BM_Copy#2": "unchanged"}
    shuffled = json.loads((CASES / "gbench-same-name/base.json").read_text())
    shuffled["benchmarks"].reverse()
    assert values(write(shuffled), "real_time") == {"BM_Copy": 1e-5, "BM_Copy#2": 3e-3}
    assert "BM_Copy#2" in warnings("in")


@pytest.mark.parametrize(
    "rows",
    [
        lambda time: [row("a", time, run_name="a", repetitions=0, repetition_index=0)],
        lambda time: [row("a", time, run_name="a", repetition_index=n) for n in range(2)],
        lambda time: [row(name, time) for name in ["a", "a", "a_mean", "a_stddev"]],
        lambda time: [row(name, time) for name in ["a_mean", "a_median", "a_stddev"]],
    ],
)
def test_gbench_of_one_name_before_families_had_indices(rows):
    assert values(write(gbench(*rows(1), *rows(5))), "real_time") == {"a": 1, "a#2": 5}


def test_gbench_names_that_end_like_aggregates():
    path = write(gbench(row("sort", 1), row("sort_median", 2), row("open_cv", 3)))
    assert values(path, "real_time") == {"sort": 1, "sort_median": 2, "open_cv": 3}


def test_metrics_that_differ_only_in_case():
    path = write(gbench(row("a", 1, Rate=2, rate=3, errors_per_second=4)))
    perfscribe("import", path, "-o", "out")
    perfscribe("validate", "out")
    metrics = metrics_of(results("out")[0])
    assert (metrics["Rate"]["value"], metrics["rate#2"]["value"]) == (2, 3)
    assert "better" not in metrics["errors_per_second"] and "rate#2" in warnings(path)


def test_other_output_before_the_json():
    path = CASES / "gbench-stdout-noise/before.json"
    assert values(path, "real_time") == {"BM_Read": 5e-6}
    assert "--benchmark_out" in perfscribe("import", path).stderr


@pytest.mark.parametrize("noise", ["[info] a {\n", '{"level": "info"}\n', '<"\n', "no line end"])
@pytest.mark.parametrize("place", ['{\n  "context"', "    {\n", ",\n    {", "\n  ]", None])
def test_other_output_anywhere(noise, place):
    text = json.dumps(gbench(row("a", 1), row("b", 2, x=float("nan"))), indent=2)
    path = write(text.replace(place, noise + place, 1) if place else f"{text}\n{noise}")
    assert values(path, "real_time") == {"a": 1, "b": 2}
    assert warnings(path).count("other output") == 1


def test_two_documents_in_one_file_are_refused():
    path = write(2 * (json.dumps(gbench(row("a", 1)), indent=2) + "\n"))
    assert "more JSON follows line 13" in perfscribe("show", path, code=2).stderr


def test_hyperfine_2():
    path = CASES / "hyperfine-2/out.json"
    assert outcomes(path) == [("nap", "passed"), ("broken", "failed")]
    assert values(path, "wall_time") == {"nap": 0.012299806}
    assert values(path, "cpu_time") == {"nap": 0.001165}
    later = {**json.loads(path.read_text()), "schema_version": 3}
    assert outcomes(write(later)) == [("nap", "invalid"), ("broken", "invalid")]
    assert "unknown version 3" in warnings("in")
    assert outcomes(write(path.read_text().replace('"second"', '"tick"')))[0] == ("nap", "invalid")


def test_hyperfine_parameters():
    assert verdicts("hyperfine-parameters", "json", "wall_time", code=1) == {
        "./serve[batch=1]": "unchanged",
        "./serve[batch=8]": "unchanged",
        "./serve[batch=64]": "regressed",
    }


@pytest.mark.parametrize(
    ("fields", "names"),
    [
        (lambda n: {"parameters": {"n": {"value": n}}}, ["go[n=1]", "go[n=2]"]),
        (lambda n: {"parameter": n}, ["go[1]", "go[2]"]),
        (lambda n: {"name": "x", "environment": {"N": n}}, ["x[N=1]", "x[N=2]"]),
        (lambda n: {"name": "x", "command": f"go {n}"}, ["x[go 1]", "x[go 2]"]),
        (lambda n: {"command": f"go {n}", "parameters": {"n": n}}, ["go 1", "go 2"]),
        (lambda n: {}, ["go", "go#2"]),
    ],
)
def test_hyperfine_names(fields, names):
    path = write({"results": [{"command": "go", "mean": 1, **fields(n)} for n in "12"]})
    assert list(values(path, "wall_time")) == names


@pytest.mark.parametrize("time", [-1, float("nan"), float("inf"), None])
@pytest.mark.parametrize(
    "content",
    [
        lambda time: gbench(row("a", time)),
        lambda time: gbench(row("a", 1), row("a", time), row("a", 1)),
        lambda time: {"results": [{"command": "a", "median": 1, "times": [1, time, 1]}]},
        lambda time: {"results": [{"command": "a", "mean": time}]},
        lambda time: pytest_benchmark({"fullname": "a", "stats": {"median": time}}),
        lambda time: codspeed({"uri": "a", "stats": {"median_ns": time}}),
        lambda time: suite(case("a", time)),
        lambda time: f"test a ... bench: {time} ns/iter (+/- 0)",
    ],
)
def test_a_time_that_cannot_be(content, time):
    assert outcomes(write(content(time))) == [("a", "invalid")]


@pytest.mark.parametrize(
    "content",
    [
        gbench(row("a", 0)),
        gbench(row("a", 1, iterations=0)),
        gbench(row("a", 1), json_schema_version=2),
        gbench({"name": "a", "wall": 1}),
        gbench(row("a_stddev", 1, run_name="a", aggregate_name="stddev")),
        pytest_benchmark({"fullname": "a", "stats": {"median": 1, "rounds": 0}}),
        pytest_benchmark({"fullname": "a", "extra_info": {"size": 1}}),
        codspeed({"uri": "a"}),
    ],
)
def test_a_benchmark_that_measured_nothing(content):
    assert outcomes(write(content)) == [("a", "invalid")]


def test_junit_decimal_comma():
    assert set(verdicts("junit-decimal-comma", "xml", "duration", code=0).values()) == {"unchanged"}


@pytest.mark.parametrize(
    ("time", "other", "seconds", "is_unclear"),
    [
        ("1,002", "0,16", 1.002, False),
        ("1,002", "0.16", 1002, False),
        ("1.002", "0,16", 1002, False),
        ("1.002", "3", 1.002, False),
        ("1,002", "3", 1.002, True),
    ],
)
def test_junit_times_are_read_as_the_others_show(time, other, seconds, is_unclear):
    path = write(suite(case("a", time), case("b", other)))
    assert values(path, "duration")["a"] == seconds
    assert ("decimal mark" in warnings(path)) == is_unclear


def test_junit_disabled_tests_are_skipped():
    found = outcomes(CASES / "junit-disabled-is-valid/new.xml")
    assert [outcome for _, outcome in found] == 3 * ["skipped"]


def test_gtest_and_ctest():
    assert dict(outcomes(MADE / "gtest-1.18.0.xml")) == {
        **dict.fromkeys(["Perf::ok", "Env::a"], "passed"),
        **dict.fromkeys(["Perf::DISABLED_off", "Perf::skip", "Up::a"], "skipped"),
        **dict.fromkeys(["Env", "Up", "NonTestSuiteFailure"], "failed"),
    }
    found = [outcome for _, outcome in outcomes(MADE / "ctest-4.4.4.xml")]
    assert found == ["passed", "skipped", "skipped", "failed", "skipped"]


def test_junit_cases_without_a_name():
    path = CASES / "junit-empty-name/out.xml"
    assert outcomes(path) == [("reject.test.js", "passed"), ("Env", "failed")]
    assert results(path)[1]["reason"] == "leak in teardown"
    assert outcomes(MADE / "pytest-9.2.0-interrupted.xml")[-1] == ("unnamed", "interrupted")


@pytest.mark.parametrize(
    "text",
    [
        suite(case("a", 1), '<error message="no device"/>'),
        suite(case("a", 1), "<failure>no device</failure>", attributes='name="s" failures="1"'),
        suite(case("a", 1), attributes='name="s" errors="1"'),
    ],
)
def test_junit_error_outside_any_case(text):
    assert outcomes(write(text)) == [("a", "passed"), ("s", "failed")]


def test_junit_reruns():
    path = CASES / "junit-reruns/new.xml"
    assert outcomes(path) == [("test_a.py::test_load", "passed"), ("test_a.py::test_bad", "failed")]
    assert values(path, "duration") == {"test_a.py::test_load": 0.051}


def test_junit_attempts_leave_no_samples_behind():
    first, second = '<property name="ms" value="300"/>', '<property name="ms" value="50"/>'
    cases = [case("a", 3, first), case("b", 1), case("a", 1, first + second)]
    path = write(suite(*cases, attributes='name="pytest" tests="2"'))
    assert metrics_of(results(path)[1])["ms"] == {"name": "ms", "value": 50}


def test_junit_repeats_that_pytest_counted_are_no_reruns():
    path = write(suite(case("a", 3), case("a", 1), attributes='name="pytest" tests="2"'))
    assert values(path, "duration") == {"a": 3, "a#2": 1}


def test_junit_attempt_before_an_error_in_teardown():
    cases = [case("a", 1), case("a", 1, '<error message="failed on teardown"/>')]
    path = write(suite(*cases, attributes='name="pytest" tests="3"'))
    assert outcomes(path) == [("a", "failed")]


def test_junit_reruns_of_surefire_and_nextest():
    flaky = suite(case("a", 1, "<flakyFailure/>"), attributes='name="s" failures="1"')
    path = write(f"<testsuites>{flaky}{suite(case('b', 1, '<rerunError/>'))}</testsuites>")
    assert outcomes(path) == [("a", "passed"), ("b", "failed")]


def test_junit_names_in_several_suites_and_files():
    in_file = '<testcase name="c" file="{}" time="4"/>'.format
    first = suite(case("a", 1), case("b", 3), in_file("x.js"), in_file("y.js"))
    second = suite(case("a", 2), attributes='name="t"')
    path = write(f"<testsuites>{first}{second}</testsuites>")
    assert values(path, "duration") == {"a[s]": 1, "a[t]": 2, "b": 3, "c[x.js]": 4, "c[y.js]": 4}


@pytest.mark.parametrize(
    ("given", "name"),
    [("t@gpu", "t"), ("t[a@b]", "t[a@b]"), ("t[a@b]@gpu.0", "t[a@b]"), ("t", "t")],
)
def test_the_group_of_xdist_is_no_part_of_a_name(given, name):
    files = [
        suite(f'<testcase classname="v@2.a" name="{given}"/>', attributes='name="pytest"'),
        pytest_benchmark({"fullname": f"v@2/a.py::{given}", "stats": {"median": 1}}),
        codspeed({"uri": f"v@2/a.py::{given}", "stats": {"median_ns": 1}}),
    ]
    assert [outcomes(write(file)) for file in files] == 3 * [[(f"v@2/a.py::{name}", "passed")]]
    assert outcomes(write(suite(case(given, 1)))) == [(given, "passed")]


def test_pytest_benchmark_with_too_few_samples():
    path = CASES / "pytest-benchmark-short-data/out.json"
    median = metrics_of(results(path)[0])["benchmark_median"]
    assert (median["value"], median.get("samples")) == (0.002, None)
    assert "own median" in warnings(path)


def test_pytest_benchmark_reruns_and_namesakes():
    def entry(name, median, **fields):
        return {"fullname": name, "stats": {"median": median}, **fields}

    entries = [entry("a", 9), entry("a", 1), entry("b", 2, group="x"), entry("b", 3, group="y")]
    path = write(pytest_benchmark(*entries))
    assert values(path, "benchmark_median") == {"a": 1, "b[x]": 2, "b[y]": 3}
    assert "rerun (a)" in warnings(path)


def test_pytest_codspeed(tmp_path):
    stats = {"median_ns": 2e3, "mean_ns": 3e3, "min_ns": 1e3, "max_ns": 6e3, "stdev_ns": 5e2}
    entry = {"name": "t[1]", "uri": f"{tmp_path}/tests/a.py::t[1]", "stats": stats}
    (result,) = results(write(codspeed(entry), ".codspeed/results_1.json"))
    assert (result["perf_case_name"], result["framework"]) == (
        "tests/a.py::t[1]",
        "pytest-codspeed",
    )
    assert {name: metric["value"] for name, metric in metrics_of(result).items()} == {
        **{"benchmark_median": 2e-6, "benchmark_mean": 3e-6, "benchmark_min": 1e-6},
        **{"benchmark_max": 6e-6, "benchmark_stddev": 5e-7},
    }
    assert "walltime" in perfscribe("import", write(codspeed(mode="analysis")), code=2).stderr


def test_a_mean_and_a_median_say_which_they_are():
    def stated(path, name):
        metric = metrics_of(results(path)[0])[name]
        extra = metric.get("extra", metric)
        return metric["value"], extra["statistic"], extra.get("mean")

    folder = CASES / "nvbench-mean-against-median"
    assert stated(folder / "base.json", "gpu_time") == (8e-6, "median", 1e-5)
    assert stated(folder / "new.json", "gpu_time") == (1e-5, "mean", None)
    path = write({"results": [{"command": "a", "times": [1, 2, 6], "user": 1, "system": 1}]})
    assert stated(path, "wall_time") == (2, "median", 3)
    assert stated(path, "cpu_time") == (2, "mean", None)
    path = write(gbench(row("a_mean", 4), row("a_stddev", 1)))
    assert stated(path, "real_time") == (4, "mean", None)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"1e-5"', '"-1e-5"'),
        ('"1e-5"', '"nan"'),
        ('"100"', '"0"'),
        ('"nvbench": {', '"json": {"major": 2}, "nvbench": {'),
    ],
)
def test_nvbench_that_measured_nothing(old, new):
    text = (CASES / "nvbench-mean-against-median/new.json").read_text()
    assert outcomes(write(text.replace(old, new))) == [("copy[Device=0 N=1]", "invalid")]


@pytest.mark.parametrize(
    ("broken", "outcome"),
    [
        (["new/sample.json", "new/estimates.json"], "invalid"),
        (["new/sample.json"], "passed"),
        (["new/benchmark.json"], "passed"),
        (["new/benchmark.json", "base/benchmark.json"], "passed"),
    ],
)
def test_criterion_with_unreadable_files(broken, outcome):
    shutil.copytree(MADE / "criterion-0.8.2", "criterion")
    for name in broken:
        write("", f"criterion/plain/{name}")
    perfscribe("import", "criterion", "-o", "out", code=None)
    assert dict(outcomes("out"))["plain"] == outcome


def test_criterion_0_2_in_two_crates():
    for crate in "ab":
        write({"full_id": "sort", "throughput": None}, f"all/{crate}/sort/new/benchmark.json")
    write([[1, 2, 4], [1e3, 4e3, 12e3]], "all/a/sort/new/sample.json")
    write({"Median": {"point_estimate": 5e3}}, "all/b/sort/new/estimates.json")
    assert values("all", "time") == {"sort[a]": 2e-6, "sort[b]": 5e-6}


def test_cargo_bench_with_colours_and_several_binaries():
    perfscribe("import", MADE / "cargo-bench-1.95-divan-0.1.21.txt", "-o", "out")
    perfscribe("validate", "out")
    fills = [f"dv::copy::fill::{kind}::{size}" for kind in ["u8", "u64"] for size in [10, 1000]]
    others = ["add", "talks", "text::5 ms", "text::a b", "copy::nap::t=1", "copy::nap::t=2"]
    assert dict(outcomes("out")) == {
        **dict.fromkeys(["parse[rb]", "parse[lt]", "dv2::add", *fills], "passed"),
        **{f"dv::{name}": "passed" for name in others},
        **dict.fromkeys(["unit", "slow", "dv::off"], "skipped"),
        **dict.fromkeys(["io::breaks", "dv2::breaks", "dv::no_iter"], "failed"),
        "no_iter": "invalid",
    }


@pytest.mark.parametrize(("old", "new"), [("\n", "\r\n"), ("\n", "\r"), (" ", "\xa0")])
def test_cargo_bench_copied_from_a_terminal_or_a_page(old, new):
    path = MADE / "cargo-bench-1.95-divan-0.1.21.txt"
    Path("copy").write_bytes(path.read_bytes().replace(old.encode(), new.encode()))
    assert values("copy", "time") == values(path, "time")


def test_libtest():
    path = write(
        "warning: unused variable\n" * 5000
        + "test new ... ignored\ntest check ... ok\n"
        + "test old ... bench:   1,234,567 ns/iter (+/- 89) = 40 MB/s\n"
        + "test new ... loading\nbench:       2.50 ns/iter (+/- 0.01)\n"
        + "quiet --- FAILED\ntest crash ... "
    )
    assert outcomes(path)[2:] == [("quiet", "failed"), ("crash", "failed")]
    assert values(path, "time") == {"old": 1.234567e-3, "new": 2.5e-9}
    assert metrics_of(results(path)[0])["bytes_per_second"]["value"] == 40e6


def test_divan():
    header = "fastest │ slowest │ median   │ mean │ samples │ iters"
    path = write(
        f"a         {header}\n"
        "├─ copy    1 µs   │ 9 ms    │ 2.5 µs   │ 1 ms │ 100     │ 100\n"
        "│          3 GiB/s│ 1 KiB/s │ 2 GiB/s  │ 1 MiB/s │      │\n"
        f"╰─ crash  b  {header}\n"
        "╰─ slow    1 m    │ 2 m     │ 1.5 m    │ 1.5 m │ 2      │ 2\n"
    )
    assert outcomes(path) == [("a::copy", "passed"), ("a::crash", "failed"), ("b::slow", "passed")]
    assert values(path, "time") == {"a::copy": 2.5e-6, "b::slow": pytest.approx(90)}
    assert metrics_of(results(path)[0])["bytes_per_second"]["value"] == 2 * 2**30


def test_a_binary_that_fails_before_any_benchmark():
    path = write(
        "     Running benches/io.rs (target/release/deps/io-0123456789abcdef)\n"
        "error: bench failed, to rerun pass `--bench io`\n"
    )
    assert outcomes(path) == [("io", "failed")]


def test_a_rabbit_file_with_the_output_of_cargo_bench_stays_one():
    log = "\ntest a ... bench: 5 ns/iter (+/- 1)\n"
    path = write(f'perf_case_name,state,perf_time,raw_result\nown,valid,3,"{log}"\n', "rows.csv")
    assert [one["perf_case_name"] for one in results(path)] == ["own"]


def test_cargo_bench_in_the_log_of_a_workflow():
    source = FIXTURES / "importers" / "cargo-bench-1.95-divan-0.1.21.txt"
    lines = source.read_text().splitlines(keepends=True)
    Path("log.txt").write_text("".join(f"2026-03-01T01:00:00.1234567Z {line}" for line in lines))
    shown = [perfscribe("show", path).stdout.split("\n", 1)[1] for path in [source, "log.txt"]]
    assert shown[0] == shown[1]
    Path("other.txt").write_text("".join(f"[job 1] {line}" for line in lines))
    assert "no benchmark's name can be read" in perfscribe("show", "other.txt").stderr


def test_a_bench_that_wrote_nothing_or_did_not_compile_is_named():
    Path("out").mkdir()
    Path("out/empty.txt").touch()
    error = 'error: could not compile `x` (bench "sort") due to 1 previous error'
    Path("out/sort.txt").write_text(f"   Compiling x v0.1.0\n{error}\n")
    done = perfscribe("show", "out")
    assert "empty.txt" in done.stderr and f"failed ({error})" in done.stdout
