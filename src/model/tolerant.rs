//! Reads records from a journal, to which a later release may have added fields and enum values.
//!
//! What this release does not know is kept, and written again in JSON. It adds no RABBIT column,
//! since the rows would then differ from those that the later release wrote.

use std::borrow::Cow;
use std::fmt;

use serde::de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};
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

/// Fills a record where it lies, since records are too large to be handed back cheaply.
pub(crate) struct RecordVisitor<'a, R>(pub(crate) &'a mut R);

impl<'de, R: Record> Visitor<'de> for RecordVisitor<'_, R> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let record = self.0;
        let mut seen = 0_u32;
        while let Some(Key(key)) = map.next_key()? {
            seen |= R::REQUIRED_KEYS.iter().position(|name| *name == key).map_or(0, |at| 1 << at);
            if OPEN_ENUMS.contains(&&*key) {
                record.set_or_keep(&key, map.next_value()?);
            } else {
                record.read_field(&key, &mut map)?;
            }
        }
        let absent = R::REQUIRED_KEYS.get(seen.trailing_ones() as usize);
        absent.map_or(Ok(()), |key| Err(A::Error::missing_field(key)))
    }
}

/// Adds the items of a list. Null has none.
pub(super) struct ListVisitor<'a, T>(pub(super) &'a mut Vec<T>);

impl<'de, T: FieldType> Visitor<'de> for ListVisitor<'_, T> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a sequence")
    }

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(NextItem(self.0))?.is_some() {}
        Ok(())
    }
}

struct NextItem<'a, T>(&'a mut Vec<T>);

impl<'de, T: FieldType> DeserializeSeed<'de> for NextItem<'_, T> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        T::read_onto(self.0, deserializer)
    }
}
