//! The verdict on a statistic of a metric's samples, such as their p99.
//!
//! The p99 of 100 samples is nearly their maximum, so two outliers move it as far as a real stall
//! does. Only the number of samples that lie beyond the base's p99 tells those apart.

use statrs::distribution::{DiscreteCDF, Hypergeometric};

use super::draft::{DraftRow, Test};
use super::row::{Evidence, Verdict};
use crate::dataset::{Exact, Measure, OfSamples};
use crate::judge::remark::Remark;
use crate::judge::stats::inference::Difference;

/// A change is clear if chance would put so many samples beyond the base this seldom.
const CLEAR: f64 = 0.001;
/// Chance explains a change that it would bring about more often than this.
const CHANCE: f64 = 0.01;
/// A disturbed run has several times its usual share of outliers, however many samples it has. So a
/// tail that nobody asked for must have this many times its share of samples beyond the base.
const HEAVIER: f64 = 4.0;
/// So many new runs show a change by themselves.
const ENOUGH_RUNS: usize = 3;

/// How many samples of the new side lie beyond the base's quantile.
struct Exceedance {
    beyond: usize,
    p_value: f64,
}

/// Fisher's exact test: the chance that the new side has so many of the samples beyond a threshold.
/// Each side is the count of such samples, and that of all.
fn chance_of_split((base_beyond, base_all): (u64, u64), (new_beyond, new_all): (u64, u64)) -> f64 {
    let split = Hypergeometric::new(base_all + new_all, base_beyond + new_beyond, new_all);
    split.ok().filter(|_| new_beyond > 0).map_or(1.0, |split| split.sf(new_beyond - 1))
}

impl DraftRow<'_> {
    /// Revises the verdict that the runs' values gave. `samples` are those of each side's latest
    /// run, and are empty for a table.
    pub(super) fn by_tails(&mut self, measure: &Measure, samples: &[Vec<f64>; 2]) {
        match measure.of_samples {
            Some(OfSamples::Mean) => self.by_means(samples),
            _ if self.runs.1 >= ENOUGH_RUNS => {}
            Some(OfSamples::Quantile(Exact(quantile))) if !samples[1].is_empty() => {
                self.by_exceedance(quantile, measure.is_default_tail, samples);
            }
            _ if self.evidence == Some(Evidence::Size) && self.verdict == Verdict::Regressed => {
                self.leave_open(Remark::TailWithoutSamples);
            }
            _ => {}
        }
    }

    /// A mean is asked for because it counts the outliers, so none are trimmed.
    fn by_means(&mut self, samples: &[Vec<f64>; 2]) {
        let (Some(Evidence::Size), Some(base), Some(change)) =
            (self.evidence, self.base, self.change)
        else {
            return;
        };
        if base == 0.0 || samples.iter().any(Vec::is_empty) {
            return;
        }
        let [before, after]: [Vec<f64>; 2] =
            samples.each_ref().map(|side| side.iter().map(|sample| sample / base.abs()).collect());
        let test = Difference::with_noise_of(&before, &after, &[]);
        self.interval = Some((change - test.margin(), change + test.margin()));
        self.test = Some(Test::Groups(test));
        self.rest_on(samples);
    }

    fn rest_on(&mut self, samples: &[Vec<f64>; 2]) {
        if self.evidence == Some(Evidence::Size) && !samples[0].is_empty() {
            self.evidence = Some(Evidence::Samples);
            self.keep(|used| used.samples = samples.clone());
        }
    }

    fn by_exceedance(&mut self, quantile: f64, is_default: bool, samples: &[Vec<f64>; 2]) {
        let Some((base, new)) = self.base.zip(self.new) else { return };
        self.rest_on(samples);
        if !self.has_changed() {
            // A tail that nobody asked for leaves no row in doubt merely because it is noisy.
            if is_default {
                self.test = None;
                self.doubt = None;
            }
            return;
        }
        // The share of the samples that lie beyond the quantile on the side to which it moved.
        let share = if new > base { 1.0 - quantile } else { quantile };
        let Exceedance { beyond, p_value } = self.exceedance(base, new, share, samples);
        let count = samples[1].len();
        let is_heavy = share > 0.5 || beyond as f64 >= (HEAVIER * share * count as f64).round();
        if p_value <= CLEAR && (is_heavy || !is_default) {
            return;
        }
        let is_worse = self.verdict == Verdict::Regressed;
        // A tail that has become lighter leaves no samples to show it, but the runs may.
        if !is_worse && self.test.as_ref().is_some_and(|test| test.p_value(-self.worse()) <= CLEAR)
        {
            return;
        }
        if is_worse && p_value <= CHANCE && is_default {
            self.leave_open(Remark::TailTooThin { beyond, samples: count });
        } else if is_worse && !is_default {
            self.leave_open(Remark::SamplesScatter);
        } else {
            self.verdict = Verdict::Unchanged;
            self.test = None;
            self.doubt = None;
            if is_worse {
                self.remarks.insert(0, Remark::TailByChance { beyond, samples: count });
            } else {
                self.remarks.insert(0, Remark::PerhapsBetter);
            }
        }
    }

    /// Counts just beyond the base, and beyond the middle of the change, where stalls stand alone.
    fn exceedance(&self, base: f64, new: f64, share: f64, samples: &[Vec<f64>; 2]) -> Exceedance {
        let [base_samples, new_samples] = samples;
        let sign = (new - base).signum();
        let count = |samples: &[f64], threshold: f64| {
            let beyond = samples.iter().filter(|sample| sign * (*sample - threshold) > 0.0);
            (beyond.count() as u64, samples.len() as u64)
        };
        let of_base = |threshold: f64| {
            if self.runs.0 == 1 && !base_samples.is_empty() {
                return count(base_samples, threshold);
            }
            // Without its samples, the base has at most the share that defines its quantile.
            let all = self.runs.0 * new_samples.len();
            ((share * all as f64).round().max(1.0) as u64, all as u64)
        };
        let p_value =
            |threshold| chance_of_split(of_base(threshold), count(new_samples, threshold));
        // Half the limit leaves room to count a change of just the limit.
        let near = base + sign * self.policy.tolerance(base) / 2.0;
        Exceedance {
            beyond: count(new_samples, near).0 as usize,
            p_value: p_value(near).min(p_value(base.midpoint(new))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::chance_of_split;

    /// `fisher_exact([[10, 90], [0, 100]], alternative="greater")`, and the same with `[1, 99]`.
    #[test]
    fn the_chance_agrees_with_scipy() {
        assert!((chance_of_split((0, 100), (10, 100)) - 7.710e-4).abs() < 1e-6);
        assert!((chance_of_split((1, 100), (10, 100)) - 4.829e-3).abs() < 1e-5);
        assert_eq!(chance_of_split((3, 100), (0, 100)), 1.0);
    }
}
