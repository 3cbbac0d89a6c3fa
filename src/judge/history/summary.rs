//! Whether the suite as a whole is faster than it was.

use std::collections::BTreeMap;

use serde::Serialize;

use super::branch_runs::History;
use super::health::Health;
use super::judged::Judged;
use crate::dataset::Context;
use crate::judge::gate::Gate;
use crate::judge::note::Note;
use crate::model::{Better, Timestamp};
use crate::support::{CodedNote, DAY, Error, Result, parallel, quantile, texts_and_codes};

/// The level at a point is the median of so many runs up to it.
const RUNS_OF_A_POINT: usize = 5;

/// How some series have moved together.
#[derive(Debug, Clone, Default, Serialize)]
pub(crate) struct Movement {
    /// The geometric mean of their ratios, less one. It is positive if they are worse.
    pub(crate) change: f64,
    /// How many are worse by their limit, and how many better.
    pub(crate) slower: usize,
    pub(crate) faster: usize,
    pub(crate) series: usize,
}

#[derive(Debug, Serialize)]
pub(crate) struct OfMachine {
    pub(crate) machine: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) environment: Option<String>,
    #[serde(flatten)]
    pub(crate) movement: Movement,
}

#[derive(Debug, Serialize)]
pub(crate) struct Summary {
    #[serde(flatten)]
    pub(crate) movement: Movement,
    pub(crate) machines: Vec<OfMachine>,
    pub(crate) notes: Vec<String>,
    pub(crate) coded_notes: Vec<CodedNote>,
}

/// What some series have done since a point.
#[derive(Clone, Copy, Default)]
pub(super) struct Total {
    /// The sum of the logarithms of their ratios, which is positive if they are worse.
    logarithms: f64,
    slower: usize,
    faster: usize,
    pub(super) series: usize,
}

impl History {
    /// `since` is a date or a commit. It takes the series that ran then, and still do.
    pub(crate) fn summary(&self, since: &str, gate: &Gate) -> Result<Summary> {
        let last_context = self.last_context_up_to(since)?;
        let of_tests = parallel::map(self.dataset.tests().collect::<Vec<_>>(), |test| {
            let all = &self.dataset.series[test.clone()];
            let last = self.last_row(all);
            let counts = !self.is_quarantined(self.dataset.subject(last).name)
                && !matches!(self.health(all).0, Health::Stopped(_));
            let mut total = Total::default();
            let mut judged_count = 0;
            for judged in test.filter_map(|number| self.judge(number, all, gate)) {
                judged_count += 1;
                if counts && judged.counts_in_summary(self, self.dataset.run(last)) {
                    total.add(Total::of_move(
                        &judged,
                        level_at(&judged, last_context),
                        judged.now(),
                    ));
                }
            }
            (self.dataset.context(last), total, judged_count)
        });
        let mut by_setup = BTreeMap::<_, Total>::new();
        let mut overall = Total::default();
        let mut left_out = 0;
        for (context, total, judged_count) in of_tests {
            left_out += judged_count - total.series;
            overall.add(total);
            if total.series > 0 {
                by_setup.entry((&context.machine, &context.environment)).or_default().add(total);
            }
        }
        if by_setup.is_empty() {
            let message = format!(
                "no series with a known direction ran at {since} and still runs; give a later --since"
            );
            return Err(Error::refusal("nothing_to_judge", message));
        }
        let mut notes = self.notes.clone();
        if left_out > 0 {
            notes.push(Note::LeftOutOfSummary { count: left_out });
        }
        let (notes, coded_notes) = texts_and_codes(&notes);
        let machines = by_setup.into_iter().map(|((machine, environment), total)| OfMachine {
            machine: machine.clone(),
            environment: environment.clone(),
            movement: total.movement(),
        });
        Ok(Summary {
            movement: overall.movement(),
            machines: machines.collect(),
            notes,
            coded_notes,
        })
    }

    /// The index of the last context of a commit, or of a day. A day before all runs gives the first run's.
    fn last_context_up_to(&self, since: &str) -> Result<u32> {
        let contexts = self.contexts();
        let is_commit = |context: &Context| {
            context.commit.as_ref().is_some_and(|commit| {
                commit == since || (since.len() >= 4 && commit.starts_with(since))
            })
        };
        if let Some(index) = contexts.iter().rposition(is_commit) {
            return Ok(index as u32);
        }
        let Ok(time) = since.parse::<Timestamp>() else {
            let message = format!(
                "{since:?} is no commit that the history has measured, and no date such as 2026-06-01"
            );
            return Err(Error::refusal("unknown_run", message));
        };
        let is_day = time.naive().time() == chrono::NaiveTime::MIN;
        let end = time.unix_micros() + if is_day { DAY - 1 } else { 0 };
        let dates = self.dates().of_contexts;
        let first_batch = self
            .dataset
            .runs
            .iter()
            .take(contexts.len())
            .take_while(|run| self.batches[**run as usize] == 0)
            .count();
        Ok(dates.partition_point(|date| *date <= end).max(first_batch).max(1) as u32 - 1)
    }
}

impl Judged<'_> {
    /// Whether it has a direction, and still gets values when its test runs.
    pub(super) fn counts_in_summary(&self, history: &History, last_run_of_test: u32) -> bool {
        !self.policy.is_in_doubt() && !history.is_unmeasured(&self.trend, last_run_of_test)
    }
}

/// The median of the last few runs up to a context, since the last change. NaN before the first run.
pub(super) fn level_at(judged: &Judged, last_context: u32) -> f64 {
    let end = judged.trend.contexts.partition_point(|context| *context <= last_context);
    let changes = judged.detection.shifts.iter().map(|shift| shift.between.start);
    let last_change = changes.filter(|start| *start < end).max().unwrap_or(0);
    let values = &judged.trend.values[last_change.max(end.saturating_sub(RUNS_OF_A_POINT))..end];
    let mut copy = [0.0; RUNS_OF_A_POINT];
    copy[..values.len()].copy_from_slice(values);
    quantile(&mut copy[..values.len()], 0.5)
}

impl Total {
    /// It is empty if the two levels have no ratio.
    pub(super) fn of_move(judged: &Judged, then: f64, now: f64) -> Self {
        let sign = if judged.policy.better == Better::Lower { 1.0 } else { -1.0 };
        let logarithm = sign * (now / then).ln();
        if !logarithm.is_finite() {
            return Self::default();
        }
        let is_large = (now - then).abs() >= judged.policy.tolerance(then);
        Self {
            logarithms: logarithm,
            slower: usize::from(is_large && logarithm > 0.0),
            faster: usize::from(is_large && logarithm < 0.0),
            series: 1,
        }
    }

    pub(super) fn add(&mut self, other: Self) {
        self.logarithms += other.logarithms;
        self.slower += other.slower;
        self.faster += other.faster;
        self.series += other.series;
    }

    pub(super) fn movement(self) -> Movement {
        let Self { logarithms, slower, faster, series } = self;
        Movement { change: (logarithms / series as f64).exp_m1(), slower, faster, series }
    }
}
