//! The ranks of a parallel job as `show` prints them: as one result.

use indexmap::IndexMap;

use super::summary;
use crate::judge::jobs::{Jobs, Share};
use crate::model::{PerfResult, RecordedTest, State};
use crate::render::table::Align::{Left, Right};
use crate::render::table::Table;
use crate::support::{figure, scaled_unit};

/// Puts the ranks of each job together, the slowest first. A rank that went wrong comes before that.
pub(super) fn of(tests: &[RecordedTest]) -> Vec<Vec<&RecordedTest>> {
    let (mut jobs, mut attempts) = (IndexMap::<_, Vec<_>>::new(), IndexMap::<_, usize>::new());
    for (at, test) in tests.iter().enumerate() {
        let (name, rank) = (&test.result.perf_case_name, test.result.rank);
        let attempt =
            rank.map(|rank| *attempts.entry((name, rank)).and_modify(|it| *it += 1).or_default());
        jobs.entry((name, attempt.ok_or(at))).or_default().push(test);
    }
    for ranks in jobs.values_mut().filter(|ranks| ranks.len() > 1) {
        let order = |RecordedTest { result, .. }: &RecordedTest| {
            let time = result.perf_time.or(result.total_time).map_or(0.0, |time| time.as_f64());
            (matches!(result.state, Some(State::Failed | State::Invalid)), (time * 1e6) as u64)
        };
        ranks.sort_by_key(|test| (std::cmp::Reverse(order(test)), test.result.rank));
    }
    jobs.into_values().collect()
}

/// Says what the first of several ranks stands for.
pub(super) fn note(ranks: &[&RecordedTest]) -> Option<String> {
    let alike = ranks.iter().filter(|it| it.result.state == ranks[0].result.state).count();
    (ranks.len() > 1).then(|| {
        match ranks[0].result.state_word().filter(|_| !ranks[0].result.is_valid()) {
            Some(state) => format!("{alike} of {} ranks {state}", ranks.len()),
            None => format!("the slowest of {} ranks", ranks.len()),
        }
    })
}

pub(super) fn in_full(ranks: &[&RecordedTest]) -> String {
    let (first, notes) = (&ranks[0].result, summary::notes(ranks[0]));
    let Some(note) = note(ranks) else { return summary::of_result(first, &notes) };
    // Each GPU is sampled by one rank, which may be any.
    let is_on_host = |it: &&&RecordedTest| it.result.hostname == first.hostname;
    let gpu_usage =
        ranks.iter().filter(is_on_host).flat_map(|it| it.result.gpu_usage.clone()).collect();
    let (metrics, perf_time, throughput, total_time) = Default::default();
    let result =
        PerfResult { metrics, perf_time, throughput, total_time, gpu_usage, ..first.clone() };
    let text = summary::of_result(&result, &[vec![note], notes].concat());
    text.replacen('\n', &format!("\n{}", across_ranks(ranks)), 1)
}

/// Each metric at its worst rank, and over all ranks that have it.
fn across_ranks(ranks: &[&RecordedTest]) -> String {
    let mut jobs = Jobs::new();
    for result in ranks.iter().map(|test| &test.result) {
        for metric in result.figures().filter(|metric| !metric.is_of_profile()) {
            let key = (metric.name.clone(), metric.unit.clone());
            jobs.add(key, &Share::of(0, Some(&metric)), || (result.rank, metric.value.as_f64()));
        }
    }
    let numbers = ["at rank", "min", "mean", "max", "ranks"].map(|title| (title, Right));
    let mut table =
        Table::new(&[&[("metric", Left), ("worst", Right), ("unit", Left)], &numbers[..]].concat());
    for ((name, unit), job) in &jobs.0 {
        let (rank, value) = job.worst;
        let (unit, factor) = scaled_unit(value, unit.as_deref().unwrap_or_default());
        let spread =
            job.spread().map(|it| it.map(|value| figure(value * factor))).unwrap_or_default();
        let start = [name.clone(), figure(value * factor), unit, rank.unwrap_or(0).to_string()];
        table.add(start.into_iter().chain(spread).chain([job.ranks.to_string()]));
    }
    table.render(2)
}
