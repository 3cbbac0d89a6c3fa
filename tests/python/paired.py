"""A program whose times are seeded, and repositories of it."""

import json
import subprocess
from pathlib import Path

from support import perfscribe

METRIC = ["--metric", "latency:ms=took ([0-9.]+)", "--only", "latency"]
# Prints its first argument with 1% of noise, and logs each call in the file $CALLS.
PROGRAM = """\
echo "$1" >> "${CALLS:-calls}"
awk -v mean="$1" 'END { srand(NR); print "took", mean * (0.99 + 0.02 * rand()) }' "${CALLS:-calls}"
"""


def timed(mean):
    Path("timed.sh").write_text(PROGRAM)
    return f"sh timed.sh {mean}"


def ab(base, new, *options, code=0, **more):
    sides = ["--base", base, "--new", new, *([] if "--seed" in options else ["--seed", 1])]
    return perfscribe("ab", "-o", "out", "--gpus", "none", *sides, *options, code=code, **more)


def verdicts(done):
    return {row["metric"]: row["verdict"] for row in json.loads(done.stdout)["rows"]}


def git(*arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    command = ["git", "-C", "repository", *identity, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def commit(mean, subject="change"):
    """With a mean of None, the commit does not build."""
    build = "exit 1" if mean is None else f"echo {mean} > built"
    Path("repository/build.sh").write_text(f"echo building\n{build}\n")
    git("add", "-A")
    git("commit", "--allow-empty", "-m", subject)
    return git("rev-parse", "HEAD")


def repository(means):
    """Returns the id of each mean's commit."""
    Path("repository").mkdir()
    git("init", "-b", "main")
    Path("repository/timed.sh").write_text(PROGRAM)
    return [commit(mean, f"number {index}") for index, mean in enumerate(means)]


def in_repository():
    """The options that run perfscribe there, with its worktrees in `temporary`."""
    Path("temporary").mkdir(exist_ok=True)
    env = {"CALLS": str(Path("calls").resolve()), "TMPDIR": str(Path("temporary").resolve())}
    return {"cwd": "repository", "env": env}


BUILT = ["--gpus", "none", "--build", "sh build.sh", *METRIC, "--", "sh timed.sh $(cat built)"]


def assert_untouched(head):
    assert git("rev-parse", "HEAD") == head and git("branch", "--show-current") == "main"
    assert len(git("worktree", "list").splitlines()) == 1
    assert not list(Path("temporary").iterdir())
