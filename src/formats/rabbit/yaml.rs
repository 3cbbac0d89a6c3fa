//! A YAML emitter that quotes whatever YAML 1.1 or 1.2 would read as another type.
//!
//! It writes no anchors and folds no lines, so separately written blocks always join up.

use super::python;
use crate::model::Value;

/// PyYAML gives keys from this length the explicit `? key` form.
const LONG_KEY: usize = 123;

pub(super) fn indent(width: usize, out: &mut Vec<u8>) {
    out.resize(out.len() + width, b' ');
}

/// Writes `key:` where the cursor stands, which is `column` characters into the line.
pub(crate) fn write_key(key: &str, column: usize, out: &mut Vec<u8>) {
    let start = out.len();
    write_text(key, out);
    if out.len() - start >= LONG_KEY {
        out.splice(start..start, *b"? ");
        out.push(b'\n');
        indent(column, out);
    }
    out.push(b':');
}

/// Writes what follows the colon of a key at `column`.
#[inline]
pub(super) fn write_value(value: &Value, column: usize, out: &mut Vec<u8>) {
    match value {
        Value::Map(map) if !map.is_empty() => {
            write_block(map.iter().map(|(key, value)| (key.as_str(), value)), column, out);
        }
        Value::Pairs(pairs) if !pairs.is_empty() => {
            out.push(b'\n');
            indent(column + 2, out);
            write_any_pairs(pairs, column + 2, out);
        }
        Value::List(items) if !items.is_empty() => {
            out.push(b'\n');
            indent(column, out);
            write_items(items, column, out);
        }
        scalar => {
            out.push(b' ');
            write_scalar(scalar, out);
        }
    }
}

/// Writes a mapping after the colon of a key at `column`.
pub(super) fn write_block<'a>(
    pairs: impl ExactSizeIterator<Item = (&'a str, &'a Value)>,
    column: usize,
    out: &mut Vec<u8>,
) {
    if pairs.len() == 0 {
        return out.extend_from_slice(b" {}\n");
    }
    out.push(b'\n');
    indent(column + 2, out);
    write_pairs(pairs, column + 2, out);
}

/// Writes a mapping whose first key goes where the cursor stands.
pub(super) fn write_pairs<'a>(
    pairs: impl Iterator<Item = (&'a str, &'a Value)>,
    column: usize,
    out: &mut Vec<u8>,
) {
    for (index, (key, value)) in pairs.enumerate() {
        if index > 0 {
            indent(column, out);
        }
        write_key(key, column, out);
        write_value(value, column, out);
    }
}

/// Writes `key:` for a key of any type. PyYAML cannot load a collection as a key, so it is text.
pub(super) fn write_any_key(key: &Value, column: usize, out: &mut Vec<u8>) {
    if matches!(key, Value::Text(_) | Value::List(_) | Value::Map(_) | Value::Pairs(_)) {
        return write_key(&python::cell_text(key), column, out);
    }
    write_scalar(key, out);
    out.pop();
    out.push(b':');
}

fn write_any_pairs(pairs: &[(Value, Value)], column: usize, out: &mut Vec<u8>) {
    for (index, (key, value)) in pairs.iter().enumerate() {
        indent(if index > 0 { column } else { 0 }, out);
        write_any_key(key, column, out);
        write_value(value, column, out);
    }
}

pub(super) fn write_items(items: &[Value], column: usize, out: &mut Vec<u8>) {
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            indent(column, out);
        }
        out.extend_from_slice(b"- ");
        match item {
            Value::Map(map) if !map.is_empty() => {
                write_pairs(map.iter().map(|(key, value)| (key.as_str(), value)), column + 2, out);
            }
            Value::Pairs(pairs) if !pairs.is_empty() => write_any_pairs(pairs, column + 2, out),
            Value::List(inner) if !inner.is_empty() => write_items(inner, column + 2, out),
            scalar => write_scalar(scalar, out),
        }
    }
}

#[inline]
fn write_scalar(value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::Null => out.extend_from_slice(b"null"),
        Value::Bool(flag) => out.extend_from_slice(if *flag { b"true" } else { b"false" }),
        Value::Int(int) => python::write_int(*int, out),
        Value::Float(float) => write_float(*float, out),
        Value::Text(text) => write_text(text, out),
        Value::Timestamp(time) => time.write_iso(b' ', out),
        Value::Duration(span) => write_text(&python::timedelta(*span), out),
        Value::List(_) => out.extend_from_slice(b"[]"),
        Value::Map(_) | Value::Pairs(_) => out.extend_from_slice(b"{}"),
    }
    out.push(b'\n');
}

fn write_float(float: f64, out: &mut Vec<u8>) {
    let start = out.len();
    python::write_float(float, out);
    if !float.is_finite() {
        out.insert(out.len() - 3, b'.');
    } else if let Some(at) = out[start..].iter().position(|byte| matches!(byte, b'.' | b'e'))
        && out[start + at] == b'e'
    {
        // YAML 1.1 takes `1e+16` for text.
        out.splice(start + at..start + at, *b".0");
    }
}

/// Whether all of the text is printable ASCII. Without an early end, it takes many bytes at a step.
pub(super) fn is_printable(text: &[u8]) -> bool {
    text.iter().fold(true, |so_far, byte| so_far & matches!(byte, b' '..=b'~'))
}

/// Whether `: ` or ` #` would end the text, or its last character be lost, without quotes.
pub(super) fn needs_quotes(text: &[u8]) -> bool {
    let pairs = text.iter().zip(text.iter().skip(1));
    matches!(text.last(), Some(b' ' | b':'))
        || pairs.fold(false, |so_far, (first, second)| {
            so_far | ((*first == b':') & (*second == b' ')) | ((*first == b' ') & (*second == b'#'))
        })
}

fn write_text(text: &str, out: &mut Vec<u8>) {
    if !is_printable(text.as_bytes()) {
        // Escapes keep the file ASCII, so that it loads under any locale.
        out.push(b'"');
        for character in text.chars() {
            match character {
                '"' | '\\' => out.extend_from_slice(&[b'\\', character as u8]),
                ' '..='~' => out.push(character as u8),
                _ => python::write_escape(character, out),
            }
        }
        out.push(b'"');
    } else if can_stand_bare(text) {
        out.extend_from_slice(text.as_bytes());
    } else {
        out.push(b'\'');
        out.extend_from_slice(text.replace('\'', "''").as_bytes());
        out.push(b'\'');
    }
}

/// Numbers, dates and YAML's indicators all begin with something other than a letter.
fn can_stand_bare(text: &str) -> bool {
    const KEYWORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '/')
        && !needs_quotes(text.as_bytes())
        && (text.len() > 5 || !KEYWORDS.iter().any(|keyword| keyword.eq_ignore_ascii_case(text)))
}

/// Writes list items that all have the same keys, which are spelled only once.
pub(super) struct ItemWriter {
    openings: Vec<Vec<u8>>,
    column: usize,
}

impl ItemWriter {
    /// For a list whose dashes stand at `column`.
    pub(super) fn new<'a>(keys: impl Iterator<Item = &'a str>, column: usize) -> Self {
        let opening = |(index, key)| {
            let mut opening = vec![b' '; column];
            opening.extend_from_slice(if index == 0 { b"- " } else { b"  " });
            write_key(key, column + 2, &mut opening);
            opening
        };
        Self { openings: keys.enumerate().map(opening).collect(), column }
    }

    pub(super) fn write(&self, values: &[Value], out: &mut Vec<u8>) {
        if self.openings.is_empty() {
            indent(self.column, out);
            out.extend_from_slice(b"- {}\n");
        }
        for (opening, value) in self.openings.iter().zip(values) {
            out.extend_from_slice(opening);
            write_value(value, self.column + 2, out);
        }
    }
}
