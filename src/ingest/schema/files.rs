//! The schemas of the RABBIT files.

use serde_json::{Value as Json, json};

use super::fields::{cell, merge};
use crate::formats::rabbit::read::{Column, Table};

/// The columns of a metric's row that the 17- and 18-column layouts, and the one before them, lack.
const LATER_COLUMNS: [&str; 5] =
    ["device_subtype", "hostname", "perf_case_name", "original_test_name", "perf_metric"];

/// One row. `x-recommended` lists the columns whose absence is a warning.
pub(super) fn row(table: Table) -> Json {
    let columns = table.columns();
    let standard = columns.iter().filter(|column| column.is_standard).map(|column| &*column.name);
    let mut schema = json!({"type": "object", "properties": properties(columns.iter())});
    let presence = match table {
        Table::Samples => json!({"required": standard.collect::<Json>()}),
        Table::Results | Table::Sessions => json!({"x-recommended": standard.collect::<Json>()}),
        Table::Metrics | Table::Baseline => {
            json!({
                "required": ["perf_metric"],
                "anyOf": [{"required": ["perf_case_name"]}, {"required": ["turtle_case_name"]}],
                "x-recommended": standard.filter(|name| !LATER_COLUMNS.contains(name)).collect::<Json>(),
            })
        }
    };
    merge(&mut schema, presence);
    schema
}

fn properties<'a>(columns: impl Iterator<Item = &'a Column>) -> Json {
    columns.map(|column| (&*column.name, cell(column))).collect()
}

pub(super) fn rows(table: Table) -> Json {
    let mut schema = json!({
        "description": "The list of a file's rows, or one row: an object by column name. A cell may be text as a \
                        CSV reader gives it, but ranges apply only to numbers. Other columns may be added.",
    });
    merge(&mut schema, row(table));
    schema["type"] = json!(["array", "object"]);
    schema["items"] = json!({"type": "object", "$ref": "#"});
    schema
}

pub(super) fn rows_by_name() -> Json {
    json!({"description": "Each test's row under its name.", "type": "object", "additionalProperties": row(Table::Results)})
}

pub(super) fn entries(table: Table) -> Json {
    let section = |describes: bool| {
        let columns =
            table.columns().iter().filter(|column| table.describes(&column.name) == describes);
        json!({"type": "object", "properties": properties(columns)})
    };
    let mut result = section(false);
    if let Json::Object(mut whole) = row(table) {
        whole.retain(|keyword, _| ["required", "anyOf"].contains(&keyword.as_str()));
        merge(&mut result, whole.into());
    }
    let samples = json!({"type": ["array", "null"], "items": {"$ref": "#/$defs/sample"}});
    let gpu = json!({
        "description": "The samples, as one list or as a list under each GPU's UUID.",
        "type": ["array", "object", "null"],
        "items": {"$ref": "#/$defs/sample"},
        "additionalProperties": samples,
    });
    json!({
        "description": "An entry under each name. A name that comes again ends in #2, #3 and so on.",
        "type": "object",
        "additionalProperties": {
            "type": "object",
            "required": ["test_result"],
            "properties": {
                "monitor_data": {"type": "object", "properties": {"cpu": {"type": "array"}, "os": {"type": "array"}, "gpu": gpu}},
                "test_description": section(true),
                "test_result": result,
            },
        },
        "$defs": {"sample": row(Table::Samples)},
    })
}
