//! Works out the statistics of a metric's samples, each as a metric of its own.

use super::{Metric, PerfResult, Stat, Value};
use crate::support::{mean, quantile};

/// A metric with so many samples keeps their p99, unless it chooses its statistics.
const FEWEST_SAMPLES_FOR_TAIL: usize = 100;
const DEFAULT_TAIL: Stat = Stat::Percentile(99.0);
/// What the default tail adds to its metric's name.
pub(crate) const TAIL_SUFFIX: &str = "_p99";
/// The key in a statistic's `extra` of what it was worked out from. It is never recorded.
const ORIGIN: &str = "$statistic";

/// What a statistic was worked out from.
pub(crate) struct StatOrigin {
    /// The index of the metric that has the samples.
    pub(crate) metric: usize,
    pub(crate) stat: Stat,
    /// Whether nobody asked for it.
    pub(crate) is_default: bool,
}

impl Metric {
    fn wanted_stats(&self) -> &[Stat] {
        match &self.stats {
            Some(chosen) if !self.samples.is_empty() => chosen,
            None if self.samples.len() >= FEWEST_SAMPLES_FOR_TAIL && self.part_of.is_none() => {
                &[DEFAULT_TAIL]
            }
            _ => &[],
        }
    }

    /// A bound is not passed on, since it is about the value.
    fn stat(&self, stat: Stat, index: usize) -> Self {
        let mut samples: Vec<f64> = self.samples.iter().map(|sample| sample.as_f64()).collect();
        let value = match stat {
            _ if samples.iter().any(|sample| sample.is_nan()) => f64::NAN,
            Stat::Mean => mean(&samples),
            Stat::Percentile(percent) => quantile(&mut samples, percent / 100.0),
        };
        let origin =
            vec![(index as i64).into(), stat.to_string().into(), self.stats.is_none().into()];
        Self {
            unit: self.unit.clone(),
            better: self.stated_direction(),
            threshold: self.own_threshold(),
            absolute_threshold: self.own_absolute_threshold().map(Into::into),
            part_of: self.part_of.clone(),
            extra: [(ORIGIN.to_owned(), Value::List(origin))].into(),
            ..Self::new(format!("{}_{stat}", self.name), value)
        }
    }

    /// `None` unless [`PerfResult::add_stats`] made it.
    pub(crate) fn stat_origin(&self) -> Option<StatOrigin> {
        let Value::List(origin) = self.extra.get(ORIGIN)? else { return None };
        let [metric, stat, Value::Bool(is_default)] = &origin[..] else { return None };
        Some(StatOrigin {
            metric: metric.as_f64()? as usize,
            stat: stat.as_str()?.parse().ok()?,
            is_default: *is_default,
        })
    }
}

impl PerfResult {
    pub(crate) fn wants_stats(&self) -> bool {
        self.metrics.iter().any(|metric| !metric.wanted_stats().is_empty()) && self.is_valid()
    }

    /// Adds each statistic, unless the result has a metric of its name.
    pub(crate) fn add_stats(&mut self) {
        if !self.wants_stats() {
            return;
        }
        let mut names: foldhash::HashSet<String> =
            self.metrics.iter().map(Metric::identity).collect();
        let mut added = Vec::new();
        for (index, metric) in self.metrics.iter().enumerate() {
            added.extend(metric.wanted_stats().iter().map(|stat| metric.stat(*stat, index)));
        }
        added.retain(|metric| names.insert(metric.identity()));
        self.metrics.append(&mut added);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn figures(metrics: Vec<Metric>) -> Vec<(String, f64)> {
        let mut result = PerfResult { metrics, ..PerfResult::new("test") };
        result.add_stats();
        result.metrics.iter().map(|metric| (metric.name.clone(), metric.value.as_f64())).collect()
    }

    fn counting_to(last: u32) -> Metric {
        Metric::from_samples("itl", (0..=last).map(f64::from))
    }

    #[test]
    fn a_hundred_samples_keep_their_tail() {
        assert_eq!(figures(vec![counting_to(98)]).len(), 1);
        assert_eq!(figures(vec![counting_to(99)]).len(), 2);
        assert_eq!(figures(vec![counting_to(100)])[1], ("itl_p99".to_owned(), 99.0));
    }

    #[test]
    fn a_choice_takes_the_place_of_the_tail() {
        assert_eq!(figures(vec![counting_to(100).stats([])]).len(), 1);
        let chosen = figures(vec![counting_to(10).stats([Stat::Percentile(12.5), Stat::Mean])]);
        assert_eq!(chosen[1..], [("itl_p12.5".to_owned(), 1.25), ("itl_mean".to_owned(), 5.0)]);
    }

    #[test]
    fn a_recorded_metric_keeps_its_name() {
        let all = figures(vec![counting_to(100), Metric::new("ITL_P99", 7)]);
        assert_eq!(all[1..], [("ITL_P99".to_owned(), 7.0)]);
    }
}
