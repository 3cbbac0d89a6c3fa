"""The pytest plugin on whole suites."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from suites import by_function, run_pytest, write_suite
from support import (
    METRICS,
    RESULTS,
    RESULTS_YAML,
    SESSIONS,
    agreed_names,
    column,
    metrics_of,
    results,
    rows,
    runs,
)

OUTCOMES = """
    import logging
    @pytest.fixture
    def bad_setup(): raise OSError("no model")
    @pytest.fixture
    def bad_teardown():
        yield
        raise OSError("still busy")
    @pytest.fixture
    def noisy():
        print("before")
        yield
        print("after")
    def test_passes(noisy):
        os.system("echo during; echo aside >&2")
        time.sleep(0.25)
        logging.warning("logged")
    def test_fails(): assert 1 == 2
    def test_setup(bad_setup): pass
    def test_teardown(bad_teardown): pass
    @pytest.mark.skip(reason="no GPU")
    def test_skipped(): pass
    @pytest.mark.xfail
    def test_xfails(): assert False
    @pytest.mark.xfail(strict=True)
    def test_strict(): pass
"""


@pytest.mark.parametrize("workers", [0, 2])
def test_an_unchanged_suite(out, sim, workers):
    write_suite(OUTCOMES)
    output = run_pytest("--perfscribe", out, "-n", workers, code=1, env=sim)
    tests = by_function(out)
    assert {name: test["outcome"] for name, test in tests.items()} == {
        "test_passes": "passed",
        **dict.fromkeys(["test_fails", "test_setup", "test_teardown", "test_strict"], "failed"),
        "test_skipped": "skipped",
        "test_xfails": "expected_failure",
    }
    assert tests["test_teardown"]["reason"] == "teardown: OSError: still busy"
    assert 250 < tests["test_passes"]["perf_time"] < tests["test_passes"]["total_time"] * 1000
    assert [gpu["sample_count"] > 2 for gpu in tests["test_passes"]["gpu_usage"]] == [True] * 2
    raw = dict(zip(column(out / RESULTS, "perf_case_name"), column(out / RESULTS, "raw_result")))
    assert len(raw) == 5
    assert (
        r"('stdout', 'before\nduring\nafter\n'), ('stderr', 'aside\nWARN"
        in raw["test_suite.py::test_passes"]
    )
    assert "assert 1 == 2" in raw["test_suite.py::test_fails"]
    ((session,),) = [run["sessions"] for run in runs(out)]
    assert session["end_timestamp"]
    assert len(rows(out / SESSIONS)) == 1
    assert all(count in output for count in ["1 valid", "4 failed", "1 skipped"])


@pytest.mark.parametrize("capture", ["sys", "tee-sys", "no"])
def test_other_kinds_of_capture(out, capture):
    write_suite("def test_a(): print('said')")
    run_pytest("--perfscribe", out, f"--capture={capture}")
    assert column(out / RESULTS, "raw_result")[0].count("said") == 1


def test_uncaptured_output_is_shown_in_order_and_logged(out):
    write_suite("""
        @pytest.fixture(scope="module")
        def server():
            subprocess.Popen("while [ ! -e over ]; do sleep 0.05; done; echo outlived", shell=True)
        def test_a(server):
            print("from Python")
            __import__("ctypes").CDLL(None).puts(b"from C")
            subprocess.run("echo one > /dev/stderr; seq 50000; echo two > /dev/stderr", shell=True)
        def test_b(capfd):
            os.write(1, b"asserted")
            assert capfd.readouterr().out == "asserted"
            print("unread")
        def test_c(): pass
    """)
    Path("conftest.py").write_text("def pytest_unconfigure(): open('over', 'w').close()")
    output = run_pytest("--perfscribe", out, "-sv", env={"PYTHONUNBUFFERED": ""})
    said = "from Python\nfrom C\none\n" + "".join(f"{n}\n" for n in range(1, 50_001)) + "two\n"
    parts = ["test_a", "SAID", "PASSED", "test_b", "unread", "outlived"]
    assert re.search(".*".join(parts), output.replace(said, "SAID"), re.DOTALL)
    first, second, third = (result.get("log_file") for result in results(out))
    assert (out / first).read_text().partition("\n")[2] == said
    assert (out / second).read_text().split("\n")[1:] == ["unread", ""]
    assert third is None


def test_uncaptured_streams_that_go_apart_stay_apart(out):
    write_suite("""
        def test_a():
            print("to output"), print("to error", file=sys.stderr)
            daemon = subprocess.Popen(["sleep", "60"], stdout=subprocess.DEVNULL)
            open("pid", "w").write(str(daemon.pid))
    """)
    command = [sys.executable, "-m", "pytest", "-s", f"--perfscribe={out}"]
    with open("errors", "w") as errors:
        # The daemon must not keep standard output open, since it does not have it.
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=errors, timeout=30)
    os.kill(int(Path("pid").read_text()), 9)
    assert b"to output" in done.stdout and Path("errors").read_text() == "to error\n"
    (raw,) = column(out / RESULTS, "raw_result")
    assert r"('stdout', 'to output\n'), ('stderr', 'to error\n')" in raw


FIXTURE = r"""
    from datetime import timedelta
    @pytest.mark.perfscribe(network_name="llama", framework="trt", gpus=[1])
    def test_all(perfscribe, record_property):
        perfscribe.metric("rate", 50, unit="tok/s", better="higher",
                          threshold=0.2, absolute_threshold=3)
        perfscribe.metric("latency", samples=(n / 2 for n in [1, 9, 2]))
        perfscribe.metric("odd", float("nan"))
        perfscribe.set(flags="--fp16", engine_build_time=timedelta(seconds=1.5), extra={"batch": 8})
        for name, value in [("loss", 0.5), ("rate", 1), ("text", "3"), ("flag", True)]:
            record_property(name, value)
        for _ in range(3):
            with perfscribe.measure("step") as block:
                time.sleep(0.35)
        assert block.seconds >= 0.35
        for bad in [lambda: perfscribe.set(netwrk_name="x"), lambda: perfscribe.metric("m", "1")]:
            pytest.raises(TypeError, bad)
    def test_commands(perfscribe):
        for took in [5, 7]:
            done = perfscribe.run(["echo", f"took {took}"], metrics={"t:ms": r"k (\d)"}, repeat=2)
        assert done.returncode == 0
    def test_no_match(perfscribe):
        perfscribe.run(["true"], metrics=[r"t=(\d)"])
    def test_bad_commands(perfscribe):
        pytest.raises(subprocess.TimeoutExpired, perfscribe.run, ["sleep", "9"], timeout=0.1)
        pytest.raises(subprocess.CalledProcessError, perfscribe.run, ["no-such-program"])
        assert perfscribe.run(["sh", "-c", "exit 3"], check=False).returncode == 3
"""


def test_the_fixture_and_the_marker(out, sim):
    write_suite(FIXTURE)
    run_pytest("--perfscribe", out, "--strict-markers", "-W", "error", env=sim, code=1)
    tests = by_function(out)
    test, metrics = tests["test_all"], metrics_of(tests["test_all"])
    assert (test["network_name"], test["gpu_idx"], test["engine_build_time"]) == ("llama", "1", 1.5)
    assert list(metrics) == ["rate", "latency", "odd", "step", "step_energy", "loss"]
    assert (metrics["latency"]["value"], metrics["latency"]["samples"]) == (1.0, [0.5, 4.5, 1.0])
    assert len(metrics["step"]["samples"]) == 3
    assert metrics["step_energy"]["value"] == pytest.approx(
        260.125 * metrics["step"]["value"], rel=0.1
    )
    row = rows(out / METRICS)[0]
    assert row["perf_case_name"] == "test_suite.py::test_all_metric_rate"
    assert (row["perf_metric"], row["threshold"], row["absolute_threshold"]) == ("50", "-0.2", "3")

    metrics = metrics_of(tests["test_commands"])
    assert (metrics["t"]["samples"], metrics["t_2"]["value"]) == ([5, 5], 7)
    assert column(out / RESULTS, "raw_result")[1].count("took") == 4
    assert tests["test_no_match"]["reason"] == "metric t never matched"
    assert column(out / RESULTS, "state") == ["valid", "valid", "invalid", "failed"]
    assert len(agreed_names(out)) == 4


def test_with_the_plugin_off_the_fixture_works_and_nothing_is_started(tmp_path):
    write_suite(FIXTURE)
    before = {*tmp_path.iterdir(), tmp_path / ".benchmarks"}
    output = run_pytest(
        "-W", "error", env={"PERFSCRIBE_BINARY": "/absent", "PYTHONDONTWRITEBYTECODE": "1"}
    )
    assert "4 passed" in output
    assert set(tmp_path.iterdir()) == before


def test_measure_waits_for_cuda_only_if_torch_has_started_it(out):
    write_suite("""
        import types
        @pytest.mark.parametrize("started", [False, True])
        def test_a(perfscribe, started):
            calls = []
            cuda = types.SimpleNamespace(is_initialized=lambda: started)
            cuda.synchronize = lambda: calls.append(time.sleep(0.2))
            sys.modules["torch"] = types.SimpleNamespace(cuda=cuda)
            with perfscribe.measure("m") as block:
                assert len(calls) == started
            assert (0.2 <= block.seconds < 0.4) == started
    """)
    run_pytest("--perfscribe", out)
    assert [list(metrics_of(result)) for result in results(out)] == [["m"]] * 2


def test_pytest_benchmark(out):
    write_suite("def test_a(benchmark): benchmark.pedantic(time.sleep, (0.01,), rounds=5)")
    run_pytest("--perfscribe", out)
    metrics = metrics_of(results(out)[0])
    assert (
        sorted(metrics["benchmark_median"]["samples"])[2]
        == metrics["benchmark_median"]["value"]
        > 0.01
    )
    assert metrics["benchmark_ops"]["value"] == pytest.approx(
        1 / metrics["benchmark_mean"]["value"]
    )


@pytest.mark.parametrize(
    ("marker", "message"), [("netwrk_name='x'", "did you mean"), ("gpus='9'", "0 to 1")]
)
def test_a_bad_marker_fails_its_own_test(out, sim, marker, message):
    write_suite(f"@pytest.mark.perfscribe({marker})\ndef test_a(): pass\ndef test_b(): pass")
    assert message in run_pytest("--perfscribe", out, code=1, env=sim)
    assert column(out / RESULTS, "state") == ["failed", "valid"]


def test_ini_forms(tmp_path):
    write_suite("def test_a(perfscribe): perfscribe.metric('m', 1)")
    Path("pytest.ini").write_text(
        "[pytest]\nperfscribe = here\nperfscribe_format = csv\nperfscribe_test_prefix = ini\n"
        "perfscribe_set =\n  trt_branch=topic\n  framework=trt\n"
    )
    Path("sub").mkdir()
    run_pytest("..", "--perfscribe-test-prefix=given", cwd="sub")
    run_pytest("--perfscribe=")
    run_pytest("--collect-only")
    out = tmp_path / "here"
    assert column(out / METRICS, "perf_case_name") == ["given/test_suite.py::test_a_metric_m"]
    assert column(out / SESSIONS, "trt_branch") + column(out / RESULTS, "framework") == [
        "topic",
        "trt",
    ]
    assert not (out / RESULTS_YAML).exists()
    assert len(runs(out)) == 1


def test_every_option_has_the_prefix_and_an_ini_form():
    output = run_pytest("--help")
    section = output.partition("recording performance tests:\n")[2].partition("\n\n")[0]
    flags = [line.split()[0].partition("=")[0] for line in section.splitlines() if line[2] == "-"]
    assert len(flags) > 10
    for flag in flags:
        assert flag.startswith("--perfscribe")
        assert f"\n  {flag[2:].replace('-', '_')} (" in output


@pytest.mark.parametrize("workers", [0, 2])
def test_a_directory_outside_the_project_does_not_change_node_ids(tmp_path, out, workers):
    Path("project").mkdir()
    Path("project/pytest.ini").write_text("[pytest]\npython_functions = check_*\n")
    Path("project/test_a.py").write_text("def check_a(): pass")
    for _ in range(2):
        run_pytest("--perfscribe", out, "-n", workers, cwd="project")
    assert agreed_names(out) == ["test_a.py::check_a"] * 2


@pytest.mark.parametrize(
    ("option", "message"),
    [("--perfscribe=/proc/x", "cannot create"), ("--perfscribe-format=xml", "csv, yaml")],
)
def test_a_bad_option_stops_before_any_test(out, option, message):
    write_suite("def test_a(): open('ran', 'w')")
    assert message in run_pytest("--perfscribe", out, option, code=4)
    assert not Path("ran").exists()


def test_workers_that_share_a_gpu_are_marked_unless_each_gets_its_own(tmp_path, out, sim):
    Path("conftest.py").write_text("import os\nSEEN = os.environ.get('CUDA_VISIBLE_DEVICES')")
    write_suite("""
        import conftest, glob
        @pytest.mark.parametrize("n", range(2))
        def test_a(perfscribe, n):
            perfscribe.set(flags=conftest.SEEN)
            open(f"{os.getppid()}.{n}", "w").close()
            while len(glob.glob(f"{os.getppid()}.*")) < 2:
                time.sleep(0.01)
    """)
    assert "shared its GPU" in run_pytest("--perfscribe", "shared", "-n", 2, env=sim)
    assert [result["shared_gpu"] for result in results("shared")] == [True] * 2
    run_pytest("--perfscribe", out, "-n", 2, "--perfscribe-gpu-per-worker", env=sim)
    for result in results(out):
        assert [gpu["uuid"] for gpu in result["gpu_usage"]] == [result["flags"]]
        assert not result["shared_gpu"]
    too_many = run_pytest(
        "--perfscribe", out, "-n", 3, "--perfscribe-gpu-per-worker", env=sim, code=4
    )
    assert "3 workers and 2 GPUs" in too_many
