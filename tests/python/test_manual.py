"""The README's commands, the links of the docs, and the help."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from support import BINARY, ROOT, perfscribe, results


def test_the_readmes_commands_run():
    shutil.copytree(ROOT / "examples", "examples")
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
    # test_package.py installs, and this very suite is scripts/test.
    script = "".join(block for block in blocks if "pip install" not in block)
    script = script.replace("cargo run --release --", "perfscribe")
    path = f"{BINARY.parent}:{os.environ['PATH']}"
    subprocess.run(["sh", "-ec", script], env={**os.environ, "PATH": path}, check=True)
    assert [result["state"] for result in results("perf-results")] == ["valid"]
    assert "No regression" in Path("report.html").read_text()


def test_every_link_leads_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target, heading in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), (page, target)
            if heading:
                titles = re.findall(r"^#+ (.*)", path.read_text().lower(), re.M)
                assert heading in [
                    re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles
                ], (page, heading)


def test_every_command_has_an_example_a_man_page_and_completions():
    commands = set(
        re.findall(r"^  (\w+)  ", perfscribe("--help").stdout.partition("Options:")[0], re.M)
    ) - {"help"}
    perfscribe("man", "-o", "pages")
    completions = perfscribe("completions", "bash").stdout
    subprocess.run(["bash", "-n"], input=completions, text=True, check=True)
    assert len(commands) > 15
    for command in commands:
        assert "Example" in perfscribe(command, "--help").stdout, command
        assert Path(f"pages/perfscribe-{command}.1").exists() and command in completions
