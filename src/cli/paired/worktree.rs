//! One commit, checked out and built away from the user's checkout.

use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use super::git::{Commit, Repository, git};
use super::{Pairing, Stop, temporary_folder};
use crate::cli::console;
use crate::cli::process::{Invocation, Place, Signals};
use crate::model::{Outcome, Side};
use crate::run_dir::LogOpener;
use crate::sensors::host::GIT_VARIABLES;
use crate::support::{IoContext, Result, if_present};

/// It is removed when it is dropped.
pub(crate) struct Worktree<'a> {
    repository: &'a Repository,
    pub(crate) commit: Commit,
    /// All have names of one length, since the length of a path can move a program's times.
    folder: TempDir,
}

impl Worktree<'_> {
    fn root(&self) -> PathBuf {
        self.folder.path().join("tree")
    }

    /// The user's working directory, within this worktree.
    pub(super) fn place(&self) -> Place {
        let is_shared = std::env::var_os("CARGO_TARGET_DIR")
            .is_some_and(|path| std::path::Path::new(&path).is_absolute());
        let mut variables = Vec::from(GIT_VARIABLES.map(|name| (name, None)));
        // With one target directory for both sides, the second build would replace the first.
        variables.extend(
            is_shared.then(|| ("CARGO_TARGET_DIR", Some(self.root().join("target").into()))),
        );
        Place {
            directory: Some(self.root().join(&self.repository.prefix)),
            variables,
            lacks_input: true,
        }
    }
}

impl Drop for Worktree<'_> {
    fn drop(&mut self) {
        let root = self.root();
        if root.exists()
            && let Err(error) = git(&[&"worktree", &"remove", &"--force", &"--force", &root])
        {
            console::warn([format!(
                "{error}; remove {} and run `git worktree prune`",
                root.display()
            )]);
        }
    }
}

impl Pairing {
    /// Checks a commit out and builds it, with the build's output in the run directory.
    pub(crate) fn build<'a>(
        &self,
        repository: &'a Repository,
        (side, commit): (Side, &Commit),
        script: Option<&OsStr>,
        signals: &mut Signals,
    ) -> Result<Worktree<'a>, Stop> {
        let output = &self.files.output;
        if !output.exists() {
            // Results do not make the user's checkout dirty.
            let ignored = fs::create_dir_all(output)
                .and_then(|()| fs::write(output.join(".gitignore"), "*\n"));
            ignored.cannot("write in", output)?;
        }
        let worktree = Worktree { repository, commit: commit.clone(), folder: temporary_folder()? };
        git(&[&"worktree", &"add", &"--detach", &worktree.root(), &commit.id])?;
        let place = worktree.place();
        if !place.directory.as_ref().is_some_and(|directory| directory.is_dir()) {
            let folder = repository.prefix.display();
            return Err(Stop::Failed(
                side,
                format!("{commit} has no folder {folder}; run from the top of the checkout"),
            ));
        }
        let Some(script) = script else { return Ok(worktree) };

        self.tell(&format!("Building {commit}"));
        let path = output.join("builds").join(format!("{}.log", commit.short()));
        if_present(fs::remove_file(&path)).cannot("replace", &path)?;
        let log = LogOpener::new(path.clone(), String::new());
        let ended =
            log.describe(Invocation::shell(script, &place).run_into_log(log.open()?, signals))?;
        log.end()?;
        match ended.outcome {
            Outcome::Passed => Ok(worktree),
            Outcome::Interrupted => Err(Stop::interrupted(&ended)),
            _ => Err(Stop::Failed(
                side,
                format!(
                    "the build of {commit} failed: {}; its output is in {}",
                    ended.reason,
                    path.display()
                ),
            )),
        }
    }
}
