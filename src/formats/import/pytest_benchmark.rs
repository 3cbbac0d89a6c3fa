//! pytest-benchmark's JSON. The metrics are named as the plugin names them.

use serde_json::Value as Json;

use super::{Imported, in_seconds, numbers, sampled, whole_items};
use crate::formats::json::lenient::LenientJson;
use crate::model::{Better, Metric, PerfResult, SessionProperties};

pub(super) fn read(root: &Json) -> Imported {
    let is_known = |text: &String| text != "unversioned" && text != "(unknown)";
    let commit = |key: &str| root["commit_info"][key].text().filter(is_known);
    let session = SessionProperties {
        hostname: root["machine_info"]["node"].text(),
        start_timestamp: root["datetime"].as_str().and_then(|time| time.parse().ok()),
        trt_change_id: commit("id").into(),
        trt_branch: commit("branch"),
        ..SessionProperties::default()
    };
    Imported::of("pytest-benchmark", session, whole_items(&root["benchmarks"]).map(result))
}

fn result(entry: &Json) -> PerfResult {
    let stats = &entry["stats"];
    let statistic =
        |name: &str| Some(Metric::new(format!("benchmark_{name}"), stats[name].number()?));
    let median = sampled("benchmark_median", numbers(&stats["data"]), stats["median"].number());
    let others = ["mean", "min", "max", "stddev"].into_iter().filter_map(statistic);
    let times = median.into_iter().chain(others).map(in_seconds);
    let rate = statistic("ops").map(|metric| metric.unit("1/s").better(Better::Higher));
    let extra_info = entry["extra_info"].as_object().into_iter().flatten();
    let own = extra_info.filter_map(|(name, value)| Some(Metric::new(name, value.as_f64()?)));
    let name = entry["fullname"].text().or(entry["name"].text()).unwrap_or_default();
    PerfResult { metrics: times.chain(rate).chain(own).collect(), ..PerfResult::new(name) }
}
