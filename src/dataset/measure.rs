//! All that is said of a metric, but for its value.

use std::hash::{Hash, Hasher};
use std::sync::OnceLock;

use crate::model::{Better, Metric, Stat, Statistic, TAIL_SUFFIX, conversion_factor};

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Measure {
    pub(crate) name: String,
    pub(crate) unit: Option<String>,
    /// Unset unless somebody stated it.
    pub(crate) better: Option<Better>,
    /// The least change that means anything, in its unit.
    pub(crate) resolution: Option<Exact>,
    /// The relative tolerance, without a sign.
    pub(crate) threshold: Option<Threshold>,
    /// The tolerance in its unit.
    pub(crate) absolute_threshold: Option<Threshold>,
    /// The metric that it is a piece of.
    pub(crate) part_of: Option<String>,
    /// The version of the benchmark's own code. Values of different versions are not comparable.
    pub(crate) version: Option<String>,
    /// The greatest and the least value that a gate lets pass.
    pub(crate) max: Option<Exact>,
    pub(crate) min: Option<Exact>,
    /// Whether it is the p99 of another metric's samples, which nobody asked for.
    pub(crate) is_default_tail: bool,
    /// What it is of another metric's samples. No table has a column for it, or for them.
    pub(crate) of_samples: Option<OfSamples>,
    /// What another harness's value is of its samples. No table has a column for it.
    pub(crate) statistic: Option<Statistic>,
    /// Whether it was worked out from other metrics as it was read. No table has a column for that.
    pub(crate) is_derived: bool,
    pub(crate) suggestion: Remembered<Option<Better>>,
    pub(crate) is_like_time: Remembered<bool>,
}

/// What follows from a measure's other fields, and is worked out once. It is no part of its identity.
#[derive(Debug, Default)]
pub(crate) struct Remembered<T>(OnceLock<T>);

impl<T> Clone for Remembered<T> {
    /// The copy may get other fields.
    fn clone(&self) -> Self {
        Self(OnceLock::new())
    }
}

impl<T> PartialEq for Remembered<T> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl<T> Eq for Remembered<T> {}

impl<T> Hash for Remembered<T> {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

/// A [`Stat`] that can be part of a key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum OfSamples {
    Mean,
    /// From 0 to 1.
    Quantile(Exact),
}

impl From<Stat> for OfSamples {
    fn from(stat: Stat) -> Self {
        match stat {
            Stat::Mean => Self::Mean,
            Stat::Percentile(percent) => Self::Quantile(Exact(percent / 100.0)),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Threshold {
    pub(crate) size: Exact,
    pub(crate) set_by: SetBy,
}

/// Who set a threshold.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum SetBy {
    /// It is the metric's limit.
    User,
    /// It counts only with `--thresholds`.
    Preset,
    /// It is of a file of RABBIT rows, against which it decides. A table stores it as a preset's.
    Baseline,
}

/// A number that equals only itself, so that it can be part of a key.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Exact(pub(crate) f64);

impl PartialEq for Exact {
    fn eq(&self, other: &Self) -> bool {
        self.0.to_bits() == other.0.to_bits()
    }
}

impl Eq for Exact {}

impl Hash for Exact {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.to_bits().hash(hasher);
    }
}

impl Threshold {
    /// Its size, if the user set it and it is a number.
    pub(crate) fn of_user(self) -> Option<f64> {
        (self.set_by == SetBy::User && !self.size.0.is_nan()).then_some(self.size.0)
    }
}

impl Measure {
    pub(crate) fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// What turns one of its values into the unit of another measure.
    pub(crate) fn factor_to(&self, other: &Self) -> Option<f64> {
        conversion_factor(self.unit.as_deref(), other.unit.as_deref())
    }

    /// Its name, or that of its test where the metric has none to speak of. Other tools call every
    /// such metric `value`.
    pub(crate) fn name_for_people<'a>(&'a self, test: &'a str) -> &'a str {
        if self.name != "value" {
            return &self.name;
        }
        let function = test.split('[').next().unwrap_or(test);
        function.rsplit(['.', ':']).next().unwrap_or(function)
    }

    /// The direction that its name or unit leaves no doubt of.
    pub(crate) fn suggested_direction(&self, test: &str) -> Option<Better> {
        let name = self.name_for_people(test);
        let suggest = || {
            Metric { unit: self.unit.clone(), ..Metric::new(name, f64::NAN) }.suggested_direction()
        };
        if name == self.name { *self.suggestion.0.get_or_init(suggest) } else { suggest() }
    }

    /// For a default tail, the name of the metric whose samples it is of.
    pub(crate) fn tail_of(&self) -> Option<&str> {
        self.name.strip_suffix(TAIL_SUFFIX).filter(|_| self.is_default_tail)
    }

    pub(crate) fn has_bounds(&self) -> bool {
        self.max.or(self.min).is_some()
    }

    pub(crate) fn thresholds(&self) -> impl Iterator<Item = Threshold> {
        self.threshold.into_iter().chain(self.absolute_threshold)
    }

    /// Whether it is a baseline's, whose sign gives its direction and which holds for one kind of GPU.
    pub(crate) fn is_baseline(&self) -> bool {
        self.thresholds().any(|threshold| threshold.set_by == SetBy::Baseline)
    }

    pub(crate) fn is_time(&self) -> bool {
        self.unit.is_some() && conversion_factor(self.unit.as_deref(), Some("s")).is_some()
    }

    /// Whether it is a time, or has no unit and is called one.
    pub(crate) fn may_be_time(&self, test: &str) -> bool {
        let name = self.name_for_people(test);
        let decide = || {
            if self.unit.is_some() {
                return self.is_time();
            }
            let name = name.to_ascii_lowercase();
            ["time", "latency", "duration"].iter().any(|word| name.contains(word))
        };
        if name == self.name { *self.is_like_time.0.get_or_init(decide) } else { decide() }
    }

    /// Whether it is a time or a rate, so that worse is slower.
    pub(crate) fn is_speed(&self, test: &str) -> bool {
        let per_second = self.unit.as_deref().and_then(|unit| unit.split('/').nth(1));
        let is_rate = per_second.is_some() && conversion_factor(per_second, Some("s")).is_some();
        let is_time_each = self
            .unit
            .as_deref()
            .is_some_and(|unit| conversion_factor(unit.split('/').next(), Some("s")).is_some());
        is_rate
            || is_time_each
            || self.may_be_time(test)
            || self.name.to_lowercase().contains("throughput")
    }

    /// A metric with this value, and with the name, unit and direction of the measure.
    pub(crate) fn with_value(&self, value: f64) -> Metric {
        Metric { unit: self.unit.clone(), better: self.better, ..Metric::new(&self.name, value) }
    }
}
