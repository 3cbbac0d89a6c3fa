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
        Value::List(items) if !items.is_empty() => write_nested(value, new_line(column, out), out),
        Value::Map(map) if !map.is_empty() => write_nested(value, new_line(column + 2, out), out),
        Value::Pairs(pairs) if !pairs.is_empty() => {
            write_nested(value, new_line(column + 2, out), out)
        }
        scalar => {
            out.push(b' ');
            write_scalar(scalar, out);
        }
    }
}

/// Moves the cursor to `column` of a new line, and returns that column.
fn new_line(column: usize, out: &mut Vec<u8>) -> usize {
    out.push(b'\n');
    indent(column, out);
    column
}

/// Writes a row as a mapping after the colon of a key at `column`.
pub(super) fn write_block(row: &[(&str, Value)], column: usize, out: &mut Vec<u8>) {
    if row.is_empty() {
        return out.extend_from_slice(b" {}\n");
    }
    write_row(row, new_line(column + 2, out), out);
}

/// Writes a row as a mapping whose first key goes where the cursor stands.
pub(super) fn write_row(row: &[(&str, Value)], column: usize, out: &mut Vec<u8>) {
    write_lines(row, column, out, |(key, value), out| {
        write_key(key, column, out);
        write_value(value, column, out);
    });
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

/// Writes the first item where the cursor stands, and indents the others to `column`.
fn write_lines<T>(
    items: impl IntoIterator<Item = T>,
    column: usize,
    out: &mut Vec<u8>,
    write: impl Fn(T, &mut Vec<u8>),
) {
    for (index, item) in items.into_iter().enumerate() {
        indent(if index > 0 { column } else { 0 }, out);
        write(item, out);
    }
}

/// Writes any value where the cursor stands, which is `column` characters into the line.
pub(super) fn write_nested(value: &Value, column: usize, out: &mut Vec<u8>) {
    match value {
        Value::Map(map) if !map.is_empty() => write_lines(map, column, out, |(key, value), out| {
            write_key(key, column, out);
            write_value(value, column, out);
        }),
        Value::Pairs(all) if !all.is_empty() => {
            write_lines(all, column, out, |(key, value), out| {
                write_any_key(key, column, out);
                write_value(value, column, out);
            })
        }
        Value::List(items) if !items.is_empty() => write_lines(items, column, out, |item, out| {
            out.extend_from_slice(b"- ");
            write_nested(item, column + 2, out);
        }),
        scalar => write_scalar(scalar, out),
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

/// Whether all of the text is printable ASCII. It does not stop early, so that it is vectorised.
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

/// Whether the text is a word that needs no quotes, as most keys are. One pass tells.
fn is_long_word(text: &[u8]) -> bool {
    let is_in_word = |so_far, byte: &u8| so_far & (b'<'..=b'~').contains(byte);
    text.len() > 5 && text[0].is_ascii_alphabetic() && text.iter().fold(true, is_in_word)
}

fn write_text(text: &str, out: &mut Vec<u8>) {
    if is_long_word(text.as_bytes()) {
        out.extend_from_slice(text.as_bytes());
    } else if !is_printable(text.as_bytes()) {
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
    } else if can_be_plain(text) {
        out.extend_from_slice(text.as_bytes());
    } else {
        out.push(b'\'');
        out.extend_from_slice(text.replace('\'', "''").as_bytes());
        out.push(b'\'');
    }
}

/// Numbers, dates and YAML's indicators all begin with something other than a letter.
fn can_be_plain(text: &str) -> bool {
    const KEYWORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '/')
        && !needs_quotes(text.as_bytes())
        && (text.len() > 5 || !KEYWORDS.iter().any(|keyword| keyword.eq_ignore_ascii_case(text)))
}

/// Writes list items that all have the same keys, which are formatted only once.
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
