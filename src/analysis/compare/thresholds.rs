//! TensorRT-LLM's formula, by which a baseline's own thresholds decide.

use super::evidence::Pending;
use super::notes::Remark;
use super::{Evidence, Verdict};
use crate::model::Metric;

/// A change of this share that the formula lets pass is pointed out.
const SUSPICIOUS: f64 = 0.5;

impl Pending {
    /// The tolerances add up, and the relative one scales with the new value.
    ///
    /// `factor` turns the baseline's unit into that of `base` and `new`.
    pub(super) fn by_thresholds(&mut self, baseline: &Metric, factor: f64, [base, new]: [f64; 2]) {
        let absolute =
            baseline.absolute_threshold.map_or(0.0, |threshold| threshold.as_f64().abs() * factor);
        let tolerance = absolute + baseline.threshold.unwrap_or(0.0).abs() * new.abs();
        let has_changed = (base - new).abs() > tolerance;
        self.keep(|used| used.tolerance = tolerance);
        let counts = baseline.identity() != "build_time";
        self.row
            .notes
            .extend((has_changed && !counts).then(|| "BUILD_TIME never counts".to_owned()));
        self.row.evidence = Some(Evidence::Thresholds);
        self.conclude(base, new, has_changed && counts);
        if self.row.verdict == Verdict::Unchanged
            && !has_changed
            && base != new
            && (new - base).abs() >= SUSPICIOUS * base.abs()
        {
            self.remark(
                Remark::Lenient,
                "the base's thresholds let this change of 50% or more pass",
            );
        }
    }
}
