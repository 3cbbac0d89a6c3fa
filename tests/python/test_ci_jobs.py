"""The CI job in matrices, on hosted runners, and where the services do not behave."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from histories import table
from hosted import Project, commit_of, git, night, summary_of, write_program
from support import perfscribe
from test_ci import FAST, SLOW, nights, recording


@pytest.fixture
def github():
    return Project("github")


def checkout(project, *latencies, options=()):
    """A clone of a branch with a commit for each latency. Returns what a job in it needs."""
    git("init", "-q", "source")
    for number, latency in enumerate(latencies):
        Path("source/latency").write_text(f"took {latency} in {number}\n")
        git("-C", "source", "add", ".")
        git("-C", "source", "commit", "-qm", "Change")
    git("-C", "source", "push", "-q", project.bare, "HEAD:refs/heads/main")
    git("clone", "-q", *options, "-b", "main", project.bare.as_uri(), "checkout")
    return {
        "commit": git("-C", "checkout", "rev-parse", "HEAD"),
        "folder": Path("checkout").absolute(),
    }


MEASURE = "perfscribe run --name t --metric 'latency:ms=took (\\d+)' --gpus none -- cat latency"


def test_the_jobs_of_a_matrix_are_kept_apart_and_share_a_comment(github):
    def kept(day, name, values):
        return [
            {**row, "run_id": f"{name}{day}", "batch": day, "shard": f"measure {name} 8"}
            for row in night(day, values)
        ]

    values = {"fp16": {"gemm": 100, "sort": 1}, "fp8": {"gemm": 50}}
    github.keep(*(kept(day, name, values[name]) for day in range(10) for name in values))
    github.variables = {"CLICOLOR_FORCE": "1", "GH_FORCE_TTY": "100%"}
    jobs = []
    for name, own in [("fp16", values["fp16"]), ("fp8", {"gemm": 80})]:
        matrix = json.dumps({"model": {"precision": name, "gpus": 8}})
        jobs.append(
            github.start(night(10, own), event="pull_request", matrix=matrix, fail_on="missing")
        )
    summaries = [summary_of(job, code) for job, code in zip(jobs, [0, 1])]
    assert "| regressed | gemm (measure fp8 8) |" in summaries[1]
    (comment,) = [comment for comment in github.comments() if comment.startswith("<!--")]
    assert all(summary.rstrip() in comment for summary in summaries)


def test_a_regression_is_one_issue_across_the_cpu_models_of_hosted_runners(github):
    models = "ABCABCBACCABABCACBBACABCACBABCCAB"

    def on_cpu(day):
        values = {"gemm": (150 if day >= 24 else 100) * {"A": 1, "B": 1.6, "C": 0.7}[models[day]]}
        return [{**row, "machine": "", "cpu": models[day]} for row in night(day, values)]

    github.keep(*map(on_cpu, range(24)))
    jobs = (github.start(on_cpu(day)) for day in range(24, 29))
    assert [(summary_of(job, None), job.returncode)[1] for job in jobs].count(1) == 1
    ((_, is_open, body),) = github.issues()
    assert is_open and f"{commit_of(23)}...{commit_of(24)}" in body


def test_on_a_hosted_runner_a_pull_request_runs_in_pairs(github):
    github.variables = {"RUNNER_ENVIRONMENT": "github-hosted"}
    job = {"run": MEASURE, "options": "--only latency", **checkout(github, 100, 150)}
    for event in ("pull_request", "merge_group"):
        assert "| latency | 100 ms | 150 ms | +50.0% |" in github.job(event=event, code=1, **job)
    assert "There is no history yet" in github.job(event="pull_request", ab="off", **job)


def test_a_shallow_checkout_of_another_user_gives_the_commits_place(github):
    job = checkout(github, 1, 1, 1, options=["--depth=1"])
    # With this, git takes every repository for another user's.
    github.job(run=MEASURE + "; GIT_TEST_ASSUME_DIFFERENT_OWNER=1 git status", **job)
    header, row, *_ = perfscribe("export", github.history(), "--to", "csv").stdout.splitlines()
    assert dict(zip(header.split(","), row.split(",")))["commit_depth"] == "3"
    assert git("-C", "checkout", "rev-list", "--count", "HEAD") == "1"


@pytest.mark.parametrize("service", ["github", "gitlab"])
def test_a_backport_is_not_held_against_main(service):
    project = Project(service)
    project.keep(*nights((FAST, 10)))
    project.target = "release-1"
    assert "no history of `release-1`" in project.job(night(10, SLOW), event="fork")
    project.main = "release-1"
    project.keep(*nights((FAST, 5), machine="A100"))
    project.main = "main"
    project.job(night(10, SLOW, "A100"), event="fork", code=1)


def test_a_repository_of_sha256_gets_its_history():
    project = Project("github", hashes="sha256")
    project.job(night(0, FAST), commit="ab" * 32)
    assert project.kept_runs() == ["H100-0"]


@pytest.mark.parametrize(
    ("second", "code"), [("true", 1), (": > b.json", 1), ("echo x > b.json", 2)]
)
def test_what_was_recorded_is_kept_beside_what_was_not(github, second, code):
    github.job(run=recording(FAST) + second, results="perf-results\nb.json", code=code)
    assert len(github.kept_runs()) == 1


def test_a_fetch_that_fails_once_loses_nothing(github):
    github.keep(*nights((FAST, 2)))
    script = f"""#!/bin/sh
case "$*" in *fetch*) mkdir {github.root}/failed 2> /dev/null && exit 128 ;; esac
exec {shutil.which("git")} "$@"
"""
    write_program(github.root / "tools/bin/git", script)
    github.job(night(2, FAST))
    assert Path("failed").exists() and len(github.kept_runs()) == 3


def test_runs_of_earlier_pipelines_are_left_out(github):
    github.keep(*([{**row, "machine": ""} for row in rows] for rows in nights((FAST, 10))))
    job = {"folder": Path("workspace").absolute()}
    for pipeline, values, code in [(1, FAST, 0), (2, FAST, 0), (3, {**FAST, "gemm": 112}, 1)]:
        github.variables = {"GITHUB_RUN_ID": pipeline}
        github.job(event="fork", run=recording(values), code=code, **job)
    github.variables = {"GITHUB_RUN_ID": 4}
    github.job(run=recording(FAST), **job)
    assert len(github.kept_runs()) == 11


def test_a_quarantined_test_does_not_fail_a_pull_request(github):
    rows = ([{**row, "machine": ""} for row in rows] for rows in nights((FAST, 5)))
    github.keep(*rows, decision='quarantine = { test = "flaky" }')
    fails = "perfscribe run --gpus none --name {} -- false"
    assert "are quarantined" in github.job(
        event="fork", run=recording(FAST) + fails.format("flaky")
    )
    github.job(event="fork", run=recording(FAST) + fails.format("other"), code=1)
    github.job(event="fork", run=recording(FAST) + "false", code=1)


def test_a_dry_run_prints_what_it_would_write_and_pushes_nothing(github):
    github.keep(*nights((FAST, 10), (SLOW, 2)))
    checkout(github, 1)
    tip = git("-C", github.bare, "rev-parse", "perf-history")

    def rehearse(rows):
        results = f"--results={Path(table(rows)).absolute()}"
        command = [sys.executable, "-m", "perfscribe.ci", "--dry-run", results]
        done = subprocess.run(
            command,
            cwd="checkout",
            env=os.environ | {"PATH": github.path},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 1, done.stdout + done.stderr
        return done.stdout

    assert "this issue: Performance regression: gemm is 50% slower" in rehearse(night(12, SLOW))
    git("-C", "checkout", "switch", "-qc", "topic")
    assert (
        "| regressed | gemm |"
        in rehearse(night(12, {**SLOW, "gemm": 300})).split("would comment")[1]
    )
    assert git("-C", github.bare, "rev-parse", "perf-history") == tip
