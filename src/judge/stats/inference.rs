//! Tests of a difference between two groups, and the control of false discoveries.

use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::support::{mean, mean_and_deviation, quantile};

/// The share that Yuen's test trims from either end.
const TRIM: f64 = 0.2;
/// A value this many robust deviations from the median is an outlier.
const FAR: f64 = 6.0;
const MAD_PER_DEVIATION: f64 = 0.6745;

/// The second group's mean minus the first group's. `freedom` is the degrees of freedom.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Difference {
    pub(crate) estimate: f64,
    pub(crate) standard_error: f64,
    pub(crate) freedom: f64,
}

impl Difference {
    /// Student's t-test, which needs three values in all. A group of one gives a prediction interval.
    ///
    /// `other` is a third group with the same noise, which shows only that.
    pub(crate) fn with_noise_of(first: &[f64], second: &[f64], other: &[f64]) -> Self {
        let mut squares = 0.0;
        let mut freedom = 0.0;
        for values in [first, second, other].into_iter().filter(|values| values.len() > 1) {
            let own_freedom = (values.len() - 1) as f64;
            squares += mean_and_deviation(values).1.powi(2) * own_freedom;
            freedom += own_freedom;
        }
        let variance = squares / freedom * (1.0 / first.len() as f64 + 1.0 / second.len() as f64);
        let estimate = mean_and_deviation(second).0 - mean_and_deviation(first).0;
        Self { estimate, standard_error: variance.sqrt(), freedom }
    }

    /// Yuen's test of trimmed means, which outliers do not disturb. Each group needs two values.
    pub(crate) fn trimmed(first: &[f64], second: &[f64]) -> Self {
        let describe = |values: &[f64]| {
            let (mut sorted, cut) = (values.to_vec(), (values.len() as f64 * TRIM) as usize);
            sorted.sort_unstable_by(f64::total_cmp);
            let middle = &sorted[cut..sorted.len() - cut];
            let winsorise = |value: &f64| value.clamp(middle[0], middle[middle.len() - 1]);
            let (_, deviation) = mean_and_deviation(&Vec::from_iter(sorted.iter().map(winsorise)));
            let (squares, count) =
                (deviation.powi(2) * (values.len() - 1) as f64, middle.len() as f64);
            let centre = if squares > 0.0 { mean(middle) } else { middle[0] };
            (centre, squares / (count * (count - 1.0)), count - 1.0)
        };
        let ((from, first_variance, first_freedom), (to, second_variance, second_freedom)) =
            (describe(first), describe(second));
        let variance = first_variance + second_variance;
        let freedom = variance.powi(2)
            / (first_variance.powi(2) / first_freedom + second_variance.powi(2) / second_freedom);
        let freedom = if freedom.is_finite() { freedom } else { first_freedom + second_freedom };
        Self { estimate: to - from, standard_error: variance.sqrt(), freedom }
    }

    fn distribution(self) -> Option<StudentsT> {
        StudentsT::new(0.0, 1.0, self.freedom).ok()
    }

    /// The one-sided p-value for a difference of this sign.
    pub(crate) fn p_value(self, sign: f64) -> f64 {
        let t = sign * self.estimate / self.standard_error;
        self.distribution().filter(|_| !t.is_nan()).map_or(0.5, |distribution| distribution.sf(t))
    }

    /// Half the width of the 95% interval.
    pub(crate) fn margin(self) -> f64 {
        self.distribution().map_or(f64::INFINITY, |t| t.inverse_cdf(0.975) * self.standard_error)
    }
}

/// A scale on which a difference is a share of the base.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Scale {
    Logarithmic,
    /// In multiples of this size, for values that have no logarithm.
    Linear(f64),
}

impl Scale {
    /// The first group is the base.
    pub(crate) fn of<const N: usize>(groups: [&[f64]; N]) -> Self {
        if groups.iter().copied().flatten().all(|value| *value > 0.0) {
            return Self::Logarithmic;
        }
        let size = mean(groups[0]).abs();
        Self::Linear(if size > 0.0 { size } else { 1.0 })
    }

    pub(crate) fn apply(self, values: &[f64]) -> Vec<f64> {
        match self {
            Self::Logarithmic => values.iter().map(|value| value.ln()).collect(),
            Self::Linear(size) => values.iter().map(|value| value / size).collect(),
        }
    }

    pub(crate) fn undo(self, value: f64) -> f64 {
        match self {
            Self::Logarithmic => value.exp(),
            Self::Linear(size) => value * size,
        }
    }

    /// Adds a margin on this scale to a change that is a share of the base.
    pub(crate) fn widen(self, change: f64, margin: f64) -> f64 {
        match self {
            Self::Logarithmic => (1.0 + change) * margin.exp() - 1.0,
            Self::Linear(_) => change + margin,
        }
    }
}

/// Benjamini and Hochberg's q-values: the least false-discovery rate at which each is significant.
pub(crate) fn q_values(p_values: &[f64]) -> Vec<f64> {
    let mut order = Vec::from_iter(0..p_values.len());
    order.sort_unstable_by(|left, right| p_values[*left].total_cmp(&p_values[*right]));
    let (mut q_values, mut least) = (vec![1.0; p_values.len()], 1.0_f64);
    for (rank, index) in order.into_iter().enumerate().rev() {
        least = least.min(p_values[index] * p_values.len() as f64 / (rank + 1) as f64);
        q_values[index] = least;
    }
    q_values
}

/// Removes the outliers and returns their number, unless they are over a tenth of the values.
pub(crate) fn drop_outliers(values: &mut Vec<f64>) -> usize {
    if values.len() < 10 {
        return 0;
    }
    let median = quantile(&mut values.clone(), 0.5);
    let mut distances = Vec::from_iter(values.iter().map(|value| (value - median).abs()));
    let deviation = quantile(&mut distances, 0.5) / MAD_PER_DEVIATION;
    let is_near = |value: &f64| deviation == 0.0 || (value - median).abs() <= FAR * deviation;
    match values.iter().filter(|value| !is_near(value)).count() {
        far if far * 10 > values.len() => 0,
        far => {
            values.retain(is_near);
            far
        }
    }
}

/// The expected values were computed with scipy 1.17.
#[cfg(test)]
mod tests {
    use super::*;

    const BASE: &[f64] = &[10.1, 9.8, 10.3, 10.0, 9.9];
    const SLOWER: &[f64] = &[10.6, 10.9, 10.4, 10.8];
    const SPIKED: &[f64] = &[10.5, 10.7, 10.2, 10.9, 10.6, 10.4, 10.8, 55.0, 10.3, 10.6];

    fn pooled(first: &[f64], second: &[f64]) -> Difference {
        Difference::with_noise_of(first, second, &[])
    }

    fn assert_close(actual: &[f64], expected: &[f64]) {
        let is_close = |(left, right): (&f64, &f64)| (left / right - 1.0).abs() < 1e-6;
        let are_close = actual.len() == expected.len() && actual.iter().zip(expected).all(is_close);
        assert!(are_close, "{actual:?} is not {expected:?}");
    }

    /// `ttest_ind(second, first)`, and for Yuen's test with `equal_var=False, trim=0.2`.
    #[test]
    fn differences_agree_with_scipy() {
        let trimmed = Difference::trimmed;
        // The estimate, the degrees of freedom, the p-value for "greater", and the margin.
        for (found, expected) in [
            (pooled(BASE, SLOWER), [0.655, 7.0, 0.00103895771, 0.325910325]),
            (pooled(SLOWER, BASE), [-0.655, 7.0, 0.998961042, 0.325910325]),
            (pooled(BASE, &[10.6]), [0.58, 4.0, 0.02561979, 0.585033286]),
            (pooled(BASE, SPIKED), [4.98, 13.0, 0.22542577, 13.8396528]),
            (trimmed(BASE, SLOWER), [0.675, 4.951764, 0.00229183506, 0.35498106]),
            (trimmed(BASE, SPIKED), [0.6, 6.31264916, 0.0012450008, 0.299395074]),
            (trimmed(&[1.0, 2.0], &[4.0, 7.0]), [4.0, 1.2195122, 0.100954229, 13.2721089]),
        ] {
            let actual = [found.estimate, found.freedom, found.p_value(1.0), found.margin()];
            assert_close(&actual, &expected);
            assert_close(&[found.p_value(-1.0)], &[1.0 - expected[2]]);
        }
    }

    /// scipy gives NaN for equal constants, so these values are our own choice.
    #[test]
    fn constant_groups_differ_for_certain_or_not_at_all() {
        for test in [pooled, Difference::trimmed] {
            assert_eq!(test(&[0.1; 3], &[0.1; 7]).p_value(1.0), 0.5);
            assert_eq!(test(&[0.1; 3], &[0.2; 7]).p_value(1.0), 0.0);
        }
    }

    /// `false_discovery_control(p_values)`.
    #[test]
    fn q_values_agree_with_scipy() {
        assert_close(&q_values(&[0.04, 0.001, 0.03, 0.5, 0.012]), &[0.05, 0.005, 0.05, 0.5, 0.03]);
        assert_close(&q_values(&[0.02, 0.02, 0.9]), &[0.03, 0.03, 0.9]);
        assert_close(&q_values(&[]), &[]);
    }

    /// The distances are in units of `median_abs_deviation(values, scale="normal")`.
    #[test]
    fn only_a_few_far_values_among_ten_or_more_are_dropped() {
        let near = Vec::from_iter((1..=9).map(f64::from));
        for (kept, far, dropped) in [
            (&near[..], &[27.0][..], 0), // 5.80 from the median
            (&near, &[28.0], 1),         // 6.07
            (&near, &[90.0, 95.0], 0),   // 18.9 and 20.0, but over a tenth of the values
            (&near[..8], &[90.0], 0),    // too few values
            (&[5.0; 9], &[90.0], 0),     // no deviation to measure by
        ] {
            let (all, mut values) = ([kept, far].concat(), [kept, far].concat());
            assert_eq!(drop_outliers(&mut values), dropped, "{all:?}");
            assert_eq!(values, all[..all.len() - dropped]);
        }
    }
}
