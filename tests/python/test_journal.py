"""Journals that git has converted, that a later release wrote, or that are damaged."""

import json
import re
import shutil
from pathlib import Path

import pytest
from released_journals import CASES, assert_holds, copy_case, rabbit_files, rebuilt_files, shown
from support import (
    RESULTS,
    SAMPLES,
    column,
    perfscribe,
    record,
    result_line,
    results,
    snapshot,
    warnings_in,
)

RESAVED = {
    "autocrlf": lambda text: text.replace(b"\n", b"\r\n"),
    "notepad": lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
    "blank lines": lambda text: text.replace(b"\n", b"\n\n"),
}


def resave(out, change=RESAVED["autocrlf"]):
    for path in out.glob("journal/*"):
        path.write_bytes(change(path.read_bytes()))


def rebuild(out):
    for name in rabbit_files(out):
        (out / name).unlink()
    return perfscribe("export", out)


def edit_events(out, change):
    """`change` gets each line's event and content, and may return lines to put before it."""
    for path in out.glob("journal/*"):
        lines = []
        for line in map(json.loads, path.read_text().splitlines()):
            lines += [*(change(*next(iter(line.items()))) or []), line]
        path.write_text("".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines))


@pytest.mark.parametrize("form", RESAVED)
@pytest.mark.parametrize("case", CASES)
def test_a_resaved_journal_means_the_same(case, form, out):
    copy_case(case, out)
    resave(out, RESAVED[form])
    assert_holds(json.loads(perfscribe("show", out, "--json").stdout), shown(case))
    assert warnings_in(rebuild(out)) == []
    assert rabbit_files(out) == rebuilt_files(case)


def test_positions_written_beside_crlf_hold_after_the_way_back(out):
    copy_case("killed", out)
    resave(out)
    perfscribe("export", out)
    resave(out, lambda text: text.replace(b"\r\n", b"\n"))
    rebuild(out)
    assert rabbit_files(out) == rebuilt_files("killed")
    record(out, [result_line(f"old{n}") for n in range(300)])
    resave(out)
    record(out, [result_line("new")], "--overwrite")
    rebuild(out)
    assert column(out / RESULTS, "perf_case_name") == ["new"]


def test_a_merge_takes_the_journal_with_more_lines_and_not_more_bytes(out):
    record("whole", [result_line(f"t{n}") for n in range(400)])
    shutil.copytree("whole/journal", out / "journal")
    resave(out, lambda text: text[: text.rindex(b'{"finish"')].replace(b"\n", b"\r\n"))
    (ours,), (theirs,) = out.glob("journal/*"), Path("whole").glob("journal/*")
    assert ours.stat().st_size > theirs.stat().st_size
    perfscribe("export", "whole", "-o", out)
    assert ours.read_bytes() == theirs.read_bytes()


def test_samples_are_decoded_by_the_headers_columns(out):
    sample = {"gpu_id": 0, "gpu_clock__MHz": 1980, "memory_clock__MHz": 2619}
    record(out, [result_line("t") | {"gpu_samples": [sample]}])
    before = snapshot(out)

    def reorder(event, content):
        if event == "journal":
            content["sample_columns"] = ["memory_clock__MHz", "later", "gpu_id", "gpu_clock__MHz"]
        elif event == "samples":
            content["rows"] = [[2619, "x", 0, 1980]]

    edit_events(out, reorder)
    assert warnings_in(rebuild(out)) == []
    assert snapshot(out) == before and column(out / SAMPLES, "gpu_clock__MHz") == ["1980"]


@pytest.mark.parametrize("case", ["killed", "ranks", "sample-extra"])
def test_a_later_releases_fields_are_kept_and_its_events_passed_over(case, out):
    copy_case(case, out)

    def extend(event, content):
        if isinstance(content, dict):
            result = content.get("result", {})
            records = [content.get("properties"), content.get("metric"), result]
            records += [*result.get("metrics", []), *result.get("gpu_usage", [])]
            for one in [content, *filter(None, records), *content.get("gpus", [])]:
                one["later"] = [{"a": 1}]
        return [{"host_samples": [1]}] * (event == "finish")

    edit_events(out, extend)
    done = rebuild(out)
    assert rabbit_files(out) == rebuilt_files(case) and "are complete" in done.stdout
    assert warnings_in(done) and all('"host_samples"' in line for line in warnings_in(done))
    contents = json.loads(perfscribe("show", out, "--json").stdout)
    assert_holds(contents, shown(case))
    for run in contents["runs"]:
        metrics = [metric for result in run["results"] for metric in result.get("metrics", [])]
        assert all(one["later"] == [{"a": 1}] for one in run["results"] + run["sessions"] + metrics)
    assert "host_samples" in perfscribe("validate", out).stdout


def test_an_unknown_outcome_keeps_its_state_and_without_one_is_no_pass(out):
    record(out, [result_line("stated", outcome="passed"), result_line("bare")])
    shutil.copytree(out, "base")

    def extend(event, content):
        if event == "journal":
            content |= {"run_id": "later", "layout": {"formats": ["csv", "parquet"]}}
        elif event == "finish":
            content["result"]["outcome"] = "preempted"
            if content["result"]["perf_case_name"] == "bare":
                del content["result"]["state"]

    edit_events(out, extend)
    rebuild(out)
    assert [result["outcome"] for result in results(out)] == ["preempted"] * 2
    assert column(out / RESULTS, "perf_case_name") == ["stated"]
    gate = ["compare", "--base", "base", "--new", out, "--fail-on", "missing"]
    assert re.search("regressed +bare", perfscribe(*gate, code=1).stdout)


DAMAGES = {
    "a letter": lambda line: line.replace(b"null", b"nuxl", 1),
    "a wrong type": lambda line: line.replace(b"[[0,", b'[["a",'),
    "a cut": lambda line: line[:70],
    "zeros": lambda line: line[:40] + bytes(30) + line[70:],
    "its owners": lambda line: line.replace(b"tests", b"te"),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_line_of_samples_is_named(damage, out):
    record(out, [result_line("hurt", samples=3), result_line("whole", samples=2)])
    (journal,) = out.glob("journal/*")
    lines = journal.read_bytes().split(b"\n")
    assert lines[1].startswith(b'{"samples"')
    journal.write_bytes(b"\n".join([lines[0], DAMAGES[damage](lines[1]), *lines[2:]]))
    done = rebuild(out)
    assert "complete" not in done.stdout and len(column(out / SAMPLES, "gpu_id")) == 2
    for one in [done, perfscribe("show", out), perfscribe("report", out)]:
        (warning,) = warnings_in(one)
        assert f"{journal.name}:2: damaged line" in warning
    assert f"{journal.name}:2: error" in perfscribe("validate", out, code=1).stdout


def test_every_damaged_line_is_named(out):
    record(out, [result_line(f"t{n}") for n in range(30)])
    (journal,) = out.glob("journal/*")
    lines, damaged = journal.read_text().splitlines(), [*range(2, 16), 20]
    journal.write_text(
        "".join(f"{'?' * (n in damaged)}{line}\n" for n, line in enumerate(lines, 1))
    )
    *first, rest = warnings_in(rebuild(out))
    assert [int(re.search(r"jsonl:(\d+):", line)[1]) for line in first] == damaged[:10]
    assert rest.endswith("12 to 15, 20") and len(results(out)) == 15
