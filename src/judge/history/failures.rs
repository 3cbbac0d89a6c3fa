//! A test that passed, and then fails run after run, is a regression with a range of commits. So is
//! a metric that has become infinitely bad.

use std::collections::BTreeMap;
use std::ops::Range;

use super::candidates::{Candidate, Peers, Setting};
use super::change::{Change, Kind};
use super::health::LATEST_RUNS;
use super::judged::Judged;
use crate::dataset::decisions::Acceptance;
use crate::dataset::{Row, TestSeries};
use crate::judge::gate::Gate;
use crate::judge::remark::Remark;
use crate::support::DAY;

/// The metric of what is said of a test's state.
pub(crate) const STATE: &str = "state";
/// Fewer failures in a row may be chance.
const FAILURES_TO_CONFIRM: usize = 3;

/// A row of one run, and whether anything passed in that run.
type Outcome<'a> = (&'a Row, bool);

/// The stretches of failures that follow a pass, each with the index of the one that confirms it.
fn outages(passes: &[bool]) -> Vec<(Range<usize>, usize)> {
    let mut earlier: Vec<Range<usize>> = Vec::new();
    let mut confirmed = Vec::new();
    let mut start = 0;
    for stretch in passes.chunk_by(|left, right| left == right) {
        let own = start..start + stretch.len();
        start = own.end;
        if stretch[0] || own.start == 0 {
            continue;
        }
        // A test that keeps failing and passing again must fail for longer than it did before.
        earlier.retain(|other| other.end + LATEST_RUNS > own.start);
        let usual = earlier.iter().map(Range::len).max().filter(|_| earlier.len() > 1);
        let needed = FAILURES_TO_CONFIRM.max(usual.unwrap_or(0) + 1);
        if own.len() >= needed {
            confirmed.push((own.clone(), own.start + needed - 1));
        }
        earlier.push(own);
    }
    confirmed
}

impl Setting<'_> {
    /// Takes the series of one test on one setup.
    pub(super) fn failures(&self, test: TestSeries, gate: &Gate) -> Vec<Candidate> {
        let history = self.history;
        let dataset = &history.dataset;
        let all = &dataset.series[test.clone()];
        // The rows of a test that did not pass are in the series without a metric, which comes first.
        let without_values = if all[0].key.metric.is_none() { history.rows(&all[0]) } else { &[] };
        let failed = without_values.iter().filter(|row| dataset.ending(row).has_failed());
        if failed.count() < FAILURES_TO_CONFIRM
            || gate.rule(dataset.subject(&without_values[0]).name, STATE).ignore == Some(true)
        {
            return Vec::new();
        }
        let rows = all.iter().flat_map(|series| history.rows(series));
        let rows = rows.filter(|row| dataset.ending(row).has_run());
        self.candidates_of(test.start, STATE, rows.map(|row| (row, dataset.ending(row).is_valid())))
    }

    pub(super) fn infinities(&self, judged: &Judged) -> Vec<Candidate> {
        let rows = self.history.rows(&self.history.dataset.series[judged.series]);
        let is_bad = |row: &Row| row.value.is_infinite() && judged.policy.is_worse(0.0, row.value);
        if !rows.last().is_some_and(is_bad) {
            return Vec::new();
        }
        let outcomes = rows.iter().map(|row| (row, !is_bad(row)));
        let mut found = self.candidates_of(judged.series, &judged.trend.measure.name, outcomes);
        // Earlier ones are gaps in the series.
        found.retain(|candidate| candidate.change.ended.is_none());
        found
    }

    fn candidates_of<'a>(
        &self,
        series: usize,
        metric: &str,
        rows: impl Iterator<Item = Outcome<'a>>,
    ) -> Vec<Candidate> {
        let dataset = &self.history.dataset;
        let mut by_run = BTreeMap::<u32, Outcome>::new();
        for (row, passed) in rows {
            by_run.entry(dataset.run(row)).or_insert((row, passed)).1 |= passed;
        }
        let (rows, passes): (Vec<&Row>, Vec<bool>) = by_run.into_values().unzip();
        let candidate = |(failed, confirming): (Range<usize>, usize)| {
            let last_pass = rows[failed.start - 1];
            let first = rows[failed.start];
            let change = self.failure(series, metric, &rows, failed);
            let gaps = self.occasions.gaps(last_pass.context, first.context);
            let mut step = self.step(&change, first.context, gaps);
            step.confirmed = Some(dataset.context(rows[confirming]).time);
            Candidate { change, step, as_suspect: None, peers: Peers::default(), levels: None }
        };
        let mut found: Vec<Candidate> = outages(&passes).into_iter().map(candidate).collect();
        super::ids::number(found.iter_mut().map(|candidate| &mut candidate.change));
        found
    }

    /// `rows` has one for each run.
    fn failure(&self, series: usize, metric: &str, rows: &[&Row], failed: Range<usize>) -> Change {
        let history = self.history;
        let dataset = &history.dataset;
        let last_pass = rows[failed.start - 1];
        let first = rows[failed.start];
        let subject = dataset.subject(last_pass);
        let after = dataset.context(first);
        let mut change = Change {
            metric: metric.to_owned(),
            kind: Kind::Failure,
            around: dataset.run(last_pass)..=dataset.run(first),
            seen_until: dataset.context(rows[rows.len() - 1]).time,
            ..Change::new(series, &subject, [dataset.context(last_pass), after, after])
        };
        if let Some(pass) = rows.get(failed.end).map(|row| dataset.context(row)) {
            change.ended = Some(pass.time);
            change.close(&Remark::Returned { run_id: pass.run_id.clone(), time: pass.time });
            return change;
        }
        let state = if metric == STATE { &dataset.ending(first).state } else { "infinite" };
        change.note(&Remark::FailingFor { state: state.to_owned(), runs: failed.len() });
        let applies = |accepted: &&Acceptance| match &accepted.at {
            Some(at) => rows[failed.clone()]
                .iter()
                .any(|row| dataset.context(row).is_named(at, accepted.on)),
            None => accepted.date.is_some_and(|date| after.time < date.unix_micros() + DAY),
        };
        let acceptances =
            history.acceptances.of_series(&history.decisions, subject.name, metric, after);
        if let Some(accepted) = acceptances.into_iter().rfind(applies) {
            change.accept(accepted);
        }
        change
    }
}

#[cfg(test)]
mod tests {
    use super::outages;

    fn confirmed(runs: &str) -> Vec<usize> {
        let passes: Vec<bool> = runs.chars().map(|run| run == '.').collect();
        outages(&passes).into_iter().map(|(_, index)| index).collect()
    }

    #[test]
    fn a_test_that_often_fails_must_fail_for_longer() {
        assert_eq!(confirmed("xxxx..xx.xxx"), [11]);
        assert_eq!(confirmed(".xxxx.xxxx.xxxx.xxxx"), [3, 8]);
        assert_eq!(confirmed(".xxxx.xxxx.xxxxx"), [3, 8, 15]);
    }
}
