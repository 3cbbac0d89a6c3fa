"""action.yml, examples/ci and the job that they share, from a job's variables to its verdict."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from hosted import ACTION, Project, commit_of, git, night, summary_of, write_program
from markdown_it import MarkdownIt
from support import ROOT, jsonl, load_yaml

FAST, SLOW = {"gemm": 100, "copy": 5}, {"gemm": 150, "copy": 5}
TITLE = "Performance regression: gemm is 50% slower"


@pytest.fixture(params=["github", "gitlab"])
def project(request):
    return Project(request.param)


@pytest.fixture
def github():
    return Project("github")


def nights(*stretches, machine="H100"):
    days = [values for values, count in stretches for _ in range(count)]
    return [night(day, values, machine) for day, values in enumerate(days)]


def nearly_confirmed(machine="H100", fast=FAST, slow=SLOW):
    """One more slow night, on day 12, confirms the regression."""
    return nights((fast, 10), (slow, 2), machine=machine)


def recording(values):
    """A script that records these latencies."""
    metric = {"name": "latency", "unit": "ms", "better": "lower"}
    lines = [
        {"perf_case_name": name, "state": "valid", "metrics": [{**metric, "value": value}]}
        for name, value in values.items()
    ]
    return f"perfscribe record <<'END'\n{jsonl({'result': line} for line in lines)}END\n"


def accept_as_the_issue_says(project, body):
    commands = re.findall(r"^    ((?:git|perfscribe history) .*)", body, re.M)
    who = {
        f"GIT_{role}_{key}": "a" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")
    }
    env = {**os.environ, **who, "PATH": project.path}
    subprocess.run(["sh", "-ec", "\n".join(commands)], env=env, check=True)


def test_the_first_night_passes_and_says_so(project):
    with project.over_http():
        assert "There is no history yet" in project.job(night(0, FAST), event="pull_request")
        assert project.branches() == []
        job = project.start(night(0, FAST), site="site")
        assert "There was no history yet. This run begins it" in summary_of(job)
        assert "gemm" in (job.folder / "site/index.html").read_text()
        assert "has this run already" in project.job(night(0, FAST), issues="false")
        assert "No regression" in project.job(night(1, FAST), event="fork")
        # A history that cannot be read is not the same as none.
        project.server += "/elsewhere"
        assert "no history yet" not in project.job(night(1, SLOW), event="fork", code=2)
    assert project.kept_runs() == ["H100-0"]
    assert git("-C", project.bare, "rev-list", "--count", "perf-history") == "1"
    assert project.issues() == []


def test_a_regression_fails_once_and_its_issue_closes_with_the_fix(github):
    github.keep(*nights((FAST, 10), (SLOW, 1)))
    assert "Suspects" in github.job(night(11, SLOW)) and github.issues() == []
    assert "confirms a regression in 1 series" in github.job(night(12, SLOW), code=1)
    ((title, is_open, body),) = github.issues()
    assert (title, is_open) == (TITLE, True)
    assert "| open | `gemm` | `latency` | `H100` | `100.0" in body and "| +50.0% |" in body
    assert f"/team/project/compare/{commit_of(9)}...{commit_of(10)})" in body
    assert "1 open regression in 1 test, none new" in github.job(night(13, SLOW))
    github.keep(*(night(day, FAST) for day in range(14, 24)))
    assert "No open regression" in github.job(night(24, FAST))
    ((title, is_open, body),) = github.issues()
    assert (title, is_open) == (TITLE, False) and "| fixed | `gemm` |" in body


def test_accepting_closes_the_issue_and_taking_that_back_reopens_it(project):
    project.keep(*nights((FAST, 10), (SLOW, 3)))
    project.job(results="", options="--limit 10%")
    accept_as_the_issue_says(project, project.issues()[0][2])
    assert "Accepted" in project.job(night(13, SLOW))
    ((_, is_open, body),) = project.issues()
    assert not is_open and "| accepted | `gemm` |" in body
    git("-C", "perf-history", "revert", "--no-edit", "HEAD")
    git("-C", "perf-history", "pull", "-q", "--rebase")
    git("-C", "perf-history", "push", "-q")
    project.job(results="")
    assert [issue[:2] for issue in project.issues()] == [(TITLE, True)]


def test_an_issue_follows_its_regression_and_respects_people(github):
    github.keep(*nights((FAST, 10), (SLOW, 4)))
    github.job(results="")
    github.job(results="")
    assert github.state["writes"] == 1
    github.keep(decision='exclude = { run = "H100-10", reason = "the fan had failed" }')
    github.job(results="")
    ((_, is_open, body),) = github.issues()
    assert is_open and f"{commit_of(9)}...{commit_of(11)}" in body
    github.set_state(issues=[github.state["issues"][0] | {"state": "closed", "title": "Known"}])
    github.job(night(14, {**SLOW, "gemm": 152}))
    assert [issue[:2] for issue in github.issues()] == [("Known", False)]
    github.set_state(issues=[github.state["issues"][0] | {"state": "open"}])
    github.keep(decision='quarantine = { test = "gemm", reason = "it needs the network" }')
    github.job(results="")
    ((_, is_open, body),) = github.issues()
    assert not is_open and "no longer shows" in body


def test_many_findings_get_their_issues_ten_at_a_time(github):
    days = range(25)
    values = [{f"t{n}": 150 if day >= 10 + n else 100 for n in range(12)} for day in days]
    github.keep(*map(night, days, values))
    assert "the issues of 2 more findings" in github.job(results="")
    github.job(results="")
    assert len({title for title, _, _ in github.issues()}) == len(github.issues()) == 12


def test_jobs_that_push_at_once_lose_nothing(github):
    # No push is taken until all have come, so that two of the three must lose.
    write_program(
        github.bare / "hooks/pre-receive",
        "#!/bin/sh\necho >> pushes\nwhile [ $(wc -l < pushes) -lt 3 ]; do sleep 0.02; done\n",
    )
    machines = ["A100", "B200", "H100"]
    jobs = [github.start(night(0, FAST, machine)) for machine in machines]
    assert sorted("begins it" in summary_of(job) for job in jobs) == [False, False, True]
    assert github.kept_runs() == ["A100-0", "B200-0", "H100-0"]

    github.keep(*(one for machine in machines for one in nights((FAST, 12), machine=machine)[1:]))
    (github.bare / "pushes").unlink()
    jobs = [github.start(night(12, SLOW, machine)) for machine in machines]
    # One cause fails one job. The others join its finding.
    outputs = [job.communicate() for job in jobs]
    assert sorted(job.returncode for job in jobs) == [0, 0, 1], outputs
    assert len(github.kept_runs()) == 39
    (body,) = [body for _, is_open, body in github.issues() if is_open]
    assert all(f"| open | `gemm` | `latency` | `{machine}` |" in body for machine in machines)


def test_only_the_job_that_confirms_fails_and_duplicates_are_closed(github):
    github.keep(*nearly_confirmed(), *nights((FAST, 10), machine="A100"))
    github.job(night(12, SLOW), code=1)
    (issue,) = github.state["issues"]
    github.set_state(issues=[issue, issue | {"number": 2}])
    github.keep(night(13, FAST, "A100"), night(14, FAST, "A100"))
    assert "It confirms no regression" in github.job(night(15, FAST, "A100"))
    first, second = github.issues()
    assert first[1] and "only H100 moved" in first[2]
    assert second == (TITLE, False, "Duplicate of #1")


def test_a_pull_request_has_one_comment(project):
    project.keep(*nights((FAST, 10)))
    tip = git("-C", project.bare, "rev-parse", "perf-history")
    summary = project.job(night(10, SLOW), event="pull_request", code=1)
    (first,) = project.comments()
    assert first.endswith(summary) and "| regressed | gemm |" in summary and "1010101" in summary
    # Somebody quotes it, mark and all, and a long discussion pushes it off the first page.
    person = {"body": first, "user": {"login": "a", "type": "User"}, "author": {"id": 2}}
    own, others = project.state["comments"][0], [person | {"id": n} for n in range(1, 122)]
    project.set_state(comments=[others[0], own | {"id": 2}, *others[2:]])
    project.job(night(11, FAST), event="pull_request")
    comments = project.comments()
    assert "No regression" in comments.pop(1) and comments == [first] * 120
    project.job(event="pull_request", code=2)
    assert "there are no results in perf-results" in project.comments()[1]
    assert "no history of `B200` yet" in project.job(
        night(11, SLOW), event="pull_request", machine="B200"
    )
    assert len(project.comments()) == 121 and "B200" in project.comments()[1]
    assert git("-C", project.bare, "rev-parse", "perf-history") == tip


def test_without_a_comment_the_verdict_stands(project):
    project.keep(*nights((FAST, 10)))
    summary = project.job(night(10, SLOW), event="fork", code=1)
    assert "| regressed | gemm |" in summary and "No comment is made" in summary
    project.set_state(refuses=True)
    summary = project.job(night(10, FAST), event="pull_request")
    assert "The comment could not be written" in summary and "HTTP 403" in summary
    assert project.state["writes"] == 0


def test_only_the_main_branchs_own_commits_are_kept(github):
    github.keep(*nights((FAST, 10)))
    github.job(night(10, SLOW), branch="topic", code=1)
    github.job(night(11, {"gemm": 100}), event="pull_request_target", fail_on="missing", code=1)
    github.job(night(12, FAST), event="schedule")
    assert set(github.kept_runs()) == {f"H100-{day}" for day in [*range(10), 12]}


@pytest.mark.parametrize(("service", "depth"), [("github", ["--depth=1"]), ("gitlab", [])])
def test_a_pull_request_in_pairs(service, depth):
    project = Project(service)
    git("init", "-q", "source")
    for latency in (100, 150):
        Path("source/latency").write_text(f"took {latency}\n")
        git("-C", "source", "add", ".")
        git("-C", "source", "commit", "-qm", "Change")
    git("-C", "source", "push", "-q", project.bare, "HEAD:refs/heads/topic")
    git("clone", "-q", *depth, "-b", "topic", project.bare.as_uri(), "checkout")
    summary = project.job(
        event="pull_request",
        commit=git("-C", "checkout", "rev-parse", "HEAD"),
        folder=Path("checkout").absolute(),
        run="touch ran",
        ab="--metric 'latency:ms=took (\\d+)' --gpus none -- cat latency",
        options="--only latency",
        code=1,
    )
    assert "| latency | 100 ms | 150 ms | +50.0% |" in summary
    assert project.comments()[0].endswith(summary)
    assert not Path("checkout/ran").exists() and project.branches() == ["topic"]


def test_a_pull_request_with_the_files_of_its_base_is_not_run_in_pairs(github):
    git("init", "-q", "checkout")
    for _ in range(2):
        git("-C", "checkout", "commit", "-qm", "Nothing", "--allow-empty")
    git("-C", "checkout", "push", "-q", github.bare, "HEAD:refs/heads/topic")
    commit = git("-C", "checkout", "rev-parse", "HEAD")
    folder = Path("checkout").absolute()
    assert "not judged" in github.job(
        event="pull_request", commit=commit, folder=folder, ab="-- false"
    )


def test_failing_tests_fail_the_job_but_their_results_are_kept(github):
    crash = "perfscribe run --name crash -- sh -c 'kill -9 $PPID'"
    script = recording(FAST) + f"env > variables\n{crash}\ntouch not-reached"
    job = github.start(run=script, machine="H100")
    summary = summary_of(job, code=1)
    assert "The tests exited with 137 (SIGKILL)" in summary and "Failing now: crash" in summary
    assert len(github.kept_runs()) == 1
    assert "the-token" not in (job.folder / "variables").read_text()
    assert not (job.folder / "not-reached").exists()


def test_a_mistake_in_the_limits_or_a_refused_issue_loses_no_run(github):
    github.keep(*nearly_confirmed())
    github.set_state(refuses=True)
    assert "The issues could not be brought up to date" in github.job(night(12, SLOW), code=1)
    assert "the gate cannot pass" in github.job(night(13, SLOW), options="--only typo", code=2)
    github.set_state(refuses=False)
    github.job(night(14, SLOW))
    assert len(github.kept_runs()) == 15 and len(github.issues()) == 1


def test_a_push_that_is_refused_and_a_branch_that_is_no_history(github):
    git("init", "-q", "source")
    git("-C", "source", "commit", "-q", "--allow-empty", "-m", "Code")
    git("-C", "source", "push", "-q", github.bare, "HEAD:refs/heads/main")
    assert "holds no history" in github.job(night(0, FAST), history_branch="main", code=2)
    assert "not a name that a branch" in github.job(night(0, FAST), history_branch="a:b", code=2)
    write_program(github.bare / "hooks/pre-receive", "#!/bin/sh\necho it is protected\nexit 1\n")
    summary = github.job(night(0, FAST), code=2)
    assert "the history lacks this run" in summary and "it is protected" in summary
    assert github.branches() == ["main"]


def test_names_stay_text(github):
    """Whatever ran a name as a command would leave a file that is called `ran`."""
    branch = github.main = "a$(>ran)`>ran`';>ran;\"@b/<img>"
    history, machine = "h$(>ran)'|<img>", "--m `>ran` $(>ran) <img> @b"
    names = [
        "$(touch ran); `touch ran` ' \"",
        "<img src=x> --> [a](b) **c** @b #1",
        "a | b \\| <img> `` c",
        "a\n/close\n::error::b\n\n# <img>",
    ]
    fast, slow = dict.fromkeys(names, 100), dict.fromkeys(names, 150)
    github.keep(*nearly_confirmed(machine, fast, slow), branch=history)
    inputs = {"machine": machine, "history_branch": history, "name": names[1] + names[3], "code": 1}
    texts = [github.job(night(12, slow, machine), **inputs)]
    slower = night(13, dict.fromkeys(names, 300), machine)
    github.target = branch
    github.job(slower, event="pull_request", branch=branch + "2", **inputs)
    ((title, _, body),) = github.issues()
    assert re.fullmatch(r"Performance regression: [\w .,\[\]=-]* are up to 50% slower", title)
    accept_as_the_issue_says(github, body)
    assert Path("perf-history/decisions.txt").read_text().count("\naccept = ") == len(names)
    assert not list(Path().glob("**/ran"))
    for text in [*texts, body, *github.comments()]:
        assert not re.search(r"^ *(/|::)", text, re.M)
        tokens = MarkdownIt().enable("table").parse(re.sub(r"\A<!-- [\w =,]* -->", "", text))
        assert not any(token.type == "html_block" for token in tokens)
        lines = [token.children for token in tokens if token.type == "inline"]
        parts = [part for line in lines for part in line]
        assert not any(part.type in ("html_inline", "image") for part in parts)
        assert all("/compare/" in part.attrs["href"] for part in parts if part.type == "link_open")
        assert not any(re.search(r"@b|#1", part.content) for part in parts if part.type == "text")
        cells = ["".join(part.content for part in line).replace("\u200b", "") for line in lines]
        assert set(names[:3]) <= set(cells)


def test_the_examples_run_a_pytest_suite_and_write_the_site(project):
    folder = project.root / "checkout"
    folder.mkdir()
    (folder / "test_sum.py").write_text("def test_sum(perfscribe): perfscribe.metric('size', 3)")

    example = load_yaml(ROOT / f"examples/ci/{project.service}.yml")
    for name in ("measure", "pages"):
        if project.service == "github":
            steps = example["jobs"][name]["steps"]
            (inputs,) = [step["with"] for step in steps if "perfscribe" in step.get("uses", "")]
            inputs = {key: "false" if value is False else value for key, value in inputs.items()}
        else:
            inputs = {"script": "\n".join(example[name]["script"])}
        with project.over_http():
            job = project.start(folder=folder, **inputs)
            log, _ = job.communicate()
        assert job.returncode == 0, log
    (page,) = folder.glob("*/index.html")
    assert page.parent.name == {"github": "site", "gitlab": "public"}[project.service]
    assert "test_sum" in page.read_text() and len(project.kept_runs()) == 1


def test_the_actions_cache_key_follows_the_sources():
    assert not any("${{" in step.get("run", "") for step in ACTION["runs"]["steps"])
    sources = ["Cargo.lock", "pyproject.toml", "python/a.py", "src/templates/a.html"]
    for path in map(Path, sources):
        path.parent.mkdir(exist_ok=True, parents=True)
        path.touch()
    shutil.copytree(ROOT / "scripts", "scripts")
    env = {**os.environ, "GITHUB_ACTION_PATH": ".", "GITHUB_OUTPUT": "output", "RUNNER_TEMP": "."}
    for changed in ["README.md", "python/a.pyc", *sources]:
        Path(changed).write_text("changed")
        script = ACTION["runs"]["steps"][0]["run"]
        subprocess.run(["bash", "-eo", "pipefail", "-c", script], env=env, check=True)
    keys = re.findall("^key=(.*)", Path("output").read_text(), re.M)
    assert keys[0] == keys[1] and len(set(keys)) == 1 + len(sources)


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_actionlint_finds_nothing():
    git("init", "-q")
    shutil.copy(ROOT / "action.yml", ".")
    workflows = Path(".github/workflows")
    workflows.mkdir(parents=True)
    # Only of a local action does it check the inputs, and only in a workflow the steps.
    example = (ROOT / "examples/ci/github.yml").read_text()
    (workflows / "example.yml").write_text(example.replace("OWNER/perfscribe@REF", "./"))
    guide = re.search(
        r"```yaml\n(.*?)```", (ROOT / "docs/guide/keep-a-history-in-ci.md").read_text(), re.S
    )[1]
    (workflows / "guide.yml").write_text(guide.replace("OWNER/perfscribe@REF", "./"))
    shutil.copy(ROOT / ".github/workflows/release.yml", workflows)
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    steps = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}
    (workflows / "steps.yml").write_text(yaml.safe_dump(steps))
    subprocess.run(["actionlint"], check=True)


def test_accepting_one_issue_leaves_another_of_a_run_with_the_same_id(github):
    steps = nights((FAST, 10), (SLOW, 5), ({**SLOW, "copy": 9}, 5))
    github.keep(*([{**row, "run_id": "out.json"} for row in rows] for rows in steps))
    github.job(results="")
    accept_as_the_issue_says(github, github.issues()[0][2])
    github.job(results="")
    assert [is_open for _, is_open, _ in github.issues()] == [False, True]


def test_a_pull_request_is_judged_on_all_that_it_measured(github):
    github.keep(*([{**row, "machine": ""} for row in rows] for rows in nights((FAST, 10))))
    retried = recording(SLOW) + recording({"copy": 5})
    assert "| regressed | gemm |" in github.job(event="fork", run=retried, code=1)
    new_suite = {"event": "fork", "run": recording({"sort": 1})}
    assert "no history of any of these tests" in github.job(**new_suite)
    github.job(**new_suite, fail_on="missing, inconclusive", code=2)


def test_a_night_without_a_value_or_with_broken_settings_is_kept_and_fails(github):
    github.keep(*nights((FAST, 3)))
    failed = [{**row, "state": "failed"} for row in night(3, FAST)]
    assert "It has no value to judge" in github.job(failed, code=1)
    folder = Path("checkout").absolute()
    folder.mkdir()
    (folder / "perfscribe.toml").write_text('limt = "3%"')
    assert "limt" in github.job(night(4, FAST), folder=folder, code=2)
    assert github.kept_runs() == [f"H100-{day}" for day in range(5)]


def test_a_damaged_history_fails_the_job_and_closes_no_issue(github):
    github.keep(*nights((FAST, 10), (SLOW, 4)))
    github.job(night(14, SLOW))
    folder = github.history()
    for file in sorted(folder.glob("values/runs/*"))[1:]:
        file.write_text("version https://git-lfs.github.com/spec/v1\n")
    git("-C", folder, "commit", "-qam", "Track with LFS")
    git("-C", folder, "push", "-q")
    assert "git lfs pull" in github.job(night(15, SLOW), code=2)
    assert "git lfs pull" in github.job(results="", code=2)
    assert [is_open for _, is_open, _ in github.issues()] == [True]


def test_a_broken_bound_fails_before_there_is_a_history(github):
    too_slow = [{**row, "allowed_max": 1} for row in night(0, FAST)]
    assert "Out of bounds" in github.job(too_slow, event="fork", code=1)
    assert "Out of bounds" in github.job(too_slow, code=1)
    assert github.kept_runs() == ["H100-0"]
