//! The density curve that seaborn draws, in time that is linear in the samples.

use std::f64::consts::TAU;

use crate::support::{mean_and_deviation, range};

const POINTS: usize = 200;
/// The grid goes this many bandwidths past the samples.
const CUT: f64 = 3.0;
const BINS_PER_BANDWIDTH: f64 = 16.0;
/// In bandwidths. The kernel is below 1e-21 from here on.
const REACH: f64 = 10.0;

/// Scott's bandwidth, the grid, and the density times the number of samples. `None` without spread.
///
/// Each bin keeps four moments about its middle, from which Taylor's series gives its kernels' sum.
pub(crate) fn kde(samples: &[f32]) -> Option<(f64, Vec<f64>, Vec<f64>)> {
    let deviation = Some(mean_and_deviation(samples).1).filter(|deviation| *deviation > 0.0)?;
    let (bandwidth, (min, max)) =
        (deviation * (samples.len() as f64).powf(-0.2), range(samples.iter().copied()));
    let in_bins = |value: f64| (value - min) * (BINS_PER_BANDWIDTH / bandwidth);
    let mut bins = vec![[0.0; 4]; in_bins(max) as usize + 1];
    for place in samples.iter().map(|sample| in_bins((*sample).into())) {
        let offset = (place - (place as usize) as f64 - 0.5) / BINS_PER_BANDWIDTH;
        let [count, first, second, third] = &mut bins[place as usize];
        (*count, *first, *second, *third) =
            (*count + 1.0, *first + offset, *second + offset * offset, *third + offset.powi(3));
    }
    let (start, end) = (min - CUT * bandwidth, max + CUT * bandwidth);
    let point = |index| start + (end - start) * index as f64 / (POINTS - 1) as f64;
    let grid: Vec<f64> = (0..POINTS).map(point).collect();
    let density = |x: &f64| {
        let place = in_bins(*x);
        let near = (place - REACH * BINS_PER_BANDWIDTH) as usize
            ..((place + REACH * BINS_PER_BANDWIDTH) as usize).min(bins.len());
        let kernels = near.filter(|bin| bins[*bin][0] > 0.0).map(|bin| {
            let (z, [count, first, second, third]) =
                ((place - bin as f64 - 0.5) / BINS_PER_BANDWIDTH, bins[bin]);
            let series = count + first * z + second * (z * z - 1.0) / 2.0;
            (-z * z / 2.0).exp() * (series + third * z * (z * z - 3.0) / 6.0)
        });
        kernels.fold(0.0, |sum, kernel| sum + kernel) / (bandwidth * TAU.sqrt())
    };
    let densities = grid.iter().map(density).collect();
    Some((bandwidth, grid, densities))
}

#[cfg(test)]
mod tests {
    use super::kde;

    /// The expected values are from scipy 1.17's `gaussian_kde`, times the number of samples.
    #[test]
    fn the_curve_agrees_with_scipy() {
        let (bandwidth, grid, densities) = kde(&[1.0, 2.0, 2.5, 4.0, 8.0]).unwrap();
        assert!((bandwidth - 1.98489086).abs() < 1e-6);
        for (at, x, density) in
            [(0, -4.954673, 0.002848), (70, 1.696856, 0.676646), (140, 8.348384, 0.220195)]
        {
            assert!((grid[at] - x).abs() < 1e-6 && (densities[at] - density).abs() < 1e-6, "{at}");
        }
        assert_eq!([kde(&[]), kde(&[1.0]), kde(&[1.0; 3])], [None, None, None]);
    }
}
