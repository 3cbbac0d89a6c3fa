"""What does not pass although nothing has regressed: incomplete results, and broken bounds."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from suites import by_function, run_pytest, write_suite
from support import column, metrics_of, perfscribe, record, results
from verdicts import codes, compared


def night(out, number, value=100, **metric):
    start = f"2026-03-{number + 1:02}T02:00:00"
    metrics = [{"name": "latency", "unit": "ms", "value": value, **metric}]
    tests = [{"result": {"perf_case_name": name, "metrics": metrics}} for name in "ab"]
    record(out, [{"session": {"start_timestamp": start}}, *tests])
    return out


def google_benchmark(path, cut_at=None):
    entry = {"iterations": 9, "real_time": 5, "cpu_time": 5, "time_unit": "ns"}
    entries = [{"name": name, **entry} for name in ["first", "second"]]
    text = json.dumps({"context": {"num_cpus": 2}, "benchmarks": entries})
    Path(path).write_text(text[: text.index(cut_at)] if cut_at else text)
    return path


def answer(*arguments, code):
    return json.loads(perfscribe(*arguments, "--json", code=code).stdout)


def junit_failures(*arguments):
    root = ElementTree.fromstring(perfscribe("export", "--to=junit", *arguments).stdout)
    return [case.get("name") for case in root.iter("testcase") if case.find("failure") is not None]


@pytest.mark.parametrize(
    ("content", "advice"),
    [("PAR1", "restore it"), ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull")],
)
def test_a_damaged_history_passes_no_gate_and_can_still_be_used(content, advice):
    for number in range(3):
        perfscribe("history", "add", night(f"n{number}", number), "-o", "h")
    damaged = min(Path("h/values/runs").iterdir())
    damaged.write_text(content)
    new = night("new", 5)
    for gate in [
        ("compare", "--base=h", "--new", new),
        ("history", "changes", "h", "--fail-on=new"),
    ]:
        error = answer(*gate, code=2)["error"]
        assert error["code"] == "unreadable_rows"
        assert damaged.name in error["message"] and advice in error["message"]
    perfscribe("report", new, "--base=h", code=2)
    assert "unreadable_rows" in codes(answer("history", "changes", "h", code=0))
    assert damaged.stem[:16] in perfscribe("history", "changes", "h", "--markdown").stdout
    perfscribe("history", "add", new, "-o", "h")
    perfscribe("history", "compact", "h")
    assert damaged.read_text() == content


def test_a_file_that_was_cut_off_stays_so_in_every_container():
    base, new = google_benchmark("base.json"), google_benchmark("new.json", cut_at="second")
    perfscribe("import", new, "-o", "imported")
    perfscribe("history", "add", new, "-o", "h")
    perfscribe("export", new, "--to=csv", "-o", "table.csv")
    for path in [new, "imported", "h", "table.csv"]:
        assert compared(base, path, code=1)["obstacle"]["code"] == "file_cut_off"
        findings = answer("history", "changes", path, "--fail-on=new", code=1)
        assert [note["code"] for note in findings["obstacles"]] == ["file_cut_off"]
    assert junit_failures(new, "--base", base) == junit_failures(new) == ["gate"]
    assert compared(new, base, code=1)["obstacle"]["code"] == "base_incomplete"


def test_a_damaged_line_in_the_new_journal():
    base, new = night("base", 0), night("new", 1)
    (journal,) = Path("new/journal").glob("*.jsonl")
    *lines, last = [line for line in journal.read_text().splitlines() if "published" not in line]
    journal.write_text("\n".join([*lines, last[:50], ""]))
    assert compared(base, new, code=1)["obstacle"]["code"] == "file_damaged"


ENDINGS = {
    "kill": "os.kill(os.getpid(), signal.SIGKILL)",
    "interrupt": "raise KeyboardInterrupt",
    "stop": "item.session.shouldstop = 'enough'",
}


@pytest.mark.parametrize("how", ENDINGS)
def test_a_run_that_ends_between_two_tests(how):
    write_suite("""
        @pytest.mark.parametrize("size", [1, 2])
        def test_a(perfscribe, size):
            perfscribe.metric("memory", size, better="lower")
    """)
    run_pytest("--perfscribe=base")
    run_pytest("--perfscribe=chosen", "-k", "1")
    assert compared("base", "chosen")["obstacle"] is None
    hook = f"""
        @pytest.hookimpl(hookwrapper=True)
        def pytest_runtest_protocol(item):
            yield
            {ENDINGS[how]}
    """
    write_suite(hook, "conftest.py")
    run_pytest("--perfscribe=new", code=-9 if how == "kill" else 2)
    assert compared("base", "new", code=1)["obstacle"]["code"] == "run_ended_early"
    assert answer("compare", "--new=new", code=1)["obstacle"]["code"] == "run_ended_early"
    assert compared("chosen", "new")["obstacle"] is None
    answer("history", "changes", "base", "new", "--fail-on=open", code=1)


def test_a_session_without_an_end_counts_unless_the_base_has_none_either():
    def unclosed(out):
        (journal,) = Path(out, "journal").glob("*.jsonl")
        lines = journal.read_text().splitlines(keepends=True)
        journal.write_text("".join(line for line in lines if "end_timestamp" not in line))

    for out, sizes in [("base", "1,2"), ("new", "1")]:
        sweep = ["-L", "n", sizes, "--metric=memory:MB:lower=(.+)", "--journal-only"]
        perfscribe("run", "-o", out, *sweep, "--", "echo", "{n}")
    unclosed("new")
    report = compared("base", "new", "--only=memory", code=1)
    assert report["obstacle"]["code"] == "run_ended_early"
    unclosed("base")
    compared("base", "new", "--only=memory")


@pytest.mark.parametrize("options", [[], ["-n", "2"], ["--forked"]])
def test_pytest_fails_what_is_not_valid_or_out_of_bounds(options):
    write_suite("""
        def test_invalid(perfscribe):
            perfscribe.run(["true"], metrics={"rate": "rate (.+)"})

        def test_failed(perfscribe):
            perfscribe.run(["false"], check=False)

        def test_large(perfscribe):
            perfscribe.metric("size", 11, max=10)

        def test_fine(perfscribe):
            done = perfscribe.run(["echo", "rate 7"], metrics={"rate": "rate (.+)"}, stats=[])
            assert done.metrics["rate"] == 7
            perfscribe.metric("size", samples=[9, 10], min=9, max=10, stats=["p90", "mean"])
    """)
    assert "3 failed, 1 passed" in run_pytest("--perfscribe=out", *options, code=1)
    found = by_function("out")
    states = {name[5:]: result["state"] for name, result in found.items()}
    assert states == {"invalid": "invalid", "failed": "failed", "large": "valid", "fine": "valid"}
    metrics = metrics_of(found["test_fine"])
    assert (metrics["rate"]["stats"], metrics["size"]["stats"]) == ([], ["p90", "mean"])


def test_pytest_checks_the_bounds_of_the_settings_without_a_base():
    write_suite("""
        def test_a(perfscribe):
            perfscribe.metric("size", 11)
    """)
    for bound, code in [(11, 0), (10, 1)]:
        Path("perfscribe.toml").write_text(f'[[metric]]\nname = "size"\nmax = {bound}\n')
        run_pytest("--perfscribe=out", code=code)


def test_bounds_need_no_base_and_are_drawn():
    report = answer("compare", "--new", night("runs", 0, max=150), code=0)
    assert (report["judged"], codes(report)) == (False, ["no_base"])
    assert "not judged" in perfscribe("compare", "--new=runs").stdout.splitlines()[-1]
    night("runs", 1, 160, max=150)
    row = answer("compare", "--new=runs", code=1)["rows"][0]
    assert (row["verdict"], row["max"], codes(row)) == ("out_of_bounds", 150, ["above_max"])
    assert junit_failures("runs") == ["a", "b"]
    assert "out_of_bounds" in codes(answer("history", "changes", "runs", "--fail-on=new", code=1))
    perfscribe("export", "runs", "--to=csv", "-o", "table.csv")
    assert set(column("table.csv", "allowed_max")) == {"150.0"}
    perfscribe("plot", "runs", "--x=time", "--y=latency", "-o", "plot.svg")
    assert 'class="bound"' in Path("plot.svg").read_text()


def test_the_commands_statistics_reach_the_table():
    perfscribe("run", "-o", "out", "--repeat=3", "--stats=p50,mean", "--", "true")
    assert metrics_of(results("out")[0])["wall_time"]["stats"] == ["p50", "mean"]
    perfscribe("export", "out", "--to=csv", "-o", "table.csv")
    assert {"wall_time_p50", "wall_time_mean"} < set(column("table.csv", "metric"))
    assert "wall_time_p50" not in Path("out/perf_script_test_results.csv").read_text()
    perfscribe("run", "--stats=p101", "--", "true", code=2)
