//! From values to places along an axis, and the round values to mark on it.

use super::text;
use crate::support::figure;

#[derive(Debug, Clone, Copy)]
pub(super) struct Scale {
    pub(super) min: f64,
    pub(super) max: f64,
    pub(super) is_log: bool,
}

impl Scale {
    /// A range of one value is widened.
    pub(super) fn linear(min: f64, max: f64) -> Self {
        let (min, max) = if (max - min).is_finite() { (min, max) } else { (0.0, 1.0) };
        let (min, max) = match max - min > max.abs() * 1e-9 {
            true => (min, max),
            false if max == 0.0 => (0.0, 1.0),
            false => (min - min.abs() * 0.05, max + max.abs() * 0.05),
        };
        Self { min, max, is_log: false }
    }

    /// From zero, or from below it, to a little past the values.
    pub(super) fn from_zero(values: impl Iterator<Item = f64>) -> Self {
        let widen = |(min, max): (f64, f64), value: f64| (min.min(value), max.max(value));
        let (min, max) = values.filter(|value| value.is_finite()).fold((0.0, 0.0), widen);
        Self::linear(min * 1.05, max * 1.05)
    }

    /// 0 at `min`, and 1 at `max`.
    pub(super) fn share(self, value: f64) -> f64 {
        match self.is_log {
            true => (value / self.min).ln() / (self.max / self.min).ln(),
            false => (value - self.min) / (self.max - self.min),
        }
    }

    /// At most about `most` round values, with their labels.
    pub(super) fn ticks(self, most: usize) -> Vec<(f64, String)> {
        let decades = (self.max / self.min).log10();
        if self.is_log && decades >= 1.0 {
            let multiples: &[f64] =
                if 3.0 * decades <= most as f64 { &[1.0, 2.0, 5.0] } else { &[1.0] };
            let powers = self.min.log10().floor() as i32..=self.max.log10().ceil() as i32;
            let powers = powers.step_by((decades / most as f64).ceil() as usize);
            let values =
                powers.flat_map(|power| multiples.iter().map(move |it| it * 10_f64.powi(power)));
            let values = values.filter(|value| (self.min..=self.max).contains(value));
            return values.map(|value| (value, figure(value))).collect();
        }
        let least = (self.max - self.min) / most as f64;
        let power = 10_f64.powf(least.log10().floor());
        let steps = [power, 2.0 * power, 5.0 * power];
        let step = steps.into_iter().find(|step| *step >= least).unwrap_or(10.0 * power);
        let digits = |size: f64| (size.log10() + 1e-9).floor();
        let label = |value: f64| match digits(self.max.abs().max(self.min.abs())) {
            -5.0..10.0 => format!("{value:.*}", (-digits(step)).max(0.0) as usize),
            size => format!("{value:.*e}", (size - digits(step)).clamp(0.0, 16.0) as usize),
        };
        let values =
            ((self.min / step).ceil() as i64..=(self.max / step).floor() as i64).take(most + 1);
        values.map(|count| count as f64 * step).map(|value| (value, label(value))).collect()
    }

    /// As many ticks as keep their labels apart on a horizontal axis of this length.
    pub(super) fn ticks_within(self, length: f64) -> Vec<(f64, String)> {
        let are_apart = |ticks: &Vec<(f64, String)>| {
            ticks.array_windows().all(|[(left, first), (right, second)]| {
                (self.share(*right) - self.share(*left)) * length
                    > (text::width(first) + text::width(second)) / 2.0 + 16.0
            })
        };
        let counts = (1..=(length / 64.0) as usize).rev();
        counts.map(|most| self.ticks(most)).find(are_apart).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(scale: Scale) -> Vec<String> {
        scale.ticks(5).into_iter().map(|(_, label)| label).collect()
    }

    #[test]
    fn ticks_are_round_and_distinct() {
        assert_eq!(labels(Scale::linear(-0.1, 47.0)), ["0", "10", "20", "30", "40"]);
        assert_eq!(
            labels(Scale::linear(1000.001, 1000.008)),
            ["1000.002", "1000.004", "1000.006", "1000.008"]
        );
        assert_eq!(labels(Scale::linear(20.0, 20.0)), ["19.0", "19.5", "20.0", "20.5", "21.0"]);
        assert_eq!(
            labels(Scale { min: 0.5, max: 2000.0, is_log: true }),
            ["1", "10", "100", "1000"]
        );
    }
}
