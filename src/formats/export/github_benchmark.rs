//! The custom JSON of github-action-benchmark, which takes one direction for a whole file.

use serde_json::{Value as Json, json};

use super::{spread, valid_metrics};
use crate::model::{Better, Run};
use crate::support::figure;

pub(crate) fn github_benchmark(runs: &[Run], better: Better) -> String {
    let mut entries = Vec::new();
    for (test, metrics) in valid_metrics(runs) {
        for metric in metrics.iter().filter(|metric| {
            metric.stated_direction().unwrap_or(metric.likely_direction()) == better
        }) {
            let mut entry = json!({"name": format!("{test} {}", metric.name), "unit": metric.unit.as_deref().unwrap_or_default(), "value": metric.value.as_f64()});
            if let Some((least, most)) = spread(metric) {
                entry["range"] = format!("{} to {}", figure(least), figure(most)).into();
                entry["extra"] = format!("{} samples", metric.samples.len()).into();
            }
            entries.push(entry);
        }
    }
    format!("{:#}\n", Json::from(entries))
}
