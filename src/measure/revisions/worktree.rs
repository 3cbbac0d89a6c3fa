//! One commit, checked out away from the user's checkout.

use std::env;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::changes::Changes;
use super::git::{Commit, Repository, git, git_in};
use super::paths::resolved;
use crate::measure::Warning;
use crate::measure::command::Place;
use crate::measure::temporary::temporary_folder;
use crate::sensors::host::{GIT_VARIABLES, is_site};
use crate::support::Result;

/// Lists of folders in which programs and libraries are looked for.
const SEARCH_PATHS: [&str; 2] = ["PATH", "LD_LIBRARY_PATH"];

/// It is removed when it is dropped.
pub(crate) struct Worktree<'a> {
    pub(crate) repository: &'a Repository,
    pub(crate) commit: Commit,
    /// Whether it also has uncommitted changes of the checkout.
    pub(crate) is_dirty: bool,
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
        let worktree = Self {
            repository,
            commit: commit.clone(),
            is_dirty: false,
            folder,
            warn: Box::new(warn),
        };
        git(&[&"worktree", &"add", &"--detach", &worktree.root(), &commit.id])?;
        Ok(worktree)
    }

    pub(crate) fn apply(&mut self, changes: &Changes) -> Result<()> {
        if changes.count() == 0 {
            return Ok(());
        }
        self.is_dirty = true;
        changes.copy_to(&self.root())?;
        // A build that asks git for the files then finds the new ones too.
        git_in(&self.root(), &[&"add", &"--intent-to-add", &"--all"])
    }

    pub(crate) fn root(&self) -> PathBuf {
        resolved(self.folder.path()).join("tree")
    }

    /// For an absolute path in the user's checkout, the same path in this worktree.
    pub(crate) fn counterpart(&self, path: &Path) -> Option<PathBuf> {
        if !path.is_absolute() {
            return None;
        }
        let path = resolved(path);
        let root = self.root();
        let within = path.strip_prefix(self.repository.top.as_ref()?).ok()?;
        // With TMPDIR in the checkout, the worktree is there too.
        if path.starts_with(&root) { None } else { Some(root.join(within)) }
    }

    /// The entries of `PYTHONPATH`, with this worktree in the place of the checkout.
    pub(crate) fn python_path(&self) -> Vec<PathBuf> {
        let own =
            |entry: PathBuf| self.counterpart(&entry).filter(|_| !is_site(&entry)).unwrap_or(entry);
        entries_of("PYTHONPATH").into_iter().map(own).collect()
    }

    /// The entries of a search path, with this worktree's before each that is in the checkout. Those
    /// stay, since they may hold tools that no build makes, such as an environment's.
    fn search_path(&self, name: &str) -> Vec<PathBuf> {
        let mut entries = Vec::new();
        for entry in entries_of(name) {
            entries.extend(self.counterpart(&entry));
            entries.push(entry);
        }
        entries
    }

    /// The user's working directory, within this worktree.
    pub(crate) fn directory(&self) -> PathBuf {
        self.root().join(&self.repository.prefix)
    }

    pub(crate) fn place(&self) -> Place {
        let mut variables = Vec::from(GIT_VARIABLES.map(|name| (name, None)));
        // With one target directory for both sides, the second build would replace the first.
        if env::var_os("CARGO_TARGET_DIR").is_some_and(|path| Path::new(&path).is_absolute()) {
            variables.push(("CARGO_TARGET_DIR", Some(self.root().join("target").into())));
        }
        let search_paths = SEARCH_PATHS.map(|name| (name, self.search_path(name)));
        for (name, entries) in search_paths.into_iter().chain([("PYTHONPATH", self.python_path())])
        {
            if entries != entries_of(name)
                && let Ok(list) = env::join_paths(entries)
            {
                variables.push((name, Some(list)));
            }
        }
        Place { directory: Some(self.directory()), variables, lacks_input: true }
    }
}

fn entries_of(variable: &str) -> Vec<PathBuf> {
    let list = env::var_os(variable).filter(|list| !list.is_empty());
    list.map(|list| env::split_paths(&list).collect()).unwrap_or_default()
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
