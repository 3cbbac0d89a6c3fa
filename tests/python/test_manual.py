"""The commands of the README and the guides, the links of the docs, and the help."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from guides import blocks, shell, steps
from support import ROOT, perfscribe

# What each guide must come to, whatever the times are.
GUIDES = {
    "record-a-suite": ["2 valid", "compress: valid", r"failed .*\n.*\n +load_time +12.5"],
    "gate-a-pull-request": [r"regressed +python3\[words.py", "regressed +test_words.py"],
    "keep-a-history-in-ci": [r"\n +\w+ Change 12\n", "Accepted compress cpu_time", "Not judged"],
    "find-the-commit-and-the-cause": [
        r"first bad commit is \w+ \(Change 8\)",
        r"Wrote why.html\n.*\ncount_blocked \(words.py\) accounts for",
    ],
    "benchmark-a-server": [r"best\[model=toy", "Wrote curve.svg", r"regressed +serve\["],
}


def test_the_readmes_tour_finds_the_commit_and_the_cause():
    shutil.copytree(ROOT / "examples", "examples")
    output = shell(blocks("README.md", "sh")[0])
    log = subprocess.check_output(["git", "log", "--format=%h %s"], cwd="tour", text=True)
    (slow,) = re.findall(r"(\w{7})\w* Commit 16,", log)
    assert f"..{slow}" in output and "In compress: wall_time.gzip +" in output
    assert "warning" not in output + Path("tour/runs.log").read_text()
    assert "1 test with an open regression" in Path("tour/trends.html").read_text()


@pytest.mark.parametrize("name", GUIDES)
def test_a_guides_commands_run(name):
    output = ""
    for script, shown in steps(ROOT / f"docs/guide/{name}.md"):
        output += shell(script, code=1 if "Does not pass" in shown else 0)
    for pattern in GUIDES[name]:
        assert re.search(pattern, output), output


def test_every_guide_is_short_and_tested():
    pages = list(ROOT.glob("docs/guide/*.md"))
    # cargo compiles the blocks of that one.
    assert {page.stem for page in pages} == {*GUIDES, "record-from-rust"}
    assert all(page.stat().st_size < 9000 for page in pages)


def test_the_commands_for_other_services_run():
    record = "perfscribe run --name t --metric 'count=(\\d+)' -- echo 100\n"
    keep, gate = blocks("docs/reference/ci.md", "sh")[-2:]
    shell(record + keep + "rm -r perf-results\n" + record)
    # Two timings may differ, and then the gate says so.
    shell(gate.rstrip() + " || test $? = 1")
    assert "| count | 100 | 100 |" in Path("summary.md").read_text()
    shutil.copy("perf-results/perf_script_test_results.csv", "base_perf.csv")
    config = yaml.safe_load(blocks("docs/reference/installing.md", "yaml")[0])
    (hook,) = config["repos"][0]["hooks"]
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
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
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
