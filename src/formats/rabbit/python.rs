//! Values as Python 3.11's `str()` and `repr()` write them.

use std::io::Write;

use chrono::{Datelike, TimeDelta, Timelike};
use unicode_general_category::{GeneralCategory, get_general_category};

use crate::model::{Timestamp, Value};

/// `str(value)`, but nothing for null: a CSV cell.
#[inline]
pub(super) fn write_str(value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::Null => {}
        Value::Int(int) => write_int(*int, out),
        Value::Text(text) => out.extend_from_slice(text.as_bytes()),
        Value::Timestamp(time) => time.write_iso(b' ', out),
        Value::Duration(span) => out.extend_from_slice(timedelta(*span).as_bytes()),
        other => write_repr(other, out),
    }
}

/// The text of a value's CSV cell, before any quoting.
pub(crate) fn cell_text(value: &Value) -> String {
    let mut text = Vec::new();
    write_str(value, &mut text);
    String::from_utf8_lossy(&text).into_owned()
}

pub(super) fn write_repr(value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::Null => out.extend_from_slice(b"None"),
        Value::Bool(flag) => out.extend_from_slice(if *flag { b"True" } else { b"False" }),
        Value::Int(int) => write_int(*int, out),
        Value::Float(float) => write_float(*float, out),
        Value::Text(text) => write_text_repr(text, out),
        Value::Timestamp(time) => out.extend_from_slice(datetime_repr(*time).as_bytes()),
        Value::Duration(span) => out.extend_from_slice(timedelta_repr(*span).as_bytes()),
        Value::List(items) => write_joined(*b"[]", items, out, write_repr),
        Value::Map(map) => write_joined(*b"{}", map, out, |(key, value), out| {
            write_text_repr(key, out);
            out.extend_from_slice(b": ");
            write_repr(value, out);
        }),
        Value::Pairs(pairs) => write_joined(*b"{}", pairs, out, |(key, value), out| {
            write_repr(key, out);
            out.extend_from_slice(b": ");
            write_repr(value, out);
        }),
    }
}

/// `repr(OrderedDict(pairs))`, which is a list of pairs until Python 3.12.
pub(crate) fn ordered_dict(pairs: &[(Value, Value)]) -> String {
    let mut out = b"OrderedDict(".to_vec();
    write_joined(*b"[]", pairs, &mut out, |(key, value), out| {
        write_joined(*b"()", [key, value], out, write_repr);
    });
    out.push(b')');
    String::from_utf8_lossy(&out).into_owned()
}

fn write_joined<T>(
    [open, close]: [u8; 2],
    items: impl IntoIterator<Item = T>,
    out: &mut Vec<u8>,
    write: impl Fn(T, &mut Vec<u8>),
) {
    out.push(open);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.extend_from_slice(b", ");
        }
        write(item, out);
    }
    out.push(close);
}

#[inline]
pub(super) fn write_int(int: i128, out: &mut Vec<u8>) {
    let mut digits = itoa::Buffer::new();
    let text = match u32::try_from(int) {
        Ok(small) => digits.format(small),
        Err(_) => digits.format(int),
    };
    out.extend_from_slice(text.as_bytes());
}

/// The shortest digits that read back, with an exponent below 1e-4 and from 1e16.
pub(crate) fn write_float(float: f64, out: &mut Vec<u8>) {
    if !float.is_finite() {
        return out.extend_from_slice(float.to_string().to_lowercase().as_bytes());
    }
    let mut buffer = zmij::Buffer::new();
    let text = buffer.format_finite(float);
    if float == 0.0 || (1e-4..1e16).contains(&float.abs()) {
        return out.extend_from_slice(text.as_bytes());
    }
    // zmij keeps a fixed point down to 1e-5, one power further than Python does.
    let _ = match (text.split_once('e'), text.split_once("0.0000")) {
        (Some((mantissa, exponent)), _) => {
            write!(out, "{mantissa}e{:+03}", exponent.parse::<i32>().unwrap_or(0))
        }
        (None, Some((sign, digits))) if digits.len() == 1 => write!(out, "{sign}{digits}e-05"),
        (None, Some((sign, digits))) => write!(out, "{sign}{}.{}e-05", &digits[..1], &digits[1..]),
        (None, None) => out.write_all(text.as_bytes()),
    };
}

fn is_printable(character: char) -> bool {
    use GeneralCategory::*;
    if character.is_ascii() {
        return matches!(character, ' '..='~');
    }
    !matches!(
        get_general_category(character),
        Control
            | Format
            | Surrogate
            | PrivateUse
            | Unassigned
            | LineSeparator
            | ParagraphSeparator
            | SpaceSeparator
    )
}

/// The most characters that `repr()` makes of one.
pub(super) fn escaped_width(character: char) -> usize {
    match character {
        '\\' | '\'' | '\n' | '\r' | '\t' => 2,
        _ if is_printable(character) => 1,
        '\0'..='\u{ff}' => 4,
        '\u{100}'..='\u{ffff}' => 6,
        _ => 10,
    }
}

/// An escape by code point, which is the same in YAML and in Python.
pub(super) fn write_escape(character: char, out: &mut Vec<u8>) {
    let _ = match (character, u32::from(character)) {
        ('\n', _) => out.write_all(b"\\n"),
        ('\r', _) => out.write_all(b"\\r"),
        ('\t', _) => out.write_all(b"\\t"),
        (_, code @ ..=0xff) => write!(out, "\\x{code:02x}"),
        (_, code @ ..=0xffff) => write!(out, "\\u{code:04x}"),
        (_, code) => write!(out, "\\U{code:08x}"),
    };
}

fn write_text_repr(text: &str, out: &mut Vec<u8>) {
    let quote = if text.contains('\'') && !text.contains('"') { b'"' } else { b'\'' };
    out.push(quote);
    for character in text.chars() {
        if character == '\\' || character == char::from(quote) {
            out.extend_from_slice(&[b'\\', character as u8]);
        } else if is_printable(character) {
            out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        } else {
            write_escape(character, out);
        }
    }
    out.push(quote);
}

/// `strftime("%Y-%m-%d %H:%M:%S %z")`, trimmed.
pub(super) fn whole_seconds(time: Timestamp) -> String {
    let mut iso = Vec::with_capacity(32);
    time.write_iso(b' ', &mut iso);
    let mut text = String::from_utf8_lossy(&iso[..19]).trim_start_matches('0').to_owned();
    if let Some(offset) = time.offset_minutes() {
        let (sign, minutes) = (if offset < 0 { '-' } else { '+' }, offset.abs());
        text += &format!(" {sign}{:02}{:02}", minutes / 60, minutes % 60);
    }
    text
}

/// Days, seconds and microseconds, of which only the days may be negative.
fn timedelta_parts(span: TimeDelta) -> [i128; 3] {
    const DAY: i128 = 86_400_000_000;
    let micros = i128::from(span.num_seconds()) * 1_000_000 + i128::from(span.subsec_micros());
    let within_day = micros.rem_euclid(DAY);
    [micros.div_euclid(DAY), within_day / 1_000_000, within_day % 1_000_000]
}

/// `str(timedelta)`.
pub(super) fn timedelta(span: TimeDelta) -> String {
    let [days, seconds, micros] = timedelta_parts(span);
    let days = match days {
        0 => String::new(),
        1 | -1 => format!("{days} day, "),
        _ => format!("{days} days, "),
    };
    let fraction = if micros == 0 { String::new() } else { format!(".{micros:06}") };
    format!("{days}{}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

fn timedelta_repr(span: TimeDelta) -> String {
    let parts = ["days", "seconds", "microseconds"].into_iter().zip(timedelta_parts(span));
    let named: Vec<_> =
        parts.filter(|part| part.1 != 0).map(|(name, count)| format!("{name}={count}")).collect();
    format!("datetime.timedelta({})", if named.is_empty() { "0".into() } else { named.join(", ") })
}

fn datetime_repr(time: Timestamp) -> String {
    let clock = time.naive();
    let (year, micros) = (clock.year() as u32, clock.nanosecond() / 1000);
    let parts =
        [year, clock.month(), clock.day(), clock.hour(), clock.minute(), clock.second(), micros];
    let shown = parts.iter().rposition(|part| *part != 0).unwrap_or(0).max(4);
    let arguments: Vec<_> = parts[..=shown].iter().map(u32::to_string).collect();
    let zone = match time.offset_minutes() {
        None => String::new(),
        Some(0) => ", tzinfo=datetime.timezone.utc".to_owned(),
        Some(minutes) => {
            let offset = timedelta_repr(TimeDelta::minutes(minutes.into()));
            format!(", tzinfo=datetime.timezone({offset})")
        }
    };
    format!("datetime.datetime({}{zone})", arguments.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_change_notation_where_python_does() {
        for (float, spelled) in [
            (250.0, "250.0"),
            (-0.0, "-0.0"),
            (1e-4, "0.0001"),
            (1e-5, "1e-05"),
            (-9.25e-5, "-9.25e-05"),
            (5e-324, "5e-324"),
            (9_999_999_999_999_998.0, "9999999999999998.0"),
            (1e16, "1e+16"),
            (f64::NEG_INFINITY, "-inf"),
            (f64::NAN, "nan"),
        ] {
            let mut out = Vec::new();
            write_float(float, &mut out);
            assert_eq!(String::from_utf8(out).unwrap(), spelled);
        }
    }

    #[test]
    fn only_the_days_of_a_timedelta_are_negative() {
        assert_eq!(timedelta(TimeDelta::seconds(5 - 86_400)), "-1 day, 0:00:05");
        assert_eq!(timedelta(TimeDelta::milliseconds(3_661_500)), "1:01:01.500000");
        assert_eq!(timedelta(TimeDelta::days(2)), "2 days, 0:00:00");
    }
}
