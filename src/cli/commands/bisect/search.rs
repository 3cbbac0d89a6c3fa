//! Measures commits against the good end until the first bad one is left.

use super::Arguments;
use super::outcome::{Finding, Outcome, Step, describe, share_of};
use crate::cli::console::counted;
use crate::cli::paired::{Commit, Contender, Repository, Stop, Worktree, foremost};
use crate::cli::process::Signals;
use crate::judge::compare::{Gate, Row, Rule, Verdict};
use crate::model::{Better, Side};
use crate::support::{Error, Result};

/// A commit is bad if it has this share of the change between the ends. It is below a half, so that
/// the first of two equal steps is found.
const SHARE_OF_BAD: f64 = 0.4;

struct Search<'a> {
    arguments: &'a Arguments,
    repository: &'a Repository,
    good_end: &'a Worktree<'a>,
    signals: Signals,
}

pub(super) fn bisect(arguments: &Arguments) -> Result<Outcome, Stop> {
    let Arguments { pairing, build, test, .. } = arguments;
    let (mut gate, repository) = (pairing.limits.gate()?, Repository::here()?);
    gate.ignores_bounds = true;
    let (good, bad) = (repository.commit(&arguments.good)?, repository.commit(&arguments.bad)?);
    if good == bad || !repository.is_ancestor(&good, &bad) {
        let advice = "give the older commit as --good, or their `git merge-base`";
        return Err(Error::Usage(format!("{good} does not come before {bad}; {advice}")).into());
    }
    test.iter().for_each(|pattern| keep_only_test(&mut gate, pattern));
    let mut signals = pairing.begin(&arguments.command, &gate, false)?;
    let good_end =
        pairing.build(&repository, (Side::Base, &good), build.as_deref(), &mut signals)?;
    let mut search = Search { arguments, repository: &repository, good_end: &good_end, signals };

    let mut outcome = Outcome::default();
    let is_clear =
        |rows: &[Row]| contending(rows).is_none_or(|row| row.verdict == Verdict::Regressed);
    let (rows, run_id) = search.measure(&bad, &gate, is_clear)?;
    let Some(ends) = followed(&rows) else {
        outcome.notes.push(why_not(&rows));
        return Ok(Outcome { ends: rows.into_iter().next(), ..outcome });
    };
    pairing.tell(&format!("The ends differ: {}", describe(ends)));
    let others = rows.iter().filter(|row| row.verdict == Verdict::Regressed).count() as u64 - 1;
    outcome.notes.extend((others > 0).then(|| {
        format!(
            "{} regressed as well; --only and --test choose which is followed.",
            counted(others, "other metric")
        )
    }));
    outcome.notes.extend(contending(&rows).filter(|row| row.more_rounds.is_some()).map(|open| {
        format!(
            "{} is followed, since the ends do not clearly differ otherwise: {}.",
            ends.metric,
            describe(open)
        )
    }));
    outcome.steps.push(Step::measured(bad.clone(), Finding::Bad, ends, run_id));
    outcome.ends = Some(ends.clone());
    search.narrow(&mut outcome, &gate, ends, bad)?;
    Ok(outcome)
}

fn keep_only_test(gate: &mut Gate, pattern: &str) {
    let ignore = |test: Option<&str>| Rule {
        test: test.map(str::to_owned),
        ignore: Some(test.is_none()),
        ..Rule::default()
    };
    gate.rules.splice(..0, [ignore(None), ignore(Some(pattern))]);
}

fn followed(rows: &[Row]) -> Option<&Row> {
    foremost(rows.iter().filter(|row| row.verdict == Verdict::Regressed))
}

/// The row that would be followed if all that is still open turned out to be a regression.
fn contending(rows: &[Row]) -> Option<&Row> {
    foremost(
        rows.iter().filter(|row| row.verdict == Verdict::Regressed || row.more_rounds.is_some()),
    )
}

fn why_not(rows: &[Row]) -> String {
    match rows.iter().find(|row| row.verdict == Verdict::Inconclusive) {
        Some(row) => {
            format!("The ends do not clearly differ: {}; {}.", describe(row), row.notes.join("; "))
        }
        None => format!(
            "The bad end is not worse than the good one by the limit: {}.",
            describe(&rows[0])
        ),
    }
}

impl Search<'_> {
    /// Builds a commit and measures it against the good end. Returns the rows and the run's id.
    fn measure(
        &mut self,
        commit: &Commit,
        gate: &Gate,
        is_settled: impl Fn(&[Row]) -> bool,
    ) -> Result<(Vec<Row>, String), Stop> {
        let Arguments { pairing, build, command, .. } = self.arguments;
        let worktree = pairing.build(
            self.repository,
            (Side::New, commit),
            build.as_deref(),
            &mut self.signals,
        )?;
        let contenders = [self.good_end, &worktree]
            .map(|worktree| Contender { words: command, worktree: Some(worktree) });
        let measured = pairing.measure(contenders, gate, &mut self.signals, is_settled)?;
        Ok((measured.rows, measured.run_id))
    }

    /// Judges one commit by the metric that is followed, with a limit between the two ends.
    fn step(&mut self, commit: Commit, gate: &Gate, ends: &Row) -> Result<Step, Stop> {
        let (mut gate, limit) =
            (gate.clone(), ends.change.map(|change| share_of(change, SHARE_OF_BAD).abs()));
        (gate.only, gate.ignore) = (vec![ends.metric.clone()], Vec::new());
        gate.rules.iter_mut().for_each(|rule| rule.ignore = None);
        keep_only_test(&mut gate, &ends.name);
        // A change from 0 is no share of anything.
        let difference =
            ends.base.zip(ends.new).map(|(base, new)| SHARE_OF_BAD * (new - base).abs());
        let absolute = limit.map(|_| f64::MIN_POSITIVE).or(difference);
        gate.rules.push(Rule { limit, absolute, ..Rule::default() });
        let find = |rows: &[Row]| {
            rows.iter().position(|row| {
                (&row.name, row.rank, &row.metric) == (&ends.name, ends.rank, &ends.metric)
            })
        };
        let finding = |row: &Row| {
            let worst = row
                .interval
                .map(|(low, high)| if row.better == Better::Lower { high } else { -low });
            match row.verdict {
                Verdict::Regressed => Finding::Bad,
                Verdict::Unchanged | Verdict::Improved => Finding::Good,
                _ if worst.zip(limit).is_some_and(|(worst, limit)| worst < limit) => Finding::Good,
                _ => Finding::Skipped,
            }
        };
        let is_settled = |rows: &[Row]| {
            find(rows).is_none_or(|at| {
                rows[at].more_rounds.is_none() || finding(&rows[at]) != Finding::Skipped
            })
        };
        match self.measure(&commit, &gate, is_settled) {
            Ok((rows, run_id)) => Ok(match find(&rows) {
                Some(at) => Step::measured(commit, finding(&rows[at]), &rows[at], run_id),
                None => Step::skipped(commit, format!("it has no {}", ends.metric)),
            }),
            Err(Stop::Failed(Side::New, reason)) => Ok(Step::skipped(commit, reason)),
            Err(stop) => Err(stop),
        }
    }

    fn narrow(
        &mut self,
        outcome: &mut Outcome,
        gate: &Gate,
        ends: &Row,
        mut bad: Commit,
    ) -> Result<(), Stop> {
        let (pairing, mut good, mut skips) =
            (&self.arguments.pairing, vec![self.good_end.commit.clone()], 0);
        let suspects = loop {
            let suspects = self.repository.suspects(&bad, &good)?;
            let is_untried = |id: &&String| outcome.steps.iter().all(|step| step.commit.id != **id);
            let untried = Vec::from_iter(suspects.iter().filter(is_untried));
            // Commits that do not build come in stretches, so each skip doubles the step away from them.
            let Some(next) = untried.get((1 << skips.min(20)) - 1).or(untried.last()) else {
                break suspects;
            };
            let (count, last) = (counted(suspects.len() as u64, "commit"), &good[good.len() - 1]);
            pairing.tell(&format!(
                "{count} left, with --good {} --bad {}",
                last.short(),
                bad.short()
            ));
            let step = self.step(self.repository.commit(next)?, gate, ends)?;
            pairing.tell(&step.line());
            skips = if step.verdict == Finding::Skipped { skips + 1 } else { 0 };
            match step.verdict {
                Finding::Good => good.push(step.commit.clone()),
                Finding::Bad => bad = step.commit.clone(),
                Finding::Skipped => {}
            }
            outcome.steps.push(step);
        };
        outcome.candidates = self.repository.in_order(&suspects, &bad, &good[0])?;
        outcome.first_bad = (suspects.len() == 1).then(|| bad.id.clone());
        outcome.notes.extend(outcome.other_causes(&bad, &good[good.len() - 1], ends));
        Ok(())
    }
}
