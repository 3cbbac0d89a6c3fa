//! How far the first runs of a step show it, each by itself.

use super::robust::{centre, noise};
use super::scan::{CLEAR, LEVEL_RUNS, SHORTEST_LEVEL};
use super::{Shift, scaled};

/// No rule for confirming asks for more.
const MOST_RUNS: usize = 8;

/// How many values from `start` on lie clearly on one side of the level before, and near each other.
/// Also gives the logarithm of their ratio to that level.
///
/// It looks only at values up to those, so later runs do not change what it has said.
pub(crate) fn clear_runs(
    raw: &[f64],
    level_start: usize,
    start: usize,
    limit: f64,
) -> (usize, f64) {
    let first = start.saturating_sub(LEVEL_RUNS);
    let (values, least) = scaled(&raw[first..raw.len().min(start + MOST_RUNS)], limit);
    let (recent, after) = values.split_at(start - first);
    let before = &recent[level_start.saturating_sub(first).min(recent.len())..];
    if before.len() < SHORTEST_LEVEL || recent.len() < 2 * SHORTEST_LEVEL {
        return (0, 0.0);
    }
    let level = centre(before);
    let size = after[0] - level;
    let needed = least[usize::from(size > 0.0)].max(CLEAR * noise(recent));
    let distance = |value: &f64| (value - level) * size.signum();
    // A test that has been there before may only be visiting again.
    if before.iter().filter(|value| distance(value) > size.abs() / 2.0).count() > 1 {
        return (0, size);
    }
    let is_clear = |value: &&f64| {
        distance(value) >= needed && (0.4..=2.5).contains(&((**value - level) / size))
    };
    (after.iter().take_while(is_clear).count(), size)
}

/// The first index, from a shift's confirmation on, at which it has lasted so many runs and its
/// latest values still show it.
pub(crate) fn held_until(values: &[f64], shift: &Shift, runs: usize, limit: f64) -> Option<usize> {
    const LATEST: usize = 5;
    let start = shift.between.start;
    let distance = |value: f64| (value - shift.before) * (shift.after - shift.before).signum();
    let least = limit * shift.before.abs() * (1.0 - 1e-9);
    (shift.confirmed_at.max(start + runs.max(1) - 1)..values.len()).find(|index| {
        let latest = &values[start.max((index + 1).saturating_sub(LATEST))..=*index];
        distance(values[*index]) >= least / 2.0 && distance(centre(latest)) >= least
    })
}
