//! One measured quantity of a test.

use super::{Number, Stat};

/// The tolerance that a metric has when none is given.
const DEFAULT_THRESHOLD: f64 = 0.1;

string_enum! {
    /// Which way a metric improves.
    pub enum Better {
        /// As for a latency.
        Lower = "lower",
        /// As for a throughput.
        Higher = "higher",
    }
}

impl Default for Number {
    fn default() -> Self {
        Self::Float(f64::NAN)
    }
}

record! {
    /// One measured quantity of a test.
    ///
    /// ```
    /// use perfscribe::{Better, Metric};
    ///
    /// let rate = Metric::from_samples("throughput", [910.0, 930.0, 905.0])
    ///     .unit("tok/s")
    ///     .better(Better::Higher);
    /// assert_eq!(rate.value.as_f64(), 910.0);
    /// assert_eq!(rate.signed_threshold(), -0.1);
    /// ```
    pub struct Metric requires ["name", "value"] {
        /// RABBIT's `metric_type`. Unique within a test, whatever its case.
        name: String = "name",
        /// The one figure that stands for the metric.
        value: Number = "value",
        /// The unit of the value, its samples and its absolute threshold.
        unit: Option<String> = "unit",
        /// Which way it improves. If unset, lower, unless the threshold is negative or it looks like a rate.
        better: Option<Better> = "better",
        /// The single measurements behind the value.
        samples: Vec<Number> = "samples",
        /// The relative change that a gate tolerates. If unset, a gate takes its own limit, and RABBIT's rows get 0.1.
        threshold: Option<f64> = "threshold",
        /// The change that a gate tolerates on top of that; 0 if unset.
        absolute_threshold: Option<Number> = "absolute_threshold",
        /// The metric that it is a piece of. A part explains a change, and never fails a gate.
        part_of: Option<String> = "part_of",
        /// Whether a preset set the threshold. If unset, the user did.
        threshold_from_preset: Option<bool> = "threshold_from_preset",
        /// Whether a preset set the absolute threshold. If unset, the user did.
        absolute_threshold_from_preset: Option<bool> = "absolute_threshold_from_preset",
        /// The greatest value that a gate lets pass.
        max: Option<f64> = "max",
        /// The least value that a gate lets pass.
        min: Option<f64> = "min",
        /// The statistics of its samples that are judged too, such as `p90` or `mean`. If unset, the p99 of 100 or more.
        stats: Option<Box<[Stat]>> = "stats",
    }
}

impl Metric {
    /// A metric with one value.
    pub fn new(name: impl Into<String>, value: impl Into<Number>) -> Self {
        Self { name: name.into(), value: value.into(), ..Self::default() }
    }

    /// A metric whose value is the median of `samples`: NaN if there are none or one is NaN.
    pub fn from_samples(name: impl Into<String>, samples: impl IntoIterator<Item = f64>) -> Self {
        let mut sorted: Vec<f64> = samples.into_iter().collect();
        let samples = sorted.iter().copied().map(Number::Float).collect();
        sorted.sort_by(f64::total_cmp);
        let median = match sorted.len() {
            count if count == 0 || sorted.iter().any(|sample| sample.is_nan()) => f64::NAN,
            count => sorted[(count - 1) / 2].midpoint(sorted[count / 2]),
        };
        Self { samples, ..Self::new(name, median) }
    }

    /// Sets the unit.
    #[must_use]
    pub fn unit(self, unit: impl Into<String>) -> Self {
        Self { unit: Some(unit.into()), ..self }
    }

    /// Sets which way the metric improves.
    #[must_use]
    pub fn better(self, better: Better) -> Self {
        Self { better: Some(better), ..self }
    }

    /// Sets the relative tolerance, such as 0.05 for 5%.
    #[must_use]
    pub fn threshold(self, threshold: f64) -> Self {
        Self { threshold: Some(threshold), threshold_from_preset: None, ..self }
    }

    /// Sets the absolute tolerance, in the metric's unit.
    #[must_use]
    pub fn absolute_threshold(self, threshold: impl Into<Number>) -> Self {
        let absolute_threshold = Some(threshold.into());
        Self { absolute_threshold, absolute_threshold_from_preset: None, ..self }
    }

    /// Makes it a piece of the test's metric with this name, as a kernel's time is of a step's.
    #[must_use]
    pub fn part_of(self, whole: impl Into<String>) -> Self {
        Self { part_of: Some(whole.into()), ..self }
    }

    /// Sets the greatest value that a gate lets pass, with or without a base.
    #[must_use]
    pub fn max(self, bound: impl Into<Number>) -> Self {
        Self { max: Some(bound.into().as_f64()), ..self }
    }

    /// Sets the least value that a gate lets pass, with or without a base.
    #[must_use]
    pub fn min(self, bound: impl Into<Number>) -> Self {
        Self { min: Some(bound.into().as_f64()), ..self }
    }

    /// Chooses the statistics of its samples that are judged too, each as a metric such as `NAME_p90`.
    ///
    /// Without a choice, 100 or more samples keep their p99. A percentile outside 0 to 100 is left out.
    #[must_use]
    pub fn stats(self, stats: impl IntoIterator<Item = Stat>) -> Self {
        Self { stats: Some(stats.into_iter().filter(Stat::is_possible).collect()), ..self }
    }

    /// The threshold as RABBIT writes it: negative when higher is better.
    pub fn signed_threshold(&self) -> f64 {
        let threshold = self.threshold.unwrap_or(DEFAULT_THRESHOLD);
        match self.better {
            Some(Better::Higher) => -threshold.abs(),
            Some(Better::Lower) => threshold.abs(),
            None => threshold,
        }
    }

    /// The name in lower case. It must be unique within a test, because it names the metric's row.
    pub(crate) fn identity(&self) -> String {
        self.name.to_lowercase()
    }

    /// `None` unless its unit is one of time.
    pub(crate) fn units_per_second(&self) -> Option<f64> {
        match self.unit.as_deref()? {
            "s" | "sec" => Some(1.0),
            "ms" | "msec" => Some(1e3),
            "us" | "µs" | "μs" => Some(1e6),
            "ns" => Some(1e9),
            _ => None,
        }
    }
}

/// What an imported value is of its samples.
#[cfg(feature = "compare")]
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Statistic {
    Mean,
    Median,
}

#[cfg(feature = "compare")]
impl Metric {
    pub(crate) fn statistic(&self) -> Option<Statistic> {
        match self.extra.get("statistic")?.as_str()? {
            "mean" => Some(Statistic::Mean),
            "median" => Some(Statistic::Median),
            _ => None,
        }
    }

    /// The mean of what the value stands for, if it is known.
    pub(crate) fn mean(&self) -> Option<f64> {
        match self.statistic() {
            Some(Statistic::Median) => self.extra.get("mean")?.as_f64(),
            _ if self.samples.is_empty() => Some(self.value.as_f64()),
            _ => Some(
                self.samples.iter().map(|sample| sample.as_f64()).sum::<f64>()
                    / self.samples.len() as f64,
            ),
        }
    }

    /// What turns one of its values into the unit of another metric. No unit is taken for the same.
    pub(crate) fn factor_to(&self, other: &Self) -> Option<f64> {
        super::conversion_factor(self.unit.as_deref(), other.unit.as_deref())
    }

    /// The relative threshold that the user chose. A preset's is for baselines alone.
    pub(crate) fn own_threshold(&self) -> Option<f64> {
        let own = self.threshold.filter(|_| self.threshold_from_preset != Some(true));
        own.filter(|threshold| !threshold.is_nan()).map(f64::abs)
    }

    /// The same for the absolute threshold.
    pub(crate) fn own_absolute_threshold(&self) -> Option<f64> {
        let own =
            self.absolute_threshold.filter(|_| self.absolute_threshold_from_preset != Some(true));
        own.map(Number::as_f64).filter(|threshold| !threshold.is_nan()).map(f64::abs)
    }
}

#[cfg(all(test, feature = "compare"))]
mod tests {
    use super::Metric;

    #[test]
    fn a_threshold_is_the_users_unless_a_preset_set_it() {
        let own = |metric: &Metric| (metric.own_threshold(), metric.own_absolute_threshold());
        let mut metric = Metric::new("DECODE_TIME", 1).threshold(0.1).absolute_threshold(50);
        assert_eq!(own(&metric), (Some(0.1), Some(50.0)));
        metric.threshold_from_preset = Some(true);
        metric.absolute_threshold_from_preset = Some(true);
        assert_eq!(own(&metric), (None, None));
        assert_eq!(own(&metric.threshold(0.1)), (Some(0.1), None));
    }
}
