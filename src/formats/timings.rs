//! What the readers of all benchmark harnesses do with times.

use crate::model::{Better, Metric, Outcome, PerfResult};
use crate::support::mean;

pub(crate) fn in_seconds(metric: Metric) -> Metric {
    metric.unit("s").better(Better::Lower)
}

/// The median of the samples, or else the harness's own median, or else its mean.
///
/// `statistic` says which it is, and a median has its `mean` beside it, so that a comparison can
/// take the statistic that both sides have.
pub(crate) fn central(
    name: &str,
    samples: Vec<f64>,
    median: Option<f64>,
    own_mean: Option<f64>,
) -> Option<Metric> {
    let (metric, mean) = match median {
        _ if !samples.is_empty() => {
            let mean = mean(&samples);
            (Metric::from_samples(name, samples), Some(mean))
        }
        Some(median) => (Metric::new(name, median), own_mean),
        None => {
            let mut metric = Metric::new(name, own_mean?);
            metric.extra.insert("statistic".to_owned(), "mean".into());
            return Some(metric);
        }
    };
    Some(as_median(metric, mean))
}

pub(crate) fn as_median(mut metric: Metric, mean: Option<f64>) -> Metric {
    metric.extra.insert("statistic".to_owned(), "median".into());
    let mean = mean.filter(|mean| mean.is_finite());
    metric.extra.extend(mean.map(|mean| ("mean".to_owned(), mean.into())));
    metric
}

/// Whether a benchmark's main time can be 0.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Zero {
    /// The harness subtracts its own overhead.
    IsPossible,
    MeasuredNothing,
}

/// Makes a result invalid that lacks the time named `main`, or has a time that cannot be.
pub(crate) fn check_times(result: &mut PerfResult, main: &str, zero: Zero) {
    let times = || result.metrics.iter().filter(|metric| metric.unit.as_deref() == Some("s"));
    // One round has no deviation.
    let impossible = times().filter(|time| time.name != "benchmark_stddev").find_map(|time| {
        let mut values = time.samples.iter().chain([&time.value]).map(|value| value.as_f64());
        let value = values.find(|value| !(0.0..f64::INFINITY).contains(value))?;
        Some(format!("its {} is {value}, which is not a time", time.name))
    });
    let fault = impossible.or_else(|| match times().find(|time| time.name == main) {
        None => Some(format!("it has no {main} that perfscribe can read")),
        Some(time) => (zero == Zero::MeasuredNothing && time.value.as_f64() == 0.0)
            .then(|| format!("its {main} is 0, so it measured nothing")),
    });
    if fault.is_some() && result.outcome.is_none() {
        result.conclude(Outcome::Invalid, fault);
    }
}
