//! Whether a test runs, and passes, as it used to.

use std::collections::BTreeMap;

use super::series::{History, Series};
use crate::formats::table::VALID;

/// How many of a test's latest runs show whether it is flaky.
const LATEST_RUNS: usize = 30;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Health {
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

impl History {
    /// Takes the series of one test on one machine.
    pub(super) fn health(&self, all: &[Series]) -> Health {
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
        let Some((last, attempts)) = latest.first() else { return Health::Sound };
        // Where a night has several runs, such as one for each machine, a test's turn is every few.
        let mut gaps = Vec::from_iter(latest.windows(2).map(|pair| pair[0].0 - pair[1].0));
        gaps.sort_unstable();
        let missed = self.runs[self.runs.len() - 1] - last;
        let turn = gaps.get(gaps.len() * 3 / 4).copied().unwrap_or(self.longest_turn());
        let failing = latest.iter().take_while(|(_, attempts)| !attempts.passed).count();
        let recoveries =
            latest.windows(2).filter(|pair| pair[0].1.passed && !pair[1].1.passed).count()
                + latest.iter().filter(|(_, attempts)| attempts.passed && attempts.failed).count();
        match () {
            () if missed >= 3 * turn => Health::Stopped(attempts.place),
            () if recoveries >= 2 && failing < 3 => Health::Flaky,
            () if failing > 0 => Health::Failing(failing),
            () => Health::Sound,
        }
    }

    /// For a test that ran only once, how many runs its turn may take: those of the latest day.
    fn longest_turn(&self) -> u32 {
        let (last, day) = (self.contexts.len() - 1, 86_400_000_000);
        let first = self
            .contexts
            .partition_point(|context| context.time <= self.contexts[last].time - day)
            .min(last);
        self.runs[last] - self.runs[first] + 1
    }
}
