"""Serving and collective benchmarks: their files, their server, and their curve."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from support import (
    BINARY,
    ROOT,
    SHARED,
    is_running,
    metrics_of,
    needs_shared,
    perfscribe,
    results,
    runs,
    start,
    wait_for,
)

# It has a worker, and is ready while its process lives.
SERVER = "echo start >> starts; sleep 60 & echo $! > worker; echo $$ > pid; echo listening; wait"
READY = ["--ready", "kill -0 $(cat pid)"]
OSU = "# OSU MPI Latency Test v7.4\n# Size  Latency (us)\n8  {}\n"


def has_stopped():
    return not any(is_running(int(Path(name).read_text())) for name in ["pid", "worker"])


def test_the_example_sweeps_two_servers_and_draws_their_curves():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = str(free.getsockname()[1])
    env = {**os.environ, "PATH": f"{BINARY.parent}:{os.environ['PATH']}"}
    script = ROOT / "examples/serving/sweep.sh"
    done = subprocess.run([script, port], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    found = {one["perf_case_name"]: metrics_of(one) for one in results("serving/fast")}
    workload = "model=toy,input_len=32,output_len=16"
    loads = [found[f"serve[{workload},concurrency={users}]"] for users in [1, 4, 16]]
    best = found[f"best[{workload},max_MEDIAN_INFERENCE_TIME=1000]"]
    most = max(load["TOTAL_OUTPUT_THROUGHPUT"]["value"] for load in loads)
    assert best["BEST_THROUGHPUT_WITHIN_BOUNDS"]["value"] == most
    assert "BEST_THROUGHPUT_WITHIN_BOUNDS" in done.stdout
    curve, page = (Path("serving", name).read_text() for name in ["curve.svg", "report.html"])
    assert "(fast) at 16: " in curve and "(slow) at 1: " in curve
    assert page.index("base at 4: ") < page.index('class="loads"') < page.index("<h2>Results")


def test_a_server_starts_once_for_each_of_its_commands_and_stops_with_its_workers(out):
    sweep = ["-L", "tp", "1,2", "-L", "n", "1,2", "--server", f": {{tp}}; {SERVER}", *READY]
    perfscribe("run", "-o", out, *sweep, "--", "true", "{n}")
    assert Path("starts").read_text().count("start") == 2 and has_stopped()
    started = [one for one in results(out) if "server_startup_time" in metrics_of(one)]
    assert [one["perf_case_name"] for one in started] == ["server[tp=1]", "server[tp=2]"]
    assert [log.read_text() for log in out.glob("servers/*")] == ["listening\n"] * 2


def test_a_server_that_dies_fails_the_test_whose_client_hangs_and_those_after_it(out):
    client = "[ {n} = 1 ] || { kill -9 $PERFSCRIBE_SERVER_PID; sleep 60; }"
    sweep = ["-L", "n", "1,2,3", "--server", SERVER, *READY, "--shell"]
    perfscribe("run", "-o", out, *sweep, "--", client, code=1)
    _, first, *others = results(out)
    assert [one["state"] for one in [first, *others]] == ["valid", "failed", "failed"]
    assert all("SIGKILL" in one["reason"] and "listening" in one["reason"] for one in others)
    assert has_stopped()


def test_a_server_that_is_never_ready_and_ignores_sigterm_is_killed(out):
    server = ["--server", f"trap '' TERM; {SERVER}", "--ready", "false"]
    limits = ["--ready-timeout", "0.3", "--stop-timeout", "0.1"]
    perfscribe("run", "-o", out, *server, *limits, "--", "touch", "ran", code=124)
    assert "not ready after 0.3 s" in results(out)[0]["reason"]
    assert has_stopped() and not Path("ran").exists()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_the_server_does_not_outlive_perfscribe(out, ending):
    client = ["--shell", "--", "touch ran; exec sleep 60"]
    process = start("run", "-o", out, "--server", SERVER, *READY, *client)
    wait_for(Path("ran").exists)
    process.send_signal(ending)
    process.wait()
    wait_for(has_stopped)


def test_the_servers_cpu_time_is_the_tests(out):
    work = "import time, pathlib\nwhile time.process_time() < 0.2: pass"
    server = f"mkfifo go done; read _ < go; {sys.executable} -c '{work}'; echo > done; sleep 60"
    flags = ["--server", server, "--ready", "test -p done", "--shell"]
    perfscribe("run", "-o", out, *flags, "--", "echo > go; read _ < done")
    assert metrics_of(results(out)[1])["cpu_time"]["value"] > 0.15


def test_ab_alternates_servers_and_takes_a_block_as_one_value(out):
    servers = [
        "--base-server",
        f"echo 10 > time; {SERVER}",
        "--server",
        f"echo 20 > time; {SERVER}",
    ]
    Path("table").write_text(OSU.format("%s.00"))
    client = 'echo >> calls; printf "$(cat table)\n" $(cat time) > {results}'
    flags = ["--block", "2", "--only", "latency", "--json"]
    done = perfscribe("ab", "-o", out, *servers, *READY, *flags, "--", client, code=1)
    (row,) = json.loads(done.stdout)["rows"]
    assert (row["verdict"], row["change"]) == ("regressed", pytest.approx(1))
    blocks = len([one for one in results(out) if "latency" in metrics_of(one)])
    assert Path("starts").read_text().count("start") == blocks
    assert len(Path("calls").read_text()) == 2 * blocks and has_stopped()


def test_what_a_tool_prints_is_recorded_without_its_warm_up(out):
    Path("table").write_text(OSU.format("%s.00"))
    tool = 'echo >> calls; printf "$(cat table)\n" $(wc -l < calls)'
    perfscribe("run", "-o", out, "--warmup", "1", "--repeat", "3", "--shell", "--", tool)
    (given,) = [one for one in results(out) if one["perf_case_name"] == "osu/latency[size=8]"]
    assert metrics_of(given)["latency"]["samples"] == [2, 3, 4]
    assert runs(out)[0]["sessions"][-1]["software"]["osu-micro-benchmarks"] == "7.4"


def test_the_fixture_shares_a_server_and_fails_the_test_in_which_it_dies(out):
    Path("test_it.py").write_text(f"""
import os, pathlib, pytest, time

@pytest.mark.parametrize("kills", [False, True])
def test_load(perfscribe_server, kills):
    perfscribe_server.start({SERVER!r}, ready={READY[1]!r})
    if kills:
        os.kill(int(pathlib.Path("pid").read_text()), 9)
        time.sleep(0.2)
""")
    done = subprocess.run([sys.executable, "-m", "pytest", f"--perfscribe={out}"])
    first, second = results(out)
    assert done.returncode == 1 and "server_startup_time" in metrics_of(first)
    assert second["state"] == "failed" and "SIGKILL" in second["reason"]
    assert Path("starts").read_text() == "start\n" and has_stopped()


def test_the_fixture_starts_a_server_anew_for_other_variables():
    Path("test_it.py").write_text(f"""
import pytest

@pytest.mark.parametrize("backend", ["a", "a", "b"])
def test_load(perfscribe_server, monkeypatch, backend):
    monkeypatch.setenv("BACKEND", backend)
    perfscribe_server.start("echo $BACKEND >> backends; " + {SERVER!r}, ready={READY[1]!r})
""")
    subprocess.run([sys.executable, "-m", "pytest"], check=True)
    assert Path("backends").read_text() == "a\nb\n"


@needs_shared
@pytest.mark.parametrize(
    ("file", "test", "metric", "value"),
    [
        ("vllm/vllm-30000-100.json", "output_len=100,rate=10]", "P99_INTER_TOKEN_TIME", 818.136),
        ("sglang/agg_local.jsonl", "concurrency=200,", "MEDIAN_INFERENCE_TIME", 1502.693),
        ("genai-perf/concurrency10.json", "concurrency=10]", "OUTPUT_TOKEN_TIME", 12.8974),
        ("llama-bench/llama32-1b.default-hip.jsonl", "=512", "TOTAL_TOKEN_THROUGHPUT", 4703.28),
        ("nccl-tests/allreduce.log", "size=8589934592]", "bus_bandwidth", 235.26),
        ("nccl-tests/alltoall.log", "size=32]", "in_place_latency", 85.13),
        ("osu/bw.txt", "size=8]", "bandwidth", 0.00722),
    ],
)
def test_real_files_are_read(file, test, metric, value):
    found = results(f"{SHARED}/data/serving/{file}")
    assert {one["state"] for one in found} == {"valid"}
    first = next(one for one in found if test in one["perf_case_name"])
    assert metrics_of(first)[metric]["value"] == pytest.approx(value, rel=1e-5)


def test_a_server_that_was_left_on_the_port_is_not_measured(out):
    with socket.create_server(("127.0.0.1", 0)) as leftover:
        ready = ["--ready", f": localhost:{leftover.getsockname()[1]}"]
        done = perfscribe("run", "-o", out, "--server", SERVER, *ready, "--", "touch", "a", code=1)
    assert "another server answers" in done.stderr
    assert not Path("a").exists() and results(out)[0]["state"] == "failed"


def test_one_value_states_what_a_file_lacks(out):
    Path("table").write_text(OSU.format(1))
    perfscribe("run", "-o", out, "-L", "nodes", "2", "--", "cp", "table", "{results}")
    assert "osu/latency[size=8,nodes=2]" in [one["perf_case_name"] for one in results(out)]
