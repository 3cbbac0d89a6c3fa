"""Tables that other programs wrote give the values that those programs meant."""

import csv
import json
import uuid
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy
import pyarrow
import pyarrow.parquet
import pytest
from support import perfscribe

ROW = {"run_id": "r", "time": "2026-03-04T09:00:00", "name": "t", "metric": "m", "value": 1.0}
ID = uuid.UUID("01234567-89ab-cdef-0123-456789abcdef")
MACHINES = ["H100", "L40S 48/GB=é%", None]


def exported(*paths):
    return list(csv.DictReader(perfscribe("export", *paths, "--to", "csv").stdout.splitlines()))


def of_duckdb(column, expression):
    cells = {name: repr(cell) for name, cell in ROW.items()} | {column: expression}
    query = ", ".join(f'{cell} as "{name}"' for name, cell in cells.items())
    duckdb.sql(f"select {query}").write_parquet("t.parquet")
    return "t.parquet"


@pytest.mark.parametrize(
    ("column", "expression", "expected"),
    [
        ("value", "3000000000::uinteger", 3e9),
        ("value", "18446744073709551615::ubigint", 2.0**64),
        ("value", "-1.25::decimal(4, 2)", -1.25),
        ("value", "-0.1::decimal(38, 30)", -0.1),
        ("run_id", "18446744073709551615::ubigint", "18446744073709551615"),
        ("run_id", "12345678901234567890123::decimal(38, 0)", "12345678901234567890123"),
        ("run_id", f"'{ID}'::uuid", str(ID)),
        ("rank", "200::utinyint", "200"),
        ("busy", "true", "1"),
        ("busy", "false", ""),
        ("machine", "'H100'::enum('L40S', 'H100')", "H100"),
        ("time", "202603040900", "2026-03-04T09:00:00"),
        ("time", "'2026-03-04 10:00+01'::timestamptz", "2026-03-04T09:00:00"),
    ],
)
def test_the_types_of_duckdb(column, expression, expected):
    (row,) = exported(of_duckdb(column, expression))
    assert type(expected)(row[column].split(".000000")[0]) == expected


@pytest.mark.parametrize(
    ("column", "cells", "kind", "expected"),
    [
        ("value", [None, 2**32 - 1], pyarrow.uint32(), ["", "4294967295.0"]),
        ("value", [Decimal("-1.25"), None], pyarrow.decimal128(5, 2), ["-1.25", ""]),
        ("value", [Decimal("0.3")] * 2, pyarrow.decimal256(76, 60), ["0.3", "0.3"]),
        ("value", [numpy.float16(1.5), None], pyarrow.float16(), ["1.5", ""]),
        ("commit", [ID.bytes, None], pyarrow.uuid(), [str(ID), ""]),
        ("commit", [b"\xff\x01", b"\xfe\x01"], pyarrow.binary(2), ["ff01", "fe01"]),
        ("commit", [b"abc", None], pyarrow.binary(), ["abc", ""]),
        ("commit", [None, None], pyarrow.null(), ["", ""]),
    ],
)
def test_the_types_of_pyarrow(column, cells, kind, expected):
    columns = {name: [cell] * 2 for name, cell in ROW.items()} | {"run_id": ["a", "b"]}
    table = pyarrow.table(columns | {column: pyarrow.array(cells, kind)})
    pyarrow.parquet.write_table(table, "t.parquet")
    assert [row[column] for row in exported("t.parquet")] == expected


@pytest.mark.parametrize(
    ("column", "expression", "message"),
    [
        ("value", "[1, 2]", "its column value holds lists"),
        ("machine", "{'gpu': 'H100', 'count': 8}", "its column machine holds lists or structs"),
        ("value", "interval 3 second", "its column value holds intervals"),
        ("time", "'09:00'::time", "its column time holds times of day"),
        ("value", "true", 'row 1: its value "true" cannot be read'),
        ("time", "260304090000", 'row 1: its time "260304090000" cannot be read'),
    ],
)
def test_a_column_that_cannot_be_read_is_named(column, expression, message):
    assert message in perfscribe("show", of_duckdb(column, expression), code=2).stderr
    assert len(exported(of_duckdb("other", expression))) == 1


@pytest.mark.parametrize("writer", ["duckdb", "pyarrow", "csv"])
def test_partition_folders_give_their_columns(writer):
    table = pyarrow.Table.from_pylist([ROW | {"machine": machine} for machine in MACHINES])
    if writer == "pyarrow":
        pyarrow.parquet.write_to_dataset(table, "parts", ["machine", "name"])
    else:
        kind = "csv" if writer == "csv" else "parquet"
        duckdb.from_arrow(table).query(
            "t", f"copy t to 'parts' (format {kind}, partition_by (machine, name))"
        )
    expected = {(machine or "", "t") for machine in MACHINES}
    files = list(Path("parts").glob("*/*/*"))
    Path("parts/_SUCCESS").touch()
    for paths in [files] if writer == "csv" else [files, ["parts"]]:
        assert {(row["machine"], row["name"]) for row in exported(*paths)} == expected


@pytest.mark.parametrize("date", [1772614800, 1772614800000])
def test_a_date_in_seconds_or_milliseconds(date):
    run = {"commit": {"id": "a"}, "date": date, "benches": [{"name": "t", "value": 1}]}
    Path("data.js").write_text("window.BENCHMARK_DATA = " + json.dumps({"entries": {"s": [run]}}))
    asv = {"commit_hash": "a", "env_name": "e", "date": date, "results": {"time_t": 1}}
    Path("asv.json").write_text(json.dumps(asv))
    times = [row["time"][:19] for row in exported("data.js", "asv.json")]
    assert times == ["2026-03-04T09:00:00"] * 2
