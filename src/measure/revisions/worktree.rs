//! One commit, checked out away from the user's checkout.

use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::git::{Commit, Repository, git};
use crate::measure::Warning;
use crate::measure::command::Place;
use crate::measure::temporary::temporary_folder;
use crate::sensors::host::GIT_VARIABLES;
use crate::support::Result;

/// It is removed when it is dropped.
pub(crate) struct Worktree<'a> {
    pub(crate) repository: &'a Repository,
    pub(crate) commit: Commit,
    /// All have names of one length, since the length of a path can move a program's times.
    folder: TempDir,
    /// Is told if the worktree cannot be removed.
    warn: Box<dyn Fn(Warning) + 'a>,
}

impl<'a> Worktree<'a> {
    pub(crate) fn add(
        repository: &'a Repository,
        commit: &Commit,
        warn: impl Fn(Warning) + 'a,
    ) -> Result<Self> {
        let folder = temporary_folder()?;
        let worktree = Self { repository, commit: commit.clone(), folder, warn: Box::new(warn) };
        git(&[&"worktree", &"add", &"--detach", &worktree.root(), &commit.id])?;
        Ok(worktree)
    }

    fn root(&self) -> PathBuf {
        self.folder.path().join("tree")
    }

    /// The user's working directory, within this worktree.
    pub(crate) fn directory(&self) -> PathBuf {
        self.root().join(&self.repository.prefix)
    }

    pub(crate) fn place(&self) -> Place {
        let mut variables = Vec::from(GIT_VARIABLES.map(|name| (name, None)));
        // With one target directory for both sides, the second build would replace the first.
        if std::env::var_os("CARGO_TARGET_DIR").is_some_and(|path| Path::new(&path).is_absolute()) {
            variables.push(("CARGO_TARGET_DIR", Some(self.root().join("target").into())));
        }
        Place { directory: Some(self.directory()), variables, lacks_input: true }
    }
}

impl Drop for Worktree<'_> {
    fn drop(&mut self) {
        let path = self.root();
        if path.exists()
            && let Err(error) = git(&[&"worktree", &"remove", &"--force", &"--force", &path])
        {
            (self.warn)(Warning::WorktreeNotRemoved { path, cause: error.to_string() });
        }
    }
}
