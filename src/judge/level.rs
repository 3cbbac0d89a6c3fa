//! Where a series stands now. Every command that says "now", or judges against it, asks here.
//!
//! The detector confirms a change only after several runs, so as not to raise false alarms. But the
//! branch has moved as soon as two runs agree on that, and a pull request must be held against it.

use std::ops::Range;

use super::stats::changes::{Detection, LEVEL_RUNS, NEAR, centre, typical};
use super::stats::inference::{Difference, Scale, drop_outliers};
use crate::support::range;

/// The chance, for each number of latest runs, that noise is taken for a move of the level.
const SURE: f64 = 5e-4;
/// The same for a move that is only possible.
const POSSIBLE: f64 = 0.02;
/// A move that is older than this many runs is the detector's to find.
const LONGEST_MOVE: usize = 30;
/// A level of fewer runs takes its noise from the level before it as well.
const OWN_NOISE_RUNS: usize = 10;

#[derive(Debug, Clone, Default)]
pub(crate) struct Level {
    /// The indices of the values that it consists of.
    pub(crate) values: Range<usize>,
    /// Those of the level before it, if it is too short to show its own noise.
    pub(crate) earlier: Range<usize>,
    /// The latest values, if they may be a new level. A single one never proves that.
    pub(crate) possible: Option<Range<usize>>,
    /// Whether it begins where the series changed, and not merely where older runs are cut off.
    pub(crate) has_moved: bool,
}

impl Level {
    /// Takes finite values, oldest first, and what the detector made of them.
    pub(crate) fn of(values: &[f64], detection: &Detection, limit: f64) -> Self {
        let start = detection.level.start;
        let mut level = Self { values: start..values.len(), ..Self::default() };
        if detection.is_exact {
            level.has_moved = start > 0;
            return level;
        }
        if let Some(last) = detection.shifts.last() {
            level.has_moved = last.between.end == start;
            let before_last =
                detection.shifts.iter().rev().nth(1).map_or(0, |shift| shift.between.end);
            level.earlier =
                before_last.max(last.between.start.saturating_sub(LEVEL_RUNS))..last.between.start;
        }
        // The branch may have moved more than once, as when a commit is reverted.
        while let Some((split, p_value)) = level.latest_move(values, limit) {
            let latest = split..values.len();
            if p_value <= SURE && latest.len() > 1 {
                level.earlier = level.values.start..split;
                level.values = latest;
                level.has_moved = true;
                continue;
            }
            if p_value <= SURE {
                level.values.end = split;
            }
            if p_value <= SURE || latest.len() > 1 {
                level.possible = Some(latest);
            }
            break;
        }
        if level.values.len() >= OWN_NOISE_RUNS {
            level.earlier = 0..0;
        }
        level
    }

    /// Where the series stands. That is its centre, unless the latest runs have all been elsewhere.
    pub(crate) fn now(&self, values: &[f64]) -> f64 {
        const LATEST_RUNS: usize = 5;
        let centre = typical(&values[self.values.clone()]);
        let latest = &values[self.values.start.max(values.len().saturating_sub(LATEST_RUNS))..];
        let (least, most) = range(latest.iter().copied());
        let slack = NEAR * centre.abs();
        if (least - slack..=most + slack).contains(&centre) { centre } else { typical(latest) }
    }

    /// The first index of the latest values that most clearly left the others by the limit or more,
    /// with the p-value of that.
    fn latest_move(&self, values: &[f64], limit: f64) -> Option<(usize, f64)> {
        let Range { start, end } = self.values;
        if end - start < 2 {
            return None;
        }
        let scale = Scale::of([&values[start..end], &values[self.earlier.clone()]]);
        let mut best: Option<(usize, f64)> = None;
        let mut earlier = None;
        let (mut least, mut most) = (f64::INFINITY, f64::NEG_INFINITY);
        let whole = centre(&values[start..end]);
        for split in (start + 1..end).rev().take(LONGEST_MOVE) {
            (least, most) = (least.min(values[split]), most.max(values[split]));
            // Nearly every series is dismissed here: its latest values do not lie to one side.
            let slack = limit / 4.0 * whole.abs();
            if least < whole - slack && most > whole + slack && 2 * (end - split) < end - start {
                break;
            }
            let (before, after) = (&values[start..split], &values[split..end]);
            let (from, to) = (centre(before), centre(after));
            let is_nearer_to_new = |value: &f64| (value - to).abs() < (value - from).abs();
            if from == to
                || (to - from).abs() < limit * from.abs()
                || is_nearer_to_new(&values[split - 1])
                || !after.iter().all(is_nearer_to_new)
                || is_usual_mode(before, to, after.len())
            {
                continue;
            }
            // A single value shows no noise, so it cannot show that the others have left it.
            if before.len() == 1 && self.earlier.is_empty() {
                continue;
            }
            let earlier: &Vec<f64> = earlier.get_or_insert_with(|| {
                scale.apply(&without_outliers(&values[self.earlier.clone()]))
            });
            let test = Difference::with_noise_of(
                &scale.apply(&without_outliers(before)),
                &scale.apply(after),
                earlier,
            );
            let p_value =
                if test.freedom >= 2.0 { test.p_value((to - from).signum()) } else { 1.0 };
            if p_value <= POSSIBLE && best.is_none_or(|(_, least)| p_value <= least) {
                best = Some((split, p_value));
            }
        }
        best
    }
}

pub(crate) fn without_outliers(values: &[f64]) -> Vec<f64> {
    let mut values = values.to_vec();
    drop_outliers(&mut values);
    values
}

/// Whether a test with two modes would often be at `level` for so many runs in a row.
fn is_usual_mode(before: &[f64], level: f64, runs: usize) -> bool {
    let reach = 0.3 * (level - centre(before)).abs();
    let is_near = |value: &f64| (value - level).abs() < reach;
    let visits = before
        .chunk_by(|left, right| is_near(left) == is_near(right))
        .filter(|stretch| is_near(&stretch[0]));
    let share = before.iter().filter(|value| is_near(value)).count() as f64 / before.len() as f64;
    visits.count() > 2 && share.powi(runs as i32) > SURE
}

#[cfg(test)]
mod tests {
    use super::Level;
    use crate::judge::stats::changes::detect;

    /// Takes stretches of a value and a number of runs. Gives the level's indices and the possible ones.
    fn level(stretches: &[(f64, usize)]) -> ((usize, usize), Option<usize>) {
        let flat = stretches.iter().flat_map(|(level, count)| vec![*level; *count]);
        let noise = [1.0, 1.002, 0.999].into_iter().cycle();
        let values: Vec<f64> = flat.zip(noise).map(|(value, noise)| value * noise).collect();
        let found = Level::of(&values, &detect(&values, 0.05, &[]), 0.05);
        ((found.values.start, found.values.end), found.possible.map(|latest| latest.start))
    }

    #[test]
    fn two_runs_that_agree_move_the_level() {
        assert_eq!(level(&[(200.0, 10), (100.0, 10)]), ((10, 20), None));
        assert_eq!(level(&[(200.0, 10), (100.0, 2)]), ((10, 12), None));
        assert_eq!(level(&[(100.0, 10), (130.0, 2)]), ((10, 12), None));
        assert_eq!(level(&[(200.0, 2), (100.0, 5)]), ((2, 7), None));
        assert_eq!(level(&[(100.0, 10), (200.0, 10), (100.0, 2)]), ((20, 22), None));
        assert_eq!(level(&[(-5.0, 5), (0.0, 5)]), ((5, 10), None));
    }

    #[test]
    fn one_run_only_may() {
        assert_eq!(level(&[(100.0, 10), (200.0, 1)]), ((0, 10), Some(10)));
        assert_eq!(level(&[(100.0, 10), (50.0, 1)]), ((0, 10), Some(10)));
    }

    #[test]
    fn spikes_modes_and_small_steps_do_not() {
        assert_eq!(level(&[(100.0, 9), (900.0, 1), (100.0, 2)]), ((0, 12), None));
        assert_eq!(level(&[(200.0, 1), (100.0, 9)]), ((0, 10), None));
        assert_eq!(level(&[(102.0, 10), (100.0, 10)]), ((0, 20), None));
        let modes = [
            (100.0, 9),
            (70.0, 1),
            (100.0, 9),
            (70.0, 1),
            (100.0, 9),
            (70.0, 1),
            (100.0, 8),
            (70.0, 2),
        ];
        assert_eq!(level(&modes), ((0, 40), None));
    }
}
