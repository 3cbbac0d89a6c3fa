//! The table that a bench prints. Names come last, so each row can be printed as its case ends.

use crate::model::{Metric, PerfResult};
use crate::support::quantity;

fn line([median, fastest, slowest, samples, rate, name]: [&str; 6]) -> String {
    format!("{median:>10}  {fastest:>10}  {slowest:>10}  {samples:>7}  {rate:>16}  {name}")
}

pub(super) fn header() -> String {
    line(["median", "fastest", "slowest", "samples", "throughput", "case"])
}

/// The row of a result whose first metric is its time. The last of any others is its throughput.
pub(super) fn row(name: &str, result: &PerfResult) -> Option<String> {
    let (time, rates) = result.metrics.split_first()?;
    let samples = || time.samples.iter().map(|sample| sample.as_f64());
    let times = [time.value.as_f64(), samples().reduce(f64::min)?, samples().reduce(f64::max)?];
    let [median, fastest, slowest] = times.map(|seconds| quantity(seconds, "s"));
    let shown = |rate: &Metric| Some(quantity(rate.value.as_f64(), rate.unit.as_deref()?));
    let rate = rates.last().and_then(shown).unwrap_or_default();
    let name = match &result.reason {
        Some(reason) => &format!("{name} (not valid: {reason})"),
        None if !result.omissions.is_empty() => {
            &format!("{name} ({})", result.omissions.join("; "))
        }
        None => name,
    };
    Some(line([&median, &fastest, &slowest, &time.samples.len().to_string(), &rate, name]))
}
