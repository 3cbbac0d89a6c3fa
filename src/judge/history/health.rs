//! Whether a test runs, and passes, as it used to.

use std::collections::BTreeMap;

use super::branch_runs::History;
use crate::dataset::{Series, Trend};
use crate::support::DAY;

/// How many of a test's latest runs show whether it is flaky.
pub(crate) const LATEST_RUNS: usize = 30;
/// How many of its usual turns a test or a metric misses before it counts as gone.
const MISSED_TURNS: u32 = 3;
const LONGEST_PAUSE: i64 = 2 * DAY;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Health {
    Sound,
    /// It has failed and passed again more than once.
    Flaky,
    /// It has failed in so many runs, up to its latest.
    Failing(usize),
    /// It has missed three of its turns. This is the index of its last context.
    Stopped(u32),
}

/// What a test's rows in one run were.
#[derive(Default, Clone, Copy)]
struct Attempts {
    passed: bool,
    failed: bool,
    context: u32,
}

/// How often something runs, in batches. A weekly test's turn comes in every seventh nightly one.
struct Turns {
    last_batch: Option<u32>,
    usual_gap: u32,
    longest_gap: u32,
}

impl Turns {
    fn missed(&self, until: u32) -> u32 {
        self.last_batch.map_or(0, |last| until.saturating_sub(last) / self.usual_gap)
    }
}

impl History {
    /// Takes the series of one test on one setup. Also returns how many of its turns it has missed.
    pub(in crate::judge) fn health(&self, all: &[Series]) -> (Health, u32) {
        let mut runs = BTreeMap::<u32, Attempts>::new();
        for row in all.iter().flat_map(|series| self.rows(series).iter().rev().take(LATEST_RUNS)) {
            let ending = self.dataset.ending(row);
            if ending.has_run() {
                let attempts = runs.entry(self.dataset.run(row)).or_default();
                attempts.passed |= ending.is_valid();
                attempts.failed |= !ending.is_valid();
                attempts.context = row.context;
            }
        }
        let (runs, latest): (Vec<u32>, Vec<Attempts>) =
            runs.into_iter().rev().take(LATEST_RUNS).unzip();
        let Some(last) = latest.first() else { return (Health::Sound, 0) };

        let turns = self.turns(runs.into_iter());
        // A machine that takes several commits at a time pauses while the others take theirs.
        let last_of_setup = self.last_batches_of_setups[last.context as usize];
        let pause = self.batch_count - 1 - last_of_setup;
        let is_usual_pause = pause + turns.usual_gap < 2 * turns.longest_gap;
        let missed =
            turns.missed(if is_usual_pause { last_of_setup } else { self.batch_count - 1 });
        let failing = latest.iter().take_while(|attempts| !attempts.passed).count();
        let across_runs =
            latest.array_windows().filter(|[later, earlier]| later.passed && !earlier.passed);
        let within_runs = latest.iter().filter(|attempts| attempts.passed && attempts.failed);
        let health = if missed >= MISSED_TURNS {
            Health::Stopped(last.context)
        } else if across_runs.count() + within_runs.count() >= 2 && failing < 3 {
            Health::Flaky
        } else if failing > 0 {
            Health::Failing(failing)
        } else {
            Health::Sound
        };
        (health, missed)
    }

    /// The same, but a machine has not stopped after a day or two, however many batches others ran.
    pub(super) fn lasting_health(&self, all: &[Series]) -> Health {
        let (health, _) = self.health(all);
        let Health::Stopped(context) = health else { return health };
        let last = &self.contexts()[context as usize];
        let batch = self.batches[self.dataset.runs[context as usize] as usize];
        let has_run_since = self.last_batches_of_setups[context as usize] > batch;
        if has_run_since || self.latest_time - last.time > LONGEST_PAUSE {
            health
        } else {
            Health::Sound
        }
    }

    /// Without this, no test can have stopped.
    pub(in crate::judge) fn is_long_enough_to_miss_turns(&self) -> bool {
        self.batch_count > MISSED_TURNS
    }

    /// Takes the latest runs of a test or a metric.
    fn turns(&self, runs: impl Iterator<Item = u32>) -> Turns {
        let mut batches: Vec<u32> =
            runs.take(LATEST_RUNS).map(|run| self.batches[run as usize]).collect();
        batches.sort_unstable();
        batches.dedup();
        let mut gaps: Vec<u32> =
            batches.array_windows().map(|[earlier, later]| later - earlier).collect();
        gaps.sort_unstable();
        Turns {
            last_batch: batches.last().copied(),
            usual_gap: gaps.get(gaps.len() * 3 / 4).copied().unwrap_or(1),
            longest_gap: gaps.last().copied().unwrap_or(1),
        }
    }

    /// The latest run in which a test passed.
    pub(super) fn last_pass(&self, all: &[Series]) -> u32 {
        let passed = |series: &Series| {
            self.rows(series).iter().rfind(|row| self.dataset.ending(row).is_valid())
        };
        all.iter().filter_map(passed).map(|row| self.dataset.run(row)).max().unwrap_or(0)
    }

    /// In how many of its turns a metric had no finite value, although its test passed in `last_pass`.
    pub(super) fn turns_without_value(&self, trend: &Trend, last_pass: u32) -> u32 {
        let runs = (0..trend.values.len()).rev().map(|index| trend.run(index));
        self.turns(runs).missed(self.batches[last_pass as usize])
    }

    pub(super) fn is_unmeasured(&self, trend: &Trend, last_pass: u32) -> bool {
        self.turns_without_value(trend, last_pass) >= MISSED_TURNS
    }
}
