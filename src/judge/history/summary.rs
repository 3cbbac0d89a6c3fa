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

/// The logarithm of a series' ratio, positive if it is worse, and whether that reaches its limit.
type Ratio = (f64, bool);

impl Movement {
    fn of(ratios: &[Ratio]) -> Self {
        let count = |sign: f64| {
            ratios.iter().filter(|(ratio, is_large)| *is_large && ratio * sign > 0.0).count()
        };
        let mean = ratios.iter().map(|(ratio, _)| ratio).sum::<f64>() / ratios.len() as f64;
        Self {
            change: mean.exp_m1(),
            slower: count(1.0),
            faster: count(-1.0),
            series: ratios.len(),
        }
    }
}

impl History {
    /// `since` is a date or a commit. It takes the series that ran then, and still do.
    pub(crate) fn summary(&self, since: &str, gate: &Gate) -> Result<Summary> {
        let last_context = self.last_context_up_to(since)?;
        let ratios = parallel::map(self.dataset.tests().collect::<Vec<_>>(), |test| {
            let all = &self.dataset.series[test.clone()];
            let last = self.last_row(all);
            let counts = !self.is_quarantined(self.dataset.subject(last).name)
                && !matches!(self.health(all).0, Health::Stopped(_));
            let judged = test.filter_map(|number| self.judge(number, all, gate));
            let ratios: Vec<Option<Ratio>> = judged
                .map(|judged| ratio_since(&judged, last_context).filter(|_| counts))
                .collect();
            (self.dataset.context(last), ratios)
        });
        let mut by_setup = BTreeMap::<_, Vec<Ratio>>::new();
        let mut left_out = 0;
        for (context, ratios) in ratios {
            left_out += ratios.iter().filter(|ratio| ratio.is_none()).count();
            for ratio in ratios.into_iter().flatten() {
                by_setup.entry((&context.machine, &context.environment)).or_default().push(ratio);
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
        let of_machine = |((machine, environment), ratios): (
            &(&Option<String>, &Option<String>),
            &Vec<Ratio>,
        )| OfMachine {
            machine: (*machine).clone(),
            environment: (*environment).clone(),
            movement: Movement::of(ratios),
        };
        let machines = by_setup.iter().map(of_machine).collect();
        Ok(Summary {
            movement: Movement::of(&by_setup.into_values().flatten().collect::<Vec<_>>()),
            machines,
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

/// `None` for a series without a direction, a value at that point, or a ratio.
fn ratio_since(judged: &Judged, last_context: u32) -> Option<Ratio> {
    let Judged { trend, policy, detection, .. } = judged;
    let end = trend.contexts.partition_point(|context| *context <= last_context);
    if end == 0 || policy.is_in_doubt() {
        return None;
    }
    let changes = detection.shifts.iter().map(|shift| shift.between.start);
    let start = changes
        .filter(|start| *start < end)
        .max()
        .unwrap_or(0)
        .max(end.saturating_sub(RUNS_OF_A_POINT));
    let (then, now) = (quantile(&mut trend.values[start..end].to_vec(), 0.5), judged.now());
    let ratio = (now / then).ln() * if policy.better == Better::Lower { 1.0 } else { -1.0 };
    ratio.is_finite().then(|| (ratio, now != then && (now - then).abs() >= policy.tolerance(then)))
}
