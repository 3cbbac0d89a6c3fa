//! Checks out and builds the revision of one side.

use std::ffi::OsStr;
use std::fs;

use super::event::Event;
use super::pairing::Pairing;
use super::stop::{Failure, Stop};
use crate::measure::command::{Invocation, Signals};
use crate::measure::revisions::{Commit, Repository, Worktree};
use crate::model::{Outcome, Side};
use crate::run_dir::LogOpener;
use crate::support::{IoContext, Result, if_present};

impl Pairing<'_> {
    pub(crate) fn check_out<'a>(
        &'a self,
        repository: &'a Repository,
        commit: &Commit,
    ) -> Result<Worktree<'a>> {
        let output = &self.output;
        if !output.exists() {
            // Results do not make the user's checkout dirty.
            fs::create_dir_all(output).cannot("write in", output)?;
            fs::write(output.join(".gitignore"), "*\n").cannot("write in", output)?;
        }
        Worktree::add(repository, commit, |warning| self.warn(warning))
    }

    /// Makes a worktree ready to be measured. The output of `script` goes into the run directory.
    pub(crate) fn build(
        &self,
        side: Side,
        worktree: &Worktree,
        script: Option<&OsStr>,
        signals: &mut Signals,
    ) -> Result<(), Stop> {
        let commit = worktree.commit.clone();
        if !worktree.directory().is_dir() {
            let folder = worktree.repository.prefix.clone();
            return Err(Failure::NoFolder { side, commit, folder }.into());
        }
        let Some(script) = script else { return Ok(()) };

        (self.report)(Event::Building(&commit));
        let suffix = if worktree.is_dirty { "-dirty" } else { "" };
        let path = self.output.join("builds").join(format!("{}{suffix}.log", commit.short()));
        if_present(fs::remove_file(&path)).cannot("replace", &path)?;
        let log = LogOpener::new(path.clone(), String::new());
        let build = Invocation::shell(script, &worktree.place());
        let ended = log.describe(build.run_into_log(log.open()?, signals))?;
        log.end()?;
        match ended.outcome {
            Outcome::Passed => Ok(()),
            Outcome::Interrupted => Err(Stop::interrupted(&ended)),
            _ => Err(Failure::Build { side, commit, reason: ended.reason, log: path }.into()),
        }
    }
}
