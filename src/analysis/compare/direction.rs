//! Which way is good for one row.

use super::catalog::Definition;
use super::evidence::Pending;
use super::notes::Remark;
use super::{Rule, Verdict};
use crate::model::Better;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Certainty {
    Stated,
    /// Its name or unit suggests it.
    Suggested,
    /// Nothing does, and a metric that a user records is a cost unless it says otherwise.
    Assumed,
    /// Nothing does, and another harness's counter may count anything.
    Unknown,
    /// A baseline's sign says the opposite.
    Contradicted,
}

/// `now` is the new side's metric, or else the base's too.
pub(super) fn direction(
    old: Option<&Definition>,
    now: &Definition,
    rule: &Rule,
) -> (Better, Certainty) {
    let (stated, suggested) = (now.metric.stated_direction(), now.metric.suggested_direction());
    let of_base = old.and_then(|old| old.metric.stated_direction());
    let threshold = old.filter(|old| old.is_baseline).and_then(|old| old.metric.threshold);
    // A name that suggests a rate counts here, since a threshold is positive by default.
    let own = stated.or(suggested.filter(|better| *better == Better::Higher));
    match (rule.better, own.zip(of_base).filter(|(own, of_base)| own != of_base)) {
        (Some(better), _) => (better, Certainty::Stated),
        // A spreadsheet saves -0.0 as 0, so a threshold of 0 has no sign to trust.
        (_, Some((own, _))) if threshold.is_some_and(|threshold| threshold != 0.0) => {
            (own, Certainty::Contradicted)
        }
        (_, Some((own, Better::Lower))) if threshold.is_some() => (own, Certainty::Suggested),
        _ => match (stated.or(of_base), suggested) {
            // Two lists of rows may both have the default sign for a rate.
            (Some(Better::Lower), Some(Better::Higher)) if now.is_baseline => {
                (Better::Lower, Certainty::Assumed)
            }
            (Some(better), _) => (better, Certainty::Stated),
            // Less time is better beyond doubt.
            (None, Some(better)) if now.metric.units_per_second().is_some() => {
                (better, Certainty::Stated)
            }
            (None, Some(better)) => (better, Certainty::Suggested),
            (None, None) if now.is_counter => (Better::Lower, Certainty::Unknown),
            (None, None) => (Better::Lower, Certainty::Assumed),
        },
    }
}

impl Pending {
    /// Says what was assumed of the direction, and passes no change on a direction that is in doubt.
    pub(super) fn qualify(&mut self, certainty: Certainty) {
        let (is_lower, has_changed) = (self.row.better == Better::Lower, self.has_changed());
        match certainty {
            Certainty::Stated => {}
            Certainty::Assumed if has_changed => {
                self.remark(Remark::AssumedLower, "lower is assumed to be better")
            }
            Certainty::Suggested | Certainty::Assumed => {
                self.remarks.push(if is_lower {
                    Remark::AssumedLower
                } else {
                    Remark::AssumedHigher
                });
            }
            Certainty::Unknown => {
                self.remarks.push(Remark::NoDirection);
                if has_changed {
                    self.leave_open("no direction is known");
                }
            }
            Certainty::Contradicted => {
                let other = if is_lower { Better::Higher } else { Better::Lower };
                let own = self.row.better;
                self.remark(Remark::Contradicted, &format!("the baseline's sign says that {other} is better, but the new side says {own}"));
                if self.row.verdict == Verdict::Improved {
                    (self.row.verdict, self.row.better) = (Verdict::Regressed, other);
                }
            }
        }
    }
}
