//! The changes of a series without noise, such as a size. Each step shows at its first run.

use super::{Detection, Shift};

/// So many neighbours must be equal before a series has shown that it has no noise.
const FEWEST_REPEATS: usize = 3;

/// Whether most of its values repeat the one before, and it does not flicker by the limit.
pub(crate) fn shows_no_noise(values: &[f64], limit: f64) -> bool {
    let mut changes = values.array_windows().filter(|[earlier, later]| earlier != later);
    let most_changes = values.len().saturating_sub(1) / 3;
    if changes.nth(most_changes).is_some() {
        return false;
    }
    let repeats = values.array_windows().filter(|[earlier, later]| earlier == later).count();
    // A commit that is reverted at once does that too, so a single time is allowed. If it then
    // lands again, the revert is no further time.
    let is_odd =
        |[before, odd, after]: &[f64; 3]| before == after && is_large(*before, *odd, limit);
    let mut flickers = values.array_windows().enumerate().filter(|(_, three)| is_odd(three));
    let first = flickers.next().map_or(0, |(index, _)| index);
    repeats >= FEWEST_REPEATS && flickers.all(|(index, _)| index == first + 1)
}

fn is_large(from: f64, to: f64, limit: f64) -> bool {
    // The slack keeps a change of exactly the limit from falling short by rounding.
    from != to && (to - from).abs() * (1.0 + 1e-9) >= limit * from.abs()
}

/// Smaller steps that add up to the limit are a drift.
pub(crate) fn detect_exact(values: &[f64], limit: f64) -> Detection {
    let mut shifts = Vec::new();
    // The last index with the value that the current level began with.
    let mut origin = 0;
    for (index, value) in values.iter().copied().enumerate().skip(1) {
        let first = if is_large(values[index - 1], value, limit) {
            index
        } else if is_large(values[origin], value, limit) {
            origin + 1
        } else {
            if value == values[origin] {
                origin = index;
            }
            continue;
        };
        let (between, may_begin) = (first..index, first..first + 1);
        shifts.push(Shift {
            between,
            may_begin,
            confirmed_at: index,
            before: values[first - 1],
            after: value,
        });
        origin = index;
    }
    let last = values.len() - 1;
    let start =
        values.iter().rposition(|value| *value != values[last]).map_or(0, |other| other + 1);
    Detection { shifts, pending: None, level: start..values.len(), noise: 0.0, is_exact: true }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_series_that_mostly_repeats_itself_has_no_noise() {
        for (values, expected) in [
            (&[5.0, 5.0, 5.0, 5.0, 9.0][..], true),
            (&[5.0, 5.0, 5.0, 9.0, 5.0, 5.0, 5.0], true),
            (&[&[5.0; 9][..], &[9.0, 5.0, 9.0]].concat(), true),
            (&[5.0, 5.0, 9.0], false),
            (&[5.0, 5.1, 5.0, 5.0, 5.1, 5.1, 5.0, 5.0], false),
            (&[&[5.0; 9][..], &[9.0], &[5.0; 9], &[9.0], &[5.0; 9]].concat(), false),
        ] {
            assert_eq!(shows_no_noise(values, 0.05), expected, "{values:?}");
        }
    }

    #[test]
    fn neighbouring_steps_stay_apart_and_small_ones_add_up() {
        let found = detect_exact(&[100.0, 100.0, 107.0, 115.0, 115.0, 118.0, 121.0, 121.0], 0.05);
        let shifts: Vec<_> = found
            .shifts
            .iter()
            .map(|shift| (shift.between.clone(), shift.before, shift.after))
            .collect();
        assert_eq!(shifts, [(2..2, 100.0, 107.0), (3..3, 107.0, 115.0), (5..6, 115.0, 121.0)]);
        assert_eq!(found.level, 6..8);
    }
}
