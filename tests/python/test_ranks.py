"""`perfscribe run` as the ranks of one job."""

import os
import shutil
import subprocess

import pytest
from support import (
    BINARY,
    METRICS,
    RESULTS,
    SAMPLES,
    agreed_names,
    column,
    perfscribe,
    results,
    runs,
    snapshot,
)

# Each rank waits for the others, as ranks do.
RANK = "touch $OMPI_COMM_WORLD_RANK.up; until [ $(ls *.up | wc -l) = 3 ]; do sleep 0.05; done; "
RANK += "[ $OMPI_COMM_WORLD_RANK != 0 ] || echo took 5"


@pytest.mark.skipif(not shutil.which("mpirun"), reason="Open MPI is not installed")
def test_open_mpi(out, sim):
    launch = [
        "mpirun",
        "--oversubscribe",
        *["--allow-run-as-root"] * (os.geteuid() == 0),
        "-n",
        "3",
    ]
    command = [
        BINARY,
        "run",
        "-o",
        out,
        "--name",
        "t[a]",
        "--metric",
        r"took=took (\d)",
        "--",
        "sh",
        "-c",
        RANK,
    ]
    subprocess.run([*launch, *command], env={**os.environ, **sim}, check=True, timeout=60)

    (run,) = runs(out)
    assert len(list(out.glob("journal/*"))) == 3
    assert sorted((test["rank"], test["hostname"], test["state"]) for test in run["results"]) == [
        (rank, os.uname().nodename, "valid") for rank in range(3)
    ]
    sampled = [gpu["gpu_id"] for test in run["results"] for gpu in test.get("gpu_usage", [])]
    assert sorted(sampled) == [0, 1]
    assert set(column(out / SAMPLES, "gpu_id")) == {"0", "1"}
    names = column(out / METRICS, "perf_case_name")
    assert len(set(names)) == len(names) == 10
    assert {"t_metric_took[a]", "t_metric_wall_time[a]", "t_metric_wall_time[a]@rank2"} <= set(
        names
    )
    before = snapshot(out)
    perfscribe("export", out)
    assert snapshot(out) == before

    subprocess.run([*launch, *command], check=True, timeout=60)
    assert len(runs(out)) == 2


def test_ranks_on_several_nodes_leave_the_views_to_export(out):
    step = {
        "SLURM_JOB_ID": "7",
        "SLURM_STEP_ID": "0",
        "SLURM_STEP_NUM_TASKS": "2",
        "SLURM_STEP_NUM_NODES": "2",
    }
    for rank in "01":
        env = {**step, "SLURM_PROCID": rank, "SLURM_JOB_NODELIST": "node-[1-2]"}
        assert "perfscribe export" in perfscribe("run", "-o", out, "--", "true", env=env).stderr
    assert not (out / RESULTS).exists()
    perfscribe("export", out)
    assert agreed_names(out) == ["true"] * 2
    assert [[(test["rank"], test["hostname"]) for test in run["results"]] for run in runs(out)] == [
        [(0, os.uname().nodename), (1, os.uname().nodename)]
    ]
    perfscribe("run", "-o", out, "--journal-only=false", "--", "true", env=env)
    assert len(agreed_names(out)) == 3


def test_a_batch_script_is_no_rank(out):
    env = {
        "SLURM_JOB_ID": "7",
        "SLURM_PROCID": "0",
        "SLURM_NNODES": "2",
        "SLURM_JOB_NODELIST": "node-[1-2]",
    }
    perfscribe("run", "-o", out, "--", "true", env=env)
    assert "rank" not in results(out)[0]
    assert set(column(out / METRICS, "hostname")) == {"node-[1-2]"}
