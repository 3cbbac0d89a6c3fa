//! Results in the formats of other tools.

mod bencher;
mod github_benchmark;
mod junit;

pub(crate) use bencher::bencher;
pub(crate) use github_benchmark::github_benchmark;
pub(crate) use junit::{Regressions, junit};

use std::collections::HashMap;

use crate::formats::names::{label_repeats, number_repeats};
use crate::formats::rabbit::rank_suffix;
use crate::model::{Metric, PerfResult, Run};
use crate::support::{range, some_of};

/// A result under a name that no other in its export has.
struct Named<'a> {
    name: String,
    run: &'a Run,
    result: &'a PerfResult,
}

/// A run's results, less each failed attempt that a rerun replaced.
fn final_attempts(run: &Run) -> impl Iterator<Item = &PerfResult> {
    fn identity(result: &PerfResult) -> impl Eq + std::hash::Hash {
        (&result.perf_case_name, result.rank, &result.device_subtype, &result.framework)
    }
    let results = || run.results.iter().map(|test| &test.result).enumerate();
    let attempts = results().filter(|(_, result)| result.belongs_in_views());
    let last = HashMap::<_, _>::from_iter(attempts.map(|(index, it)| (identity(it), index)));
    results().filter_map(move |(index, result)| {
        let is_replaced = last.get(&identity(result)).is_some_and(|last| *last > index);
        (result.is_valid() || !result.belongs_in_views() || !is_replaced).then_some(result)
    })
}

/// Tells apart the results that share a name: by rank, GPU, harness and file, and else by number.
fn named<'a>(
    runs: &'a [Run],
    name: fn(&PerfResult) -> String,
    warnings: &mut Vec<String>,
) -> Vec<Named<'a>> {
    let of_run = |run| final_attempts(run).map(move |it| Named { name: name(it), run, result: it });
    let mut all = Vec::from_iter(runs.iter().flat_map(of_run));
    let labels: [fn(&Run, &PerfResult) -> Option<String>; 4] = [
        |_, result| result.rank.filter(|rank| *rank > 0).map(|rank| format!("rank {rank}")),
        |_, result| result.device_subtype.clone(),
        |_, result| result.framework.clone(),
        // The id of a run is no lasting name, unless it is that of another harness's file.
        |run, _| {
            let id = run.run_id.trim_end_matches(".gz");
            [".json", ".xml", ".txt"].iter().any(|end| id.ends_with(end)).then(|| id.to_owned())
        },
    ];
    for label in labels {
        label_repeats(all.iter_mut().map(|it| (&mut it.name, label(it.run, it.result))));
    }
    let renamed = number_repeats(all.iter_mut().map(|it| &mut it.name), str::to_owned);
    if !renamed.is_empty() {
        let names = some_of(&renamed, 3);
        warnings.push(format!("a test that ran several times is numbered in order ({names})"));
    }
    all
}

/// The finite values of each valid test. Parts are left out, since the other tool would judge them.
pub(crate) fn valid_metrics(
    runs: &[Run],
    warnings: &mut Vec<String>,
) -> Vec<(String, Vec<Metric>)> {
    let (mut tests, mut left_out) = (Vec::new(), Vec::new());
    let name = |result: &PerfResult| result.perf_case_name.clone() + &rank_suffix(result);
    for Named { name, result, .. } in named(runs, name, warnings) {
        if !result.is_valid() {
            left_out.extend(result.belongs_in_views().then_some(name));
            continue;
        }
        let figures = result
            .figures()
            .filter(|metric| metric.part_of.is_none())
            .map(|metric| metric.into_owned());
        let (finite, others): (Vec<_>, _) = figures.partition(|it| it.value.as_f64().is_finite());
        left_out.extend(others.iter().map(|metric| format!("{name} {}", metric.name)));
        tests.extend((!finite.is_empty()).then_some((name, finite)));
    }
    if !left_out.is_empty() {
        let names = some_of(&left_out, 3);
        warnings.push(format!("what is not valid or not finite is left out: {names}"));
    }
    tests
}

/// The least and the greatest sample, if there are several.
fn spread(metric: &Metric) -> Option<(f64, f64)> {
    let (least, most) = range(metric.samples.iter().map(|sample| sample.as_f64()));
    (metric.samples.len() > 1 && (most - least).is_finite()).then_some((least, most))
}
