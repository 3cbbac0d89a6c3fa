//! Turns the text of a cell into the value that its column holds.

use std::borrow::Cow;

use super::habits::Habits;
use super::{Column, parse_duration, parse_literal};
use crate::formats::rabbit::{cell_text, spreadsheet};
use crate::formats::text_input::{date_readings, number_readings, plain_number};
use crate::model::{Field, Kind, Value};
use crate::support::{Findings, Place, Quoted};

const WORDS_FOR_NOTHING: [&str; 6] = ["none", "null", "n/a", "na", "[n/a]", "-"];
const TIME: &str = "a time such as 2026-03-01 09:00:00";
const NUMBER: &str = "a plain number such as 1234.5";

pub(super) struct Cells<'a> {
    habits: Habits,
    trusts_points: bool,
    /// Learns the habits from all of the file. It is called once, and only if they are in doubt.
    survey: Option<&'a dyn Fn() -> Habits>,
}

impl<'a> Cells<'a> {
    pub(super) fn new(habits: Habits, survey: Option<&'a dyn Fn() -> Habits>) -> Self {
        Self { habits, trusts_points: habits.trusts_points(), survey }
    }

    /// Reads a CSV cell. One that cannot be read is null, and an error.
    #[inline]
    pub(super) fn read(
        &mut self,
        bytes: &[u8],
        column: &Column,
        line: u64,
        findings: &mut Findings,
    ) -> Value {
        let quick = match column.field.as_ref().map(|field| &field.kind) {
            _ if bytes.is_empty() => return Value::Null,
            Some(Kind::Number) if self.trusts_points || !bytes.contains(&b'.') => {
                plain_number(bytes)
            }
            Some(Kind::Integer { .. })
                if bytes.len() < 10 && bytes.iter().all(u8::is_ascii_digit) =>
            {
                plain_number(bytes)
            }
            Some(Kind::Time) => {
                str::from_utf8(bytes).ok().and_then(|text| text.parse().ok()).map(Value::Timestamp)
            }
            _ => None,
        };
        quick.unwrap_or_else(|| {
            self.read_text(&spreadsheet::read_cell(bytes), column, line, findings)
        })
    }

    /// Fits a YAML value to its column.
    pub(super) fn fit(
        &mut self,
        value: Value,
        column: &Column,
        line: u64,
        findings: &mut Findings,
    ) -> Value {
        let Some(field) = column.field else { return value };
        match (&value, field.kind) {
            (Value::Null, _)
            | (_, Kind::Any)
            | (Value::Text(_), Kind::Text)
            | (Value::Int(_) | Value::Float(_), Kind::Number)
            | (Value::Timestamp(_), Kind::Time)
            | (Value::Map(_), Kind::Map) => value,
            (Value::Int(int), Kind::Integer { min, max })
                if (min.into()..=max.into()).contains(int) =>
            {
                value
            }
            (_, Kind::Text) => {
                let text = cell_text(&value);
                findings.warn(
                    (line, &column.name),
                    Quoted(&text),
                    "text, in quotes if it looks like something else",
                );
                text.into()
            }
            (_, _) => self.read_text(&cell_text(&value), column, line, findings),
        }
    }

    fn read_text(
        &mut self,
        text: &str,
        column: &Column,
        line: u64,
        findings: &mut Findings,
    ) -> Value {
        let (place, trimmed) = ((line, column.name.as_str()), text.trim());
        let field = column.field.unwrap_or(Field { key: "", kind: Kind::Any, doc: "" });
        let read = match field.kind {
            Kind::Text => Ok(text.into()),
            Kind::Any => Ok(self.untyped(text, field.key)),
            _ if trimmed.is_empty() => Ok(Value::Null),
            _ if WORDS_FOR_NOTHING.iter().any(|word| word.eq_ignore_ascii_case(trimmed)) => {
                findings.warn(place, Quoted(text), "nothing where there is no value");
                Ok(Value::Null)
            }
            Kind::Time => self.time(trimmed, place, findings),
            Kind::Words(words) => word(text, words, place, findings),
            Kind::Number => self.number(trimmed, column, place, findings),
            Kind::Integer { min, max } => {
                self.number(trimmed, column, place, findings).and_then(|number| {
                    let whole = number
                        .as_f64()
                        .filter(|number| number.fract() == 0.0)
                        .map(|number| number as i128);
                    let whole = if let Value::Int(int) = number { Some(int) } else { whole };
                    let fitting = whole.filter(|whole| (min.into()..=max.into()).contains(whole));
                    fitting
                        .map(Value::Int)
                        .ok_or_else(|| format!("a whole number from {min} to {max}").into())
                })
            }
            _ => match parse_literal(trimmed) {
                Ok(map @ Value::Map(_)) => Ok(map),
                Ok(_) => Err("a Python dict whose keys are text".into()),
                Err(cause) => Err(format!("a Python dict, not one {cause}").into()),
            },
        };
        read.unwrap_or_else(|expected| {
            findings.error(place, Quoted(text), &expected);
            Value::Null
        })
    }

    /// A cell that may hold anything is text, unless it is exactly how Python spells something else.
    fn untyped(&self, text: &str, key: &str) -> Value {
        let is_label = key.ends_with("_version") || key.ends_with("_hash") || key.ends_with("_id");
        let may_be_other = text.starts_with(['[', '{']) || (!is_label && text.len() < 64);
        let exact = may_be_other
            .then(|| parse_literal(text).ok())
            .flatten()
            .filter(|value| cell_text(value) == text);
        let with_comma = || {
            let is_own = key.is_empty() && self.habits.has_decimal_commas() && text.contains(',');
            is_own.then(|| number_readings(text)[1].take()).flatten()
        };
        exact.or_else(with_comma).unwrap_or_else(|| text.into())
    }

    fn learn_habits(&mut self) {
        if let Some(survey) = self.survey.take() {
            *self = Self::new(survey(), None);
        }
    }

    fn number(
        &mut self,
        text: &str,
        column: &Column,
        place: Place,
        findings: &mut Findings,
    ) -> Reading {
        if let (Some(span), Some(unit @ ("s" | "ms"))) = (parse_duration(text), column.unit()) {
            findings.warn(place, Quoted(text), &format!("a number of {unit}, not a duration"));
            let micros = span.num_microseconds().unwrap_or_default() as f64;
            return Ok((micros / if unit == "s" { 1e6 } else { 1e3 }).into());
        }
        if let Some(percent) =
            text.strip_suffix('%').filter(|rest| column.name == "threshold" && !rest.contains('%'))
        {
            findings.warn(place, Quoted(text), NUMBER);
            return Ok((self
                .number(percent.trim(), column, place, findings)?
                .as_f64()
                .unwrap_or_default()
                / 100.0)
                .into());
        }
        let bare = match column.unit() {
            // In a file that is not UTF-8, the degree sign has become U+FFFD.
            Some("°C") => {
                text.strip_suffix('C').map(|rest| rest.trim_end_matches(['°', '\u{fffd}']))
            }
            unit => unit.and_then(|unit| text.strip_suffix(unit)),
        };
        let number = match number_readings(bare.unwrap_or(text)) {
            [None, None] => return Err("a number".into()),
            [Some(point), Some(comma)]
                if point.as_f64() != comma.as_f64() && text.contains([',', '.']) =>
            {
                if !self.habits.is_sure_of_numbers() {
                    self.learn_habits();
                }
                let ambiguous = "a number with one meaning: the rest of the file does not show whether this mark \
                                 is a decimal or a thousands separator, so write it as 1234 or 1.234";
                self.habits.number(text, column, [Some(point), Some(comma)]).ok_or(ambiguous)?
            }
            [point, comma] => point.or(comma).unwrap_or_default(),
        };
        if plain_number(text.as_bytes()).is_none_or(|plain| cell_text(&plain) != cell_text(&number))
        {
            findings.warn((place.0, ""), Quoted(text), NUMBER);
        }
        Ok(number)
    }

    fn time(&mut self, text: &str, place: Place, findings: &mut Findings) -> Reading {
        if let Ok(time) = text.parse() {
            return Ok(Value::Timestamp(time));
        }
        let time = match date_readings(text) {
            [None, None] if text.len() <= 10 && text.contains(':') => {
                return Err(
                    "a date as well; if a spreadsheet cut it off, go back to the original file"
                        .into(),
                );
            }
            [Some(day_first), Some(month_first)] if day_first != month_first => {
                let readings = [Some(day_first), Some(month_first)];
                if self.habits.date(readings).is_none() {
                    self.learn_habits();
                }
                self.habits.date(readings).ok_or(
                    "a date that is not ambiguous: the rest of the file does not show whether the day or \
                     the month comes first, so save dates as 2026-03-01",
                )?
            }
            [day_first, month_first] => day_first.or(month_first).ok_or(TIME)?,
        };
        findings.warn(place, Quoted(text), TIME);
        Ok(Value::Timestamp(time))
    }
}

/// A value, or what was expected.
type Reading = Result<Value, Cow<'static, str>>;

fn word(text: &str, words: &[&str], place: Place, findings: &mut Findings) -> Reading {
    let expected = || format!("one of {}", words.join(", "));
    let word =
        *words.iter().find(|word| word.eq_ignore_ascii_case(text.trim())).ok_or_else(expected)?;
    if word != text {
        findings.warn(place, Quoted(text), &expected());
    }
    Ok(word.into())
}
