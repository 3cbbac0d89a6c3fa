"""`profile` and `explain`, and the ways in which parts get into runs, comparisons and histories."""

import gzip
import json
import sqlite3
from pathlib import Path
from typing import Any

import pytest
from histories import levels, series, table
from logs import event, tagged, write
from paired import BUILT, METRIC, ab, assert_untouched, in_repository, repository, timed
from perfscribe.ci._findings import regressions
from perfscribe.ci._issue_text import body
from suites import by_function, run_pytest, write_suite
from support import (
    BINARY,
    FIXTURES,
    METRICS,
    SHARED,
    column,
    metrics_of,
    needs_shared,
    perfscribe,
    results,
)

SECRET = "hf_" + "a1B2c3D4e5" * 3 + "f6G7"
FAKE_TORCH = """
    import shutil

    class ProfilerAction:
        RECORD = 1

    class profile:
        def __init__(self, on_trace_ready, schedule, with_stack):
            self.ready = on_trace_ready
        def __enter__(self): return self
        def __exit__(self, *error): self.ready(self)
        def step(self): pass
        def export_chrome_trace(self, path): shutil.copy("trace.json", path)
"""


def trace(path: str, copies: int, name: str = "aten::copy_") -> str:
    """A multiplication of 40 ms, and copies of 0.2 ms each."""
    spans = [("aten::mm", 0, 40_000), *((name, 40_000 + 200 * at, 200) for at in range(copies))]
    events = [
        {"ph": "X", "cat": "cpu_op", "name": name, "pid": 1, "tid": 1, "ts": start, "dur": time}
        for name, start, time in spans
    ]
    text = json.dumps({"traceEvents": events}).encode()
    Path(path).write_bytes(gzip.compress(text) if path.endswith(".gz") else text)
    return path


def as_json(*arguments: object, code: int = 0) -> Any:
    return json.loads(perfscribe(*arguments, "--json", code=code).stdout)


def record(out: str, copies: int, *options: str) -> None:
    command = ["--", "echo", "took", str(40 + copies / 5)]
    post = ["--post", f"profile:{trace('trace.json.gz', copies)}"]
    perfscribe(
        "run", "-o", out, "--name=decode", "--gpus=none", *METRIC[:2], *post, *options, *command
    )


def test_explain_names_the_operator_and_its_calls() -> None:
    sides = ["--base", trace("base.json", 10), "--new", trace("new.json.gz", 70)]
    assert as_json("profile", "base.json")["parts"][1] == {
        "kind": "operator",
        "name": "aten::copy_",
        "calls": 10,
        "seconds": 0.002,
    }
    (part,) = as_json("explain", *sides)["parts"]
    assert (part["test"], part["name"], part["calls"]) == (None, "aten::copy_", [10, 70])
    assert [part[key] for key in ("base", "new", "added")] == pytest.approx([0.002, 0.014, 0.012])
    assert "aten::copy_ accounts for +12 ms (60 more calls)" in perfscribe("explain", *sides).stdout
    assert as_json("explain", "--base", "base.json", "--new", "base.json")["parts"] == []
    refused = as_json("explain", "--base", "base.json", "--new", "absent.json", code=2)
    assert "absent.json" in refused["error"]["message"]
    assert "--test" in perfscribe("explain", *sides, "--test", "decode", code=2).stderr


def test_a_name_stays_text_on_the_page_and_in_markdown() -> None:
    sides = ["--base", trace("base.json", 0), "--new", trace("new#.json", 70, "<script>@a|b")]
    markdown = perfscribe("explain", *sides, "--markdown", "-o", "site/why.html").stdout
    page = Path("site/why.html").read_text()
    assert "<script>@" not in page + markdown and "@a|b" not in markdown
    assert "<title>&lt;script&gt;@a|b: 0 s to 14 ms" in page
    assert 'href="../new%23.json"' in page


def test_recorded_parts_explain_a_row_alike_from_runs_and_from_a_history() -> None:
    record("base", 10)
    record("new", 70)
    (result,) = results("new")
    assert metrics_of(result)["operator:aten::copy_"]["part_of"] == "latency"
    (original,) = [path for path in result["attachments"] if path.endswith(".gz")]
    assert Path("new", original).read_bytes() == Path("trace.json.gz").read_bytes()
    assert not any("aten::" in name for name in column(Path("new", METRICS), "metric_type"))
    perfscribe("validate", "--strict", "new")
    perfscribe("history", "add", "base")
    for base in ["base", "perf-history"]:
        sides = ["--base", base, "--new", "new"]
        (row,) = as_json("compare", *sides, *METRIC[2:], code=1)["rows"]
        assert row["parts"] == as_json("explain", *sides, "--test", "dec*")["parts"]
        assert [(part["name"], round(part["share"], 6)) for part in row["parts"]] == [
            ("aten::copy_", 1)
        ]
    comment = perfscribe("compare", *sides, *METRIC[2:], "--markdown", code=1).stdout
    assert "+12 ms (100% of it; 60 more calls)" in comment
    assert as_json("explain", *sides, "--test", "other", code=2)["error"]["code"] == "no_parts"
    perfscribe("explain", "--base", "base", "--new", "new", "-o", "why.html")
    assert 'class="flame"' in Path("why.html").read_text()


def test_a_secret_is_in_no_part_and_no_attached_profile(out: Path) -> None:
    perfscribe("profile", trace("trace.json.gz", 3, f"get {SECRET}"), "--record", out)
    database = sqlite3.connect("report.sqlite")
    database.executescript(f"""
        CREATE TABLE StringIds (id, value); INSERT INTO StringIds VALUES (1, 'HF_TOKEN={SECRET} ');
        CREATE TABLE NVTX_EVENTS (start, end, text); INSERT INTO NVTX_EVENTS VALUES (1, 2, 'a');
    """)
    perfscribe("profile", "report.sqlite", "--record", out)
    (masked_database,) = out.glob("post/*/profile/*.sqlite")
    assert as_json("profile", masked_database)["parts"][0]["name"] == "a"
    (copy,) = out.glob("post/*/profile/*.gz")
    assert as_json("profile", copy)["parts"][1]["name"] == "get REDACTED"
    for path in filter(Path.is_file, out.rglob("*")):
        content = gzip.decompress(path.read_bytes()) if path == copy else path.read_bytes()
        assert SECRET.encode() not in content


def test_the_fixture_profiles_attaches_and_judges_no_profiled_time(out: Path) -> None:
    trace("trace.json", 10)
    Path("core").write_text(f"\0 HF_TOKEN={SECRET} \0")
    Path("torch").mkdir()
    write_suite("", "torch/__init__.py")
    write_suite(FAKE_TORCH, "torch/profiler.py")
    write_suite("""
        def test_profile(perfscribe):
            with perfscribe.measure("latency"): pass
            with perfscribe.measure("around"), perfscribe.profile(with_stack=True) as profiler:
                with perfscribe.measure("within"): profiler.step()
            with perfscribe.measure("after"): pass
        def test_post(perfscribe):
            perfscribe.post("profile", "trace.json")
            perfscribe.post("profile", "trace.json")
            perfscribe.attach(__file__)
            if perfscribe.enabled:
                with pytest.raises(Exception, match="holds a secret"): perfscribe.attach("core")
    """)
    run_pytest()
    run_pytest("--perfscribe", out)
    tests = by_function(out)
    metrics = metrics_of(tests["test_profile"])
    assert [name for name in metrics if "part_of" not in metrics[name]] == ["latency", "after"]
    assert metrics["operator:aten::mm"]["part_of"] == "latency"
    assert metrics_of(tests["test_post"])["calls:operator:aten::copy_"]["value"] == 20
    attached = [out / path for path in tests["test_post"]["attachments"] if "tables" not in path]
    assert [path.name for path in attached[:2]] == ["trace.json", "2-trace.json"]
    assert "def test_post" in attached[2].read_text()


def test_ab_profiles_after_its_verdict_and_records_no_profiled_run() -> None:
    Path("profiler.sh").write_text('echo "main;load 100\nmain;work ${4}00" > "$1"')
    options = [*METRIC, "--json", "--profile", "sh profiler.sh {profile}", "--profile-runs=2"]
    verdict = json.loads(ab(timed(10), timed(20), *options, code=1).stdout)
    (part,) = verdict["explanation"]["parts"]
    assert (part["name"], part["added"], part["callers"]) == ("work", 10, ["main"])
    assert verdict["rows"][0]["parts"] == [part]
    assert len(results("out")) == 2 * verdict["runs"]["rounds"]
    assert as_json("explain", "--base", "out", "--new", "out")["tests"][0]["profiles"] == [2, 2]
    failed = ab(timed(10), timed(20), *METRIC, "--profile", "false {profile}", code=1)
    assert "the verdict stands: exited with code 1" in failed.stderr
    assert "{profile}" in ab("true", "true", "--profile", "gprof", code=2).stderr


def test_a_suites_parts_may_come_and_go_between_the_sides_of_ab() -> None:
    def suite(copies: int, name: str) -> str:
        post = f"--post profile:{trace(f'{name}.json', copies, name)}"
        latency = f"--metric 'latency:ms=([0-9]+)' -- echo {40 + copies // 5}"
        return f"{BINARY} run -o {{results}} --name decode --gpus none {post} {latency}"

    done = ab(suite(10, "view"), suite(70, "clone"), "--only=latency,*:*", "--json", code=1)
    (row,) = json.loads(done.stdout)["rows"]
    assert [(part["name"], part["reason"]) for part in row["parts"]] == [("clone", "new")]


def test_bisect_profiles_the_culprit_and_its_parent() -> None:
    commits = repository([10, 11, 20, 22])
    profiler = 'echo "main;work $(cat built)00" > {profile}'
    ends = ["--good", commits[0], "--bad", commits[-1], "--seed=1", "--json"]
    options = ["--profile", profiler, "--profile-runs=1", *BUILT]
    outcome = json.loads(perfscribe("bisect", *ends, *options, **in_repository()).stdout)
    assert outcome["first_bad"] == commits[2]
    assert [(part["base"], part["new"]) for part in outcome["parts"]] == [(11, 20)]
    assert_untouched(commits[-1])


@needs_shared
@pytest.mark.parametrize(
    ("name", "count", "microseconds"),
    [
        ("h100-qwen.json.gz", 1465, 45_432.7),
        ("sglang-decode.json.gz", 555, 9_765.4),
        ("vllm-decode-graph.json.gz", 425, 10_674.5),
        ("ranks-1.json.gz", 1104, 651_026),
        ("nsys-before.sqlite", 4010, 535_200.65),
    ],
)
def test_real_traces_give_their_kernels(name: str, count: int, microseconds: float) -> None:
    parts = as_json("profile", f"{SHARED}/data/profiles/{name}")["parts"]
    kernels = [part for part in parts if part["kind"] == "kernel"]
    assert sum(part["calls"] for part in kernels) == count
    assert sum(part["seconds"] for part in kernels) * 1e6 == pytest.approx(microseconds, abs=0.1)


@needs_shared
def test_real_traces_show_a_slow_loader_and_no_gain_from_less_work() -> None:
    def explain(base: str, new: str) -> Any:
        folder = f"{SHARED}/data/profiles"
        return as_json("explain", "--base", f"{folder}/{base}", "--new", f"{folder}/{new}")

    first = explain("resnet50-workers-4.json.gz", "resnet50-workers-0.json.gz")["parts"][0]
    assert first["kind"] == "idle" and "DataLoader" in first["name"]
    less = explain("nsys-before.sqlite", "nsys-after.sqlite")
    assert less["coded_notes"][0]["code"] == "work_differs"
    assert not any(part["added"] < 0 or "flash" in part["name"] for part in less["parts"])


def test_otf2_traces_and_vacc_logs_are_profiles_too() -> None:
    anchor = min(FIXTURES.glob("otf2/*/*.otf2"))
    first = as_json("otf2", anchor)["functions"][0]
    part = as_json("profile", anchor.parent)["parts"][0]
    assert (part["name"], part["calls"]) == (first["name"], first["calls"])
    assert part["seconds"] == pytest.approx(first["exclusive"])
    write("base/vacc_7.log", [tagged(event(number)) for number in range(3)])
    write("new/vacc_7.log", [tagged(event(number)) for number in range(4)])
    (part,) = as_json("explain", "--base", "base", "--new", "new")["parts"]
    assert (part["name"], part["reason"]) == ("op0", "more_calls")


def test_a_finding_and_its_issue_name_the_nested_timer() -> None:
    solve = levels((60, 20), (110, 6), (60, 8))
    timers = {"step.forward.solve": solve, "step.forward": [time + 30 for time in solve]}
    timers["step"] = [time + 10 for time in timers["step.forward"]]
    path = table(*(series("walk", values, metric=name) for name, values in timers.items()))
    Path("rules.toml").write_text('[[metric]]\nname = "step.*"\npart_of = "step"')
    arguments = ["history", "changes", path, "--config", "rules.toml", "--all"]
    (finding,) = regressions(perfscribe(*arguments, "--json").stdout)
    assert [change["metric"] for change in finding.changes] == ["step"]
    (part,) = finding.facts["parts"]
    assert (part["name"], part["added"]) == ("step.forward.solve", pytest.approx(50, abs=3))
    for options in [[], ["--markdown"]]:
        assert "In walk: step.forward.solve +" in perfscribe(*arguments, *options).stdout
    assert "| `step.forward.solve` | phase |" in body(finding, "url", "branch", [])
