//! The schemas of the JSON Lines files.

use std::borrow::Cow;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Value as Json, json};

use super::fields::{field_in_json, in_json};
use crate::journal::Event;
use crate::model::{
    FieldType, GpuProperties, GpuSample, HostProperties, HostUsage, Metric, PerfResult,
    SessionProperties, Value,
};

macro_rules! by_kind {
    ($($name:ident),+) => {$(
        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                in_json(Self::KIND).try_into().unwrap_or_default()
            }
        }
    )+};
}

by_kind!(GpuProperties, HostProperties, HostUsage, Metric, PerfResult, SessionProperties, Value);

pub(super) fn record() -> Json {
    let (mut session, mut result) = (in_json(SessionProperties::KIND), in_json(PerfResult::KIND));
    session["type"] = json!(["object", "null"]);
    result["type"] = json!(["object", "null"]);
    json!({
        "description": "A session, or a result with its samples. Python's bare NaN and Infinity are read too.",
        "type": "object",
        "anyOf": [{"required": ["session"]}, {"required": ["result"]}],
        "properties": {
            "session": session,
            "result": result,
            "gpu_uuid": {"description": "The UUID under which YAML lists the samples.", "type": ["string", "null"]},
            "gpu_samples": in_json(Vec::<GpuSample>::KIND),
        },
        "additionalProperties": false,
    })
}

pub(super) fn journal() -> Json {
    let generator = SchemaSettings::draft2020_12().into_generator();
    let mut schema = generator.into_root_schema_for::<Event>().to_value();
    let tests = |description| json!({"description": description, "type": "array", "items": {"type": "integer"}});
    let row = GpuSample::FIELDS.iter().map(field_in_json).chain([json!({"type": "object"})]);
    let samples = json!({
        "type": "object",
        "required": ["tests", "rows"],
        "properties": {
            "tests": tests("The tests that the samples belong to."),
            "thinned": tests("Those of them whose RABBIT files leave these samples out."),
            "rows": {
                "description": "Readings in the order of `sample_columns`, without nulls at the end.",
                "type": "array",
                "items": {"type": "array", "prefixItems": row.collect::<Json>(), "items": false},
            },
        },
    });
    if let Some(lines) = schema["oneOf"].as_array_mut() {
        lines.push(json!({"type": "object", "required": ["samples"], "properties": {"samples": samples}, "additionalProperties": false}));
    }
    if let Some(keywords) = schema.as_object_mut() {
        keywords.retain(|keyword, _| !["title", "description"].contains(&keyword.as_str()));
    }
    // Rust's examples are of no use to other readers.
    for definition in schema["$defs"].as_object_mut().into_iter().flat_map(|all| all.values_mut()) {
        if let Some(Json::String(text)) = definition.get_mut("description") {
            text.truncate(text.find("\n\n").unwrap_or(text.len()));
        }
    }
    schema
}
