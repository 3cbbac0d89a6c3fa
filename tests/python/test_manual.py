"""The README's commands, the links of the docs, and the help."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import yaml
from support import BINARY, ROOT, perfscribe


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


def shell(script, **variables):
    env = {**os.environ, "PATH": f"{BINARY.parent}:{os.environ['PATH']}", **variables}
    done = subprocess.run(
        ["sh", "-ec", f"exec 2>&1\n{script}"], env=env, stdout=subprocess.PIPE, text=True
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


def test_the_readmes_commands_run():
    shutil.copytree(ROOT / "examples", "examples")
    # test_package.py installs, and this very suite is scripts/test.
    script = "".join(block for block in blocks("README.md", "sh") if "pip install" not in block)
    output = shell(script)
    log = subprocess.check_output(["git", "log", "--format=%h %s"], cwd="tour", text=True)
    (slow,) = re.findall(r"(\w{7})\w* Commit 16,", log)
    assert f"..{slow}" in output
    assert f"The first bad commit is {slow}" in output
    assert re.search(r"improved +compress", output)
    # The other tests make the times vary, and it is right to say so.
    warnings = re.findall(r"warning: .*", output + Path("tour/runs.log").read_text())
    assert [text for text in warnings if "outlier" not in text] == []
    assert "1 test with an open regression" in Path("tour/trends.html").read_text()


def test_getting_started_runs():
    page = "docs/reference/installing.md"
    Path("test_sort.py").write_text(blocks(page, "python")[0])
    (record,) = blocks(page, "sh")
    keep, gate = blocks("docs/reference/ci.md", "sh")[-2:]
    shell(record + keep + "rm -r perf-results\n" + record)
    # Two timings may differ, and then the gate says so.
    shell(gate.rstrip() + " || test $? = 1")
    assert "| count | 100000 | 100000 |" in Path("summary.md").read_text()
    shutil.copy("perf-results/perf_script_test_results.csv", "base_perf.csv")
    (hook,) = yaml.safe_load(blocks(page, "yaml")[0])["repos"][0]["hooks"]
    assert re.search(hook["files"], "base_perf.csv")
    shell(f"{hook['entry']} base_perf.csv")


def test_modules_use_only_those_below_them():
    rows = re.findall(
        r"^\| (`[^|]*`) \|[^|]*\|[^|]*\|$", (ROOT / "docs/architecture.md").read_text(), re.M
    )
    depth = {name: at for at, row in enumerate(rows) for name in re.findall(r"`(\w+)`", row)}
    for path in set(ROOT.glob("src/**/*.rs")) - {ROOT / "src/lib.rs", ROOT / "src/main.rs"}:
        own = path.relative_to(ROOT / "src").parts[0].removesuffix(".rs")
        code = re.sub(r"//.*", "", path.read_text())
        for other in set(re.findall(r"crate::(\w+|\{)", code)) - {own}:
            assert depth[other] > depth[own], (path, other)


def test_every_link_leads_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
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
    assert (
        "Say whether the new results are slower" in Path("pages/perfscribe-compare.1").read_text()
    )
    for command in commands:
        _, examples = perfscribe(command, "--help", env={"COLUMNS": "100"}).stdout.split(
            "\nExample"
        )
        # A line that the help had to wrap would not run when it is pasted.
        lines = re.sub(r"[\\|]\n", "", examples).splitlines()[1:]
        assert lines and all("perfscribe" in line for line in lines), examples
        assert f"perfscribe {command}" in examples
        assert Path(f"pages/perfscribe-{command}.1").exists() and command in completions
