//! Finds where the current level of a series begins.

use crate::support::quantile;

/// A level needs this many values, and ends where this many in a row lie to one side of it.
const SHORTEST_LEVEL: usize = 3;
/// How many standard deviations a value must lie from a level to be outside it.
const FAR: f64 = 4.0;
/// The median distance between neighbours, in standard deviations of normal noise.
const STEP_PER_DEVIATION: f64 = 0.9539;

/// The index of the first value of the last level, or 0. A step below the share `least` is none.
pub(crate) fn current_level(values: &[f64], least: f64) -> usize {
    if values.len() < SHORTEST_LEVEL + 2 {
        return 0;
    }
    // Noise in times is relative, and the distance between neighbours is blind to a step.
    let is_log = values.iter().all(|value| *value > 0.0);
    let values =
        Vec::from_iter(values.iter().map(|value| if is_log { value.ln() } else { *value }));
    let mut steps = Vec::from_iter(values.windows(2).map(|pair| (pair[1] - pair[0]).abs()));
    let mut centre = quantile(&mut values[values.len() - SHORTEST_LEVEL..].to_vec(), 0.5);
    let least = if is_log { least.ln_1p() } else { least * centre.abs() };
    let far = least.max(FAR * quantile(&mut steps, 0.5) / STEP_PER_DEVIATION);
    // A test that keeps jumping between two modes has no level: its jumps are its noise.
    if steps.iter().filter(|step| **step > far).count() > 3.max(values.len() / 5) {
        return 0;
    }
    let (mut within, mut start) = (0, values.len());
    for (index, value) in values.iter().enumerate().rev() {
        let before = &values[(index + 1).saturating_sub(SHORTEST_LEVEL)..=index];
        let is_outside = |side: f64| before.iter().all(|value| side * (value - centre) > far);
        if (value - centre).abs() <= far {
            (within, start) = (within + 1, index);
            centre += (value - centre) / within.max(SHORTEST_LEVEL) as f64;
        } else if within >= SHORTEST_LEVEL && index > 0 && (is_outside(1.0) || is_outside(-1.0)) {
            return start;
        }
    }
    0
}

#[cfg(test)]
mod tests {
    use super::current_level;

    #[test]
    fn steps_count_and_spikes_and_modes_do_not() {
        let table: [(&[(f64, usize)], usize); 10] = [
            (&[(200.0, 10), (100.0, 10)], 10),
            (&[(100.0, 10), (200.0, 10), (100.0, 3)], 20),
            (&[(200.0, 2), (100.0, 5)], 2),
            (&[(-5.0, 5), (0.0, 5)], 5),
            (&[(200.0, 5), (100.0, 4), (900.0, 1), (100.0, 2)], 5),
            (&[(200.0, 10), (100.0, 2)], 0),
            (&[(100.0, 5), (200.0, 2), (100.0, 5)], 0),
            (&[(200.0, 1), (100.0, 9)], 0),
            (&[(102.0, 10), (100.0, 10)], 0),
            (&[(100.0, 2), (200.0, 1), (100.0, 3), (200.0, 3), (100.0, 3)], 0),
        ];
        for (levels, start) in table {
            let flat = levels.iter().flat_map(|(level, count)| vec![*level; *count]);
            let noisy = flat
                .zip([1.0, 1.002, 0.999].into_iter().cycle())
                .map(|(value, noise)| value * noise);
            assert_eq!(current_level(&Vec::from_iter(noisy), 0.025), start, "{levels:?}");
        }
    }
}
