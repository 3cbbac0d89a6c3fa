//! The statistical test of one metric of a paired run.

use super::row::Verdict;
use crate::judge::remark::Remark;
use crate::judge::stats::paired::{Differences, TAIL};

/// The test has no interval before this round.
pub(crate) const FEWEST_ROUNDS: u32 = 7;
const MOST_ROUNDS_ASKED: u64 = 1000;

pub(super) struct PairedTest {
    pub(super) differences: Differences,
    /// The limit above no change and below it, on the scale of the differences.
    pub(super) bounds: [f64; 2],
    /// The pairs in which the new side alone was far worse than usual, if they are too many.
    pub(super) spikes: Option<usize>,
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

    /// About how many more rounds would settle it, and that in words. `level` is the p-value that one
    /// change among all must reach.
    pub(super) fn advice(&self, by_size: Verdict, rounds: usize, level: f64) -> (u64, Remark) {
        let differences = &self.differences;
        let needed = if by_size == Verdict::Unchanged {
            let [above, below] =
                [1.0, -1.0].map(|sign| differences.pairs_needed(self.bound(sign), -sign, TAIL));
            above.zip(below).map(|(above, below)| above.max(below))
        } else {
            let sign = differences.estimate().signum();
            differences.pairs_needed(self.bound(sign) / 2.0, sign, level)
        };
        let needed = needed.unwrap_or(u64::MAX).min(MOST_ROUNDS_ASKED);
        let remark = match self.spikes.filter(|_| by_size != Verdict::Regressed) {
            Some(spikes) => Remark::ManySpikes { spikes, rounds },
            None if needed == MOST_ROUNDS_ASKED => Remark::TooManyRounds { rounds: needed },
            None => Remark::MoreRounds { rounds: needed },
        };
        (needed, remark)
    }
}
