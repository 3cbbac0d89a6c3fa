//! Where a change lies among the values around it, and whether it is a step or a drift.

use std::ops::Range;

use super::robust::{centre, noise, without_spikes};

/// A drift takes at least this many runs.
const SHORTEST_DRIFT: usize = 5;
/// The degrees of freedom of the noise, to which a spike is then no great surprise.
const FREEDOM: f64 = 3.0;
/// By how many variances, and by what share, a slope must fit better than a step.
const SLOPE_MARGIN: (f64, f64) = (12.0, 0.03);
/// By how many variances two steps fit better than a true slope by chance.
const SECOND_STEP_MARGIN: f64 = 3.0;

/// The first index of the second of two levels, as the median of its likelihood, and the
/// indices that hold 90% of that.
pub(super) fn step(values: &[f64], guess: usize) -> (usize, Range<usize>) {
    let (noise, mut found) = (noise(values), (guess, guess..guess + 1));
    for _ in 0..2 {
        let levels = [centre(&values[..found.0]), centre(&values[found.0..])];
        // On a quiet series a value counts for the nearer level, and a spike for neither.
        let scale = noise.max((levels[1] - levels[0]).abs() / 8.0);
        let surprise = |value: f64, level: f64| FREEDOM * scale * scale + (value - level).powi(2);
        let mut sum = 0.0;
        let fits = Vec::from_iter(values[..values.len() - 1].iter().map(|value| {
            sum += (FREEDOM + 1.0) / 2.0
                * (surprise(*value, levels[1]) / surprise(*value, levels[0])).ln();
            sum
        }));
        let best = fits.iter().copied().fold(f64::MIN, f64::max);
        let mut total = 0.0;
        let cumulative = Vec::from_iter(fits.iter().map(|fit| {
            // Most are too unlikely to add anything.
            if fit - best > -40.0 {
                total += (fit - best).exp();
            }
            total
        }));
        let at = |share: f64| 1 + cumulative.partition_point(|sum| *sum < share * total);
        let has_settled = at(0.5) == found.0;
        found = (at(0.5), at(0.05)..at(0.95) + 1);
        if has_settled {
            break;
        }
    }
    found
}

/// Sums from which any flat, sloping and flat line can be fitted at once.
pub(super) struct Fit {
    /// Of the values and of the values times their indices, before each index.
    sums: Vec<[f64; 2]>,
    variance: f64,
}

impl Fit {
    pub(super) fn of(values: &[f64]) -> Self {
        let noise = noise(values);
        let values = without_spikes(values, noise);
        let (mean, mut sums) = (values.iter().sum::<f64>() / values.len() as f64, vec![[0.0; 2]]);
        for (index, value) in values.iter().enumerate() {
            let [plain, weighted] = sums[index];
            sums.push([plain + value - mean, weighted + (value - mean) * index as f64]);
        }
        Self { sums, variance: noise * noise }
    }

    fn count(&self) -> usize {
        self.sums.len() - 1
    }

    /// The sum of squares that a line explains which slopes over these indices. None make a step.
    fn explained(&self, slope: &Range<usize>) -> f64 {
        let (all, length) = (self.count() as f64, slope.len() as f64);
        let (first, after) = (slope.start as f64, all - slope.end as f64);
        let [plain, weighted] =
            [0, 1].map(|kind| self.sums[slope.end][kind] - self.sums[slope.start][kind]);
        let product = (weighted - (first - 1.0) * plain) / (length + 1.0) - self.sums[slope.end][0];
        let sum = length / 2.0 + after;
        let squares = length * (2.0 * length + 1.0) / (6.0 * (length + 1.0)) + after;
        product * product / (squares - sum * sum / all).max(1e-9)
    }

    /// The same for levels that begin at one or two indices.
    fn explained_by_steps(&self, steps: &[usize]) -> f64 {
        let ends = [0, steps[0], steps[steps.len() - 1], self.count()];
        let level = |pair: &[usize]| {
            (self.sums[pair[1]][0] - self.sums[pair[0]][0]).powi(2) / (pair[1] - pair[0]) as f64
        };
        ends.windows(2).filter(|pair| pair[0] < pair[1]).map(level).sum()
    }

    fn best(&self, slopes: impl Iterator<Item = Range<usize>>) -> Range<usize> {
        let mut best = (f64::NEG_INFINITY, 1..1);
        for slope in slopes {
            let explained = self.explained(&slope);
            if explained >= best.0 {
                best = (explained, slope);
            }
        }
        best.1
    }

    pub(super) fn best_step(&self) -> usize {
        self.best((1..self.count()).map(|index| index..index)).start
    }

    /// The indices of a slope that fits clearly better than these steps do, if there is one.
    pub(super) fn drift(&self, steps: &[usize]) -> Option<Range<usize>> {
        let (count, mut slope) = (self.count(), 1..self.count());
        for _ in 0..3 {
            let end = slope.end;
            slope = self.best((1..end.min(count - 1) + 1).map(|start| start..end));
            slope = self.best((slope.start..count + 1).map(|end| slope.start..end));
            if slope.end == end {
                break;
            }
        }
        let explained = self.explained(&slope);
        let is_better = match *steps {
            // A slope has one parameter more than a step, and must not lose to a second step.
            [step] => {
                let with =
                    |other: usize| self.explained_by_steps(&[step.min(other), step.max(other)]);
                let margin = (SLOPE_MARGIN.0 * self.variance).max(SLOPE_MARGIN.1 * explained);
                explained > self.explained_by_steps(steps) + margin
                    && (1..count)
                        .all(|other| explained + SECOND_STEP_MARGIN * self.variance > with(other))
            }
            _ => explained > self.explained_by_steps(steps),
        };
        (is_better && slope.len() >= SHORTEST_DRIFT).then_some(slope)
    }
}
