"""What a run records of itself: what it belongs to, its commit, and its software."""

import json
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from logs import event, tagged, write
from paired import BUILT, git, in_repository, repository
from suites import run_pytest, write_suite
from support import (
    FIXTURES,
    SESSION_YAML,
    SESSIONS,
    jsonl,
    metrics_of,
    perfscribe,
    record,
    result_line,
    results,
    rows,
    runs,
)

FLAGS = ["--environment=gcc", "--batch=night-7", "--shard=2"]
VARIABLES = {"PERFSCRIBE_ENVIRONMENT": "clang", "PERFSCRIBE_BATCH": "b", "PERFSCRIBE_SHARD": "s"}
GITHUB = {"GITHUB_REPOSITORY": "a/b", "GITHUB_RUN_ID": "7", "GITHUB_JOB": "bench"}
BENCHMARK = FIXTURES / "importers/pytest-benchmark-5.3.1-nan.json"
TOKEN = "hf_MADEUP4fQ9zR2xW7"


def session(out):
    (run,) = runs(out)
    (only,) = run["sessions"]
    return only


def labels(out):
    return [session(out).get(key) for key in ["environment", "batch", "shard"]]


def run(*options, command=("true",), **more):
    """The session of one more run."""
    out = Path("out").resolve()
    shutil.rmtree(out, ignore_errors=True)
    perfscribe("run", "-o", out, "--gpus=none", *options, "--", *command, **more)
    return session(out)


def rabbit_files(out):
    return {path.name: path.read_bytes() for path in out.iterdir() if path.is_file()}


LIVE = ["-o", "out", "--gpus=none"]
RECORDERS = {
    "run": ["run", *LIVE, "FLAGS", "--", "true"],
    "monitor": ["monitor", *LIVE, "--duration=0.01", "FLAGS"],
    "serve": ["serve", *LIVE, "FLAGS"],
    "ab": ["ab", *LIVE, "--only=peak_memory", "--base=true", "--new=true", "FLAGS"],
    "record": ["record", "-o", "out", "with.jsonl", "FLAGS"],
    "record without a session": ["record", "-o", "out", "without.jsonl", "FLAGS"],
    "import": ["import", "-o", "out", BENCHMARK, "FLAGS"],
    "import without a session": ["import", "-o", "out", "hyperfine.json", "FLAGS"],
    "vacc": ["vacc", "vacc_7.log", "--record=out", "FLAGS"],
}


@pytest.mark.parametrize("recorder", RECORDERS)
def test_flags_come_before_variables_and_those_before_ci(recorder, out):
    write("with.jsonl", [jsonl([{"session": {"hostname": "a"}}, result_line("t")])])
    write("without.jsonl", [jsonl([result_line("t"), result_line("u")])])
    write("vacc_7.log", [tagged(event(0))])
    shutil.copy(FIXTURES / "importers/hyperfine-1.20.0-sticky-memory.json", "hyperfine.json")

    def recorded(flags, env):
        shutil.rmtree(out, ignore_errors=True)
        words = RECORDERS[recorder]
        at = words.index("FLAGS")
        perfscribe(*words[:at], *flags, *words[at + 1 :], env=env, input='{"op": "open"}\n')
        return labels(out)

    assert recorded(FLAGS, {**VARIABLES, **GITHUB}) == ["gcc", "night-7", "2"]
    assert recorded([], {**VARIABLES, **GITHUB}) == ["clang", "b", "s"]
    empty = dict.fromkeys(VARIABLES, "")
    assert recorded(["--batch="], {**empty, **GITHUB}) == [None, "github/a/b/7", "bench"]


def test_set_states_a_label_too(out):
    run("--set=environment=fp8", "--set=batch=7", env=VARIABLES)
    assert labels(out) == ["fp8", "7", "s"]


def test_what_the_input_states_yields_only_to_a_flag(out):
    stated = {"environment": "own", "batch": "own", "software": {"b": 2, "a": "1.10"}}
    lines = jsonl([{"session": stated}, result_line("t")])
    perfscribe("record", "-o", out, "--batch=given", input=lines, env=VARIABLES)
    assert labels(out) == ["own", "given", "s"]
    assert list(session(out)["software"].items()) == [("a", "1.10"), ("b", "2")]


@pytest.mark.parametrize("first", [[], [{"session": {"hostname": "a"}}]])
def test_the_facts_are_in_no_rabbit_file(first, tmp_path):
    record("plain", [*first, result_line("t")])
    facts = {"software": {"torch": "2.12"}, "commit_depth": 3}
    line = result_line("t")
    line["result"]["metrics"][0]["part_of"] = "step"
    record("labelled", [*({"session": one["session"] | facts} for one in first), line], *FLAGS)
    perfscribe("export", "labelled")
    assert rabbit_files(tmp_path / "labelled") == rabbit_files(tmp_path / "plain")


def test_results_that_join_a_run_leave_its_session_alone(out):
    run("--run-id=one", *FLAGS)
    before = (out / SESSIONS).read_bytes()
    record(out, [result_line("t")], "--run-id=one", "--batch=night-7")
    assert labels(out) == ["gcc", "night-7", "2"]
    assert (out / SESSIONS).read_bytes() == before


def test_a_column_of_ones_own_may_have_the_name_of_a_fact(out):
    found = run("--set=session.extra.environment=lab", "--set=extra.batch=32", *FLAGS)
    assert (found["environment"], found["extra"]) == ("gcc", {"environment": "lab"})
    assert rows(out / "perf_test_results.csv")[0]["batch"] == "32"
    assert "gcc" not in (out / SESSION_YAML).read_text()


def checkout_facts(found):
    return found.get("commit_depth"), found["host_properties"].get("dirty")


def test_the_depth_counts_first_parents():
    repository([1, 2])
    git("checkout", "-b", "side")
    for subject in "ab":
        git("commit", "--allow-empty", "-m", subject)
    git("checkout", "main")
    git("merge", "--no-ff", "side", "-m", "merge")
    assert checkout_facts(run(cwd="repository")) == (3, False)


def test_a_shallow_clone_has_no_depth():
    *_, head = repository([1, 2, 3])
    git("clone", "--depth=2", Path("repository").resolve().as_uri(), "../shallow")
    found = run(cwd="shallow")
    assert (found["trt_change_id"], checkout_facts(found)) == (head, (None, False))


def test_the_checkout_says_nothing_of_another_commit():
    first, head = repository([1, 2])
    Path("repository/build.sh").write_text("changed")
    same = run(f"--set=trt_change_id={head[:8]}", cwd="repository")
    assert checkout_facts(same) == (2, True) and "commit_timestamp" in same
    other = run(f"--set=trt_change_id={first}", cwd="repository")
    assert checkout_facts(other) == (None, None) and "commit_timestamp" not in other
    stated = run("--set=commit_depth=1", f"--set=trt_change_id={first}", cwd="repository")
    assert checkout_facts(stated) == (1, None)


@pytest.mark.parametrize(("revision", "depth"), [("HEAD", 3), ("HEAD~1", 2)])
def test_a_paired_run_describes_its_worktree(revision, depth, out):
    commits = repository([10, 11, 12])
    Path("repository/build.sh").write_text("changed")
    sides = ["--base-rev=HEAD~2", f"--new-rev={revision}", "--max-rounds=1"]
    perfscribe("ab", "-o", out, *sides, *BUILT, code=1, **in_repository())
    assert session(out)["trt_change_id"] == commits[depth - 1]
    assert checkout_facts(session(out)) == (depth, False)


@pytest.fixture
def venv():
    """The interpreter of a real environment, whose torch must not be imported."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "venv"], check=True)
    (site,) = Path("venv/lib").glob("python*/site-packages")
    for name in ["torch-2.12.0", "my_lib-1.0", "tiktoken-0.12.0"]:
        (site / f"{name}.dist-info").mkdir()
    (site / "torch.py").write_text("open('imported', 'w')")
    yield "venv/bin/python"
    assert not Path("imported").exists()


def test_the_software_is_that_of_the_commands_interpreter(venv):
    env = {"OMP_NUM_THREADS": "8", "CUDA_VISIBLE_DEVICES": "0"}
    software = run(command=[venv, "-c", ""], env=env)["software"]
    expected = {"python": platform.python_version(), "torch": "2.12.0", "OMP_NUM_THREADS": "8"}
    assert software.items() >= expected.items()
    assert not software.keys() & {"my_lib", "CUDA_VISIBLE_DEVICES"}


def test_set_adds_replaces_and_removes_software(venv):
    options = ["--set=software.gcc=14.10", "--set=software.torch=nightly", "--set=software.python="]
    software = run(*options, command=[venv, "-c", ""])["software"]
    assert (software["gcc"], software["torch"]) == ("14.10", "nightly")
    assert "python" not in software
    assert "software" not in run("--set=software={}")
    assert "name" in perfscribe("run", "--set=software.=1", "--", "true", code=2).stderr


@pytest.mark.parametrize(
    ("file", "section"),
    [("perfscribe.toml", "software"), ("pyproject.toml", "tool.perfscribe.software")],
)
def test_settings_name_more_software(venv, file, section):
    lists = 'packages = ["my-lib", "tiktoken"]\nvariables = ["MY_*"]\n'
    Path(file).write_text(f"[{section}]\n{lists}")
    software = run(command=[venv, "-c", ""], env={"MY_MODE": "fast"})["software"]
    assert [software[name] for name in ["my_lib", "tiktoken", "MY_MODE"]] == [
        "1.0",
        "0.12.0",
        "fast",
    ]
    Path(file).write_text(f"[{section}]\npackage = []\n")
    assert "`packages`" in perfscribe("run", "-o", "other", "--", "true", code=2).stderr


def test_no_secret_is_stored_as_a_fact(out):
    Path("perfscribe.toml").write_text('[software]\nvariables = ["HF_*"]\n')
    env = {
        "HF_TOKEN": TOKEN,
        "VLLM_API_KEY": "MADEUPkey0123456",
        "VLLM_ARGS": "--api-key MADEUPother0123 --fast",
        "CI_JOB_IMAGE": "https://user:MADEUPpassword1@registry.example/app:1",
    }
    software = run("--set=software.db_password=MADEUPword456", env=env)["software"]
    assert software["HF_TOKEN"] == "REDACTED" and "VLLM_API_KEY" not in software
    assert software["VLLM_ARGS"] == "--api-key REDACTED --fast"
    perfscribe("record", "-o", out, f"--shard={TOKEN}", input=jsonl([result_line("t")]), env=env)
    for path in out.rglob("*"):
        assert path.is_dir() or b"MADEUP" not in path.read_bytes(), path


def test_an_import_has_only_what_its_file_states(out):
    repository([1])
    content = json.loads(BENCHMARK.read_text())
    content["commit_info"] |= {"id": "c0ffee1", "dirty": True}
    Path("repository/a.json").write_text(json.dumps(content))
    perfscribe("import", "a.json", "-o", out, cwd="repository", env={"OMP_NUM_THREADS": "8"})
    assert session(out)["software"] == {"python": "3.11.7"}
    assert checkout_facts(session(out)) == (None, True)
    perfscribe("import", BENCHMARK, "-o", "unversioned")
    assert "host_properties" not in session("unversioned")


def test_the_plugin_records_its_options_its_python_and_parts(out):
    write_suite("""
        def test_a(perfscribe):
            perfscribe.metric("step", 5)
            perfscribe.metric("attention", 3, part_of="step")
            with pytest.raises(ValueError):
                perfscribe.metric("mlp", 2, part_of=1)
    """)
    Path("added/vllm-0.11.0.dist-info").mkdir(parents=True)
    Path("pytest.ini").write_text("[pytest]\npythonpath = added\nperfscribe_environment = fp8\n")
    run_pytest("--perfscribe=out", "--perfscribe-batch=night-7", env=VARIABLES)
    assert labels(out) == ["fp8", "night-7", "s"]
    software = session(out)["software"]
    assert (software["python"], software["vllm"]) == (platform.python_version(), "0.11.0")
    metrics = metrics_of(results(out)[0])
    assert {name: one.get("part_of") for name, one in metrics.items()} == {
        "step": None,
        "attention": "step",
    }


def test_the_report_shows_the_facts(out):
    run(*FLAGS, "--set=software.gcc=14.2")
    perfscribe("report", out, "-o", "page.html")
    page = Path("page.html").read_text()
    assert "night-7" in page and "gcc 14.2" in page
