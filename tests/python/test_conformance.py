"""The same records through perfscribe and through the Python exporter."""

import csv
import shutil
from collections import OrderedDict
from pathlib import Path

import pytest
from generated import as_json, export, generate
from support import (
    FIXTURES,
    METRICS,
    RESULTS,
    RESULTS_YAML,
    SAMPLES,
    SESSION_YAML,
    SESSIONS,
    SHARED,
    assert_same_files,
    column,
    load_yaml,
    needs_shared,
    perfscribe,
    record,
    rows,
    snapshot,
)


@pytest.mark.parametrize("seed", range(12))
def test_generated_records_give_the_same_files(reference, tmp_path, out, seed):
    lines = generate(seed, tmp_path)
    export(reference, tmp_path / "theirs", lines)
    record(out, as_json(lines))
    assert_same_files(out, tmp_path / "theirs")

    for name in snapshot(out, [RESULTS, SAMPLES, SESSIONS, RESULTS_YAML, SESSION_YAML]):
        (out / name).unlink()
    perfscribe("export", out)
    assert_same_files(out, tmp_path / "theirs")


def test_kept_output_of_the_exporter_is_matched(tmp_path, out):
    shutil.copytree(FIXTURES / "exporter", tmp_path, dirs_exist_ok=True)
    perfscribe("record", "-o", out, "input.jsonl")
    assert_same_files(out, tmp_path)


@pytest.mark.parametrize("keys", [["state", "perf_time", "perf_case_name"], ["flags"], []])
def test_include_keys(reference, tmp_path, out, keys):
    lines = generate(20, tmp_path)
    export(reference, tmp_path / "theirs", lines, include_keys=keys)
    record(out, as_json(lines), "--include-keys", ",".join(keys))
    assert_same_files(out, tmp_path / "theirs")
    before = snapshot(out)
    perfscribe("export", out)
    assert snapshot(out) == before


def test_the_two_take_turns_at_appending(reference, tmp_path, out):
    for seed in range(30, 34):
        lines = generate(seed, tmp_path, count=4)
        export(reference, tmp_path / "theirs", lines)
        if seed % 2:
            record(out, as_json(lines))
        else:
            export(reference, out, lines)
    assert_same_files(out, tmp_path / "theirs")
    perfscribe("export", out)
    assert_same_files(out, tmp_path / "theirs")


def test_overwrite(reference, tmp_path, out):
    record(out, as_json(generate(40, tmp_path)))
    lines = generate(41, tmp_path, count=1)
    export(reference, tmp_path / "theirs", lines, append_mode=False)
    record(out, as_json(lines), "--overwrite")
    perfscribe("export", out)
    assert_same_files(out, tmp_path / "theirs")


def test_every_character_is_escaped_as_python_does(reference, tmp_path, out):
    codes = [code for code in range(0x110000) if not 0xD800 <= code < 0xE000 and code != 13]
    text = "".join(map(chr, codes))
    Path("all.log").write_bytes(text.encode())
    line = {"result": {"perf_case_name": "t", "log_file": "all.log", "return_code": 0}}
    record(out, [line], "--full-raw-result", "--format", "csv")
    expected = str(OrderedDict([*reference.get_log("all.log").items(), ("returncode", 0)]))
    assert expected.replace('"', '""') in (out / RESULTS).read_bytes().decode()


@needs_shared
@pytest.mark.parametrize("baseline", ["base_perf.csv", "base_perf_pytorch.csv"])
def test_row_names_join_with_real_baselines(out, baseline):
    with open(f"{SHARED}/data/rabbit/{baseline}", newline="") as file:
        known = list(csv.DictReader(file))
    by_prefix = {}
    for row in known:
        prefix, _, name = row["perf_case_name"].partition("/")
        infix = f"_metric_{row['metric_type'].lower()}["
        if infix in name:
            by_prefix.setdefault(prefix, []).append((name.replace(infix, "["), row))
    assert sum(map(len, by_prefix.values())) > 0.9 * len(known)
    for prefix, tests in by_prefix.items():
        lines = [
            {
                "result": {
                    "perf_case_name": name,
                    "metrics": [{"name": row["metric_type"], "value": 1}],
                }
            }
            for name, row in tests
        ]
        record(out, lines, "--test-prefix", prefix, "--overwrite")
        for key in ["perf_case_name", "metric_type"]:
            assert column(out / METRICS, key) == [row[key] for _, row in tests]
        assert all(row["perf_case_name"].endswith(row["test_name"]) for row in rows(out / METRICS))
        assert load_yaml(out / "perf_script_test_results.yaml")
