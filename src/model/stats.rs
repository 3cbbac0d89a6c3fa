//! The statistics of a metric's samples that are kept beside its value.

use std::fmt;
use std::str::FromStr;

use super::{FieldError, FieldType, Kind, Value};

/// A statistic of a metric's samples. As text it is `mean`, or a percentile such as `p99.9`.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Stat {
    /// The arithmetic mean.
    Mean,
    /// From 0 to 100, interpolated as NumPy does by default.
    Percentile(f64),
}

impl Stat {
    pub(super) fn is_possible(&self) -> bool {
        match self {
            Self::Mean => true,
            Self::Percentile(percent) => (0.0..=100.0).contains(percent),
        }
    }
}

impl fmt::Display for Stat {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Mean => formatter.write_str("mean"),
            Self::Percentile(percent) => write!(formatter, "p{percent}"),
        }
    }
}

impl FromStr for Stat {
    type Err = FieldError;

    fn from_str(text: &str) -> Result<Self, FieldError> {
        if text == "mean" {
            return Ok(Self::Mean);
        }
        let percent = text.strip_prefix('p').and_then(|number| number.parse().ok());
        percent.map(Self::Percentile).filter(Self::is_possible).ok_or_else(|| {
            FieldError::new(format!("{text:?} is no statistic; write mean, or one from p0 to p100"))
        })
    }
}

/// Unlike a `Vec`, it is written when it is empty, since that is a choice too.
impl FieldType for Box<[Stat]> {
    const KIND: Kind = <Vec<String>>::KIND;

    fn from_value(value: Value) -> Result<Self, FieldError> {
        <Vec<String>>::from_value(value)?.iter().map(|text| text.parse()).collect()
    }

    fn to_value(&self) -> Value {
        Value::List(self.iter().map(|stat| stat.to_string().into()).collect())
    }
}
