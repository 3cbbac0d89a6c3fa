//! A test that passed, and now fails run after run, is a regression with a range of commits.

use super::candidates::{Candidate, Peers, Setting};
use super::change::{Change, Kind};
use crate::dataset::{Row, TestSeries};
use crate::judge::gate::Gate;
use crate::judge::remark::Remark;
use crate::model::Timestamp;
use crate::support::DAY;

/// The metric of what is said of a test's state.
pub(crate) const STATE: &str = "state";
/// Fewer failures in a row may be chance.
pub(super) const FAILURES_TO_CONFIRM: usize = 3;

impl Setting<'_> {
    /// Takes the series of a test that is failing.
    pub(super) fn failure(&self, test: TestSeries, gate: &Gate) -> Option<Candidate> {
        let history = self.history;
        let (dataset, all) = (&history.dataset, &history.dataset.series[test.clone()]);
        let passes = all.iter().filter_map(|series| {
            history.rows(series).iter().rfind(|row| dataset.ending(row).is_valid())
        });
        let last_pass = passes.max_by_key(|row| row.context)?;
        let is_later_failure = |row: &&Row| {
            dataset.run(row) > dataset.run(last_pass) && dataset.ending(row).has_failed()
        };
        let mut failures: Vec<&Row> =
            history.rows(&all[0]).iter().filter(is_later_failure).collect();
        failures.dedup_by_key(|row| dataset.run(row));
        let (first, confirming) = (*failures.first()?, *failures.get(FAILURES_TO_CONFIRM - 1)?);
        let (subject, before, after) =
            (dataset.subject(last_pass), dataset.context(last_pass), dataset.context(first));
        if gate.rule(subject.name, STATE).ignore == Some(true) {
            return None;
        }

        let mut change = Change {
            metric: STATE.to_owned(),
            kind: Kind::Failure,
            around: dataset.run(last_pass)..=dataset.run(first),
            seen_until: dataset.context(failures[failures.len() - 1]).time,
            ..Change::new(test.start, &subject, [before, after, after])
        };
        change.note(&Remark::FailingFor {
            state: dataset.ending(first).state.clone(),
            runs: failures.len(),
        });
        let accepted =
            history.acceptances.of_series(&history.decisions, subject.name, STATE, after);
        let applies = |at: Option<&str>, on, date: Option<Timestamp>| match at {
            Some(at) => after.is_named(at, on),
            None => date.is_some_and(|date| after.time < date.unix_micros() + DAY),
        };
        if let Some(accepted) = accepted
            .iter()
            .rfind(|accepted| applies(accepted.at.as_deref(), accepted.on, accepted.date))
        {
            change.accept(accepted);
        }
        let mut step = self.step(
            &change,
            first.context,
            self.occasions.gaps(last_pass.context, first.context),
        );
        step.confirmed = Some(dataset.context(confirming).time);
        Some(Candidate { levels: None, change, step, as_suspect: None, peers: Peers::default() })
    }
}
