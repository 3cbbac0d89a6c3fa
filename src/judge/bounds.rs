//! The greatest and the least value that a gate lets pass, whatever the base.

use super::gate::{Gate, Rule};
use super::remark::Remark;
use crate::dataset::{Exact, Measure};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Bounds {
    pub(crate) min: Option<f64>,
    pub(crate) max: Option<f64>,
}

impl Bounds {
    /// A rule overrules what the `latest` value was recorded with. `shown` has the unit of both.
    pub(super) fn new(rule: &Rule, latest: &Measure, shown: &Measure) -> Self {
        let converted = |bound: Option<Exact>| Some(bound?.0 * latest.factor_to(shown)?);
        Self {
            min: rule.min.or_else(|| converted(latest.min)),
            max: rule.max.or_else(|| converted(latest.max)),
        }
    }

    /// Those that a chart can draw.
    pub(crate) fn finite(self) -> impl Iterator<Item = f64> {
        self.min.into_iter().chain(self.max).filter(|bound| bound.is_finite())
    }

    pub(crate) fn is_empty(self) -> bool {
        self.min.or(self.max).is_none()
    }

    /// The bound that a value breaks. NaN is within none.
    pub(super) fn broken_by(self, value: f64, measure: &Measure) -> Option<Remark> {
        let unit = || measure.unit.clone().unwrap_or_default();
        if let Some(bound) = self.max.filter(|max| value > *max || value.is_nan()) {
            return Some(Remark::AboveMax { bound, unit: unit() });
        }
        let bound = self.min.filter(|min| value < *min || value.is_nan())?;
        Some(Remark::BelowMin { bound, unit: unit() })
    }
}

impl Rule {
    pub(super) fn has_bounds(&self) -> bool {
        self.max.or(self.min).is_some()
    }
}

impl Gate {
    pub(crate) fn has_bounds(&self) -> bool {
        self.rules.iter().any(Rule::has_bounds)
    }
}
