//! Whether a test runs, and passes, as it used to.

use std::collections::BTreeMap;

use super::DAY;
use super::series::{History, Series, Trend};
use crate::formats::table::VALID;

/// How many of a test's latest runs show whether it is flaky.
pub(crate) const LATEST_RUNS: usize = 30;
/// How many of its usual turns a test or a metric misses before it counts as gone.
const MISSED_TURNS: u32 = 3;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Health {
    Sound,
    /// It has failed and passed again more than once.
    Flaky,
    /// It has failed in so many runs, up to its latest.
    Failing(usize),
    /// It has missed three of its turns. This is the place of its last context.
    Stopped(u32),
}

/// What a test's rows in one run were.
#[derive(Default, Clone, Copy)]
struct Attempts {
    passed: bool,
    failed: bool,
    place: u32,
}

/// Takes runs, the latest first. Where a night has one for each machine, a test's turn is every few.
fn usual_turn(runs: impl Iterator<Item = u32>) -> Option<u32> {
    let runs = Vec::from_iter(runs.take(LATEST_RUNS));
    let mut gaps = Vec::from_iter(runs.windows(2).map(|pair| pair[0] - pair[1]));
    gaps.sort_unstable();
    gaps.get(gaps.len() * 3 / 4).copied()
}

impl History {
    /// Takes the series of one test on one machine.
    ///
    /// Also returns how many of its turns it has missed.
    pub(super) fn health(&self, all: &[Series]) -> (Health, u32) {
        let mut runs = BTreeMap::<u32, Attempts>::new();
        for row in all.iter().flat_map(|series| series.rows.iter().rev().take(LATEST_RUNS)) {
            let state = self.subject(row).state.as_str();
            if !["skipped", "expected_failure"].contains(&state) {
                let attempts = runs.entry(self.runs[row.context as usize]).or_default();
                *attempts = Attempts {
                    passed: attempts.passed || state == VALID,
                    failed: attempts.failed || state != VALID,
                    place: row.context,
                };
            }
        }
        let latest = Vec::from_iter(runs.into_iter().rev().take(LATEST_RUNS));
        let Some((last, attempts)) = latest.first() else { return (Health::Sound, 0) };
        let missed = self.runs[self.runs.len() - 1] - last;
        let turn = usual_turn(latest.iter().map(|(run, _)| *run)).unwrap_or(self.longest_turn());
        let failing = latest.iter().take_while(|(_, attempts)| !attempts.passed).count();
        let recoveries =
            latest.windows(2).filter(|pair| pair[0].1.passed && !pair[1].1.passed).count()
                + latest.iter().filter(|(_, attempts)| attempts.passed && attempts.failed).count();
        let health = match () {
            () if missed >= MISSED_TURNS * turn => Health::Stopped(attempts.place),
            () if recoveries >= 2 && failing < 3 => Health::Flaky,
            () if failing > 0 => Health::Failing(failing),
            () => Health::Sound,
        };
        (health, missed / turn)
    }

    /// The latest run in which a test passed.
    pub(super) fn last_pass(&self, all: &[Series]) -> u32 {
        let passed = |series: &Series| {
            let row = series.rows.iter().rfind(|row| self.subject(row).state == VALID)?;
            Some(self.runs[row.context as usize])
        };
        all.iter().filter_map(passed).max().unwrap_or(0)
    }

    /// For a test that ran only once, how many runs its turn may take: those of the latest day.
    fn longest_turn(&self) -> u32 {
        let last = self.contexts.len() - 1;
        let first = self
            .contexts
            .partition_point(|context| context.time <= self.contexts[last].time - DAY)
            .min(last);
        self.runs[last] - self.runs[first] + 1
    }
}

impl Trend<'_> {
    /// In how many of its turns it had no finite value, although its test passed in `last_pass`.
    pub(super) fn missed_turns(&self, last_pass: u32) -> u32 {
        let runs = (0..self.values.len()).rev().map(|index| self.run(index));
        usual_turn(runs).map_or(0, |turn| (last_pass - self.run(self.values.len() - 1)) / turn)
    }

    pub(super) fn is_unmeasured(&self, last_pass: u32) -> bool {
        self.missed_turns(last_pass) >= MISSED_TURNS
    }
}
