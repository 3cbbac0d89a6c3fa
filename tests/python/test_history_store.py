"""The history's files: what goes in, who can read them, and what they survive."""

import fcntl
import json
import os
import random
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

import duckdb
import pandas
import pyarrow.parquet
import pytest
from histories import found, levels, notes, outline, series, stored, table
from perfscribe import PerfscribeError, load
from simulated import metric_line, nights
from support import FIXTURES, ROOT, perfscribe, record, result_line, results, rows, start

COLUMNS = [
    *["run_id", "time", "commit", "commit_time", "branch", "machine", "hostname", "driver"],
    *["name", "parameters", "rank", "state", "metric", "value", "unit", "better"],
]
STEP = levels((100, 20), (130, 10))


def add(*paths, to="history", code=0):
    return perfscribe("history", "add", *paths, "-o", to, code=code)


def files(folder="history"):
    return sorted(Path(folder).glob("values/**/*.parquet"))


def raw(folder="history"):
    """The rows as another program sees them."""
    query = "select run_id, name, value from read_parquet(?) order by all"
    return duckdb.connect().execute(query, [f"{folder}/values/**/*.parquet"]).fetchall()


def test_a_run_becomes_rows_that_pandas_duckdb_and_python_read_alike():
    session = {"start_timestamp": "2026-03-01T09:00:00", "hostname": "node", "trt_branch": "main"}
    session |= {"trt_change_id": "abc", "commit_timestamp": "2026-02-28T23:00:00+01:00"}
    lines = [
        {"session": session | {"nvidia_driver_version": "570.1"}},
        metric_line("=t[é,1]", 1.5, unit="ms", better="lower", device_subtype="H100", rank=1),
        {"result": {"perf_case_name": "broken", "state": "failed"}},
    ]
    lines[1]["result"]["parameters"] = {"letter": "é", "n": 1}
    record("run", lines, "--run-id", "night")
    add("run")
    perfscribe("export", "run", "--to", "parquet", "-o", "run.parquet")
    perfscribe("export", "run", "--to", "csv", "-o", "run.csv")
    shutil.rmtree("run")
    row = next(row for row in rows("run.csv") if row["metric"])
    assert [row[name] for name in COLUMNS] == [
        *["night", "2026-03-01T09:00:00.000000Z", "abc", "2026-02-28T22:00:00.000000Z", "main"],
        *[
            "H100",
            "node",
            "570.1",
            "'=t[é,1]",
            '{"letter":"é","n":1}',
            "1",
            "valid",
            "latency",
            "1.5",
            "ms",
            "lower",
        ],
    ]
    frames = [load("history"), load("run.csv"), pandas.read_parquet("history/values")]
    expected = pandas.read_parquet("run.parquet").sort_values("name", ignore_index=True)
    assert list(expected)[:16] == COLUMNS and expected.state.tolist() == ["valid", "failed"]
    for frame in frames:
        pandas.testing.assert_frame_equal(frame.sort_values("name", ignore_index=True), expected)
    assert raw() == [("night", "=t[é,1]", 1.5), ("night", "broken", None)]
    assert {result["state"] for result in results("history")} == {"valid", "failed"}
    with pytest.raises(PerfscribeError, match="cannot read"):
        load("run")


def test_adding_again_adds_only_what_is_new_by_whichever_way_it_comes():
    record("run", [metric_line("a", 1), metric_line("a", 1)], "--run-id", "night")
    add("run")
    record("run", [metric_line("b", 2)], "--run-id", "night")
    nights("run", {"a": 1})
    assert "Added 2 runs with 2 rows" in add("run").stdout
    before = raw()
    perfscribe("export", "run", "--to", "csv", "-o", "run.csv")
    for _ in range(2):
        for path in ["run", "run.csv", "history"]:
            assert "Added 0 runs" in add(path).stdout
        perfscribe("history", "compact", "history")
    assert raw() == before and len(before) == 4 and len(files()) == 1


def test_a_run_that_several_paths_hold_counts_once():
    record("run", [metric_line("a", 1), metric_line("a", 1)], "--run-id", "night")
    perfscribe("export", "run", "--to", "csv", "-o", "run.csv")
    shutil.copy("run.csv", "copy.csv")
    add("run", "run.csv", "copy.csv")
    assert raw() == [("night", "a", 1)] * 2
    exported = perfscribe("export", "history", "run", "--to", "csv").stdout
    assert exported == Path("run.csv").read_text()


def test_files_of_one_name_are_told_apart_by_their_time_or_their_values():
    for night, seconds in enumerate([1, 2, 2]):
        Path("plain.json").write_text(
            json.dumps({"results": [{"command": "a", "times": [seconds]}]})
        )
        context = {"num_cpus": 2, "date": f"2026-03-0{night + 1}T09:00:00Z"}
        row = {"name": "b", "real_time": 1, "iterations": 1, "time_unit": "s"}
        Path("dated.json").write_text(json.dumps({"context": context, "benchmarks": [row]}))
        assert "plain.json states no time" in add("plain.json", "dated.json").stderr
    assert sorted(row[1:] for row in raw()) == [("a", 1), ("a", 2), ("b", 1), ("b", 1), ("b", 1)]


def test_equal_values_of_other_commits_are_kept():
    def add_count(minute, count, commit):
        Path("counts.json").write_text(
            json.dumps({"results": [{"command": "a", "times": [count]}]})
        )
        os.utime("counts.json", (1.7e9, 1.7e9 + 60 * minute))
        return add("counts.json", "--commit", commit).stdout

    for minute, count in enumerate([1, 1, 1, 1, 1, 2, 2, 2]):
        assert "Added 1 run" in add_count(minute, count, f"commit{minute}")
    assert "0 runs" in add_count(9, 2, "commit7") and "corrected 1 row" in add_count(7, 2, "other")
    assert perfscribe("history", "compact", "history").stderr == "" and len(raw()) == 8
    (change,) = found("history", "--fail-on", "new", code=1)["changes"]
    assert change["commits"] == ["commit4", "commit5"]


def test_namesakes_in_the_files_of_one_run_are_kept_apart():
    add(FIXTURES / "cases/directory-drops-a-file/new", "--machine", "box", "--commit", "abc")
    frame = load("history")
    assert {"BM_Empty (a_sort)", "BM_Empty (b_hash)", "BM_Sort"} <= set(frame.name)
    assert (set(frame.machine), set(frame.commit)) == ({"box"}, {"abc"})


def parts(count, size=3):
    rows = [list(series(f"t{n}", levels((1, count), seed=n))) for n in range(size)]
    return [table([own[day] for own in rows], path=f"{day}.csv") for day in range(count)]


def test_jobs_add_and_compact_at_once():
    paths = parts(20)
    add(paths[0])
    jobs = []
    for index, path in enumerate(paths * 2):
        jobs.append(start("history", "add", path, "-o", "history"))
        jobs += [start("history", "compact", "history")] if index % 4 == 0 else []
        jobs += [start("history", "changes", "history")] if index % 4 == 2 else []
    assert {job.wait() for job in jobs} == {0}
    assert len(raw()) == len(set(raw())) == 60


def test_a_kill_at_any_instant_loses_nothing_and_doubles_nothing():
    chance, paths = random.Random(5), parts(25, 50)
    add(paths[0])
    for count, path in enumerate(paths[1:], 1):
        for arguments in [["add", path, "-o", "history"], ["compact", "history"]]:
            job = start("history", *arguments)
            time.sleep(chance.uniform(0, 0.02))
            job.kill()
            job.wait()
            assert len(raw()) == len(set(raw())) in [50 * count, 50 * (count + 1)]
        add(path)
        assert len(raw()) == 50 * (count + 1)


def git(folder, *arguments):
    names = ["-c", "user.name=CI", "-c", "user.email=ci@example.com", "-c", "core.autocrlf=true"]
    subprocess.run(["git", "-C", folder, *names, *arguments], check=True, capture_output=True)


def commit(folder):
    git(folder, "add", "--all")
    git(folder, "commit", "-m", "Add")


@pytest.mark.parametrize("compacting", [["one"], ["one", "two"]])
def test_two_clones_merge_without_a_conflict(compacting):
    stored(series("a", STEP), series("b", STEP), folder="one")
    git("one", "init")
    commit("one")
    git(".", "clone", "one", "two")
    for folder, name in [("one", "a"), ("two", "b")]:
        stored(series(name, [130], 30, run_id=folder), folder=folder)
        perfscribe("history", "accept", folder, name, "--reason", "intended")
        if folder in compacting:
            perfscribe("history", "compact", folder)
        commit(folder)
    git("two", "pull", "--no-rebase", "--no-edit")
    assert [status for *_, status in outline("two")] == ["accepted"] * 2
    assert len(raw("two")) == (62 if len(compacting) == 1 else 122)
    assert perfscribe("export", "two", "--to", "csv").stdout.count("\n") == 63
    perfscribe("history", "compact", "two")
    assert len(raw("two")) == 62


def test_a_damaged_or_newer_file_is_named_and_costs_only_itself():
    stored(series("t", STEP))
    cut, flipped, newer = files()[:3]
    cut.write_bytes(cut.read_bytes()[:100])
    content = bytearray(flipped.read_bytes())
    content[20] ^= 1
    flipped.write_bytes(content)
    own = pyarrow.parquet.read_table(newer)
    pyarrow.parquet.write_table(own.replace_schema_metadata({"perfscribe.format": "2"}), newer)
    for command in ["changes", "compact"]:
        warnings = perfscribe("history", command, "history").stderr
        assert all(path.name in warnings for path in [cut, flipped, newer])
        assert "newer format 2" in warnings
    assert len(files()) == 4 and len(outline("history")) == 1
    with pytest.warns(UserWarning, match="left out"):
        assert len(load("history")) == 27


def test_a_damaged_joined_file_passes_no_gate_and_refuses_no_run():
    perfscribe("history", "compact", stored(series("t", STEP)))
    (joined,) = files()
    content = bytearray(joined.read_bytes())
    content[20] ^= 1
    joined.write_bytes(content)
    done = perfscribe("history", "changes", "history", "--fail-on", "open", code=2)
    assert "none of its files can be read" in done.stderr and joined.name in done.stderr
    assert "Added 30 runs" in add("table.csv").stdout
    found("history", "--fail-on", "open", code=2)
    joined.unlink()
    found("history", "--fail-on", "open", code=1)


def test_a_store_of_format_1_opens_whole():
    shutil.copytree(FIXTURES / "history-v1", "history")
    exported = perfscribe("export", "history", "--to", "csv")
    header, *rows = (FIXTURES / "history-v1.csv").read_text().splitlines()
    own_header, *own_rows = exported.stdout.splitlines()
    assert own_header.startswith(header + ",")
    assert [row.rstrip(",") for row in own_rows] == [row.rstrip(",") for row in rows]
    assert not exported.stderr
    assert outline("history") == [("gemm[fp16]", "r8", "worse", "accepted")]
    assert "exclude r2" in notes("history") and "Quarantined" in notes("history")
    assert "Added 0 runs" in add(FIXTURES / "history-v1.csv").stdout


HEADER = "run_id,time,name,metric,value\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("run_id,time,name,value\n", "row 1: it has no column metric"),
        (HEADER + "a,2026-01-01,t,m,1\nb,yesterday,t,m,1\n", 'row 3: its time "yesterday"'),
        (HEADER + "a,03/04/2026,t,m,1\n", 'row 2: its time "03/04/2026" has two readings'),
        (HEADER + "a,2026-01-01,t,m,fast\n", 'row 2: its value "fast"'),
        (HEADER + "a,2026-01-01,t,m,1,5\n", "row 2: it has more cells"),
        (HEADER + ",2026-01-01,t,m,1\n", "row 2: its run_id is empty"),
        (HEADER + 'a,2026-01-01,"t,m,1\n', "row 2: it does not end"),
        (HEADER, "it holds no result"),
    ],
)
def test_a_bad_table_is_refused_with_its_row(text, message):
    Path("bad.csv").write_text(text)
    assert f"bad.csv: {message}" in add("bad.csv", code=2).stderr
    assert not Path("history").exists()


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        (
            "utf-8-sig",
            "sep=;\r\nRun_ID;Time;Name;Metric;Value\r\na;04.03.2026 09:00;t;m;1.234,5\r\n",
        ),
        (
            "utf-16",
            "run_id\ttime\tname\tmetric\tvalue\na\t2026-03-04 10:00+01:00\tt\tm\t1234.5\n\n",
        ),
        ("utf-8", "value, metric, name, time, run_id, own\n1234.5, m, t, 1772614800, a, x"),
        ("utf-8", HEADER + 'a,3/4/2026 9:00 AM,t,m,"1,234.5"\nb,3/31/2026,t,m,\n'),
    ],
)
def test_a_table_is_read_as_people_save_it(encoding, text):
    Path("saved.csv").write_text(text, encoding, newline="")
    first = load("saved.csv").iloc[0]
    assert (first.run_id, first.time.isoformat(), first.value) == (
        "a",
        "2026-03-04T09:00:00+00:00",
        1234.5,
    )


def test_an_unknown_state_is_named_and_a_word_for_nothing_is_a_gap():
    rows = ["a,2026-01-01,t,m,1,Done", "b,2026-01-02,t,m,NULL,OK", "c,2026-01-03,t,m,n/a,"]
    Path("own.csv").write_text("\n".join([HEADER.strip() + ",state", *rows, ""]))
    assert "own.csv: the state done is taken for a failure" in add("own.csv").stderr
    assert raw() == [("a", "t", 1), ("b", "t", None), ("c", "t", None)]


def test_other_programs_parquet_is_read():
    frame = pandas.read_csv(table(series("t", STEP)))
    timed = frame.assign(time=pandas.to_datetime(frame.time), run_id=range(30))
    timed.astype({"time": "datetime64[ns]", "value": "float32"}).to_parquet("pandas.parquet")
    timed.to_parquet("spark.parquet", use_deprecated_int96_timestamps=True, compression="gzip")
    query = "select * replace (time::date as time, value::decimal(9, 3) as value) from timed"
    duckdb.sql(query).write_parquet("duckdb.parquet")
    for name in ["pandas", "spark", "duckdb"]:
        (change,) = found(f"{name}.parquet")["changes"]
        assert (change["run_id"], change["time"][:10]) == ("20", "2026-01-21")
        assert change["after"] == pytest.approx(130, 0.01)
    frame.assign(time=[*frame.time[:29], "soon"]).to_parquet("bad.parquet")
    assert 'row 30: its time "soon"' in add("bad.parquet", code=2).stderr
    frame.to_parquet("brotli.parquet", compression="brotli")
    assert "its compression cannot be read; write it" in add("brotli.parquet", code=2).stderr


def test_the_data_of_github_action_benchmark():
    def run(day, value, tool, unit):
        commit = {"id": f"{day:040}", "timestamp": f"2026-01-{day + 1:02}T00:00:00+01:00"}
        benches = [{"name": "sort", "value": value, "unit": unit, "range": "± 1"}]
        return {"commit": commit, "date": 1.8e12 + day, "tool": tool, "benches": benches}

    suites = {"Rust": ("cargo", "ns/iter"), "Python": ("pytest", "iter/sec")}
    entries = {name: [run(*one, *kind) for one in enumerate(STEP)] for name, kind in suites.items()}
    Path("data.js").write_text("window.BENCHMARK_DATA = " + json.dumps({"entries": entries}))
    add("data.js")
    changes = found("history")["changes"]
    assert [(one["environment"], one["direction"], one["unit"]) for one in changes] == [
        ("Rust", "worse", "ns"),
        ("Python", "better", "iter/sec"),
    ]
    assert changes[0]["commits"] == [f"{19:040}", f"{20:040}"]


@pytest.mark.parametrize(
    ("tool", "unit", "better", "warns"),
    [
        ("go", "MB/s", "higher", False),
        ("go", "allocs/op", "lower", False),
        ("jmh", "ops/ms", "higher", False),
        ("jmh", "us/op", "lower", False),
        ("customBiggerIsBetter", "ms", "lower", True),
        ("customBiggerIsBetter", "points", "higher", False),
        ("customSmallerIsBetter", "tok/s", "higher", True),
    ],
)
def test_a_suite_of_data_js_may_hold_times_and_rates(tool, unit, better, warns):
    run = {"date": 1.7e12, "tool": tool, "benches": [{"name": "t", "value": 1, "unit": unit}]}
    Path("data.js").write_text("window.BENCHMARK_DATA = " + json.dumps({"entries": {"s": [run]}}))
    assert (f"says otherwise for {unit}" in add("data.js").stderr) == warns
    assert load("history").better.tolist() == [better]


def test_the_results_that_asv_writes():
    Path("benchmarks").mkdir()
    Path("benchmarks/__init__.py").touch()
    Path("benchmarks/b.py").write_text(
        "def time_pass(): pass\n"
        "def time_broken(): raise ValueError\n"
        "def track_size(n, kind): return n * len(kind)\n"
        "track_size.params = [[1, 10], ['a', 'bb']]\n"
        "track_size.param_names = ['n', 'kind']\n"
        "track_size.unit = 'rows'\n"
    )
    settings = {
        "version": 1,
        "project": "p",
        "repo": ".",
        "environment_type": "existing",
        "branches": ["HEAD"],
    }
    Path("asv.conf.json").write_text(json.dumps(settings))
    git(".", "init")
    commit(".")
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    asv, own = [sys.executable, "-m", "asv"], {**os.environ, "HOME": os.getcwd()}
    subprocess.run([*asv, "machine", "--yes", "--machine", "box"], env=own, check=True)
    options = ["--python=same", "--quick", "--machine", "box", "--set-commit-hash", head]
    subprocess.run([*asv, "run", *options], env=own)
    add("results")
    frame = load("history").set_index("name")
    assert (set(frame.commit), set(frame.machine)) == ({head}, {"box"})
    assert frame.value[frame.unit == "rows"].to_dict() == {
        f"b.track_size[{n},{kind}]": n * len(kind) for n in [1, 10] for kind in ["a", "bb"]
    }
    assert frame.parameters["b.track_size[10,bb]"] == '{"n":10,"kind":"bb"}'
    assert (frame.state["b.time_broken"], frame.unit["b.time_pass"]) == ("failed", "s")


def test_the_results_of_older_asv():
    sizes = {"params": [["1", "2"]], "result": [5, float("nan")]}
    old = {"commit_hash": "a" * 40, "date": 1.5e12, "env_name": "py3", "params": {"machine": "m"}}
    Path("old.json").write_text(json.dumps(old | {"results": {"time_a": 0.5, "mem_b": sizes}}))
    frame = load("old.json").fillna({"value": 0})
    assert sorted(zip(frame.name, frame.state, frame.value)) == [
        ("mem_b[1]", "valid", 5),
        ("mem_b[2]", "skipped", 0),
        ("time_a", "valid", 0.5),
    ]


def test_a_cut_file_of_asv_adds_no_row():
    facts = {"commit_hash": "a" * 40, "env_name": "py3", "date": 1.5e12}
    results = {"result_columns": ["result", "params"], "results": {"time_a": [[5, 7], [[1, 2]]]}}
    Path("cut.json").write_text(json.dumps(facts | results)[:-14])
    assert "cut.json: it is cut off" in add("cut.json", code=2).stderr
    assert not Path("history").exists()


def test_the_documented_python_runs():
    stored(series("t", STEP), folder="perf-history")
    example = (
        (ROOT / "docs/reference/history-store.md")
        .read_text()
        .split("```python\n")[1]
        .split("```")[0]
    )
    assert "median" in subprocess.check_output([sys.executable, "-c", example], text=True)


@pytest.mark.parametrize("paths", [["all/run", "all/copy"], ["all"]])
def test_a_copy_of_a_run_directory_adds_nothing(paths):
    record("all/run", [result_line("t"), result_line("u")])
    shutil.copytree("all/run", "all/copy")
    perfscribe("history", "add", *paths)
    assert perfscribe("export", "perf-history", "--to", "csv").stdout.count(",latency,") == 2


def test_an_accept_that_runs_out_of_room_changes_nothing():
    stored(*(series(f"t{number}", STEP) for number in range(60)))
    decisions = Path("history/decisions.txt")
    before = decisions.read_bytes()

    def restrict():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    accept = ["history", "accept", "history", "*", "--reason", "wanted"]
    assert perfscribe(*accept, code=None, preexec_fn=restrict).returncode != 0
    assert decisions.read_bytes() == before
    perfscribe(*accept)
    assert {status for *_, status in outline("history")} == {"accepted"}


def test_half_a_line_of_decisions_costs_only_itself():
    stored(series("a", STEP), series("b", STEP))
    perfscribe("history", "accept", "history", "a", "--reason", "wanted")
    with open("history/decisions.txt", "a") as file:
        file.write('accept = { test = "b", metric = "lat')
    assert "line 9 is cut off" in perfscribe("history", "changes", "history").stderr
    assert [status for *_, status in outline("history")] == ["accepted", "open"]
    perfscribe("history", "accept", "history", "b", "--reason", "wanted")
    assert [status for *_, status in outline("history")] == ["accepted", "accepted"]


def test_compacting_removes_the_temporary_files_of_dead_writers_only():
    stored(series("t", STEP))
    dead, live, of_a_report = (
        Path("history", f".perfscribe-{name}") for name in ["new-dead", "new-live", "out-page"]
    )
    dead.touch()
    of_a_report.touch()
    with open(live, "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        perfscribe("history", "compact", "history")
    assert (dead.exists(), live.exists(), of_a_report.exists()) == (False, True, True)
