//! Measures commits against the good end until the first bad one is left.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::outcome::{Finding, Note, Outcome, Skip, Step, share_of};
use super::outside::recorded_causes;
use crate::judge;
use crate::judge::compare::{Gate, Row, Rule, Verdict};
use crate::judge::explain::Explanation;
use crate::judge::history::Direction;
use crate::measure::Warning;
use crate::measure::command::Signals;
use crate::measure::paired::{self, Contender, Measured, Pairing, Stop, foremost};
use crate::measure::revisions::{Commit, Repository, Worktree};
use crate::model::{Better, Side};
use crate::support::{Error, Result};

/// A commit is bad if it has this share of the change between the ends. It is below a half, so that
/// the first of two equal steps is found.
const SHARE_OF_BAD: f64 = 0.4;

pub(crate) struct Bisection<'a> {
    pub(crate) good: &'a str,
    pub(crate) bad: &'a str,
    /// A shell command that builds each commit.
    pub(crate) build: Option<&'a OsStr>,
    pub(crate) command: &'a [OsString],
    /// A pattern for the tests of a suite that may be followed.
    pub(crate) test: Option<&'a str>,
    /// Only commits that touch one of these are measured, if there are any.
    pub(crate) paths: &'a [PathBuf],
    /// Which way the later end differs from the earlier.
    pub(crate) direction: Direction,
    /// It may know of a change between the ends that does not show today.
    pub(crate) history: Option<&'a Path>,
    pub(crate) pairing: &'a Pairing<'a>,
    pub(crate) report: &'a dyn Fn(Event),
}

/// What a bisection reports between its paired runs.
pub(crate) enum Event<'a> {
    /// With the row of the metric that is followed.
    EndsDiffer(&'a Row),
    Narrowed {
        suspects: usize,
        good: &'a Commit,
        bad: &'a Commit,
    },
    Stepped(&'a Step),
}

struct Search<'a> {
    options: &'a Bisection<'a>,
    repository: &'a Repository,
    good_end: &'a Worktree<'a>,
    gate: Gate,
    signals: &'a mut Signals,
}

impl Bisection<'_> {
    pub(crate) fn run(&self, mut gate: Gate, signals: &mut Signals) -> Result<Outcome, Stop> {
        let repository = Repository::here()?;
        let good = repository.commit(self.good)?;
        let bad = repository.commit(self.bad)?;
        if good == bad || !repository.is_ancestor(&good, &bad) {
            let advice = "give the older commit as --good, or their `git merge-base`";
            return Err(Error::Usage(format!("{good} does not come before {bad}; {advice}")).into());
        }
        if let Some(pattern) = self.test {
            keep_only_test(&mut gate, pattern);
        }
        let good_end = self.pairing.check_out(&repository, &good, self.build)?;
        self.pairing.build(Side::Base, &good_end, self.build, None, signals)?;
        Search { options: self, repository: &repository, good_end: &good_end, gate, signals }
            .run(bad)
    }
}

fn keep_only_test(gate: &mut Gate, pattern: &str) {
    let ignore_all = Rule { ignore: Some(true), ..Rule::default() };
    let keep = Rule { test: Some(pattern.to_owned()), ignore: Some(false), ..Rule::default() };
    gate.rules.splice(..0, [ignore_all, keep]);
}

/// The verdict of a commit that has the change which is looked for.
fn verdict_of(direction: Direction) -> Verdict {
    if direction == Direction::Worse { Verdict::Regressed } else { Verdict::Improved }
}

/// The row that would be followed if all that is still open turned out to be as `wanted`.
fn contending(rows: &[Row], wanted: Verdict) -> Option<&Row> {
    foremost(rows.iter().filter(|row| row.verdict == wanted || row.more_rounds.is_some()))
}

/// What the followed metric's row says of a commit. `limit` is the change from which it is bad.
fn finding(row: &Row, limit: Option<f64>, wanted: Verdict) -> Finding {
    let is_rise = (row.better == Better::Lower) == (wanted == Verdict::Regressed);
    let at_most = row.interval.map(|(low, high)| if is_rise { high } else { -low });
    let is_below_limit = at_most.zip(limit).is_some_and(|(at_most, limit)| at_most < limit);
    match row.verdict {
        verdict if verdict == wanted => Finding::Bad,
        Verdict::Unchanged | Verdict::Improved | Verdict::Regressed => Finding::Good,
        _ if is_below_limit => Finding::Good,
        _ => Finding::Skipped(Skip::NotSettled),
    }
}

impl Search<'_> {
    fn run(mut self, bad: Commit) -> Result<Outcome, Stop> {
        let wanted = verdict_of(self.options.direction);
        let is_clear =
            |rows: &[Row]| contending(rows, wanted).is_none_or(|row| row.verdict == wanted);
        let Measured { rows, notes, run_id, .. } =
            self.measure(&bad, &self.gate.clone(), is_clear)?;
        let mut outcome =
            Outcome { seeks_improvement: wanted == Verdict::Improved, ..Outcome::default() };
        let changed = rows.iter().filter(|row| row.verdict == wanted);
        match foremost(changed.clone()) {
            Some(ends) => {
                (self.options.report)(Event::EndsDiffer(ends));
                let others = changed.count() - 1;
                if others > 0 {
                    outcome.notes.push(Note::OthersRegressed { count: others });
                }
                if let Some(preferred) =
                    contending(&rows, wanted).filter(|row| row.more_rounds.is_some())
                {
                    let followed = ends.metric.clone();
                    outcome
                        .notes
                        .push(Note::PreferredNotSettled { followed, preferred: preferred.clone() });
                }
                outcome.steps.push(Step {
                    commit: bad.clone(),
                    finding: Finding::Bad,
                    row: Some(ends.clone()),
                    run_id: Some(run_id),
                });
                outcome.ends = Some(ends.clone());
                self.narrow(&mut outcome, ends, bad)?;
            }
            None => {
                let worst = rows[0].clone();
                outcome.ends = Some(worst.clone());
                if worst.verdict == Verdict::Inconclusive {
                    outcome.notes.push(Note::EndsNotSettled(worst));
                } else {
                    outcome.notes.push(Note::EndsAlike(worst));
                    outcome.notes.extend(self.cause_outside(&bad, &rows)?);
                }
            }
        }
        for note in notes {
            use judge::note::Note::{UnusedPattern, UnusedRule};
            if matches!(note, UnusedRule { .. } | UnusedPattern { .. }) {
                outcome.notes.push(Note::UnusedSetting(note));
            }
        }
        Ok(outcome)
    }

    fn cause_outside(&self, bad: &Commit, rows: &[Row]) -> Result<Option<Note>> {
        let Some(history) = self.options.history else { return Ok(None) };
        let commits =
            self.repository.suspects(bad, std::slice::from_ref(&self.good_end.commit), &[])?;
        let causes = recorded_causes(history, &commits, rows, self.options.direction, &self.gate)?;
        Ok(causes.map(|causes| Note::CauseOutside { causes }))
    }

    /// Builds a commit and measures it against the good end.
    fn measure(
        &mut self,
        commit: &Commit,
        gate: &Gate,
        is_settled: impl Fn(&[Row]) -> bool,
    ) -> Result<Measured, Stop> {
        let Bisection { pairing, build, command, .. } = *self.options;
        let worktree = pairing.check_out(self.repository, commit, build)?;
        pairing.build(Side::New, &worktree, build, Some(self.good_end), self.signals)?;
        let contenders = [self.good_end, &worktree]
            .map(|worktree| Contender { words: command, worktree: Some(worktree) });
        pairing.measure(contenders, gate, self.signals, is_settled)
    }

    /// A gate for the followed metric alone. `limit` lies between the two ends.
    fn gate_of_steps(&self, ends: &Row, limit: Option<f64>) -> Gate {
        let mut gate = self.gate.clone();
        gate.only = vec![ends.metric.clone()];
        gate.ignore.clear();
        for rule in &mut gate.rules {
            rule.ignore = None;
        }
        keep_only_test(&mut gate, &ends.name);
        let absolute = if limit.is_some() {
            Some(f64::MIN_POSITIVE)
        } else {
            // A change from 0 is no share of anything.
            ends.base.zip(ends.new).map(|(base, new)| SHARE_OF_BAD * (new - base).abs())
        };
        gate.rules.push(Rule { limit, absolute, ..Rule::default() });
        gate
    }

    /// Judges one commit by the metric that is followed.
    fn step(&mut self, commit: Commit, ends: &Row) -> Result<Step, Stop> {
        let limit = ends.change.map(|change| share_of(change, SHARE_OF_BAD).abs());
        let wanted = verdict_of(self.options.direction);
        let is_followed =
            |row: &Row| row.name == ends.name && row.rank == ends.rank && row.metric == ends.metric;
        let is_decided = |row: &Row| {
            row.more_rounds.is_none() || !matches!(finding(row, limit, wanted), Finding::Skipped(_))
        };
        let is_settled =
            |rows: &[Row]| rows.iter().find(|row| is_followed(row)).is_none_or(is_decided);
        let measured = match self.measure(&commit, &self.gate_of_steps(ends, limit), is_settled) {
            Err(Stop::Failed(failure)) if failure.side() == Side::New => {
                return Ok(Step::skipped(commit, Skip::Failed(failure)));
            }
            measured => measured?,
        };
        let Some(row) = measured.rows.into_iter().find(is_followed) else {
            return Ok(Step::skipped(commit, Skip::LacksMetric(ends.metric.clone())));
        };
        let finding = finding(&row, limit, wanted);
        Ok(Step { commit, finding, row: Some(row), run_id: Some(measured.run_id) })
    }

    fn narrow(&mut self, outcome: &mut Outcome, ends: &Row, mut bad: Commit) -> Result<(), Stop> {
        let report = self.options.report;
        let mut good = vec![self.good_end.commit.clone()];
        let mut skips = 0;
        let suspects = loop {
            let suspects = self.repository.suspects(&bad, &good, self.options.paths)?;
            let is_untried = |id: &&String| outcome.steps.iter().all(|step| step.commit.id != **id);
            let untried: Vec<&String> = suspects.iter().filter(is_untried).collect();
            // Commits that do not build come in stretches, so each skip doubles the step away from them.
            let Some(next) = untried.get((1 << skips.min(20)) - 1).or(untried.last()) else {
                break suspects;
            };
            report(Event::Narrowed {
                suspects: suspects.len(),
                good: &good[good.len() - 1],
                bad: &bad,
            });
            let step = self.step(self.repository.commit(next)?, ends)?;
            report(Event::Stepped(&step));
            skips = if matches!(step.finding, Finding::Skipped(_)) { skips + 1 } else { 0 };
            match step.finding {
                Finding::Good => good.push(step.commit.clone()),
                Finding::Bad => bad = step.commit.clone(),
                Finding::Skipped(_) => {}
            }
            outcome.steps.push(step);
        };
        outcome.candidates = self.repository.in_order(&suspects, &bad, &good[0])?;
        if let Some(whole) = ends.change {
            outcome.note_other_causes(&bad, &good[good.len() - 1], whole);
        }
        if suspects.is_empty() {
            outcome.notes.push(Note::NotInPaths);
        }
        if let [first_bad] = &outcome.candidates[..] {
            let bad = first_bad.clone();
            let count = self.repository.suspects(&bad, &good, &[])?.len().saturating_sub(1);
            if count > 0 {
                outcome.notes.push(Note::UnmeasuredBefore { count });
            }
            if self.options.pairing.profiling.is_some() {
                match self.explain(outcome, &bad) {
                    Err(Stop::Failed(_)) => {
                        let cause =
                            "the first bad commit or its parent did not build again".to_owned();
                        (self.options.pairing.report)(paired::Event::Warning(
                            Warning::NotProfiled { cause },
                        ));
                    }
                    explained => outcome.explanation = explained?,
                }
            }
            outcome.first_bad = Some(bad);
        }
        Ok(())
    }

    /// Profiles the first bad commit against its first parent.
    fn explain(&mut self, outcome: &Outcome, bad: &Commit) -> Result<Option<Explanation>, Stop> {
        let Bisection { pairing, build, command, .. } = *self.options;
        let parent = self.repository.commit(&format!("{}^", bad.id))?;
        let step_at = |commit: &Commit| outcome.steps.iter().find(|step| step.commit == *commit);
        let Some(Step { row: Some(row), run_id: Some(run_id), .. }) = step_at(bad) else {
            return Ok(None);
        };
        // Each step was measured against the good end.
        let parent_change = step_at(&parent).and_then(Step::change).unwrap_or(0.0);
        let mut row = row.clone();
        row.base = row.base.map(|base| base + parent_change * base.abs());

        let mut built = Vec::new();
        for (side, commit) in [(Side::Base, &parent), (Side::New, bad)] {
            if *commit != self.good_end.commit {
                let worktree = pairing.check_out(self.repository, commit, build)?;
                pairing.build(side, &worktree, build, Some(self.good_end), self.signals)?;
                built.push(worktree);
            }
        }
        let contenders = [&parent, bad].map(|commit| {
            let worktree = built.iter().find(|worktree| worktree.commit == *commit);
            Contender { words: command, worktree: worktree.or(Some(self.good_end)) }
        });
        pairing.explain(contenders, run_id, &[row], self.signals)
    }
}
