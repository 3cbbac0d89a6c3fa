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
    pub(crate) fn pooled(first: &[f64], second: &[f64]) -> Self {
        let describe = |values: &[f64]| {
            let ((mean, deviation), count) = (mean_and_deviation(values), values.len() as f64);
            (mean, if count > 1.0 { deviation * deviation * (count - 1.0) } else { 0.0 }, count)
        };
        let ((from, first_squares, first_count), (to, second_squares, second_count)) =
            (describe(first), describe(second));
        let freedom = first_count + second_count - 2.0;
        let variance =
            (first_squares + second_squares) / freedom * (1.0 / first_count + 1.0 / second_count);
        Self { estimate: to - from, standard_error: variance.sqrt(), freedom }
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
