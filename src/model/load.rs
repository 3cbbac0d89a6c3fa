//! What makes the tests of a sweep a curve: their load, and the metrics of its axes.

use super::{Better, Metric};

/// The parameters that say how hard a server is driven, and not with what.
pub(crate) const LOAD_PARAMETERS: [&str; 3] = ["concurrency", "rate", "requests"];

/// The rate of output tokens, or else the first metric of which more is better.
pub(crate) fn throughput_of(metrics: &[Metric]) -> Option<&Metric> {
    let of_tokens = metrics.iter().find(|metric| metric.name == "TOTAL_OUTPUT_THROUGHPUT");
    of_tokens.or_else(|| metrics.iter().find(|metric| metric.better == Some(Better::Higher)))
}

/// The time of a whole request, or else that of a token, or else the first time.
pub(crate) fn latency_of(metrics: &[Metric]) -> Option<&Metric> {
    let usual = ["MEDIAN_INFERENCE_TIME", "INFERENCE_TIME", "MEDIAN_OUTPUT_TOKEN_TIME"];
    let named = usual.iter().find_map(|name| metrics.iter().find(|metric| metric.name == *name));
    named.or_else(|| metrics.iter().find(|metric| metric.units_per_second().is_some()))
}
