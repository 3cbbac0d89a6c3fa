"""The plugin when pytest, a worker or the recorder dies."""

import os
import signal
from pathlib import Path

import pytest
from suites import by_function, run_pytest, start_pytest, write_suite
from support import RESULTS, SESSIONS, agreed_names, column, metrics_of, rows, snapshot, wait_for

SUITE = """
    def recorder():
        pattern = "^[^ ]*perfscribe serve .*=%d$" % os.getpid()
        return int(subprocess.check_output(["pgrep", "-nf", pattern]))
    def test_before(): print("earlier")
    def test_dies(perfscribe):
        perfscribe.metric("so_far", 1)
        print("last words")
        {}
    def test_after(): pass
"""
FORK = (
    "os.fork() or (os.closerange(1, 3), open('child', 'w').write(str(os.getpid())), time.sleep(60))"
)


def assert_died_with_its_output(out):
    before, dying = rows(out / RESULTS)[:2]
    assert (before["state"], dying["state"]) == ("valid", "failed")
    assert dying["raw_result"].count(r"last words\n") == 1
    assert "earlier" not in dying["raw_result"]
    assert list(metrics_of(by_function(out)["test_dies"])) == ["so_far"]


@pytest.mark.parametrize(
    ("death", "options", "code"),
    [
        ("import ctypes; ctypes.string_at(0)", [], -signal.SIGSEGV),
        ("os.killpg(0, signal.SIGKILL)", [], -signal.SIGKILL),
        ("os._exit(0)", [], 0),
        ("time.sleep(60)", ["--timeout=1", "--timeout-method=thread"], 1),
        ("time.sleep(60)", ["--timeout=1", "--timeout-method=signal"], 1),
        ("os.killpg(0, signal.SIGINT); time.sleep(60)", [], 2),
        ("pytest.exit('enough', 7)", [], 7),
    ],
)
def test_the_running_test_is_failed_without_a_further_command(out, sim, death, options, code):
    write_suite(SUITE.format(death))
    run_pytest("--perfscribe", out, *options, code=code, env=sim, start_new_session=True)
    assert_died_with_its_output(out)
    assert rows(out / SESSIONS)[0]["end_timestamp"]


def test_a_forked_child_that_keeps_the_connection_hides_no_death(out):
    write_suite(SUITE.format(f"{FORK}; time.sleep(0.2); os.kill(os.getpid(), 9)"))
    with start_pytest("--perfscribe", out) as process:
        assert process.wait(20) == -9
        wait_for(lambda: b"test_dies" in snapshot(out).get(RESULTS, b""), 5)
        os.kill(int(Path("child").read_text()), signal.SIGKILL)
    assert_died_with_its_output(out)


def test_output_survives_the_death_of_both(out):
    write_suite(SUITE.format("time.sleep(0.5); os.kill(recorder(), 9); os.kill(os.getpid(), 9)"))
    run_pytest("--perfscribe", out, code=-9)
    run_pytest("--perfscribe", out, "-k", "after")
    assert_died_with_its_output(out)


def test_tests_go_on_when_the_recorder_dies(out):
    write_suite(SUITE.format("os.kill(recorder(), 9); perfscribe.metric('lost', 1)"))
    output = run_pytest("--perfscribe", out)
    assert "3 passed" in output
    assert "the recorder died: it was killed by signal 9" in output
    assert column(out / RESULTS, "state") == ["valid", "failed", "valid"]


@pytest.mark.parametrize("also", ["", "time.sleep(0.3); os.kill(recorder(), 9);"])
def test_a_crashed_workers_test_is_recorded_once(out, also):
    write_suite(SUITE.format(f"{also}os.kill(os.getpid(), 9)"))
    output = run_pytest("--perfscribe", out, "-n", 2, code=1)
    states = {name: test["state"] for name, test in by_function(out).items()}
    assert states == {"test_before": "valid", "test_dies": "failed", "test_after": "valid"}
    assert len(agreed_names(out)) == 3
    assert b"last words" in snapshot(out)[RESULTS]
    assert "2 valid" in output


@pytest.mark.parametrize("capture", ["fd", "no"])
def test_a_wait_for_all_children_ends(out, capture):
    write_suite("""
        from perfscribe import data_export
        def test_waits():
            open("log", "w").close(), data_export.get_log("log")
            os.spawnlp(os.P_NOWAIT, "true", "true")
            os.wait()
            pytest.raises(ChildProcessError, os.wait)
    """)
    run_pytest("--perfscribe", out, f"--capture={capture}", "--timeout=20")
    assert column(out / RESULTS, "state") == ["valid"]


def test_uncaptured_output_survives_a_crash(out):
    write_suite(SUITE.format("os.kill(os.getpid(), 9)"))
    output = run_pytest("--perfscribe", out, "-s", code=-9, env={"PYTHONUNBUFFERED": ""})
    assert output.count("last words") == 1
    assert_died_with_its_output(out)


def test_uncaptured_output_flows_on_when_the_recorder_dies(out):
    more = "os.kill(recorder(), 9); time.sleep(0.2); print('x' * 300_000)"
    write_suite(SUITE.format(more).replace("test_after(): pass", "test_after(): print('later')"))
    output = run_pytest("--perfscribe", out, "-s")
    assert "3 passed" in output
    assert output.count("x") >= 300_000
    assert "later" in rows(out / RESULTS)[2]["raw_result"]
