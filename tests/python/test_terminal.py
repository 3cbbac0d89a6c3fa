"""What people see: colour, progress, and no more words or rows than they need."""

import json
import os
import pty
import re
import subprocess
from pathlib import Path

import pytest
from histories import levels, series, stored, table
from paired import METRIC, git, repository, timed
from support import BINARY, perfscribe


def on_terminal(*arguments, **variables):
    ours, theirs = pty.openpty()
    env = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **variables}
    child = subprocess.Popen([BINARY, *map(str, arguments)], stdout=theirs, stderr=theirs, env=env)
    os.close(theirs)
    shown = b""
    try:
        while piece := os.read(ours, 4096):
            shown += piece
    except OSError:
        pass  # That is how a terminal ends.
    child.wait()
    os.close(ours)
    return shown.decode()


def doubled():
    times = levels((10, 20), (20, 10))
    rates = [1000 / time for time in times]
    return stored(
        series("t", times, metric="time", unit="ms"),
        series("t", rates, metric="items_per_second", unit="items/s", better="higher"),
    )


@pytest.mark.parametrize("command", ["history", "compare", "explain"])
def test_colour_adds_nothing_but_itself(command):
    Path("base.folded").write_text("main;work 1000\n")
    Path("new.folded").write_text("main;work 3000\n")
    new = table(series("t", [60], first=30, metric="time", unit="ms"), path="new.csv")
    arguments = {
        "history": ["history", "changes", doubled()],
        "compare": ["compare", "--base", "history", "--new", new],
        "explain": ["explain", "--base", "base.folded", "--new", "new.folded"],
    }[command]
    coloured, plain = on_terminal(*arguments), on_terminal(*arguments, NO_COLOR="1")
    assert "\x1b[31m" in coloured and "\x1b[31m" not in plain
    assert re.sub(r"\x1b\[\d+m", "", coloured) == plain
    assert "\x1b" not in perfscribe(*arguments, code=None).stdout


def test_ab_rewrites_one_line():
    shown = on_terminal("ab", "--base", timed(100), "--new", timed(200), *METRIC, CALLS="calls")
    assert shown.count("Round ") >= 14
    assert len([line for line in shown.split("\n") if "Round " in line]) == 1


def test_a_rate_that_mirrors_a_time_is_judged_but_not_listed():
    history = doubled()
    listed = perfscribe("history", "changes", history).stdout
    assert " time " in listed and "items_per_second" not in listed

    rows = [series("t", [40], first=30, metric="time", unit="ms")]
    rows.append(
        series("t", [25], first=30, metric="items_per_second", unit="items/s", better="higher")
    )
    compare = ["compare", "--base", history, "--new", table(*rows, path="new.csv")]
    assert "items_per_second" not in perfscribe(*compare, code=1).stdout
    assert "items_per_second" in perfscribe(*compare, "--all", code=1).stdout
    assert len(json.loads(perfscribe(*compare, "--json", code=1).stdout)["rows"]) == 2


def test_history_show_needs_no_pattern_and_names_the_commits():
    ids = repository([100] * 14)
    git("tag", "v1.0", ids[0])
    stored(series("t", [1] * 14, commit=lambda day: ids[day][:9]), folder="repository/perf-history")
    shown = perfscribe("history", "show", cwd="repository").stdout
    subject = git("log", "-1", "--format=%s", ids[0])
    assert re.search(rf"{ids[0][:8]} +v1.0 +{subject}", shown) and ids[1][:8] not in shown

    many = stored(*(series(f"t{number}", [1, 2]) for number in range(30)))
    assert len(perfscribe("history", "show", many).stdout.splitlines()) == 33


@pytest.mark.skipif(Path("/proc/driver/nvidia").exists(), reason="this machine has a GPU")
def test_the_lack_of_a_gpu_is_named_only_where_one_is_expected():
    assert "warning" not in perfscribe("run", "--", "true").stderr
    assert "no GPU data" in perfscribe("run", "--gpus", "all", "--", "true").stderr
    named = {"CUDA_VISIBLE_DEVICES": "0"}
    assert "no GPU data" in perfscribe("run", "--", "true", env=named).stderr
