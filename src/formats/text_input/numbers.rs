//! Numbers as programs and spreadsheets write them.

use super::Readings;
use crate::model::Value;

/// Marks that group thousands. U+FFFD stands for one of the others in a file that is not UTF-8.
const GROUP_MARKS: [char; 7] =
    [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '\u{2019}', '\u{fffd}'];

/// Parses up to nine digits.
#[inline]
pub(crate) fn small_integer(bytes: &[u8]) -> Option<u32> {
    let digit =
        |sum: u32, byte: &u8| byte.is_ascii_digit().then(|| sum * 10 + u32::from(byte - b'0'));
    matches!(bytes.len(), 1..=9).then(|| bytes.iter().try_fold(0, digit))?
}

/// Parses a number as Python writes it.
#[inline]
pub(crate) fn plain_number(bytes: &[u8]) -> Option<Value> {
    if let Some(small) = small_integer(bytes) {
        return Some(small.into());
    }
    let float = fast_float2::parse(bytes).ok()?;
    if bytes.contains(&b'.') {
        return Some(Value::Float(float));
    }
    Some(str::from_utf8(bytes).ok()?.parse().map_or(Value::Float(float), Value::Int))
}

/// What a text means with a decimal point, and with a decimal comma.
pub(crate) fn number_readings(text: &str) -> Readings<Value> {
    [('.', ','), (',', '.')].map(|(decimal, grouping)| reading(text.trim(), decimal, grouping))
}

fn reading(text: &str, decimal: char, grouping: char) -> Option<Value> {
    let (sign, text) = match text.strip_prefix(['-', '\u{2212}']) {
        Some(rest) => ("-", rest),
        None => ("", text),
    };
    let (whole, rest) = text.split_at(text.find([decimal, 'e', 'E']).unwrap_or(text.len()));
    let mut groups = whole.split(|mark| mark == grouping || GROUP_MARKS.contains(&mark));
    let first = groups.next()?;
    let mut plain = format!("{sign}{first}");
    for group in groups {
        if group.len() != 3 || !matches!(first.len(), 1..=3) || first.starts_with('0') {
            return None;
        }
        plain += group;
    }
    if rest.contains(grouping) {
        return None;
    }
    plain.extend(rest.chars().map(|mark| if mark == decimal { '.' } else { mark }));
    plain_number(plain.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_convention_has_its_own_reading() {
        for (text, point, comma) in [
            ("1,234.5", Some(1234.5), None),
            ("1.234,5", None, Some(1234.5)),
            ("\u{2212}1\u{a0}234,5", None, Some(-1234.5)),
            ("1,234", Some(1234.0), Some(1.234)),
            ("0,125", None, Some(0.125)),
            ("1.234.567", None, Some(1_234_567.0)),
            ("2,5E+02", None, Some(250.0)),
            (" 12 ", Some(12.0), Some(12.0)),
            ("1,2,3", None, None),
            ("--1", None, None),
            ("about 5", None, None),
        ] {
            let readings = number_readings(text).map(|reading| reading?.as_f64());
            assert_eq!(readings, [point, comma], "{text}");
        }
    }
}
