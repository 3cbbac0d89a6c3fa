//! Builds values from YAML's events, with the types that PyYAML gives them.

use super::literal::duration;
use super::yaml_events::{Event, Events, Stop};
use crate::formats::text_input::plain_number;
use crate::model::{MAX_DEPTH, Value};

const MOST_VALUES: usize = 250_000;

/// The value that begins with `first`.
pub(super) fn value(events: &mut Events, first: Event) -> Result<Value, Stop> {
    nested(events, first, 0, &mut 0)
}

fn nested(
    events: &mut Events,
    first: Event,
    depth: usize,
    count: &mut usize,
) -> Result<Value, Stop> {
    *count += 1;
    let is_duration = match first {
        Event::Scalar { text, plain } => {
            return Ok(plain.then(|| typed(&text)).flatten().unwrap_or(Value::Text(text)));
        }
        Event::List { is_duration } => Some(is_duration),
        _ => None,
    };
    let mut items = Vec::new();
    loop {
        if depth >= MAX_DEPTH || *count > MOST_VALUES {
            let most = format!("at most {MOST_VALUES} values in one field");
            let (line, expected) =
                (events.line, format!("{most}, nested at most {MAX_DEPTH} deep"));
            return Err(Stop::Limit { line, found: "a larger or deeper field", expected });
        }
        match events.next()? {
            Event::End => break,
            event => items.push(nested(events, event, depth + 1, count)?),
        }
    }
    Ok(match (is_duration, &items[..]) {
        (Some(true), &[Value::Int(days), Value::Int(seconds), Value::Int(micros)]) => {
            duration(days as i64, seconds as i64, micros as i64).into()
        }
        (Some(_), _) => Value::List(items),
        (None, _) => {
            let mut items = items.into_iter();
            Value::from_pairs(std::iter::from_fn(|| items.next().zip(items.next())).collect())
        }
    })
}

/// Returns the value that an unquoted scalar has in YAML 1.1, or `None` if it is text.
fn typed(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Some(true.into()),
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => {
            Some(false.into())
        }
        ".nan" | ".NaN" | ".NAN" => Some(f64::NAN.into()),
        _ if text.as_bytes().get(4) == Some(&b'-') && text.as_bytes().get(7) == Some(&b'-') => {
            // To PyYAML, an offset without a colon makes it text.
            let has_bare_offset = text.len() > 19
                && text.bytes().rev().nth(4).is_some_and(|sign| b"+-".contains(&sign))
                && !text[..text.len() - 2].ends_with(':');
            text.parse().ok().filter(|_| !has_bare_offset).map(Value::Timestamp)
        }
        _ => number(text),
    }
}

fn number(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    if !unsigned.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
        return None;
    }
    let digits: std::borrow::Cow<str> =
        if unsigned.contains('_') { unsigned.replace('_', "").into() } else { unsigned.into() };
    let radix = |digits: &str, radix| {
        let number = u64::from_str_radix(digits, radix).ok()?;
        (!digits.starts_with('+')).then(|| Value::from(number))
    };
    let magnitude = match digits.as_bytes() {
        b".inf" | b".Inf" | b".INF" => f64::INFINITY.into(),
        [b'0', b'x', ..] => radix(&digits[2..], 16)?,
        [b'0', b'b', ..] => radix(&digits[2..], 2)?,
        bytes if bytes.contains(&b':') => base_sixty(&digits)?,
        bytes if bytes.contains(&b'.') => {
            let exponent = digits.split_once(['e', 'E']).map_or("+", |(_, exponent)| exponent);
            plain_number(bytes).filter(|_| exponent.starts_with(['+', '-']))?
        }
        [b'0', _, ..] => radix(&digits, 8)?,
        bytes => plain_number(bytes).filter(|_| bytes.iter().all(u8::is_ascii_digit))?,
    };
    Some(match (text.starts_with('-'), magnitude) {
        (true, Value::Int(int)) => Value::Int(-int),
        (true, Value::Float(float)) => Value::Float(-float),
        (_, magnitude) => magnitude,
    })
}

/// `1:30` is 90, but `0:30` is text.
fn base_sixty(digits: &str) -> Option<Value> {
    let (whole, fraction) = digits.split_at(digits.find('.').unwrap_or(digits.len()));
    let mut parts = whole.split(':');
    let first = parts.next().filter(|first| !fraction.is_empty() || !first.starts_with('0'))?;
    let first: u64 = first.parse().ok()?;
    let place =
        |part: &str| part.parse::<u64>().ok().filter(|place| *place < 60 && part.len() <= 2);
    let sum = parts.try_fold(first, |sum, part| sum.checked_mul(60)?.checked_add(place(part)?))?;
    plain_number(format!("{sum}{fraction}").as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::rabbit::cell_text;

    #[test]
    fn scalars_have_the_types_of_yaml_1_1() {
        for (text, meant) in [
            ("012", "10"),
            ("-0x1F", "-31"),
            ("1_000", "1000"),
            ("12:30:45", "45045"),
            ("1.0e+16", "1e+16"),
            ("-.inf", "-inf"),
            ("Off", "False"),
        ] {
            assert_eq!(cell_text(&typed(text).unwrap()), meant);
        }
        for text in [
            "1e3",
            "1.0e3",
            "570.86.10",
            "0:00:05",
            "09",
            "0,1",
            "y",
            ".",
            "2026-03-01 09:00:00 +0000",
        ] {
            assert_eq!(typed(text), None, "{text}");
        }
    }
}
