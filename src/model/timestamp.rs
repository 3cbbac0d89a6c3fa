//! A wall-clock time that is never moved to another zone.

use std::fmt;
use std::str::FromStr;

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, Offset, TimeZone, Timelike, Utc};

use super::{FieldError, Value};

/// A date and time to the microsecond, with or without an offset from UTC.
///
/// It parses from and displays as ISO 8601, and converts from chrono's types.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Timestamp {
    clock: NaiveDateTime,
    offset_minutes: Option<i16>,
}

impl Timestamp {
    /// The present in UTC, without an offset, as RABBIT's result and session times are.
    pub fn now() -> Self {
        Utc::now().naive_utc().into()
    }

    /// The date and time as they were given.
    pub fn naive(self) -> NaiveDateTime {
        self.clock
    }

    /// Minutes east of UTC, if an offset was given.
    pub fn offset_minutes(self) -> Option<i16> {
        self.offset_minutes
    }

    pub(crate) fn without_offset(self) -> Self {
        self.clock.into()
    }

    /// Microseconds since 1970, taking a time without an offset as UTC.
    pub(crate) fn unix_micros(self) -> i64 {
        self.clock.and_utc().timestamp_micros()
            - i64::from(self.offset_minutes.unwrap_or(0)) * 60_000_000
    }

    /// The time in UTC, with that offset. One that no calendar has becomes the start of 1970.
    #[cfg(feature = "compare")]
    pub(crate) fn from_unix_micros(micros: i64) -> Self {
        let time = DateTime::from_timestamp_micros(micros)
            .filter(|time| (1..10_000).contains(&time.year()));
        time.unwrap_or_default().into()
    }

    pub(crate) fn to_iso(self) -> String {
        let mut text = Vec::with_capacity(32);
        self.write_iso(b'T', &mut text);
        String::from_utf8(text).expect("a time is ASCII")
    }

    /// Spells the time as Python's `isoformat(separator)` does.
    pub(crate) fn write_iso(self, separator: u8, out: &mut Vec<u8>) {
        let (date, time) = (self.clock.date(), self.clock.time());
        let mut put = |mark: &[u8], mut number: u32, width: usize| {
            let mut digits = [0; 6];
            for digit in digits[..width].iter_mut().rev() {
                (*digit, number) = (b'0' + (number % 10) as u8, number / 10);
            }
            out.extend_from_slice(mark);
            out.extend_from_slice(&digits[..width]);
        };
        put(b"", date.year() as u32, 4);
        put(b"-", date.month(), 2);
        put(b"-", date.day(), 2);
        put(&[separator], time.hour(), 2);
        put(b":", time.minute(), 2);
        put(b":", time.second(), 2);
        if time.nanosecond() != 0 {
            put(b".", time.nanosecond() / 1000, 6);
        }
        if let Some(offset) = self.offset_minutes {
            let minutes = u32::from(offset.unsigned_abs());
            put(if offset < 0 { b"-" } else { b"+" }, minutes / 60, 2);
            put(b":", minutes % 60, 2);
        }
    }
}

impl From<NaiveDateTime> for Timestamp {
    fn from(clock: NaiveDateTime) -> Self {
        // Python has neither nanoseconds nor leap seconds.
        let micros = (clock.nanosecond() / 1000).min(999_999);
        Self { clock: clock.with_nanosecond(micros * 1000).unwrap_or(clock), offset_minutes: None }
    }
}

impl<Zone: TimeZone> From<DateTime<Zone>> for Timestamp {
    fn from(time: DateTime<Zone>) -> Self {
        let minutes = time.offset().fix().local_minus_utc() / 60;
        Self { offset_minutes: Some(minutes as i16), ..time.naive_local().into() }
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&self.to_iso())
    }
}

impl FromStr for Timestamp {
    type Err = FieldError;

    fn from_str(text: &str) -> Result<Self, FieldError> {
        let expected = "an ISO 8601 time such as 2026-03-01T09:00:00";
        let parsed = Cursor(text.trim().as_bytes()).timestamp();
        parsed.ok_or_else(|| FieldError::mismatch(expected, &Value::from(text)))
    }
}

/// chrono parses one fixed layout per call; ISO 8601 makes most parts optional.
struct Cursor<'a>(&'a [u8]);

impl Cursor<'_> {
    fn take(&mut self, any_of: &[u8]) -> Option<u8> {
        let (first, rest) = self.0.split_first().filter(|(first, _)| any_of.contains(first))?;
        self.0 = rest;
        Some(*first)
    }

    fn digits(&mut self, mark: &[u8], width: usize) -> Option<u32> {
        let text = self.0.strip_prefix(mark).unwrap_or(self.0);
        let (digits, rest) = text.split_at_checked(width)?;
        let number = digits.iter().try_fold(0, |number, digit| {
            digit.is_ascii_digit().then(|| number * 10 + u32::from(digit - b'0'))
        })?;
        self.0 = rest;
        Some(number)
    }

    fn microseconds(&mut self) -> Option<u32> {
        if self.take(b".,").is_none() {
            return Some(0);
        }
        let mut micros = self.digits(b"", 1)? * 100_000;
        let mut scale = 10_000;
        while let Some(digit) = self.digits(b"", 1) {
            micros += digit * scale;
            scale /= 10;
        }
        Some(micros)
    }

    fn offset_minutes(&mut self) -> Option<i16> {
        self.take(b" ");
        let sign = match self.take(b"+-Zz")? {
            b'+' => 1,
            b'-' => -1,
            _ => return Some(0),
        };
        let (hours, minutes) = (self.digits(b"", 2)?, self.digits(b":", 2).unwrap_or(0));
        (hours < 24 && minutes < 60).then(|| sign * (hours * 60 + minutes) as i16)
    }

    fn timestamp(mut self) -> Option<Timestamp> {
        let year = self.digits(b"", 4).filter(|year| *year > 0)?;
        let (month, day) = (self.digits(b"-", 2)?, self.digits(b"-", 2)?);
        let date = NaiveDate::from_ymd_opt(year as i32, month, day)?;
        if self.0.is_empty() {
            return Some(date.and_hms_opt(0, 0, 0)?.into());
        }
        self.take(b"Tt ")?;
        let hour = self.digits(b"", 2)?;
        let minute = self.digits(b":", 2).unwrap_or(0);
        let (second, micros) = match self.digits(b":", 2) {
            Some(second) => (second, self.microseconds()?),
            None => (0, 0),
        };
        let clock = date.and_hms_micro_opt(hour, minute, second, micros)?;
        let offset_minutes = if self.0.is_empty() { None } else { Some(self.offset_minutes()?) };
        self.0.is_empty().then_some(Timestamp { clock, offset_minutes })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_forms_of_iso_8601() {
        for (given, meant) in [
            ("2026-03-01", "2026-03-01T00:00:00"),
            ("2026-03-01 09:05", "2026-03-01T09:05:00"),
            ("20260301T090507Z", "2026-03-01T09:05:07+00:00"),
            ("2026-03-01T09:05:07,25-0330", "2026-03-01T09:05:07.250000-03:30"),
            ("2026-03-01T09:05:07.123456789+02", "2026-03-01T09:05:07.123456+02:00"),
            ("2026-03-01 09:05:07 +0100", "2026-03-01T09:05:07+01:00"),
        ] {
            assert_eq!(given.parse::<Timestamp>().unwrap().to_string(), meant);
        }
    }

    #[test]
    fn refuses_what_is_not_a_time() {
        for text in ["", "03/04/2026", "2026-02-30", "2026-03-01T25:00", "2026-03-01T09:00:00+"] {
            assert!(text.parse::<Timestamp>().is_err(), "{text}");
        }
    }
}
