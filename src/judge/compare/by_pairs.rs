//! The verdict on one metric of a paired run.

use statrs::distribution::{Binomial, DiscreteCDF};

use super::draft::{DraftRow, Test};
use super::paired_test::PairedTest;
use super::row::Evidence;
use crate::dataset::Trend;
use crate::judge::remark::Remark;
use crate::judge::stats::paired::Differences;
use crate::support::quantile;

/// The least change of a command's own resources that means anything: a tick of the scheduler, and
/// what the random layout of its memory adds.
const RESOLUTIONS: [(&str, &str, f64); 2] = [("cpu_time", "s", 0.002), ("peak_memory", "MiB", 1.0)];
/// With a limit of 0, equal values must still lie within it.
const LEAST_LIMIT: f64 = 1e-9;
/// Spikes are taken to belong to the new side if chance would put so many there this seldom.
const LOPSIDED: f64 = 0.02;

/// The values of the rounds that have one on both sides. `factor` turns the base's into the new side's unit.
fn pairs(base: &Trend, new: &Trend, factor: f64) -> (Vec<f64>, Vec<f64>) {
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

impl DraftRow<'_> {
    pub(super) fn by_pairs(&mut self, base: &Trend, new: &Trend, factor: f64) {
        let (mut before, mut after) = pairs(base, new, factor);
        let count = before.len();
        if count == 0 {
            return self.leave_open(Remark::NoPairs);
        }
        self.keep(|used| {
            (used.all_base, used.runs) = (before.clone(), [before.clone(), after.clone()])
        });
        let rounds = self.runs.0.max(self.runs.1);
        if count < rounds {
            self.remarks.push(Remark::FewerPairs { pairs: count, rounds });
        }
        // Noise in times is relative, so ratios are tested wherever they exist.
        let is_log = before.iter().chain(&after).all(|value| *value > 0.0);
        let difference =
            |(base, new): (&f64, &f64)| if is_log { (new / base).ln() } else { new - base };
        let differences = Differences::new(before.iter().zip(&after).map(difference).collect());
        let [base_median, new_median] =
            [&mut before, &mut after].map(|values| quantile(values, 0.5));

        let is_of_metric = |(name, unit, _): &&(&str, &str, f64)| {
            new.measure.name == *name && new.measure.unit.as_deref() == Some(unit)
        };
        if let Some((.., least)) =
            RESOLUTIONS.iter().find(is_of_metric).filter(|_| self.policy.absolute_limit == 0.0)
        {
            self.policy.absolute_limit = *least;
        }
        let size = if base_median == 0.0 { 1.0 } else { base_median.abs() };
        let limit = self.policy.tolerance(base_median).max(LEAST_LIMIT * size);
        self.keep(|used| used.tolerance = limit);
        let scaled = |change: f64| if is_log { (change / size).max(-0.99).ln_1p() } else { change };
        let bounds = [limit, -limit].map(scaled);
        let estimate = differences.estimate();
        // The slack keeps a change of exactly the limit from falling short by rounding.
        let is_large = !(bounds[1]..bounds[0]).contains(&(estimate * (1.0 + 1e-12)));
        self.conclude(0.0, estimate, is_large);

        let share = |difference: f64| {
            if is_log {
                Some(difference.exp_m1())
            } else {
                (base_median != 0.0 || difference.abs() < LEAST_LIMIT).then(|| difference / size)
            }
        };
        (self.base, self.new, self.change) = (Some(base_median), Some(new_median), share(estimate));
        self.interval = differences.interval().and_then(|(low, high)| share(low).zip(share(high)));
        (self.evidence, self.runs) = (Some(Evidence::Pairs), (count, count));

        let [above, below] = differences.spikes(bounds[0]);
        let (worse, better) = if self.worse() > 0.0 { (above, below) } else { (below, above) };
        let spikes = (chance_of_at_least(worse, worse + better) <= LOPSIDED).then_some(worse);
        if worse > 1 && better == 0 && spikes.is_none() && !is_large {
            self.remarks.push(Remark::SomeSpikes { spikes: worse, rounds: count });
        }
        self.test = Some(Test::Pairs(Box::new(PairedTest { differences, bounds, spikes })));
    }
}

/// The chance of so many heads or more in these tosses of a coin.
fn chance_of_at_least(heads: usize, tosses: usize) -> f64 {
    let coin = Binomial::new(0.5, tosses as u64).ok().filter(|_| heads > 0);
    coin.map_or(1.0, |coin| coin.sf(heads as u64 - 1))
}
