//! Finds the lasting changes of one series. docs/reference/history.md describes the method.

mod clear_runs;
mod exact;
mod robust;
mod scan;
mod shape;

use std::ops::Range;

pub(crate) use self::clear_runs::{clear_runs, held_until};
pub(crate) use self::exact::{detect_exact, shows_no_noise};
pub(crate) use self::robust::{NEAR, centre, typical, typical_beyond};
use self::robust::{noise, separation};
pub(crate) use self::scan::LEVEL_RUNS;
use self::scan::{CLEAR, Confirmed, SHORTEST_LEVEL, Scan};
use self::shape::Fit;

/// The fewest values in which a change can be confirmed.
pub(crate) const FEWEST_VALUES: usize = 2 * SHORTEST_LEVEL;
/// The runs before the earliest step that can be confirmed.
const EARLY_RUNS: usize = 2;
/// A confirmed change stays while later runs leave it this share of the limit, so that it does not flicker.
const KEPT_SHARE: f64 = 0.9;
/// Below this rank sum, levels whose values overlap were one level after all.
const LEAST_SEPARATION: f64 = 2.5;

/// A move from one level to another. Its numbers are indices of the series.
#[derive(Debug, Clone)]
pub(crate) struct Shift {
    /// From the end of the old level to the start of the new one. It is empty for a step.
    pub(crate) between: Range<usize>,
    /// Where a step may also have begun, given the noise.
    pub(crate) may_begin: Range<usize>,
    /// The first value with which the series showed it.
    pub(crate) confirmed_at: usize,
    pub(crate) before: f64,
    pub(crate) after: f64,
}

#[derive(Debug, Default)]
pub(crate) struct Detection {
    pub(crate) shifts: Vec<Shift>,
    /// The latest values, if they have left the level but are too few to confirm that.
    pub(crate) pending: Option<Shift>,
    /// The latest values of the current level, without those.
    pub(crate) level: Range<usize>,
    /// Their standard deviation from run to run, as a share of the level.
    pub(crate) noise: f64,
    /// Whether the series has no noise at all.
    pub(crate) is_exact: bool,
}

/// Values on a scale on which a difference is a share: their logarithms, unless some are negative.
fn scaled(values: &[f64], limit: f64) -> (Vec<f64>, [f64; 2]) {
    if values.iter().any(|value| *value < 0.0) {
        let sizes = Vec::from_iter(
            values.iter().map(|value| value.abs()).filter(|size| *size > 0.0).take(FEWEST_VALUES),
        );
        let size = centre(&sizes);
        return (
            values.iter().map(|value| (value / size).clamp(-1e12, 1e12)).collect(),
            [limit; 2],
        );
    }
    // Zero counts as clearly below every other value, whatever the limit.
    let least = values.iter().copied().filter(|value| *value > 0.0).reduce(f64::min).unwrap_or(1.0);
    let zero = least.ln() - 1.0 - limit.ln_1p();
    let logarithms = values.iter().map(|value| if *value > 0.0 { value.ln() } else { zero });
    (logarithms.collect(), [-(-limit.min(0.99)).ln_1p(), limit.ln_1p()])
}

/// Takes finite values, oldest first. `limit` is the least change that counts, as a share.
///
/// A drift that goes on past one of `breaks` is a new change from there.
pub(crate) fn detect(raw: &[f64], limit: f64, breaks: &[usize]) -> Detection {
    if raw.len() == 1 {
        return Detection { level: 0..1, noise: noise(raw), ..Detection::default() };
    }
    let (values, least) = scaled(raw, limit);
    let found = Scan::of(&values, least, breaks).found;
    let first_level = &values[..found.first().map_or(values.len(), |change| change.between.start)];
    let mut start = 0;
    let mut shifts = Vec::new();
    if has_early_step(first_level, least) {
        start = EARLY_RUNS;
        let after = centre(&raw[start..first_level.len().min(start + LEVEL_RUNS)]);
        let (between, may_begin) = (start..start, start..start + 1);
        shifts.push(Shift {
            between,
            may_begin,
            confirmed_at: FEWEST_VALUES - 1,
            before: centre(&raw[..start]),
            after,
        });
    }
    for (index, change) in found.iter().enumerate() {
        let end = found.get(index + 1).map_or(values.len(), |next| next.between.start);
        let (between, may_begin) = locate(&values, change, start..end);
        let sides = [
            start.max(between.start.saturating_sub(LEVEL_RUNS))..between.start,
            between.end..end.min(between.end + LEVEL_RUNS),
        ];
        let [before, after] = sides.clone().map(|side| centre(&raw[side]));
        start = between.end;
        if (after - before).abs() >= KEPT_SHARE * limit * before.abs()
            && after != before
            && !levels_overlap(sides.map(|side| &values[side]))
        {
            shifts.push(Shift {
                between,
                may_begin,
                confirmed_at: change.confirmed_at,
                before,
                after,
            });
        }
    }
    let first = start.max(values.len().saturating_sub(LEVEL_RUNS));
    let noise = noise(&values[values.len().saturating_sub(LEVEL_RUNS)..]);
    let pending = departure(&values[first..], noise, least).map(|count| {
        let split = values.len() - count;
        let (before, after) = (centre(&raw[first..split]), centre(&raw[split..]));
        Shift {
            between: split..split,
            may_begin: split..split + 1,
            confirmed_at: values.len(),
            before,
            after,
        }
    });
    let level = first..pending.as_ref().map_or(values.len(), |pending| pending.between.start);
    Detection { shifts, pending, level, noise, is_exact: false }
}

/// Whether the first two values agree, and all that follow lie far from them. They are too few to be a level.
fn has_early_step(values: &[f64], least: [f64; 2]) -> bool {
    const LARGE: f64 = 0.2;
    const DEVIATIONS: f64 = 10.0;
    let Some((first, later)) =
        values.split_first_chunk::<EARLY_RUNS>().filter(|_| values.len() >= FEWEST_VALUES)
    else {
        return false;
    };
    let later = &later[..FEWEST_VALUES - EARLY_RUNS];
    let shift = later[0] - first[1];
    let needed = LARGE.max(least[usize::from(shift > 0.0)]);
    shift.abs() >= needed
        && (first[0] - first[1]).abs() <= shift.abs() / DEVIATIONS
        && later.iter().all(|value| (value - later[0]).abs() <= shift.abs() / DEVIATIONS)
}

/// Places a change with the help of the runs since it was confirmed. It stays inside `within`.
fn locate(
    values: &[f64],
    change: &Confirmed,
    within: Range<usize>,
) -> (Range<usize>, Range<usize>) {
    let (between, reach) = (&change.between, LEVEL_RUNS.max(change.between.len()) + LEVEL_RUNS / 2);
    let first = within.start.max(between.start.saturating_sub(reach));
    let near = &values[first..within.end.min(between.end + reach)];
    let fit = Fit::of(near);
    let guess =
        if between.is_empty() { between.start.saturating_sub(first) } else { fit.best_step() };
    let (step, may_begin) = shape::step(near, guess.clamp(1, near.len() - 1));
    let own = fit.drift(&[step]).unwrap_or(step..step);
    // A later and larger step must not draw it away.
    if first + own.start > change.confirmed_at && between.start > first {
        return (between.clone(), between.start..between.start + 1);
    }
    let end = own.end.min(near.len().saturating_sub(SHORTEST_LEVEL)).max(own.start);
    let may_begin = if own.is_empty() { may_begin } else { own.start..own.start + 1 };
    (first + own.start..first + end, first + may_begin.start..first + may_begin.end)
}

/// Whether the later values keep coming back to the earlier ones, as those of a test with two modes do.
fn levels_overlap([before, after]: [&[f64]; 2]) -> bool {
    let (from, to) = (centre(before), centre(after));
    let returns =
        after.iter().filter(|value| (**value - from).abs() < (**value - to).abs()).count();
    3 * returns >= after.len() && separation(before, after) < LEAST_SEPARATION
}

/// How many of the last values lie clearly off the level of the others.
fn departure(values: &[f64], noise: f64, least: [f64; 2]) -> Option<usize> {
    let level = centre(&values[..values.len().saturating_sub(10).max(values.len().div_ceil(2))]);
    let side = (values.last()? - level).signum();
    let least = least[usize::from(side > 0.0)];
    let distance = |value: &f64| side * (value - level);
    let midway = least.max(distance(&centre(&values[values.len().saturating_sub(2)..]))) / 2.0;
    let count = values.iter().rev().take_while(|value| distance(value) > midway).count();
    let (before, after) = values.split_at(values.len() - count);
    let shift = distance(&centre(after));
    // A test with two modes is often there.
    let visits =
        before.iter().filter(|value| (distance(value) - shift).abs() < 0.3 * shift).count();
    let is_usual = visits > 1 && (visits as f64 / before.len() as f64).powi(count as i32) > 0.01;
    let is_clear = shift >= least && shift * (count as f64).sqrt() >= CLEAR * noise;
    (before.len() >= SHORTEST_LEVEL && is_clear && !is_usual).then_some(count)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::detect;

    fn noisy(levels: &[(f64, usize)]) -> Vec<f64> {
        let flat = levels.iter().flat_map(|(level, count)| vec![*level; *count]);
        flat.zip(0_u32..)
            .map(|(value, index)| value * (1.0 + f64::from(index * index * 7 % 11) / 1000.0))
            .collect()
    }

    #[test]
    fn steps_are_confirmed_by_as_many_runs_as_their_size_needs() {
        let table: [(&[_], &[_]); 12] = [
            (&[(100.0, 2), (300.0, 25)], &[(2, 5)]),
            (&[(100.0, 1), (300.0, 25)], &[]),
            (
                &[(110.0, 12), (103.0, 14), (97.0, 30), (1000.0, 4), (85.0, 30)],
                &[(12, 19), (26, 33), (56, 58), (60, 62)],
            ),
            (&[(100.0, 30), (130.0, 20)], &[(30, 32)]),
            (&[(100.0, 30), (118.0, 20)], &[(30, 34)]),
            (&[(100.0, 30), (110.0, 20)], &[(30, 36)]),
            (&[(100.0, 30), (106.0, 20)], &[(30, 37)]),
            (&[(100.0, 30), (103.0, 50)], &[]),
            (&[(100.0, 30), (300.0, 2), (100.0, 30)], &[]),
            (&[(100.0, 30), (150.0, 20), (100.0, 20)], &[(30, 32), (50, 52)]),
            (&[(0.0, 30), (5.0, 5)], &[(30, 32)]),
            (&[(-10.0, 30), (-5.0, 5)], &[(30, 32)]),
        ];
        for (levels, expected) in table {
            let found = detect(&noisy(levels), 0.05, &[]).shifts;
            assert_eq!(
                Vec::from_iter(found.iter().map(|shift| (shift.between.start, shift.confirmed_at))),
                expected,
                "{levels:?}"
            );
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(15), failure_persistence: None, cases: 300, ..Default::default() })]

        #[test]
        fn any_series_gives_changes_in_order(
            levels in prop::collection::vec((prop::sample::select(vec![0.0, -1.0, 1e-300, 1e300, 1.0, 1.04, 1.1, 1.2, 2.0]), 1..20_usize), 1..7),
            limit in prop::sample::select(vec![0.0, 0.02, 0.05, 3.0]),
        ) {
            let values = noisy(&levels);
            let (whole, mut end) = (detect(&values, limit, &[]), 0);
            for shift in &whole.shifts {
                prop_assert!(end < shift.between.start && shift.between.start <= shift.between.end && shift.between.end < values.len());
                prop_assert!(shift.before.is_finite() && shift.after.is_finite());
                end = shift.between.end;
            }
            prop_assert!(!whole.level.is_empty());
        }
    }
}
