//! The one rule for whether a row in a file stands for a row of the journals.
//!
//! Equal rows pair first. Of the others, a row stands for the journal's if it has its name, and
//!
//! 1. its measured values, and as much of its start time as a spreadsheet has left; or else
//! 2. its start time, to the minute if the row has no seconds.
//!
//! A spreadsheet rewrites a name such as `007` or `1-2`, so under 1. all such names count as one.

use std::collections::BTreeSet;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::yaml_records::without_numbers;
use super::{cell_text, spreadsheet};
use crate::formats::text_input::date_readings;
use crate::model::{Timestamp, Value};

/// A spreadsheet saves a time to the microsecond, millisecond, second or minute.
const TIME_STEPS: [i64; 4] = [1, 1000, 1_000_000, 60_000_000];
/// A spreadsheet saves at least six digits, so it changes a few values' product by less than this.
const ROUNDING: f64 = 2e-5;

/// What a row is about. Editing and saving a file leave these cells recognisable.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Subject {
    name: u64,
    /// As much of the name as a spreadsheet is sure to leave.
    saved_name: u64,
    /// The name of the test that a metric belongs to.
    test: u64,
    /// It stands in for the name of a session.
    host: u64,
    /// A hash of how the command begins, or 0 without one.
    command: u64,
    /// With the day first and with the month first, in microseconds.
    times: [Option<i64>; 2],
    /// A hash of the values that are too short to be rounded.
    readings: u64,
    /// The logarithm of the other values' product.
    magnitude: f64,
    pub(crate) has_end: bool,
}

/// How much a row must have in common with the journal's.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Likeness {
    Resaved,
    Edited,
}

impl Likeness {
    pub(crate) const CLOSEST_FIRST: [Self; 2] = [Self::Resaved, Self::Edited];
}

impl Subject {
    pub(crate) fn of<'a>(cells: impl Iterator<Item = (&'a str, &'a Value)>) -> Self {
        let mut subject = Self::default();
        cells.for_each(|(column, value)| subject.add(column, || cell_text(value)));
        subject
    }

    /// Takes one cell, and asks for its text only if the column matters.
    pub(crate) fn add<T: AsRef<str>>(&mut self, column: &str, text: impl FnOnce() -> T) {
        let take: fn(&mut Self, &str, &str) = match column {
            "perf_case_name" | "turtle_case_name" | "metric_type" | "gpu_id" => Self::add_name,
            "original_test_name" => |this, _, text| this.test = name_hash("perf_case_name", text),
            "hostname" => |this, _, text| this.host = xxh3_64(text.as_bytes()),
            "command" => |this, _, text| this.command = command_hash(text),
            "start_timestamp" | "timestamp" => |this, _, text| {
                let micros = |time: Timestamp| time.without_offset().unix_micros();
                this.times = date_readings(text).map(|time| time.map(micros));
            },
            "end_timestamp" => |this, _, _| this.has_end = true,
            "state"
            | "power_draw__W"
            | "gpu_utilization__pct"
            | "gpu_clock__MHz"
            | "gpu_temperature__C" => Self::add_reading,
            "perf_metric" | "run_time__msec" | "throughput__qps" | "total_time__sec" => {
                |this, column, text| match text.parse::<f64>() {
                    Ok(value) if value.is_normal() => this.magnitude += value.abs().ln(),
                    _ => this.add_reading(column, text),
                }
            }
            _ => return,
        };
        let text = text();
        let (text, bytes) = (text.as_ref(), spreadsheet::unguard(text.as_ref().as_bytes()));
        let text = text[text.len() - bytes.len()..].trim();
        if !text.is_empty() {
            take(self, column, text);
        }
    }

    /// The same, with a metric's row named as its test's is.
    pub(crate) fn named_by_test(self) -> Self {
        if self.test == 0 { self } else { Self { name: self.test, saved_name: self.test, ..self } }
    }

    /// Whether a row may be the result of this test, which has begun. A crashed test's has no end.
    pub(crate) fn may_end_as(&self, row: &Self) -> bool {
        let has_other_command = self.command != 0 && self.command != row.command;
        row.has_end && row.name == self.name && !has_other_command
    }

    fn add_name(&mut self, column: &str, text: &str) {
        self.name ^= name_hash(column, text);
        let may_change =
            column != "gpu_id" && spreadsheet::is_taken_for_a_value(without_numbers(text));
        self.saved_name ^= name_hash(column, if may_change { "" } else { text });
    }

    fn add_reading(&mut self, column: &str, text: &str) {
        let number = text.parse().map(|number: f64| (number as f32).to_le_bytes());
        let bytes = number.as_ref().map_or(text.as_bytes(), |number| number);
        self.readings ^= xxh3_64_with_seed(bytes, xxh3_64(column.as_bytes()));
    }

    /// Rows that are alike have a key in common, given one of `times` for each.
    fn keys(&self, likeness: Likeness, times: &[Option<i64>]) -> Vec<u64> {
        let name = match likeness {
            _ if self.name == 0 => self.host,
            Likeness::Resaved => self.saved_name,
            Likeness::Edited => self.name,
        };
        let values = [-ROUNDING, ROUNDING].map(|error| {
            let step = ((self.magnitude + error) / (10.0 * ROUNDING)).round() as i64;
            self.readings ^ self.host ^ step as u64
        });
        let mut keys = Vec::new();
        for time in times.iter().filter(|_| name != 0) {
            let key = |words: &[u64]| {
                let seed = name ^ time.unwrap_or(i64::MIN) as u64;
                xxh3_64_with_seed(
                    &Vec::from_iter(words.iter().flat_map(|it| it.to_le_bytes())),
                    seed,
                )
            };
            match likeness {
                Likeness::Resaved => keys.extend(values.map(|values| key(&[values]))),
                Likeness::Edited => keys.extend(time.map(|_| key(&[]))),
            }
        }
        keys.dedup();
        keys
    }

    /// The keys of a journal's row, however much of its time a file may have kept.
    fn keys_as_saved(&self, likeness: Likeness) -> Vec<u64> {
        let cut = TIME_STEPS.map(|step| self.times[0].map(|time| time - time.rem_euclid(step)));
        self.keys(likeness, &[&cut[..], &[None]].concat())
    }
}

fn name_hash(column: &str, text: &str) -> u64 {
    let text = without_numbers(text.strip_suffix(".0").unwrap_or(text));
    xxh3_64_with_seed(text.as_bytes(), xxh3_64(column.as_bytes()))
}

/// Takes the first letters and digits, and stops where YAML may have an escape, so all formats agree.
fn command_hash(text: &str) -> u64 {
    let is_literal = |byte: &u8| (b' '..=b'~').contains(byte) && !b"\\\"".contains(byte);
    let start = text.bytes().take_while(is_literal).filter(u8::is_ascii_alphanumeric).take(200);
    xxh3_64(&Vec::from_iter(start))
}

/// The rows of a file that are equal to none of the journals'. Each can be claimed once.
#[derive(Default)]
pub(crate) struct Pairing {
    keys: BTreeSet<(u64, usize)>,
    is_claimed: Vec<bool>,
}

impl Pairing {
    pub(crate) fn push(&mut self, row: &Subject) {
        let times = match row.times {
            [Some(_), Some(_)] => &row.times[..],
            [either, other] => &[either.or(other)],
        };
        let keys = Likeness::CLOSEST_FIRST.into_iter().flat_map(|it| row.keys(it, times));
        self.keys.extend(keys.map(|key| (key, self.is_claimed.len())));
        self.is_claimed.push(false);
    }

    /// Whether any row is like this one of the journals.
    pub(crate) fn has(&self, own: &Subject, likeness: Likeness) -> bool {
        let is_known = |key| self.keys.range((key, 0)..=(key, usize::MAX)).next().is_some();
        own.keys_as_saved(likeness).into_iter().any(is_known)
    }

    /// The index of the first free row that stands for a row of the journals.
    ///
    /// Every row of the journals must be tried with one likeness before any is with the next.
    pub(crate) fn claim(&mut self, own: &Subject, likeness: Likeness) -> Option<usize> {
        for key in own.keys_as_saved(likeness) {
            while let Some(&(_, index)) = self.keys.range((key, 0)..=(key, usize::MAX)).next() {
                self.keys.remove(&(key, index));
                if !std::mem::replace(&mut self.is_claimed[index], true) {
                    return Some(index);
                }
            }
        }
        None
    }

    /// For each row of the journals, the index of the row that stands for it.
    pub(crate) fn claim_all(&mut self, own: &[Subject]) -> Vec<Option<usize>> {
        let mut partners = vec![None; own.len()];
        for likeness in Likeness::CLOSEST_FIRST {
            for (row, partner) in own.iter().zip(&mut partners) {
                *partner = partner.or_else(|| self.claim(row, likeness));
            }
        }
        partners
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn subject(row: &str) -> Subject {
        let (mut subject, columns) =
            (Subject::default(), ["perf_case_name", "start_timestamp", "perf_metric"]);
        columns.iter().zip(row.split(',')).for_each(|(name, text)| subject.add(name, || text));
        subject
    }

    fn partners(file: &[&str], journal: &[&str]) -> Vec<Option<usize>> {
        let mut pairing = Pairing::default();
        file.iter().for_each(|row| pairing.push(&subject(row)));
        pairing.claim_all(&Vec::from_iter(journal.iter().copied().map(subject)))
    }

    #[test]
    fn a_row_is_known_by_its_name_and_by_its_time_or_values() {
        for (row, is_own) in [
            ("t,3/4/2026 9:05,1.23457E-05", true),
            ("t,4/3/2026 9:05,7", true),
            ("t,2026-03-04 09:05:07,7", true),
            ("t,05:07.0,1.23457E-05", true),
            ("t,,1.3E-05", false),
            ("t,2026-03-04 09:05:08,0.0000123456789", false),
            ("t,3/4/2026 9:06,0.0000123456789", false),
            ("u,2026-03-04 09:05:07,0.0000123456789", false),
        ] {
            let partner = partners(&[row], &["t,2026-03-04 09:05:07,0.0000123456789"])[0];
            assert_eq!(partner.is_some(), is_own, "{row}");
        }
    }

    #[test]
    fn a_name_that_a_spreadsheet_rewrote_is_known_by_its_time_and_values() {
        for (name, saved, value, is_own) in [
            ("007", "7", 5, true),
            ("1e5", "1.00E+05", 5, true),
            ("1-2", "2-Jan", 5, true),
            ("SEPT2", "2-Sep", 5, true),
            ("1.10", "1.1", 5, true),
            ("true", "TRUE", 5, true),
            ("007", "8", 6, false),
            ("t007", "t7", 5, false),
        ] {
            let row = format!("{saved},3/4/2026 9:05,{value}");
            let partner = partners(&[&row], &[&format!("{name},2026-03-04 09:05:07,5")])[0];
            assert_eq!(partner.is_some(), is_own, "{name} as {saved}");
        }
    }

    #[test]
    fn of_repeats_within_a_minute_the_one_that_is_gone_has_no_partner() {
        let journal = ["t,2026-03-04 09:05:01,1", "t,2026-03-04 09:05:02,2"];
        assert_eq!(partners(&["t,3/4/2026 9:05,2"], &journal), [None, Some(0)]);
    }
}
