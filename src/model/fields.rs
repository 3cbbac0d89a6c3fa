//! Access to a record's fields by name, which key tables, `record` and the journal all need.

use std::path::PathBuf;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::tolerant::ListVisitor;
use super::{Kind, Map, Number, Timestamp, Tolerant, Value};
use crate::support::FieldError;

/// Deeper values would not fit within the JSON parser's own limit once they are in the journal.
pub(crate) const MAX_DEPTH: usize = 32;

/// Whether a key table reaches the field with this key.
///
/// Users may already have columns of their own under these names, which stay theirs.
#[inline]
pub(crate) fn can_be_column(key: &str) -> bool {
    !matches!(
        key,
        "parameters"
            | "ab_side"
            | "ab_round"
            | "host_usage"
            | "omissions"
            | "host_properties"
            | "environment"
            | "batch"
            | "shard"
            | "commit_depth"
            | "software"
            | "part_of"
    )
}

/// Anything that a key table can take a row from. Implement it to write your own types.
pub trait Fields {
    /// The value under a source key, or `None` if there is no such key.
    fn field(&self, key: &str) -> Option<Value>;
}

impl Fields for Map {
    fn field(&self, key: &str) -> Option<Value> {
        self.get(key).cloned()
    }
}

impl FieldError {
    pub(crate) fn mismatch(expected: &str, found: &Value) -> Self {
        let found = serde_json::to_string(found).unwrap_or_default();
        let shown: String = found.chars().take(60).collect();
        let cut = if shown.len() < found.len() { "..." } else { "" };
        Self::new(format!("expected {expected}, found {shown}{cut}"))
    }

    pub(crate) fn unknown(key: &str, known: &[&str]) -> Self {
        let advice = match nearest(key, known) {
            Some(name) => format!("did you mean `{name}`?"),
            None if known.contains(&"extra") => "fields of your own go in `extra`".to_owned(),
            None => format!("the fields are {}", known.join(", ")),
        };
        Self::new(format!("unknown field; {advice}")).within(key)
    }
}

/// The known name that `given` most likely stands for.
pub(crate) fn nearest<'a>(given: &str, known: &[&'a str]) -> Option<&'a str> {
    // Output keys that resemble another source key more than their own.
    const RENAMED: [(&str, &str); 3] =
        [("run_time__msec", "perf_time"), ("raw_result", "log_file"), ("name", "perf_case_name")];
    let given: String = given.to_lowercase().chars().take(100).collect();
    if let Some((_, source)) = RENAMED.iter().find(|(output, _)| *output == given)
        && known.contains(source)
    {
        return Some(source);
    }
    let score = |name: &&'a str| (strsim::jaro_winkler(&given, &name.to_lowercase()), *name);
    let close = known.iter().map(score).filter(|(score, _)| *score > 0.8);
    close.max_by(|left, right| left.0.total_cmp(&right.0)).map(|(_, name)| name)
}

/// Sees, and may change, the parts of a record that can hold a user's text.
pub(crate) trait TextVisitor {
    fn text(&mut self, text: &mut String);

    fn map(&mut self, map: &mut Map);

    fn value(&mut self, value: &mut Value);
}

/// A type that a field can have.
pub(crate) trait FieldType: Sized {
    const KIND: Kind;

    fn from_value(value: Value) -> Result<Self, FieldError>;

    fn to_value(&self) -> Value;

    /// The form for JSON, where a field's type is known and needs no tag. Null is left out.
    #[inline]
    fn to_json(&self) -> Value {
        self.to_value()
    }

    /// Converts the value of a record's field, where null leaves a map empty.
    #[inline]
    fn from_field(value: Value) -> Result<Self, FieldError> {
        Self::from_value(value)
    }

    /// The JSON form of a record's field, where an empty map is left out.
    #[inline]
    fn to_field(&self) -> Value {
        self.to_json()
    }

    #[inline]
    fn visit_texts(&mut self, _visitor: &mut impl TextVisitor) {}

    /// Whether it is a list that has items.
    fn has_items(&self) -> bool {
        false
    }

    /// Writes the form for JSON.
    fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_json().serialize(serializer)
    }

    /// Reads it from a journal, where a record may have fields that this release does not know.
    #[inline]
    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_value(Value::deserialize(deserializer)?).map_err(de::Error::custom)
    }

    /// The same for the next item of a list.
    #[inline]
    fn read_onto<'de, D: Deserializer<'de>>(
        list: &mut Vec<Self>,
        deserializer: D,
    ) -> Result<(), D::Error> {
        list.push(Self::read(deserializer)?);
        Ok(())
    }
}

/// A field that is written by [`FieldType::write`].
pub(crate) struct Streamed<'a, T>(pub(crate) &'a T);

impl<T: FieldType> Streamed<'_, T> {
    pub(crate) fn unless_list(field: &T) -> Option<Value> {
        (!field.has_items()).then(|| field.to_field())
    }
}

impl<T: FieldType> Serialize for Streamed<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.write(serializer)
    }
}

/// Implements [`FieldType`] for a type that converts into a [`Value`], given the way back.
macro_rules! field_type {
    ($type:ty, $kind:expr, $from_value:expr $(, visited_as: $visit:ident)?) => {
        impl FieldType for $type {
            const KIND: Kind = $kind;

            #[inline]
            fn from_value(value: Value) -> Result<Self, FieldError> {
                $from_value(value)
            }

            #[inline]
            fn to_value(&self) -> Value {
                self.clone().into()
            }

            $(fn visit_texts(&mut self, visitor: &mut impl TextVisitor) {
                visitor.$visit(self);
            })?
        }
    };
}

field_type!(Value, Kind::Any, |value: Value| match value.depth() {
    0..=MAX_DEPTH => Ok(value),
    _ => Err(FieldError::new(format!("nested more than {MAX_DEPTH} deep; flatten it"))),
}, visited_as: value);

impl FieldType for Map {
    const KIND: Kind = Kind::Map;

    fn from_value(value: Value) -> Result<Self, FieldError> {
        match Value::from_value(value)? {
            Value::Map(map) => Ok(map),
            other => Err(FieldError::mismatch("an object", &other)),
        }
    }

    fn to_value(&self) -> Value {
        self.clone().into()
    }

    fn from_field(value: Value) -> Result<Self, FieldError> {
        Option::from_value(value).map(Option::unwrap_or_default)
    }

    fn to_field(&self) -> Value {
        if self.is_empty() { Value::Null } else { self.to_value() }
    }

    #[inline]
    fn visit_texts(&mut self, visitor: &mut impl TextVisitor) {
        if !self.is_empty() {
            visitor.map(self);
        }
    }
}

field_type!(String, Kind::Text, |value| match value {
    Value::Text(text) => Ok(text),
    other => Err(FieldError::mismatch("text", &other)),
}, visited_as: text);

field_type!(bool, Kind::Flag, |value| match value {
    Value::Bool(flag) => Ok(flag),
    other => Err(FieldError::mismatch("true or false", &other)),
});

field_type!(Number, Kind::Number, |value: Value| {
    let number = match value {
        Value::Int(int) if let Ok(small) = i64::try_from(int) => Number::Int(small),
        Value::Int(_) => return i64::from_value(value).map(Number::Int),
        Value::Float(float) => Number::Float(float),
        other => return Err(FieldError::mismatch("a number", &other)),
    };
    value.discard_plain();
    Ok(number)
});

field_type!(f64, Kind::Number, |value| Number::from_value(value).map(Number::as_f64));
field_type!(i64, Kind::Integer { min: i64::MIN, max: i64::MAX as u64 }, integer);
field_type!(u32, Kind::Integer { min: 0, max: u32::MAX as u64 }, integer);
field_type!(u64, Kind::Integer { min: 0, max: u64::MAX }, integer);

#[inline]
fn integer<T: FieldType + TryFrom<i128>>(value: Value) -> Result<T, FieldError> {
    /// Up to here, a float holds every integer.
    const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    let int = match value {
        Value::Int(int) => Some(int),
        // pandas makes floats of a column of integers that has a gap.
        Value::Float(float) if float.fract() == 0.0 && float.abs() <= EXACT => Some(float as i128),
        _ => None,
    };
    let (Some(int), Kind::Integer { min, max }) = (int, T::KIND) else {
        return Err(FieldError::mismatch("an integer", &value));
    };
    value.discard_plain();
    T::try_from(int).map_err(|_| FieldError::new(format!("{int} is outside {min} to {max}")))
}

impl FieldType for PathBuf {
    const KIND: Kind = Kind::Text;

    fn from_value(value: Value) -> Result<Self, FieldError> {
        String::from_value(value).map(Into::into)
    }

    fn to_value(&self) -> Value {
        self.to_string_lossy().as_ref().into()
    }
}

impl FieldType for Timestamp {
    const KIND: Kind = Kind::Time;

    fn from_value(value: Value) -> Result<Self, FieldError> {
        match value {
            Value::Timestamp(time) => Ok(time),
            Value::Text(text) => text.parse(),
            other => Err(FieldError::mismatch("an ISO 8601 time in quotes", &other)),
        }
    }

    fn to_value(&self) -> Value {
        (*self).into()
    }

    fn to_json(&self) -> Value {
        self.to_iso().into()
    }
}

impl<T: FieldType> FieldType for Option<T> {
    const KIND: Kind = T::KIND;

    #[inline]
    fn from_value(value: Value) -> Result<Self, FieldError> {
        if !value.is_null() {
            return T::from_value(value).map(Some);
        }
        value.discard_plain();
        Ok(None)
    }

    #[inline]
    fn to_value(&self) -> Value {
        self.as_ref().map_or(Value::Null, T::to_value)
    }

    #[inline]
    fn to_json(&self) -> Value {
        self.as_ref().map_or(Value::Null, T::to_json)
    }

    #[inline]
    fn visit_texts(&mut self, visitor: &mut impl TextVisitor) {
        self.iter_mut().for_each(|inner| inner.visit_texts(visitor));
    }

    #[inline]
    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Option::deserialize(deserializer)?.map(|Tolerant(inner)| inner))
    }
}

impl<T: FieldType> FieldType for Box<T> {
    const KIND: Kind = T::KIND;

    fn from_value(value: Value) -> Result<Self, FieldError> {
        T::from_value(value).map(Self::new)
    }

    fn to_value(&self) -> Value {
        T::to_value(self)
    }

    fn visit_texts(&mut self, visitor: &mut impl TextVisitor) {
        T::visit_texts(self, visitor);
    }

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        T::read(deserializer).map(Self::new)
    }
}

impl<T: FieldType> FieldType for Vec<T> {
    const KIND: Kind = Kind::List(&T::KIND);

    fn from_value(value: Value) -> Result<Self, FieldError> {
        let items = match value {
            Value::Null => Vec::new(),
            Value::List(items) => items,
            other => return Err(FieldError::mismatch("a list", &other)),
        };
        // Collecting would give each result room for four metrics.
        let mut list = Vec::with_capacity(items.len());
        for (index, item) in items.into_iter().enumerate() {
            list.push(T::from_value(item).map_err(|error| error.within(&format!("[{index}]")))?);
        }
        Ok(list)
    }

    fn to_value(&self) -> Value {
        Value::List(self.iter().map(T::to_value).collect())
    }

    fn to_json(&self) -> Value {
        let items = self.iter().map(T::to_json);
        if self.is_empty() { Value::Null } else { Value::List(items.collect()) }
    }

    fn visit_texts(&mut self, visitor: &mut impl TextVisitor) {
        self.iter_mut().for_each(|item| item.visit_texts(visitor));
    }

    fn has_items(&self) -> bool {
        !self.is_empty()
    }

    fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter().map(Streamed))
    }

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut list = Vec::new();
        deserializer.deserialize_any(ListVisitor(&mut list))?;
        list.shrink_to_fit();
        Ok(list)
    }
}
