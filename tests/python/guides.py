"""Runs the commands of a page, as a reader would paste them."""

import os
import re
import shutil
import subprocess

from support import BINARY, ROOT

IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ["AUTHOR", "COMMITTER"]
    for field, value in [("NAME", "test"), ("EMAIL", "test@example.org")]
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


def shell(script, code=0):
    env = {**os.environ, **IDENTITY, "PATH": f"{BINARY.parent}:{os.environ['PATH']}"}
    done = subprocess.run(
        ["sh", "-ec", f"exec 2>&1\n{script}"], env=env, stdout=subprocess.PIPE, text=True
    )
    assert code is None or done.returncode == code, done.stdout
    return done.stdout


def steps(page):
    """Each block of `sh`, with the output that the page shows for it."""
    if "examples/serving" in page.read_text():
        shutil.copytree(ROOT / "examples/serving", ".", dirs_exist_ok=True)
    return re.findall(r"```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?", page.read_text(), re.S)
