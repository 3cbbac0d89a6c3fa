//! Masks a journal as it is copied. Earlier releases stored secrets in it, and in its logs' names.

use std::borrow::Cow;

use indexmap::IndexMap;

use super::logs::name_in_stem;
use crate::model::{FieldType, Map, PerfResult, Value};
use crate::secrets::{self, MaskedNames};

/// How the names of logs and attachments begin in the source, and how in the copy.
#[derive(Default)]
pub(super) struct Renames(IndexMap<String, String>);

impl Renames {
    pub(super) fn file_name(&self, name: &str) -> String {
        let renamed = |(start, rest)| Some(format!("{}-{rest}", self.0.get(start)?));
        name.split_once('-').and_then(renamed).unwrap_or_else(|| name.to_owned())
    }

    /// Renames the second part of a path such as `logs/NAME.log`.
    fn path(&self, path: &str) -> String {
        match path.split_once('/') {
            Some((folder, rest)) => format!("{folder}/{}", self.file_name(rest)),
            None => path.to_owned(),
        }
    }
}

/// Masks the lines of one journal.
pub(super) struct JournalMasker<'a> {
    names: MaskedNames,
    renames: &'a mut Renames,
}

impl<'a> JournalMasker<'a> {
    pub(super) fn new(renames: &'a mut Renames) -> Self {
        Self { names: MaskedNames::default(), renames }
    }

    /// A line without a secret stays as it is, and so does one that cannot be read.
    pub(super) fn mask(&mut self, line: &mut Vec<u8>) {
        if line.starts_with(br#"{"samples""#) || !line.ends_with(b"\n") {
            return;
        }
        if let Some(mut masked) = str::from_utf8(line).ok().and_then(|text| self.masked(text)) {
            // A recovered test finds its samples by their place in the file.
            masked.resize(masked.len().max(line.len() - 1), b' ');
            masked.push(b'\n');
            *line = masked;
        }
    }

    fn masked(&mut self, line: &str) -> Option<Vec<u8>> {
        if let Cow::Borrowed(_) = secrets::known().mask(line) {
            return None;
        }
        let Value::Map(original) = serde_json::from_str(line).ok()? else { return None };
        let mut events = original.clone();
        for (kind, event) in &mut events {
            match (kind.as_str(), event) {
                ("start" | "finish", Value::Map(fields)) => self.mask_test(fields)?,
                ("session" | "set" | "metric", event) => secrets::known().mask_record(event),
                _ => {}
            }
        }
        if events == original { None } else { serde_json::to_vec(&events).ok() }
    }

    fn mask_test(&mut self, fields: &mut Map) -> Option<()> {
        let original = PerfResult::read(serde_json::to_value(fields.get("result")?).ok()?).ok()?;
        let mut result = original.clone();
        self.names.mask_stored(&mut result);
        if result.perf_case_name != original.perf_case_name {
            let [old, new] = [&original, &result].map(|it| name_in_stem(&it.perf_case_name));
            self.renames.0.entry(old).or_insert(new);
        }
        let log = original.log_file.as_ref().map(|log| log.to_string_lossy().into_owned());
        result.log_file = log.as_ref().map(|log| self.renames.path(log).into());
        result.attachments.iter_mut().for_each(|path| *path = self.renames.path(path));
        if result != original {
            fields["result"] = serde_json::from_str(&serde_json::to_string(&result).ok()?).ok()?;
        }
        if let Some(Value::Text(stem)) = fields.get_mut("log") {
            *stem = self.renames.file_name(stem);
        }
        if let Some(Value::Text(raw_result)) = fields.get_mut("raw_result") {
            // An excerpt names the whole log.
            if let Some(log) = &log {
                *raw_result = raw_result.replace(log, &self.renames.path(log));
            }
            *raw_result = secrets::known().mask(raw_result).into_owned();
        }
        Some(())
    }
}
