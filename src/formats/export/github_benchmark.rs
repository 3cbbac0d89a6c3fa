//! The custom JSON of github-action-benchmark, which takes one direction for a whole file.

use indexmap::IndexSet;
use serde_json::{Value as Json, json};

use super::spread;
use crate::model::{Better, Metric};
use crate::support::{figure, some_of};

/// The metrics of one direction. `None` if there are none, since the action rejects an empty list.
pub(crate) fn github_benchmark(
    tests: &[(String, Vec<Metric>)],
    better: Better,
    warnings: &mut Vec<String>,
) -> Option<String> {
    let (mut entries, mut assumed) = (Vec::new(), IndexSet::new());
    for (test, metrics) in tests {
        for metric in metrics.iter().filter(|metric| metric.likely_direction() == better) {
            let mut entry = json!({"name": format!("{test} {}", metric.name), "unit": metric.unit.as_deref().unwrap_or_default(), "value": metric.value.as_f64()});
            if let Some((least, most)) = spread(metric) {
                entry["range"] = format!("{} to {}", figure(least), figure(most)).into();
                entry["extra"] = format!("{} samples", metric.samples.len()).into();
            }
            entries.push(entry);
            assumed.extend(metric.stated_direction().is_none().then_some(&metric.name));
        }
    }
    if !assumed.is_empty() {
        let (names, better) = (some_of(&Vec::from_iter(assumed), 10), better.as_str());
        warnings
            .push(format!("no direction is stated for {names}; {better} is assumed to be better"));
    }
    (!entries.is_empty()).then(|| format!("{:#}\n", Json::from(entries)))
}
