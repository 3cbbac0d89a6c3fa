"""A project's settings, in perfscribe.toml or pyproject.toml."""

from pathlib import Path

import pytest
from simulated import metric_line, nights
from support import jsonl, perfscribe, results

SETTINGS = 'output = "perf/runs"\nhistory = "perf/history"\nlimit = "30%"\n'
FILES = {
    "perfscribe.toml": SETTINGS,
    "pyproject.toml": f'[project]\nname = "p"\n[tool.perfscribe]\n{SETTINGS}',
}


@pytest.mark.parametrize("name", FILES)
def test_settings_hold_below_their_file_and_flags_override_them(name, tmp_path, monkeypatch):
    Path(name).write_text(FILES[name], encoding="utf-8-sig")
    for folder in [".git", "inner"]:
        Path(folder).mkdir()
    monkeypatch.chdir("inner")
    Path("pyproject.toml").write_text("not even TOML")
    perfscribe("record", input=jsonl([metric_line("t", 100)]))
    assert len(results(tmp_path / "perf/runs")) == 1 and "t: valid" in perfscribe("show").stdout
    perfscribe("history", "add", "../perf/runs")
    assert (tmp_path / "perf/history").is_dir()

    sides = ["--base", "../perf/runs", "--new", nights("new", {"t": 120})]
    assert f"Using the settings in ../{name}" in perfscribe("compare", *sides).stderr
    perfscribe("compare", *sides, "--limit", "10%", code=1)
    Path("other.toml").write_text("")
    perfscribe("compare", *sides, "--config", "other.toml", code=1)
    Path(".git").mkdir()
    perfscribe("compare", *sides, code=1)


def test_a_slip_is_named_before_anything_runs():
    Path("pyproject.toml").write_text('[tool.perfscribe]\n\nouput = "x"\n')
    said = perfscribe("run", "--", "touch", "ran", code=2).stderr
    assert "pyproject.toml" in said and "line 3" in said and "ouput" in said
    assert not Path("ran").exists() and perfscribe("--version").stdout
    perfscribe("run", "-o", "named", "--", "true")
    assert "ouput" in perfscribe("compare", "--base", "named", "--new", "named", code=2).stderr
