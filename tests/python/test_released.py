"""What the manual of release 0.1.0 shows is still there. Anything may be added."""

import shlex
from pathlib import Path

import pytest
from released import OUTPUTS, defaults, plugin_names, python_names, released
from suites import run_pytest, write_suite
from support import perfscribe, results, runs


def missing(name, facts):
    return sorted(set(released(name)) - set(facts))


def test_every_command_line_is_accepted():
    def is_accepted(line):
        # The parser checks each option and value that comes before --help, and nothing is run.
        return perfscribe(*shlex.split(line), "--help", code=None).returncode == 0

    assert not is_accepted("run --unknown")
    assert not is_accepted("run --reduce unknown")
    assert not is_accepted("run --name a --name b")
    assert [line for line in released("command-lines") if not is_accepted(line)] == []


def test_defaults_and_variables():
    assert missing("defaults", defaults()) == []


@pytest.mark.parametrize("output", OUTPUTS, ids=lambda output: output.__name__)
def test_keys_and_their_types(output, sim):
    assert missing(f"outputs/{output.__name__}", output(sim)) == []


def test_python_names():
    assert missing("python", python_names()) == []


def test_the_plugins_names():
    assert missing("plugin", plugin_names()) == []


def test_the_variables_for_the_run_and_its_leases(out, sim):
    Path("own").mkdir()
    env = {**sim, "PERFSCRIBE_RUN_ID": "night-7", "PERFSCRIBE_LEASE_DIR": "own"}
    perfscribe("run", "-o", out, "--lock-clocks", 1200, "--", "true", env=env)
    assert [run["run_id"] for run in runs(out)] == ["night-7"]
    assert list(Path("own").glob("perfscribe-GPU-*.lease"))


def test_the_variable_for_the_binary():
    write_suite("def test_a(): pass")
    output = run_pytest("--perfscribe=out", env={"PERFSCRIBE_BINARY": "/no/such"}, code=4)
    assert "/no/such" in output


@pytest.mark.parametrize(
    "variables",
    [
        "RANK=1 WORLD_SIZE=2 LOCAL_WORLD_SIZE=2 TORCHELASTIC_RUN_ID=7",
        "OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=2 OMPI_COMM_WORLD_LOCAL_SIZE=2 "
        "PMIX_NAMESPACE=7",
        "PMI_RANK=1 PMI_SIZE=2 MPI_LOCALNRANKS=2 PMI_KVSNAME=7",
        "SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 SLURM_STEP_NUM_NODES=1 SLURM_JOB_ID=7",
    ],
)
def test_the_launchers_variables(out, variables):
    env = dict(pair.split("=") for pair in variables.split())
    perfscribe("run", "-o", out, "--gpus", "none", "--", "true", env=env)
    assert [result["rank"] for result in results(out)] == [1]
    assert runs(out)[0]["run_id"].startswith("job-")
