import importlib
import os
import subprocess
import sys

import pytest

pytest.register_assert_rewrite("support", "released_journals")

from support import ROOT, SHARED  # noqa: E402

AMBIENT = (
    "CUDA_",
    "SLURM_",
    "NVML_SIM_",
    "OMPI_",
    "PMI",
    "GITHUB_",
    "GITLAB_",
    "CI_",
    "JENKINS_",
    "BUILDKITE_",
    "PYTEST_XDIST",
    "PERFSCRIBE_RUN_ID",
    "PERFSCRIBE_ENVIRONMENT",
    "PERFSCRIBE_BATCH",
    "PERFSCRIBE_SHARD",
)


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith(AMBIENT)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PERFSCRIBE_LEASE_DIR", str(tmp_path / "leases"))
    # The tests themselves keep the machine busy.
    monkeypatch.setenv("PERFSCRIBE_BUSY_LIMIT", "100")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def build_simulator(folder, *flags):
    source, library = ROOT / "tests/nvml-sim/nvml_sim.c", folder / "libnvidia-ml.so.1"
    subprocess.run(["cc", "-shared", "-fPIC", *flags, "-o", library, source], check=True)
    as_real_cards = {"ENERGY_STEP_MS": "100", "IDLE_MW": "70000", "REASONS": str(0x400)}
    settings = {f"NVML_SIM_{name}": value for name, value in as_real_cards.items()}
    return {"LD_LIBRARY_PATH": str(folder), **settings}


@pytest.fixture(scope="session")
def sim(tmp_path_factory):
    """The environment that gives a process two simulated H100s."""
    return build_simulator(tmp_path_factory.mktemp("sim"))


@pytest.fixture(scope="session")
def old_sim(tmp_path_factory):
    return build_simulator(tmp_path_factory.mktemp("old-sim"), "-DNVML_SIM_OLD_SYMBOLS")


@pytest.fixture(scope="session")
def reference():
    """The Python exporter whose files perfscribe must match."""
    if not SHARED:
        pytest.skip("PERFSCRIBE_CONFORMANCE is not set")
    if sys.version_info[:2] != (3, 11):
        pytest.skip("the reference's spelling is that of Python 3.11")
    sys.path.insert(0, f"{SHARED}/reference")
    sys.dont_write_bytecode = True
    return importlib.import_module("data_export")
