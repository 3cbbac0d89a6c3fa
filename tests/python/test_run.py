"""`perfscribe run` on real children."""

import os
import pty
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import (
    BINARY,
    METRICS,
    RESULTS,
    SESSION_YAML,
    SESSIONS,
    agreed_names,
    column,
    is_running,
    load_yaml,
    metrics_of,
    perfscribe,
    results,
    rows,
    runs,
    start,
    wait_for,
)

BENCH_OUTPUT = """\
[I] Allocated 61.25 GiB for max tokens in paged KV cache (500000).
Request Throughput (req/sec):                     1.5
Total Output Throughput (tokens/sec):             200.25
Total Token Throughput (tokens/sec):              400.5
Total Latency (ms):                               9000.125
Per User Output Throughput [w/ ctx] (tps/user):   30.5
Per GPU Output Throughput (tps/gpu):              100.125
"""
SERVE_OUTPUT = """\
Failed requests:                         0
Request throughput (req/s):              2.5
Output token throughput (tok/s):         300.5
Total Token throughput (tok/s):          600.5
Mean TTFT (ms):                          11.0
Median TTFT (ms):                        12.0
P99 TTFT (ms):                           13.0
"""


def run(out, script, *options, code=0, **more):
    return perfscribe(
        "run", "-o", out, "--gpus", "none", *options, "--", "sh", "-c", script, code=code, **more
    )


def start_run(out, script, *options, **more):
    process = start("run", "-o", out, "--gpus", "none", *options, "--", "sh", "-c", script, **more)
    wait_for(Path("ready").exists)
    return process


def test_output_passes_through_and_is_saved(out):
    done = run(out, "cat; echo '>>> x for y'; echo err >&2", "--name", "t", input="in\n")
    assert done.stdout == "in\n>>> x for y\n"
    assert done.stderr.startswith("err\n\nt: valid\n")
    (log,) = out.glob("logs/*")
    assert log.read_text() == ">>> stdout for t\nin\n>>> x for y\n>>> stderr for t\nerr\n"
    assert column(out / RESULTS, "raw_result") == [
        r"OrderedDict([('stdout', 'in\n>>> x for y\n'), ('stderr', 'err\n'), ('returncode', 0)])"
    ]
    assert agreed_names(out) == ["t"]


def test_time_and_memory_are_the_childs(out):
    script = "import time; block = b'x' * (200 << 20); time.sleep(0.4); print(time.process_time())"
    perfscribe("run", "-o", out, "--metric", r"own=(.+)", "--", sys.executable, "-c", script)
    (result,) = results(out)
    value = {name: metric["value"] for name, metric in metrics_of(result).items()}
    assert 200 < value["peak_memory"] < 260
    assert value["own"] <= value["cpu_time"] < value["wall_time"] - 0.3
    assert result["perf_time"] == pytest.approx(value["wall_time"] * 1000)
    assert result["total_time"] >= value["wall_time"]


def test_repeats_make_one_result_without_the_warm_up(out):
    script = "echo >> count; echo took $(wc -l < count); echo took 0"
    run(
        out,
        script,
        "--warmup",
        2,
        "--repeat",
        3,
        "--metric",
        r"n:ms:higher=took (\d+)",
        "--threshold",
        "n=0.05,2",
    )
    (result,) = results(out)
    assert metrics_of(result)["n"] == {
        "name": "n",
        "value": 4.0,
        "unit": "ms",
        "better": "higher",
        "samples": [3.0, 4.0, 5.0],
        "threshold": 0.05,
        "absolute_threshold": 2,
    }
    assert len(metrics_of(result)["wall_time"]["samples"]) == 3
    assert rows(out / METRICS)[0]["threshold"] == "-0.05"


@pytest.mark.parametrize(
    ("script", "code", "outcome"),
    [("exit 3", 3, "failed"), ("kill -SEGV $$", 139, "killed"), ("kill -KILL $$", 137, "killed")],
)
def test_it_exits_as_its_child_did_and_stops_repeating(out, script, code, outcome):
    run(out, f"echo >> count; {script}", "--repeat", 3, code=code)
    (result,) = results(out)
    assert (result["state"], result["outcome"]) == ("failed", outcome)
    assert Path("count").read_text() == "\n"
    assert not (out / METRICS).exists()


@pytest.mark.parametrize(("program", "code"), [("no-such-program", 127), ("/etc/passwd", 126)])
def test_a_command_that_cannot_start(out, program, code):
    assert program in perfscribe("run", "-o", out, "--", program, code=code).stderr
    assert results(out)[0]["outcome"] == "not_started"


def test_a_missing_metric_is_named(out):
    options = [
        "--metric",
        r"gone=x(\d)",
        "--metric",
        r"word=is (\S+)",
        "--optional-metric",
        r"spare=y(\d)",
    ]
    done = run(out, "echo is N/A", *options)
    assert 'metric gone never matched; metric word matched "N/A"' in done.stderr
    assert "spare" not in done.stderr
    run(out, "echo x1 is nan", *options, "--fail-on-invalid", code=1)
    assert column(out / RESULTS, "state") == ["invalid"] * 2
    assert not (out / METRICS).exists()


def test_the_bench_preset(out):
    run(out, "cat", "--preset", "trtllm-bench", input=BENCH_OUTPUT)
    keys = ["metric_type", "perf_metric", "threshold", "absolute_threshold"]
    assert [tuple(row[key] for key in keys) for row in rows(out / METRICS)][:7] == [
        ("INFERENCE_TIME", "9000.125", "0.1", "50"),
        ("TOTAL_OUTPUT_THROUGHPUT", "200.25", "-0.1", "10"),
        ("TOTAL_TOKEN_THROUGHPUT", "400.5", "-0.1", "10"),
        ("PER_GPU_OUTPUT_THROUGHPUT", "100.125", "-0.1", "10"),
        ("PER_USER_OUTPUT_THROUGHPUT", "30.5", "-0.1", "10"),
        ("SEQ_THROUGHPUT", "1.5", "-0.1", "10"),
        ("KV_CACHE_SIZE", "61.25", "-0.1", "50"),
    ]


def test_the_serve_preset_reads_the_servers_log_and_notices_failed_requests(out):
    Path("server.log").write_text("KV cache manager v2 device quota set to 7.5 GiB\n")
    options = ["--preset", "trtllm-serve", "--whole-log", "server.log", "--fail-on-invalid"]
    run(out, "cat", *options, input=SERVE_OUTPUT)
    assert [(row["metric_type"], row["perf_metric"]) for row in rows(out / METRICS)][:7] == [
        ("KV_CACHE_SIZE", "7.5"),
        ("SEQ_THROUGHPUT", "2.5"),
        ("TOTAL_OUTPUT_THROUGHPUT", "300.5"),
        ("TOTAL_TOKEN_THROUGHPUT", "600.5"),
        ("FIRST_TOKEN_TIME", "11.0"),
        ("MEDIAN_FIRST_TOKEN_TIME", "12.0"),
        ("P99_FIRST_TOKEN_TIME", "13.0"),
    ]
    run(out, "cat", *options, input=SERVE_OUTPUT + "Failed requests: 3\n", code=1)
    assert column(out / RESULTS, "state") == ["valid", "failed"]


@pytest.mark.parametrize(
    ("script", "value"),
    [
        ("echo t=2 >> t.log", 2),
        ("echo t=3 > t.log", 3),
        ("true", None),
        ("touch t.log", None),
        ("echo t=9 > t.log", 9),
        ("sed -i '$a t=4' t.log", 4),
        ("rm t.log", None),
    ],
)
def test_an_earlier_runs_text_in_a_named_log_is_not_this_ones(out, script, value):
    Path("t.log").write_text("t=9\n")
    done = run(out, script, "--log", "t.log", "--metric", r"t=t=(\d)")
    assert metrics_of(results(out)[0]).get("t", {}).get("value") == value
    assert ("warning" in done.stderr) == (value is None)


def test_a_timeout_ends_the_whole_group(out):
    script = "(trap '' TERM; exec sleep 60) & echo $! > pid; echo so far; sleep 60"
    run(out, script, "--timeout", 0.3, "--kill-after", 0.2, code=124)
    wait_for(lambda: not is_running(int(Path("pid").read_text())), 2)
    assert results(out)[0]["outcome"] == "timed_out"
    assert "so far" in column(out / RESULTS, "raw_result")[0]


def test_a_daemon_that_keeps_the_pipes_does_not_hold_up_the_result(out):
    run(out, "sleep 600 & echo $! > pid; echo done")
    os.kill(int(Path("pid").read_text()), signal.SIGKILL)
    assert column(out / RESULTS, "state") == ["valid"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_signals_reach_the_child_and_the_session_closes(out, number):
    process = start_run(out, "touch ready; exec sleep 60")
    process.send_signal(number)
    assert process.wait(10) == 128 + number
    assert results(out)[0]["outcome"] == "interrupted"
    assert rows(out / SESSIONS)[0]["end_timestamp"]


def test_a_user_signal_is_only_passed_on(out):
    process = start_run(out, "trap 'exit 0' USR1; touch ready; while :; do sleep 0.05; done")
    process.send_signal(signal.SIGUSR1)
    assert process.wait(10) == 0
    assert results(out)[0]["state"] == "valid"


def test_a_reader_that_leaves_does_not_end_the_measurement(out):
    script = "touch ready; seq 300000"
    process = start_run(out, script, "--metric", r"last=(\d+)", stdout=subprocess.PIPE)
    process.stdout.close()
    assert process.wait(20) == 0
    assert metrics_of(results(out)[0])["last"]["value"] == 300_000


def test_waiting_for_a_reader_is_pointed_out(out):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    process = start_run(out, "touch ready; seq 1000000", **pipes)
    time.sleep(0.5)
    assert b"had to wait" in process.communicate()[1]


def test_each_repeat_reads_a_redirected_input_from_its_start(out):
    Path("input").write_text("a\nb\n")
    with open("input") as file:
        options = ["--repeat", 3, "--metric", r"n=(\d+)", "--threshold", "wall_time=0.3"]
        assert start("run", "-o", out, *options, "--", "wc", "-l", stdin=file).wait() == 0
    metrics = metrics_of(results(out)[0])
    assert (metrics["n"]["samples"], metrics["wall_time"]["threshold"]) == ([2, 2, 2], 0.3)


def test_the_workload_does_not_outlive_a_killed_perfscribe(out):
    process = start_run(out, "sleep 60 & echo $! > pid; sleep 0.1; touch ready; wait")
    process.kill()
    wait_for(lambda: not is_running(int(Path("pid").read_text())), 5)


@pytest.mark.parametrize("daemon", ["", "sleep 3 &"])
def test_a_slow_reader_delays_no_result_and_misses_nothing(out, daemon):
    process = start_run(out, f"{daemon} touch ready; seq 100000", stdout=subprocess.PIPE)
    wait_for(lambda: results(out)[0].get("state") == "valid")
    assert process.communicate()[0].split() == [b"%d" % n for n in range(1, 100_001)]


def test_the_child_can_read_the_terminal(out):
    pid, terminal = pty.fork()
    if pid == 0:
        os.execv(BINARY, [BINARY, "run", "-o", out, "--", "sh", "-c", "read x; echo got $x"])
    os.write(terminal, b"this\n")
    seen = b""
    while b"Recorded in" not in seen:
        assert select.select([terminal], [], [], 10)[0], seen
        seen += os.read(terminal, 4096)
    assert os.waitpid(pid, 0)[1] == 0
    assert b"got this" in seen
    assert results(out)[0]["state"] == "valid"


def test_fields_can_be_set(out):
    fields = [
        "network_name=123",
        "sm_clk=1500",
        "extra.batch=32",
        "cuda_version=12.10",
        "hostname=n7",
    ]
    run(out, "true", *[f"--set={field}" for field in fields])
    (result,) = results(out)
    assert (result["network_name"], result["sm_clk"], result["extra"]) == (
        "123",
        1500,
        {"batch": 32},
    )
    assert load_yaml(out / SESSION_YAML)["cuda_version"] == "12.10"
    assert column(out / METRICS, "hostname")[0] == "n7"


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--set=netwrk_name=x", "did you mean `network_name`?"),
        ("--set=sm_clk=fast", "expected a number"),
        ("--metric=a=(", "unclosed group"),
        ("--metric=a:ms:up=(1)", "lower, higher"),
        ("--threshold=a=1", "names no metric"),
        ("--timeout=nan", "above 0"),
        ("--interval=0.001", "1 ms"),
        ("--repeat=0", "--repeat"),
        ("--format=xml", "csv, yaml"),
        ("--gpus=first", "names no GPUs"),
    ],
)
def test_bad_usage_runs_and_writes_nothing(out, option, message):
    assert message in perfscribe("run", "-o", out, option, "--", "touch", "ran", code=2).stderr
    assert not out.exists()
    assert not Path("ran").exists()


def test_the_command_cell_can_be_pasted_into_a_shell(out):
    words = ["printf", "%s|", "a b", "it's", "$(touch x)", ""]
    direct = perfscribe("run", "-o", out, "--", *words).stdout
    (command,) = column(out / RESULTS, "command")
    assert subprocess.check_output(command, shell=True, text=True) == direct


def test_the_session_describes_this_machine_and_commit(out):
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.org"]
    subprocess.run([*git, "init", "-qb", "topic"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "x"], check=True)
    run(out, "true")
    session = load_yaml(out / SESSION_YAML)
    assert len(session) == 16
    assert session["hostname"] == os.uname().nodename
    assert session["os_properties"]["platform_version"] == os.uname().version
    assert session["cpu_properties"]["cpu_count"] == os.cpu_count()
    assert session["trt_branch"] == "topic"
    assert (
        session["trt_change_id"]
        == subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    )
    assert (session["gpu_properties"], session["nvidia_device_count"]) == (None, None)


def test_a_run_id_joins_commands(out):
    run(out, "true", "--run-id", "night")
    run(out, "true")
    run(out, "true", env={"PERFSCRIBE_RUN_ID": "night"})
    assert [(run["run_id"] == "night", len(run["results"])) for run in runs(out)] == [
        (True, 2),
        (False, 1),
    ]


def test_names_cannot_steer_the_terminal(out):
    done = run(out, "true", "--name", "a\x1b[2Jb")
    assert "\x1b" not in done.stderr + perfscribe("show", out).stdout
