"""`perfscribe ab` on real children and real repositories."""

import json
import re
import signal
import subprocess
from pathlib import Path

import pytest
from paired import (
    BUILT,
    METRIC,
    ab,
    assert_untouched,
    git,
    in_repository,
    repository,
    timed,
    verdicts,
)
from support import agreed_names, is_running, perfscribe, results, start, wait_for
from verdicts import codes


def calls():
    return Path("calls").read_text().split() if Path("calls").exists() else []


@pytest.mark.parametrize(
    "new, verdict, code", [(100, "unchanged", 0), (112, "regressed", 1), (80, "improved", 0)]
)
def test_a_clear_case_is_settled_early_and_judged_alike_from_the_directory(new, verdict, code):
    done = ab(timed(100), timed(new), *METRIC, "--json", code=code)
    judged = json.loads(done.stdout)
    (row,) = judged["rows"]
    assert (row["verdict"], row["evidence"]) == (verdict, "pairs")
    assert row["interval"][0] <= new / 100 - 1 <= row["interval"][1]
    assert 7 <= judged["runs"]["rounds"] == len(calls()) // 2 <= 12
    assert f"Round {judged['runs']['rounds']}: 1 of 1 metric settled" in done.stderr
    for again in [["out"], ["--base", "out", "--new", "out"]]:
        assert perfscribe("compare", *again, *METRIC[2:], "--json", code=code).stdout == done.stdout
    perfscribe("validate", "out")
    perfscribe("report", "out", *METRIC[2:])
    assert f">{verdict}</b>" in Path("report.html").read_text()


@pytest.mark.parametrize(
    "options, code", [([], 1), (["--limit", "20%"], 0), (["--config", "c"], 0)]
)
def test_the_directory_is_judged_by_the_runs_own_options(options, code):
    Path("c").write_text('[[metric]]\nname = "lat*"\nlimit = "150%"')
    live = ab(timed(100), timed(110), *METRIC, *options, "--json", code=code)
    again = perfscribe("compare", "out", "--json", code=code)
    assert json.loads(again.stdout)["rows"] == json.loads(live.stdout)["rows"]
    assert "--only latency" in again.stdout
    assert len(verdicts(perfscribe("compare", "out", "--only", "*", "--json", code=None))) == 4
    assert perfscribe("export", "out", "--to", "junit").stdout.count("<failure") == code


def test_a_retry_with_the_same_run_id_is_another_run():
    for new, code in [(200, 1), (100, 0)]:
        ab("echo took 100", f"echo took {new}", *METRIC, "--name", "t", "--run-id", "ci", code=code)
    assert verdicts(perfscribe("compare", "out", "--json")) == {"latency": "unchanged"}


def test_more_rounds_show_a_rare_slowdown():
    rare = "echo >> own; awk 'END { print \"took\", (NR > 7 && NR % 4 == 0 ? 999 : 100) }' own"
    judged = json.loads(
        ab("echo took 100", rare, *METRIC, "--min-rounds", 40, "--json", code=1).stdout
    )
    assert judged["obstacle"]["code"] == "leans_worse"
    assert codes(judged["rows"][0]) == ["leans_worse", "many_spikes"]
    perfscribe("compare", "out", code=1)
    assert perfscribe("export", "out", "--to", "junit").stdout.count("<failure") == 1


def test_a_row_that_is_only_wide_passes_as_not_settled():
    wide = "echo >> own; awk 'END { print \"took\", NR % 2 ? 80 : 125 }' own"
    done = ab("echo took 100", wide, *METRIC, "--max-rounds", 10)
    assert "not settled" in done.stdout.splitlines()[-1]
    perfscribe("compare", "out", "--fail-on", "inconclusive", code=1)


@pytest.mark.parametrize("new, verdict, code", [(100, "unchanged", 0), (106, "regressed", 1)])
def test_an_exact_metric_takes_one_round(new, verdict, code):
    Path("c").write_text('[[metric]]\nname = "latency"\nexact = true')
    sides = ["echo took 100", f"echo took {new}", "--config", "c", "--json"]
    for done in [ab(*sides, *METRIC, code=code), perfscribe("compare", "out", "--json", code=code)]:
        assert verdicts(done) == {"latency": verdict}
        assert json.loads(done.stdout)["runs"]["rounds"] == 1
    beside_others = ab(*sides, *METRIC[:2], "--max-rounds", 2, code=1)
    assert json.loads(beside_others.stdout)["obstacle"]["code"] == "too_few_rounds"


def test_a_rule_that_matches_nothing_is_named():
    Path("c").write_text('[[metric]]\nname = "latncy"\nlimit = "1%"')
    live = ab("echo took 100", "echo took 103", *METRIC, "--config", "c", "--json")
    for done in [live, perfscribe("compare", "out", "--json")]:
        assert "rule_matches_nothing" in codes(json.loads(done.stdout))


def test_options_that_would_hide_a_regression_draw_a_warning():
    done = ab("true", "true", "--max-rounds", 5, "--whole-log", "/dev/null", code=1)
    assert "it takes 7 rounds" in done.stderr and "the other's values" in done.stderr


def test_a_build_cannot_reach_the_checkout_through_gits_variables():
    *_, head = repository([100, 101])
    place = in_repository()
    place["env"]["GIT_DIR"] = str(Path("repository/.git").resolve())
    options = ["--build", "touch new; git add -A", "--max-rounds", 1, "--gpus", "none"]
    perfscribe("ab", "--base-rev", "HEAD~1", *options, "--", "true", code=1, **place)
    assert_untouched(head)
    assert git("status", "--porcelain") == ""


def test_each_round_runs_both_sides_in_an_order_that_the_seed_decides():
    def order(seed):
        Path("calls").unlink(missing_ok=True)
        ab(timed(100), timed(100.1), *METRIC, "--limit", "0.2%", "--seed", seed, code=None)
        return calls()

    first = order(1)
    recorded = [(one["ab_round"], one["ab_side"]) for one in results("out")]
    assert [number for number, _ in recorded] == [1 + index // 2 for index in range(80)]
    assert [side for _, side in recorded] == ["base" if it == "100" else "new" for it in first]
    assert 10 <= first[::2].count("100") <= 30 and first[::2].count("100") == first[1::2].count(
        "100.1"
    )
    assert len(agreed_names(Path("out"))) == 80
    assert order(1) == first != order(2)


def test_too_few_rounds_do_not_pass_and_say_how_many_more_would_do():
    few = [timed(100), timed(150), *METRIC, "--max-rounds", 3]
    judged = json.loads(ab(*few, "--json", code=1).stdout)
    (row,) = judged["rows"]
    assert row["verdict"] == "inconclusive" and 3 <= row["more_rounds"] <= 8
    assert judged["obstacle"]["code"] == "too_few_rounds" and "more_rounds" in codes(row)
    enough = ab(*few[:-1], 3 + row["more_rounds"], "--json", code=1)
    assert verdicts(enough) == {"latency": "regressed"}


def test_the_budget_ends_the_rounds():
    done = ab("sleep 0.2", "sleep 0.2", "--budget", 1, "--json", code=1)
    assert json.loads(done.stdout)["runs"]["rounds"] <= 2 and "budget" in done.stderr
    assert set(verdicts(done).values()) == {"inconclusive"}


def test_a_rate_that_falls_is_a_regression():
    rate = ["--metric", "rate:tok/s:higher=took ([0-9.]+)", "--only", "rate", "--json"]
    assert verdicts(ab(timed(100), timed(80), *rate, code=1)) == {"rate": "regressed"}


def test_a_machine_that_slows_down_fails_nothing():
    slowing = "echo >> calls; awk 'END { print \"took\", 100 * 1.02 ^ NR }' calls"
    assert verdicts(ab(slowing, slowing, *METRIC, "--json")) == {"latency": "unchanged"}


def test_a_side_that_is_often_far_slower_does_not_pass_for_unchanged():
    every_third = "echo >> own; awk 'END { print \"took\", NR % 3 ? 100 : 300 }' own"
    done = ab("echo took 100", every_third, *METRIC, "--json", code=1)
    assert verdicts(done)["latency"] in ["inconclusive", "regressed"]


@pytest.mark.parametrize(
    "new, options, cause",
    [
        ("echo broken; exit 3", [], "code 3"),
        ("echo broken", [], "latency"),
        ("echo broken; sleep 30", ["--timeout", "0.3"], "timed out"),
        ("echo broken; echo >> own; test $(wc -l < own) -lt 5 && echo took 200", [], "round 5"),
    ],
)
def test_a_side_that_fails_gives_the_cause_and_the_log_and_no_verdict(new, options, cause):
    done = ab(timed(100), new, *METRIC, *options, "--json", code=2)
    assert json.loads(done.stdout)["error"]["code"] == "side_failed"
    assert "the new side failed" in done.stderr and cause in done.stderr
    assert "broken" in Path(done.stderr.split("its output is in ")[1].strip()).read_text()
    assert "no verdict" in perfscribe("compare", "out", code=2).stderr
    assert "no verdict" in perfscribe("report", "out").stderr


@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGINT])
def test_the_rounds_before_a_kill_are_judged(sent):
    hangs = "; test $(wc -l < calls) -lt 12 || { touch ready; exec sleep 30; }"
    sides = ["--base", timed(100) + hangs, "--new", timed(150) + hangs]
    process = start("ab", "-o", "out", "--gpus", "none", *sides, *METRIC)
    wait_for(Path("ready").exists)
    process.send_signal(sent)
    assert process.wait(20) in [-sent, 128 + sent]
    judged = json.loads(perfscribe("compare", "out", *METRIC[2:], "--json", code=1).stdout)
    assert judged["runs"]["rounds"] == 5 and "rounds_left_out" in codes(judged)
    assert judged["rows"][0]["change"] == pytest.approx(0.5, abs=0.03)


def test_warm_ups_and_steps_are_not_measured():
    steps = ["--warmup", 2, "--prepare", "echo prepare >> log", "--cleanup", "echo cleanup >> log"]
    cold = "echo run >> log; test $(grep -c run log) -gt 2 && echo took 100 || echo took 900"
    ab(cold, cold, *METRIC, *steps, "--max-rounds", 2, code=1)
    assert Path("log").read_text().split() == ["prepare", "run"] * 8 + ["cleanup"]
    assert {one["metrics"][0]["value"] for one in results("out")} == {100}


def test_each_side_gets_its_gpu_samples(sim):
    perfscribe(
        "ab", "--base", "true", "--new", "true", "-o", "out", "--max-rounds", 1, code=1, env=sim
    )
    assert [one["device_subtype"] for one in results("out")] == ["H100_80GB_HBM3"] * 2


def test_a_paired_run_is_never_mixed_with_other_runs():
    name = ["--name", "gemm", *METRIC[:2]]
    for _ in range(2):
        perfscribe("run", "-o", "out", "--gpus", "none", *name, "--", "echo", "took 100")
        perfscribe("run", "-o", "plain", "--gpus", "none", *name, "--", "echo", "took 100")
    ab("echo took 500", "echo took 900", *name, "--only", "latency", code=1)
    done = perfscribe("compare", "--base", "out", "--new", "plain", *METRIC[2:], "--json")
    assert json.loads(done.stdout)["rows"][0]["base"] == 100 and "paired run" in done.stdout
    assert "its own base" in perfscribe("compare", "--base", "plain", "--new", "out", code=2).stderr
    assert "paired runs are left out" in perfscribe("history", "add", "out").stderr
    table = perfscribe("export", "perf-history", "--to", "csv").stdout
    assert re.findall(r",latency,([0-9.]+),", table) == ["100.0", "100.0"]


def test_thin_evidence_points_to_ab():
    for side in ["base", "new"]:
        perfscribe("run", "-o", side, "--gpus", "none", "--", "true")
    assert (
        "perfscribe ab" in perfscribe("compare", "--base", "base", "--new", "new", code=None).stdout
    )


def test_revisions_are_built_once_each_away_from_the_checkout():
    base, new = repository([100, 130])
    Path("repository/timed.sh").write_text("exit 1\n")
    hook = Path("repository/.git/hooks/post-checkout")
    hook.write_text(f"#!/bin/sh\ntouch {Path.cwd()}/hooked\n")
    hook.chmod(0o755)
    done = perfscribe(
        "ab", "--base-rev=HEAD~1", "--new-rev=HEAD", "--json", *BUILT, code=1, **in_repository()
    )
    assert verdicts(done) == {"latency": "regressed"} and "uncommitted changes" in done.stderr
    assert_untouched(new)
    assert git("status", "--porcelain") == "M timed.sh" and not Path("hooked").exists()
    logs = Path("repository/perf-results/builds").iterdir()
    assert {log.stem: log.read_text() for log in logs} == dict.fromkeys(
        [base[:10], new[:10]], "building\n"
    )
    recorded = {one["ab_side"]: one["parameters"] for one in results("repository/perf-results")}
    assert recorded == {"base": {"commit": base}, "new": {"commit": new}}


@pytest.mark.parametrize(
    "revision, message",
    [
        ("HEAD~1", r"the build of \w+ \(number 0\) failed.*builds/\w+\.log"),
        ("mian", "knows no commit"),
    ],
)
def test_a_revision_that_cannot_be_built_is_an_error(revision, message):
    *_, head = repository([None, 100])
    done = perfscribe("ab", "--base-rev", revision, *BUILT, code=2, **in_repository())
    assert re.search(message, done.stderr)
    assert_untouched(head)


@pytest.mark.parametrize("during", ["build", "round"])
@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_removes_the_worktrees(during, sent):
    *_, head = repository([100, 101])
    # Without exec, the shell can lose a SIGINT that comes while it forks.
    hangs = f"echo $$ > {Path.cwd()}/pid; touch {Path.cwd()}/ready; exec sleep 30"
    build, command = (hangs, "true") if during == "build" else ("true", hangs)
    options = ["--base-rev", "HEAD~1", "--gpus", "none", "--build", build, "--", command]
    process = start("ab", *options, stdout=subprocess.PIPE, **in_repository())
    wait_for(Path("ready").exists)
    process.send_signal(sent)
    assert process.communicate(timeout=20)[0] == b"" and process.returncode == 128 + sent
    assert_untouched(head)
    assert not is_running(int(Path("pid").read_text()))


@pytest.mark.parametrize(
    "options, message",
    [
        (["--base", "true"], "--base and --new"),
        (["--base", "", "--new", "true"], "--base and --new"),
        (["--base-rev", "main", "--", "true"], "git checkout"),
        (["--base", "true", "--new", "true", "--only", "latency"], "--only"),
    ],
)
def test_bad_usage_is_named(options, message):
    assert message in perfscribe("ab", "--gpus", "none", *options, code=2).stderr
