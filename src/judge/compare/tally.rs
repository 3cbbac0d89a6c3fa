//! How many tests got each verdict, and whether that passes.

use super::paired_test::FEWEST_ROUNDS;
use super::row::{Evidence, Verdict};
use crate::model::Incomplete;
use crate::support::{coded_enum, counted, some_of};

/// What a gate fails on, besides regressions and failures.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct FailsOn {
    pub(crate) inconclusive: bool,
    pub(crate) missing: bool,
    /// Regressions are written into the baseline, and pass.
    pub(crate) accepts_regressions: bool,
}

coded_enum! {
    /// Why nothing can pass, whatever the verdicts.
    enum Obstacle {
        BlankFiles { names: Vec<String> } = "empty_files" => format!("nothing was written to {}", some_of(names, 3)),
        TooFewRounds { rounds: usize } = "too_few_rounds" =>
            format!("it ended after {}, and a verdict takes {FEWEST_ROUNDS}", counted(*rounds as u64, "round")),
        LeansWorse { metrics: usize } = "leans_worse" =>
            format!("{} not settled but clearly worse", counted(*metrics as u64, "metric")),
        IncompleteRun { why: Incomplete, run_id: String } = why.code() => why.clause(run_id),
        IncompleteBase { why: Incomplete, run_id: String } = "base_incomplete" =>
            format!("some tests have no base, in which {}", why.clause(run_id)),
        AllSkipped = "all_tests_skipped" => "none of the base's tests ran",
        NotToldApart { names: Vec<String> } = "tests_not_told_apart" =>
            format!("nothing tells the tests apart that are named {}", some_of(names, 3)),
    }
}

/// A test counts once, by its worst row.
#[derive(Debug, Clone, Default)]
pub(crate) struct Tally {
    failed: u64,
    counts: [u64; Verdict::ALL.len()],
    /// Whether any row at all is missing. A worse row may hide it in the counts.
    has_missing: bool,
    has_inconclusive: bool,
    /// Whether any value was held against one of another run.
    pub(crate) is_judged: bool,
    pub(super) is_paired: bool,
    pub(crate) obstacle: Option<Obstacle>,
}

impl Tally {
    /// Takes the rows worst first, each with the number of its test.
    pub(super) fn new(
        rows: impl Iterator<Item = (usize, Verdict, Option<Evidence>)>,
        tests: usize,
    ) -> Self {
        let mut tally = Self::default();
        let mut is_counted = vec![false; tests];
        for (test, verdict, evidence) in rows {
            tally.has_missing |= verdict == Verdict::Missing;
            tally.has_inconclusive |= verdict == Verdict::Inconclusive;
            tally.is_judged |= !matches!(verdict, Verdict::New | Verdict::Missing);
            if std::mem::replace(&mut is_counted[test], true) {
                continue;
            }
            if evidence == Some(Evidence::Failure) {
                tally.failed += 1;
            } else {
                tally.counts[verdict as usize] += 1;
            }
        }
        tally
    }

    fn phrase(&self, verdict: Verdict) -> Option<String> {
        match (self.counts[verdict as usize], verdict) {
            (0, _) => None,
            (count, Verdict::Regressed) => Some(counted(count, "regression")),
            (count, Verdict::OutOfBounds) => Some(format!("{count} out of bounds")),
            (count, _) => Some(format!("{count} {}", verdict.as_str())),
        }
    }

    fn failures(&self) -> Option<String> {
        (self.failed > 0).then(|| format!("{} failed", self.failed))
    }

    /// Why the gate does not pass.
    fn objections(&self, fails_on: FailsOn) -> Vec<String> {
        let mut objections: Vec<String> = self.obstacle.iter().map(ToString::to_string).collect();
        objections.extend(self.failures());
        objections.extend(self.phrase(Verdict::OutOfBounds));
        if !fails_on.accepts_regressions {
            objections.extend(self.phrase(Verdict::Regressed));
        }
        for (verdict, fails) in [
            (Verdict::Inconclusive, fails_on.inconclusive && self.has_inconclusive),
            (Verdict::Missing, fails_on.missing && self.has_missing),
        ] {
            if fails {
                objections.push(
                    self.phrase(verdict).unwrap_or(format!("a metric is {}", verdict.as_str())),
                );
            }
        }
        objections
    }

    pub(crate) fn passes(&self, fails_on: FailsOn) -> bool {
        self.objections(fails_on).is_empty()
    }

    /// Such as "1 failed, 2 regressions" or "No regression".
    pub(crate) fn headline(&self, fails_on: FailsOn) -> String {
        let objections = self.objections(fails_on);
        if !objections.is_empty() {
            objections.join(", ")
        } else if let Some(regressions) = self.phrase(Verdict::Regressed) {
            format!("{regressions} accepted into the baseline")
        } else if !self.is_judged {
            "Passes, but is not judged".to_owned()
        } else if self.has_inconclusive && self.is_paired {
            "Passes, but is not settled".to_owned()
        } else if self.has_inconclusive {
            "No clear regression".to_owned()
        } else {
            "No regression".to_owned()
        }
    }

    /// Such as "43 tests: 1 failed, 2 regressions, 40 unchanged".
    pub(crate) fn summary(&self) -> String {
        let verdicts = Verdict::ALL.into_iter().filter_map(|verdict| self.phrase(verdict));
        let phrases: Vec<String> = self.failures().into_iter().chain(verdicts).collect();
        let tests = counted(self.failed + self.counts.iter().sum::<u64>(), "test");
        format!("{tests}: {}", phrases.join(", "))
    }

    /// The last line of a comparison, which agrees with its exit code.
    pub(crate) fn conclusion(&self, fails_on: FailsOn) -> String {
        let start = if self.passes(fails_on) { "" } else { "Does not pass: " };
        format!("{start}{} ({})", self.headline(fails_on), self.summary())
    }
}
