//! Values as RABBIT's Python consumers know them.

use chrono::TimeDelta;
use indexmap::IndexMap;

use super::Timestamp;

/// Named values, in the order in which they were inserted.
pub type Map = IndexMap<String, Value>;

/// A number that remembers whether it is an integer: the files spell `50` and `50.0` differently.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Number {
    /// Written without a decimal point.
    Int(i64),
    /// Written with a decimal point or an exponent. May be NaN or infinite.
    Float(f64),
}

impl Number {
    /// The nearest `f64`.
    pub fn as_f64(self) -> f64 {
        match self {
            Self::Int(int) => int as f64,
            Self::Float(float) => float,
        }
    }
}

/// The content of a cell, or of a field that may hold anything.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// Unknown: an empty cell in CSV, `null` in YAML.
    #[default]
    Null,
    /// Python's `bool`.
    Bool(bool),
    /// Python's `int`.
    Int(i128),
    /// Python's `float`.
    Float(f64),
    /// Python's `str`.
    Text(String),
    /// Python's `datetime`.
    Timestamp(Timestamp),
    /// Python's `timedelta`, kept to the microsecond.
    Duration(TimeDelta),
    /// Python's `list`.
    List(Vec<Value>),
    /// Python's `dict`.
    Map(Map),
    /// A `dict` with keys that are not text.
    Pairs(Vec<(Value, Value)>),
}

impl Value {
    /// Whether the value is unknown.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The text, if the value is text.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The nearest `f64`, if the value is a number.
    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Self::Int(int) => Some(i64::try_from(*int).map_or(*int as f64, |small| small as f64)),
            Self::Float(float) => Some(*float),
            _ => None,
        }
    }

    /// A version or an id, which a file may spell as text or as a number.
    pub(crate) fn to_label(&self) -> Option<String> {
        match self {
            Self::Text(text) => Some(text.clone()).filter(|text| !text.is_empty()),
            Self::Int(int) => Some(int.to_string()),
            Self::Float(float) => Some(format!("{float:?}")),
            _ => None,
        }
    }

    /// Drops null or a number, which own no memory. The usual way is a call that is never inlined.
    #[inline(always)]
    pub(crate) fn discard_plain(self) {
        debug_assert!(matches!(self, Self::Null | Self::Int(_) | Self::Float(_)));
        std::mem::forget(self);
    }

    /// How many lists and maps lie inside one another.
    pub(crate) fn depth(&self) -> usize {
        let deepest = match self {
            Self::List(items) => items.iter().map(Self::depth).max(),
            Self::Map(map) => map.values().map(Self::depth).max(),
            Self::Pairs(pairs) => {
                pairs.iter().map(|(key, item)| key.depth().max(item.depth())).max()
            }
            _ => return 0,
        };
        1 + deepest.unwrap_or(0)
    }

    /// A `dict` of these pairs: a [`Map`] if every key is text.
    pub(crate) fn from_pairs(pairs: Vec<(Self, Self)>) -> Self {
        if pairs.iter().any(|(key, _)| key.as_str().is_none()) {
            return Self::Pairs(pairs);
        }
        let pair = |(key, value): (Self, Self)| Some((key.as_str()?.to_owned(), value));
        Self::Map(pairs.into_iter().filter_map(pair).collect())
    }
}

macro_rules! convert {
    ($($source:ty),+ => $target:ident, $build:expr) => {$(
        impl From<$source> for $target {
            fn from(value: $source) -> Self {
                $build(value.into())
            }
        }
    )+};
}

convert!(i32, i64, u32 => Number, Number::Int);
convert!(f32, f64 => Number, Number::Float);
convert!(u64 => Number, |int: u64| i64::try_from(int).map_or(Self::Float(int as f64), Self::Int));
convert!(usize => Number, |size: usize| Self::from(size as u64));
convert!(usize => Value, |size: usize| Self::from(size as u64));
convert!(bool => Value, Value::Bool);
convert!(i32, i64, u32, u64 => Value, Value::Int);
convert!(f32, f64 => Value, Value::Float);
convert!(&str, String => Value, Value::Text);
convert!(Timestamp => Value, Value::Timestamp);
convert!(TimeDelta => Value, Value::Duration);
convert!(Map => Value, Value::Map);

impl From<Number> for Value {
    #[inline]
    fn from(number: Number) -> Self {
        match number {
            Number::Int(int) => Self::Int(int.into()),
            Number::Float(float) => Self::Float(float),
        }
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}
