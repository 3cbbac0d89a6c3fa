"""Locking clocks, as the simulator's log of calls shows it."""

import signal
from pathlib import Path

import pytest
from suites import run_pytest, write_suite
from support import SAMPLES, column, journal_text, perfscribe, results, start, wait_for, warnings_in

LOCK = "SetGpuLockedClocks device=0 min=1200 max=1200 result=0"
RESET = "ResetGpuLockedClocks device=0 result=0"


@pytest.fixture
def env(sim, tmp_path):
    return {**sim, "NVML_SIM_DEVICES": "1", "NVML_SIM_CALL_LOG": str(tmp_path / "calls")}


def calls():
    return Path("calls").read_text().replace("nvmlDevice", "").splitlines()


def run(out, env, clocks="1200", seconds=0, **settings):
    env = {**env, **{f"NVML_SIM_{key.upper()}": str(value) for key, value in settings.items()}}
    return perfscribe("run", "-o", out, f"--lock-clocks={clocks}", "--", "sleep", seconds, env=env)


def hold(out, env):
    process = start("run", "-o", out, "--lock-clocks=1200", "--", "sleep", 60, env=env)
    wait_for(lambda: '"samples"' in journal_text(Path(out)))
    return process


@pytest.mark.parametrize(
    ("profile", "clocks", "method", "changes"),
    [
        ("h100", "1200", "locked_clocks", ["GpuLockedClocks"]),
        ("h100", "1200,2600", "locked_clocks", ["GpuLockedClocks", "ApplicationsClocks"]),
        ("geforce", "1200,2600", "locked_clocks", ["GpuLockedClocks", "MemoryLockedClocks"]),
        ("old-driver", "1200", "application_clocks", ["ApplicationsClocks"]),
    ],
)
def test_each_change_is_undone(out, env, profile, clocks, method, changes):
    run(out, env, clocks, profile=profile)
    done = [call.split()[0] for call in calls() if call.endswith("result=0")]
    assert done == [f"{verb}{change}" for verb in ["Set", "Reset"] for change in changes]
    assert set(column(out / SAMPLES, "gpu_clock__MHz")) == {"1200"}
    (gpu,) = results(out)[0]["gpu_usage"]
    assert (gpu["clock_lock"], gpu["clock_target__MHz"]) == (method, 1200)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_releases_them(out, env, number):
    process = hold(out, env)
    process.send_signal(number)
    process.wait(10)
    assert calls() == [LOCK, RESET]


def test_only_the_last_holder_resets(out, env):
    holder = hold("elsewhere", env)
    run(out, env)
    assert "another run holds them at 1200 MHz" in run(out, env, "900").stderr
    perfscribe("doctor", env=env)
    assert calls() == [LOCK, LOCK]
    holder.terminate()
    holder.wait(10)
    assert calls() == [LOCK, LOCK, RESET]


@pytest.mark.parametrize("command", [["doctor"], ["run", "--", "true"]])
def test_what_a_kill_left_is_freed_once(out, env, command):
    process = hold(out, env)
    process.kill()
    process.wait()
    assert calls() == [LOCK]
    assert "stay locked" in perfscribe(*command, env={**env, "NVML_SIM_NO_PERMISSION": "1"}).stderr
    assert "free again" in perfscribe(*command, env=env).stderr
    assert not warnings_in(perfscribe(*command, env=env))
    assert calls().count(RESET) == 1


def test_without_permission_the_test_goes_on(out, env):
    (warning,) = warnings_in(
        run(out, env, seconds=0.5, no_permission=1, devices=2, throttle_after_ms=0)
    )
    assert "GPU 0, 1: clocks are not locked: no permission" in warning
    (result,) = results(out)
    assert result["state"] == "valid"
    assert {gpu["clock_lock"] for gpu in result["gpu_usage"]} == {"not_locked"}
    assert not any("Reset" in call for call in calls())


def test_a_lock_that_does_not_hold_makes_the_result_invalid(out, env):
    run(out, env, seconds=0.9, throttle_after_ms=200)
    (result,) = results(out)
    assert result["state"] == "invalid"
    assert result["reason"] == "GPU 0 ran at 600 MHz, more than 7% below its locked 1200 MHz"


def test_the_plugin_releases_them_even_when_pytest_is_killed(out, env):
    write_suite("def test_a(): os.kill(os.getpid(), 9)")
    run_pytest("--perfscribe", out, "--perfscribe-lock-clocks=1200", env=env, code=-9)
    assert calls() == [LOCK, RESET]


@pytest.mark.parametrize("settings", [{"pinned_mhz": 1410}, {"reasons": 2}], ids=str)
def test_clocks_that_look_locked_already_give_a_warning(out, env, settings):
    (warning,) = warnings_in(run(out, env, **settings))
    assert f"--lock-clocks {settings.get('pinned_mhz', 1700)} --keep-clocks" in warning
    assert not warnings_in(run(out, env, pinned_mhz=345)), "that is where an idle card rests"


@pytest.mark.parametrize(
    ("settings", "warns"),
    [
        ({"pinned_mhz": 1080}, False),
        ({"pinned_mhz": 1080, "reasons": 2}, False),
        ({"pinned_mhz": 1980, "driver": 590}, False),
        ({"pinned_mhz": 1980, "driver": 590, "reasons": 2}, True),
        ({"pinned_mhz": 1410, "driver": 590}, True),
    ],
    ids=str,
)
def test_an_idle_card_at_its_default_application_clock_is_not_locked(out, env, settings, warns):
    assert ("looked locked" in run(out, env, **settings).stderr) == warns


def test_kept_clocks_are_never_reset(out, env):
    env["NVML_SIM_PINNED_MHZ"] = "1200"
    keeping = ["run", "-o", out, "--lock-clocks=1200", "--keep-clocks", "--"]
    assert not warnings_in(perfscribe(*keeping, "true", env=env))
    perfscribe(*keeping, "sh", "-c", "kill -9 $PPID", env=env, code=-9)
    assert not warnings_in(perfscribe("doctor", env=env))
    assert calls() == [LOCK, LOCK]
    run(out, env)
    assert calls() == [LOCK, LOCK, LOCK, RESET]
