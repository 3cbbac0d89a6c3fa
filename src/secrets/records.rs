//! Masks every text of a result, a session or a value.

use std::borrow::Cow;
use std::sync::Arc;

use super::known::{Search, Source};
use super::names::Secrecy;
use super::scan::{is_name_byte, scheme_length};
use super::{MASK, Secrets};
use crate::model::{FieldType, Map, PerfResult, TextVisitor, Value};
use crate::support::quoted;

struct Masker<'a> {
    secrets: &'a Secrets,
    search: Arc<Search>,
}

impl Secrets {
    /// Masks any record, field or value.
    pub(crate) fn mask_record(&self, record: &mut impl FieldType) {
        self.visit_twice_if_needed(|masker| record.visit_texts(masker));
    }

    /// Masks the value of a field or a column with this name.
    pub(crate) fn mask_entry(&self, key: &str, value: &mut Value) {
        self.visit_twice_if_needed(|masker| masker.entry(key, value));
    }

    /// A text may hold a value that only a later one shows to be secret.
    fn visit_twice_if_needed(&self, mut visit: impl FnMut(&mut Masker)) {
        let version = self.version();
        visit(&mut Masker { secrets: self, search: self.search() });
        if self.version() != version {
            visit(&mut Masker { secrets: self, search: self.search() });
        }
    }

    /// Masks a result, so that its name is the same whatever its secrets were.
    pub(crate) fn mask_result(&self, result: &mut PerfResult) {
        let stated = result.parameters.values().filter_map(Value::as_str);
        for text in stated.chain(result.command_str.as_deref()) {
            self.learn_from_text(text.as_bytes(), Source::Record);
        }
        // These lead to files.
        let attachments = std::mem::take(&mut result.attachments);
        self.mask_record(result);
        result.attachments = attachments;
        unquote_masks(&mut result.perf_case_name);
        result.command_str.iter_mut().for_each(unquote_masks);
    }

    /// Masks a table's cells as [`mask_result`](Self::mask_result) would have.
    #[cfg(feature = "compare")]
    pub(crate) fn mask_test(&self, name: &mut String, parameters: Option<&mut String>) {
        if let Some(parameters) = parameters
            && let Cow::Owned(masked) = self.mask(parameters)
        {
            self.learn_from_text(parameters.as_bytes(), Source::Record);
            *parameters = masked;
        }
        self.mask_name(name);
    }

    /// A test's name as [`mask_result`](Self::mask_result) leaves it.
    pub(crate) fn mask_name(&self, name: &mut String) {
        if let Cow::Owned(masked) = self.mask(name) {
            *name = masked;
            unquote_masks(name);
        }
    }
}

impl Masker<'_> {
    fn entry(&mut self, key: &str, value: &mut Value) {
        if matches!(value, Value::Text(_) | Value::Int(_) | Value::List(_)) {
            let secrecy = self.search.scanner.names.secrecy(key.as_bytes(), false);
            if secrecy != Secrecy::None {
                self.named_value(key.as_bytes(), secrecy, value);
            }
        }
        self.value(value);
    }

    fn named_value(&mut self, name: &[u8], secrecy: Secrecy, value: &mut Value) {
        let text = match value {
            Value::Text(text) => text.clone(),
            Value::Int(number) => number.to_string(),
            Value::List(items) => {
                return items.iter_mut().for_each(|item| self.named_value(name, secrecy, item));
            }
            _ => return,
        };
        let (scheme, secret) = text.split_at(scheme_length(name, text.as_bytes()));
        if secrecy.covers(name, secret.as_bytes()) {
            self.secrets.learn([secret.as_bytes()], Source::Record);
            self.search = self.secrets.search();
            *value = format!("{scheme}{MASK}").into();
        }
    }

    /// A list may be a command's words.
    fn list(&mut self, items: &mut [Value]) {
        let option = |item: &Value| {
            let is_option =
                |word: &&str| word.starts_with('-') && word.bytes().all(|byte| is_name_byte(&byte));
            item.as_str().filter(is_option).map(str::to_owned)
        };
        let mut option_before: Option<String> = None;
        for item in items {
            let own = option(item);
            match option_before.filter(|_| own.is_none()) {
                Some(name) => self.entry(&name, item),
                None => self.value(item),
            }
            option_before = own;
        }
    }
}

impl TextVisitor for Masker<'_> {
    fn text(&mut self, text: &mut String) {
        if let Cow::Owned(masked) = self.secrets.mask_with(&mut self.search, text) {
            *text = masked;
        }
    }

    fn map(&mut self, map: &mut Map) {
        let mut has_secret_key = false;
        for (key, value) in map.iter_mut() {
            self.entry(key, value);
            has_secret_key |=
                matches!(self.secrets.mask_with(&mut self.search, key), Cow::Owned(_));
        }
        if has_secret_key {
            // The key of a test in YAML is its name. Two that become one both stay.
            for (mut key, value) in std::mem::take(map) {
                self.secrets.mask_name(&mut key);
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

/// Drops the quotes around a command's word that needed them only for its secret.
fn unquote_masks(line: &mut String) {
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
