//! The verdict on one metric of a paired run.

use super::draft::{DraftRow, Test};
use super::paired_test::PairedTest;
use super::row::Evidence;
use crate::dataset::{Measure, Trend};
use crate::judge::remark::Remark;
use crate::judge::stats::paired::Pairs;

/// The steps, in seconds, in which some kernels and sandboxes count CPU time.
const CLOCK_TICKS: [f64; 3] = [0.01, 0.004, 0.001];
/// The kernel counts a process's pages in batches, so its peak is no finer than this many MiB.
const MEMORY_RESOLUTION: f64 = 1.0;
/// With a limit of 0, values that differ only by rounding must still lie within it.
const LEAST_LIMIT: f64 = 1e-9;

/// The values of the rounds that have one on both sides. `factor` turns the base's into the new side's unit.
fn values_of_rounds(base: &Trend, new: &Trend, factor: f64) -> (Vec<f64>, Vec<f64>) {
    let rounds = |trend: &Trend| -> Vec<_> {
        (0..trend.values.len())
            .map(|index| trend.context(index).unstored.round.map(|round| round.number))
            .collect()
    };
    let new_rounds = rounds(new);
    let with_partner = |(round, value): (_, &f64)| {
        Some((value * factor, new.values[new_rounds.binary_search(&round).ok()?]))
    };
    rounds(base).into_iter().zip(&base.values).filter_map(with_partner).unzip()
}

/// The least change that the clock or counter behind these values can show, if it is a coarse one.
fn resolution(measure: &Measure, pairs: &Pairs) -> Option<f64> {
    let counts_in = |tick: &f64| {
        let mut counts = pairs.base.iter().chain(&pairs.new).map(|time| time / tick);
        counts.all(|count| (count - count.round()).abs() <= 1e-9 * count)
    };
    match (measure.name.as_str(), measure.unit.as_deref()) {
        ("cpu_time", Some("s")) => CLOCK_TICKS.into_iter().find(counts_in),
        ("peak_memory", Some("MiB")) => Some(MEMORY_RESOLUTION),
        _ => measure.resolution.map(|least| least.0),
    }
}

impl DraftRow<'_> {
    /// `has_absolute_rule` says that the config gives the least change, so that no resolution applies.
    pub(super) fn by_pairs(
        &mut self,
        base: &Trend,
        new: &Trend,
        factor: f64,
        has_absolute_rule: bool,
    ) {
        let (before, after) = values_of_rounds(base, new, factor);
        let count = before.len();
        if count == 0 {
            return self.leave_open(Remark::NoPairs);
        }
        let rounds = self.runs.0.max(self.runs.1);
        if count < rounds {
            self.remarks.push(Remark::FewerPairs { pairs: count, rounds });
        }
        let pairs = Pairs::new(before, after);
        let is_exact = self.policy.is_declared_exact && pairs.are_constant();
        if self.policy.is_declared_exact && !is_exact {
            self.remarks.push(Remark::NotExact);
        }

        let [base_value, new_value] = pairs.typical_values();
        let size = if base_value == 0.0 { 1.0 } else { base_value.abs() };
        // An absolute limit that only stands for the measure's resolution is not the user's.
        let has_own_absolute = has_absolute_rule
            || self.policy.absolute_limit != new.measure.resolution.map_or(0.0, |least| least.0);
        let floor = resolution(new.measure, &pairs).filter(|_| !has_own_absolute && !is_exact);
        if !has_own_absolute {
            self.policy.absolute_limit = floor.unwrap_or(0.0);
        }
        let least = if is_exact { f64::MIN_POSITIVE } else { LEAST_LIMIT * size };
        let limit = self.policy.tolerance(base_value).max(least);
        self.keep(|used| {
            used.all_base = pairs.base.clone();
            used.runs = [pairs.base.clone(), pairs.new.clone()];
            used.tolerance = limit;
        });

        let bounds = pairs.bounds(limit, size);
        let estimate = pairs.differences.estimate();
        let is_large = reaches(estimate, bounds);
        self.conclude(base_value, new_value, is_large);
        self.evidence = Some(Evidence::Pairs);
        self.runs = (count, count);
        if is_exact {
            return;
        }
        let interval = pairs.differences.interval();
        let share = |difference: f64| {
            if pairs.is_logarithmic {
                Some(difference.exp_m1())
            } else {
                (base_value != 0.0 || difference.abs() < LEAST_LIMIT).then(|| difference / size)
            }
        };
        self.interval = interval.and_then(|(low, high)| share(low).zip(share(high)));

        let relative_limit = (self.policy.limit * base_value.abs()).max(least);
        if let Some(floor) = floor.filter(|floor| *floor > relative_limit && !is_large) {
            let without_floor = pairs.bounds(relative_limit, size);
            let (low, high) = interval.unwrap_or((estimate, estimate));
            if reaches(low, without_floor) || reaches(high, without_floor) {
                let unit = new.measure.unit.clone().unwrap_or_default();
                self.remarks.push(Remark::FloorDecides { floor, unit });
            }
        }
        let worse = [self.worse(), -self.worse()];
        let worse = if self.policy.is_in_doubt() { &worse[..] } else { &worse[..1] };
        let test = PairedTest::new(pairs, bounds, worse);
        if !is_large {
            self.remarks.extend(test.remark_on_rare_spikes());
        }
        self.test = Some(Test::Pairs(Box::new(test)));
    }
}

/// Whether a difference lies at or beyond the upper or the lower bound.
fn reaches(difference: f64, [upper, lower]: [f64; 2]) -> bool {
    // The slack keeps a change of exactly the limit from falling short by rounding.
    !(lower..upper).contains(&(difference * (1.0 + 1e-12)))
}
