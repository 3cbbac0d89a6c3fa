//! Each commit's value, without what the machine added while it was measured.
//!
//! Commits take their turns in a random order, so a slow stretch of the machine hits other commits
//! in each round. How far a measurement's neighbours in time are from their own commits' values
//! tells how slow the machine was just then.

use crate::support::quantile;

/// So many measurements on either side show the machine's speed.
const NEIGHBOURS: usize = 3;
const PASSES: usize = 3;
/// The standard error of a median, in median distances from it, times the root of the count.
const ERROR_PER_DISTANCE: f64 = 1.86;

pub(super) struct Estimates {
    /// By the number of a commit. It is NaN for one without a measurement.
    pub(super) values: Vec<f64>,
    /// Their typical error, as a share.
    pub(super) error: f64,
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    quantile(&mut values.collect::<Vec<_>>(), 0.5)
}

fn medians(measured: &[(usize, f64)], commits: usize) -> Vec<f64> {
    let mut by_commit = vec![Vec::new(); commits];
    for (commit, value) in measured {
        by_commit[*commit].push(*value);
    }
    by_commit.iter_mut().map(|values| quantile(values, 0.5)).collect()
}

/// Takes the number of each measurement's commit and its value, in the order of time.
pub(super) fn estimate(measured: &[(usize, f64)], commits: usize) -> Estimates {
    let mut values = medians(measured, commits);
    let mut corrected = measured.to_vec();
    // A machine's speed is a factor, which says nothing of values that are not positive.
    if measured.iter().all(|(_, value)| *value > 0.0 && value.is_finite()) && commits > 1 {
        for _ in 0..PASSES {
            for (index, (_, value)) in measured.iter().enumerate() {
                let around =
                    index.saturating_sub(NEIGHBOURS)..measured.len().min(index + NEIGHBOURS + 1);
                let slowness =
                    median(measured[around].iter().map(|(other, value)| value / values[*other]));
                corrected[index].1 = value / slowness;
            }
            values = medians(&corrected, commits);
        }
    }
    // A commit's middle measurement is its value, so the upper quartile stands in for the median distance.
    let distance =
        |(commit, value): &(usize, f64)| ((value - values[*commit]) / values[*commit]).abs();
    let mut distances: Vec<f64> =
        corrected.iter().map(distance).filter(|distance| !distance.is_nan()).collect();
    let rounds =
        measured.len() as f64 / values.iter().filter(|value| !value.is_nan()).count() as f64;
    let error = ERROR_PER_DISTANCE * quantile(&mut distances, 0.75) / rounds.sqrt();
    Estimates { values, error: if error.is_nan() { 0.0 } else { error } }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_stretch_of_the_machine_is_no_commits_fault() {
        let mut measured = Vec::new();
        for (round, stride) in [7, 11, 13, 17, 19].into_iter().enumerate() {
            for turn in 0..30 {
                let commit = (turn * stride + 3 * round) % 30;
                let machine = if (round * 30 + turn) % 50 < 18 { 1.6 } else { 1.0 };
                measured.push((commit, machine * if commit < 20 { 100.0 } else { 110.0 }));
            }
        }
        let is_right = |values: &[f64]| {
            let expected = |commit| if commit < 20 { 100.0 } else { 110.0 };
            values
                .iter()
                .enumerate()
                .all(|(commit, value)| (value / expected(commit) - 1.0_f64).abs() < 0.01)
        };
        assert!(!is_right(&medians(&measured, 30)));
        assert!(is_right(&estimate(&measured, 30).values));
    }

    #[test]
    fn exact_values_stay_exact() {
        let measured = [(0, 3.0), (2, 7.0), (2, 7.0), (0, 3.0)];
        let Estimates { values, error } = estimate(&measured, 3);
        assert_eq!((values[0], values[1].is_nan(), values[2], error), (3.0, true, 7.0, 0.0));
    }
}
