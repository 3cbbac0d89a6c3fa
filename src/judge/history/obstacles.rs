//! Why a gate on a history cannot pass, whatever has changed.

use super::branch_runs::History;
use super::health::Health;
use crate::dataset::{Context, Measure, Series, TestSeries, Trend};
use crate::judge::gate::Gate;
use crate::judge::note::{Names, Note};
use crate::model::Incomplete;
use crate::support::{Error, Result, quantity, with_rank};

/// If so many of the latest runs left their session open, their harness never closes it.
const RUNS_OF_A_HABIT: usize = 3;

impl History {
    /// A gate must not pass because the row that regressed could not be read.
    pub(crate) fn require_all_rows(&self) -> Result<()> {
        match self.notes.iter().find(|note| matches!(note, Note::Unreadable { .. })) {
            Some(note) => {
                Err(Error::refusal("unreadable_rows", format!("the gate cannot pass. {note}")))
            }
            None => Ok(()),
        }
    }

    /// What is wrong with the latest results.
    pub(super) fn obstacles(&self, gate: &Gate) -> Vec<Note> {
        self.incomplete_latest_run().into_iter().chain(self.out_of_bounds(gate)).collect()
    }

    /// Whether a session without an end says nothing, since its harness never records one.
    pub(in crate::judge) fn never_closes_sessions(&self) -> bool {
        let is_unclosed = |context: &Context| context.incomplete == Some(Incomplete::Unclosed);
        self.contexts().iter().rev().take(RUNS_OF_A_HABIT).all(is_unclosed)
    }

    /// A run that lost results, if every batch has one. A test that it lacks may then not be new.
    pub(in crate::judge) fn loss_in_every_batch(&self) -> Option<&Context> {
        let mut losses = vec![None; self.batch_count as usize];
        for (context, run) in self.contexts().iter().zip(&self.dataset.runs) {
            if context.incomplete.is_some_and(Incomplete::has_lost_results) {
                losses[self.batches[*run as usize] as usize] = Some(context);
            }
        }
        losses.into_iter().collect::<Option<Vec<_>>>()?.pop()
    }

    fn incomplete_latest_run(&self) -> Option<Note> {
        let contexts = self.contexts().iter().zip(&self.dataset.runs);
        let latest = contexts.filter(|(_, run)| self.batches[**run as usize] == self.latest_batch);
        let mut incomplete = latest.filter_map(|(context, _)| Some((context.incomplete?, context)));
        let (why, context) = incomplete.find(|(why, context)| match why {
            Incomplete::CutOff | Incomplete::Damaged => true,
            Incomplete::Unclosed if self.never_closes_sessions() => false,
            _ => self.batch_count == 1 || self.latest_batch_lacks_a_test(context),
        })?;
        Some(Note::Incomplete { why, run_id: context.run_id.clone() })
    }

    /// Whether a test of this run's setup has had no run since the batch before.
    fn latest_batch_lacks_a_test(&self, of_run: &Context) -> bool {
        self.dataset.tests().any(|test| {
            let all = &self.dataset.series[test];
            let last = self.last_row(all);
            let context = self.dataset.context(last);
            (&context.machine, &context.environment) == (&of_run.machine, &of_run.environment)
                && self.batches[self.dataset.run(last) as usize] != self.latest_batch
                && !matches!(self.health(all).0, Health::Stopped(_))
        })
    }

    fn out_of_bounds(&self, gate: &Gate) -> Option<Note> {
        if !gate.has_bounds() && !self.dataset.subjects.measures().any(Measure::has_bounds) {
            return None;
        }
        let names: Vec<String> =
            self.dataset.tests().flat_map(|test| self.broken_bounds(test, gate)).collect();
        (!names.is_empty()).then(|| Note::OutOfBounds { series: Names::new(&names, 5) })
    }

    /// Describes each series of a test whose latest value breaks a bound.
    fn broken_bounds(&self, test: TestSeries, gate: &Gate) -> Vec<String> {
        let all = &self.dataset.series[test];
        let subject = self.dataset.subject(self.last_row(all));
        let last_pass = self.last_pass(all);
        let describe = |series: &Series| {
            let rows = self.rows(series);
            let latest_run = self.dataset.run(rows.last()?);
            let of_latest_run = rows.partition_point(|row| self.dataset.run(row) < latest_run);
            let trend = Trend::new(&self.dataset, &rows[of_latest_run..])?;
            let value = *trend.not_finite.last().or(trend.values.last())?;
            let policy = gate.policy(subject.name, trend.measure, trend.measures());
            let remark = policy.bounds.broken_by(value, trend.measure)?;
            let siblings = all
                .iter()
                .filter_map(|series| self.dataset.subject(self.rows(series).last()?).metric());
            if gate.exclusion(subject.name, trend.measure, siblings).is_some()
                || self.batches[latest_run as usize] != self.batches[last_pass as usize]
            {
                return None;
            }
            let value = quantity(value, trend.measure.unit.as_deref().unwrap_or_default());
            let name = with_rank(subject.name, subject.rank);
            Some(format!("{name} {} ({value}, but {remark})", trend.measure.name))
        };
        let mut broken: Vec<String> = all.iter().filter_map(describe).collect();
        if !broken.is_empty()
            && (self.is_quarantined(subject.name)
                || matches!(self.health(all).0, Health::Stopped(_)))
        {
            broken.clear();
        }
        broken
    }
}
