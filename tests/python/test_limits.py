"""Files that are too large, or no files at all, are refused in words and within 2 GB."""

import gzip
import json
import os
import resource
import shutil
from pathlib import Path

import duckdb
import pytest
from support import (
    FIXTURES,
    GROWING,
    METRICS,
    RESULTS,
    RESULTS_YAML,
    SESSION_YAML,
    SESSIONS,
    column,
    jsonl,
    perfscribe,
    record,
    result_line,
    results,
    rows,
)


def limited(*arguments, code, kilobytes=2_000_000, **options):
    def restrict():
        resource.setrlimit(resource.RLIMIT_AS, (kilobytes << 10, kilobytes << 10))

    done = perfscribe(*arguments, code=code, preexec_fn=restrict, **options)
    assert done.returncode >= 0, done.stderr
    return done.stdout + done.stderr


def hyperfine(count):
    times = "0.25," * count
    Path("h.json").write_text(f'{{"results": [{{"command": "c", "times": [{times}0.5]}}]}}')
    return "h.json"


def test_a_long_list_of_times_fits_in_twenty_times_its_size(out):
    # 10 MB, with 100 MB for the program itself.
    limited("import", hyperfine(2_000_000), "-o", out, code=0, kilobytes=300_000)
    assert column(out / METRICS, "perf_metric") == ["0.25"]


def test_json_of_too_many_values_is_refused():
    assert "over 20 million values" in limited("show", hyperfine(20_000_000), code=2)


def test_a_result_of_too_many_values_costs_only_itself(out):
    line = '{"result": {"flags": [' + "0," * 8_000_000 + "0]}}\n"
    Path("in.jsonl").write_text(line + jsonl([result_line("t")]))
    assert "over 8 million values" in limited("record", "-o", out, "in.jsonl", code=2)
    assert column(out / RESULTS, "perf_case_name") == ["t"]


def parquet(count, name="'t'"):
    row = f"'r' as run_id, '2026-03-01' as time, {name} as name, 'm' as metric, 1 as value"
    duckdb.sql(f"select {row} from range({count})").write_parquet("t.parquet", compression="zstd")
    return "t.parquet"


def asv_grid():
    results = {f"time_{n}": [None, [list(map(str, range(40)))] * 3] for n in range(200)}
    head = {"commit_hash": "a", "env_name": "e", "date": 1772355600000, "version": 2}
    content = head | {"result_columns": ["result", "params"], "results": results}
    Path("asv.json").write_text(json.dumps(content))
    return "asv.json"


def gzipped_json():
    text = gzip.compress(b"x" * (1 << 20)) * 900
    Path("h.json.gz").write_bytes(gzip.compress(b'{"results": [{"times": [], "command": "') + text)
    return "h.json.gz"


@pytest.mark.parametrize(
    "write",
    [
        lambda: parquet(30_000_000),
        lambda: parquet(3_000, "repeat('x', 100000) || range"),
        asv_grid,
        gzipped_json,
    ],
    ids=["rows", "text", "asv", "gzip"],
)
def test_a_small_file_that_unpacks_to_much_is_refused(write):
    assert "256 MiB plus 64 times" in limited("history", "changes", write(), code=2)


@pytest.mark.parametrize(
    ("name", "start", "each"),
    [
        ("h.json", '{"results": [', '{"command":"c"},'),
        ("j.xml", "<testsuite>", "<testcase/>"),
        ("c.txt", "running 1 test\n", "test t ... bench: 1 ns/iter (+/- 1)\n"),
        (RESULTS, "perf_case_name,state\n", "t,valid\n"),
        ("t.csv", "run_id,time,name,metric,value\n", "r,2026-03-01,t,m,1\n"),
    ],
    ids=["json", "junit", "cargo", "rabbit", "table"],
)
def test_a_small_file_of_too_many_results_is_refused(name, start, each):
    Path(f"{name}.gz").write_bytes(gzip.compress((start + each * 250_001).encode()))
    assert "over 250000 results" in limited("show", f"{name}.gz", code=2)


def test_too_much_toml_is_refused():
    many = "[" + '"a",' * (1 << 20) + "]"
    Path("big.toml").write_text(f"ignore = {many}")
    shutil.copytree(FIXTURES / "history-v1", "history")
    assert "under 4 MiB" in limited("history", "changes", "history", "--config=big.toml", code=2)
    Path("history/decisions.txt").write_text(f"quarantine = {many}")
    assert "line 1: it has 4 MiB" in limited("history", "changes", "history", code=2)


def test_json_of_a_gibibyte_is_refused_unread():
    os.truncate(hyperfine(1), 3 << 30)
    assert "1 GiB or more" in limited("show", "h.json", code=2)


@pytest.mark.parametrize(
    ("start", "count"),
    [('{"result": {"flags": [', 17 << 20), ('{"gpu_samples": [{"extra": [', 2 << 20)],
    ids=["result", "sample"],
)
def test_a_long_line_of_input_costs_only_itself(out, start, count):
    Path("in.jsonl").write_text(start + "0," * count + "0]}}\n" + jsonl([result_line("t")]))
    assert "too long; a line may have" in limited("record", "-o", out, "in.jsonl", code=2)
    assert column(out / RESULTS, "perf_case_name") == ["t"]


@pytest.mark.parametrize("name", [RESULTS, RESULTS_YAML, "journal/*"])
def test_a_tail_of_zeros(out, name):
    record(out, [result_line("t")])
    (path,) = out.glob(name)
    os.truncate(path, 3 << 30)
    assert "over 32 MiB with NUL" in limited("export", out, code=0 if "*" in name else 2)
    assert "32 MiB" in limited("validate", out, code=1)
    shown = json.JSONDecoder().raw_decode(limited("show", out, "--json", code=None))[0]
    assert [len(run["results"]) for run in shown["runs"]] == [1]
    assert path.stat().st_size == 3 << 30
    if "*" in name:
        assert "with NUL" in limited("export", out, "-o", "merged", code=0)
        assert column(Path("merged", RESULTS), "perf_case_name") == ["t"]
        assert all(copy.stat().st_size < 40 << 20 for copy in Path("merged/journal").iterdir())


@pytest.mark.parametrize("name", ["journal/z.jsonl", *GROWING, SESSIONS, SESSION_YAML])
def test_a_pipe_among_the_files_hangs_nothing(out, name):
    record(out, [{"session": {"hostname": "h"}}, result_line("t", 1)])
    (out / name).unlink(missing_ok=True)
    os.mkfifo(out / name)
    for command in [["validate"], ["export"], ["export", "-o", "all"], ["record", "-o"]]:
        perfscribe(*command, out, code=None)
    assert [result["perf_case_name"] for result in results(out)] == ["t"]


def test_a_pipe_in_a_history_is_named():
    shutil.copytree(FIXTURES / "history-v1", "history")
    os.mkfifo("history/values/runs/pipe.parquet")
    for command in [["export", "--to", "csv"], ["history", "compact"]]:
        assert "not a regular file" in perfscribe(*command, "history", code=None).stderr


def test_a_header_of_too_many_columns():
    Path(RESULTS).write_text("perf_case_name,state" + "".join(f",c{n}" for n in range(70_000)))
    assert "65,536 cells" in perfscribe("validate", RESULTS, code=1).stdout
    assert "65,536 cells" in perfscribe("show", RESULTS, code=2).stderr


def test_yaml_that_is_torn_in_its_first_entry(out):
    record(out, [result_line("t", flags="a: b")])
    whole = (out / RESULTS_YAML).read_text()
    for name in [RESULTS_YAML, "other.yml"]:
        for end in ["cpu: [", "perf_case_name: t", "flags: 'a"]:
            Path(name).write_text(whole[: whole.index(end) + len(end)])
            done = perfscribe("show", name, code=None)
            assert f"{name}:1: found a last entry" in done.stderr


def test_a_long_command_is_cut_so_that_python_reads_it(out):
    command = "=" + "x" * 200_000
    record(out, [result_line("t", command_str=command)])
    for name in [RESULTS, METRICS]:
        assert rows(out / name)[0]["command"].endswith("the journal has the full command]")
    assert results(out)[0]["command_str"] == command
    perfscribe("validate", "--strict", out)


def test_an_integer_as_pandas_writes_it(out):
    record(out, [result_line("t", return_code=1.0)])
    assert json.dumps(results(out)[0]["return_code"]) == "1"
    record(out, [result_line("t", return_code=1.5)], code=2)


def test_a_name_cannot_reverse_the_text_after_it(out):
    record(out, [result_line("a\u202eb")])
    record("new", [result_line("a\u202eb", state="failed")])
    verdict = perfscribe("compare", "--new", "new", "--base", out, "--markdown", code=1)
    for shown in [perfscribe("show", out).stdout, verdict.stdout]:
        assert "\u202e" not in shown
        assert "u{202e}" in shown


def test_a_row_of_dashes_is_not_a_test():
    Path(RESULTS).write_text("perf_case_name,state,flags\n-,-,-\nt,valid,-\n")
    assert [result["perf_case_name"] for result in results(RESULTS)] == ["t"]
