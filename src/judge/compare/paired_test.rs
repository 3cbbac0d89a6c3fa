//! The statistical test of one metric of a paired run.

use super::row::Verdict;
use crate::judge::remark::Remark;
use crate::judge::stats::paired::{Differences, Pairs, Spikes, TAIL};

/// The test has no interval before this round.
pub(crate) const FEWEST_ROUNDS: u32 = 7;
const MOST_ROUNDS_ASKED: u64 = 1000;
/// Spikes are taken to belong to the new side if chance would put them there this seldom.
const LOPSIDED: f64 = 0.01;
/// The sequential test leaves most of its error rate unused at any one round. Student's uses all of
/// it, so its p-value counts this many times.
const WEIGHT_OF_STUDENT: f64 = 10.0;

pub(super) struct PairedTest {
    differences: Differences,
    /// The limit above no change and below it, on the scale of the differences.
    bounds: [f64; 2],
    /// The rounds in which the new side was far worse than in the usual one.
    spikes: Spikes,
    /// Whether the mean of all rounds, with those, is worse by the limit.
    is_worse_on_average: bool,
}

fn bound_of(bounds: [f64; 2], sign: f64) -> f64 {
    bounds[usize::from(sign < 0.0)]
}

impl PairedTest {
    /// `worse` has the sign of a change to the worse, or both signs if either may be that.
    pub(super) fn new(pairs: Pairs, bounds: [f64; 2], worse: &[f64]) -> Self {
        let (sign, spikes) = worse
            .iter()
            .map(|sign| (*sign, pairs.differences.spikes(bounds[0], *sign)))
            .max_by_key(|(_, spikes)| spikes.surplus)
            .expect("some direction is worse");
        let is_worse_on_average = pairs.mean_change(sign) >= bound_of(bounds, sign).abs();
        Self { differences: pairs.differences, bounds, spikes, is_worse_on_average }
    }

    fn bound(&self, sign: f64) -> f64 {
        bound_of(self.bounds, sign)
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

    fn has_lopsided_spikes(&self) -> bool {
        self.spikes.p_value <= LOPSIDED
    }

    /// How many more rounds without a spike would show that those so far are rare. Each that the
    /// base does not match asks for as many rounds as a verdict does.
    fn rounds_owed_to_spikes(&self) -> usize {
        if self.spikes.surplus == 0 || !self.is_worse_on_average {
            return 0;
        }
        (FEWEST_ROUNDS as usize * (1 + self.spikes.surplus)).saturating_sub(self.differences.len())
    }

    fn is_held_open_by_spikes(&self) -> bool {
        self.has_lopsided_spikes() || self.rounds_owed_to_spikes() > 0
    }

    /// For spikes that do not hold the row open, although only the new side has them.
    pub(super) fn remark_on_rare_spikes(&self) -> Option<Remark> {
        let Spikes { count, opposite, .. } = self.spikes;
        let is_worth_saying = count > 1 && opposite == 0 && !self.is_held_open_by_spikes();
        is_worth_saying
            .then(|| Remark::SomeSpikes { spikes: count, rounds: self.differences.len() })
    }

    /// `by_size` is the verdict that the estimate alone would get.
    pub(super) fn verdict(&self, by_size: Verdict, is_significant: bool) -> Verdict {
        let is_settled =
            if by_size == Verdict::Unchanged { self.is_within_limit() } else { is_significant };
        let is_held_open = by_size != Verdict::Regressed && self.is_held_open_by_spikes();
        if is_settled && !is_held_open { by_size } else { Verdict::Inconclusive }
    }

    /// The p-value for "the new side is worse", where the usual round or the mean is worse by the
    /// limit, and otherwise 1. It is for a row that stays unsettled, and so is read only once.
    pub(super) fn leaning(&self, by_size: Verdict) -> f64 {
        let mut p_value: f64 = 1.0;
        if self.has_lopsided_spikes() && self.is_worse_on_average {
            p_value = self.spikes.p_value;
        }
        if by_size == Verdict::Regressed {
            let sign = self.differences.estimate().signum();
            // The sequential test counts a huge difference like any clear one. Student's weighs its size.
            let by_student = WEIGHT_OF_STUDENT * self.differences.p_value_of_mean(sign);
            p_value = p_value.min(self.differences.p_value(0.0, sign)).min(by_student);
        }
        p_value
    }

    /// About how many more rounds would settle it, and that in words. `level` is the p-value that one
    /// change among all must reach.
    pub(super) fn advice(&self, by_size: Verdict, level: f64) -> (u64, Remark) {
        let differences = &self.differences;
        let needed = if by_size == Verdict::Unchanged {
            let [above, below] =
                [1.0, -1.0].map(|sign| differences.pairs_needed(self.bound(sign), -sign, TAIL));
            above.zip(below).map(|(above, below)| above.max(below))
        } else {
            let sign = differences.estimate().signum();
            differences.pairs_needed(self.bound(sign) / 2.0, sign, level)
        };
        let owed = if by_size == Verdict::Regressed { 0 } else { self.rounds_owed_to_spikes() };
        let needed = needed.unwrap_or(u64::MAX).max(owed as u64).min(MOST_ROUNDS_ASKED);
        let spikes = self.spikes.count;
        let rounds = differences.len();
        let remark = if self.has_lopsided_spikes() {
            Remark::ManySpikes { spikes, rounds }
        } else if owed > 0 {
            Remark::SomeSpikes { spikes, rounds }
        } else if needed == MOST_ROUNDS_ASKED {
            Remark::TooManyRounds { rounds: needed }
        } else {
            Remark::MoreRounds { rounds: needed }
        };
        (needed, remark)
    }
}
