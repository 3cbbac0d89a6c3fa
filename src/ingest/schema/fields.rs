//! What a field may hold, in JSON and in a RABBIT file.

use serde_json::{Value as Json, json};

use crate::formats::rabbit::KeyTable;
use crate::formats::rabbit::read::{Column, unit_of};
use crate::model::{Field, GpuProperties, Kind};

const NUMBER: &str = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|nan|-?inf";
const DURATION: &str = r"(-?\d+ days?, )?\d+:[0-5]\d:[0-5]\d(\.\d+)?";
const TIME: &str = r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?( ?(Z|[+-]\d\d(:?\d\d)?))?)?";

/// Adds the keys of `more` to `schema`.
pub(crate) fn merge(schema: &mut Json, more: Json) {
    if let (Json::Object(schema), Json::Object(more)) = (schema, more) {
        schema.extend(more);
    }
}

/// The description, unit and range of a field under the name of its column.
fn described(field: &Field, column: &str) -> Json {
    let mut schema = json!({"description": field.doc});
    let unit = unit_of(column);
    merge(&mut schema, unit.map_or(json!({}), |unit| json!({"x-unit": unit})));
    let range = match (column, unit, field.kind) {
        // NVML lets a fan run above the speed that it calls 100%.
        ("fan_speed__pct" | "process_num", ..) | (_, Some("MHz" | "W" | "s" | "ms" | "1/s"), _) => {
            json!({"minimum": 0})
        }
        (_, Some("%"), _) => json!({"minimum": 0, "maximum": 100}),
        // 32 is NVML's "unknown".
        ("perf_state", ..) => json!({"minimum": 0, "maximum": 32}),
        (.., Kind::Integer { min: 0, max }) => json!({"minimum": 0, "maximum": max}),
        _ => json!({}),
    };
    merge(&mut schema, range);
    schema
}

/// One of the words, or null.
fn one_of(words: &[&str]) -> Json {
    json!({"enum": words.iter().map(|word| json!(word)).chain([Json::Null]).collect::<Json>()})
}

/// A cell as PyYAML loads it, or as text from a CSV reader.
pub(super) fn cell(column: &Column) -> Json {
    let Some(field) = &column.field else { return json!({}) };
    let pattern = |text: &str| format!("^({text})?$");
    let mut schema = described(field, &column.name);
    let shape = match field.kind {
        Kind::Text => json!({"type": ["string", "null"]}),
        Kind::Integer { .. } => {
            json!({"type": ["integer", "string", "null"], "pattern": pattern(r"\d+(\.0*)?")})
        }
        Kind::Number => {
            let is_time = matches!(column.unit(), Some("s" | "ms"));
            let text = if is_time { &format!("{NUMBER}|{DURATION}") } else { NUMBER };
            json!({"type": ["number", "string", "null"], "pattern": pattern(text)})
        }
        // JSON Schema has no type for the datetime that a YAML loader makes.
        Kind::Time => {
            json!({"not": {"type": ["number", "boolean", "array", "object"]}, "pattern": pattern(TIME)})
        }
        Kind::Words(words) => one_of(&[words, &[""]].concat()),
        Kind::Map => {
            json!({"type": ["object", "string", "null"], "pattern": pattern(r"\{.*\}|OrderedDict\(.*\)")})
        }
        _ => json!({}),
    };
    merge(&mut schema, shape);
    if column.name == "gpu_properties" {
        let required = GpuProperties::REQUIRED;
        let fields = GpuProperties::FIELDS.iter().filter(|field| required.contains(&field.key));
        let properties = fields.map(|field| (field.key, json!({"description": field.doc})));
        schema["properties"] = properties.collect();
        schema["x-recommended"] = required.into();
    }
    schema
}

/// A value in the journal or in the input of `record`.
pub(super) fn in_json(kind: Kind) -> Json {
    match kind {
        Kind::Any => json!({}),
        Kind::Text => json!({"type": ["string", "null"]}),
        Kind::Flag => json!({"type": "boolean"}),
        Kind::Integer { .. } => {
            json!({"type": ["integer", "object", "null"], "required": ["$int"]})
        }
        Kind::Number => json!({"type": ["number", "object", "null"], "required": ["$float"]}),
        Kind::Time => json!({"type": ["string", "null"], "pattern": r"^\d{4}-?\d\d-?\d\d"}),
        Kind::Words(words) => one_of(words),
        Kind::Map => json!({"type": ["object", "null"]}),
        Kind::List(item) => json!({"type": ["array", "null"], "items": in_json(*item)}),
        Kind::Record { fields, required } => {
            let mut properties: Json =
                fields.iter().map(|field| (field.key, field_in_json(field))).collect();
            properties["extra"] =
                json!({"description": "Values of your own.", "type": ["object", "null"]});
            json!({"type": "object", "required": required, "properties": properties, "additionalProperties": false})
        }
    }
}

pub(super) fn field_in_json(field: &Field) -> Json {
    let renamed = KeyTable::test_result();
    let column = renamed.iter().find(|(source, _)| *source == field.key);
    let mut schema = described(field, column.map_or(field.key, |(_, column)| column));
    merge(&mut schema, in_json(field.kind));
    schema
}
