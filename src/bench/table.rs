//! The table that a bench prints. Names come last, so each row can be printed as its case ends.

use crate::model::{Metric, PerfResult};
use crate::support::quantity;

fn line([median, fastest, slowest, samples, rate, name]: [&str; 6]) -> String {
    format!("{median:>10}  {fastest:>10}  {slowest:>10}  {samples:>7}  {rate:>16}  {name}")
}

pub(super) fn header() -> String {
    line(["median", "fastest", "slowest", "samples", "throughput", "case"])
}

/// The first `sampled` metrics of the result are its time and its rates, and the rest are the user's.
pub(super) fn row(name: &str, result: &PerfResult, sampled: usize) -> Option<String> {
    let (sampled, own) = result.metrics.split_at_checked(sampled)?;
    let (time, rates) = sampled.split_first()?;
    let samples = || time.samples.iter().map(|sample| sample.as_f64());
    let times = [time.value.as_f64(), samples().reduce(f64::min)?, samples().reduce(f64::max)?];
    let [median, fastest, slowest] = times.map(|seconds| quantity(seconds, "s"));
    let shown = |rate: &Metric| Some(quantity(rate.value.as_f64(), rate.unit.as_deref()?));
    let rate = rates.last().and_then(shown).unwrap_or_default();
    let mut name = name.to_owned();
    for metric in own {
        let value = quantity(metric.value.as_f64(), metric.unit.as_deref().unwrap_or_default());
        name += &format!(", {} {value}", metric.name);
    }
    let name = match &result.reason {
        Some(reason) => &format!("{name} (not valid: {reason})"),
        None if !result.omissions.is_empty() => {
            &format!("{name} ({})", result.omissions.join("; "))
        }
        None => &name,
    };
    Some(line([&median, &fastest, &slowest, &time.samples.len().to_string(), &rate, name]))
}
