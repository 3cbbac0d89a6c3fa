//! Settles the difference between two commands, or between two revisions.

use std::ffi::{OsStr, OsString};

use super::contender::Contender;
use super::event::Event;
use super::pairing::Pairing;
use super::rounds::Measured;
use super::stop::Stop;
use crate::judge::compare::{Gate, Row};
use crate::measure::Warning;
use crate::measure::command::Signals;
use crate::measure::revisions::{Changes, Commit, Repository, Worktree};
use crate::model::Side;
use crate::support::Error;

pub(crate) struct Revisions<'a> {
    pub(crate) base: &'a str,
    /// If it is not given, `HEAD` with the checkout's uncommitted changes.
    pub(crate) new: Option<&'a str>,
    /// A shell command that builds each worktree.
    pub(crate) build: Option<&'a OsStr>,
}

impl Pairing<'_> {
    /// Runs the base's and the new side's command in the working directory.
    pub(crate) fn compare_commands(
        &self,
        commands: [&[OsString]; 2],
        gate: &Gate,
        signals: &mut Signals,
    ) -> Result<Measured, Stop> {
        if self.job.logs.iter().any(|log| log.whole) {
            self.warn(Warning::SharedWholeLog);
        }
        let contenders = commands.map(|words| Contender { words, worktree: None });
        self.settle_all(contenders, gate, signals)
    }

    /// Runs each side's command in a worktree of its revision.
    pub(crate) fn compare_revisions(
        &self,
        commands: [&[OsString]; 2],
        revisions: &Revisions,
        gate: &Gate,
        signals: &mut Signals,
    ) -> Result<Measured, Stop> {
        let repository = Repository::here()?;
        let [base, new] =
            self.check_out_sides(&repository, revisions, commands[0] == commands[1])?;
        self.build(Side::Base, &base, revisions.build, signals)?;
        self.build(Side::New, &new, revisions.build, signals)?;
        let contenders = [
            Contender { words: commands[0], worktree: Some(&base) },
            Contender { words: commands[1], worktree: Some(&new) },
        ];
        self.settle_all(contenders, gate, signals)
    }

    fn check_out_sides<'a>(
        &'a self,
        repository: &'a Repository,
        revisions: &Revisions,
        has_one_command: bool,
    ) -> Result<[Worktree<'a>; 2], Stop> {
        let base = repository.commit(revisions.base)?;
        let new = repository.commit(revisions.new.unwrap_or("HEAD"))?;
        let mut changes = Changes::default();
        if repository.commit("HEAD").is_ok_and(|head| head == new) {
            changes = Changes::of(repository, &self.output)?;
        }
        if revisions.new.is_some() {
            if changes.has_tracked {
                self.warn(Warning::UncommittedChangesLeftOut);
            }
            changes = Changes::default();
        }
        (self.report)(Event::RevisionsFound {
            base: &base,
            new: &new,
            changed_files: changes.count(),
        });

        // Untracked files alone are more likely leftovers than the change that is to be measured.
        let has_the_same_code = if changes.has_tracked {
            repository.checkout_equals(&base)?
        } else {
            repository.have_the_same_files(&base, &new)?
        };
        if has_the_same_code && has_one_command {
            return Err(refusal_of_same_code(&base).into());
        }
        let base = self.check_out(repository, &base)?;
        let mut new = self.check_out(repository, &new)?;
        new.apply(&changes)?;
        Ok([base, new])
    }

    fn settle_all(
        &self,
        contenders: [Contender; 2],
        gate: &Gate,
        signals: &mut Signals,
    ) -> Result<Measured, Stop> {
        let is_settled = |rows: &[Row]| rows.iter().all(|row| row.more_rounds.is_none());
        let measured = self.measure(contenders, gate, signals, is_settled);
        if matches!(measured, Err(Stop::Interrupted(_))) {
            (self.report)(Event::RoundsInterrupted);
        }
        let mut measured = measured?;
        measured.explanation =
            self.explain(contenders, &measured.run_id, &measured.rows, signals)?;
        Ok(measured)
    }
}

fn refusal_of_same_code(base: &Commit) -> Error {
    let message = format!(
        "the new side has the same tracked files and command as the base, {base}, so there is \
         nothing to judge; give another revision, or `git add` the files that are new"
    );
    Error::refusal("same_code", message)
}
