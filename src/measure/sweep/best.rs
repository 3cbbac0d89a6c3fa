//! The best throughput that a sweep reached within bounds on its latencies.

use std::str::FromStr;

use indexmap::IndexMap;

use crate::model::load::{LOAD_PARAMETERS, throughput_of};
use crate::model::parameters::label;
use crate::model::{Better, Map, Metric, Outcome, PerfResult};

const METRIC: &str = "BEST_THROUGHPUT_WITHIN_BOUNDS";

/// The greatest value of a metric, in its own unit.
#[derive(Debug, Clone)]
pub(crate) struct Bound {
    metric: String,
    max: f64,
}

impl FromStr for Bound {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (metric, max) = text.split_once('=').filter(|(metric, _)| !metric.is_empty())?;
            let max = max.parse().ok().filter(|max: &f64| max.is_finite())?;
            Some(Self { metric: metric.to_owned(), max })
        };
        parse().ok_or("write METRIC=MAX in the metric's unit, such as P99_FIRST_TOKEN_TIME=200")
    }
}

impl Bound {
    fn value_of(&self, result: &PerfResult) -> Option<f64> {
        let metric = result.metrics.iter().find(|it| it.name.eq_ignore_ascii_case(&self.metric))?;
        Some(metric.value.as_f64())
    }
}

/// One result for each workload. Where no axis is a usual parameter of load, `load_axis` is the load.
pub(super) fn within(
    bounds: &[Bound],
    results: &[PerfResult],
    load_axis: Option<&str>,
) -> Vec<PerfResult> {
    let mut workloads = IndexMap::<_, (Map, Vec<PerfResult>)>::new();
    for result in results.iter().filter(|result| !result.metrics.is_empty()) {
        let mut workload = result.parameters.clone();
        workload.retain(|name, _| {
            !LOAD_PARAMETERS.contains(&name.as_str()) && Some(name.as_str()) != load_axis
        });
        let mut result = result.clone();
        result.add_stats();
        workloads.entry(label(&workload)).or_insert((workload, Vec::new())).1.push(result);
    }
    // A workload whose tests all failed is reported by those.
    workloads.retain(|_, (_, loads)| loads.iter().any(PerfResult::is_valid));
    // A load that drops requests is too heavy. One without any figure might have been the best.
    let unmeasured = results.iter().find(|result| result.metrics.is_empty() && !result.is_valid());
    workloads
        .into_values()
        .map(|(workload, loads)| best(bounds, workload, &loads, unmeasured))
        .collect()
}

fn best(
    bounds: &[Bound],
    workload: Map,
    loads: &[PerfResult],
    unmeasured: Option<&PerfResult>,
) -> PerfResult {
    // Other bounds make another test, so they are part of its name.
    let mut parameters = workload;
    for bound in bounds {
        let max = crate::model::parameters::typed(&bound.max.to_string());
        parameters.insert(format!("max_{}", bound.metric.to_uppercase()), max);
    }
    let mut result = PerfResult::new(format!("best[{}]", label(&parameters).unwrap_or_default()));
    result.parameters = parameters;
    if let Some(load) = unmeasured {
        let reason = format!("{} was not measured", load.perf_case_name);
        result.conclude(Outcome::Invalid, Some(reason));
        return result;
    }
    match best_load(bounds, loads) {
        Ok((load, throughput)) => {
            let metric = Metric::new(METRIC, throughput.value).better(Better::Higher);
            let mut metric = Metric { unit: throughput.unit.clone(), ..metric };
            metric.extra.insert("reached_by".to_owned(), load.perf_case_name.as_str().into());
            result.metrics.push(metric);
            result.conclude(Outcome::Passed, None);
        }
        Err((outcome, reason)) => result.conclude(outcome, Some(reason)),
    }
    result
}

fn best_load<'a>(
    bounds: &[Bound],
    loads: &'a [PerfResult],
) -> Result<(&'a PerfResult, &'a Metric), (Outcome, String)> {
    let mut candidates = Vec::new();
    for load in loads.iter().filter(|load| load.is_valid()) {
        let lacks =
            |what: &str| (Outcome::Invalid, format!("{} has no {what}", load.perf_case_name));
        let throughput =
            throughput_of(&load.metrics).ok_or_else(|| lacks("metric of which more is better"))?;
        let mut is_within = true;
        for bound in bounds {
            let value =
                bound.value_of(load).ok_or_else(|| lacks(&format!("metric {}", bound.metric)))?;
            is_within &= value <= bound.max;
        }
        if is_within {
            candidates.push((load, throughput));
        }
    }
    let value = |(_, metric): &(_, &Metric)| metric.value.as_f64();
    let best = candidates.into_iter().max_by(|left, right| value(left).total_cmp(&value(right)));
    best.ok_or((Outcome::Failed, "no load is within the bounds; add a lighter one".to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(length: i64, concurrency: i64, rate: f64, latency: f64) -> PerfResult {
        let mut result = PerfResult::new("serve");
        result.parameters.insert("length".to_owned(), length.into());
        result.parameters.insert("concurrency".to_owned(), concurrency.into());
        result.metrics =
            vec![Metric::new("rate", rate).better(Better::Higher), Metric::new("time", latency)];
        result
    }

    #[test]
    fn each_workload_gets_its_best_valid_load_within_the_bounds() {
        let mut failed = load(1, 3, 25.0, 1.0);
        failed.conclude(Outcome::Failed, None);
        let loads = [
            load(1, 1, 10.0, 1.0),
            load(1, 2, 20.0, 5.0),
            failed,
            load(1, 4, 30.0, 6.0),
            load(2, 1, 9.0, 7.0),
        ];
        let [short, long] = &within(&["time=5".parse().unwrap()], &loads, None)[..] else {
            panic!()
        };
        assert_eq!(short.perf_case_name, "best[length=1,max_TIME=5]");
        assert_eq!(short.metrics[0].value.as_f64(), 20.0);
        assert_eq!((long.outcome, long.metrics.len()), (Some(Outcome::Failed), 0));
        let unknown = within(&["tim=5".parse().unwrap()], &loads, None);
        assert_eq!(unknown[0].outcome, Some(Outcome::Invalid));

        let mut died = PerfResult::new("load");
        died.conclude(Outcome::Failed, None);
        let cut_short = within(&["time=5".parse().unwrap()], &[load(1, 1, 10.0, 1.0), died], None);
        assert_eq!(cut_short[0].outcome, Some(Outcome::Invalid));
    }
}
