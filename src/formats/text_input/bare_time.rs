//! Times that are written as one number, such as 1772614800 or 202603040900.

use chrono::NaiveDateTime;

use crate::model::Timestamp;

/// The start of 1990, in microseconds. A count that gives an earlier time means something else.
const EARLIEST: f64 = 631_152_000e6;
/// So does one that lies further ahead than these five years, which allow for a wrong clock.
const MOST_AHEAD: f64 = 5.0 * 365.0 * 86_400e6;

/// Microseconds since 1970, from a count of seconds or their parts. Its size tells which.
pub(crate) fn counted_time(count: f64) -> Option<i64> {
    counted(count, Timestamp::now())
}

/// Microseconds since 1970, from such a count or from a date's digits. `None` if it may be either.
pub(crate) fn bare_time(text: &str) -> Option<i64> {
    bare(text, Timestamp::now())
}

fn counted(count: f64, now: Timestamp) -> Option<i64> {
    let plausible = EARLIEST..now.unix_micros() as f64 + MOST_AHEAD;
    let readings = [count * 1e6, count * 1e3, count, count / 1e3];
    readings.into_iter().find(|micros| plausible.contains(micros)).map(|it| it.round() as i64)
}

fn bare(text: &str, now: Timestamp) -> Option<i64> {
    let count = text.parse().ok().and_then(|count| counted(count, now));
    count.xor(calendar_digits(text))
}

/// A time of this century, from its year down to its hour, minute, second or millisecond.
fn calendar_digits(text: &str) -> Option<i64> {
    if !text.starts_with("20") || !matches!(text.len(), 10 | 12 | 14 | 17) {
        return None;
    }
    let time = NaiveDateTime::parse_from_str(&format!("{text:0<17}"), "%Y%m%d%H%M%S%3f").ok()?;
    Some(time.and_utc().timestamp_micros())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str, today: &str) -> Option<String> {
        let micros = bare(text, today.parse().unwrap())?;
        Some(Timestamp::from_unix_micros(micros).naive().to_string())
    }

    #[test]
    fn counts_and_the_digits_of_a_date_give_the_same_time() {
        let counts = ["1772614800", "1772614800000", "1.7726148e15", "1772614800000000000"];
        let digits = ["2026030409", "202603040900", "20260304090000", "20260304090000000"];
        for text in counts.into_iter().chain(digits) {
            assert_eq!(read(text, "2026-06-01").unwrap(), "2026-03-04 09:00:00", "{text}");
        }
    }

    #[test]
    fn a_number_that_is_neither_or_both_is_no_time() {
        for text in ["202613040900", "260304090000", "2603040900", "2.02603E+11", "7", "nan"] {
            assert_eq!(read(text, "2026-06-01"), None, "{text}");
        }
        assert_eq!(read("2026030409", "2034-06-01"), None);
    }
}
