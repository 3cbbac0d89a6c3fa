//! The verdict on one metric of a paired run.

use super::evidence::{Pending, Test};
use super::series::Series;
use super::{Evidence, Row, Verdict};
use crate::analysis::stats::paired::{Differences, TAIL};
use crate::support::{counted, quantile};

/// The least change of a command's own resources that means anything: a tick of the scheduler, and
/// what the random layout of its memory adds.
const RESOLUTIONS: [(&str, &str, f64); 2] = [("cpu_time", "s", 0.002), ("peak_memory", "MiB", 1.0)];
/// With a limit of 0, equal values must still lie within it.
const LEAST_LIMIT: f64 = 1e-9;
/// Spikes are taken to belong to the new side if chance would put so many there this seldom.
const LOPSIDED: f64 = 0.02;
const MOST_ROUNDS_ASKED: u64 = 1000;

pub(super) struct PairedTest {
    differences: Differences,
    /// The limit above no change and below it, on the scale of the differences.
    bounds: [f64; 2],
    /// The pairs in which the new side alone was far worse than usual, if they are too many.
    spikes: Option<usize>,
}

impl Pending {
    /// `factor` turns the base's values into the new side's unit.
    pub(super) fn by_pairs(&mut self, old: &Series, now: &Series, factor: f64) {
        let partner = |round| {
            Some(now.values[now.rounds.binary_search(round).ok()?]).filter(|it| it.is_finite())
        };
        let pairs = old.rounds.iter().zip(&old.values).filter(|(_, value)| value.is_finite());
        let (mut before, mut after): (Vec<f64>, Vec<f64>) =
            pairs.filter_map(|(round, value)| Some((value * factor, partner(round)?))).unzip();
        if before.is_empty() {
            return self.leave_open("no round has it on both sides");
        }
        self.keep(|used| {
            (used.all_base, used.runs) = (before.clone(), [before.clone(), after.clone()])
        });
        let rounds = old.rounds.len().max(now.rounds.len());
        self.row
            .notes
            .extend((before.len() < rounds).then(|| {
                format!("only {} of {rounds} rounds have it on both sides", before.len())
            }));
        // Noise in times is relative, so ratios are tested wherever they exist.
        let is_log = before.iter().chain(&after).all(|value| *value > 0.0);
        let difference =
            |(base, new): (&f64, &f64)| if is_log { (new / base).ln() } else { new - base };
        let differences = Differences::new(before.iter().zip(&after).map(difference).collect());
        let [base, new] = [&mut before, &mut after].map(|values| quantile(values, 0.5));

        let is_it = |(name, unit, _): &&(&str, &str, f64)| {
            self.row.metric == *name && self.row.unit.as_deref() == Some(unit)
        };
        let resolution = RESOLUTIONS.iter().find(is_it).filter(|_| self.absolute_limit == 0.0);
        let absolute = resolution.map_or(self.absolute_limit, |(.., least)| *least);
        let size = if base == 0.0 { 1.0 } else { base.abs() };
        let limit = (self.limit * base.abs()).max(absolute).max(LEAST_LIMIT * size);
        self.keep(|used| used.tolerance = limit);
        let scaled = |change: f64| if is_log { (change / size).max(-0.99).ln_1p() } else { change };
        let bounds = [limit, -limit].map(scaled);
        let estimate = differences.estimate();
        // The slack keeps a change of exactly the limit from falling short by rounding.
        self.is_large = !(bounds[1]..bounds[0]).contains(&(estimate * (1.0 + 1e-12)));
        self.conclude(0.0, estimate, self.is_large);

        let share = |difference: f64| match difference {
            _ if is_log => Some(difference.exp_m1()),
            _ => (base != 0.0 || difference.abs() < LEAST_LIMIT).then(|| difference / size),
        };
        let interval = differences.interval();
        let row = &mut self.row;
        (row.base, row.new, row.change) = (Some(base), Some(new), share(estimate));
        row.interval = interval.and_then(|(low, high)| share(low).zip(share(high)));
        (row.evidence, row.runs) = (Some(Evidence::Pairs), (before.len(), after.len()));
        let [above, below] = differences.spikes(bounds[0]);
        let (worse, better) = if self.worse() > 0.0 { (above, below) } else { (below, above) };
        let spikes = (chance_of_at_least(worse, worse + better) <= LOPSIDED).then_some(worse);
        if worse > 1 && better == 0 && spikes.is_none() && !self.is_large {
            let rounds = before.len();
            self.row.notes.push(format!("the new side was far worse in {worse} of {rounds} rounds; --min-rounds 40 tells whether that is chance"));
        }
        self.test = Some(Test::Pairs(Box::new(PairedTest { differences, bounds, spikes })));
    }
}

/// The chance of so many heads or more in these tosses of a coin.
fn chance_of_at_least(heads: usize, tosses: usize) -> f64 {
    use statrs::distribution::{Binomial, DiscreteCDF};
    let coin = Binomial::new(0.5, tosses as u64).ok().filter(|_| heads > 0);
    coin.map_or(1.0, |coin| coin.sf(heads as u64 - 1))
}

impl PairedTest {
    fn bound(&self, sign: f64) -> f64 {
        self.bounds[usize::from(sign < 0.0)]
    }

    /// The p-value for a change of this sign by more than half the limit.
    ///
    /// Against no change at all, one of many looks would find a slight change above the limit by chance.
    pub(super) fn p_value(&self, sign: f64) -> f64 {
        self.differences.p_value(self.bound(sign) / 2.0, sign)
    }

    fn is_within_limit(&self) -> bool {
        [1.0, -1.0].iter().all(|sign| self.differences.p_value(self.bound(*sign), -sign) <= TAIL)
    }

    /// `by_size` is the verdict that the estimate alone would get.
    pub(super) fn verdict(&self, by_size: Verdict, is_significant: bool) -> Verdict {
        let is_settled =
            if by_size == Verdict::Unchanged { self.is_within_limit() } else { is_significant };
        let may_pass = self.spikes.is_none() || by_size == Verdict::Regressed;
        if is_settled && may_pass { by_size } else { Verdict::Inconclusive }
    }

    /// Says what would settle a row. `level` is the p-value that one change among all must reach.
    pub(super) fn advise(&self, row: &mut Row, level: f64) {
        let differences = &self.differences;
        let needed = if row.verdict == Verdict::Unchanged {
            let [above, below] =
                [1.0, -1.0].map(|sign| differences.pairs_needed(self.bound(sign), -sign, TAIL));
            above.zip(below).map(|(above, below)| above.max(below))
        } else {
            let sign = differences.estimate().signum();
            differences.pairs_needed(self.bound(sign) / 2.0, sign, level)
        };
        let needed = needed.unwrap_or(u64::MAX).min(MOST_ROUNDS_ASKED);
        let note = match self.spikes.filter(|_| row.verdict != Verdict::Regressed) {
            Some(spikes) => format!(
                "the new side was far worse in {spikes} of {} rounds, which is too often for chance",
                row.runs.0
            ),
            None if needed == MOST_ROUNDS_ASKED => format!(
                "it would take {needed} more rounds or beyond; use a quieter machine or another limit"
            ),
            None => format!("about {} would settle it", counted(needed, "more round")),
        };
        row.notes.insert(0, note);
        row.more_rounds = Some(needed);
    }
}
