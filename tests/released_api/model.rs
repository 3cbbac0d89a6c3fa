//! Results and their metrics.

use perfscribe::{Better, Metric, Number, Outcome, PerfResult, State, Timestamp, Value};

const _: [Better; 2] = [Better::Lower, Better::Higher];
const _: [State; 3] = [State::Valid, State::Invalid, State::Failed];
const _: [Outcome; 4] = [Outcome::Passed, Outcome::Invalid, Outcome::Failed, Outcome::Skipped];

fields! { Metric => name: String, value: Number, unit: Option<String>, samples: Vec<Number> }
const _: fn(Metric, Better) -> Metric = Metric::better;
const _: fn(Metric, f64) -> Metric = Metric::threshold;

fn metric_new(name: impl Into<String>, value: impl Into<Number>) -> Metric {
    Metric::new(name, value)
}

fn metric_from_samples(name: impl Into<String>, samples: impl IntoIterator<Item = f64>) -> Metric {
    Metric::from_samples(name, samples)
}

fn metric_unit(it: Metric, unit: impl Into<String>) -> Metric {
    Metric::unit(it, unit)
}

fields! { PerfResult => perf_case_name: String, state: Option<State>, metrics: Vec<Metric> }
implements! { PerfResult: for<'a> From<&'a str> + From<String> }

implements! { Number: From<i32> + From<u64> + From<f64> }
const _: fn(Number) -> f64 = Number::as_f64;

implements! { Value: From<bool> + From<i32> + From<f64> + for<'a> From<&'a str> + From<String> }

implements! { Timestamp: std::fmt::Display }
const _: fn() -> Timestamp = Timestamp::now;
