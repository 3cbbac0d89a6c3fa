"""The plugin beside other plugins, and beside tests that meddle with their process."""

from suites import by_function, run_pytest, write_suite
from support import RESULTS, column, metrics_of


def values(result):
    return {name: metric["value"] for name, metric in metrics_of(result).items()}


def test_forked_tests_get_pytests_verdict(out):
    # The protocol of pytest-forked, whose last release does not run under this pytest.
    write_suite(
        """
        import pickle
        from _pytest.runner import runtestprotocol
        def pytest_addoption(parser): parser.addoption("--forked", action="store_true")
        @pytest.hookimpl(tryfirst=True)
        def pytest_runtest_protocol(item):
            if not os.fork():
                reports = [one._to_json() for one in runtestprotocol(item, log=False)]
                open("reports", "wb", 0).write(pickle.dumps(reports))
                os._exit(0)
            reports = [pytest.TestReport(item.nodeid, item.location, {}, "failed", "died", "???")]
            if os.wait()[1] == 0:
                reports = map(pytest.TestReport._from_json, pickle.load(open("reports", "rb")))
            for report in reports: item.ihook.pytest_runtest_logreport(report=report)
            return True
        """,
        "conftest.py",
    )
    write_suite("""
        def test_a(perfscribe, record_property):
            perfscribe.metric("m", 1); record_property("p", 2); print("said")
        def test_dies(): os.kill(os.getpid(), 9)
        def test_fails(): assert False
        def test_z(): pass
    """)
    run_pytest("--forked", "--perfscribe", out, code=1)
    assert column(out / RESULTS, "state") == ["valid", "failed", "failed", "valid"]
    assert values(by_function(out)["test_a"]) == {"m": 1, "p": 2}
    assert "said" in column(out / RESULTS, "raw_result")[0]


def test_forked_children_share_the_fixture(out):
    write_suite("""
        def test_a(perfscribe):
            children = []
            for child in range(3):
                children.append(os.fork())
                if not children[-1]:
                    for n in range(50): perfscribe.metric(f"m{child}_{n}", n)
                    os._exit(0)
            for child in children: os.waitpid(child, 0)
    """)
    run_pytest("--perfscribe", out)
    assert len(metrics_of(by_function(out)["test_a"])) == 150


def test_meddling_and_odd_properties_fail_nothing(out):
    write_suite("""
        def test_fake_files(fs): print("x")
        def test_close(): os.close(1)
        def test_huge(record_property): record_property("n", 10**400); record_property("k", 1)
    """)
    run_pytest("--perfscribe", out)
    assert column(out / RESULTS, "state") == ["valid"] * 3
    assert values(by_function(out)["test_huge"]) == {"k": 1}


def test_output_of_capsys_and_subtests_reaches_the_log(out):
    write_suite("""
        def test_a(capsys): print("unread")
        def test_b(subtests):
            with subtests.test(): print("within")
    """)
    run_pytest("--perfscribe", out)
    first, second = column(out / RESULTS, "raw_result")
    assert (first.count("unread"), second.count("within")) == (1, 1)


def test_later_figures_and_first_failures_count(out):
    write_suite("""
        def test_a(perfscribe):
            with perfscribe.measure("given"): pass
            perfscribe.metric("given", 42)
        def test_b(perfscribe):
            perfscribe.run(["false"], check=False); perfscribe.run(["true"])
    """)
    run_pytest("--perfscribe", out, code=1)
    first, second = by_function(out).values()
    assert values(first)["given"] == 42
    assert (second["state"], second["return_code"], second["command_str"]) == ("failed", 1, "false")


def test_workers_keep_their_own_gpu_and_their_benchmarks(out, sim):
    write_suite("""
        @pytest.mark.perfscribe(gpus="0,1")
        def test_a(benchmark, perfscribe):
            perfscribe.set(flags=os.environ["CUDA_VISIBLE_DEVICES"])
            benchmark.pedantic(time.sleep, (0.001,), rounds=3)
    """)
    run_pytest("--perfscribe", out, "-n2", "--perfscribe-gpu-per-worker", env=sim)
    result = by_function(out)["test_a"]
    assert [gpu["uuid"] for gpu in result["gpu_usage"]] == [result["flags"]]
    assert len(metrics_of(result)["benchmark_median"]["samples"]) == 3
