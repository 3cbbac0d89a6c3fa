"""`run -L` and the options that hyperfine's users expect."""

import re
import signal
from pathlib import Path

import pytest
from support import (
    agreed_names,
    metrics_of,
    perfscribe,
    results,
    runs,
    start,
    wait_for,
    warnings_in,
)


def run(*arguments, code=0):
    return perfscribe("run", "-o", "out", "--gpus", "none", *arguments, code=code)


def test_a_sweep_is_one_run_of_every_combination_with_its_parameters():
    axes = ["-L", "size", "8,0.5,007", "-L", "kind", r"a,b\,c"]
    done = run(*axes, "--name", "gemm[{kind}]", "--", "echo", "{size}", "{kind}", "{other}")
    pairs = [(size, kind) for size in [8, 0.5, "007"] for kind in ["a", "b,c"]]
    assert done.stdout.splitlines() == [f"{size} {kind} {{other}}" for size, kind in pairs]
    (recorded,) = runs("out")
    assert [one["parameters"] for one in recorded["results"]] == [
        {"size": s, "kind": k} for s, k in pairs
    ]
    assert agreed_names(Path("out")) == [f"gemm[{kind},size={size}]" for size, kind in pairs]


def test_a_sweep_ends_with_a_table_and_ratios():
    metric = ["--metric", r"latency:ms=(\d+)", "--repeat", 3]
    script = "echo >> calls; echo $(({n} * (99 + $(wc -l < calls) % 3)))"
    done = run("-L", "n", "3,1", *metric, "--name", "t{n}", "--shell", "--", script)
    assert re.search(r"t3 +300 +ms +± 3 +297 +303 +3 +3.00 ± 0.04", done.stderr)
    assert "t1 is\n    3.00 ± 0.04 times lower than t3" in done.stderr
    done = run("-L", "s", "0.3,0.01", "--repeat", 2, "--", "sleep", "{s}")
    assert re.search(
        r"sleep\[0.01\] ran\n +[0-9.]+ ± [0-9.]+ times faster than sleep\[0.3\]", done.stderr
    )


VALUES = [
    "a b",
    "$(touch hit)",
    "`touch hit`",
    "x;touch hit",
    "it's",
    'say "x"',
    "*",
    "{v}",
    "",
    "é\\n",
]


@pytest.mark.parametrize(
    "command",
    [
        ["--", "printf", r"<%s>\n", "{v}"],
        ["--shell", "--", r"printf '<%s>\n' {v}"],
        ["--shell=bash", "--", r"printf '<%s>\n' '{v}'"],
        ["--shell", "--", r"trap 'true $x' EXIT; printf '<%s>\n' {v}"],
        ["--shell", "--", r'''printf '%s\n' "<$(printf %s {v})>"'''],
        ["--", "bash", "-o", "errexit", "-O", "extglob", "-c", "-u", "--", r"printf '<%s>\n' {v}"],
        ["--shell", "--", r"""sh -c 'printf "<%s>\n" "$1"' sh {v}"""],
        ["--", "sh", "-ec", r'''printf '%s\n' "<{v}>"'''],
    ],
)
def test_a_value_reaches_the_command_as_text(command):
    done = run("-L", "v", ",".join(VALUES), "--prepare", r"printf '%s\n' {v} >> prepared", *command)
    assert done.stdout.splitlines() == [f"<{value}>" for value in VALUES]
    assert Path("prepared").read_text().splitlines() == VALUES and not Path("hit").exists()


@pytest.mark.parametrize(
    "script",
    [
        "sh -c 'echo {v}'",
        "eval echo {v}",
        "cat <<E\n{v}\nE",
        'echo "`echo {v}`"',
        "# it's\necho {v}",
        "trap 'echo {v}' EXIT",
        "x={v}; eval echo $x",
        "echo echo {v} | sh",
    ],
)
def test_a_value_that_might_not_stay_text_is_refused(script):
    assert "as text" in run("-L", "v", "1;touch hit", "--shell", "--", script, code=2).stderr
    assert run("-L", "v", "plain", "--shell", "--", script).stdout == "plain\n"


@pytest.mark.parametrize(
    ("value", "command"),
    [
        ("1;touch hit", ["flock", ".", "-c", "echo {v}"]),
        ("1;touch hit", ["sh", "-c", 'eval "echo $1"', "sh", "{v}"]),
        ("1;touch hit", ["sh", "-c", '"$@"', "sh", "sh", "-c", "echo {v}"]),
        ("1;touch hit", ["sh", "-c", 'S=sh; $S -c "echo {v}"']),
        ("1;touch hit", ["sh", "-c", 'echo {v} | xargs -I% sh -c "echo %"']),
        ("1;touch hit", ["perfscribe", "run", "-o", "inner", "--shell", "--", "echo {v}"]),
        ("$(touch hit)", ["bash", "-c", "x={v}; echo ${x@P}"]),
        ("$(touch hit)", ["bash", "-c", "compgen -W {v}"]),
        ("a[$(touch hit)]", ["bash", "-c", "echo $(({v}))"]),
    ],
)
def test_arguments_that_a_shell_would_read_again_are_refused(value, command):
    assert "would read it as code" in run("-L", "v", value, "--", *command, code=2).stderr
    assert not Path("hit").exists()
    assert run("-L", "v", "7", "--", *command).stdout == "7\n"


def test_a_shells_own_variable_is_no_placeholder():
    assert run("-L", "n", "1", "--shell", "--", "n=own; echo ${n} {n}").stdout == "own 1\n"
    assert "has no {n}" in run("-L", "n", "1", "--shell", "--", "echo ${n}", code=2).stderr


def test_a_failure_costs_only_its_own_test_and_gives_the_exit_code():
    done = run("-L", "code", "0,3,00", "--shell", "--", "exit {code}", code=3)
    assert [one["state"] for one in results("out")] == ["valid", "failed", "valid"]
    assert re.search(r"exit 3 +.*code 3", done.stderr)


def test_an_interrupt_ends_the_sweep_and_keeps_what_was_measured():
    options = ["-L", "s", "0,30,31", "--cleanup", "echo {s} >> cleaned", "--shell"]
    process = start("run", "-o", "out", "--gpus", "none", *options, "--", "touch at{s}; sleep {s}")
    wait_for(Path("at30").exists)
    process.send_signal(signal.SIGTERM)
    assert process.wait(20) == 143
    assert [one["state"] for one in results("out")] == ["valid", "failed"]
    assert Path("cleaned").read_text().split() == ["0", "30"]


def test_steps_run_around_the_command_and_are_not_measured():
    steps = ["--prepare", "echo prepare >> log; sleep 0.5", "--cleanup", "echo cleanup >> log"]
    run(*steps, "--warmup", 1, "--repeat", 2, "--shell", "--", "echo run >> log")
    assert Path("log").read_text().split() == ["prepare", "run"] * 3 + ["cleanup"]
    assert metrics_of(results("out")[0])["wall_time"]["value"] < 0.5


def test_a_failed_preparation_fails_the_test_and_a_failed_cleanup_warns():
    run("--prepare", "exit 4", "--", "touch", "ran", code=4)
    assert "--cleanup" in warnings_in(run("--cleanup", "exit 4", "--", "true"))[0]
    failed, valid = results("out")
    assert (
        "--prepare" in failed["reason"] and valid["state"] == "valid" and not Path("ran").exists()
    )


def test_min_time_repeats_until_it_is_reached():
    run("--min-time", 0.3, "--", "sleep", 0.02)
    samples = metrics_of(results("out")[0])["wall_time"]["samples"]
    assert sum(samples[:-1]) < 0.3 <= sum(samples) + 1e-4


def test_output_can_be_discarded():
    done = run("--discard-output", "--shell", "--", "echo x; readlink /proc/$$/fd/1 | tee target")
    assert done.stdout == "" and Path("target").read_text() == "/dev/null\n"


@pytest.mark.parametrize(
    "warmup, slow, warning",
    [(0, 1, "the first run was slow"), (0, 4, "outlier"), (1, 2, "outlier")],
)
def test_a_slow_repeat_is_pointed_out(warmup, slow, warning):
    script = f"echo >> calls; test $(wc -l < calls) != {slow} || sleep 1"
    warnings = str(warnings_in(run("--warmup", warmup, "--repeat", 8, "--shell", "--", script)))
    assert warning in warnings
    assert not (warmup and "--warmup" in warnings)


def test_hints_name_the_option_that_helps():
    assert "--shell" in run("--", "seq 3 | wc -l", code=127).stderr
    assert "--shell" not in run("--", "no-such-program", code=127).stderr
    assert "--gpus none" in perfscribe("run", "--gpus", "all", "--", "true").stderr


@pytest.mark.parametrize(
    "options, message",
    [
        (["-L", "m", "1,2"], "has no {m}"),
        (["-L", "n", "1,1"], "twice"),
        (["-L", "n", "1", "-L", "n", "2"], "twice"),
        (["-L", "n=1,2"], "-L NAME a,b,c"),
        (["-L", "n", ",".join(map(str, range(10_001)))], "10,000"),
        (["--discard-output", "--metric", "m=(.)"], "--discard-output"),
    ],
)
def test_a_sweep_that_makes_no_sense_is_refused_before_it_runs(options, message):
    assert message in run(*options, "--", "touch", "ran{n}", code=2).stderr
    assert not list(Path().iterdir())
