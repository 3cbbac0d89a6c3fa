"""`history backfill`, and what spares `ab` and `bisect` their builds."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from histories import found, levels, series, table
from paired import BUILT, METRIC, assert_untouched, commit, git, in_repository, repository
from support import BINARY, perfscribe
from test_bisect import bisect
from verdicts import codes

HISTORY = "repository/perf-history"


def backfill(*options, code=0):
    return perfscribe("history", "backfill", *options, code=code, **in_repository())


def measured():
    (one,) = json.loads(
        perfscribe("history", "show", HISTORY, "--metric=latency", "--json").stdout
    )["series"]
    return [run["commit"] for run in one["runs"]]


def calls():
    return len(Path("calls").read_text().split()) if Path("calls").exists() else 0


def test_a_step_is_found_and_a_commit_that_does_not_build_is_stepped_over():
    ids = repository([100] * 4 + [None] + [100] * 6 + [130] * 5)
    done = backfill("--last", 15, *BUILT)
    assert (
        "Added 14 of 15 commits" in done.stdout and f"{ids[4][:10]} is stepped over" in done.stderr
    )
    assert measured() == ids[1:4] + ids[5:]
    (finding,) = found(HISTORY, "--only", "latency")["findings"]
    assert finding["commits"] == ids[10:12]
    assert_untouched(ids[-1])
    before = calls()
    assert "it had 14 already" in backfill("--last", 15, *BUILT).stdout and calls() == before


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        (["--revs", "v1..HEAD~1"], [1, 2, 3]),
        (["--tags", "v*"], [1, 3, 4]),
        (["--last=9", "--path=build.sh"], [0, 2]),
    ],
)
def test_the_commits_are_chosen(options, wanted):
    ids = repository([100, 100, 120, 120, 120])
    for tag, index in [("v1", 1), ("v10", 4), ("v2", 3), ("v2-again", 3)]:
        git("tag", tag, ids[index])
    backfill(*options, "--max-rounds=1", *BUILT)
    assert measured() == [ids[index] for index in wanted]


def test_it_goes_on_after_an_interrupt():
    ids = repository([100] * 4)
    # The seventh call waits for the interrupt.
    script = 'sh timed.sh 100; [ $(wc -l < "$CALLS") != 7 ] || sleep 20'
    options = [
        "--last=4",
        "--gpus=none",
        "--warmup=0",
        "--min-rounds=3",
        "--max-rounds=3",
        *METRIC,
        "--",
        script,
    ]
    env = os.environ | in_repository()["env"]
    process = subprocess.Popen([BINARY, "history", "backfill", *options], cwd="repository", env=env)
    while calls() < 7 and process.poll() is None:
        time.sleep(0.01)
    process.send_signal(signal.SIGTERM)
    assert process.wait() == 128 + signal.SIGTERM
    assert "Going on after 6 measurements" in backfill(*options).stderr
    assert calls() == 13 and measured() == ids


def test_a_suites_tests_each_get_a_series_beside_one_that_fails():
    repository([100] * 2)
    results = [
        {"perf_case_name": "a", "state": "valid", "metrics": [{"name": "latency", "value": 3}]},
        {"perf_case_name": "b", "state": "failed"},
    ]
    Path("input").write_text("".join(json.dumps({"result": one}) + "\n" for one in results))
    backfill(
        "--last=2",
        "--gpus=none",
        "--",
        BINARY,
        "record",
        "-o",
        "{results}",
        Path("input").absolute(),
    )
    assert len(measured()) == 2 and "failing" in codes(found(HISTORY))


def test_kept_builds_serve_later_commands():
    ids = repository([100, 100, 130, 130])
    kept = ["--keep-builds", "../kept", "--good", ids[0], "--bad", ids[-1], *BUILT]
    first, second = (perfscribe("bisect", *kept, **in_repository()) for _ in range(2))
    assert "Building" in first.stderr and "Building" not in second.stderr
    assert ids[2] in second.stdout.splitlines()[-1]

    Path("repository/build.sh").write_text("echo 100 > built\n")
    sides = ["ab", "--keep-builds", "../kept", "--base-rev", ids[2], *BUILT]
    assert "improved" in perfscribe(*sides, **in_repository()).stdout
    git("checkout", "build.sh")
    assert ids[2] in perfscribe("bisect", *kept, **in_repository()).stdout.splitlines()[-1]


def test_cargo_compiles_the_dependencies_once_and_each_commits_own_code():
    repository([100])
    manifest = '[package]\nname = "{}"\nversion = "0.1.0"\nedition = "2021"\n'
    files = {
        "helper/Cargo.toml": manifest.format("helper"),
        "helper/src/lib.rs": "",
        "repository/Cargo.toml": manifest.format("own")
        + f'[dependencies]\nhelper.path = "{Path("helper").absolute()}"\n',
    }
    for latency in (100, 150):
        files["repository/src/main.rs"] = f'fn main() {{ println!("took {latency}"); }}'
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
        last = commit(100)
    options = [
        "--base-rev=HEAD~1",
        "--build=cargo build --offline --target-dir target",
        "--gpus=none",
        *METRIC,
    ]
    assert (
        "+50.0%"
        in perfscribe("ab", *options, "--", "target/debug/own", code=1, **in_repository()).stdout
    )
    log = Path(f"repository/perf-results/builds/{last[:10]}.log").read_text()
    assert "Compiling own" in log and "Compiling helper" not in log


def test_bisect_finds_an_improvement_and_skips_other_paths():
    ids = repository([130] * 5 + [100] * 6)
    answer = bisect(ids, "--json", "--find", "improvement", "--path", "build.sh")
    assert answer["first_bad"] == ids[5] and len(answer["steps"]) == 2
    assert codes(bisect(ids, "--json", "--find=improvement", "--path=timed.sh", code=1)) == [
        "not_in_paths"
    ]


def test_bisect_says_when_the_cause_is_outside_the_repository():
    ids = repository([100] * 16)
    torch = lambda day: json.dumps({"torch": "2.13" if day >= 10 else "2.12"})  # noqa: E731
    rows = series("gemm", levels((100, 10), (150, 6)), commit=ids.__getitem__, software=torch)
    perfscribe("history", "add", table(rows), "-o", "history")
    answer = bisect(ids, "--json", "--history=../history", code=1)
    assert codes(answer) == ["ends_alike", "cause_outside_repository"]
    assert "torch changed from 2.12 to 2.13" in answer["notes"][1]


def test_ab_measures_only_if_the_path_differs():
    repository([100, 200])
    Path("repository/other").write_text("notes")
    git("add", "other")
    git("commit", "-m", "Add notes")

    def ab(base, path, code):
        options = ["--base-rev", base, "--path", path, "--json", *BUILT]
        return json.loads(perfscribe("ab", *options, code=code, **in_repository()).stdout)

    assert not ab("main~", "build.sh", 0)["judged"] and calls() == 0
    assert "neither side has biuld.sh" in ab("main~", "biuld.sh", 2)["error"]["message"]
    assert ab("main~2", "build.sh", 1)["judged"]
