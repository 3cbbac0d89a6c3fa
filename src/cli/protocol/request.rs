//! One request's arguments, and its reply.

use crate::model::{FieldError, FieldType, Map, Value};
use crate::support::Result;

pub(super) struct Request(pub(super) Map);

impl Request {
    pub(super) fn new(line: Value) -> Result<Self> {
        match line {
            Value::Map(map) => Ok(Self(map)),
            other => Err(FieldError::mismatch("an object with `op`", &other).into()),
        }
    }

    /// An argument that is absent is null, which only an `Option` or a list takes.
    pub(super) fn take<T: FieldType>(&mut self, key: &str) -> Result<T> {
        Ok(T::from_value(self.0.swap_remove(key).unwrap_or_default())
            .map_err(|error| error.within(key))?)
    }
}

pub(super) fn reply<const N: usize>(pairs: [(&str, Value); N]) -> Result<Map> {
    Ok(pairs.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
}
