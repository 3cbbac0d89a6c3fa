//! A distribution in bounded space, in a form that outliers do not distort.

use super::range;

const BINS: usize = 1024;
/// Values this many times the middle 80%'s width beyond it are outliers.
const FENCE: f64 = 4.0;
/// A mode has this share of the samples, and a dip to half its height on either side.
const LEAST_MODE: f64 = 0.05;
const LEAST_IN_A_MODE: f64 = 8.0;

#[derive(Debug, Clone)]
pub(crate) struct Shape {
    pub(crate) count: usize,
    pub(crate) median: f64,
    /// The least and the greatest value.
    pub(crate) whole: (f64, f64),
    /// The same without outliers.
    pub(crate) core: (f64, f64),
    /// How many outliers lie below the core, and above it.
    pub(crate) outliers: (usize, usize),
    /// The core, as rising values with their weights.
    pub(crate) points: Vec<(f64, f64)>,
    pub(crate) bandwidth: f64,
}

impl Shape {
    /// Of finite values. Steps of up to `tick` are taken for a timer's, not for modes.
    pub(crate) fn new<T: Copy + Into<f64>>(values: &[T], tick: f64) -> Option<Self> {
        let whole = range(values.iter().copied());
        if values.is_empty() || !(whole.1 - whole.0).is_finite() {
            return None;
        }
        // A few thousand values place the fences and the bandwidth as well as all would.
        let mut some: Vec<f64> = values
            .iter()
            .step_by(values.len().div_ceil(8191) | 1)
            .map(|value| (*value).into())
            .collect();
        let count = some.len();
        let least_share = (2.0 / count as f64).clamp(0.02, 0.25);
        some.sort_unstable_by(f64::total_cmp);
        let ends = |share: f64| {
            let index = (share * (count - 1) as f64).round() as usize;
            (some[index], some[count - 1 - index])
        };
        let [(lowest, highest), (low, high), (first, third), middle] =
            [least_share, least_share.max(0.1), 0.25, 0.5].map(ends);
        let median = middle.0.midpoint(middle.1);
        let margin =
            (FENCE * (high - low)).max(median.abs() * if count < 20 { 0.25 } else { 0.01 });
        // A far group of more than 2% is no outlier.
        let fences = (low - margin).min(lowest - margin / FENCE)
            ..=(high + margin).max(highest + margin / FENCE);
        let inliers =
            || values.iter().map(|value| (*value).into()).filter(|value| fences.contains(value));
        let core = range(inliers());
        let is_wide = core.0 > 0.0 && core.1 > 8.0 * core.0;
        let measure = |value: f64| if is_wide { value.ln() } else { value };
        let (start, scale) = (measure(core.0), BINS as f64 / (measure(core.1) - measure(core.0)));
        let mut bins = vec![(0.0, 0.0); BINS + 1];
        for value in inliers() {
            let (sum, weight) = &mut bins[(((measure(value) - start) * scale) as usize).min(BINS)];
            (*sum, *weight) = (*sum + (value - core.0), *weight + 1.0);
        }
        let points: Vec<(f64, f64)> = bins
            .iter()
            .filter(|(_, weight)| *weight > 0.0)
            .map(|(sum, weight)| (core.0 + sum / weight, *weight))
            .collect();
        let inside = points.iter().map(|(_, weight)| weight).sum::<f64>();
        let below = if whole.0 < core.0 {
            values.iter().filter(|value| (**value).into() < core.0).count()
        } else {
            0
        };
        let spread = spread(&points, inside, third - first);
        let step = points
            .array_windows()
            .map(|[left, right]| right.0 - left.0)
            .fold(f64::INFINITY, f64::min);
        let is_stepped =
            inside >= 4.0 * points.len() as f64 && step <= tick.max(0.01 * median.abs());
        let bandwidth =
            (0.9 * spread * inside.powf(-0.2)).max(if is_stepped { 0.6 * step } else { 0.0 });
        let outliers = (below, values.len() - below - inside as usize);
        Some(Self { count: values.len(), median, whole, core, outliers, points, bandwidth })
    }

    /// The range in which its curve is above nothing.
    pub(crate) fn reach(&self) -> (f64, f64) {
        let below = self.core.0 - 3.0 * self.bandwidth;
        (
            if self.core.0 > 0.0 { below.max(self.core.0 / 2.0) } else { below },
            self.core.1 + 3.0 * self.bandwidth,
        )
    }

    /// The smoothed share of the samples at each of `count` places. `place` maps a value to one.
    pub(crate) fn curve(&self, count: usize, place: impl Fn(f64) -> f64) -> Vec<f64> {
        let sigma =
            (place(self.median + self.bandwidth) - place(self.median)).clamp(0.8, count as f64);
        let reach = (3.5 * sigma) as usize;
        let kernel: Vec<f64> = (0..=2 * reach)
            .map(|at| (-((at as f64 - reach as f64) / sigma).powi(2) / 2.0).exp())
            .collect();
        let (total, mut weights, mut curve) = (
            kernel.iter().sum::<f64>() * self.count as f64,
            vec![0.0; count + 1],
            vec![0.0; count + 2 * reach + 1],
        );
        for (value, weight) in &self.points {
            let at = place(*value);
            if (0.0..count as f64).contains(&at) {
                weights[at as usize] += weight * (1.0 - at.fract()) / total;
                weights[at as usize + 1] += weight * at.fract() / total;
            }
        }
        for (at, weight) in weights.iter().enumerate().filter(|(_, weight)| **weight > 0.0) {
            curve[at..]
                .iter_mut()
                .zip(&kernel)
                .for_each(|(height, share)| *height += weight * share);
        }
        curve[reach..reach + count].to_vec()
    }

    /// How many separate peaks it has.
    pub(crate) fn modes(&self) -> usize {
        let (start, end) = self.reach();
        if end <= start {
            return 1;
        }
        let share = |value: f64| {
            if start > 0.0 {
                (value / start).ln() / (end / start).ln()
            } else {
                (value - start) / (end - start)
            }
        };
        let (mut masses, mut peak, mut dip) = (vec![0.0], 0.0, f64::INFINITY);
        for height in self.curve(512, |value| 511.0 * share(value)) {
            if dip < peak / 2.0 && height > 2.0 * dip {
                masses.push(0.0);
                peak = 0.0;
            }
            (peak, dip) = if height > peak { (height, height) } else { (peak, dip.min(height)) };
            masses.last_mut().into_iter().for_each(|mass| *mass += height);
        }
        masses
            .iter()
            .filter(|mass| **mass >= LEAST_MODE.max(LEAST_IN_A_MODE / self.count as f64))
            .count()
            .max(1)
    }

    /// The smoothed shares of `N` equal parts of the core.
    pub(crate) fn histogram<const N: usize>(&self) -> [f64; N] {
        let (start, end) = self.core;
        let curve = self.curve(8 * N, |value| if end > start { (value - start) / (end - start) } else { 0.55 } * (8 * N - 1) as f64);
        std::array::from_fn(|part| curve[8 * part..][..8].iter().sum())
    }
}

/// Silverman's measure: the standard deviation, or less if the quartiles are close.
fn spread(points: &[(f64, f64)], count: f64, between_quartiles: f64) -> f64 {
    let mean = points.iter().map(|(value, weight)| value * (weight / count)).sum::<f64>();
    let deviation =
        (points.iter().map(|(value, weight)| (value - mean).powi(2) * weight).sum::<f64>() / count)
            .sqrt();
    match points.len() {
        1 => 0.0,
        _ if between_quartiles > 0.0 => deviation.min(between_quartiles / 1.34),
        _ => deviation,
    }
}
