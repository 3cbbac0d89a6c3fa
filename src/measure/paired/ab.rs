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
use crate::measure::revisions::{Repository, Worktree};
use crate::model::Side;

pub(crate) struct Revisions<'a> {
    pub(crate) base: &'a str,
    /// `HEAD` if it is not given.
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
        (self.report)(Event::RevisionsFound { base: &base, new: &new });
        if base == new && has_one_command {
            self.warn(Warning::SameCommit);
        }
        let is_at_head = repository.commit("HEAD").is_ok_and(|head| head == new);
        if is_at_head && repository.has_uncommitted_changes() {
            self.warn(Warning::UncommittedChangesLeftOut);
        }
        Ok([self.check_out(repository, &base)?, self.check_out(repository, &new)?])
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
        measured
    }
}
