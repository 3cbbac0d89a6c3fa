//! Python's `repr()` and `str()` of values, read back. Nothing is evaluated.

use chrono::{FixedOffset, NaiveDate, TimeDelta};

use crate::formats::text_input::plain_number;
use crate::model::{MAX_DEPTH, Value};

const MOST_VALUES: usize = 250_000;

/// The value that `text` is the `repr()` of. An `OrderedDict` and a named tuple become maps.
pub(crate) fn parse_literal(text: &str) -> Result<Value, String> {
    let mut parser = Parser { rest: text, depth: 0, values: 0 };
    let value = parser.value().filter(|_| parser.rest.trim().is_empty());
    value.ok_or_else(|| match &text[..text.len() - parser.rest.len()] {
        _ if parser.depth > MAX_DEPTH => format!("nested more than {MAX_DEPTH} deep"),
        _ if parser.values > MOST_VALUES => format!("of more than {MOST_VALUES} values"),
        read => format!("unreadable after {} characters", read.chars().count()),
    })
}

/// `str(timedelta)`, such as `2 days, 1:01:01.500000`.
pub(crate) fn parse_duration(text: &str) -> Option<TimeDelta> {
    let (days, clock) = match text.split_once(" day") {
        Some((days, rest)) => (days.parse().ok()?, rest.trim_start_matches(['s', ',', ' '])),
        None => (0, text),
    };
    let (clock, fraction) = clock.split_once(['.', ',']).unwrap_or((clock, ""));
    let parts: Vec<u32> = clock.split(':').map(str::parse).collect::<Result<_, _>>().ok()?;
    let [hours, minutes @ 0..60, seconds @ 0..60] = parts[..] else { return None };
    let micros: u32 = format!("{fraction:0<6}").get(..6)?.parse().ok()?;
    let seconds = i64::from(hours) * 3600 + i64::from(minutes * 60 + seconds);
    duration(days, seconds, micros.into())
}

pub(super) fn duration(days: i64, seconds: i64, micros: i64) -> Option<TimeDelta> {
    let seconds = days.checked_mul(86_400)?.checked_add(seconds)?;
    Some(TimeDelta::microseconds(seconds.checked_mul(1_000_000)?.checked_add(micros)?))
}

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
    values: usize,
}

impl<'a> Parser<'a> {
    fn take(&mut self, mark: char) -> bool {
        self.rest.trim_start().strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }

    fn word(&mut self) -> &'a str {
        let text = self.rest.trim_start();
        self.rest = text
            .trim_start_matches(|mark: char| mark.is_ascii_alphanumeric() || "._+-".contains(mark));
        &text[..text.len() - self.rest.len()]
    }

    /// Items with commas between them, up to `close`.
    fn items<T>(&mut self, close: char, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        self.depth += 1;
        let mut items = Vec::new();
        while self.depth > MAX_DEPTH || !self.take(close) {
            items.push(item(self)?);
            if !self.take(',') {
                self.take(close).then_some(())?;
                break;
            }
        }
        self.depth -= 1;
        Some(items)
    }

    fn value(&mut self) -> Option<Value> {
        self.values += 1;
        if self.depth > MAX_DEPTH || self.values > MOST_VALUES {
            return None;
        }
        if let Some(quote) = ['\'', '"'].into_iter().find(|quote| self.take(*quote)) {
            return self.text(quote).map(Value::Text);
        }
        if let Some((_, close)) =
            [('[', ']'), ('(', ')')].into_iter().find(|(open, _)| self.take(*open))
        {
            return self.items(close, Self::value).map(Value::List);
        }
        if self.take('{') {
            let pair = |parser: &mut Self| {
                Some((parser.value().filter(|_| parser.take(':'))?, parser.value()?))
            };
            return self.items('}', pair).map(Value::from_pairs);
        }
        match self.word() {
            "None" | "null" => Some(Value::Null),
            "True" | "true" => Some(true.into()),
            "False" | "false" => Some(false.into()),
            "datetime.timezone.utc" => Some(TimeDelta::zero().into()),
            name if self.take('(') => call(name, self.items(')', Self::argument)?),
            word => plain_number(word.as_bytes()),
        }
    }

    fn argument(&mut self) -> Option<(&'a str, Value)> {
        let before = self.rest;
        let mut name = self.word();
        if !self.take('=') {
            (self.rest, name) = (before, "");
        }
        Some((name, self.value()?))
    }

    fn text(&mut self, quote: char) -> Option<String> {
        let mut text = String::new();
        loop {
            let (plain, rest) = self.rest.split_at(self.rest.find([quote, '\\'])?);
            text += plain;
            let mut marks = rest.chars();
            if marks.next() == Some(quote) {
                self.rest = marks.as_str();
                return Some(text);
            }
            let (escape, rest) = (marks.next()?, marks.as_str());
            let digits = [('x', 2), ('u', 4), ('U', 8)].iter().find(|(mark, _)| *mark == escape);
            let (code, rest) = rest.split_at_checked(digits.map_or(0, |(_, count)| *count))?;
            text.push(match escape {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                '\\' | '\'' | '"' => escape,
                // Python's text may hold half of a surrogate pair, and Rust's may not.
                _ => char::from_u32(u32::from_str_radix(code, 16).ok()?).unwrap_or('\u{fffd}'),
            });
            self.rest = rest;
        }
    }
}

fn call(name: &str, mut arguments: Vec<(&str, Value)>) -> Option<Value> {
    let int =
        |value: &Value| if let Value::Int(int) = value { i64::try_from(*int).ok() } else { None };
    let named = |name| arguments.iter().find(|(key, _)| *key == name).map(|(_, value)| value);
    match name {
        "OrderedDict" => {
            match arguments.pop().map_or(Value::List(Vec::new()), |(_, value)| value) {
                Value::List(items) => {
                    let pair = |item| match item {
                        Value::List(two) => <[Value; 2]>::try_from(two).ok().map(Into::into),
                        _ => None,
                    };
                    items.into_iter().map(pair).collect::<Option<_>>().map(Value::from_pairs)
                }
                map => Some(map),
            }
        }
        "datetime.timedelta" => {
            let [days, seconds, micros] =
                ["days", "seconds", "microseconds"].map(|name| named(name).map_or(Some(0), int));
            duration(days?, seconds?, micros?).map(Into::into)
        }
        "datetime.datetime" => {
            let parts = arguments.iter().filter(|(name, _)| name.is_empty());
            let mut parts: Vec<u32> =
                parts.map(|(_, part)| int(part)?.try_into().ok()).collect::<Option<_>>()?;
            parts.resize(7, 0);
            let day = NaiveDate::from_ymd_opt(parts[0].min(10_000) as i32, parts[1], parts[2])
                .filter(|_| (1..10_000).contains(&parts[0]))?;
            let clock = day.and_hms_micro_opt(parts[3], parts[4], parts[5], parts[6])?;
            Some(Value::Timestamp(match named("tzinfo") {
                None => clock.into(),
                Some(Value::Duration(offset)) => {
                    let zone = FixedOffset::east_opt(offset.num_seconds().try_into().ok()?)?;
                    clock.and_local_timezone(zone).single()?.into()
                }
                Some(_) => return None,
            }))
        }
        _ if name == "datetime.timezone" || name.starts_with("np.") => {
            Some(arguments.into_iter().next()?.1)
        }
        _ if !arguments.is_empty() && arguments.iter().all(|(name, _)| !name.is_empty()) => {
            let fields = arguments.into_iter().map(|(name, value)| (name.to_owned(), value));
            Some(Value::Map(fields.collect()))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::rabbit::cell_text;

    #[test]
    fn reads_what_python_writes() {
        for (text, meant) in [
            (
                "OrderedDict([(None, 'a\\n'), ('returncode', -9)])",
                "{None: 'a\\n', 'returncode': -9}",
            ),
            (
                "OrderedDict({'stdout': \"it's\", 'returncode': 0})",
                "{'stdout': \"it's\", 'returncode': 0}",
            ),
            (
                "{'f': scpufreq(current=2.5, min=0.0), 't': (1,)}",
                "{'f': {'current': 2.5, 'min': 0.0}, 't': [1]}",
            ),
            ("[np.float64(1e-05), nan, -inf, '\\xe9\\ud83d']", "[1e-05, nan, -inf, 'é\u{fffd}']"),
            (
                "datetime.datetime(2026, 3, 1, 9, 0, tzinfo=datetime.timezone.utc)",
                "2026-03-01 09:00:00+00:00",
            ),
        ] {
            assert_eq!(cell_text(&parse_literal(text).unwrap()), meant);
        }
    }

    #[test]
    fn refuses_the_rest() {
        for text in ["", "{'a': 1", "[1 2]", "open('x')", "'\\x4", "<object at 0x1>", "1 + 1"] {
            assert!(parse_literal(text).is_err(), "{text}");
        }
        assert_eq!(parse_literal(&"[".repeat(1 << 20)).unwrap_err(), "nested more than 32 deep");
    }

    #[test]
    fn durations_count_their_days() {
        for (text, seconds) in
            [("1:01:01.5", 3661.5), ("2 days, 0:00:00", 172_800.0), ("-1 day, 23:59:55", -5.0)]
        {
            assert_eq!(parse_duration(text).unwrap().as_seconds_f64(), seconds);
        }
        assert_eq!(parse_duration("12:30"), None);
    }
}
