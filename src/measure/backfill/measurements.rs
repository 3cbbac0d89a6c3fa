//! What the rounds have measured, and the one result of each test and commit that it comes to.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::drift::estimate;
use crate::judge::compare::Gate;
use crate::model::PerfResult;

/// A test's name and its rank.
type TestKey = (String, Option<u32>);
/// A test and the identity of a metric, or none for the test's own time.
type SeriesKey = (TestKey, Option<String>);

/// A value is known well enough once its error is this share of the limit.
const SHARE_OF_LIMIT: f64 = 1.0 / 3.0;
/// The noisiest series would otherwise make every suite take all its rounds.
const SHARE_OF_SERIES: f64 = 0.9;

pub(super) struct Measurements {
    /// By the number of a commit, how often it has run.
    pub(super) counts: Vec<u32>,
    /// By the number of a commit, the latest result of each test.
    latest: Vec<IndexMap<TestKey, PerfResult>>,
    /// The number of the commit and the value, in the order of time.
    series: HashMap<SeriesKey, Vec<(usize, f64)>>,
}

impl Measurements {
    pub(super) fn new(commits: usize) -> Self {
        Self {
            counts: vec![0; commits],
            latest: vec![IndexMap::new(); commits],
            series: HashMap::new(),
        }
    }

    /// Takes the results of one execution: those of its suite, if any, and then its own.
    pub(super) fn add(&mut self, commit: usize, mut results: Vec<PerfResult>) {
        self.counts[commit] += 1;
        if results.len() > 1 {
            results.pop();
        }
        for mut result in results {
            let test = (result.perf_case_name.clone(), result.rank);
            result.add_stats();
            if result.is_valid() {
                let of_metrics =
                    result.metrics.iter().map(|metric| (Some(metric.identity()), metric.value));
                for (metric, value) in of_metrics.chain(result.perf_time.map(|time| (None, time))) {
                    if !value.as_f64().is_nan() {
                        self.series
                            .entry((test.clone(), metric))
                            .or_default()
                            .push((commit, value.as_f64()));
                    }
                }
            }
            for metric in &mut result.metrics {
                metric.samples = Vec::new();
                metric.stats = None;
            }
            // One failure among passes is no state of the commit.
            let latest = &mut self.latest[commit];
            if result.is_valid() || !latest.contains_key(&test) {
                latest.insert(test, result);
            }
        }
    }

    /// Whether further rounds would hardly change what the history makes of the values.
    pub(super) fn are_settled(&self, gate: &Gate) -> bool {
        let mut judged = 0;
        let mut settled = 0;
        for (((test, _), metric), measured) in &self.series {
            let name = metric.as_deref().unwrap_or("perf_time");
            let rule = gate.rule(test, name);
            if gate.selects(name) && rule.ignore != Some(true) {
                let error = estimate(measured, self.counts.len()).error;
                judged += 1;
                settled += u32::from(error <= SHARE_OF_LIMIT * rule.limit.unwrap_or(gate.limit));
            }
        }
        f64::from(settled) >= SHARE_OF_SERIES * f64::from(judged)
    }

    /// By the number of a commit.
    pub(super) fn into_results(self) -> Vec<Vec<PerfResult>> {
        let commits = self.counts.len();
        let values: HashMap<&SeriesKey, Vec<f64>> = self
            .series
            .iter()
            .map(|(key, measured)| (key, estimate(measured, commits).values))
            .collect();
        let of_commit = |(commit, tests): (usize, IndexMap<TestKey, PerfResult>)| {
            let finish = |(test, mut result): (TestKey, PerfResult)| {
                let value_of = |metric| Some(values.get(&(test.clone(), metric))?[commit].into());
                result.perf_time = value_of(None).filter(|_| result.perf_time.is_some());
                for metric in &mut result.metrics {
                    metric.value = value_of(Some(metric.identity())).unwrap_or(metric.value);
                }
                result.parameters.shift_remove("commit");
                // The rest describes one execution, and not the commit.
                PerfResult {
                    ab_round: None,
                    ab_side: None,
                    log_file: None,
                    host_usage: None,
                    attachments: Vec::new(),
                    ..result
                }
            };
            tests.into_iter().map(finish).collect()
        };
        self.latest.into_iter().enumerate().map(of_commit).collect()
    }
}
