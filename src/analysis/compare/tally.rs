//! How many tests got each verdict, and whether that passes.

use super::{Evidence, Verdict};
use crate::support::counted;

/// What a gate fails on, besides regressions and failures.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Policy {
    pub(crate) fails_inconclusive: bool,
    pub(crate) fails_missing: bool,
    /// Regressions are written into the baseline.
    pub(crate) accepts_regressions: bool,
}

/// A test counts once, by its worst row.
#[derive(Debug, Clone, Default)]
pub(crate) struct Tally {
    failed: u64,
    counts: [u64; Verdict::ALL.len()],
    /// Whether any row at all is missing. A worse row may hide it in the counts.
    has_missing: bool,
    has_inconclusive: bool,
    /// Why nothing can pass, whatever the verdicts.
    pub(crate) obstacle: Option<String>,
}

impl Tally {
    /// Takes the rows worst first, each with the number of its test.
    pub(super) fn new(
        rows: impl Iterator<Item = (usize, Verdict, Option<Evidence>)>,
        tests: usize,
        obstacle: Option<String>,
    ) -> Self {
        let (mut tally, mut is_counted) =
            (Self { obstacle, ..Self::default() }, vec![false; tests]);
        for (test, verdict, evidence) in rows {
            tally.has_missing |= verdict == Verdict::Missing;
            tally.has_inconclusive |= verdict == Verdict::Inconclusive;
            if !std::mem::replace(&mut is_counted[test], true) {
                let has_failed = evidence == Some(Evidence::Failure);
                *if has_failed {
                    &mut tally.failed
                } else {
                    &mut tally.counts[verdict as usize]
                } += 1;
            }
        }
        tally
    }

    fn phrase(&self, verdict: Verdict) -> Option<String> {
        match (self.counts[verdict as usize], verdict) {
            (0, _) => None,
            (count, Verdict::Regressed) => Some(counted(count, "regression")),
            (count, _) => Some(format!("{count} {}", verdict.as_str())),
        }
    }

    fn failures(&self) -> Option<String> {
        (self.failed > 0).then(|| format!("{} failed", self.failed))
    }

    /// Why the gate does not pass.
    fn objections(&self, policy: Policy) -> Vec<String> {
        let asked = |is_asked: bool, verdict: Verdict| {
            is_asked.then(|| {
                self.phrase(verdict).unwrap_or(format!("a metric is {}", verdict.as_str()))
            })
        };
        let objections = [
            self.obstacle.clone(),
            self.failures(),
            self.phrase(Verdict::Regressed).filter(|_| !policy.accepts_regressions),
            asked(policy.fails_inconclusive && self.has_inconclusive, Verdict::Inconclusive),
            asked(policy.fails_missing && self.has_missing, Verdict::Missing),
        ];
        objections.into_iter().flatten().collect()
    }

    pub(crate) fn passes(&self, policy: Policy) -> bool {
        self.objections(policy).is_empty()
    }

    /// Such as "1 failed, 2 regressions" or "No regression".
    pub(crate) fn headline(&self, policy: Policy) -> String {
        match (self.objections(policy), self.phrase(Verdict::Regressed)) {
            (objections, _) if !objections.is_empty() => objections.join(", "),
            (_, Some(regressions)) => format!("{regressions} accepted into the baseline"),
            _ if self.has_inconclusive => "No clear regression".to_owned(),
            _ => "No regression".to_owned(),
        }
    }

    /// Such as "43 tests: 1 failed, 2 regressions, 40 unchanged".
    pub(crate) fn summary(&self) -> String {
        let phrases = self
            .failures()
            .into_iter()
            .chain(Verdict::ALL.into_iter().filter_map(|verdict| self.phrase(verdict)));
        let tests = counted(self.failed + self.counts.iter().sum::<u64>(), "test");
        format!("{tests}: {}", Vec::from_iter(phrases).join(", "))
    }

    /// The last line of a comparison, which agrees with its exit code.
    pub(crate) fn conclusion(&self, policy: Policy) -> String {
        let start = if self.passes(policy) { "" } else { "Does not pass: " };
        format!("{start}{} ({})", self.headline(policy), self.summary())
    }
}
