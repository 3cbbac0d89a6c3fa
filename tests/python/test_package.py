"""The wheel, away from the checkout and off PATH."""

import os
import shutil
import subprocess
import sys

import pytest
from suites import run_pytest, write_suite
from support import RESULTS, ROOT, agreed_names, column

OLDEST_PYTHON = os.environ.get("PERFSCRIBE_OLDEST_PYTHON", sys.executable)


def test_cargo_install_finds_one_package_in_the_repository():
    files = subprocess.check_output(["git", "ls-files", "*Cargo.toml"], cwd=ROOT, text=True)
    assert files.split() == ["Cargo.toml"]


def test_the_wheel_under_pytest_7(tmp_path, out):
    (wheel,) = ROOT.glob("target/wheels/*.whl")
    subprocess.run([OLDEST_PYTHON, "-m", "venv", "env"], check=True)
    subprocess.run(
        ["env/bin/pip", "install", "-q", wheel, "pytest==7.0.0", "pluggy==1.0.0"], check=True
    )
    write_suite("""
        def test_a(perfscribe):
            print("said")
            with perfscribe.measure("m"):
                perfscribe.run(["true"])
    """)
    path = os.path.dirname(shutil.which("true"))
    for capture in ["fd", "no"]:
        run_pytest(
            "test_suite.py",
            f"--capture={capture}",
            "--perfscribe",
            out,
            python=tmp_path / "env/bin/python",
            env={"PATH": path},
        )
    assert all("said" in raw for raw in column(out / RESULTS, "raw_result"))
    assert agreed_names(out) == ["test_suite.py::test_a"] * 2
    assert next(tmp_path.glob("env/lib/*/site-packages/perfscribe/py.typed"))


@pytest.mark.parametrize("has_same_sources", [True, False])
def test_the_action_takes_a_released_wheel_only_of_the_same_sources(tmp_path, has_same_sources):
    (wheel,) = ROOT.glob("target/wheels/*.whl")
    fingerprint = ROOT / "scripts/fingerprint" if has_same_sources else "echo other"
    stand_ins = {
        "gh": f'mkdir "$7"; cp {wheel} "$7"; {fingerprint} > "$7/fingerprint.txt"',
        # The first step of a build.
        "rustup": "exit 42",
    }
    for name, script in stand_ins.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    env = {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    done = subprocess.run([ROOT / "scripts/install", tmp_path / "tool", "team/perfscribe"], env=env)
    assert done.returncode == (0 if has_same_sources else 42)
    assert (tmp_path / "tool/bin/perfscribe").exists() == has_same_sources
