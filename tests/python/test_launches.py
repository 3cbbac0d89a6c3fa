"""The ranks of one launch are one run, and two launches never are."""

import itertools
import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest
from support import BINARY, perfscribe, runs

Variables = dict[str, str]
# The variables of a rank, given the number of the launch and its own.
Launcher = Callable[[int, int], Variables]
SLURM = {"SLURM_JOB_ID": "7", "SLURM_STEP_ID": "0"}
RUN = f"{BINARY} run -q --gpus none -o out --name $0 -- true"


def torchrun(run_id: str, nodes: int, has_folder: bool = True) -> Launcher:
    def variables(launch: int, rank: int) -> Variables:
        node = rank * nodes // 4
        file = f"/tmp/torchelastic_{launch}_{node}/{run_id}/attempt_0/{rank}/error.json"
        return {
            "RANK": str(rank),
            "WORLD_SIZE": "4",
            "LOCAL_WORLD_SIZE": str(4 // nodes),
            "MASTER_ADDR": "node-0",
            "MASTER_PORT": "29500",
            "TORCHELASTIC_RUN_ID": run_id,
            "TORCHELASTIC_ERROR_FILE": file if has_folder else "",
        }

    return variables


def mpich(nodes: int) -> Launcher:
    size = {"PMI_SIZE": "4", "MPI_LOCALNRANKS": str(4 // nodes)}
    return lambda _, rank: {"PMI_RANK": str(rank), **size}


def grouped(out: Path) -> list[list[tuple[str, int]]]:
    found = [[(one["perf_case_name"], one["rank"]) for one in run["results"]] for run in runs(out)]
    return sorted(map(sorted, found))


def expected(launches: int, ranks: int) -> list[list[tuple[str, int]]]:
    """Each rank runs two commands."""
    return [sorted([(f"t{n}", rank) for rank in range(ranks)] * 2) for n in range(launches)]


@pytest.mark.parametrize("job", [{}, SLURM], ids=["alone", "slurm"])
@pytest.mark.parametrize(
    "launcher",
    [
        pytest.param(torchrun("fixed", 1), id="fixed id"),
        pytest.param(torchrun("fixed", 1, has_folder=False), id="fixed id, no log folder"),
        pytest.param(torchrun("fixed", 2), id="fixed id, two nodes"),
        pytest.param(torchrun("none", 1), id="no id"),
        pytest.param(torchrun("none", 2), id="no id, two nodes"),
        pytest.param(mpich(1), id="mpich"),
        pytest.param(mpich(2), id="mpich, two nodes"),
    ],
)
def test_launches_with_the_same_variables(out: Path, launcher: Launcher, job: Variables) -> None:
    for launch in range(3):
        ranks = []
        for rank in range(4):
            env = {**os.environ, **job, **launcher(launch, rank)}
            ranks.append(subprocess.Popen(["sh", "-c", f"{RUN} && {RUN}", f"t{launch}"], env=env))
            # Ranks need not overlap in time.
            if launch == 1:
                ranks[-1].wait()
        assert [rank.wait() for rank in ranks] == [0] * 4
    assert grouped(out) == expected(3, 4)


@pytest.mark.parametrize("nodes", [1, 2])
def test_launches_of_mpich_at_the_same_time(out: Path, nodes: int) -> None:
    shutil.copy(shutil.which("sh"), "hydra_pmi_proxy")
    # The later launch starts between the ranks of the earlier one.
    Path("proxy").write_text(f"""
        for rank in $RANKS; do
            PMI_RANK=$rank PMI_SIZE=2 MPI_LOCALNRANKS={2 // nodes} sh -c '{RUN} && {RUN}' $NAME
            touch $NAME.$rank
            until [ -e t0.0 ] && [ -e t1.0 ]; do sleep 0.01; done
        done
    """)
    proxies = [
        subprocess.Popen(
            ["./hydra_pmi_proxy", "proxy", "--control-port", f"node-0:400{launch}"],
            env={**os.environ, **SLURM, "NAME": f"t{launch}", "RANKS": ranks},
        )
        for launch, ranks in itertools.product(range(2), ["0 1"] if nodes == 1 else ["0", "1"])
    ]
    assert [proxy.wait(60) for proxy in proxies] == [0] * 2 * nodes
    assert grouped(out) == expected(2, 2)


@pytest.mark.parametrize("launcher", [torchrun("fixed", 1), torchrun("none", 2), mpich(1)])
def test_launches_into_two_directories_stay_apart_when_merged(launcher: Launcher) -> None:
    for launch, rank in itertools.product(range(2), range(4)):
        perfscribe("run", "-o", f"night-{launch}", "--", "true", env=launcher(launch, rank))
    perfscribe("export", "night-0", "night-1", "-o", "all")
    assert [len(run["results"]) for run in runs("all")] == [4, 4]


def test_nodes_without_a_shared_directory_agree_on_a_named_job() -> None:
    for launch, rank in itertools.product(range(2), range(4)):
        env = torchrun("fixed", 2)(launch, rank)
        perfscribe("run", "-o", f"node-{rank // 2}", "--", "true", env=env)
    perfscribe("export", "node-0", "node-1", "-o", "all")
    assert [len(run["results"]) for run in runs("all")] == [4, 4]


def test_a_rank_that_cannot_list_its_launch_says_so_and_is_recorded(out: Path) -> None:
    out.mkdir()
    (out / "launches").touch()
    done = perfscribe("run", "-o", out, "--", "true", env=mpich(1)(0, 0))
    assert "set PERFSCRIBE_RUN_ID" in done.stderr
    assert grouped(out) == [[("true", 0)]]
