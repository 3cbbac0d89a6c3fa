"""The options that the plugin passes to `perfscribe compare`."""

from pathlib import Path

import pytest
from suites import run_pytest, write_suite


@pytest.fixture(autouse=True)
def _suite() -> None:
    write_suite("""
        def test_a(perfscribe):
            for name in ["load_time", "step_time"]:
                perfscribe.metric(name, float(os.environ["TIME"]), better="lower", threshold=0.5)
            perfscribe.metric("memory", 5, better="lower")
    """)


def record_base(*times: float) -> None:
    for time in times:
        run_pytest("--perfscribe=base", env={"TIME": str(time)})


def gate(time: float, *options: str, passes: bool) -> str:
    arguments = ["--perfscribe=new", "--perfscribe-base=base", *options]
    output = run_pytest(*arguments, env={"TIME": str(time)}, code=int(not passes))
    assert f"the gate {'passed' if passes else 'failed'}" in output
    assert "unexpected argument" not in output
    return output


def test_only_and_ignore() -> None:
    record_base(100)
    gate(200, "--perfscribe-only=MEM*", passes=True)
    gate(200, "--perfscribe-only=step*", "--perfscribe-only=memory", passes=False)
    gate(200, "--perfscribe-ignore=load_time", passes=False)
    gate(200, "--perfscribe-ignore=load_time", "--perfscribe-ignore=step*", passes=True)


def test_thresholds() -> None:
    record_base(100)
    gate(130, "--perfscribe-limit=5%", passes=False)
    gate(130, "--perfscribe-limit=5%", "--perfscribe-thresholds", passes=True)


def test_base_runs() -> None:
    record_base(200, 200, 200, 100)
    Path("pytest.toml").write_text("[pytest]\nperfscribe_base_runs = 1\n")
    assert "+100.0%" in gate(200, passes=False)
    gate(200, "--perfscribe-base-runs=all", passes=True)
