"""`perfscribe record`: its input, and the files that follow from it."""

import json
import subprocess
from pathlib import Path

import pytest
from support import (
    METRICS,
    METRICS_YAML,
    RESULTS,
    RESULTS_YAML,
    SAMPLES,
    SESSIONS,
    agreed_names,
    column,
    jsonl,
    load_yaml,
    perfscribe,
    record,
    result_line,
    results,
    rows,
    snapshot,
    start,
    wait_for,
)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"result": {"perf_case_name": "t", "perf_tme": 1}}', "did you mean `perf_time`?"),
        (
            '{"result": {"perf_case_name": "t", "perf_time": "1"}}',
            "result.perf_time: expected a number",
        ),
        ('{"result": {"perf_time": 1}}', "result.perf_case_name: missing"),
        ('{"result": {"perf_case_name": "t", "state": "ok"}}', "one of valid, invalid, failed"),
        (
            '{"result": {"perf_case_name": "t", "end_time": "03/04/2026"}}',
            "end_time: expected an ISO",
        ),
        (
            '{"result": {"perf_case_name": "t", "metrics": [{"name": "m"}]}}',
            "metrics[0].value: missing",
        ),
        ('{"result": {"perf_case_name": "t", "extra": {"state": 1}}}', "result.extra.state"),
        (
            '{"result": {"perf_case_name": "t"}, "gpu_samples": [{}, {"gpu": 1}]}',
            "gpu_samples[1].gpu:",
        ),
        ('{"result": {"perf_case_name": "t"}, "gpu_samples": 3}', "a list in `gpu_samples`"),
        ('{"session": {"hostname": "h"}, "result": {}}', "perf_case_name"),
        ('{"gpu_samples": [{}]}', "samples need `result`"),
        ('{"perf_case_name": "t"}', "belongs inside `result`"),
        ('{"reslt": {}}', "did you mean `result`?"),
        ('{"result": {"perf_case_name": "t"', "the line ends inside a JSON value"),
        ("[1]", "an object with `result` or `session`"),
        ("perf_case_name,state", "not JSON"),
        ('{"result": {"perf_case_name": "t", "flags": ' + "[" * 9999 + "]" * 9999 + "}}", "limit"),
    ],
    ids=lambda text: text[:60],
)
def test_a_bad_line_is_named_and_the_good_ones_are_kept(out, line, message):
    text = jsonl([result_line("before")]) + line + "\n" + jsonl([result_line("after")])
    done = perfscribe("record", "-o", out, input=text, code=2)
    assert "line 2: " in done.stderr
    assert message in done.stderr
    assert agreed_names(out) == ["before", "after"]
    assert not (out / SESSIONS).exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r", "\n\n \n"])
def test_input_as_people_save_it(tmp_path, out, encoding, line_end):
    lines = [result_line("café", samples=2), result_line("b")]
    record(tmp_path / "clean", lines)
    text = line_end.join(json.dumps(line, ensure_ascii=False) for line in lines)
    Path("saved").write_bytes(text.encode(encoding))
    perfscribe("record", "-o", out, "saved")
    assert snapshot(out) == snapshot(tmp_path / "clean")


def test_a_legacy_encoding_is_named(out):
    Path("saved").write_bytes('{"result": {"perf_case_name": "café"}}'.encode("cp1252"))
    assert "not UTF-8" in perfscribe("record", "-o", out, "saved", code=2).stderr


def test_a_huge_line_lands_whole_or_not_at_all(tmp_path, out):
    good, bad = result_line("good", samples=40_000), result_line("bad", samples=40_000)
    good["gpu_samples"][-1]["power_draw__W"] = float("nan")
    bad["gpu_samples"][-1]["power"] = 1
    done = record(out, [bad, good, result_line("small", samples=1)], "--format", "csv", code=2)
    assert "line 1: gpu_samples[39999].power" in done.stderr
    assert column(out / SAMPLES, "power_draw__W") == [*map(str, range(39_999)), "nan", "0"]
    before = snapshot(out)
    (out / SAMPLES).unlink()
    perfscribe("export", out)
    assert snapshot(out) == before


def test_metric_rows(out):
    metrics = [
        {"name": "TTFT", "value": 50, "absolute_threshold": 50},
        {"name": "rate", "value": 50.0, "better": "higher", "threshold": 0.2},
    ]
    session = {"hostname": "node-7", "gpu_properties": {"device_product_name": "NVIDIA H100 PCIe"}}
    lines = [
        {"session": session},
        result_line("a/t.py::f[x,y]", samples=3, metrics=metrics, gpu_idx=0),
        result_line("a/t.py::f[bad]", state="invalid"),
    ]
    record(out, lines, "--test-prefix", "Stage")
    first, second = rows(out / METRICS)
    assert first == {
        "network_name": "x,y",
        "network_hash": "f_metric_ttft[x,y]",
        "sm_clk": "",
        "mem_clk": "",
        "gpu_idx": "0",
        "device_subtype": "H100_PCIe",
        "hostname": "node-7",
        "perf_case_name": "Stage/a/t.py::f_metric_ttft[x,y]",
        "test_name": "f_metric_ttft[x,y]",
        "original_test_name": "a/t.py::f[x,y]",
        "perf_metric": "50",
        "total_time__sec": "",
        "start_timestamp": "",
        "end_timestamp": "",
        "state": "valid",
        "command": "",
        "threshold": "0.1",
        "absolute_threshold": "50",
        "metric_type": "TTFT",
    }
    assert (second["perf_metric"], second["threshold"]) == ("50.0", "-0.2")
    entries = load_yaml(out / METRICS_YAML)
    assert [len(entry["monitor_data"]["gpu"]) for entry in entries.values()] == [3, 0]
    entry = entries["f_metric_ttft[x,y]"]
    assert [*entry["test_description"], *entry["test_result"]] == list(first)
    assert entry["test_description"]["gpu_idx"] == "0"
    assert len(rows(out / SAMPLES)) == 3


def test_a_repeated_name_gets_a_number_in_yaml_alone(out):
    long = "t" * 2000
    for _ in range(2):
        record(out, [result_line("t"), result_line("t"), result_line(long)])
    (out / ".perfscribe/names").unlink()
    record(out, [result_line("t")])
    assert list(load_yaml(out / RESULTS_YAML)) == [
        "t",
        "t#2",
        long,
        "t#3",
        "t#4",
        f"{long}#2",
        "t#5",
    ]
    assert agreed_names(out) == ["t", "t", long] * 2 + ["t"]


def test_raw_result_stays_readable_and_names_the_full_log(out):
    text = ">>> stdout for t\nhead\n" + "\x01é'\"\n" * 100_000 + "tail\n>>> stderr for t\nwhy\n"
    Path("t.log").write_text(text)
    record(out, [result_line("t", log_file="t.log", return_code=3)])
    (raw,) = column(out / RESULTS, "raw_result")
    (log,) = out.glob("logs/*")
    assert 120_000 < len(raw) <= 131_072
    assert raw.startswith("OrderedDict([('stdout', 'head\\n")
    assert raw.endswith("tail\\n'), ('stderr', 'why\\n'), ('returncode', 3)])")
    assert f"logs/{log.name}" in raw
    assert log.read_text() == text


def test_logs_that_crash_the_exporter(out):
    Path("latin.log").write_bytes(b"caf\xe9\n")
    logs = [None, "absent.log", "latin.log", "."]
    done = record(out, [result_line("t", log_file=log) for log in logs])
    bare = "OrderedDict([('returncode', None)])"
    latin = "OrderedDict([(None, 'caf\ufffd\\n'), ('returncode', None)])"
    assert column(out / RESULTS, "raw_result") == [bare, bare, latin, bare]
    assert "absent.log" in done.stderr


def test_formulas_stay_text(tmp_path, out):
    risky = ["=1+1", "+1", "@x", "\tx", "\rx", "-2|cmd", "-SUM(A1)", "-A!B1"]
    harmless = ["--fp16", "-1.5", "a=b"]
    lines = [result_line(text) for text in risky + harmless]
    record(out, lines)
    assert column(out / RESULTS, "perf_case_name") == [f"'{text}" for text in risky] + harmless
    assert column(out / METRICS, "test_name")[0] == "'=1+1_metric_latency"
    assert list(load_yaml(out / RESULTS_YAML)) == risky + harmless
    record(tmp_path / "bare", lines, "--no-formula-guard")
    assert column(tmp_path / "bare" / RESULTS, "perf_case_name") == risky + harmless


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"", b"perf_case_name,state\r\nt,valid\r\n"),
        (
            b"state,own,perf_case_name\nfailed,1,old",
            b"state,own,perf_case_name\nfailed,1,old\nvalid,,t\n",
        ),
        (
            b"\xef\xbb\xbfperf_case_name,state\r\n",
            b"\xef\xbb\xbfperf_case_name,state\r\nt,valid\r\n",
        ),
    ],
)
def test_appending_follows_the_file(out, before, after):
    out.mkdir()
    (out / RESULTS).write_bytes(before)
    (out / RESULTS_YAML).write_text("{}\n")
    record(out, [result_line("t")], "--include-keys", "perf_case_name,state")
    assert (out / RESULTS).read_bytes() == after
    assert list(load_yaml(out / RESULTS_YAML)) == ["t"]


def test_a_file_whose_columns_cannot_hold_the_row_is_left_untouched(out):
    out.mkdir()
    (out / RESULTS).write_bytes(b"perf_case_name,state\r\nold,valid")
    done = record(out, [result_line("t", perf_time=1)], code=2)
    assert "run_time__msec" in done.stderr
    perfscribe("export", out, code=2)
    assert (out / RESULTS).read_bytes() == b"perf_case_name,state\r\nold,valid"
    (out / RESULTS).rename(out / "aside.csv")
    perfscribe("export", out)
    assert agreed_names(out) == ["t"]


def test_own_columns_widen_a_file_of_ours(out):
    record(out, [result_line("a")])
    record(out, [result_line("b", extra={"batch": 8}), result_line("c", extra={"tp": 2})])
    assert [(row["batch"], row["tp"]) for row in rows(out / RESULTS)] == [
        ("", ""),
        ("8", ""),
        ("", "2"),
    ]
    assert load_yaml(out / RESULTS_YAML)["b"]["test_result"]["batch"] == 8


def test_overwrite_waits_for_a_good_result_and_spares_the_journal(out):
    record(out, [result_line("old")])
    perfscribe("record", "-o", out, "--overwrite", input="oops\n", code=2)
    assert agreed_names(out) == ["old"]
    record(out, [result_line("new")], "--overwrite")
    assert column(out / RESULTS, "perf_case_name") == ["new"]
    assert [result["perf_case_name"] for result in results(out)] == ["old", "new"]


def test_views_are_current_while_input_is_awaited(out):
    with start("record", "-o", out, stdin=subprocess.PIPE) as process:
        process.stdin.write(jsonl([result_line("early")]).encode())
        process.stdin.flush()
        wait_for(lambda: b"early" in snapshot(out).get(METRICS_YAML, b""))
    assert process.returncode == 0


def test_a_misspelt_include_key_is_named(out):
    done = record(out, [result_line("t")], "--include-keys", "state,run_time__msec")
    assert "did you mean `perf_time`?" in done.stderr
