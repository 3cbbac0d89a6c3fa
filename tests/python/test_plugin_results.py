"""Which results the plugin records, and under which names."""

import json
from pathlib import Path

import pytest
from suites import by_function, run_pytest, write_suite
from support import METRICS, RESULTS, column, metrics_of, results

# What xdist before 3.9 does in each worker under `--dist loadgroup`.
OLD_XDIST = """
    def pytest_collection_modifyitems(items):
        for item in items:
            for mark in item.iter_markers("group"):
                item._nodeid = f"{item.nodeid}@{mark.args[0]}"
"""
GROUPED = """
    @pytest.mark.parametrize("host", ["me@gpu", "a]@b"])
    class TestHosts:
        @pytest.mark.MARK("gpu")
        def test_grouped(self, host): pass
        def test_free(self, host): pass
    @pytest.mark.MARK("gpu[0]")
    def test_plain(): pass
"""


def values(result: dict) -> dict[str, float]:
    return {name: metric["value"] for name, metric in metrics_of(result).items()}


@pytest.mark.parametrize("mark", ["xdist_group", "group"])
def test_a_group_is_no_part_of_a_name(out: Path, mark: str) -> None:
    write_suite(OLD_XDIST, "conftest.py")
    write_suite(GROUPED.replace("MARK", mark))
    run_pytest("--perfscribe", out, *["-n2", "--dist=loadgroup"] * (mark == "xdist_group"))
    assert sorted(by_function(out)) == [
        "TestHosts::test_free[a]@b]",
        "TestHosts::test_free[me@gpu]",
        "TestHosts::test_grouped[a]@b]",
        "TestHosts::test_grouped[me@gpu]",
        "test_plain",
    ]


@pytest.mark.parametrize(
    ("option", "code"), [("-n0", 2), ("--continue-on-collection-errors", 1), ("-n2", 1)]
)
def test_what_cannot_be_collected_is_a_failed_result(out: Path, option: str, code: int) -> None:
    write_suite("print('loading')\nimport no_such_module", "test_import.py")
    write_suite("def test_a(:", "test_syntax.py")
    write_suite("pytest.skip('no GPU', allow_module_level=True)", "test_skip.py")
    write_suite("def test_a(): pass")
    run_pytest("--perfscribe", out, option, code=code)
    found = {result["perf_case_name"]: result for result in results(out)}
    assert len(found) == len(results(out))
    assert {name: result["outcome"] for name, result in found.items()} == {
        "test_import.py": "failed",
        "test_syntax.py": "failed",
        "test_skip.py": "skipped",
        **({"test_suite.py::test_a": "passed"} if code == 1 else {}),
    }
    missing = "collection: ModuleNotFoundError: No module named 'no_such_module'"
    assert found["test_import.py"]["reason"] == missing
    assert found["test_syntax.py"]["reason"].startswith("collection: SyntaxError")
    assert "no GPU" in found["test_skip.py"]["reason"]
    log = column(out / RESULTS, "raw_result")[0]
    assert "loading" in log and "import no_such_module" in log


@pytest.mark.parametrize("workers", [0, 1])
def test_only_the_attempt_that_passed_is_valid(out: Path, workers: int) -> None:
    write_suite("""
        import collections
        attempts = collections.Counter()
        @pytest.fixture
        def passes(where):
            attempts[where] += 1
            passes = lambda phase: phase != where or attempts[where] > 1
            assert passes("setup")
            yield passes
            assert passes("teardown")
        @pytest.mark.parametrize("where", ["setup", "call", "subtest", "teardown"])
        def test_a(where, passes, record_property, subtests):
            record_property("attempt", attempts[where])
            with subtests.test():
                assert passes("subtest")
            assert passes("call")
    """)
    run_pytest("--perfscribe", out, "--reruns=1", "-n", workers)
    assert column(out / RESULTS, "state") == ["failed", "valid"] * 4
    assert column(out / METRICS, "perf_metric") == ["2"] * 4


def test_extra_info_gives_the_same_metrics_as_an_import(out: Path) -> None:
    write_suite("""
        def test_a(benchmark):
            benchmark.extra_info.update(tokens_per_sec=100, model="llama", warm=True)
            benchmark.pedantic(sum, ([1, 2],), rounds=3)
    """)
    run_pytest("--perfscribe", out, "--benchmark-json=b.json")
    live, imported = (values(*results(path)) for path in [out, "b.json"])
    assert live == pytest.approx(imported)
    assert live["tokens_per_sec"] == 100


def test_a_benchmark_with_a_stopped_clock_is_invalid(out: Path) -> None:
    write_suite("""
        @pytest.mark.benchmark(timer=lambda: 5.0)
        def test_a(benchmark): benchmark.pedantic(sum, ([1, 2],), rounds=3)
    """)
    run_pytest("--perfscribe", out, "--benchmark-quiet", code=1)
    assert column(out / RESULTS, "state") == ["invalid"]


CODSPEED = """
    def test_fixture(benchmark):
        benchmark.extra_info["tokens"] = 7
        benchmark(time.sleep, 0.002)
    def test_unused(benchmark): pass
    def test_own_fixture(codspeed_benchmark):
        codspeed_benchmark.pedantic(time.sleep, (0.02,), rounds=3)
    @pytest.mark.benchmark
    def test_marked(): time.sleep(0.01)
"""
BRIEFLY = ["--codspeed", "--codspeed-warmup-time=0.01", "--codspeed-max-rounds=3"]


@pytest.mark.parametrize("workers", [0, 1])
def test_pytest_codspeed(out: Path, workers: int) -> None:
    write_suite(CODSPEED)
    run_pytest("--perfscribe", out, *BRIEFLY, "-n", workers)
    files = [json.loads(path.read_text()) for path in Path(".codspeed").glob("*.json")]
    theirs = {one["name"]: one["stats"] for file in files for one in file["benchmarks"]}
    ours = {name: values(result) for name, result in by_function(out).items()}
    assert ours.pop("test_unused") == {}
    assert ours["test_fixture"].pop("tokens") == 7
    keys = {"median": "median", "mean": "mean", "min": "min", "max": "max", "stddev": "stdev"}
    assert len(ours) == 3
    assert ours == {
        test: {f"benchmark_{name}": stats[f"{key}_ns"] / 1e9 for name, key in keys.items()}
        for test, stats in theirs.items()
    }


def test_a_mode_of_codspeed_without_times_is_named(out: Path) -> None:
    write_suite(CODSPEED)
    output = run_pytest("--perfscribe", out, "--codspeed", "--codspeed-mode=simulation")
    assert "use --codspeed-mode walltime" in output
    assert not any(map(metrics_of, results(out)))


def test_numbers_lists_and_switches_in_toml(out: Path, sim: dict[str, str]) -> None:
    write_suite("""
        def test_a(perfscribe):
            time.sleep(0.3); perfscribe.metric("latency", float(os.environ["VALUE"]))
    """)
    run_pytest("--perfscribe=base", env={**sim, "VALUE": "1"})
    Path("pytest.ini").unlink()
    Path("pyproject.toml").write_text("""
        [tool.pytest]
        perfscribe = "out"
        perfscribe_interval = 10
        perfscribe_gpus = 0
        perfscribe_run_id = 7
        perfscribe_lock_clocks = 1200
        perfscribe_format = ["csv", "yaml"]
        perfscribe_set = "framework=trt"
        perfscribe_journal_only = true
        perfscribe_no_thinning = false
        perfscribe_base = ["base"]
        perfscribe_limit = 0.3
    """)
    assert "the gate passed" in run_pytest(env={**sim, "VALUE": "1.2"})
    (result,) = results(out)
    assert (result["gpu_idx"], result["framework"]) == ("0", "trt")
    assert result["gpu_usage"][0]["sample_count"] > 8
    assert not (out / RESULTS).exists()


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("pytest.toml", "perfscribe_interval = true"),
        ("pytest.toml", "perfscribe_journal_only = 3"),
        ("pytest.ini", "perfscribe_journal_only = perhaps"),
    ],
)
def test_a_setting_of_the_wrong_type_is_named(out: Path, file: str, text: str) -> None:
    Path(file).write_text(f"[pytest]\n{text}\n")
    assert text.split()[0] in run_pytest("--perfscribe", out, code=4)
