//! A table of many tests, with one line for each.

use indexmap::{IndexMap, IndexSet};

use super::{jobs, summary};
use crate::model::{GpuUsage, Metric, PerfResult, RecordedTest, State};
use crate::render::table::Align::{Left, Right};
use crate::render::table::Table;
use crate::support::{figure, quantity};

const METRICS_IN_A_ROW: usize = 3;
const LONGEST_REASON: usize = 70;

/// Of more than `most` tests, shows those that went wrong, then those with metrics, then the slowest.
/// Each of the `jobs` is shown by its first rank.
pub(super) fn of_tests(jobs: &[Vec<&RecordedTest>], most: usize) -> String {
    let tests = Vec::from_iter(jobs.iter().map(|ranks| ranks[0]));
    let interest = |result: &PerfResult| {
        let went_wrong = matches!(result.state, Some(State::Failed | State::Invalid));
        (went_wrong, !result.metrics.is_empty(), (seconds(result).unwrap_or(0.0) * 1e6) as u64)
    };
    let mut shown: Vec<usize> = (0..tests.len()).collect();
    shown.sort_by_key(|index| std::cmp::Reverse(interest(&tests[*index].result)));
    shown.truncate(most);
    shown.sort_unstable();

    let mut table = Table::new(&[
        ("test", Left),
        ("state", Left),
        ("time s", Right),
        ("energy J", Right),
        ("metrics", Left),
        ("notes", Left),
    ]);
    shown.iter().for_each(|index| table.add(row(&jobs[*index])));
    let mut counts: IndexMap<&str, usize> = IndexMap::new();
    for test in &tests {
        *counts.entry(test.result.state_word().unwrap_or("without a state")).or_default() += 1;
    }
    let mut totals = Vec::from_iter(counts.iter().map(|(state, count)| format!("{count} {state}")));
    if tests.len() > most {
        totals.push(format!("{} not shown", tests.len() - most));
    }
    table.render(0) + &totals.join(", ") + if tests.is_empty() { "" } else { "\n" }
}

fn seconds(result: &PerfResult) -> Option<f64> {
    result.perf_time.map(|time| time.as_f64() / 1e3).or(result.total_time.map(|time| time.as_f64()))
}

fn row(ranks: &[&RecordedTest]) -> [String; 6] {
    let (test, result) = (ranks[0], &ranks[0].result);
    let gpus = || ranks.iter().flat_map(|it| &it.result.gpu_usage);
    let of_rank = |test: &&RecordedTest| -> Option<f64> {
        let of_gpu =
            |gpu: &GpuUsage| Some(gpu.credible().energy_j? * test.result.share_of_energy(gpu)?);
        test.result.gpu_usage.iter().map(of_gpu).sum()
    };
    let joules: Option<f64> = ranks.iter().map(of_rank).sum();
    let spell = |metric: &Metric| {
        let unit = metric.unit.as_deref().unwrap_or_default();
        format!("{} {}", metric.name, quantity(metric.value.as_f64(), unit))
    };
    // Often only rank 0 prints a metric.
    let mut all = IndexMap::new();
    for metric in ranks.iter().flat_map(|it| &it.result.metrics).filter(|it| !it.is_of_profile()) {
        all.entry(&metric.name).or_insert(metric);
    }
    let mut metrics = Vec::from_iter(all.values().copied().take(METRICS_IN_A_ROW).map(spell));
    if all.len() > METRICS_IN_A_ROW {
        metrics.push(format!("{} more", all.len() - METRICS_IN_A_ROW));
    }
    let shorten = |reason: &String| reason.chars().take(LONGEST_REASON).collect();
    let mut notes: IndexSet<String> =
        result.reason.iter().map(shorten).chain(jobs::note(ranks)).collect();
    notes.extend(summary::notes(test));
    notes.extend(result.gpu_usage.iter().flat_map(summary::gpu_notes));
    notes.extend(summary::doubts(result));
    [
        result.perf_case_name.clone(),
        result.state_word().unwrap_or_default().to_owned(),
        seconds(result).map(figure).unwrap_or_default(),
        joules.filter(|_| gpus().next().is_some()).map(figure).unwrap_or_default(),
        metrics.join(", "),
        Vec::from_iter(notes).join("; "),
    ]
}
