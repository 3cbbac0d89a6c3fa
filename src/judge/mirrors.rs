//! A rate that was worked out from a time tells people nothing that the time does not.
//!
//! Such a rate is still judged, and is in the JSON. Only lists for people leave it out.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use super::compare::Row;
use crate::model::conversion_factor;

/// Rounding and medians keep a mirrored change from being exact, by at most this share of a value.
const MOST_DIFFERENCE: f64 = 0.002;
/// Two small changes are that close by chance, so the difference must be small beside the change too.
const MOST_SHARE_OF_CHANGE: f64 = 0.05;

/// Takes the rows of a list in order, each with a key that the rows of one test and verdict share.
pub(crate) struct Mirrors<Key> {
    count: usize,
    /// The logarithms of the times' ratios.
    times: HashMap<Key, Vec<f64>>,
    /// The same of the rates, each with its index in the list.
    rates: Vec<(usize, Key, f64)>,
}

impl<Key: Hash + Eq> Mirrors<Key> {
    pub(crate) fn new() -> Self {
        Self { count: 0, times: HashMap::new(), rates: Vec::new() }
    }

    /// `ratio` is the new value over the old one.
    pub(crate) fn add(&mut self, key: Key, unit: Option<&str>, ratio: f64) {
        if is_rate(unit) {
            self.rates.push((self.count, key, ratio.ln()));
        } else if unit.is_some() && conversion_factor(unit, Some("s")).is_some() {
            self.times.entry(key).or_default().push(ratio.ln());
        }
        self.count += 1;
    }

    /// The indices of the rates that moved by just the inverse of a time.
    pub(crate) fn indices(&self) -> HashSet<usize> {
        let is_inverse = |rate: f64, time: f64| {
            (rate + time).abs() < MOST_DIFFERENCE.min(MOST_SHARE_OF_CHANGE * time.abs())
        };
        let mirrored = self.rates.iter().filter(|(_, key, rate)| {
            self.times.get(key).into_iter().flatten().any(|time| is_inverse(*rate, *time))
        });
        mirrored.map(|(index, ..)| *index).collect()
    }

    /// `list` is the one whose rows were added.
    pub(crate) fn remove_from<T>(&self, list: Vec<T>) -> Vec<T> {
        let indices = self.indices();
        let others = list.into_iter().enumerate().filter(|(index, _)| !indices.contains(index));
        others.map(|(_, row)| row).collect()
    }
}

pub(crate) fn is_rate(unit: Option<&str>) -> bool {
    unit.is_some_and(|unit| unit.ends_with("/s"))
}

impl Mirrors<String> {
    pub(crate) fn add_row(&mut self, row: &Row) {
        let key = format!("{:?}", (&row.name, row.rank, &row.machine, row.verdict));
        let ratio = row.base.zip(row.new).map_or(f64::NAN, |(base, new)| new / base);
        self.add(key, row.unit.as_deref(), ratio);
    }
}

pub(crate) fn without_mirrors(rows: Vec<Row>) -> Vec<Row> {
    let mut mirrors = Mirrors::new();
    for row in &rows {
        mirrors.add_row(row);
    }
    mirrors.remove_from(rows)
}

#[cfg(test)]
mod tests {
    use super::Mirrors;

    #[test]
    fn only_the_inverse_of_a_time_of_the_same_test_is_left_out() {
        let rows = [
            ("a", "items/s", 0.5),
            ("a", "ms", 2.0),
            ("a", "B/s", 0.45),
            ("b", "items/s", 0.5),
            ("b", "MiB", 2.0),
            ("c", "s", 1.001),
            ("c", "tok/s", 1.0),
        ];
        let mut mirrors = Mirrors::new();
        for (test, unit, ratio) in rows {
            mirrors.add(test, Some(unit), ratio);
        }
        assert_eq!(mirrors.remove_from(rows.to_vec()), rows[1..]);
    }
}
