//! pytest-benchmark's JSON. The metrics are named as the plugin names them.

use super::pytest::{last_attempts, without_group};
use super::{Imported, check_counts, parameters, settings, whole_items};
use crate::formats::json::Json;
use crate::formats::names::label_repeats;
use crate::formats::timings::{Zero, check_times, in_seconds};
use crate::model::{Better, HostProperties, Metric, PerfResult, SessionProperties};
use crate::support::some_of;

pub(super) fn read(root: &Json, warnings: &mut Vec<String>) -> Imported {
    let is_known = |text: &String| text != "unversioned" && text != "(unknown)";
    let commit = |key: &str| root["commit_info"][key].text().filter(is_known);
    let dirty = match root["commit_info"]["dirty"] {
        // Outside a checkout it calls the files clean.
        Json::Bool(dirty) if commit("id").is_some() => Some(dirty),
        _ => None,
    };
    let host =
        dirty.map(|dirty| HostProperties { dirty: Some(dirty), ..HostProperties::default() });
    let python = root["machine_info"]["python_version"].text();
    let session = SessionProperties {
        hostname: root["machine_info"]["node"].text(),
        start_timestamp: root["datetime"].as_str().and_then(|time| time.parse().ok()),
        trt_change_id: commit("id").into(),
        trt_branch: commit("branch"),
        host_properties: host.map(Box::new),
        software: python.into_iter().map(|version| ("python".to_owned(), version.into())).collect(),
        ..SessionProperties::default()
    };
    let mut trimmed = Vec::new();
    let entries = || whole_items(&root["benchmarks"]);
    let mut results = Vec::from_iter(entries().map(|entry| result(entry, &mut trimmed)));
    // The attempts of one test agree in these, so entries that differ are different tests.
    for key in ["group", "param", "params"] {
        let names = results.iter_mut().map(|result| &mut result.perf_case_name);
        label_repeats(names.zip(entries().map(|it| it[key].text().or(settings(&it[key])))));
    }
    if entries().all(|entry| entry["fullname"].as_str().is_some()) {
        results = last_attempts(results.into_iter(), warnings);
    }
    if !trimmed.is_empty() {
        let names = some_of(&trimmed, 3);
        warnings.push(format!("`data` lacks rounds of {names}, so the file's own median is used"));
    }
    Imported::of("pytest-benchmark", session, results)
}

/// `trimmed` gains its name if only some of its samples are there.
fn result(entry: &Json, trimmed: &mut Vec<String>) -> PerfResult {
    let name = entry["fullname"].text().or(entry["name"].text()).unwrap_or_default();
    let (mut result, stats) = (PerfResult::new(without_group(&name)), &entry["stats"]);
    result.parameters = parameters::of_pytest_benchmark(entry);
    let statistic =
        |name: &str| Some(Metric::new(format!("benchmark_{name}"), stats[name].number()?));
    let data = stats["data"].items();
    let samples = Vec::from_iter(data.iter().filter_map(Json::number));
    let rounds = stats["rounds"].number().unwrap_or(data.len() as f64);
    let median = if data.is_empty() {
        statistic("median")
    } else if (samples.len() as f64) < rounds {
        trimmed.push(result.perf_case_name.clone());
        statistic("median")
    } else {
        Some(Metric::from_samples("benchmark_median", samples))
    };
    let others = ["mean", "min", "max", "stddev"].into_iter().filter_map(statistic);
    let times = median.into_iter().chain(others).map(in_seconds);
    let rate = statistic("ops").map(|metric| metric.unit("1/s").better(Better::Higher));
    let extra_info = entry["extra_info"].as_object().into_iter().flatten();
    let own = extra_info.filter_map(|(name, value)| Some(Metric::new(name, value.as_f64()?)));
    result.metrics = times.chain(rate).chain(own).collect();
    check_counts(&mut result, [&stats["rounds"], &stats["iterations"]]);
    check_times(&mut result, "benchmark_median", Zero::MeasuredNothing);
    result
}
