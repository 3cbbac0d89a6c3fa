//! pytest-codspeed's JSON. The metrics are named as pytest-benchmark's are.

use std::path::Path;

use super::pytest::{last_attempts, without_group};
use super::{Imported, check_counts, whole_items};
use crate::formats::json::Json;
use crate::formats::timings::{Zero, check_times, in_seconds};
use crate::model::{Metric, PerfResult, SessionProperties};

const STATISTICS: [(&str, &str); 5] = [
    ("benchmark_median", "median_ns"),
    ("benchmark_mean", "mean_ns"),
    ("benchmark_min", "min_ns"),
    ("benchmark_max", "max_ns"),
    ("benchmark_stddev", "stdev_ns"),
];

pub(super) fn is_codspeed(root: &Json) -> bool {
    root["creator"]["name"] == "pytest-codspeed"
        || root["benchmarks"][0]["stats"].get("median_ns").is_some()
}

pub(super) fn read(root: &Json, warnings: &mut Vec<String>) -> Imported {
    if let Some(mode) = root["instrument"]["type"].text().filter(|mode| mode != "walltime") {
        warnings.push(format!("the mode {mode} writes no times; use --codspeed-mode walltime"));
    }
    let results = last_attempts(whole_items(&root["benchmarks"]).map(result), warnings);
    Imported::of("pytest-codspeed", SessionProperties::default(), results)
}

/// Outside a git repository the URI is absolute. pytest's root is then where `.codspeed` was made.
fn node_id(uri: &str) -> String {
    let Some((file, test)) = uri.split_once("::") else { return uri.to_owned() };
    let file = Path::new(file);
    let root = file.ancestors().find(|dir| dir.is_absolute() && dir.join(".codspeed").is_dir());
    let file = root.and_then(|root| file.strip_prefix(root).ok()).unwrap_or(file);
    format!("{}::{test}", file.display())
}

fn result(entry: &Json) -> PerfResult {
    let uri = entry["uri"].text().or(entry["name"].text()).unwrap_or_default();
    let (mut result, stats) = (PerfResult::new(node_id(without_group(&uri))), &entry["stats"]);
    let time =
        |(name, key): (&str, &str)| Some(in_seconds(Metric::new(name, stats[key].number()? / 1e9)));
    result.metrics = STATISTICS.into_iter().filter_map(time).collect();
    check_counts(&mut result, [&stats["rounds"], &stats["iter_per_round"]]);
    check_times(&mut result, "benchmark_median", Zero::MeasuredNothing);
    result
}
