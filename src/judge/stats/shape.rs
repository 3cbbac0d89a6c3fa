//! A distribution in bounded space, in a form that outliers do not distort.

use xxhash_rust::xxh3::xxh3_64;

use crate::support::range;

const BINS: usize = 1024;
/// A subsample of this size finds the outlier limits and the bandwidth as well as all values would.
const MOST_PROBES: usize = 8192;
/// Values this many times the middle 80%'s width beyond it are outliers.
const FENCE: f64 = 4.0;
/// A mode has this share of the samples, and a dip to half its height on either side.
const LEAST_MODE: f64 = 0.05;
const LEAST_IN_A_MODE: f64 = 8.0;
const PLACES_SEARCHED_FOR_MODES: usize = 256;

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
    /// How many separate peaks it has.
    pub(crate) modes: usize,
    /// The core is so wide that it is measured in logarithms, and so is the bandwidth.
    is_wide: bool,
    bandwidth: f64,
}

/// A sorted subsample. It is taken at uneven steps, since timings are often periodic.
fn probes<T: Copy + Into<f64>>(values: &[T]) -> Vec<f64> {
    let pick = |(index, group): (usize, &[T])| {
        group[xxh3_64(&index.to_le_bytes()) as usize % group.len()].into()
    };
    let mut probes: Vec<f64> =
        values.chunks(values.len().div_ceil(MOST_PROBES)).enumerate().map(pick).collect();
    probes.sort_unstable_by(f64::total_cmp);
    probes
}

impl Shape {
    /// The values must be finite. Gaps of up to `tick` (default 1%) count as the timer's resolution.
    pub(crate) fn new<T: Copy + Into<f64>>(values: &[T], tick: Option<f64>) -> Option<Self> {
        let whole = range(values.iter().copied());
        if values.is_empty() || !(whole.1 - whole.0).is_finite() {
            return None;
        }
        let some = probes(values);
        let ends = |share: f64| {
            let index = (share * (some.len() - 1) as f64).round() as usize;
            (some[index], some[some.len() - 1 - index])
        };
        let least_share = (2.0 / some.len() as f64).clamp(0.02, 0.25);
        let [(lowest, highest), (low, high), (first, third), middle] =
            [least_share, least_share.max(0.1), 0.25, 0.5].map(ends);
        let median = middle.0.midpoint(middle.1);
        let least_margin = match some.len() {
            ..20 => 0.25,
            _ if high > low => 0.0,
            _ => 0.01,
        };
        let margin = (FENCE * (high - low)).max(median.abs() * least_margin);
        // A far group of more than 2% is no outlier, and is not cut in two.
        let fences = (low - margin).min(lowest - 0.1 * (low - lowest))
            ..=(high + margin).max(highest + 0.1 * (highest - high));
        let inliers =
            || values.iter().map(|value| (*value).into()).filter(|value| fences.contains(value));
        let core = range(inliers());
        let is_wide = core.0 > 0.0 && core.1 > 8.0 * core.0;
        let mut shape = Self {
            count: values.len(),
            median,
            whole,
            core,
            outliers: (0, 0),
            points: Vec::new(),
            modes: 1,
            is_wide,
            bandwidth: 0.0,
        };
        shape.fill(inliers());
        let inside = shape.points.iter().map(|(_, weight)| weight).sum::<f64>();
        let count_below = || values.iter().filter(|value| (**value).into() < core.0).count();
        let below = if whole.0 < core.0 { count_below() } else { 0 };
        shape.outliers = (below, values.len() - below - inside as usize);
        let (step, _) = range(shape.points.array_windows().map(|[left, right]| right.0 - left.0));
        let is_stepped = inside >= 4.0 * shape.points.len() as f64
            && step <= tick.unwrap_or(0.01 * median.abs());
        let width = |from: f64, to: f64| shape.measure(to) - shape.measure(from);
        let least_bandwidth = if is_stepped { 0.6 * width(median, median + step) } else { 0.0 };
        shape.smooth(inside, width(first, third), least_bandwidth);
        Some(shape)
    }

    fn measure(&self, value: f64) -> f64 {
        if self.is_wide { value.ln() } else { value }
    }

    fn moved(&self, value: f64, bandwidths: f64) -> f64 {
        let distance = bandwidths * self.bandwidth;
        if self.is_wide { value * distance.exp() } else { value + distance }
    }

    fn fill(&mut self, values: impl Iterator<Item = f64>) {
        let (least, start) = (self.core.0, self.measure(self.core.0));
        let (scale, mut bins) =
            (BINS as f64 / (self.measure(self.core.1) - start), vec![(0.0, 0.0); BINS + 1]);
        for value in values {
            let (sum, weight) =
                &mut bins[(((self.measure(value) - start) * scale) as usize).min(BINS)];
            (*sum, *weight) = (*sum + (value - least), *weight + 1.0);
        }
        bins.retain(|(_, weight)| *weight > 0.0);
        self.points = bins.iter().map(|(sum, weight)| (least + sum / weight, *weight)).collect();
    }

    /// Sets the bandwidth by Silverman's rule. With several modes, it uses the spread within them.
    fn smooth(&mut self, count: f64, between_quartiles: f64, least: f64) {
        let rule = |spread: f64| (0.9 * spread * count.powf(-0.2)).max(least);
        let deviation = (self.squares(&self.points) / count).sqrt();
        let robust = if between_quartiles > 0.0 { between_quartiles / 1.34 } else { deviation };
        self.bandwidth = rule(deviation.min(robust));
        if self.bandwidth == 0.0 || count < 2.0 * LEAST_IN_A_MODE {
            return;
        }
        let groups = self.groups();
        let is_mode = |group: &&&[(f64, f64)]| {
            group.iter().map(|(_, weight)| weight).sum::<f64>()
                >= LEAST_IN_A_MODE.max(LEAST_MODE * self.count as f64)
        };
        let modes = groups.iter().filter(is_mode).count();
        let within: f64 = groups.iter().map(|group| self.squares(group)).sum();
        if modes > 1 {
            (self.modes, self.bandwidth) =
                (modes, self.bandwidth.min(rule((within / count).sqrt())));
        }
    }

    fn squares(&self, points: &[(f64, f64)]) -> f64 {
        let offset = |value: f64| self.measure(value) - self.measure(points[0].0);
        let offsets = || points.iter().map(|(value, weight)| (offset(*value), *weight));
        let mean = offsets().map(|(offset, weight)| offset * weight).sum::<f64>()
            / offsets().map(|(_, weight)| weight).sum::<f64>();
        offsets().map(|(offset, weight)| (offset - mean).powi(2) * weight).sum()
    }

    /// The points, divided at each dip of the curve.
    fn groups(&self) -> Vec<&[(f64, f64)]> {
        let [start, end] = [self.moved(self.core.0, -3.0), self.moved(self.core.1, 3.0)]
            .map(|value| self.measure(value));
        let place = |value: f64| {
            (self.measure(value) - start) / (end - start) * (PLACES_SEARCHED_FOR_MODES - 1) as f64
        };
        let (mut groups, mut rest, mut peak, mut dip) =
            (Vec::new(), &self.points[..], 0.0, (f64::INFINITY, 0));
        for (at, height) in self.curve(PLACES_SEARCHED_FOR_MODES, place).into_iter().enumerate() {
            if dip.0 < peak / 2.0 && height > 2.0 * dip.0 {
                let before_dip = rest.partition_point(|(value, _)| place(*value) < dip.1 as f64);
                groups.extend(rest.split_off(..before_dip));
                peak = 0.0;
            }
            if height > peak || height < dip.0 {
                (peak, dip) = (peak.max(height), (height, at));
            }
        }
        groups.push(rest);
        groups
    }

    /// The range in which its curve is visibly above zero.
    pub(crate) fn reach(&self) -> (f64, f64) {
        let below = self.moved(self.core.0, -3.0);
        let stays_positive = self.core.0 > 0.0 && !self.is_wide;
        let start = if stays_positive { below.max(self.core.0 / 4.0) } else { below };
        (start, self.moved(self.core.1, 3.0))
    }

    /// The smoothed share of the samples at each of `count` places. `place` maps a value to one.
    pub(crate) fn curve(&self, count: usize, place: impl Fn(f64) -> f64) -> Vec<f64> {
        let mut weights = vec![(0.0, 0.0); count + 1];
        for (value, weight) in &self.points {
            let at = place(*value);
            let shares = [(at, 1.0 - at.fract()), (at + 1.0, at.fract())];
            for (at, share) in shares.into_iter().filter(|_| (0.0..count as f64).contains(&at)) {
                weights[at as usize] =
                    (weights[at as usize].0 + weight * share / self.count as f64, *value);
            }
        }
        let (mut curve, mut kernel, mut kernel_sigma) = (vec![0.0; count], Vec::new(), 0.0);
        for (at, (weight, value)) in
            weights.into_iter().enumerate().filter(|(_, (weight, _))| *weight > 0.0)
        {
            // The bandwidth takes another number of places wherever the two scales differ.
            let sigma = (place(self.moved(value, 1.0)) - place(value)).max(0.8).min(count as f64);
            if (sigma - kernel_sigma).abs() > 0.03 * sigma {
                (kernel, kernel_sigma) = (gaussian(sigma), sigma);
            }
            let reach = kernel.len() / 2;
            let heights = curve[at.saturating_sub(reach)..].iter_mut();
            let shares = &kernel[reach.saturating_sub(at)..];
            heights.zip(shares).for_each(|(height, share)| *height += weight * share);
        }
        curve
    }

    /// The smoothed shares of `N` equal parts of the core.
    #[cfg(feature = "cli")]
    pub(crate) fn histogram<const N: usize>(&self) -> [f64; N] {
        let [start, end] = [self.core.0, self.core.1].map(|value| self.measure(value));
        let share =
            |value| if end > start { (self.measure(value) - start) / (end - start) } else { 0.535 };
        let curve = self.curve(8 * N, |value| share(value) * (8 * N - 1) as f64);
        std::array::from_fn(|part| curve[8 * part..][..8].iter().sum())
    }
}

fn gaussian(sigma: f64) -> Vec<f64> {
    let reach = (3.5 * sigma) as i32;
    let kernel =
        Vec::from_iter((-reach..=reach).map(|at| (-(f64::from(at) / sigma).powi(2) / 2.0).exp()));
    let total: f64 = kernel.iter().sum();
    kernel.into_iter().map(|share| share / total).collect()
}

#[cfg(test)]
mod tests {
    use super::Shape;

    #[test]
    fn modes_and_outliers_are_counted() {
        let spread = |from: f64| Vec::from_iter((0..100).map(|n| from + f64::from(n) / 100.0));
        let timer_steps = [[1000.0; 50], [1001.0; 50]].concat();
        for (name, values, modes, outliers) in [
            ("one group", spread(10.0), 1, (0, 0)),
            ("two groups", [spread(10.0), spread(20.0)].concat(), 2, (0, 0)),
            ("far values", [spread(10.0), vec![1.0, 50.0, 60.0]].concat(), 1, (1, 2)),
            ("a timer's steps", timer_steps, 1, (0, 0)),
            ("a constant", vec![3.0; 50], 1, (0, 0)),
        ] {
            let shape = Shape::new(&values, None).unwrap();
            assert_eq!((shape.modes, shape.outliers), (modes, outliers), "{name}");
        }
        assert!(Shape::new::<f64>(&[], None).is_none());
    }
}
