//! TensorRT-LLM's formula, by which a baseline's own thresholds decide.

use super::draft::{DraftRow, Topic};
use super::row::Evidence;
use crate::dataset::{Measure, Threshold};
use crate::judge::remark::Remark;

/// A change of this share that the formula lets pass is pointed out.
const SUSPICIOUS: f64 = 0.5;

impl DraftRow<'_> {
    /// The tolerances add up, and the relative one scales with the new value.
    ///
    /// `factor` turns the baseline's unit into that of `base` and `new`.
    pub(super) fn by_thresholds(&mut self, baseline: &Measure, factor: f64, base: f64, new: f64) {
        let size =
            |threshold: Option<Threshold>| threshold.map_or(0.0, |threshold| threshold.size.0);
        let tolerance =
            size(baseline.absolute_threshold) * factor + size(baseline.threshold) * new.abs();
        let has_changed = (base - new).abs() > tolerance;
        let counts = !baseline.name.eq_ignore_ascii_case("build_time");
        self.keep(|used| used.tolerance = tolerance);
        self.evidence = Some(Evidence::Thresholds);
        self.conclude(base, new, has_changed && counts);
        if has_changed && !counts {
            self.remarks.push(Remark::BuildTimeNeverCounts);
        } else if !has_changed && base != new && (new - base).abs() >= SUSPICIOUS * base.abs() {
            self.remark(Topic::Lenient, Remark::LenientThresholds);
        }
    }
}
