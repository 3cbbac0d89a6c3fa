//! Dates and times as spreadsheets write them.

use chrono::{Month, NaiveDate, TimeDelta, Weekday};

use super::Readings;
use crate::model::Timestamp;

/// Days since 1900 from 1954 to 2119. Other numbers are more likely something else.
const SERIALS: std::ops::Range<f64> = 20_000.0..80_000.0;

/// What a text means with the day first, and with the month first.
pub(crate) fn date_readings(text: &str) -> Readings<Timestamp> {
    let text = text.trim();
    if let Some(time) = text.parse().ok().or_else(|| serial(text)) {
        return [Some(time); 2];
    }
    let (date, time) = match text.find(':') {
        Some(colon) => {
            text.split_at(text[..colon].trim_end_matches(|mark: char| mark.is_ascii_digit()).len())
        }
        None => (text, "0:00"),
    };
    let date = date.trim_end_matches([' ', ',', 'T']);
    let time = iso_time(time);
    days(date).map(|day| format!("{}T{}", day?, time.as_ref()?).parse().ok())
}

fn days(date: &str) -> Readings<NaiveDate> {
    let is_needed = |part: &&str| !part.is_empty() && part.parse::<Weekday>().is_err();
    let parts: Vec<&str> = date.split(['/', '-', '.', ' ', ',']).filter(is_needed).collect();
    let named = |text: &str| {
        let month: Month = if text == "Sept" { "Sep" } else { text }.parse().ok()?;
        Some(month.number_from_month())
    };
    let day = |year: &str, month: &str, day: &str| {
        let century = match year.len() {
            4 => 0,
            2 => 2000,
            _ => return None,
        };
        let month = named(month).or(month.parse().ok())?;
        NaiveDate::from_ymd_opt(century + year.parse::<i32>().ok()?, month, day.parse().ok()?)
    };
    match parts[..] {
        [year, month, date] if year.len() == 4 && named(year).is_none() => {
            [day(year, month, date); 2]
        }
        [month, date, year] | [date, month, year] if named(month).is_some() => {
            [day(year, month, date); 2]
        }
        // Nobody puts the month first with dots.
        [first, second, year] if date.contains('.') => [day(year, second, first); 2],
        // 26-03-01 may begin with its year.
        [_, _, year] if year.len() == 2 && date.contains('-') => [None; 2],
        [first, second, year] => [day(year, second, first), day(year, first, second)],
        _ => [None; 2],
    }
}

/// Turns `9:05:07 PM UTC` into `21:05:07Z`.
fn iso_time(time: &str) -> Option<String> {
    let time = time.to_uppercase().replace("UTC", "Z").replace(char::is_whitespace, "");
    let (hour, rest) = time.split_once(':')?;
    let hour: u32 = hour.parse().ok()?;
    let hour = match (rest.contains("AM"), rest.contains("PM")) {
        (false, false) => hour,
        (_, afternoon) if hour <= 12 => hour % 12 + 12 * u32::from(afternoon),
        _ => return None,
    };
    Some(format!("{hour:02}:{}", rest.replace("AM", "").replace("PM", "")))
}

/// Converts a spreadsheet's day number, rounded to seconds if its digits are no more precise.
fn serial(text: &str) -> Option<Timestamp> {
    let days = text.replace(',', ".").parse().ok().filter(|days| SERIALS.contains(days))?;
    let decimals = text.split_once(['.', ',']).map_or(0, |(_, fraction)| fraction.len());
    let (micros, tolerance): (f64, _) =
        (days * 86_400e6, 43_200e6 / 10f64.powi(decimals.min(11) as i32));
    let rounded = [1e6, 1e3].map(|step| (micros / step).round() * step);
    let micros =
        rounded.into_iter().find(|near| (near - micros).abs() <= tolerance).unwrap_or(micros);
    let origin = NaiveDate::from_ymd_opt(1899, 12, 30)?.and_hms_opt(0, 0, 0)?;
    Some((origin + TimeDelta::microseconds(micros.round() as i64)).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn readings(text: &str) -> [String; 2] {
        date_readings(text).map(|time| time.map(|time| time.to_string()).unwrap_or_default())
    }

    #[test]
    fn spellings_with_one_meaning() {
        for text in [
            "2026/03/04 21:05:07",
            "04.03.2026 21:05:07",
            "4.3.26, 21:05:07",
            "4 Mar 2026 9:05:07 PM",
            "04-Mar-26 21:05:07",
            "March 4, 2026 9:05:07\u{202f}pm",
            "Wednesday, March 4, 2026 21:05:07",
            "46085.878553",
        ] {
            assert_eq!(readings(text), ["2026-03-04T21:05:07"; 2], "{text}");
        }
    }

    #[test]
    fn slashes_leave_the_order_open() {
        assert_eq!(readings("03/04/2026 12:30 AM"), ["2026-04-03T00:30:00", "2026-03-04T00:30:00"]);
        assert_eq!(readings("3/31/2026"), ["", "2026-03-31T00:00:00"]);
        for text in ["00:07.1", "26-03-04", "1772614800", "31/31/2026", "é:é"] {
            assert_eq!(readings(text), ["", ""], "{text}");
        }
    }
}
