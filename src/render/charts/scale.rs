//! From values to places along an axis, and the round values to mark on it.

use chrono::{Datelike, Months, NaiveDate, NaiveDateTime};

use super::text;
use crate::model::Timestamp;
use crate::support::{figure, range};

/// An axis of measured values spans at least this share of them.
const LEAST_SPAN: f64 = 0.1;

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

    /// A little wider than the values. It is logarithmic if that is asked for and they are positive.
    pub(super) fn around(values: impl Iterator<Item = f64>, wants_log: bool) -> Self {
        let (min, max) = range(values.filter(|value| value.is_finite()));
        if wants_log && min > 0.0 && min < max && (max / min).is_finite() {
            let room = (max / min).powf(0.04);
            return Self { min: min / room, max: max * room, is_log: true };
        }
        let room = 0.06 * (max - min);
        Self::linear(min - room, max + room)
    }

    /// Like `around`, but so wide that a difference of a hundredth looks small.
    pub(super) fn in_proportion(values: impl Iterator<Item = f64>, wants_log: bool) -> Self {
        let (min, max) = range(values.filter(|value| value.is_finite()));
        let middle = min.midpoint(max);
        let reach = LEAST_SPAN / 2.0 * middle.abs();
        Self::around([min, max, middle - reach, middle + reach].into_iter(), wants_log)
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

    /// Whether these labels stay apart on a horizontal axis of this length.
    pub(super) fn has_room(self, ticks: &[(f64, String)], length: f64) -> bool {
        ticks.array_windows().all(|[(left, first), (right, second)]| {
            (self.share(*right) - self.share(*left)) * length
                > (text::width(first) + text::width(second)) / 2.0 + 16.0
        })
    }

    /// As many ticks as have room.
    pub(super) fn ticks_within(self, length: f64) -> Vec<(f64, String)> {
        let mut all = (1..=(length / 64.0) as usize).rev().map(|most| self.ticks(most));
        all.find(|ticks| self.has_room(ticks, length)).unwrap_or_default()
    }

    /// The same for a scale of microseconds since 1970, with ticks at whole hours, days or months.
    pub(super) fn dates_within(self, length: f64) -> Vec<(f64, String)> {
        const MINUTE: f64 = 60e6;
        let date = |micros: f64| Timestamp::from_unix_micros(micros as i64).naive();
        let by_minutes = [1, 5, 15, 60, 180, 360, 720, 1440, 2880, 10_080, 20_160].map(|minutes| {
            let step = f64::from(minutes) * MINUTE;
            let steps = (self.min / step).ceil() as i64..=(self.max / step).floor() as i64;
            let format = if minutes < 1440 { "%-d %b %H:%M" } else { "%-d %b %Y" };
            (Vec::from_iter(steps.take(100).map(|count| count as f64 * step)), format)
        });
        let by_months = [1, 2, 3, 6, 12, 24, 60, 120, 1200].map(|months| {
            let january = NaiveDate::from_yo_opt(date(self.min).year(), 1).unwrap_or_default();
            let starts =
                (0..100).filter_map(|at| january.checked_add_months(Months::new(at * months)));
            let times =
                starts.map(|day| NaiveDateTime::from(day).and_utc().timestamp_micros() as f64);
            let times = times.filter(|time| (self.min..=self.max).contains(time));
            (times.collect(), if months < 12 { "%b %Y" } else { "%Y" })
        });
        let mut all = by_minutes.into_iter().chain(by_months).map(|(times, format)| {
            Vec::from_iter(times.into_iter().map(|at| (at, date(at).format(format).to_string())))
        });
        all.find(|ticks| self.has_room(ticks, length)).unwrap_or_default()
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
