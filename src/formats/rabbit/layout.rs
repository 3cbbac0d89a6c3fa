//! The settings that decide what the RABBIT files hold, and the rows that follow from them.

use std::collections::HashSet;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::{KeyTable, python};
use crate::model::{FieldError, Fields, Map, PerfResult, SessionProperties, Value, can_be_column};
use crate::support::{Error, Result};

/// The longest cell that Python's `csv` module reads by default.
const PYTHON_FIELD_LIMIT: usize = 131_072;
/// Below this, `raw_result` has no room to name the full log.
const SMALLEST_RAW_RESULT_LIMIT: usize = 1024;
const USUAL_COLUMNS: usize = 27;

/// A kind of RABBIT file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "read", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Format {
    /// Comma-separated values, as Python's `csv` module writes them.
    Csv,
    /// YAML that PyYAML loads.
    Yaml,
}

impl Format {
    #[cfg(feature = "read")]
    pub(crate) fn of_extension(extension: &str) -> Option<Self> {
        match extension.to_lowercase().as_str() {
            "csv" | "tsv" => Some(Self::Csv),
            "yml" | "yaml" => Some(Self::Yaml),
            _ => None,
        }
    }
}

/// What the RABBIT files hold. The default is RABBIT's own layout, in both formats.
///
/// ```
/// use perfscribe::rabbit::{Format, KeyTable, Layout};
///
/// let mut layout = Layout::default();
/// layout.formats = vec![Format::Csv];
/// layout.gpu_monitoring = KeyTable::gpu_monitoring().with("memory_used__MB", "memory_used__MB");
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "read", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Layout {
    /// The formats that a session keeps current.
    #[serde(deserialize_with = "known_words")]
    pub formats: Vec<Format>,
    /// The keys that describe a test.
    pub test_description: KeyTable,
    /// The keys of a test's result. A result's `extra` values follow them.
    pub test_result: KeyTable,
    /// The keys of a GPU sample.
    pub gpu_monitoring: KeyTable,
    /// The keys of a session. Its `extra` values follow them.
    pub session: KeyTable,
    /// If set, the only source keys of a test that are written.
    pub include_keys: Option<Vec<String>>,
    /// Goes before the name of each metric's row, as `PREFIX/`.
    pub test_prefix: Option<String>,
    /// The most characters in `raw_result` and `command`: 131,072 by default, 1,024 at least, `None` for all.
    pub raw_result_limit: Option<usize>,
    /// Whether text that a spreadsheet would run gets a leading apostrophe in CSV.
    pub guard_formulas: bool,
}

/// Reads a list without the words that only a later release knows.
pub(crate) fn known_words<'de, D: serde::Deserializer<'de>, T: serde::de::DeserializeOwned>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    let words = Vec::<String>::deserialize(deserializer)?.into_iter();
    Ok(words.filter_map(|word| serde_json::from_value(word.into()).ok()).collect())
}

impl Default for Layout {
    fn default() -> Self {
        Self {
            formats: vec![Format::Csv, Format::Yaml],
            test_description: KeyTable::test_description(),
            test_result: KeyTable::test_result(),
            gpu_monitoring: KeyTable::gpu_monitoring(),
            session: KeyTable::session(),
            include_keys: None,
            test_prefix: None,
            raw_result_limit: Some(PYTHON_FIELD_LIMIT),
            guard_formulas: true,
        }
    }
}

impl Layout {
    /// The default, built once.
    pub(crate) fn standard() -> &'static Self {
        static STANDARD: LazyLock<Layout> = LazyLock::new(Layout::default);
        &STANDARD
    }

    pub(crate) fn check(&self) -> Result<()> {
        let tables: [Vec<&str>; 3] = [
            self.test_description.outputs().chain(self.test_result.outputs()).collect(),
            self.gpu_monitoring.outputs().collect(),
            self.session.outputs().collect(),
        ];
        for outputs in tables {
            let mut seen = HashSet::new();
            if let Some(twice) = outputs.into_iter().find(|output| !seen.insert(*output)) {
                return Err(Error::Usage(format!("two keys are written as `{twice}`; rename one")));
            }
        }
        if self.raw_result_limit.is_some_and(|limit| limit < SMALLEST_RAW_RESULT_LIMIT) {
            return Err(Error::Usage(format!(
                "the limit of raw_result must be at least {SMALLEST_RAW_RESULT_LIMIT} characters"
            )));
        }
        Ok(())
    }

    /// Refuses a result that has no name, or an `extra` value that would hide behind a field.
    pub(crate) fn check_result(&self, result: &PerfResult) -> Result<(), FieldError> {
        result.check_names()?;
        let tables = [&self.test_description, &self.test_result];
        check_extra(&result.extra, PerfResult::KEYS, &tables)
    }

    pub(crate) fn check_session(&self, session: &SessionProperties) -> Result<(), FieldError> {
        check_extra(&session.extra, SessionProperties::KEYS, &[&self.session])
    }

    fn includes(&self, source: &str) -> bool {
        self.include_keys.as_ref().is_none_or(|keys| keys.iter().any(|key| key == source))
    }

    /// The columns that every result has.
    pub(crate) fn result_columns(&self) -> impl Iterator<Item = &str> {
        let keys = self.test_description.iter().chain(self.test_result.iter());
        keys.filter(|(source, _)| self.includes(source)).map(|(_, output)| output)
    }

    /// The columns that a result's `extra` values add.
    pub(crate) fn extra_columns<'a>(
        &self,
        result: &'a PerfResult,
    ) -> impl Iterator<Item = &'a str> {
        result.extra.keys().map(String::as_str).filter(|key| {
            self.includes(key)
                && !self.test_description.has_source(key)
                && !self.test_result.has_source(key)
        })
    }

    /// A result's cells, and how many of the first are its description.
    pub(crate) fn result_row<'a>(&'a self, result: &'a PerfResult, raw: &str) -> (Row<'a>, usize) {
        let mut row = Vec::with_capacity(USUAL_COLUMNS + result.extra.len());
        let add = |row: &mut Row<'a>, (source, output): (&str, &'a str)| {
            let (_, cell) = row.push_mut((output, Value::Null));
            match (source, PerfResult::cell_filler(source)) {
                ("log_file", _) => *cell = raw.into(),
                ("command_str", _) => *cell = self.command(result),
                (_, Some(fill)) => fill(result, cell),
                (_, None) => *cell = result.field(source).unwrap_or_default(),
            }
            if matches!(cell, Value::Timestamp(_) | Value::Duration(_)) {
                *cell = time_as_text(std::mem::take(cell));
            }
        };
        let included = |table: &'a KeyTable| table.iter().filter(|(key, _)| self.includes(key));
        included(&self.test_description).for_each(|keys| add(&mut row, keys));
        let description_length = row.len();
        included(&self.test_result).for_each(|keys| add(&mut row, keys));
        self.extra_columns(result).for_each(|key| add(&mut row, (key, key)));
        (row, description_length)
    }

    /// The `command` cell, which has the limit of `raw_result`.
    pub(super) fn command(&self, result: &PerfResult) -> Value {
        const GAP: &str = " [... cut; the journal has the full command]";
        match (result.command_str.as_deref(), self.raw_result_limit) {
            (Some(command), Some(limit)) if command.chars().count() >= limit => {
                // One character is left for the apostrophe that guards a formula.
                let kept = command.chars().take(limit.saturating_sub(GAP.len() + 1));
                String::from_iter(kept.chain(GAP.chars())).into()
            }
            (command, _) => command.into(),
        }
    }

    pub(crate) fn session_row<'a>(&'a self, session: &'a SessionProperties) -> Row<'a> {
        let own = session.extra.keys().filter(|key| !self.session.has_source(key));
        self.session
            .iter()
            .chain(own.map(|key| (key.as_str(), key.as_str())))
            .map(|(source, output)| {
                (output, time_as_text(session.field(source).unwrap_or_default()))
            })
            .collect()
    }
}

/// Output keys with their values.
pub(crate) type Row<'a> = Vec<(&'a str, Value)>;

/// Results and sessions hold their times as text, in whole seconds. Samples do not.
pub(crate) fn time_as_text(value: Value) -> Value {
    match value {
        Value::Timestamp(time) => python::whole_seconds(time).into(),
        Value::Duration(span) => python::timedelta(span).into(),
        other => other,
    }
}

fn check_extra(extra: &Map, fields: &[&str], tables: &[&KeyTable]) -> Result<(), FieldError> {
    let is_taken = |key: &&String| {
        let mut keys = tables.iter().flat_map(|table| table.iter());
        (fields.contains(&key.as_str()) && can_be_column(key))
            || keys.any(|(source, output)| output == *key && source != *key)
    };
    let Some(key) = extra.keys().find(is_taken) else { return Ok(()) };
    let error = FieldError::new("a built-in field has this name; set that, or rename yours");
    Err(error.within(key).within("extra"))
}
