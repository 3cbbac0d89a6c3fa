//! Masks every text of a result, a session or a value.

use std::borrow::Cow;
use std::sync::Arc;

use super::known::{SHORTEST_KNOWN, Scope, Search, Source, with_masks};
use super::looks::is_plain;
use super::names::{Secrecy, takes_several};
use super::spellings::{SPELLINGS, spellings};
use super::syntax::{is_name_byte, scheme_length};
use super::{MASK, Secrets};
use crate::model::{FieldType, Map, PerfResult, TextVisitor, Value};
use crate::support::quoted;

/// Each of a record's own secrets costs a search of all its texts.
const MOST_OWN: usize = 64;

/// Masks one record.
struct Masker<'a> {
    secrets: &'a Secrets,
    search: Arc<Search>,
    scope: Scope,
    /// What the texts that are visited now count as.
    source: Source,
    /// The secrets that the record itself states, which apply to all of it in any scope.
    own: Vec<Vec<u8>>,
}

impl Secrets {
    fn masker(&self, scope: Scope) -> Masker<'_> {
        let search = self.search();
        Masker { secrets: self, search, scope, source: Source::Prose, own: Vec::new() }
    }

    /// Masks any record, field or value.
    pub(crate) fn mask_record(&self, record: &mut impl FieldType) {
        self.masker(Scope::NewRecord).visit(|masker| record.visit_texts(masker));
    }

    /// Masks records of which a later one may show a secret of an earlier one.
    pub(crate) fn mask_records(&self, records: &mut [impl FieldType]) {
        let version = self.version();
        records.iter_mut().for_each(|record| self.mask_record(record));
        if self.version() != version {
            records.iter_mut().for_each(|record| self.mask_record(record));
        }
    }

    /// Masks the value of a field or a column with this name.
    pub(crate) fn mask_entry(&self, key: &str, value: &mut Value) {
        self.masker(Scope::NewRecord).visit(|masker| masker.entry(key, value));
    }

    /// Masks a result that is being recorded, so that its name is the same whatever its secrets were.
    pub(crate) fn mask_new_result(&self, result: &mut PerfResult) {
        self.masker(Scope::NewRecord).result(result);
    }

    /// Masks a result that was read from a file. Of the known values, only generated ones apply.
    pub(crate) fn mask_result(&self, result: &mut PerfResult) {
        self.masker(Scope::StoredRecord).result(result);
    }

    /// Masks a table's cells as [`mask_result`](Self::mask_result) would have.
    #[cfg(feature = "compare")]
    pub(crate) fn mask_test(&self, name: &mut String, parameters: Option<&mut String>) {
        let mut masker = self.masker(Scope::StoredRecord);
        if let Some(json) = parameters
            && let Cow::Owned(masked) = masker.masked(json)
        {
            *json = match serde_json::from_str(json) {
                Ok(Value::Map(mut parameters)) => {
                    masker = self.masker(Scope::StoredRecord);
                    masker.parameters(&mut parameters, name, None);
                    serde_json::to_string(&parameters).unwrap_or(masked)
                }
                _ => masked,
            };
        }
        masker.name(name);
    }

    /// A test's name as [`mask_result`](Self::mask_result) leaves it.
    #[cfg(feature = "compare")]
    pub(crate) fn mask_name(&self, name: &mut String) {
        self.mask_test(name, None);
    }
}

impl Masker<'_> {
    /// A text may hold a value that only a later one shows to be secret.
    fn visit(&mut self, mut visit: impl FnMut(&mut Self)) {
        let own_before = self.own.len();
        visit(self);
        if self.own.len() > own_before {
            visit(self);
        }
    }

    fn result(&mut self, result: &mut PerfResult) {
        self.source = Source::Record;
        if let Some(command) = &result.command_str {
            self.masked(command);
        }
        let PerfResult { parameters, perf_case_name, command_str, .. } = result;
        self.parameters(parameters, perf_case_name, command_str.as_mut());
        self.source = Source::Prose;

        // These lead to files.
        let attachments = std::mem::take(&mut result.attachments);
        self.visit(|masker| result.visit_texts(masker));
        result.attachments = attachments;
        unquote_masks(&mut result.perf_case_name);
        result.command_str.iter_mut().for_each(unquote_masks);
        if let Some(reason) = &mut result.reason
            && let Cow::Owned(masked) = self.secrets.mask(reason)
        {
            *reason = masked;
        }
    }

    /// Masks the parameters, and each where the name or the command repeats it.
    ///
    /// Only a parameter tells where a secret ends in `test[SECRET-tp1]`, or that a short one is there.
    fn parameters(
        &mut self,
        parameters: &mut Map,
        name: &mut String,
        command: Option<&mut String>,
    ) {
        let originals: Vec<Option<String>> = parameters.values().map(text_of).collect();
        self.visit(|masker| masker.map(parameters));
        let mut changes = Vec::new();
        for (original, value) in originals.into_iter().zip(parameters.values_mut()) {
            let Some(original) = original else { continue };
            if self.own.iter().any(|own| own == original.as_bytes()) {
                *value = MASK.into();
            }
            if let Some(masked) = value.as_str().filter(|masked| *masked != original) {
                changes.extend(SPELLINGS.map(|spell| (spell(&original), spell(masked))));
            }
        }
        let from = name.find('[').unwrap_or(0);
        for (original, masked) in &changes {
            replace_items(name, from, original, masked);
        }
        if let Some(command) = command {
            for (original, masked) in &changes {
                replace_items(command, 0, original, masked);
            }
        }
    }

    fn name(&mut self, name: &mut String) {
        if let Cow::Owned(masked) = self.masked(name) {
            // It may repeat its secret where no name stands before that.
            *name = self.masked(&masked).into_owned();
        }
        unquote_masks(name);
    }

    fn masked<'t>(&mut self, text: &'t str) -> Cow<'t, str> {
        if text.len() < SHORTEST_KNOWN {
            return Cow::Borrowed(text);
        }
        let bytes = text.as_bytes();
        let mut places = Vec::new();
        for found in self.search.scanner.scan(bytes).secrets {
            self.learn(&bytes[found.at.clone()], self.source, found.is_certain);
            places.push(found.at);
        }
        for own in self.own.iter().filter(|own| own.len() >= SHORTEST_KNOWN && !is_plain(own)) {
            places.extend(memchr::memmem::find_iter(bytes, own).map(|at| at..at + own.len()));
        }
        with_masks(text, &self.search.with_known_values(bytes, places, self.scope))
    }

    fn learn(&mut self, secret: &[u8], source: Source, is_certain: bool) {
        if self.own.len() < MOST_OWN && !self.own.iter().any(|own| own == secret) {
            self.own.extend(spellings(secret));
        }
        self.secrets.learn(secret, source, is_certain);
    }

    fn entry(&mut self, key: &str, value: &mut Value) {
        self.named_value(key, Secrecy::Always, value);
        self.value(value);
    }

    /// Masks a value if its name makes it a secret. The name counts for `most` at most.
    fn named_value(&mut self, name: &str, most: Secrecy, value: &mut Value) {
        if let Value::List(items) = value {
            return items.iter_mut().for_each(|item| self.named_value(name, most, item));
        }
        if !matches!(value, Value::Text(_) | Value::Int(_)) {
            return;
        }
        let secrecy = self.search.scanner.names.secrecy(name.as_bytes(), false).min(most);
        if secrecy == Secrecy::None {
            return;
        }
        let text = text_of(value).unwrap_or_default();
        let (scheme, secret) = text.split_at(scheme_length(name.as_bytes(), text.as_bytes()));
        if secrecy.covers(name.as_bytes(), secret.as_bytes()) {
            self.learn(secret.as_bytes(), Source::Record, secrecy.is_certain());
            *value = format!("{scheme}{MASK}").into();
        }
    }

    /// A list may be a command's words, or a name and its value.
    fn list(&mut self, items: &mut [Value]) {
        let as_name = |item: &Value| {
            let is_name = |word: &&str| word.bytes().all(|byte| is_name_byte(&byte));
            item.as_str().filter(is_name).map(str::to_owned)
        };
        let mut name_before: Option<(String, Secrecy)> = None;
        for item in items {
            let own_name = as_name(item);
            if let Some(option) = own_name.as_ref().filter(|name| name.starts_with('-')) {
                name_before = Some((option.clone(), Secrecy::Always));
            } else {
                if let Some((name, most)) = &name_before {
                    self.named_value(name, *most, item);
                }
                let option = name_before.map(|(name, _)| name);
                let next_name = option.filter(|name| takes_several(name.as_bytes())).or(own_name);
                name_before = next_name.map(|name| (name, Secrecy::IfGenerated));
            }
            self.value(item);
        }
    }
}

impl TextVisitor for Masker<'_> {
    fn text(&mut self, text: &mut String) {
        if let Cow::Owned(masked) = self.masked(text) {
            *text = masked;
        }
    }

    fn map(&mut self, map: &mut Map) {
        // As in `{"name": "HF_TOKEN", "value": …}`.
        if let Some(Value::Text(_)) = map.get("value")
            && let Some(name) = map.get("name").or(map.get("key")).and_then(text_of)
        {
            self.named_value(&name, Secrecy::Always, &mut map["value"]);
        }
        let mut has_secret_key = false;
        for (key, value) in map.iter_mut() {
            self.entry(key, value);
            has_secret_key |= matches!(self.masked(key), Cow::Owned(_));
        }
        if has_secret_key {
            // The key of a test in YAML is its name. Two that become one both stay.
            for (mut key, value) in std::mem::take(map) {
                self.name(&mut key);
                let numbered = (2..).map(|number| format!("{key}#{number}"));
                let free =
                    std::iter::once(key.clone()).chain(numbered).find(|key| !map.contains_key(key));
                map.insert(free.expect("the numbers do not end"), value);
            }
        }
    }

    fn value(&mut self, value: &mut Value) {
        match value {
            Value::Text(text) => self.text(text),
            Value::Map(map) => self.map(map),
            Value::List(items) => self.list(items),
            Value::Pairs(pairs) => {
                for (key, value) in pairs {
                    self.entry(key.as_str().unwrap_or_default(), value);
                    self.value(key);
                }
            }
            _ => {}
        }
    }
}

fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::Text(text) => Some(text.clone()),
        Value::Int(number) => Some(number.to_string()),
        _ => None,
    }
}

/// Replaces a text wherever it is a whole item of a test's id or a whole word of a command.
fn replace_items(line: &mut String, mut from: usize, item: &str, replacement: &str) {
    while let Some(start) = line[from..].find(item).map(|at| from + at) {
        let end = start + item.len();
        let is_whole = (start == 0 || line[..start].ends_with(['[', '-', '=', ',', ' ', '\'']))
            && (end == line.len() || line[end..].starts_with([']', '-', ',', ' ', '\'']));
        from = end;
        if is_whole {
            line.replace_range(start..end, replacement);
            from = start + replacement.len();
        }
    }
}

/// Drops the quotes around a command's word that needed them only for its secret.
fn unquote_masks(line: &mut String) {
    if !line.contains('\'') {
        return;
    }
    let mut from = 0;
    while let Some(at) = line[from..].find(MASK).map(|at| from + at) {
        from = at + MASK.len();
        let (Some(open), Some(length)) = (line[..at].rfind('\''), line[at..].find('\'')) else {
            continue;
        };
        let (before, word, after) =
            (&line[..open], &line[open + 1..at + length], &line[at + length + 1..]);
        let is_word = before.ends_with([' ', '['])
            && (after.is_empty() || after.starts_with([' ', ']', ',']));
        if is_word && quoted(word) == word {
            from = open + word.len();
            *line = format!("{before}{word}{after}");
        }
    }
}
