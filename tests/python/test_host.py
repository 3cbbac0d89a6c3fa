"""The host's usage and properties, read from this machine itself."""

import contextlib
import json
import os
import subprocess
import sys

import pytest
from suites import run_pytest, write_suite
from support import SESSION_YAML, journal_text, perfscribe, results, runs, warnings_in

CPUS = len(os.sched_getaffinity(0))
SPIN = "import time\nend = time.time() + {}\nwhile time.time() < end: pass"


@contextlib.contextmanager
def other_work():
    """A process for each CPU. None is below the recorder, or below a pytest that it serves."""
    spinners = [subprocess.Popen([sys.executable, "-c", SPIN.format(60)]) for _ in range(CPUS)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


@pytest.fixture
def usual_limit(monkeypatch):
    monkeypatch.delenv("PERFSCRIBE_BUSY_LIMIT")


def run(out, *command, **options):
    return perfscribe("run", "-o", out, "--gpus", "none", "--", *command, **options)


def test_every_way_of_recording_warns_once_of_a_busy_machine(out, usual_limit):
    write_suite("import time\ndef test_a(): time.sleep(0.5)\ndef test_b(): time.sleep(0.5)")
    pair = ["--base", "sleep 0.05", "--new", "sleep 0.05", "--max-rounds", 8, "--gpus", "none"]
    with other_work():
        single = run(out, "sleep", 0.6)
        paired = perfscribe("ab", "-o", "pairs", *pair, "--only", "wall_time", code=None)
        outputs = [
            single.stderr,
            paired.stderr,
            run_pytest("--perfscribe", "plugin"),
        ]
        advice = perfscribe("doctor", "--gpus", "none").stdout.partition("Noise")[2]
    assert [output.count("the machine was busy during") for output in outputs] == [1, 1, 1]
    assert paired.stderr.count("busy") == 1 and "busy" not in paired.stdout
    assert "Other processes take" in advice
    assert "perfscribe ab" in advice
    (result,) = results(out)
    assert result["state"] == "valid"
    assert result["host_usage"]["busy"]
    assert result["host_usage"]["other_cpu__pct"] > 50
    assert "busy: other processes took" in perfscribe("show", out).stdout
    assert results("pairs")[-1]["host_usage"]["busy"], "a short test has the latest readings"


def test_the_commands_own_work_is_not_other_work(out):
    spin = f"{sys.executable} -c '{SPIN.format(2)}'"
    run(out, "sh", "-c", f"for n in $(seq {2 * CPUS}); do {spin} & done; wait")
    (result,) = results(out)
    usage = result["host_usage"]
    seconds = {metric["name"]: metric["value"] for metric in result["metrics"]}
    own = 100 * seconds["cpu_time"] / seconds["wall_time"] / CPUS
    # Whatever else runs, the CPUs are never idle, so the shares add up to the whole.
    assert own + usage["other_cpu__pct"] + usage["steal__pct"] == pytest.approx(100, abs=12)
    assert (
        1
        < usage["peak_memory__MB"]
        < os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**20
    )


def test_monitor_does_not_know_the_tests_processes(out):
    perfscribe("monitor", "-o", out, "--gpus", "none", "--duration", 0.5)
    assert "other_cpu__pct" not in results(out)[0]["host_usage"]


def test_a_wrong_limit_is_refused(out):
    assert "0 to 100" in run(out, "true", env={"PERFSCRIBE_BUSY_LIMIT": "off"}, code=2).stderr


def test_the_host_is_in_the_journal_and_in_no_rabbit_file(out):
    assert not warnings_in(run(out, "sleep", 0.4))
    lines = [json.loads(line) for line in journal_text(out).splitlines()]
    (finish,) = [line["finish"] for line in lines if "finish" in line]
    session = next(line["session"] for line in lines if "session" in line)
    assert "host_usage" in finish["result"].keys() - finish.keys()
    assert "host_properties" in session["properties"].keys() - session.keys()
    for path in [*out.glob("*.csv"), *out.glob("*.y*ml")]:
        assert "host_" not in path.read_text()
    assert runs(out)[0]["sessions"][0]["host_properties"]["kernel"] == os.uname().release


def git(*arguments):
    identity = ["-c", "user.name=a", "-c", "user.email=a@example.com"]
    subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)


def test_a_dirty_checkout(tmp_path):
    def dirty(folder):
        run(folder, "true", env={"GIT_CEILING_DIRECTORIES": str(tmp_path.parent)})
        return runs(folder)[0]["sessions"][0]["host_properties"].get("dirty")

    assert dirty("outside") is None
    (tmp_path / "code").write_text("one")
    for command in ["init", "add code", "commit -m one"]:
        git(*command.split())
    assert dirty("clean") is False
    (tmp_path / "code").write_text("another")
    assert dirty("changed") is True


GITHUB = "GITHUB_SHA=c0ffee GITHUB_SERVER_URL=https://ci GITHUB_REPOSITORY=a/b GITHUB_RUN_ID=7"
GITLAB = "CI_COMMIT_SHA=c0ffee CI_JOB_URL=https://ci/a/b/actions/runs/7"
JENKINS = "JENKINS_URL=https://ci GIT_COMMIT=c0ffee BUILD_URL=https://ci/a/b/actions/runs/7"


@pytest.mark.parametrize(
    ("variables", "branch"),
    [
        (f"{GITHUB} GITHUB_REF=refs/heads/a/b GITHUB_HEAD_REF=", "a/b"),
        (f"{GITHUB} GITHUB_REF=refs/pull/3/merge GITHUB_HEAD_REF=fix", "fix"),
        (f"{GITHUB} GITHUB_BASE_REF=main GITHUB_HEAD_REF=main", "fork/main"),
        (f"{GITHUB} GITHUB_REF=refs/tags/v1", None),
        (f"{GITLAB} CI_COMMIT_BRANCH=main", "main"),
        (f"{GITLAB} CI_MERGE_REQUEST_SOURCE_BRANCH_NAME=fix", "fix"),
        (f"{JENKINS} GIT_BRANCH=origin/a/b", "a/b"),
        (f"{JENKINS} BRANCH_NAME=PR-3 CHANGE_BRANCH=fix", "fix"),
    ],
)
def test_what_ci_says_of_a_detached_checkout(out, tmp_path, variables, branch):
    env = dict(pair.split("=") for pair in variables.split())
    run(out, "true", env={**env, "GIT_CEILING_DIRECTORIES": str(tmp_path.parent)})
    host = runs(out)[0]["sessions"][0]["host_properties"]
    assert (host["ci_commit"], host.get("ci_branch")) == ("c0ffee", branch)
    assert host["ci_job_url"] == "https://ci/a/b/actions/runs/7"
    assert "c0ffee" not in (out / SESSION_YAML).read_text()
    assert f"c0ffee,,{branch or ''}," in perfscribe("export", out, "--to", "csv").stdout
