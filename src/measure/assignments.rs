//! `FIELD=VALUE`, for a field of a result or of its session.

use std::str::FromStr;

use crate::model::{FieldError, PerfResult, SessionProperties, Value, nearest};
use crate::session::SessionBuilder;
use crate::support::{Error, Result};

#[derive(Debug, Clone)]
pub(crate) struct Assignment {
    of_session: bool,
    key: String,
    value: Value,
}

impl FromStr for Assignment {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let form = || Error::Usage("write FIELD=VALUE, such as network_name=llama".to_owned());
        let (key, text) = text.split_once('=').ok_or_else(form)?;
        let (of_session, key) = match key.strip_prefix("session.") {
            Some(key) => (true, key),
            None if key.starts_with("software.") => (true, key),
            None => (key != "extra" && SessionProperties::KEYS.contains(&key), key),
        };
        let known = [PerfResult::KEYS, SessionProperties::KEYS].concat();
        if !known.contains(&key) && !key.starts_with("extra.") && !key.starts_with("software.") {
            let advice = match nearest(key, &known) {
                Some(name) => format!("did you mean `{name}`?"),
                None => format!("a column of your own is extra.{key}"),
            };
            return Err(FieldError::new(format!("unknown field; {advice}")).within(key).into());
        }
        let accepts = |value: &Value| match of_session {
            true => SessionProperties::default().assign(key, value.clone()),
            false => PerfResult::default().set(key, value.clone()),
        };
        // Text stays text where the field takes it: a version such as 12.10 is no number.
        let (plain, parsed) = (Value::from(text), serde_json::from_str::<Value>(text).ok());
        let is_exact = |value: &Value| serde_json::to_string(value).is_ok_and(|json| json == text);
        let is_own = key.starts_with("extra.");
        let parsed = parsed.filter(|parsed| accepts(&plain).is_err() || is_own && is_exact(parsed));
        let value = parsed.unwrap_or(plain);
        accepts(&value)?;
        Ok(Self { of_session, key: key.to_owned(), value })
    }
}

pub(crate) fn apply(
    assignments: &[Assignment],
    mut session: SessionBuilder,
    result: &mut PerfResult,
) -> Result<SessionBuilder> {
    for Assignment { of_session, key, value } in assignments.iter().cloned() {
        if of_session { session = session.set(key, value) } else { result.set(&key, value)? }
    }
    Ok(session)
}
