"""`show` and `export` on RABBIT files that have no journal."""

import gzip
import shutil
from pathlib import Path

import pytest
import realistic
import yaml
from generated import as_json, export, generate
from realistic import metric_rows, sample, write_csv
from support import (
    FIXTURES,
    METRICS,
    METRICS_YAML,
    RESULTS,
    RESULTS_YAML,
    SAMPLES,
    SESSION_YAML,
    SESSIONS,
    SHARED,
    column,
    load_yaml,
    metrics_of,
    needs_shared,
    perfscribe,
    record,
    result_line,
    results,
    rows,
    runs,
)


def values(path):
    return [
        {name: one["value"] for name, one in metrics_of(test).items()} for test in results(path)
    ]


VALUES = [{kind: value + n for kind, (value, *_) in realistic.TYPES.items()} for n in range(2)]


@pytest.mark.parametrize("name", [".", METRICS, METRICS_YAML])
def test_a_real_run_loads_as_tests_with_metrics(out, name):
    path = realistic.write_run(out) / name
    assert (
        "*id001" in (out / METRICS_YAML).read_text() and "\n: " in (out / METRICS_YAML).read_text()
    )
    assert values(path) == VALUES
    first = results(path)[0]
    assert first["perf_case_name"] == metric_rows()[0]["original_test_name"]
    assert metrics_of(first)["TOTAL_OUTPUT_THROUGHPUT"]["better"] == "higher"
    assert [gpu["sample_count"] for gpu in first.get("gpu_usage", [])] == [3] * (name != METRICS)


@pytest.mark.parametrize("name", [SESSIONS, SESSION_YAML])
def test_a_session_keeps_its_types(out, name):
    (session,) = runs(realistic.write_run(out) / name)[0]["sessions"]
    assert session["nvidia_driver_version"] == "570.86"
    assert session["cpu_properties"] == realistic.SESSION["cpu_properties"]


def without(row, *names):
    return {name: cell for name, cell in row.items() if name not in names}


@pytest.mark.parametrize(
    "layout",
    [
        lambda row: without(row, "hostname"),
        lambda row: (
            without(row, "hostname", "device_subtype")
            | {"perf_case_name": row["original_test_name"], "threshold": None}
        ),
        lambda row: (
            without(row, "hostname", "perf_case_name", "original_test_name")
            | {"turtle_case_name": row["perf_case_name"], "raw_result": "a\\nb"}
        ),
    ],
)
def test_older_layouts_load_under_any_file_name(layout):
    assert values(write_csv("night 3.txt", [layout(row) for row in metric_rows()])) == VALUES


@needs_shared
@pytest.mark.parametrize("name", ["base_perf.csv", "base_perf_pytorch.csv"])
def test_public_baselines_load(name):
    path = Path(SHARED, "data/rabbit", name)
    loaded = [value for test in values(path) for value in test.values()]
    assert sorted(loaded) == sorted(map(float, column(path, "perf_metric")))
    perfscribe("validate", "--strict", path)


def test_both_raw_result_spellings_durations_and_unknown_columns():
    spellings = [
        "OrderedDict([('stdout', 'hi\\n'), ('returncode', 3)])",
        "OrderedDict({'stdout': 'hi\\n', 'returncode': 3})",
    ]
    cells = {"total_time__sec": "1 day, 0:00:01.500000", "flags": "{'a': [1, None]}", "batch": 32}
    write_csv(
        RESULTS, [{"perf_case_name": raw[11:13], "raw_result": raw, **cells} for raw in spellings]
    )
    loaded = [
        [test[key] for key in ["return_code", "total_time", "flags", "extra"]]
        for test in results(RESULTS)
    ]
    assert loaded == [[3, 86401.5, {"a": [1, None]}, {"batch": 32}]] * 2


def test_bytes_that_python_could_not_decode():
    commands = ["caf\udce9", "caf\\uDCE9", "\udce9 \\uDCE9 \U0001f480"]
    entries = {f"t{n}": {"perf_case_name": "t", "command": text} for n, text in enumerate(commands)}
    Path("perf_test_results.yml").write_text(yaml.dump(entries))
    read = [result["command_str"] for result in results("perf_test_results.yml")]
    assert read == [text.replace("\udce9", "\ufffd") for text in commands]


def test_a_repeated_yaml_key_hides_nothing():
    entry = (
        "t:\n  test_description:\n    perf_case_name: t\n  test_result:\n    run_time__msec: {}\n"
    )
    Path(RESULTS_YAML).write_text(entry.format(1) + entry.format(2))
    assert [test["perf_time"] for test in results(RESULTS_YAML)] == [1, 2]


def test_rows_of_another_program_load_beside_the_journal(out):
    record(out, [result_line("ours")])
    with open(out / RESULTS, "a", newline="") as file:
        file.write(
            ",".join("theirs" * (name == "perf_case_name") for name in rows(out / RESULTS)[0])
            + "\r\n"
        )
    assert [test["perf_case_name"] for test in results(out)] == ["theirs", "ours"]
    record(out, [result_line("more")])
    assert [test["perf_case_name"] for test in results(out)] == ["theirs", "ours", "more"]


def respelled(spell, source=metric_rows):
    return [{name: spell(name, cell) for name, cell in row.items()} for row in source()]


def german(name, cell):
    if "timestamp" in name:
        return f"14.03.2026 {cell[11:]}"
    return (
        f"{cell:_}".replace(".", ",").replace("_", ".") if isinstance(cell, (int, float)) else cell
    )


def american(name, cell):
    if "timestamp" in name:
        return f"3/14/2026 {cell[12:]} AM"
    return f"{cell:,}" if isinstance(cell, (int, float)) else cell


def edited(edit):
    return lambda path: path.write_bytes(edit(write_csv(path, metric_rows()).read_bytes()))


RESAVED = {
    "bom": lambda path: write_csv(path, metric_rows(), "utf-8-sig"),
    "utf-16 tabs": lambda path: write_csv(path, metric_rows(), "utf-16", delimiter="\t"),
    "cr": lambda path: write_csv(path, metric_rows(), lineterminator="\r"),
    "german": lambda path: write_csv(path, respelled(german), delimiter=";"),
    "american": lambda path: write_csv(path, respelled(american)),
    "reordered": lambda path: write_csv(
        path, [dict(reversed(row.items())) for row in metric_rows()]
    ),
    "header case": edited(lambda data: data.replace(b"perf_metric,", b" Perf Metric ,")),
    "sep line": edited(lambda data: b"sep=,\r\n" + data),
    "title": edited(lambda data: b"Nightly, March\r\n\r\n" + data),
    "blank rows": edited(lambda data: data.replace(b"\r\n", b"\r\n,,,\r\n\r\n")),
    "gzip": edited(gzip.compress),
}


@pytest.mark.parametrize("form", RESAVED)
def test_a_resaved_file_gives_the_same_values(form):
    RESAVED[form](Path("resaved.csv"))
    assert results("resaved.csv") == results(write_csv("clean.csv", metric_rows()))
    perfscribe("validate", "resaved.csv")


def test_an_ambiguous_date_is_named_unless_another_row_settles_it():
    def write(*dates):
        return write_csv(SAMPLES, [sample(0) | {"timestamp": f"{date} 09:00"} for date in dates])

    said = perfscribe("show", write("03/04/2026"), code=2).stderr
    assert ":2: timestamp" in said and "the day or the month" in said
    perfscribe("export", write(*["03/04/2026"] * 2000, "13/04/2026"), "-o", "clean.csv")
    assert column("clean.csv", "timestamp")[0] == "2026-04-03 09:00:00"


def test_an_ambiguous_number_is_named():
    write_csv(RESULTS, [{"perf_case_name": "t", "run_time__msec": "1,234"}])
    assert "thousands separator" in perfscribe("show", RESULTS, code=2).stderr


@pytest.mark.parametrize("name", [RESULTS, SAMPLES, SESSIONS])
def test_csv_converts_to_yaml_and_back(name):
    perfscribe("export", FIXTURES / "exporter" / name, "-o", "there.yml")
    perfscribe("export", "there.yml", "-o", "back.csv")
    assert Path("back.csv").read_bytes() == (FIXTURES / "exporter" / name).read_bytes()


@pytest.mark.parametrize("seed", range(4))
def test_the_exporters_yaml_converts_to_its_csv(reference, tmp_path, out, seed):
    export(reference, tmp_path / "theirs", generate(seed, tmp_path))
    for name in [RESULTS_YAML, SESSION_YAML]:
        perfscribe("export", tmp_path / "theirs" / name, "-o", out)
        loaded = [
            yaml.safe_load((folder / name).read_bytes()) for folder in (out, tmp_path / "theirs")
        ]
        assert repr(loaded[0]) == repr(loaded[1])
    for name in [RESULTS, SAMPLES, SESSIONS]:
        assert (out / name).read_bytes() == (tmp_path / "theirs" / name).read_bytes(), name


@pytest.mark.parametrize("seed", range(4))
def test_views_without_their_journal_load_to_the_same_fields(tmp_path, out, seed):
    record(out, as_json(generate(seed, tmp_path)))
    keys = ["perf_case_name", "perf_time", "state", "flags", "command_str", "return_code", "sm_clk"]
    journaled = [{key: test.get(key) for key in keys} for test in results(out)]
    shutil.rmtree(out / "journal")
    loaded = [{key: test.get(key) for key in keys} for test in results(out)]
    assert loaded == journaled


def test_a_conversion_says_what_it_cannot_carry_and_adds_nothing_twice(tmp_path, out):
    source = realistic.write_run(tmp_path / "theirs") / METRICS_YAML
    said = perfscribe("export", source, "-o", out, "--format", "csv").stderr
    assert "cannot carry which test and which GPU UUID a sample belongs to" in said
    assert "complete already" in perfscribe("export", source, "-o", out, "--format", "csv").stdout
    assert (out / METRICS).read_bytes() == (tmp_path / "theirs" / METRICS).read_bytes()


def test_export_in_place_adds_the_other_format(out):
    realistic.write_run(out)
    (out / METRICS_YAML).unlink()
    perfscribe("export", out)
    entries = load_yaml(out / METRICS_YAML).values()
    assert [entry["test_description"] | entry["test_result"] for entry in entries] == metric_rows()
    assert [len(entry["monitor_data"]["gpu"]) for entry in entries] == [3, 0, 3, 0]


def test_a_torn_file_gives_its_whole_rows():
    path = write_csv(Path(METRICS), metric_rows(3))
    path.write_bytes(path.read_bytes()[:-900])
    assert "killed" in perfscribe("show", path).stderr
    assert values(path)[:2] == VALUES


def test_a_wider_header_further_down_hides_no_rows():
    narrow = write_csv(Path("a.csv"), [without(row, "hostname") for row in metric_rows()])
    narrow.write_bytes(narrow.read_bytes() + write_csv(Path("b.csv"), metric_rows()).read_bytes())
    assert values(narrow) == VALUES * 2


def test_a_directorys_files_of_other_names_are_all_read(out):
    for name, load in [("mon", 10), ("tue", 90)]:
        write_csv(f"{name}.csv", metric_rows())
        write_csv(f"{name}-gpu.csv", [sample(9000) | {"gpu_utilization__pct": load}])
    assert values(".") == VALUES * 2
    perfscribe("export", "mon-gpu.csv", "tue-gpu.csv", "-o", out)
    assert column(out / SAMPLES, "gpu_utilization__pct") == ["10", "90"]


def test_export_in_place_does_not_claim_a_file_that_was_there():
    perfscribe("export", write_csv("a.csv", metric_rows(1)))
    assert (
        "exists already" in perfscribe("export", write_csv("b.csv", metric_rows(2)), code=2).stderr
    )


@pytest.mark.parametrize(
    ("seconds", "counts"),
    [([3598, 3601, 4500, 4501], [[1], [2]]), ([900, 901], [[], []])],
)
def test_samples_go_to_tests_only_if_one_time_zone_fits(seconds, counts):
    spans = {"a": ["09:00:00", "09:00:09"], "b": ["09:15:00", "09:15:09"]}
    write_csv(
        RESULTS,
        [
            {
                "perf_case_name": name,
                "start_timestamp": f"2026-03-14 {start}",
                "end_timestamp": f"2026-03-14 {end}",
            }
            for name, (start, end) in spans.items()
        ],
    )
    write_csv(SAMPLES, [sample(second) for second in seconds])
    assert [
        [gpu["sample_count"] for gpu in test.get("gpu_usage", [])] for test in results(".")
    ] == counts


def test_a_point_between_semicolons_is_ambiguous_and_a_percent_is_a_threshold():
    row = {"perf_case_name": "t", "metric_type": "X", "perf_metric": "1.234", "threshold": "-10%"}
    assert (
        "thousands" in perfscribe("show", write_csv("a.csv", [row], delimiter=";"), code=2).stderr
    )
    assert metrics_of(*results(write_csv("a.csv", [row])))["X"]["threshold"] == 0.1


def test_rows_load_after_their_journal_is_deleted(out):
    for name in "ab":
        record(out, [result_line(name)])
    min(out.glob("journal/*")).unlink()
    record(out, [result_line("c")])
    assert [test["perf_case_name"] for test in results(out)] == ["a", "b", "c"]


@pytest.mark.parametrize("text", ["{}", "[]", '{"benchmarks": ['])
def test_a_file_without_an_entry_is_named(text):
    Path("out.json").write_text(text)
    assert "error: out.json" in perfscribe("show", "out.json", code=2).stderr
