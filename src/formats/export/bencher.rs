//! The Bencher Metric Format.

use serde_json::{Value as Json, json};
use xxhash_rust::xxh3::xxh3_64;

use super::spread;
use crate::model::Metric;

const LONGEST_NAME: usize = 1024;
const LONGEST_MEASURE: usize = 64;

/// A name that is too long ends in a hash of all of it.
fn shortened(name: &str, most: usize) -> String {
    if name.len() <= most {
        return name.to_owned();
    }
    let start = &name[..name.floor_char_boundary(most - 9)];
    format!("{start}-{:08x}", xxh3_64(name.as_bytes()) as u32)
}

fn measure(metric: &Metric) -> (String, Json) {
    // Bencher's own measures have fixed units.
    let factor = match metric.identity().replace('_', "-").as_str() {
        "latency" => metric.units_per_second().map(|per_second| 1e9 / per_second),
        "build-time" => metric.units_per_second().map(f64::recip),
        _ => None,
    };
    let [value, factor] = [metric.value.as_f64(), factor.unwrap_or(1.0)];
    let bounds =
        spread(metric).map(|(least, most)| [("lower_value", least), ("upper_value", most)]);
    let fields = [("value", value)].into_iter().chain(bounds.into_iter().flatten());
    let fields = fields.map(|(key, value)| (key, json!(value * factor)));
    (shortened(&metric.name, LONGEST_MEASURE), fields.collect())
}

pub(crate) fn bencher(tests: &[(String, Vec<Metric>)]) -> String {
    let benchmarks = tests.iter().map(|(name, metrics)| {
        (shortened(name, LONGEST_NAME), metrics.iter().map(measure).collect::<Json>())
    });
    format!("{:#}\n", benchmarks.collect::<Json>())
}
