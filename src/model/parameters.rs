//! A result's parameters as text, and back.

use super::{Map, Value};

/// Such as `n=100,mode=fast`. `None` without parameters.
pub(crate) fn label(parameters: &Map) -> Option<String> {
    let setting = |(name, value): (&String, &Value)| match value {
        Value::Text(text) => format!("{name}={text}"),
        Value::Int(int) => format!("{name}={int}"),
        Value::Float(float) => format!("{name}={float:?}"),
        other => format!("{name}={}", serde_json::to_string(other).unwrap_or_default()),
    };
    (!parameters.is_empty()).then(|| Vec::from_iter(parameters.iter().map(setting)).join(","))
}

/// A value from a source that has only text. It is a number or a bool if it is spelled exactly as
/// JSON spells one, so `007` and the version `1.10` stay text.
#[cfg(feature = "read")]
pub(crate) fn typed(text: &str) -> Value {
    let is_exact = |value: &Value| {
        matches!(value, Value::Bool(_) | Value::Int(_) | Value::Float(_))
            && serde_json::to_string(value).is_ok_and(|json| json == text)
    };
    serde_json::from_str(text).ok().filter(is_exact).unwrap_or_else(|| text.into())
}

/// The cell of the table's `parameters` column: a JSON object, or `None` without parameters.
#[cfg(feature = "compare")]
pub(crate) fn to_cell(parameters: &Map) -> Option<String> {
    (!parameters.is_empty()).then(|| serde_json::to_string(&Value::Map(parameters.clone())).ok())?
}

/// The parameters in such a cell. Other people's tables may have any text there, which gives none.
#[cfg(feature = "compare")]
pub(crate) fn from_cell(cell: Option<&str>) -> Map {
    let parse = |cell| super::FieldType::from_value(serde_json::from_str(cell).ok()?).ok();
    cell.and_then(parse).unwrap_or_default()
}
