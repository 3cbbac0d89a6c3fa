"""The published schemas, judged by Python's jsonschema."""

import json

import pytest
import realistic
from jsonschema import Draft202012Validator
from realistic import metric_rows, sample, write_csv
from support import (
    FIXTURES,
    METRICS,
    METRICS_YAML,
    RESULTS,
    RESULTS_YAML,
    ROOT,
    SAMPLES,
    SESSION_YAML,
    SESSIONS,
    journal_text,
    load_yaml,
    perfscribe,
    record,
    rows,
)

PUBLISHED = {path.name.split(".")[0]: path for path in sorted(ROOT.glob("schemas/*.schema.json"))}


def validator(name):
    return Draft202012Validator(json.loads(perfscribe("schema", name).stdout))


def test_the_published_schemas_are_the_generated_ones():
    names = [line.split()[0] for line in perfscribe("schema").stdout.splitlines()]
    assert sorted(names) == list(PUBLISHED)
    for name, path in PUBLISHED.items():
        assert perfscribe("schema", name).stdout == path.read_text(), "run scripts/schemas"
        Draft202012Validator.check_schema(json.loads(path.read_text()))


def test_our_files_are_accepted(out, sim):
    example = [json.loads(line) for line in (ROOT / "examples/results.jsonl").open()]
    record(out, example)
    perfscribe(
        "run", "-o", out, "--repeat", "2", "--set", "extra.batch=3", "--", "sleep", "0.2", env=sim
    )
    perfscribe("run", "-o", out, "--", "false", env=sim, code=1)
    lines = validator("journal")
    for folder in [out, FIXTURES / "journal-v1"]:
        for name in [RESULTS, SAMPLES, SESSIONS, METRICS]:
            validator(name).validate(rows(folder / name))
        for name in [RESULTS_YAML, METRICS_YAML, SESSION_YAML]:
            validator(name).validate(load_yaml(folder / name))
        for line in journal_text(folder).splitlines():
            lines.validate(json.loads(line))
    for line in example:
        validator("record").validate(line)


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("record", {"result": {}}),
        ("record", {"result": {"perf_case_name": "t", "perf_tim": 1}}),
        ("record", {"result": {"perf_case_name": "t", "metrics": [{"name": "m", "value": "x"}]}}),
        ("journal", {"samples": {"tests": [1]}}),
    ],
)
def test_wrong_lines_are_rejected(name, line):
    assert not validator(name).is_valid(line)


@pytest.mark.parametrize(
    "cell", [None, -1, 0, 32, 33, 100, 100.5, 1e12, "fast", "2026-03-14 09:00:00"]
)
@pytest.mark.parametrize(
    ("name", "row"),
    [
        (SAMPLES, sample(0) | {"timestamp": "2026-03-14"}),
        (METRICS, metric_rows()[0]),
        (SESSIONS, realistic.SESSION),
    ],
)
def test_validate_faults_the_same_columns_as_jsonschema(name, row, cell):
    """Row N has the cell in column N."""
    table = [row | {key: cell} for key in row]
    report = perfscribe("validate", "--json", write_csv(name, table), code=None).stdout
    ours = {
        finding["column"]
        for finding in json.loads(report)["findings"]
        if finding["severity"] == "error" and "before the start" not in finding["expected"]
    }
    schema = validator(name)
    # CSV has no types: a cell is a number where its column can hold one.
    takes_numbers = {
        key
        for key, rule in schema.schema["properties"].items()
        if {"number", "integer"} & set(rule.get("type", []))
    }
    typed = [
        row | {key: cell if key in takes_numbers or cell is None else str(cell)} for key in row
    ]
    assert ours == {error.path[1] for error in schema.iter_errors(typed)}
