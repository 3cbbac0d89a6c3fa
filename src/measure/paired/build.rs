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
    /// `script` is the build that it is for.
    pub(crate) fn check_out<'a>(
        &'a self,
        repository: &'a Repository,
        commit: &Commit,
        script: Option<&OsStr>,
    ) -> Result<Worktree<'a>> {
        let Some(parent) = &self.kept_builds else {
            return self.check_out_for_now(repository, commit);
        };
        self.make_output()?;
        Worktree::kept(repository, commit, parent, script)
    }

    /// For a worktree that is not to be kept, such as one that gets uncommitted changes.
    pub(super) fn check_out_for_now<'a>(
        &'a self,
        repository: &'a Repository,
        commit: &Commit,
    ) -> Result<Worktree<'a>> {
        self.make_output()?;
        Worktree::add(repository, commit, self.kept_builds.as_deref(), |warning| self.warn(warning))
    }

    fn make_output(&self) -> Result<()> {
        let output = &self.output;
        if !output.exists() {
            // Results do not make the user's checkout dirty.
            fs::create_dir_all(output).cannot("write in", output)?;
            fs::write(output.join(".gitignore"), "*\n").cannot("write in", output)?;
        }
        Ok(())
    }

    /// Makes a worktree ready to be measured. The output of `script` goes into the run directory.
    /// `earlier` has been built, and may lend its dependencies.
    pub(crate) fn build(
        &self,
        side: Side,
        worktree: &Worktree,
        script: Option<&OsStr>,
        earlier: Option<&Worktree>,
        signals: &mut Signals,
    ) -> Result<(), Stop> {
        let commit = worktree.commit.clone();
        if !worktree.directory().is_dir() {
            let folder = worktree.repository.prefix.clone();
            return Err(Failure::NoFolder { side, commit, folder }.into());
        }
        if worktree.is_built() {
            return Ok(());
        }
        if let Some(earlier) = earlier {
            worktree.borrow_dependencies(earlier);
        }
        let Some(script) = script else { return Ok(worktree.mark_as_built()?) };

        (self.report)(Event::Building(&commit));
        let suffix = if worktree.is_dirty { "-dirty" } else { "" };
        let path = self.output.join("builds").join(format!("{}{suffix}.log", commit.short()));
        if_present(fs::remove_file(&path)).cannot("replace", &path)?;
        let log = LogOpener::new(path.clone(), String::new());
        let build = Invocation::shell(script, &worktree.place());
        let ended = log.describe(build.run_into_log(log.open()?, signals))?;
        log.end()?;
        match ended.outcome {
            Outcome::Passed => Ok(worktree.mark_as_built()?),
            Outcome::Interrupted => Err(Stop::interrupted(&ended)),
            _ => Err(Failure::Build { side, commit, reason: ended.reason, log: path }.into()),
        }
    }
}
