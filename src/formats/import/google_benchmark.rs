//! Google Benchmark's JSON.

use std::path::Path;

use indexmap::{IndexMap, IndexSet};
use serde_json::Value as Json;

use super::{Imported, in_seconds, sampled, whole_items};
use crate::formats::json::lenient::LenientJson;
use crate::model::{Better, Outcome, PerfResult, SessionProperties};

/// Every other number in a row is a time or a counter.
const BOOKKEEPING: [&str; 6] = [
    "family_index",
    "per_family_instance_index",
    "repetitions",
    "repetition_index",
    "threads",
    "iterations",
];
const TIMES: [&str; 2] = ["real_time", "cpu_time"];
const TIME_UNITS: [(&str, f64); 4] = [("ns", 1e9), ("us", 1e6), ("ms", 1e3), ("s", 1.0)];
const AGGREGATES: [&str; 6] = ["mean", "median", "stddev", "cv", "BigO", "RMS"];

/// A row's benchmark, and its aggregate if it is one. Old files have both in `name` alone.
fn name_and_aggregate(row: &Json) -> (&str, Option<&str>) {
    let name = row["name"].as_str().unwrap_or_default();
    match row["run_name"].as_str() {
        Some(run) => (run, row["aggregate_name"].as_str()),
        None => name
            .rsplit_once('_')
            .filter(|(_, end)| AGGREGATES.contains(end))
            .map_or((name, None), |(run, end)| (run, Some(end))),
    }
}

fn units_per_second(row: &Json) -> Option<f64> {
    let unit = row["time_unit"].as_str().unwrap_or("ns").trim();
    TIME_UNITS.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit)).map(|(_, count)| *count)
}

pub(super) fn read(root: &Json, path: &Path, warnings: &mut Vec<String>) -> Imported {
    let mut benchmarks = IndexMap::<&str, Vec<&Json>>::new();
    for row in whole_items(&root["benchmarks"]) {
        if let (name, None | Some("mean" | "median")) = name_and_aggregate(row) {
            benchmarks.entry(name).or_default().push(row);
        }
    }
    if let Some(row) = benchmarks.values().flatten().find(|row| units_per_second(row).is_none()) {
        let (path, unit) = (path.display(), &row["time_unit"]);
        warnings.push(format!("{path}: times in {unit} are left out; use ns, us, ms or s"));
    }
    let session = SessionProperties {
        hostname: root["context"]["host_name"].text(),
        start_timestamp: root["context"]["date"].as_str().and_then(|time| time.parse().ok()),
        ..SessionProperties::default()
    };
    let results = benchmarks.iter().map(|(name, rows)| result(name, rows));
    Imported::of("google-benchmark", session, results)
}

fn result(name: &str, rows: &[&Json]) -> PerfResult {
    let mut result = PerfResult::new(name);
    for (flag, message, outcome) in [
        ("error_occurred", "error_message", Outcome::Failed),
        ("skipped", "skip_message", Outcome::Skipped),
    ] {
        if let Some(row) = rows.iter().find(|row| row[flag] == true) {
            result.conclude(outcome, row[message].text());
            return result;
        }
    }
    let fields = rows.iter().filter_map(|row| row.as_object()).flatten();
    let measured = fields.filter(|(key, value)| value.is_number() || TIMES.contains(&key.as_str()));
    let keys: IndexSet<&str> = measured.map(|(key, _)| key.as_str()).collect();
    for key in keys.into_iter().filter(|key| !BOOKKEEPING.contains(key)) {
        let is_time = TIMES.contains(&key);
        let value = |row: &Json| {
            let per_second = if is_time { units_per_second(row)? } else { 1.0 };
            Some(row[key].number()? / per_second)
        };
        let values = |aggregate| {
            let rows = rows.iter().filter(move |row| name_and_aggregate(row).1 == aggregate);
            rows.filter_map(|row| value(row))
        };
        let summary = values(Some("median")).chain(values(Some("mean"))).next();
        let metric = sampled(key, values(None).collect(), summary);
        result.metrics.extend(metric.map(|metric| match key.strip_suffix("_per_second") {
            _ if is_time => in_seconds(metric),
            Some(what) => metric.unit(format!("{what}/s")).better(Better::Higher),
            None => metric,
        }));
    }
    result
}
