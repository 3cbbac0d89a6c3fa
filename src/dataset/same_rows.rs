//! Which rows are the same, although they came by different ways.
//!
//! A row is known by its run, its setup, its test, its metric and its attempt. The value counts only
//! where the times differ, and so leave a doubt whether it is the same run.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hash};

use foldhash::HashMap;
use foldhash::fast::FixedState;

use super::context::Context;
use super::labels::is_same_commit;
use super::subjects::Subject;
use super::table::{Row, Table};
use crate::support::DAY;

/// The parts of one run begin at different times, and a spreadsheet may shift a time's zone.
pub(super) const SAME_RUN: i64 = DAY / 2;
const SECOND: i64 = 1_000_000;

impl Context {
    /// The time that tells it from another run of the same id. An id with a hash needs none.
    pub(super) fn identifying_time(&self) -> i64 {
        let is_hash = |text: &str| text.len() == 16 && u64::from_str_radix(text, 16).is_ok();
        let has_hash = self.run_id.rsplit_once('@').is_some_and(|(_, end)| is_hash(end));
        if has_hash { 0 } else { self.time }
    }

    /// Whether its time is the other's, cut or rounded to a millisecond, a second, a minute or a day.
    pub(super) fn has_shortened_time_of(&self, other: &Self) -> bool {
        let [own, other] = [self, other].map(Self::identifying_time);
        let precision = [DAY, 60 * SECOND, SECOND, 1000].into_iter().find(|step| own % step == 0);
        own == other || precision.is_some_and(|step| (-step / 2..step).contains(&(other - own)))
    }

    fn is_of_other_commit_or_shard(&self, other: &Self) -> bool {
        let commits = self.commit.as_deref().zip(other.commit.as_deref());
        commits.is_some_and(|(own, other)| !is_same_commit(own, other))
            || self.is_of_other_shard(other)
    }

    fn is_of_other_shard(&self, other: &Self) -> bool {
        self.shard.is_some() && other.shard.is_some() && self.shard != other.shard
    }
}

/// A row with all that it refers to.
#[derive(Clone, Copy)]
pub(super) struct WholeRow<'a> {
    pub(super) context: &'a Context,
    pub(super) subject: Subject<'a>,
    pub(super) value: f64,
    /// How many rows of its run had its test and metric before it.
    attempt: u32,
    /// A hash of its run's id, its test and its metric.
    name_key: u64,
}

fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

/// Takes rows in the order of their file.
pub(super) fn whole_rows<'a>(
    rows: impl Iterator<Item = (&'a Table, &'a Row)>,
) -> Vec<WholeRow<'a>> {
    let mut attempts = HashMap::<u64, u32>::default();
    let whole = |(table, row): (&'a Table, &'a Row)| {
        let (context, subject) = (table.context(row), table.subject(row));
        // A row without a metric has only its state to say.
        let topic = subject.metric().ok_or(&subject.ending.state);
        let name_key = hash((&context.run_id, subject.name, subject.rank.unwrap_or(0), topic));
        let mut row = WholeRow { context, subject, value: row.value, attempt: 0, name_key };
        let earlier =
            attempts.entry(hash((row.setup_key(), context.time, &context.shard))).or_default();
        row.attempt = *earlier;
        *earlier += 1;
        row
    };
    rows.map(whole).collect()
}

impl WholeRow<'_> {
    fn setup_key(&self) -> u64 {
        hash((self.name_key, &self.context.machine, &self.context.environment))
    }

    fn outcome(&self) -> (&str, Option<u64>) {
        let value = Some(self.value).filter(|value| !value.is_nan());
        (&self.subject.ending.state, value.map(f64::to_bits))
    }

    /// Whether the two have the same state, and one value is the other with fewer digits.
    pub(super) fn agrees_with(&self, other: &Self) -> bool {
        let is_rounded =
            is_rounding_of(self.value, other.value) || is_rounding_of(other.value, self.value);
        self.outcome() == other.outcome() || (is_rounded && self.outcome().0 == other.outcome().0)
    }
}

/// Whether `long` gives `short` when it is written with as many digits.
pub(super) fn is_rounding_of(short: f64, long: f64) -> bool {
    if !short.is_finite() || !long.is_finite() {
        return false;
    }
    let spelled = short.to_string();
    let decimals = spelled.split_once('.').map_or(0, |(_, decimals)| decimals.len());
    // Spreadsheets keep 15 digits, also of a large whole number.
    let half_step = (0.5 * 0.1_f64.powi(decimals as i32)).max(1e-14 * long.abs());
    (short - long).abs() <= half_step * (1.0 + 1e-9)
}

/// The ways to find a row again.
#[derive(Clone, Copy)]
enum Lookup {
    Value,
    Attempt,
    ValueOnAnySetup,
}

impl Lookup {
    const ALL: [Self; 3] = [Self::Value, Self::Attempt, Self::ValueOnAnySetup];

    fn key(self, row: &WholeRow) -> u64 {
        match self {
            Self::Value => hash((0, row.setup_key(), row.outcome())),
            Self::Attempt => hash((1, row.setup_key(), row.attempt)),
            Self::ValueOnAnySetup => hash((2, row.name_key, &row.context.hostname, row.outcome())),
        }
    }
}

/// Rows that are there already. Each can be the partner of one other row.
#[derive(Default)]
pub(super) struct KnownRows<'a> {
    pub(super) rows: Vec<WholeRow<'a>>,
    /// The keys, the time and the index of each row that has no partner yet.
    free: BTreeSet<(u64, i64, u32)>,
}

/// For each of some rows, the index of the known row that it is.
pub(super) type Partners = Vec<Option<u32>>;

impl<'a> KnownRows<'a> {
    pub(super) fn add(&mut self, row: WholeRow<'a>) {
        self.rows.push(row);
        self.release(self.rows.len() as u32 - 1);
    }

    /// Lets a row have another partner.
    pub(super) fn release(&mut self, index: u32) {
        self.free.extend(self.entries(index));
    }

    fn entries(&self, index: u32) -> [(u64, i64, u32); 3] {
        let row = &self.rows[index as usize];
        Lookup::ALL.map(|lookup| (lookup.key(row), row.context.identifying_time(), index))
    }

    /// Finds partners for the rows that have none, among those whose time lies within `reach`.
    fn pair(
        &mut self,
        rows: &[WholeRow],
        partners: &mut Partners,
        (lookup, reach): (Lookup, i64),
        fits: impl Fn(&WholeRow, &WholeRow) -> bool,
    ) {
        for (row, partner) in rows.iter().zip(partners).filter(|(_, partner)| partner.is_none()) {
            let (key, time) = (lookup.key(row), row.context.identifying_time());
            let near =
                (key, time.saturating_sub(reach), 0)..=(key, time.saturating_add(reach), u32::MAX);
            let mut candidates = self.free.range(near).map(|(.., index)| *index);
            *partner = candidates.find(|index| fits(&self.rows[*index as usize], row));
            for entry in partner.map(|index| self.entries(index)).into_iter().flatten() {
                self.free.remove(&entry);
            }
        }
    }

    /// The rows that say what a known one says, as those of a copy or a resaved table do.
    pub(super) fn find_repeats(&mut self, rows: &[WholeRow]) -> Partners {
        let mut partners = vec![None; rows.len()];
        self.pair(rows, &mut partners, (Lookup::Value, 0), |known, row| {
            // A run that is added again with another `--commit` keeps its time.
            let is_same_time = known.context.time == row.context.time
                && !known.context.is_of_other_shard(row.context);
            is_same_time || !known.context.is_of_other_commit_or_shard(row.context)
        });
        self.pair(rows, &mut partners, (Lookup::Value, SAME_RUN - 1), |known, row| {
            !known.context.is_of_other_commit_or_shard(row.context)
        });
        self.pair(rows, &mut partners, (Lookup::Attempt, DAY), |known, row| {
            let [left, right] = [known.context, row.context];
            (left.has_shortened_time_of(right) || right.has_shortened_time_of(left))
                && !left.is_of_other_commit_or_shard(right)
                && known.agrees_with(row)
        });
        partners
    }

    /// The rows that are known under another machine, environment or shard. Only a recorded time,
    /// which is finer than a second, shows that they are of the same run.
    pub(super) fn find_relabelled(&mut self, rows: &[WholeRow], partners: &mut Partners) {
        let is_recorded = |row: &WholeRow| row.context.identifying_time() % SECOND != 0;
        if rows.iter().any(is_recorded) {
            self.pair(rows, partners, (Lookup::ValueOnAnySetup, 0), |_, row| is_recorded(row));
        }
    }

    /// The rows that are known with another value.
    pub(super) fn find_corrections(&mut self, rows: &[WholeRow], partners: &mut Partners) {
        self.pair(rows, partners, (Lookup::Attempt, 0), |known, row| {
            !known.context.is_of_other_commit_or_shard(row.context)
        });
    }
}

#[cfg(test)]
mod tests {
    use super::is_rounding_of;

    #[test]
    fn a_rounding_has_the_first_digits_of_the_value() {
        for (short, long, expected) in [
            (100.12, 100.123_456, true),
            (100.0, 100.4, true),
            (0.333_333_333_333_333, 1.0 / 3.0, true),
            (1.234_567_890_123_46e18, 1.234_567_890_123_456_8e18, true),
            (100.12, 100.126, false),
            (100.123_456, 100.12, false),
            (0.1, 100.0, false),
            (f64::INFINITY, 1.0, false),
        ] {
            assert_eq!(is_rounding_of(short, long), expected, "{short} {long}");
        }
    }
}
