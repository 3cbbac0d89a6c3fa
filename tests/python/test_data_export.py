"""`perfscribe.data_export` beside the module that it replaces."""

import inspect
import multiprocessing
from collections import OrderedDict
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from generated import export, generate
from perfscribe import PerfscribeError, data_export
from support import (
    RESULTS,
    RESULTS_YAML,
    SAMPLES,
    assert_same_files,
    column,
    load_yaml,
    record,
    result_line,
    rows,
)

PLAIN = [
    *[None, True, 2**70, 1e-5, float("inf"), "no", "a,b\n", [1, [2.0]], {"$float": "nan"}],
    *[
        datetime(2026, 1, 2, 3, 4, 5, 678),
        datetime(2026, 1, 2, tzinfo=timezone.utc),
        {None: {1: 2}},
    ],
]
CSV_ONLY = [
    *[timedelta(seconds=-5), timedelta(days=2, microseconds=1), (1,), {3}, Decimal("1.10"), b"x"],
    *[Path("a/b"), date(2026, 1, 2), OrderedDict(a=timedelta(1)), 10**60],
]


def test_the_same_names_arguments_and_key_lists(reference):
    public = {name: value for name, value in vars(reference).items() if not name.startswith("_")}
    for name, value in public.items():
        if name.isupper():
            assert getattr(data_export, name) == value
        elif getattr(value, "__module__", None) == "data_export":
            ours, theirs = (
                inspect.signature(f).parameters for f in (getattr(data_export, name), value)
            )
            assert [(p.name, p.default) for p in ours.values()] == [
                (p.name, p.default) for p in theirs.values()
            ]


def test_the_key_lists_are_the_binarys(out):
    record(out, [result_line("t", samples=1), {"session": {}}])
    for name, keys in [
        (RESULTS, data_export.TEST_FORMAT_KEYS),
        (SAMPLES, data_export.GPU_MONITORING_FORMAT_KEYS),
        ("session_properties.csv", data_export.SESSION_FORMAT_KEYS),
    ]:
        assert list(rows(out / name)[0]) == [
            key if isinstance(key, str) else key[1] for key in keys
        ]


@pytest.mark.parametrize(
    "options", [{}, {"append_mode": False}, {"include_keys": ["log_file", "flags"]}]
)
@pytest.mark.parametrize("seed", range(3))
def test_generated_records(reference, tmp_path, out, seed, options):
    lines = generate(seed, tmp_path)
    lines[1]["result"]["total_time"] = timedelta(seconds=3661.5)
    export(reference, tmp_path / "theirs", lines, **options)
    export(data_export, out, lines, **options)
    assert_same_files(out, tmp_path / "theirs")
    for line in lines[1:]:
        log = line["result"]["log_file"]
        assert data_export.get_log(log) == reference.get_log(log)


def test_tables_with_keys_of_ones_own(reference, out):
    out.mkdir()
    for module, name in [(reference, "theirs"), (data_export, "ours")]:
        for turn in range(2):
            table = [{"n": n, "value__x": value} for n, value in enumerate(PLAIN + CSV_ONLY)]
            module.write_csv(out, f"{name}.csv", table, ["n", ("value", "value__x"), "unset"], True)
            module.write_yaml(
                out, f"{name}.yml", {f"k{turn}": PLAIN[:7], turn: PLAIN[7:][turn::2]}, True
            )
    assert (out / "ours.csv").read_bytes() == (out / "theirs.csv").read_bytes()
    ours, theirs = (
        yaml.safe_load((out / f"{name}.yml").read_text()) for name in ["ours", "theirs"]
    )
    assert repr(ours) == repr(theirs)


def test_what_crashes_the_exporter(out, capsys):
    tests = {
        "a": SimpleNamespace(perf_case_name="a", log_file=None),
        "b": {"perf_case_name": "b", "log_file": "gone"},
    }
    for output in ["csv", "yaml"]:
        data_export.write_gpu_monitoring_results(
            out, tests, {}, None, output, "perf_case_name,log_file"
        )
        data_export.write_session_properties(out, [], output)
    data_export.write_test_results(out, [tests["a"]] * 2, "yaml")
    data_export.write_gpu_monitoring_no_test_results(
        out, [{"gpu_id": n} for n in range(20)], "yaml"
    )
    assert column(out / RESULTS, "raw_result") == ["OrderedDict([('returncode', None)])"] * 2
    assert load_yaml(out / RESULTS_YAML)["b"]["monitor_data"]["gpu"] == {None: []}
    assert list(load_yaml(out / "perf_test_results.yml")) == ["a", "a#2"]
    assert [sample["gpu_id"] for sample in load_yaml(out / "gpu_monitoring.yml")] == list(range(20))
    assert "gone" in capsys.readouterr().out
    with pytest.raises(PerfscribeError, match="row 2 has the key `b`"):
        data_export.write_csv(out, RESULTS, [{"a": 1}, {"b": 2}], ["a"])
    assert len(rows(out / RESULTS)) == 2


def append_many(out):
    for n in range(50):
        data_export.write_yaml(out, "shared.yml", {"k": n}, append_mode=True)


def test_forked_writers_share_a_file(out):
    append_many(out)
    with multiprocessing.get_context("fork").Pool(3) as pool:
        pool.map(append_many, [out] * 3)
    append_many(out)
    assert len(load_yaml(out / "shared.yml")) == 250
