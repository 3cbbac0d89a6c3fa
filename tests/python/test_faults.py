"""Every command under faults that any of them may meet."""

import ctypes
import os
import resource
import subprocess
from pathlib import Path

import pytest
from logs import event, iteration, tagged, write
from nvbench_files import times, write_nvbench
from support import (
    BINARY,
    FIXTURES,
    agreed_names,
    jsonl,
    perfscribe,
    record,
    result_line,
    results,
    start,
)

ODD = os.fsdecode(b"a b\xff")
COMMANDS = {
    "run": ["run", "-o", "{out}", "--", "true"],
    "record": ["record", "-o", "{out}", "{dir}/in.jsonl"],
    "show": ["show", "{dir}/run"],
    "validate": ["validate", "{dir}/run"],
    "export": ["export", "{dir}/run", "-o", "{out}"],
    "junit": ["export", "{dir}/run", "--to", "junit", "-o", "{out}/junit.xml"],
    "iterlog": ["iterlog", "{dir}", "-o", "{out}"],
    "vacc": ["vacc", "{dir}", "-o", "{out}"],
    "otf2": ["otf2", str(FIXTURES / "otf2/plain"), "--chrome", "{out}/trace.json"],
    "nvbench": ["nvbench", "{dir}/r.json", "-o", "{out}/plot.svg"],
    "import": ["import", "{dir}/r.json", "-o", "{out}"],
    "compare": ["compare", "--base", "{dir}/run", "--new", "{dir}/run"],
    "report": ["report", "{dir}/run", "-o", "{out}/report.html"],
}
WRITERS = [name for name, words in COMMANDS.items() if "{out}" in " ".join(words)]


def command(name):
    """Its inputs and outputs have spaces and a byte that is not UTF-8 in their paths."""
    write(f"{ODD}/in.jsonl", [jsonl([result_line("t", 3)])])
    write(f"{ODD}/vacc_7.log", [tagged(event(0))])
    write(
        f"{ODD}/ctx1_gen1_tep4_batch8_eplb0/concurrency_8/gen_only.txt", map(iteration, range(99))
    )
    write_nvbench(f"{ODD}/r.json", {"b": [("s", times(0, 1e-5))]})
    record(f"{ODD}/run", [result_line("t", 3)])
    return [word.format(dir=ODD, out=f"out {ODD}") for word in COMMANDS[name]]


@pytest.mark.parametrize("name", COMMANDS)
def test_odd_paths_and_a_closed_pipe(name):
    reader, writer = os.pipe()
    os.close(reader)
    assert (
        subprocess.run(
            [BINARY, *command(name)], stdout=writer, stderr=writer, timeout=60
        ).returncode
        == 0
    )
    assert Path(f"out {ODD}").exists() == (name in WRITERS)


@pytest.mark.parametrize("name", WRITERS)
def test_an_output_that_cannot_be_made(name):
    Path(f"out {ODD}").touch()
    assert "out a b" in perfscribe(*command(name), code=2).stderr


@pytest.mark.parametrize("name", ["junit", "iterlog", "vacc", "otf2", "nvbench", "report"])
def test_a_write_that_fails_leaves_the_old_outputs(name):
    words = command(name)
    perfscribe(*words)
    before = {path: path.read_bytes() for path in Path(f"out {ODD}").rglob("*") if path.is_file()}
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64))  # noqa: E731
    assert "file size limit" in perfscribe(*words, preexec_fn=limit, code=2).stderr
    assert {
        path: path.read_bytes() for path in Path(f"out {ODD}").rglob("*") if path.is_file()
    } == before


def obey_permissions():
    """Takes from root the capability to write anywhere. Others do not have it."""
    drop_from_bounding_set, override_permissions = 24, 1
    ctypes.CDLL(None).prctl(drop_from_bounding_set, ctypes.c_ulong(override_permissions))


@pytest.mark.parametrize("name", COMMANDS)
def test_read_only_directories(name):
    words = command(name)
    Path(f"out {ODD}").mkdir()
    for path in Path().rglob("*"):
        path.chmod(0o555)
    done = perfscribe(*words, preexec_fn=obey_permissions, code=2 * (name in WRITERS))
    assert ("check its permissions" in done.stderr) == (name in WRITERS)
    assert "at path" not in done.stderr and not os.listdir(f"out {ODD}")


def test_64_writers_at_once(out):
    sources = [
        write(f"{n}.jsonl", [jsonl(result_line(f"{n}.{k}", 5) for k in range(5))])
        for n in range(64)
    ]
    assert [
        writer.wait(100) for writer in [start("record", "-o", out, source) for source in sources]
    ] == [0] * 64
    assert len(set(agreed_names(out))) == 320


STEPPING_CLOCK = """
#define _GNU_SOURCE
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
int clock_gettime(clockid_t clock, struct timespec *time) {
    int status = syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_REALTIME && access("stepped", F_OK) == 0) time->tv_sec -= 3600;
    return status;
}
"""


def test_a_clock_that_steps_back(out, sim):
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-o", "clock.so", write("clock.c", [STEPPING_CLOCK])], check=True
    )
    env = {**sim, "LD_PRELOAD": os.path.abspath("clock.so")}
    for name in "ab":
        perfscribe(
            "run",
            "-o",
            out,
            "--name",
            name,
            "--",
            "sh",
            "-c",
            "sleep 0.2; touch stepped; sleep 0.2",
            env=env,
        )
    perfscribe("export", out)
    assert sorted(agreed_names(out, order=sorted)) == ["a", "b"]
    for result in results(out):
        assert 0.4 <= result["total_time"] < 60 and result["start_time"] < result["end_time"]
        assert 0 < result["gpu_usage"][0]["energy__J"] < 700 * 60
