"""`perfscribe run` as the ranks of one job."""

import json
import os
import shutil
import subprocess

import pytest
from browser import filtered, headline, names, opened
from logs import event, tagged, write
from simulated import metric_line
from support import (
    BINARY,
    METRICS,
    RESULTS,
    SAMPLES,
    agreed_names,
    column,
    perfscribe,
    record,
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
    rows = column(out / METRICS, "perf_case_name")
    assert len(set(rows)) == len(rows) == 10
    assert {"t_metric_took[a]", "t_metric_wall_time[a]", "t_metric_wall_time[a]@rank2"} <= set(rows)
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


def job(folder, times, failed=()):
    lines = [
        metric_line("t", time, unit="ms", rank=rank, perf_time=time)
        for rank, time in enumerate(times)
    ]
    lines[0]["result"]["metrics"].append({"name": "speed", "value": 7, "unit": "tok/s"})
    for rank in failed:
        lines[rank]["result"]["state"] = "failed"
    record(folder, lines)
    return folder


def test_a_job_is_shown_by_its_slowest_rank():
    heading, _, latency, speed = perfscribe("show", job("a", [10, 14, 12])).stdout.splitlines()[1:]
    assert heading == "t: valid (the slowest of 3 ranks; rank 1)"
    assert latency.split() == ["latency", "14", "ms", "1", "10", "12", "14", "3"]
    assert speed.split() == ["speed", "7", "tok/s", "0", "1"]
    assert perfscribe("show", "a", "--ranks").stdout.count("t: valid") == len(results("a")) == 3
    brief = perfscribe("show", job("b", [10, 14, 12], failed=[2]), "--brief").stdout
    assert "1 of 3 ranks failed; rank 2" in brief and brief.endswith("\n1 failed\n")


def test_a_job_is_compared_by_its_worst_rank():
    sides = ["--base", job("a", [10, 20, 10]), "--new", job("b", [10, 20, 15])]
    listed = perfscribe("compare", *sides, code=1).stdout
    (row,) = (line for line in listed.splitlines() if " latency " in line and " ms " in line)
    assert row.startswith("regressed") and "rank 2" in row
    assert "the worst of 3 ranks: min 10 ms, mean 15 ms, max 20 ms" in row
    assert "the base's worst was rank 1 with 20 ms" in row
    assert "rank 1" in perfscribe("compare", *sides, "--ranks", code=1).stdout
    assert len(json.loads(perfscribe("compare", *sides, "--json", code=1).stdout)["rows"]) == 4

    perfscribe("report", job("c", [15, 30, 15]), "--base", "a")
    with opened("report.html") as page:
        assert headline(page) == "1 regression" and len(names(page)) == 2
        assert "rank 1" in names(page)[0] and len(filtered(page, '"rank 2"')) == 1
        filtered(page, "")
        page.get_by_label("Every rank").press("Space")
        assert len(names(page)) == 4


def test_post_runs_on_rank_0_and_repeat_says_what_to_do(out):
    write("logs/vacc_7.log", [tagged(event(0))])
    said = []
    for rank in ["0", "1"]:
        launch = {"RANK": rank, "SIZE": "2", "LOCAL_SIZE": "2"}
        env = {f"OMPI_COMM_WORLD_{name}": value for name, value in launch.items()}
        options = ["-o", out, "--run-id", "r", "--repeat", 2, "--post", "vacc:logs"]
        said.append(perfscribe("run", *options, "--", "true", env=env).stderr)
    assert [bool(result.get("attachments")) for result in results(out)] == [True, False]
    assert ["wrap the launcher" in text for text in said] == [True, False]
