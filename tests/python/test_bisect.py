"""`perfscribe bisect` in real repositories."""

import json
import shlex
from pathlib import Path

import pytest
from histories import levels, series, table
from paired import BUILT, assert_untouched, commit, git, in_repository, repository
from support import perfscribe
from verdicts import codes


def bisect(ids, *options, code=0):
    ends = ["--good", ids[0], "--bad", ids[-1], "--seed", 1]
    done = perfscribe("bisect", *ends, *options, *BUILT, code=code, **in_repository())
    assert_untouched(ids[-1])
    assert git("status", "--porcelain") == ""
    return json.loads(done.stdout) if "--json" in options else done


@pytest.mark.parametrize("first_bad", [1, 6, 11])
def test_the_first_bad_commit_is_found(first_bad):
    ids = repository([100] * first_bad + [112] * (12 - first_bad))
    found = bisect(ids, "--json")
    assert found["first_bad"] == ids[first_bad] and found["notes"] == []
    assert found["steps"][0]["commit"] == ids[-1] and len(found["steps"]) <= 5
    step = found["steps"][-1]
    again = ["repository/perf-results", "--new-run", step["run_id"], "--only", "latency", "--json"]
    assert (
        json.loads(perfscribe("compare", *again, code=None).stdout)["rows"][0]["change"]
        == step["change"]
    )


def test_ends_that_do_not_differ_blame_nobody():
    found = bisect(repository([100, 150, 102]), "--json", code=1)
    assert (found["first_bad"], found["steps"]) == (None, []) and codes(found) == ["ends_alike"]


def test_an_exact_metric_takes_one_round_a_commit_and_an_unused_rule_is_named():
    ids = repository([100, 100, 120, 120])
    rules = '[[metric]]\nname = "latency"\nexact = true\n[[metric]]\nname = "latncy"\nlimit = "1%"'
    Path("c").write_text(rules)
    options = ["--good", ids[0], "--bad", ids[-1], "--config=../c", "--json", *BUILT[:-1]]
    done = perfscribe(
        "bisect", *options, "echo >> $CALLS; echo took $(cat built)", **in_repository()
    )
    found = json.loads(done.stdout)
    assert (found["first_bad"], codes(found)) == (ids[2], ["rule_matches_nothing"])
    assert len(Path("calls").read_text()) == 2 * len(found["steps"])


def test_commits_that_do_not_build_are_stepped_over():
    ids = repository([100, 100, None, None, None, None, 100, 120, 120])
    done = bisect(ids)
    assert done.stdout.endswith(f"The first bad commit is {ids[7]} (number 7)\n")
    assert "is skipped: the build of" in done.stdout


def test_a_range_is_given_when_it_cannot_tell():
    ids = repository([100, 100, None, None, 120, 120])
    found = bisect(ids, "--json", code=1)
    assert found["first_bad"] is None and [one["commit"] for one in found["candidates"]] == ids[2:5]


def test_of_two_steps_the_first_is_found_and_the_second_is_mentioned():
    ids = repository([100, 100, 120, 120, 120, 144, 144])
    found = bisect(ids, "--json")
    assert found["first_bad"] == ids[2] and f"--good {ids[2][:10]}" in found["notes"][0]


def test_a_change_from_zero_is_followed_by_its_size():
    ids = repository([0, 0, 0.001, 0.001, 100, 100])
    assert bisect(ids, "--json")["first_bad"] == ids[4]


def test_the_users_metric_is_followed_although_the_wall_time_settles_first():
    ids = repository([100, 101, 101, 120, 120])
    noisy = (
        "echo >> $CALLS; awk -v m=$m 'END { srand(NR); print \"took\", m + 24 * rand() }' $CALLS"
    )
    command = f"m=$(cat built); test $m = 100 || sleep 0.03; {noisy}"
    options = ["--good", ids[0], "--bad", ids[-1], "--max-rounds", 150, "--json", *BUILT[:6]]
    options += ["--seed", 1]
    found = json.loads(perfscribe("bisect", *options, "--", command, **in_repository()).stdout)
    assert (found["ends"]["metric"], found["first_bad"]) == ("latency", ids[3])


def test_a_commit_without_the_metric_is_stepped_over():
    ids = repository([100, 100, 7, 7, 100, 120, 120])
    options = ["--good", ids[0], "--bad", ids[-1], *BUILT[:4], "--optional-metric", *BUILT[5:-1]]
    done = perfscribe(
        "bisect", *options, f"test $(cat built) = 7 || {BUILT[-1]}", **in_repository()
    )
    assert f"The first bad commit is {ids[5]}" in done.stdout and "is skipped" in done.stdout


def test_a_commit_of_a_merged_branch_is_found():
    ids = repository([100, 100])
    git("switch", "-c", "feature", ids[0])
    _, bad, _ = commit(100, "one"), commit(120, "two"), commit(120, "three")
    git("switch", "main")
    git("merge", "feature", "-m", "merge")
    assert bisect([ids[0], git("rev-parse", "HEAD")], "--json")["first_bad"] == bad


@pytest.mark.parametrize("means", [[None, 100, 120], [100, 120, None]])
def test_an_end_that_does_not_build_is_an_error(means):
    assert "builds/" in bisect(repository(means), code=2).stderr


def test_ends_in_the_wrong_order_are_refused():
    good, bad = repository([100, 120])
    done = perfscribe("bisect", "--good", bad, "--bad", good, *BUILT, code=2, **in_repository())
    assert "does not come before" in done.stderr and not Path("repository/perf-results").exists()


def test_the_command_that_a_history_prints_finds_the_commit():
    ids = repository([100, 100, 140, 140])
    nights = series("t", levels((100, 30), (140, 10)), commit=lambda day: ids[0 if day < 30 else 3])
    lines = perfscribe("history", "changes", table(nights)).stdout.splitlines()
    (words,) = (shlex.split(line) for line in lines if "perfscribe bisect" in line)
    filled = [{"BUILD": BUILT[3], "COMMAND": BUILT[-1]}.get(word, word) for word in words]
    done = perfscribe("bisect", *BUILT[4:6], *filled[2:], **in_repository())
    assert f"The first bad commit is {ids[2]}" in done.stdout
