//! Results in the formats of other tools.

mod bencher;
mod github_benchmark;
mod junit;

pub(crate) use bencher::bencher;
pub(crate) use github_benchmark::github_benchmark;
pub(crate) use junit::{Regressions, junit};

use indexmap::IndexMap;

use crate::formats::rabbit::rank_suffix;
use crate::model::{Metric, Run};
use crate::support::range;

/// The last finite value of each valid test's metrics, under a name that no other test has.
fn valid_metrics(runs: &[Run]) -> IndexMap<String, Vec<Metric>> {
    let results = runs.iter().flat_map(|run| &run.results).map(|test| &test.result);
    let entries = results.filter(|result| result.is_valid()).map(|result| {
        let metrics = result.figures().filter(|metric| metric.value.as_f64().is_finite());
        let metrics = Vec::from_iter(metrics.map(|metric| metric.into_owned()));
        (result.perf_case_name.clone() + &rank_suffix(result), metrics)
    });
    entries.filter(|(_, metrics)| !metrics.is_empty()).collect()
}

/// The least and the greatest sample, if there are several.
fn spread(metric: &Metric) -> Option<(f64, f64)> {
    let (least, most) = range(metric.samples.iter().map(|sample| sample.as_f64()));
    (metric.samples.len() > 1 && (most - least).is_finite()).then_some((least, most))
}
