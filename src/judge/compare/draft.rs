//! A row whose verdict may wait for the false-discovery rate over all rows.

use super::paired_test::PairedTest;
use super::row::{Evidence, Used, Verdict};
use crate::dataset::Measure;
use crate::judge::bounds::Bounds;
use crate::judge::policy::{Certainty, Policy};
use crate::judge::remark::Remark;
use crate::judge::stats::inference::Difference;
use crate::model::Better;

/// With so few degrees of freedom no p-value survives the correction, so a change of this many limits need not.
const FEWEST_DEGREES: f64 = 4.0;
const GROSS: f64 = 5.0;
/// A small change is inconclusive if its interval reaches this many limits.
const DOUBT: f64 = 2.0;

/// What the notes of the whole comparison say once for all rows that have it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Topic {
    BaseHasProblems,
    StaleBase,
    Throttled,
    SharedGpu,
    Busy,
    ClocksDiffer,
    Lenient,
    BadThreshold,
    NewLevel,
    NotToldApart,
    Repeated,
    // These are about metrics, and the others about tests.
    Contradicted,
    AssumedLower,
    AssumedHigher,
    NoDirection,
    OlderName,
}

pub(super) enum Test {
    /// Of two groups of runs or samples.
    Groups(Difference),
    Pairs(Box<PairedTest>),
}

impl Test {
    pub(super) fn p_value(&self, sign: f64) -> f64 {
        match self {
            Self::Groups(test) => test.p_value(sign),
            Self::Pairs(test) => test.p_value(sign),
        }
    }
}

pub(super) struct DraftRow<'a> {
    /// That of the new side, or else of the base. A row of a test's state has none.
    pub(super) measure: Option<&'a Measure>,
    pub(super) base_measure: Option<&'a Measure>,
    pub(super) policy: Policy,
    /// The verdict if its change is clear.
    pub(super) verdict: Verdict,
    pub(super) evidence: Option<Evidence>,
    pub(super) base: Option<f64>,
    pub(super) new: Option<f64>,
    pub(super) change: Option<f64>,
    pub(super) interval: Option<(f64, f64)>,
    pub(super) runs: (usize, usize),
    pub(super) remarks: Vec<Remark>,
    pub(super) topics: Vec<Topic>,
    pub(super) test: Option<Test>,
    /// Why it is inconclusive although the test may find a regression.
    pub(super) doubt: Option<Remark>,
    /// What its verdict rests on, if a picture is to be drawn.
    pub(super) used: Option<Box<Used>>,
}

/// What is known of a row before the false-discovery rate is.
pub(super) struct PreliminaryVerdict {
    /// Unless its change turns out to be significant.
    pub(super) verdict: Verdict,
    pub(super) evidence: Option<Evidence>,
    pub(super) worsening: f64,
    pub(super) test: Option<Tested>,
}

pub(super) struct Tested {
    /// For a change to the worse, and for one to the better.
    pub(super) p_values: [f64; 2],
    pub(super) is_better: bool,
    pub(super) if_significant: Verdict,
    /// The p-value by which a row of a paired run fails although it is not settled.
    pub(super) leaning: f64,
}

impl DraftRow<'_> {
    pub(super) fn new(verdict: Verdict) -> Self {
        Self {
            measure: None,
            base_measure: None,
            policy: Policy {
                limit: 0.0,
                absolute_limit: 0.0,
                better: Better::Lower,
                certainty: Certainty::Stated,
                bounds: Bounds::default(),
                is_declared_exact: false,
                may_be_exact: false,
            },
            verdict,
            evidence: None,
            base: None,
            new: None,
            change: None,
            interval: None,
            runs: (0, 0),
            remarks: Vec::new(),
            topics: Vec::new(),
            test: None,
            doubt: None,
            used: None,
        }
    }

    /// Sets the values, and the verdict that a change gets if it is clear.
    pub(super) fn conclude(&mut self, base: f64, new: f64, has_changed: bool) {
        let change = if new == base { 0.0 } else { (new - base) / base.abs() };
        (self.base, self.new) = (Some(base), Some(new));
        self.change = Some(change).filter(|change| change.is_finite());
        self.verdict = if !has_changed {
            Verdict::Unchanged
        } else if self.policy.is_worse(base, new) {
            // Where the direction is in doubt, the row shows the one in which this is a regression.
            self.policy.better = if new > base { Better::Lower } else { Better::Higher };
            Verdict::Regressed
        } else {
            Verdict::Improved
        };
    }

    /// Notes what the verdict uses, if the row keeps that.
    pub(super) fn keep(&mut self, note: impl FnOnce(&mut Used)) {
        self.used.as_deref_mut().map(note);
    }

    pub(super) fn remark(&mut self, topic: Topic, remark: Remark) {
        self.topics.push(topic);
        self.remarks.push(remark);
    }

    pub(super) fn has_changed(&self) -> bool {
        matches!(self.verdict, Verdict::Regressed | Verdict::Improved)
    }

    /// Makes the row inconclusive, whatever the statistics say.
    pub(super) fn leave_open(&mut self, why: Remark) {
        (self.verdict, self.test, self.doubt) = (Verdict::Inconclusive, None, None);
        self.remarks.insert(0, why);
    }

    /// A value that breaks a bound fails, whatever the base says.
    pub(super) fn check_bounds(&mut self) {
        let bounds = self.policy.bounds;
        let (Some(value), Some(measure), false) = (self.new, self.measure, bounds.is_empty())
        else {
            return;
        };
        if let Some(remark) = bounds.broken_by(value, measure) {
            self.verdict = Verdict::OutOfBounds;
            self.test = None;
            self.doubt = None;
            self.remarks.insert(0, remark);
        } else if self.verdict == Verdict::New {
            self.remarks.push(Remark::WithinBounds);
        }
    }

    /// The sign of a change to the worse.
    pub(super) fn worse(&self) -> f64 {
        if self.policy.better == Better::Lower { 1.0 } else { -1.0 }
    }

    /// The change to the worse, by which rows of one verdict are sorted.
    fn worsening(&self) -> f64 {
        self.change.map_or(f64::INFINITY, |change| self.worse() * change)
    }

    /// The least change that counts, as a share of the base.
    fn relative_limit(&self) -> f64 {
        self.policy.limit.max(self.policy.absolute_limit / self.base.unwrap_or(1.0).abs())
    }

    pub(super) fn preliminary(&self, rate: f64) -> PreliminaryVerdict {
        let test = self.test.as_ref().map(|test| Tested {
            p_values: [self.worse(), -self.worse()].map(|sign| test.p_value(sign)),
            is_better: self.verdict == Verdict::Improved,
            if_significant: self.final_verdict(true, rate),
            leaning: match test {
                Test::Groups(_) => 1.0,
                Test::Pairs(test) => test.leaning(self.verdict),
            },
        });
        PreliminaryVerdict {
            verdict: self.final_verdict(false, rate),
            evidence: self.evidence,
            worsening: self.worsening(),
            test,
        }
    }

    /// The verdict, given whether its change is significant at the false-discovery `rate`.
    pub(super) fn final_verdict(&self, is_significant: bool, rate: f64) -> Verdict {
        let test = match &self.test {
            _ if self.doubt.is_some() => return Verdict::Inconclusive,
            Some(Test::Groups(test)) => test,
            Some(Test::Pairs(test)) => return test.verdict(self.verdict, is_significant),
            None => return self.verdict,
        };
        let limit = self.relative_limit();
        let is_better = self.verdict == Verdict::Improved;
        let is_gross = || {
            let sign = if is_better { -self.worse() } else { self.worse() };
            test.freedom <= FEWEST_DEGREES
                && self.worsening().abs() >= GROSS * limit
                && test.p_value(sign) <= rate
        };
        // How much worse than the base it may be.
        let reach =
            self.interval.map_or(0.0, |(low, high)| (self.worse() * low).max(self.worse() * high));
        let is_narrow =
            reach < DOUBT * limit || reach == 0.0 || self.evidence == Some(Evidence::Samples);
        let is_settled = if self.has_changed() { is_significant || is_gross() } else { is_narrow };
        if is_settled {
            self.verdict
        } else if is_better && reach < limit {
            Verdict::Unchanged
        } else {
            Verdict::Inconclusive
        }
    }

    /// Gives it its final verdict, and says what would settle one that is inconclusive. Returns about
    /// how many more rounds a paired run needs. `level` is the p-value that one change among all must reach.
    pub(super) fn settle(&mut self, is_significant: bool, rate: f64, level: f64) -> Option<u64> {
        let verdict = self.final_verdict(is_significant, rate);
        let mut more_rounds = None;
        let remark = match (self.doubt.take(), &self.test) {
            (Some(doubt), _) => Some(doubt),
            (_, Some(Test::Groups(test))) if verdict == Verdict::Inconclusive => {
                Some(self.what_would_settle(*test, level))
            }
            (_, Some(Test::Pairs(test))) if verdict == Verdict::Inconclusive => {
                let (rounds, remark) = test.advice(self.verdict, level);
                more_rounds = Some(rounds);
                if test.leaning(self.verdict) <= level {
                    self.remarks.insert(0, remark);
                    Some(Remark::LeansWorse)
                } else {
                    Some(remark)
                }
            }
            _ => (verdict != self.verdict).then_some(Remark::PerhapsBetter),
        };
        self.remarks.splice(..0, remark);
        self.verdict = verdict;
        more_rounds
    }

    fn what_would_settle(&self, test: Difference, level: f64) -> Remark {
        if self.evidence == Some(Evidence::Samples) {
            return Remark::SamplesScatter;
        }
        let (base_runs, new_runs) = (self.runs.0 as f64, self.runs.1 as f64);
        let size = self.change.map_or(0.0, f64::abs).max(self.relative_limit());
        let noise = test.standard_error / (1.0 / base_runs + 1.0 / new_runs).sqrt();
        let suffices = |runs: &u32| {
            let runs = f64::from(*runs);
            let test = Difference {
                estimate: size,
                standard_error: noise * (2.0 / runs).sqrt(),
                freedom: 2.0 * runs - 2.0,
            };
            runs > base_runs.min(new_runs) && test.p_value(1.0) <= level
        };
        Remark::RunsScatter {
            noise,
            runs: [3, 4, 5, 7, 10, 15, 20, 30, 50, 100].into_iter().find(suffices),
        }
    }
}
