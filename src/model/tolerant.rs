//! Reads records from a journal, to which a later release may have added fields and enum values.
//!
//! What this release does not know is kept, and written again in JSON. It adds no RABBIT column,
//! since the rows would then differ from those that the later release wrote.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::{FieldType, Value};

/// The enum fields to which a later release may add values.
pub(crate) const OPEN_ENUMS: [&str; 4] = ["outcome", "energy_method", "clock_lock", "incomplete"];

/// A field that is read by [`FieldType::read`].
pub(crate) struct Tolerant<T>(pub(crate) T);

impl<'de, T: FieldType> Deserialize<'de> for Tolerant<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        T::read(deserializer).map(Self)
    }
}

/// A struct that `record!` declares.
pub(crate) trait Record: Default {
    const REQUIRED_KEYS: &[&str];

    fn read_field<'de, A: MapAccess<'de>>(
        &mut self,
        key: &str,
        map: &mut A,
    ) -> Result<(), A::Error>;

    /// Sets a field, or keeps the value as unknown if this release has no field that takes it.
    fn set_or_keep(&mut self, key: &str, value: Value);
}

#[derive(Deserialize)]
#[serde(transparent)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

pub(crate) struct RecordVisitor<R>(pub(crate) PhantomData<R>);

impl<'de, R: Record> Visitor<'de> for RecordVisitor<R> {
    type Value = R;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<R, A::Error> {
        let (mut record, mut seen) = (R::default(), 0_u32);
        while let Some(Key(key)) = map.next_key()? {
            seen |= R::REQUIRED_KEYS.iter().position(|name| *name == key).map_or(0, |at| 1 << at);
            if OPEN_ENUMS.contains(&&*key) {
                record.set_or_keep(&key, map.next_value()?);
            } else {
                record.read_field(&key, &mut map)?;
            }
        }
        let absent = R::REQUIRED_KEYS.get(seen.trailing_ones() as usize);
        absent.map_or(Ok(record), |key| Err(A::Error::missing_field(key)))
    }
}
