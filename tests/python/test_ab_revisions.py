"""Each side of `ab` and `bisect` runs the code of its own revision."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from paired import BUILT, METRIC, assert_untouched, git, in_repository, repository
from support import perfscribe

CHECKOUT = Path("repository")


def judge(*options, code, command="ab", **variables):
    place = in_repository()
    place["env"].update(variables)
    return json.loads(perfscribe(command, "--json", *options, code=code, **place).stdout)


def change_of(judged):
    (row,) = judged["rows"]
    return row["change"]


def test_uncommitted_changes_belong_to_the_new_side():
    repository([100])
    for name in ["gone", "folder/file", "now_a_folder"]:
        (CHECKOUT / name).parent.mkdir(exist_ok=True)
        (CHECKOUT / name).write_text("old")
    (CHECKOUT / ".gitignore").write_text("ignored\n")
    git("add", "-A")
    git("commit", "-m", "more files")
    head = git("rev-parse", "HEAD")

    Path("elsewhere").mkdir()
    Path("elsewhere/file").write_text("kept")
    shutil.rmtree(CHECKOUT / "folder")
    (CHECKOUT / "folder").symlink_to(Path("elsewhere").resolve())
    for name in ["gone", "now_a_folder"]:
        (CHECKOUT / name).unlink()
    (CHECKOUT / "now_a_folder").mkdir()
    (CHECKOUT / "now_a_folder/un tracked").write_text("300")
    (CHECKOUT / "ignored").touch()
    build = "test ! -e gone && test ! -e ignored && test -L folder && cat now*/un* > built"
    (CHECKOUT / "build.sh").write_text(build)
    git("add", "build.sh")
    before = git("status", "--porcelain")

    assert change_of(judge("--base-rev=main", *BUILT, code=1)) == pytest.approx(2, abs=0.1)
    assert_untouched(head)
    assert git("status", "--porcelain") == before and Path("elsewhere/file").read_text() == "kept"
    (run,) = json.loads(perfscribe("show", CHECKOUT / "perf-results", "--json").stdout)["runs"]
    assert run["sessions"][0]["host_properties"]["dirty"]
    assert len(list((CHECKOUT / "perf-results/builds").iterdir())) == 2


@pytest.mark.parametrize(
    "revisions, build",
    [
        (["--base-rev=main"], None),
        (["--base-rev=HEAD~1"], None),
        (["--base-rev=HEAD~1", "--new-rev=HEAD"], "echo 300 > built\n"),
        (["--base-rev=HEAD~2"], "echo building\necho 50 > built\n"),
    ],
)
def test_the_same_code_on_both_sides_is_refused(revisions, build):
    *_, head = repository([50, 100, 100])
    (CHECKOUT / "leftover.log").touch()
    if build:
        (CHECKOUT / "build.sh").write_text(build)
    assert judge(*revisions, *BUILT, code=2)["error"]["code"] == "same_code"
    assert_untouched(head)


def test_one_commit_may_run_two_commands():
    repository([100])
    sides = ["--base=echo took 100", "--new=echo took 150", "--gpus=none"]
    assert change_of(judge("--base-rev=main", *sides, *METRIC, code=1)) == 0.5


def test_a_changed_submodule_is_refused():
    *_, head = repository([100])
    git("clone", ".", "inner")
    git("add", "inner")
    git("commit", "-m", "submodule")
    git("-C", "inner", "commit", "--allow-empty", "-m", "later")
    assert judge(f"--base-rev={head}", *BUILT, code=2)["error"]["code"] == "uncommitted_submodule"


@pytest.fixture
def project():
    """A package in `src` whose second commit is three times slower. Returns the checkout."""
    repository([100])
    (CHECKOUT / "src").mkdir()
    (CHECKOUT / "bench.py").write_text("import lib\nprint('took', lib.MS)\n")
    for milliseconds in [100, 300]:
        (CHECKOUT / "src/lib.py").write_text(f"MS = {milliseconds}\n")
        (CHECKOUT / "src/tool").write_text(f"#!/bin/sh\necho took {milliseconds}\n")
        (CHECKOUT / "src/tool").chmod(0o755)
        git("add", "-A")
        git("commit", "-m", "change")
    return CHECKOUT.resolve()


@pytest.fixture
def environment():
    """An interpreter, and the folder of its packages."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "venv"], check=True)
    (site,) = Path("venv").resolve().glob("lib/*/site-packages")
    return site.parents[2] / "bin/python", site


OPTIONS = ["--gpus=none", *METRIC]
AB = ["--base-rev=HEAD~1", *OPTIONS]


def test_search_paths_lead_into_each_worktree(project):
    Path("link").symlink_to(project)
    source = Path("link/src").absolute()
    by_python = judge(*AB, "--", sys.executable, "bench.py", code=1, PYTHONPATH=f"/none:{source}")
    by_path = judge(*AB, "--", "tool", code=1, PATH=f"{source}:{os.environ['PATH']}")
    assert change_of(by_python) == change_of(by_path) == 2


@pytest.mark.parametrize("kind", ["path file", "project"])
def test_an_install_of_the_checkout_is_refused_unless_the_worktree_comes_first(
    kind, project, environment
):
    python, site = environment
    if kind == "path file":
        (site / "__editable__.lib.pth").write_text(f"{project}/src\n")
    else:
        shutil.copy(project / "src/lib.py", site)
        origin = {"url": project.as_uri(), "dir_info": {"editable": True}}
        (site / "lib-1.dist-info").mkdir()
        (site / "lib-1.dist-info/direct_url.json").write_text(json.dumps(origin))
    command = ["--", python, "bench.py"]
    ends = ["--good=HEAD~1", "--bad=HEAD", *OPTIONS]
    for refused in [judge(*AB, *command, code=2), judge(*ends, *command, command="bisect", code=2)]:
        assert refused["error"]["code"] == "installed_from_checkout"
    assert change_of(judge(*AB, *command, code=1, PYTHONPATH="src")) == 2
    assert change_of(judge(*AB, "--", f"PYTHONPATH=src {python} bench.py", code=1)) == 2


def test_builds_that_install_into_one_environment_are_refused(project, environment):
    python, site = environment
    judged = judge(*AB, f"--build=echo $PWD/src > {site}/lib.pth", "--", python, "bench.py", code=2)
    assert judged["error"]["code"] == "installed_from_checkout"


def test_a_compiled_program_must_be_the_worktrees_own(project, environment):
    python, site = environment
    (site / "lib.pth").write_text(f"{project}/src\n")
    echo = shutil.which("echo")
    shutil.copy(echo, project / "program")
    options = [*AB, "--new-rev=HEAD", f"--build=cp {echo} program", "--"]
    active = {"VIRTUAL_ENV": str(python.parents[1])}
    assert change_of(judge(*options, "./program took 1", code=0, **active)) == 0
    for line in [f"{project}/program took 1", f"PYTHONPATH={project}/src {python} bench.py"]:
        assert judge(*options, line, code=2)["error"]["code"] == "command_names_checkout"
