//! Turns the text of a cell into the value that its column holds.

use std::borrow::Cow;

use super::locale::NumberLocale;
use super::{Column, parse_duration, parse_literal};
use crate::formats::rabbit::{cell_text, spreadsheet};
use crate::formats::text_input::{date_readings, number_readings, plain_number, small_integer};
use crate::model::{Field, Kind, Value};
use crate::support::{Findings, Quoted};

const NULL_WORDS: [&str; 6] = ["none", "null", "n/a", "na", "[n/a]", "-"];
const TIME: &str = "a time such as 2026-03-01 09:00:00";
const NUMBER: &str = "a plain number such as 1234.5";
const UNAMBIGUOUS_DATE: &str = "a date that is not ambiguous: the rest of the file does not show \
    whether the day or the month comes first, so save dates as 2026-03-01";
const UNAMBIGUOUS_NUMBER: &str = "a number with one meaning: the rest of the file does not show \
    whether this mark is a decimal or a thousands separator, so write it as 1234 or 1.234";

/// A value, or a description of what was expected instead.
type Parsed = Result<Value, Cow<'static, str>>;

/// Where a cell stands, and the findings that its faults go to.
pub(super) struct Site<'a> {
    pub(super) column: &'a Column,
    pub(super) line: u64,
    pub(super) findings: &'a mut Findings,
}

impl Site<'_> {
    fn warn(&mut self, text: &str, expected: &str) {
        self.findings.warn((self.line, &self.column.name), Quoted(text), expected);
    }
}

pub(super) struct CellParser<'a> {
    locale: NumberLocale,
    trusts_points: bool,
    /// Learns the locale from the whole file. It is called at most once, for an ambiguous cell.
    survey: Option<&'a dyn Fn() -> NumberLocale>,
}

impl<'a> CellParser<'a> {
    pub(super) fn new(locale: NumberLocale, survey: Option<&'a dyn Fn() -> NumberLocale>) -> Self {
        Self { locale, trusts_points: locale.trusts_points(), survey }
    }

    /// Parses a CSV cell into `value`. A cell that cannot be parsed becomes null, and is reported.
    #[inline]
    pub(super) fn parse_csv(&mut self, bytes: &[u8], site: &mut Site, value: &mut Value) {
        let kind = site.column.field.as_ref().map(|field| &field.kind);
        // Most cells are small integers, and changing one in place is much faster than replacing it.
        if let (Some(Kind::Number | Kind::Integer { .. }), Value::Int(int)) = (kind, &mut *value)
            && let Some(small) = small_integer(bytes)
        {
            return *int = small.into();
        }
        let quick = match kind {
            _ if bytes.is_empty() => return *value = Value::Null,
            Some(Kind::Number) if self.trusts_points || !bytes.contains(&b'.') => {
                plain_number(bytes)
            }
            Some(Kind::Integer { .. }) => small_integer(bytes).map(Value::from),
            Some(Kind::Time) => {
                str::from_utf8(bytes).ok().and_then(|text| text.parse().ok()).map(Value::Timestamp)
            }
            _ => None,
        };
        *value = quick.unwrap_or_else(|| self.parse_text(&spreadsheet::read_cell(bytes), site));
    }

    /// Converts a YAML value to the type of its column.
    pub(super) fn convert_yaml(&mut self, value: Value, site: &mut Site) -> Value {
        let Some(field) = site.column.field else { return value };
        match (&value, field.kind) {
            (Value::Null, _)
            | (_, Kind::Any)
            | (Value::Text(_), Kind::Text)
            | (Value::Int(_) | Value::Float(_), Kind::Number)
            | (Value::Timestamp(_), Kind::Time)
            | (Value::Map(_), Kind::Map) => value,
            (Value::Int(int), Kind::Integer { min, max }) if is_within(*int, min, max) => value,
            (_, Kind::Text) => {
                let text = cell_text(&value);
                site.warn(&text, "text, in quotes if it looks like something else");
                text.into()
            }
            (_, _) => self.parse_text(&cell_text(&value), site),
        }
    }

    fn parse_text(&mut self, text: &str, site: &mut Site) -> Value {
        let trimmed = text.trim();
        let field = site.column.field.unwrap_or(Field { key: "", kind: Kind::Any, doc: "" });
        let parsed = match field.kind {
            Kind::Text => Ok(text.into()),
            Kind::Any => Ok(self.untyped(text, field.key)),
            _ if trimmed.is_empty() => Ok(Value::Null),
            _ if NULL_WORDS.iter().any(|word| word.eq_ignore_ascii_case(trimmed)) => {
                site.warn(text, "nothing where there is no value");
                Ok(Value::Null)
            }
            Kind::Time => self.time(trimmed, site),
            Kind::Words(words) => word(text, words, site),
            Kind::Number => self.number(trimmed, site),
            Kind::Integer { min, max } => self.number(trimmed, site).and_then(|number| {
                let int = integer(&number).filter(|int| is_within(*int, min, max));
                Ok(Value::Int(int.ok_or_else(|| format!("a whole number from {min} to {max}"))?))
            }),
            _ => match parse_literal(trimmed) {
                Ok(map @ Value::Map(_)) => Ok(map),
                Ok(_) => Err("a Python dict whose keys are text".into()),
                Err(cause) => Err(format!("a Python dict, not one {cause}").into()),
            },
        };
        parsed.unwrap_or_else(|expected| {
            site.findings.error((site.line, &site.column.name), Quoted(text), &expected);
            Value::Null
        })
    }

    /// A cell without a type is text, unless it is exactly how Python writes some other value.
    fn untyped(&self, text: &str, key: &str) -> Value {
        let is_label = key.ends_with("_version") || key.ends_with("_hash") || key.ends_with("_id");
        let may_be_other = text.starts_with(['[', '{']) || (!is_label && text.len() < 64);
        if may_be_other
            && let Ok(value) = parse_literal(text)
            && cell_text(&value) == text
        {
            return value;
        }
        let has_comma = key.is_empty() && self.locale.has_decimal_commas() && text.contains(',');
        has_comma.then(|| number_readings(text)[1].take()).flatten().unwrap_or_else(|| text.into())
    }

    fn survey_whole_file(&mut self) {
        if let Some(survey) = self.survey.take() {
            *self = Self::new(survey(), None);
        }
    }

    fn number(&mut self, text: &str, site: &mut Site) -> Parsed {
        let column = site.column;
        if let (Some(span), Some(unit @ ("s" | "ms"))) = (parse_duration(text), column.unit()) {
            site.warn(text, &format!("a number of {unit}, not a duration"));
            let micros = span.num_microseconds().unwrap_or_default() as f64;
            return Ok((micros / if unit == "s" { 1e6 } else { 1e3 }).into());
        }
        let percent = text.strip_suffix('%').filter(|rest| !rest.contains('%'));
        if let Some(percent) = percent.filter(|_| column.name == "threshold") {
            site.warn(text, NUMBER);
            let percent = self.number(percent.trim(), site)?.as_f64().unwrap_or_default();
            return Ok((percent / 100.0).into());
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
                if !self.locale.is_sure_of_numbers() {
                    self.survey_whole_file();
                }
                self.locale
                    .number(text, column, [Some(point), Some(comma)])
                    .ok_or(UNAMBIGUOUS_NUMBER)?
            }
            [point, comma] => point.or(comma).unwrap_or_default(),
        };
        if plain_number(text.as_bytes()).is_none_or(|plain| cell_text(&plain) != cell_text(&number))
        {
            site.findings.warn((site.line, ""), Quoted(text), NUMBER);
        }
        Ok(number)
    }

    fn time(&mut self, text: &str, site: &mut Site) -> Parsed {
        if let Ok(time) = text.parse() {
            return Ok(Value::Timestamp(time));
        }
        let readings = date_readings(text);
        let time = match readings {
            [None, None] if text.len() <= 10 && text.contains(':') => {
                Err("a date as well; if a spreadsheet cut it off, go back to the original file")
            }
            [Some(day_first), Some(month_first)] if day_first != month_first => {
                if self.locale.date(readings).is_none() {
                    self.survey_whole_file();
                }
                self.locale.date(readings).ok_or(UNAMBIGUOUS_DATE)
            }
            [day_first, month_first] => day_first.or(month_first).ok_or(TIME),
        }?;
        site.warn(text, TIME);
        Ok(Value::Timestamp(time))
    }
}

fn integer(number: &Value) -> Option<i128> {
    match number {
        Value::Int(int) => Some(*int),
        other => other.as_f64().filter(|float| float.fract() == 0.0).map(|float| float as i128),
    }
}

fn is_within(int: i128, min: impl Into<i128>, max: impl Into<i128>) -> bool {
    (min.into()..=max.into()).contains(&int)
}

fn word(text: &str, words: &[&str], site: &mut Site) -> Parsed {
    let expected = || format!("one of {}", words.join(", "));
    let word = words.iter().find(|word| word.eq_ignore_ascii_case(text.trim()));
    let word = *word.ok_or_else(expected)?;
    if word != text {
        site.warn(text, &expected());
    }
    Ok(word.into())
}
