"""`history changes` joins changes into findings; `accept --finding`, `rename`, `summary`."""

import json
import random
import shlex
import subprocess
from pathlib import Path

import pytest
from histories import found, levels, series, stored, table
from hosted import git
from support import perfscribe

STEP = [(100, 20), (150, 10)]


def on(machine, name, values, **fields):
    return series(name, values, machine=machine, run_id=lambda day: f"{machine}{day}", **fields)


def open_findings(path, *options):
    findings = found(path, *options)["findings"]
    return [one for one in findings if (one["direction"], one["status"]) == ("worse", "open")]


def codes(one):
    return [note["code"] for note in one["coded_notes"]]


def gate(code, *options):
    perfscribe("history", "changes", "history", "--fail-on", "new", *options, code=code)


def test_a_finding_has_its_changes_its_title_and_its_cause():
    path = table(
        on("A100", "t.py::test_decode", levels((100, 20), (290, 10))),
        on("H100", "t.py::test_prefill", levels(*STEP)),
    )
    answer = found(path)
    (finding,) = answer["findings"]
    assert finding["title"] == "test_decode and 1 other are up to 2.9 times slower"
    assert (finding["commits"], finding["cause"]) == (["c19", "c20"], "code")
    assert [answer["changes"][index]["machine"] for index in finding["changes"]] == ["A100", "H100"]
    assert "-- pytest t.py::test_decode" in finding["bisect"]
    assert f"[{finding['id']}]" in perfscribe("history", "changes", path).stdout


def test_software_or_one_machine_is_told_from_the_code():
    torch = lambda day: json.dumps({"torch": "2.13" if day >= 20 else "2.12"})  # noqa: E731
    (finding,) = open_findings(table(series("gemm", levels(*STEP), software=torch)))
    assert finding["cause"] == "software"
    assert finding["notes"] == ["torch changed from 2.12 to 2.13 at this run"]

    slow = list(on("A100", "gemm", levels(*STEP)))
    (finding,) = open_findings(table(slow, on("H100", "gemm", levels((100, 30)))))
    assert (finding["cause"], codes(finding)) == ("machine", ["only_some_machines_moved"])
    a_day_later = on("H100", "gemm", levels((100, 21), (150, 9)))
    assert all(codes(finding) == [] for finding in open_findings(table(slow, a_day_later)))


def test_a_doubling_on_two_machines_is_confirmed_at_once_and_a_slow_machine_is_not():
    doubled = [(100, 20), (200, 1)]
    both = [on(machine, "gemm", levels(*doubled, seed=machine)) for machine in ("A100", "H100")]
    assert len(open_findings(table(*both))) == 1

    slow = [on("A100", f"t{n}", levels((100, 20), (200, 3), seed=n)) for n in range(6)]
    usual = [on("H100", f"t{n}", levels((100, 23), seed=n)) for n in range(6)]
    answer = found(table(*slow, *usual))
    assert (answer["findings"], answer["suspects"], codes(answer)) == ([], [], ["slow_machine"])


def test_a_finding_fails_one_gate_also_in_a_fresh_clone():
    stored(series("gemm", levels((100, 20), (150, 2))))
    gate(0)
    git("init", "-q", "history")
    git("-C", "history", "add", ".")
    git("-C", "history", "commit", "-qm", "Runs")
    stored(series("gemm", levels((150, 3)), first=22))
    gate(1)
    gate(0)

    Path("history").rename("first")
    git("clone", "-q", "first", "history")
    stored(series("gemm", levels((150, 3)), first=22))
    gate(1)
    assert ".perfscribe-gate" not in git("-C", "history", "status", "--short")


def test_accepting_a_finding_accepts_its_later_series_and_nothing_else():
    other = levels((100, 10), (130, 40))
    stored(series("gemm", levels((100, 20), (150, 4))), series("copy", other[:24]))
    stored(series("late", levels((100, 20), (109, 4))))
    ids = {one["title"].split()[0]: one["id"] for one in open_findings("history")}
    perfscribe("history", "accept", "history", "--finding", ids["gemm"], "--reason", "wanted")
    later = [("gemm", levels((150, 26))), ("copy", other[24:]), ("late", levels((109, 26)))]
    stored(*(series(name, values, first=24) for name, values in later))
    statuses = {
        one["id"]: (one["status"], len(one["changes"])) for one in found("history")["findings"]
    }
    assert statuses == {ids["gemm"]: ("accepted", 2), ids["copy"]: ("open", 1)}
    unknown = perfscribe("history", "accept", "history", "--finding", "x", "--reason", "y", code=2)
    assert "no finding" in unknown.stderr


def test_a_test_that_fails_night_after_night_is_an_open_regression():
    stored(series("gemm", [*levels((100, 10)), "failed", "failed"]))
    gate(0)
    stored(series("gemm", ["failed"], first=12))
    gate(1)
    (finding,) = open_findings("history")
    assert (finding["title"], finding["commits"]) == ("gemm is failing", ["c9", "c10"])
    perfscribe("history", "accept", "history", "--finding", finding["id"], "--reason", "known")
    assert open_findings("history") == []


def test_exact_steps_are_confirmed_at_once_and_kept_apart():
    sizes = [1000] * 10 + [1100, 1210]
    findings = open_findings(table(series("wheel", sizes, metric="size", unit="B", better="lower")))
    assert sorted(one["commits"] for one in findings) == [["c10", "c11"], ["c9", "c10"]]


def test_stopped_shrunk_and_old_findings_make_room():
    path = table(
        series("gone", levels(*STEP)),
        series("old", levels((100, 15), (300, 135))),
        series("shrunk", levels((100, 110), (300, 20), (120, 20))),
        series("recent", levels((100, 135), (150, 15))),
    )
    worse = [one for one in found(path)["findings"] if one["direction"] == "worse"]
    assert [(one["title"], one["status"]) for one in worse] == [
        ("recent is 50% slower", "open"),
        ("shrunk is 20% slower", "open"),
        ("old is 3.0 times slower", "open"),
        ("gone is 50% slower", "stopped"),
    ]
    assert "old is" not in perfscribe("history", "changes", path).stdout
    assert "old is" in perfscribe("history", "changes", path, "--all").stdout


def test_the_output_fits_one_screen():
    name = "tests/" + "very_long_folder/" * 8 + "t.py::test_{}[行列]"
    steps = [levels((100, 10 + 2 * (n // 3)), (200, 70 - 2 * (n // 3))) for n in range(90)]
    path = table(*(series(name.format(n), values) for n, values in enumerate(steps)))
    lines = perfscribe("history", "changes", path).stdout.splitlines()
    assert len(lines) <= 60 and max(len(line) + line.count("行列") * 2 for line in lines) <= 120
    assert lines[-1].startswith("30 open regressions in 90 tests")


def test_commits_are_listed_and_the_bisect_command_is_the_recorded_one():
    git("init", "-q")
    for number in range(16):
        git("commit", "-q", "--allow-empty", "-m", f"Change {number}")
    commits = git("rev-list", "--reverse", "HEAD").split()
    fields = {"commit": commits.__getitem__, "metric": "wall_time", "command": "./bench 'a b'"}
    values = levels((100, 12), (200, 4))
    values[11] = None
    text = perfscribe("history", "changes", table(series("bench", values, **fields))).stdout
    assert "Change 12" in text and "Change 11" in text and "Change 10" not in text
    (command,) = [line for line in text.splitlines() if "perfscribe bisect" in line]
    assert shlex.split(command)[2:] == [
        *("--good", commits[10][:12], "--bad", commits[12][:12]),
        *("--only", "wall_time", "--", "./bench", "a b"),
    ]


def test_a_slowdown_does_not_hide_behind_a_new_name():
    steady = list(series("t.py::test_prefill[8]", levels((50, 25))))
    stored(series("t.py::test_decode[8]", levels((100, 20))), steady[:20])
    renamed = list(series("t.py::test_generate[8]", levels((500, 5)), first=20))
    new = table(renamed[:1], steady[20:21], path="new.csv")
    compared = json.loads(perfscribe("compare", "--base", "history", "--new", new, "--json").stdout)
    assert "likely_rename" in codes(compared)

    answer = found(stored(renamed, steady))
    (note,) = [note["text"] for note in answer["coded_notes"] if note["code"] == "likely_rename"]
    assert "to 50" in note or "to 49" in note
    subprocess.run(note.split("run: ")[1].replace("HISTORY", "history"), shell=True, check=True)
    assert [one["title"] for one in open_findings("history")] == [
        "test_generate[8] is 5.0 times slower"
    ]
    perfscribe("history", "quarantine", "history", "*generate*", "--reason", "it needs the network")
    assert open_findings("history") == []


@pytest.mark.parametrize(
    "words", [["rename", "typo", "b"], ["rename", "a*", "b"], ["quarantine", "typo"]]
)
def test_a_decision_that_would_do_nothing_is_refused(words):
    stored(series("a", levels((100, 3))))
    before = Path("history/decisions.txt").read_text()
    perfscribe("history", words[0], "history", *words[1:], code=2)
    assert Path("history/decisions.txt").read_text() == before


@pytest.mark.parametrize("since", ["2026-01-10", "c9"])
def test_the_summary_is_a_geometric_mean_that_is_positive_if_worse(since):
    stored(
        on("A100", "gemm", levels((100, 15), (400, 15))),
        on("A100", "serve", levels((100, 15), (200, 15)), unit="tok/s", metric="throughput"),
        on("H100", "gemm", levels((100, 30))),
        series("later", levels((1, 5), (9, 10)), first=15),
    )
    summary = json.loads(
        perfscribe("history", "summary", "history", "--since", since, "--json").stdout
    )
    assert (summary["slower"], summary["faster"]) == (1, 1)
    assert summary["change"] == pytest.approx(2 ** (1 / 3) - 1, abs=0.01)
    changes = {one["machine"]: one["change"] for one in summary["machines"]}
    assert changes == pytest.approx({"A100": 2**0.5 - 1, "H100": 0}, abs=0.01)
    assert "worse" in perfscribe("history", "summary", "history", "--since", since).stdout
    perfscribe("history", "summary", "history", "--since", "June", code=2)


def test_a_machine_that_takes_its_commits_in_bursts_has_not_stopped():
    def burst(machine, phase, values):
        own = [value if day // 10 % 2 == phase else None for day, value in enumerate(values)]
        return on(machine, "gemm", own)

    slow = burst("A100", 0, levels((100, 40), (150, 20)))
    (finding,) = open_findings(table(slow, burst("H100", 1, levels((100, 60)))))
    assert finding["commits"] == ["c29", "c40"]


def test_a_large_step_with_a_wide_range_is_not_explained_by_a_small_one():
    weekly = [value if day % 7 == 0 else None for day, value in enumerate(levels((1, 73), (5, 30)))]
    findings = open_findings(
        table(series("gemm", levels((100, 72), (110, 31))), series("e2e", weekly))
    )
    assert [one["commits"] for one in findings] == [["c70", "c77"], ["c71", "c72"]]


def test_an_upgrade_that_reaches_the_machines_on_different_days_is_one_finding():
    def upgraded(machine, day):
        values = levels((100, day), (150, 45 - day))
        return on(machine, "gemm", values, driver=lambda own: "570" if own >= day else "550")

    answer = found(table(upgraded("A100", 20), upgraded("H100", 30)))
    (finding,) = answer["findings"]
    assert all(codes(one) == ["driver_changed"] for one in [finding, *answer["changes"]])


def test_two_machines_do_not_confirm_what_is_usual_or_has_no_cause():
    chance = random.Random(3)

    def spiky(name, last):
        values = [value * chance.choice([1] * 30 + [1.5]) for value in levels((100, 40))]
        return [on(machine, name, [*chance.sample(values, 40), 100, last]) for machine in "AB"]

    others = [one for n in range(40) for one in spiky(f"t{n}", 100)]
    path = table(*others, *(on(machine, "t", levels((100, 41), (150, 1))) for machine in "AB"))
    assert open_findings(path) == []
    again = {"commit": lambda day: f"c{min(day, 19)}"}
    path = table(*(on(machine, "t", levels((100, 20), (200, 1)), **again) for machine in "AB"))
    assert open_findings(path) == []


def test_measuring_the_commits_of_a_range_changes_neither_id_nor_news_nor_acceptance():
    order = {"commit": lambda day: f"c{10 * day}", "commit_depth": lambda day: 10 * day}
    stored(series("gemm", levels(*STEP), **order))
    gate(0)
    (before,) = open_findings("history")
    for day, depth in enumerate(range(199, 192, -1), 30):
        stored(series("gemm", [150], first=day, commit=f"c{depth}", commit_depth=depth))
        gate(0)
        if depth == 198:
            perfscribe("history", "accept", "history", "--finding", before["id"], "--reason", "x")
    (after,) = found("history")["findings"]
    assert (after["id"], after["status"], after["commits"]) == (
        before["id"],
        "accepted",
        ["c190", "c193"],
    )


def test_an_acceptance_means_one_of_two_neighbouring_steps():
    values = levels((100, 20), (130, 3), (400, 1))
    stored(*(on(machine, "gemm", values) for machine in "AB"))
    second, first = open_findings("history")
    perfscribe("history", "accept", "history", "--finding", second["id"], "--reason", "wanted")
    stored(*(on(machine, "gemm", [400], first=24) for machine in "AB"))
    assert [(one["id"], one["title"]) for one in open_findings("history")] == [
        (first["id"], first["title"])
    ]


def test_a_failure_that_has_ended_is_fixed_and_an_infinite_time_is_open():
    path = table(
        series("crash", [*levels((100, 5)), *["failed"] * 4, *levels((100, 11))]),
        series("hang", [*levels((100, 15)), *[float("inf")] * 5]),
    )
    findings = [(one["title"], one["status"]) for one in found(path)["findings"]]
    assert findings == [("hang is failing", "open"), ("crash was failing", "fixed")]


def test_the_summary_leaves_out_what_no_longer_gets_values():
    path = table(
        series("gemm", levels((100, 40), noise=0)),
        series("gemm", levels((1, 10), (9, 10)), metric="dropped_time"),
        series("crash", [*levels((100, 10), (50, 10)), *["failed"] * 20]),
    )
    summary = json.loads(perfscribe("history", "summary", path, "--since", "c5", "--json").stdout)
    assert (summary["series"], summary["change"]) == (1, 0)
