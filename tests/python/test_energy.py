"""Energy and power are those of the time beside them, and of one test alone."""

import json
import re
from pathlib import Path
from typing import Any

import pytest
from suites import by_function, run_pytest, write_suite
from support import (
    SAMPLES,
    journal_text,
    metrics_of,
    perfscribe,
    record,
    result_line,
    results,
    rows,
    start,
    wait_for,
)

WATTS = 250.125
JOULES = ["--derive", "joules:J=gpu_energy"]
CONFIG = '[[derived]]\nname = "later"\nexpression = "gpu_energy"\n'


@pytest.fixture
def env(sim: dict[str, str]) -> dict[str, str]:
    return {**sim, "NVML_SIM_DEVICES": "1"}


def page_of(out: Path) -> str:
    perfscribe("report", out, "-o", "page.html")
    return Path("page.html").read_text()


def assert_covers(result: dict[str, Any], seconds: float) -> None:
    (gpu,) = result["gpu_usage"]
    assert gpu["timed_part"]
    assert gpu["sampled__sec"] == pytest.approx(seconds, abs=0.4)
    assert gpu["energy__J"] == pytest.approx(WATTS * gpu["sampled__sec"], rel=0.11)
    assert result["host_usage"]["sampled__sec"] < seconds + 0.4


def test_usage_leaves_out_fixtures_and_warm_ups(out: Path, env: dict[str, str]) -> None:
    write_suite("""
        @pytest.fixture
        def slow():
            time.sleep(0.6); yield; time.sleep(0.6)
        @pytest.fixture
        def command(perfscribe):
            perfscribe.run(["sleep", "1.1"])
        def test_call(slow):
            time.sleep(1.1)
        def test_benchmark(slow, benchmark):
            benchmark.pedantic(time.sleep, (0.11,), rounds=10)
        def test_subtests(slow, subtests):
            for _ in range(2):
                with subtests.test():
                    time.sleep(0.6)
        def test_command(perfscribe):
            perfscribe.run(["sleep", "0.6"])
            perfscribe.run(["sleep", "1.1"], warmup=1)
            time.sleep(0.6)
        def test_command_in_a_fixture(command):
            time.sleep(0.5)
    """)
    run_pytest("--perfscribe", out, env=env)
    tests = by_function(out)
    assert len(tests) == 5
    for result in tests.values():
        assert_covers(result, result["perf_time"] / 1000)
        assert result["total_time"] > result["perf_time"] / 1000 + 0.45
    counts = [result["gpu_usage"][0]["sample_count"] for result in tests.values()]
    assert sum(counts) == len(rows(out / SAMPLES)), "the samples still span setup to teardown"
    page = page_of(out)
    assert "Timed part" in page and not re.search(r"at least [\d.]+ J", page)


def test_without_a_time_of_its_call_a_test_has_all_its_usage(
    out: Path, env: dict[str, str]
) -> None:
    write_suite("""
        @pytest.fixture
        def slow():
            time.sleep(0.6)
        def test_a(slow):
            os.kill(os.getpid(), 9)
    """)
    run_pytest("--perfscribe", out, env=env, code=-9)
    (gpu,) = results(out)[0]["gpu_usage"]
    assert "timed_part" not in gpu
    assert gpu["sampled__sec"] > 0.6


def test_the_energy_beside_one_repeat_is_that_of_one(out: Path, env: dict[str, str]) -> None:
    perfscribe("run", "-o", out, "--name", "t", "--repeat", 3, "--", "sleep", 0.5, env=env)
    row = re.search(r"^t +valid +(\S+) +(\S+)", perfscribe("show", "--brief", out).stdout, re.M)
    assert row and float(row[2]) == pytest.approx(WATTS * float(row[1]), rel=0.1)


def overlap(out: Path, first: dict[str, str], second: dict[str, str]) -> str:
    """Runs a command from start to end within another, and returns what it printed."""
    script = "until [ -e done ]; do sleep 0.05; done"
    outer = start("run", "-o", out, "--name", "outer", *JOULES, "--", "sh", "-c", script, env=first)
    wait_for(lambda: '"samples"' in journal_text(out))
    inner = perfscribe("run", "-o", out, "--name", "inner", *JOULES, "--", "sleep", 1.1, env=second)
    Path("done").touch()
    assert outer.wait(20) == 0
    return inner.stderr


@pytest.mark.parametrize("devices", [("0", "0"), ("MIG-51a00100", "MIG-51a00200")])
def test_tests_on_one_board_get_no_energy(
    out: Path, env: dict[str, str], devices: tuple[str, str]
) -> None:
    env["NVML_SIM_PROFILE"] = "mig" if "MIG" in devices[0] else "h100"
    printed = overlap(out, *({**env, "CUDA_VISIBLE_DEVICES": device} for device in devices))
    assert "no energy or mean power: another test shared GPU 0" in printed
    perfscribe("run", "-o", out, "--name", "after", *JOULES, "--", "sleep", 1.1, env=env)
    *together, after = results(out)
    for result in together:
        assert result["state"] == "valid"
        assert not {"energy__J", "mean_power__W"} & set(result["gpu_usage"][0])
        assert "joules" not in metrics_of(result)
        assert "another test shared its GPU" in result["omissions"][1]
    assert "joules" in metrics_of(after)


def test_tests_on_boards_of_their_own_keep_it(out: Path, sim: dict[str, str]) -> None:
    overlap(out, *({**sim, "CUDA_VISIBLE_DEVICES": device} for device in "01"))
    assert ["joules" in metrics_of(result) for result in results(out)] == [True, True]


def test_a_killed_test_has_left_its_board(out: Path, env: dict[str, str]) -> None:
    perfscribe("run", "-o", out, "--", "sh", "-c", "kill -9 $PPID", env=env, code=-9)
    perfscribe("run", "-o", out, "--", "true", env=env)
    assert results(out)[1]["gpu_usage"][0]["shared"] is False


def test_workers_on_one_board_get_none_for_their_blocks(out: Path, env: dict[str, str]) -> None:
    write_suite("""
        import glob
        @pytest.mark.parametrize("n", range(2))
        def test_a(perfscribe, n):
            with perfscribe.measure("step") as block:
                open(f"{n}.began", "w").close()
                while len(glob.glob("*.began")) < 2:
                    time.sleep(0.01)
                time.sleep(1.1)
            assert block.joules is None
    """)
    assert "a GPU of its own" in run_pytest("--perfscribe", out, "-n", 2, env=env)
    for result in results(out):
        assert list(metrics_of(result)) == ["step"]
        assert "energy__J" not in result["gpu_usage"][0]
        assert "no step_energy: another test shared its GPU" in result["omissions"]


def test_an_overlap_that_was_not_recorded_is_inferred(out: Path, env: dict[str, str]) -> None:
    """A file where the tests' folder should be keeps them from noticing each other."""
    (out / ".perfscribe").mkdir(parents=True)
    (out / ".perfscribe/gpus").touch()
    overlap(out, env, env)
    assert all(result["gpu_usage"][0]["energy__J"] > 200 for result in results(out))
    Path("gate.toml").write_text(CONFIG)
    added = perfscribe("history", "add", out, "--config", "gate.toml")
    assert "no later: gpu_energy is not this test's" in added.stderr
    assert ",later," not in perfscribe("export", "perf-history", "--to", "csv").stdout
    page = page_of(out)
    assert "shared with another test, so no energy" in page and "on average" not in page


def test_the_chart_has_the_peak_of_the_mean_beside_it(out: Path, env: dict[str, str]) -> None:
    perfscribe("run", "-o", out, "--", "sleep", 0.2, env=env)
    page = page_of(out)
    assert "255.4 W on average" in page and "power (W), peak 255.4" in page


def test_a_stored_peak_below_its_mean_is_not_shown(out: Path) -> None:
    usage = {"gpu_id": 0, "mean_power__W": 431, "peak_power__W": 317}
    record(out, [result_line("t", samples=3, gpu_usage=[usage])])
    shown, page = perfscribe("show", out).stdout, page_of(out)
    assert " 431" in shown and " 317" not in shown
    assert "431 W on average" in page and "power (W), peak" not in page
    assert "317" in json.dumps(results(out)[0]["gpu_usage"])
