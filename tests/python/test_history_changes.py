"""What `perfscribe history` finds, and what people decide about it."""

import csv
import gzip
import json
import random
import subprocess
import sys
from collections import Counter
from datetime import timedelta
from pathlib import Path

import pytest
from histories import START, found, levels, notes, outline, series, stored, table
from simulated import metric_line, nights
from suites import run_pytest, write_suite
from support import SHARED, needs_shared, perfscribe, record
from verdicts import codes, compared, printed, verdicts

STEP = levels((100, 30), (120, 15))


def decide(*lines):
    with open("history/decisions.txt", "a") as file:
        file.writelines(line + "\n" for line in lines)


def test_a_change_says_what_since_when_and_at_which_commits():
    report = found(stored(series("t", STEP, machine="H100"), series("same", levels((5, 45)))))
    (change,) = report["changes"]
    assert change == {
        **{"name": "t", "metric": "latency", "machine": "H100", "unit": "ms", "run_id": "r30"},
        **{"time": "2026-01-31T02:00:00+00:00", "commits": ["c29", "c30"], "kind": "step"},
        **{"before": pytest.approx(100, 0.01), "after": pytest.approx(120, 0.01)},
        **{"change": pytest.approx(0.2, 0.05), "direction": "worse", "status": "open"},
        **{"new": False, "notes": []},
    }
    found("history", "--fail-on", "open", code=1)
    found("history", "--fail-on", "new")
    assert outline("history", "--limit", "25%") == outline("history", "--ignore", "lat*") == []


@pytest.mark.parametrize(("size", "runs"), [(1.3, 3), (1.1, 7), (1.06, 8)])
def test_a_regression_is_a_suspect_then_new_once_then_open_then_fixed(size, runs):
    story = []
    for row in series("t", levels((100, 20), (100 * size, 12), (100, 12))):
        report = found(stored([row]), "--fail-on", "new", code=None)
        worse = [change for change in report["changes"] if change["direction"] == "worse"]
        story.append("new" if worse and worse[0]["new"] else worse[0]["status"] if worse else "")
        story[-1] += "suspect" * len(report["suspects"])
    expected = [""] * 20 + ["suspect"] * (runs - 1) + ["new"] + ["open"] * 11
    assert story == expected + ["fixed"] * (44 - len(expected))


def test_nothing_that_passes_fools_it():
    chance = random.Random(1)
    quiet = levels((100, 120), noise=0.01)
    lucky = levels((100, 50), (70, 4), (100, 66))
    cases = {
        "spikes": [
            value * (chance.uniform(1.2, 9) if chance.random() < 0.06 else 1) for value in quiet
        ],
        "gaps": [value if chance.random() < 0.6 else None for value in quiet[:-1]] + [100],
        "modes": [value * chance.choice([1, 1.3]) for value in quiet],
        "zeros": [value * (chance.random() < 0.9) for value in quiet],
        "lucky": lucky,
        "constant": [7] * 120,
        "zero": [0] * 120,
        "counts": [chance.choice([3, 3, 3, 4]) for _ in quiet],
        "around zero": [chance.gauss(0, 1) for _ in quiet],
        "not finite": [
            chance.choice([value, value, float("nan"), float("inf")]) for value in quiet
        ],
    }
    failed = series(
        "failed", [*quiet[:100], *[900] * 20], state=lambda day: "failed" * (day >= 100)
    )
    changes = found(table(failed, *(series(*case) for case in cases.items())))["changes"]
    assert [(change["name"], change["kind"]) for change in changes] == [("failed", "failure")]


def test_steps_are_found_in_awkward_series():
    chance = random.Random(2)
    cases = {
        "constant": [7] * 30 + [8] * 10,
        "from zero": [0] * 30 + [2] * 10,
        "negative": levels((-10, 30), (-5, 10)),
        "modes": [value * chance.choice([1, 1.1]) for value in levels((1, 30), (1.3, 15))],
        "spiky": [value * (5 if day % 9 == 0 else 1) for day, value in enumerate(STEP)],
    }
    assert outline(table(*(series(*case) for case in cases.items()))) == [
        (name, "r30", "worse", "open") for name in sorted(cases)
    ]


def test_a_drift_is_one_change_that_is_new_once_and_again_after_its_acceptance():
    values = [value * 1.004 ** max(0, day - 30) for day, value in enumerate(levels((100, 130)))]
    rows, alarms = list(series("t", values)), 0
    stored(rows[:30])
    for row in rows[30:90]:
        alarms += sum(change["new"] for change in found(stored([row]))["changes"])
    (drift,) = found("history")["changes"]
    assert (alarms, drift["kind"], drift["change"]) == (1, "drift", pytest.approx(0.26, abs=0.03))
    assert "a drift over" in drift["notes"][0]
    perfscribe("history", "accept", "history", "t", "--reason", "a growing model")
    found("history", "--fail-on", "open")
    assert [change["status"] for change in found(stored(rows[90:]))["changes"]] == [
        "open",
        "accepted",
    ]


@pytest.mark.parametrize("length", [30, 32, 49, 64, 80])
def test_a_step_after_a_drift_is_new(length):
    quiet = levels((100, 50 + length + 3), noise=0.002)
    values = [value * 1.005 ** min(length, max(0, day - 50)) for day, value in enumerate(quiet)]
    values[-3:] = [value * 1.3 for value in values[-3:]]
    changes = found(table(series("t", values)), "--fail-on", "new", code=1)["changes"]
    (step,) = [change for change in changes if change["new"]]
    assert (step["run_id"], step["kind"]) == (f"r{50 + length}", "step")


def test_of_two_regressions_only_the_one_that_was_undone_is_fixed():
    values = levels((100, 20), (130, 20), (170, 20), (130, 20))
    assert outline(table(series("t", values))) == [
        ("t", "r20", "worse", "open"),
        ("t", "r40", "worse", "fixed"),
        ("t", "r60", "better", "fixed"),
    ]


def test_directions_and_units():
    rate = series("rate", levels((100, 30), (80, 15)), unit="tok/s")
    seconds = [value / 1000 if day > 20 else value for day, value in enumerate(levels((100, 45)))]
    path = table(rate, series("t", seconds, unit=lambda day: "s" if day > 20 else "ms"))
    assert outline(path) == [("rate", "r30", "worse", "open")]
    assert "Higher is assumed" in notes(path)
    Path("gate.toml").write_text('[[metric]]\ntest = "rate"\nbetter = "lower"\n')
    assert outline(path, "--config", "gate.toml") == [("rate", "r30", "better", "open")]


def test_series_go_in_commit_order():
    order = list(range(45))
    random.Random(3).shuffle(order)
    times = {
        "commit_time": lambda day: (START + timedelta(days=day)).isoformat(),
        "time": lambda day: (START + timedelta(days=100 + order[day])).isoformat(),
    }
    assert outline(table(series("t", STEP, **times))) == [("t", "r30", "worse", "open")]


def test_numbered_runs_of_one_day_go_in_their_order():
    path = table(series("t", levels((100, 9), (150, 3)), time="2026-01-01"))
    assert found(path, "--fail-on", "new", code=1)["changes"][0]["run_id"] == "r9"


def test_a_late_run_of_an_older_commit_confirms_a_regression_once():
    committed = {"commit_time": lambda day: START + timedelta(days=day)}
    rows = list(series("t", levels((100, 30), (140, 5)), **committed))
    found(stored(rows[:31], rows[32:33]), "--fail-on", "new")
    for hour, (day, code) in enumerate([(31, 1), (10, 0), (30, 0), (33, 0)], 1):
        late = {"run_id": f"late{day}", "time": START + timedelta(days=33, hours=hour)}
        found(stored([rows[day] | late]), "--fail-on", "new", code=code)
    assert outline("history") == [("t", "r30", "worse", "open")]


def test_a_run_from_the_future_is_named_until_it_is_excluded():
    stored(series("t", STEP[:35]), series("t", [100], run_id="odd", time="2200-01-01"))
    assert "The run odd is dated 2200-01-01" in notes("history")
    decide('exclude = { run = "odd" }')
    assert "is dated" not in notes("history")


def test_branches_are_kept_apart():
    feature = series("t", STEP, branch="feature", run_id=lambda day: f"f{day}")
    path = table(series("t", levels((100, 20)), branch="main"), feature)
    assert outline(path) == [] and "feature left out" in notes(path)
    assert outline(path, "--branch", "feature") == [("t", "f30", "worse", "open")]
    assert "feature, main" in perfscribe("history", "changes", path, "--branch=x", code=2).stderr


def test_changes_are_grouped_and_their_causes_named():
    both = [
        series(f"t{n}", levels((100, 30), (112 + n, 15), noise=0), machine=machine)
        for n in range(3)
        for machine in ["A100", "H100"]
    ]
    after = {"driver": ("550", "570"), "cuda": ("12.4", "12.8"), "sm_clock": (1980, 1410)}
    facts = {key: lambda day, pair=pair: pair[day >= 20] for key, pair in after.items()}
    moved = series("u", levels((1, 20), (2, 25)), machine="H100", hostname=str, **facts)
    path = table(*both, moved, series("u", levels((1, 45)), machine="A100"))
    lines = perfscribe("history", "changes", path, "--fail-on", "open", code=1).stdout.splitlines()
    assert "since 21 Jan, c19..c20, on H100, likely the software" in lines[2]
    assert "    since 31 Jan, c29..c30, both machines, likely the code" in lines
    assert lines[-1].startswith("Does not pass: 2 open regressions in 4 tests, none new")
    assert found(path)["changes"][0]["notes"] == [
        "the driver changed from 550 to 570",
        "the CUDA version changed from 12.4 to 12.8",
        "the SM clock changed from 1980 to 1410 MHz",
        "only H100 moved, and not A100",
    ]


def test_a_night_of_several_runs_is_new_once():
    def night(day):
        hour = START + timedelta(days=day)
        rows = []
        for machine, late in [("A100", 0), ("H100", 3)] if day < 33 else [("H100", 3)]:
            time = (hour + timedelta(hours=late)).isoformat()
            value = 150 if day >= 30 and machine == "A100" else 100
            own = {"machine": machine, "time": time, "run_id": f"{machine}-{day}"}
            rows += series(f"on {machine}", [value], day, **own)
        return rows

    stored(*map(night, range(31)))
    for day, code in [(31, 0), (32, 1), (33, 0), (34, 0)]:
        found(stored(night(day)), "--fail-on", "new", code=code)


@pytest.mark.parametrize(("metric", "names"), [("latency", "uv"), ("memory", "")])
def test_a_retry_or_another_metrics_job_does_not_hide_what_the_night_confirmed(metric, names):
    rows = list(series("t", levels((100, 30), (140, 5))))
    others = [list(series(name, levels((1, 35)))) for name in names]
    later = rows[32] | {
        "run_id": "later",
        "metric": metric,
        "time": START + timedelta(days=32, hours=1),
    }
    stored(*(own[:33] for own in [rows, *others]), [later])
    found("history", "--fail-on", "new", code=1)
    found(stored(*(own[:34] for own in [rows, *others])), "--fail-on", "new")


def test_flaky_noisy_failing_and_stopped_tests_are_named():
    quiet = levels((100, 40))
    text = notes(
        table(
            series("flaky", ["failed" if day % 7 == 3 else one for day, one in enumerate(quiet)]),
            series("noisy", levels((100, 40), noise=0.2)),
            series("broken", [*quiet[:36], *["failed"] * 4]),
            series("gone", quiet[:30]),
            series("weekly", [one if day % 7 == 0 else None for day, one in enumerate(quiet)]),
            series("sound", quiet),
        )
    )
    assert "Failing now: broken (4 runs). Stopped running: gone (last on 2026-01-30)." in text
    assert "now and then: flaky." in text and "to show: noisy latency (±" in text
    assert "weekly" not in text and "sound" not in text


def test_a_metric_that_is_no_longer_measured_is_named():
    quiet = levels((100, 40))
    weekly = [one if day % 7 == 0 else None for day, one in enumerate(quiet)]
    path = table(
        series("t", quiet),
        series("t", quiet[:37], metric="memory"),
        series("t", weekly, metric="power"),
        series("u", [*quiet[:37], *[float("inf")] * 3]),
        series("v", [*quiet[:37], *["failed"] * 3]),
    )
    assert "although the test passes: t memory, u latency." in notes(path)


def test_an_acceptance_covers_its_change_and_no_later_one():
    stored(series("a[1]", STEP), series("b", STEP))
    reason = 'a "better"\nmodel'
    perfscribe("history", "accept", "history", "A[*]", "--reason", reason)
    assert [status for *_, status in outline("history")] == ["accepted", "open"]
    assert found("history")["changes"][1]["notes"][0].endswith(reason)
    stored(series("a[1]", levels((160, 10)), 45), series("b", levels((160, 10)), 45))
    perfscribe("history", "accept", "history", "b", "--reason", "r", "--at", "r45")
    assert [status for *_, status in outline("history")] == ["accepted", "open", "open", "accepted"]
    before = Path("history/decisions.txt").read_text()
    for wrong in [["c"], ["b", "--at", "r5"], ["b", "--at", "r99"], ["b", "--metric", "x"]]:
        perfscribe("history", "accept", "history", *wrong, "--reason", "r", code=2)
    assert Path("history/decisions.txt").read_text() == before


def test_a_decision_means_one_run_although_every_run_has_its_id():
    hours = {"run_id": "bench.json", "time": lambda run: START + timedelta(minutes=20 * run)}
    hours["commit"] = lambda run: f"commit{run:02}"
    rows = list(series("t", levels((100, 15), (140, 15), (200, 15), (300, 15)), **hours))

    def statuses():
        changes = sorted(found("history")["changes"], key=lambda change: change["time"])
        return [change["status"] for change in changes]

    stored(rows[:45])
    perfscribe("history", "accept", "history", "t", "--reason", "intended", "--at", "commit30")
    stored(rows[45:])
    assert statuses() == ["open", "accepted", "open"]
    decide('accept = { test = "t", at = "bench.json", reason = "which of them?" }')
    assert statuses() == ["open", "accepted", "open"]
    decide('exclude = { run = "bench.json", on = "2026-01-01 02:20", reason = "a hot room" }')
    assert "59 runs" in perfscribe("history", "changes", "history").stdout


def test_a_suspect_can_be_accepted_before_it_fails_a_night():
    stored(series("t", STEP[:31]))
    perfscribe("history", "accept", "history", "t", "--reason", "intended")
    assert outline(stored(series("t", STEP))) == [("t", "r30", "worse", "accepted")]


@pytest.mark.parametrize("later", [[(200, 3)], [(100, 1), (108, 8)]])
def test_an_accepted_suspect_does_not_cover_the_next_regression(later):
    values = levels((100, 30), (120, 1), *later, noise=0.001)
    stored(series("t", values[:31]))
    perfscribe("history", "accept", "history", "t", "--reason", "a fifth is fine")
    found(stored(series("t", values)), "--fail-on", "open", code=1)


def test_runs_are_excluded_and_tests_renamed_and_quarantined_by_hand():
    burst = series("burst", levels((1, 20), (2, 4), (1, 21)))
    stored(series("old::t", STEP[:30]), series("new::t", STEP[30:], 30), burst, series("q", STEP))
    decide(*(f'exclude = {{ run = "r{day}", reason = "a hot room" }}' for day in range(20, 24)))
    decide('rename = { from = "old::*", to = "new::*" }', 'quarantine = { test = "Q" }')
    assert outline("history") == [("new::t", "r30", "worse", "open")]
    assert "Quarantined, and not judged: q" in notes("history")
    decide('accept = { test = "*", date = 2026-02-01, reason = "all before February" }')
    found("history", "--fail-on", "open")
    decide('accept = { tset = "*" }')
    assert "decisions.txt: line 15" in perfscribe("history", "changes", "history", code=2).stderr


def test_a_decision_about_an_unknown_test_is_named():
    stored(series("a", STEP))
    decide('rename = { from = "a", to = "b" }', 'rename = { from = "b*", to = "c*" }')
    decide('accept = { test = "a", at = "r30", reason = "r" }', 'quarantine = { test = "C*" }')
    assert "The decisions" not in notes("history")
    decide('rename = { from = "x", to = "c" }', 'quarantine = { test = "z*" }')
    decide('accept = { test = "y", at = "r30", reason = "r" }')
    assert "does not have: x, y, z*." in notes("history")


def test_a_decision_about_an_unknown_run_is_named():
    stored(series("t", STEP))
    decide('accept = { test = "t", at = "c30", reason = "a commit" }', 'exclude = { run = "r99" }')
    assert "accept nothing at c30," in notes("history") and "not have: r99." in notes("history")
    perfscribe("history", "accept", "history", "t", "--reason", "intended")
    assert "r30" not in notes("history")
    decide('exclude = { run = "r30" }')
    assert "accept nothing at c30, r30," in notes("history")


@pytest.mark.parametrize(("old", "new"), [("*", "tests/*"), ("tests/*", "*"), ("a*", "a_fp16*")])
def test_a_renamed_test_is_not_renamed_again(old, new):
    before, after = (pattern.replace("*", "[1]") for pattern in [old, new])
    stored(series(before, STEP[:30]), series(after, STEP[30:], 30))
    decide(f'rename = {{ from = "{old}", to = "{new}" }}')
    assert outline("history") == [(after, "r30", "worse", "open")]


def test_show_lists_values_failures_and_changes():
    stored(series("t[a]", [*STEP, "failed"]), series("u", STEP))
    text = perfscribe("history", "show", "history", "t*").stdout
    assert text.startswith("t[a] latency: now 1") and "▁" in text and "u latency" not in text
    assert ", open" in text.splitlines()[3] and text.endswith("failed\n")
    (shown,) = json.loads(perfscribe("history", "show", "history", "u", "--json").stdout)["series"]
    assert [run["value"] for run in shown["runs"]] == STEP


def test_markdown_keeps_names_text():
    text = perfscribe("history", "changes", table(series("<b>|@x", STEP)), "--markdown").stdout
    assert "| &lt;b>\\|@\u200bx | latency |" in text and text.startswith("### 1 open regression")


def test_plain_run_directories_need_no_store():
    nights("runs", *({"t": value} for value in [1, 1.01, 0.99, 1, 1, 2, 2.01, 2]))
    assert found("runs", "--fail-on", "new", code=1)["changes"][0]["change"] == pytest.approx(
        1, 0.02
    )
    assert "8 runs" in perfscribe("history", "show", "runs", "t").stdout


def tonight(folder="new", **values):
    record(folder, [metric_line(name, value, unit="ms") for name, value in values.items()])
    return folder


def test_a_run_is_judged_by_the_current_level_and_not_failed_for_the_branchs_faults():
    chance, quiet = random.Random(4), levels((100, 45))
    stored(
        series("open", STEP),
        series("suspect", [*quiet[:43], 150, 151]),
        series("failing", [*quiet[:43], "failed", "failed"]),
        series("modes", [one * (1.3 if day % 11 == 3 else 1) for day, one in enumerate(quiet)]),
        series("gone", quiet[:20]),
        series("open", [chance.gauss(500, 1) for _ in range(5)], 45, branch="feature"),
    )
    lines = [metric_line(name, value) for name, value in [("open", 120), ("suspect", 150)]]
    record("pr", [*lines, metric_line("modes", 130), metric_line("failing", 1, state="failed")])
    assert verdicts("history", "pr", "--fail-on", "missing") == {
        **dict.fromkeys(["open", "suspect", "failing"], "unchanged"),
        "modes": "inconclusive",
    }
    text = printed("history", "pr")
    assert "has an open regression: +2" in text and "may have regressed: +5" in text
    worse = verdicts("history", tonight(open=135, suspect=200), code=1)
    assert (worse["open"], worse["suspect"]) == ("regressed", "regressed")
    assert verdicts("history", "new", "--branch", "feature")["open"] == "improved"
    decide('quarantine = { test = "open" }', 'quarantine = { test = "suspect" }')
    assert "open" not in verdicts("history", tonight("other", open=135, modes=100))


def test_the_base_is_the_same_machines_and_lacks_the_new_run():
    stored(*(series("t", levels((one, 20)), machine=f"gpu{one}") for one in [100, 200]))
    record("new", [metric_line("t", 150, device_subtype="gpu100")])
    perfscribe("history", "add", "new", "-o", "history")
    (row,) = compared("history", "new", code=1)["rows"]
    assert (row["runs"], row["verdict"]) == ([20, 1], "regressed")
    done = perfscribe("compare", "--base", "history", "--new", tonight("cpu", t=150), code=2)
    assert "--machine" in done.stderr
    assert verdicts("history", "cpu", "--machine", "gpu200") == {"t": "improved"}
    perfscribe("report", "new", "--base", "history")
    assert "1 regression" in Path("report.html").read_text()


def test_a_test_that_stopped_on_main_is_not_judged_by_its_old_values():
    stored(series("t", levels((100, 40))), series("back", levels((100, 10))))
    assert verdicts("history", tonight("without", t=100)) == {"t": "unchanged"}
    report = compared("history", tonight("with", t=100, back=500))
    assert (report["rows"][0]["name"], report["rows"][0]["verdict"]) == ("back", "new")
    assert "stale_base" in codes(report)


def test_a_gate_that_judged_nothing_does_not_pass():
    arguments = ["history", "changes", stored(series("t", STEP)), "--only", "latnecy"]
    assert "No series" in perfscribe(*arguments, "--fail-on", "new", code=2).stderr


def test_the_plugin_takes_a_history(out):
    write_suite("def test_t(perfscribe): perfscribe.metric('latency', float(os.environ['VALUE']))")
    stored(series("test_suite.py::test_t", STEP))
    gate = ["--perfscribe", out, "--perfscribe-base", "history"]
    assert "open regression" in run_pytest(*gate, env={"VALUE": "120"})
    run_pytest(*gate, env={"VALUE": "140"}, code=1)


def public(name):
    with gzip.open(Path(SHARED, "data/history", name, "series.csv.gz"), "rt") as file:
        rows = list(csv.DictReader(file))
    own = {"metric": "value", "commit": None}
    return [row | own | {"name": row["series"], "run_id": row["index"]} for row in rows]


@needs_shared
def test_planted_steps_are_found():
    starts = {}
    for change in found(table(public("planted")), "--limit", "2%")["changes"]:
        starts.setdefault(change["name"], []).append(int(change["run_id"]))
    Path("found.json").write_text(json.dumps(starts))
    scoring = [f"{SHARED}/tools/score_changes.py", f"{SHARED}/data/history/planted"]
    score = json.loads(subprocess.check_output([sys.executable, *scoring, "found.json", "2"]))
    assert score["f1"] >= 0.85 and score["clean_alarmed"] <= 4


@needs_shared
def test_the_lasting_steps_of_a_real_suite_are_found():
    changes = found(table(public("cudajl")))["changes"]
    starts = Counter((one["name"], int(one["run_id"])) for one in changes if one["change"] > 0)
    with open(Path(SHARED, "data/history/cudajl/lasting_steps.csv")) as file:
        steps = [row for row in csv.DictReader(file) if float(row["size"]) >= 0.07]
    assert [step for step in steps if (step["series"], int(step["run"])) not in starts] == []
