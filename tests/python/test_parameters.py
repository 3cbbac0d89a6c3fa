"""A result's parameters: where they come from, and where they go."""

import json
from pathlib import Path

import duckdb
import pytest
from suites import by_function, run_pytest, write_suite
from support import (
    FIXTURES,
    RESULTS,
    SHARED,
    column,
    needs_shared,
    perfscribe,
    record,
    result_line,
    results,
    rows,
    snapshot,
)


def typed(parameters):
    """`==` alone takes 1, 1.0 and True for the same."""
    return json.dumps(parameters)


def found_in(path):
    return {one["perf_case_name"]: typed(one.get("parameters")) for one in results(path)}


def assert_found(path, expected):
    found = found_in(path)
    assert {name: found.get(name) for name in expected} == {
        name: typed(parameters) for name, parameters in expected.items()
    }, found


def test_pytest_gives_arguments_by_name(out):
    write_suite("""
        @pytest.fixture(params=["cold"])
        def cache(request): return object()
        @pytest.mark.parametrize("share, warm", [(0.5, True)])
        @pytest.mark.parametrize("n", [8, "9"])
        def test_many(n, share, warm, cache): pass
        def test_none(): pass
        @pytest.mark.parametrize("n", [])
        def test_empty(n): pass
        @pytest.mark.perfscribe(parameters={"own": 1})
        @pytest.mark.parametrize("n", [1])
        def test_marked(n): pass
        @pytest.mark.parametrize("n", [1])
        def test_set(n, perfscribe): perfscribe.set(parameters={"own": 2})
        @pytest.mark.parametrize("n", [1])
        def test_zz_crash(n): os.kill(os.getpid(), signal.SIGKILL)
    """)
    run_pytest(f"--perfscribe={out}", code=-9)
    found = {name: one.get("parameters") for name, one in by_function(out).items()}
    common = {"share": 0.5, "warm": True, "cache": "cold"}
    assert list(found.values()) == [
        *[{"n": 8, **common}, {"n": "9", **common}, None, None],
        *[{"own": 1}, {"own": 2}, {"n": 1}],
    ]
    assert "parameters" not in rows(out / RESULTS)[0]


def test_pytest_gives_any_argument_a_form_that_is_the_same_in_every_run(out):
    cases = [
        ("numpy.int32(3)", 3),
        ("numpy.float32(0.5)", 0.5),
        ("numpy.bool_(True)", True),
        ("numpy.dtype('float16')", "float16"),
        ("numpy.float16", "float16"),
        ("enum.IntEnum('Mode', 'FAST').FAST", "Mode.FAST"),
        ("pathlib.Path('a/b')", "a/b"),
        ("sorted", "sorted"),
        ("None", "None"),
        ("(2, [3, 'x'])", "(2, [3, 'x'])"),
        ("{'batch': 8}", "{'batch': 8}"),
        ("float('inf')", {"$float": "inf"}),
        ("2**70", {"$int": str(2**70)}),
        ("pytest.param(object(), id='named')", "named"),
        ("pytest.param('x' * 10**6, id='long')", "long"),
        ("pytest.param(numpy.zeros(9), id='array')", "array"),
        ("pytest.param([object()], id='objects')", "objects"),
        ("pytest.param(Awkward(), id='awkward')", "awkward"),
        ("pytest.param('\\udc80', id='surrogate')", "?"),
    ]
    write_suite(f"""
        import enum, pathlib, numpy
        class Awkward:
            __module__ = None
            @property
            def __name__(self): raise RuntimeError
        @pytest.mark.parametrize("value", [{", ".join(source for source, _ in cases)}])
        def test_one(value): pass
        @pytest.mark.parametrize("model, n", [(object(), 4)])
        def test_two(model, n): pass
    """)
    run_pytest(f"--perfscribe={out}")
    expected = [*({"value": value} for _, value in cases), {"model": "model0", "n": 4}]
    assert list(found_in(out).values()) == list(map(typed, expected))


def test_the_file_that_pytest_benchmark_writes():
    write_suite("""
        @pytest.mark.parametrize("n, kind, limit", [(10, "10", None), (20, object(), 0.5)])
        def test_a(benchmark, n, kind, limit): benchmark.pedantic(time.time)
        @pytest.mark.parametrize("model", [object()], ids=["llama"])
        def test_b(benchmark, model): benchmark.pedantic(time.time)
    """)
    run_pytest("--benchmark-json=b.json")
    assert [one["parameters"] for one in results("b.json")] == [
        {"n": 10, "kind": "10", "limit": "None"},
        {"n": 20, "kind": "<object object>", "limit": 0.5},
        {"model": "llama"},
    ]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("criterion-0.8.2", {"copy/h2d/vec<u8>/4096": {"value": 4096}, "copy/h2d/flat": None}),
        ("gbench-1.9.5-aggregates-nan.json", {"A/64/repeats:3": {"arg0": 64}}),
        ("../cases/hyperfine-parameters/new.json", {"./serve[batch=64]": {"batch": 64}}),
        (
            "cargo-bench-1.95-divan-0.1.21.txt",
            {
                "dv::add": None,
                "dv::text::5 ms": {"arg0": "5 ms"},
                "dv::copy::nap::t=2": {"threads": 2},
                "dv::copy::fill::u8::1000": {"arg0": 1000},
            },
        ),
    ],
)
def test_the_files_of_other_harnesses(path, expected, out):
    perfscribe("import", FIXTURES / "importers" / path, "-o", out)
    assert_found(out, expected)


def test_google_benchmarks_settings_are_no_parameters():
    expected = {
        "copy/8/stride:-2/min_time:0.1/real_time/threads:4": {
            "arg0": 8,
            "stride": -2,
            "threads": 4,
        },
        "Fixture/parse/16": {"arg0": 16},
        "Fixture/parse": None,
        "64": None,
    }
    each = {"iterations": 1, "real_time": 1, "time_unit": "s"}
    benchmarks = [{"name": name, **each} for name in expected]
    Path("g.json").write_text(json.dumps({"context": {"num_cpus": 1}, "benchmarks": benchmarks}))
    assert_found("g.json", expected)


def test_text_is_a_number_only_if_nothing_is_lost():
    given = {"a": "64", "b": "0.5", "c": "true", "d": "007", "e": "1.10", "f": "1e3", "g": "[1]"}
    entry = {"command": "go", "mean": 1, "times": [1], "exit_codes": [0], "parameters": given}
    Path("h.json").write_text(json.dumps({"results": [entry]}))
    assert_found("h.json", {"go": given | {"a": 64, "b": 0.5, "c": True}})


@needs_shared
@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("g0_2021-03/test.json", {"In": "F32", "Out": "F32", "Elements": 2**32}),
        ("g1b_2021-12_examples/skip.json", {"Duration": 0.001, "Kramble": "Baz"}),
        ("g1b_2021-12_examples/enums.json", {"SomeInts": "-12"}),
        ("g2_2022-01/test_ref.json", {"BlockSize": 1024, "NumBlocks": 1024}),
        ("g2_2026_pairbench/nvbench.json", {"Elements": 2**26}),
    ],
)
def test_nvbenchs_axes_in_every_generation(file, expected):
    assert typed(expected) in found_in(Path(SHARED) / "data/nvbench" / file).values()


def sweep(values, **fields):
    return [
        result_line("sort", parameters={"n": n}, metrics=[{"name": "t", "value": value}], **fields)
        for n, value in values.items()
    ]


def test_they_reach_the_table_and_the_history_and_come_back():
    parameters = {"n": 8, "share": 1.0, "warm": True, "text": 'a,"b"\n'}
    record("run", [result_line("t[8]", parameters=parameters), result_line("t[9]")])
    perfscribe("history", "add", "run", "-o", "history")
    perfscribe("export", "history", "--to", "csv", "-o", "table.csv")
    cells = column("table.csv", "parameters")
    assert (typed(json.loads(cells[0])), cells[1]) == (typed(parameters), "")
    query = "select parameters->>'n' from 'history/values/**/*.parquet' order by name"
    assert duckdb.sql(query).fetchall() == [("8",), (None,)]
    for path in ["history", "table.csv"]:
        assert_found(path, {"t[8]": parameters, "t[9]": None})


def test_the_rabbit_files_do_not_change():
    record("with", [result_line("t", parameters={"n": 8})])
    record("without", [result_line("t")])
    assert snapshot(Path("with")) == snapshot(Path("without"))


@pytest.mark.parametrize(("fields", "start"), [({}, ""), ({"network_name": "net"}, "net, ")])
def test_they_tell_apart_tests_of_one_name(fields, start):
    record("base", sweep({1: 10, 2: 100}, **fields))
    record("new", sweep({2: 100, 1: 30}, **fields))
    done = perfscribe("compare", "--base", "base", "--new", "new", "--json", code=1)
    small, large = f"sort ({start}n=1)", f"sort ({start}n=2)"
    verdicts = {row["name"]: row["verdict"] for row in json.loads(done.stdout)["rows"]}
    assert verdicts == {small: "regressed", large: "unchanged"}
    perfscribe("export", "base", "--to", "csv", "-o", "table.csv")
    assert column("table.csv", "name") == [small, large]


def test_a_test_is_the_same_with_parameters_and_without():
    record("base", [result_line("t"), result_line("u[a]", parameters={"path": "/tmp/1"})])
    new = [
        result_line("t", parameters={"n": 1}),
        result_line("u[a]", parameters={"path": "/tmp/2"}),
    ]
    record("new", new)
    done = perfscribe("compare", "--base", "base", "--new", "new", "--json")
    assert [row["verdict"] for row in json.loads(done.stdout)["rows"]] == ["unchanged"] * 2
    perfscribe("history", "add", "base", "new", "-o", "history")
    assert {one["perf_case_name"] for one in results("history")} == {"t", "u[a]"}


def test_columns_of_your_own_keep_their_names():
    extra = {"parameters": "7B", "ab_side": "left", "ab_round": "last"}
    for side in ["base", "new"]:
        record(side, [result_line("t", parameters={"n": 1}, extra=extra)])
    assert extra.items() <= rows(f"new/{RESULTS}")[0].items()
    for journal in Path().glob("*/journal/*"):
        journal.unlink()
    (result,) = results("new")
    assert (result["extra"], result.get("parameters")) == (extra, None)
    done = perfscribe("compare", "--base", "base", "--new", "new", "--json")
    assert [row["verdict"] for row in json.loads(done.stdout)["rows"]] == ["unchanged"]


def test_other_text_in_a_tables_column_is_kept_but_gives_no_parameters():
    header = "run_id,time,name,parameters,metric,value\n"
    Path("t.csv").write_text(f"{header}a,2026-01-01,t,n=8,m,1\na,2026-01-01,u,[1],m,1\n")
    assert_found("t.csv", {"t": None, "u": None})
    perfscribe("export", "t.csv", "--to", "csv", "-o", "again.csv")
    assert column("again.csv", "parameters") == ["n=8", "[1]"]


def test_parameters_that_are_no_map_are_refused(out):
    done = record(out, [result_line("t", parameters=[1])], code=None)
    assert done.returncode != 0 and "parameters" in done.stderr and "an object" in done.stderr
