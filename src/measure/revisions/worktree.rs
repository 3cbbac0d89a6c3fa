//! One commit, checked out away from the user's checkout.

use std::env;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use xxhash_rust::xxh3::xxh3_64;

use super::changes::Changes;
use super::git::{Commit, Repository, git, git_in};
use super::paths::resolved;
use crate::measure::Warning;
use crate::measure::command::Place;
use crate::measure::temporary::temporary_folder;
use crate::sensors::host::{GIT_VARIABLES, is_site};
use crate::support::{IoContext, Result, if_present};

/// Lists of folders in which programs and libraries are looked for.
const SEARCH_PATHS: [&str; 2] = ["PATH", "LD_LIBRARY_PATH"];

/// Beside a kept tree, it says that the build has passed.
const BUILT: &str = "built";
/// The length of the name of a folder among the kept ones.
const NAME_LENGTH: usize = 21;

enum Folder {
    Temporary(TempDir),
    /// The lock keeps another command from building there meanwhile.
    Kept(PathBuf, File),
}

/// Unless it is kept, it is removed when it is dropped.
pub(crate) struct Worktree<'a> {
    pub(crate) repository: &'a Repository,
    pub(crate) commit: Commit,
    /// Whether it also has uncommitted changes of the checkout.
    pub(crate) is_dirty: bool,
    /// All have names of one length, since the length of a path can move a program's times.
    folder: Folder,
    /// Is told if the worktree cannot be removed.
    warn: Box<dyn Fn(Warning) + 'a>,
}

impl<'a> Worktree<'a> {
    /// Beside kept worktrees, a temporary one is in their folder `parent` too.
    pub(crate) fn add(
        repository: &'a Repository,
        commit: &Commit,
        parent: Option<&Path>,
        warn: impl Fn(Warning) + 'a,
    ) -> Result<Self> {
        let folder = match parent {
            Some(parent) => {
                let parent = folder_of_kept(parent)?;
                let made = tempfile::Builder::new()
                    .prefix("t")
                    .rand_bytes(NAME_LENGTH - 1)
                    .tempdir_in(&parent);
                made.cannot("write in", &parent)?
            }
            None => temporary_folder()?,
        };
        let worktree = Self::new(repository, commit, Folder::Temporary(folder), warn);
        git(&[&"worktree", &"add", &"--detach", &worktree.root(), &commit.id])?;
        Ok(worktree)
    }

    /// The worktree within `parent` that this commit has for this build, as an earlier command left it.
    pub(crate) fn kept(
        repository: &'a Repository,
        commit: &Commit,
        parent: &Path,
        build: Option<&OsStr>,
    ) -> Result<Self> {
        let recipe = xxh3_64(format!("{build:?} {:?}", repository.prefix).as_bytes()) as u32;
        let folder = folder_of_kept(parent)?.join(format!("{:.12}-{recipe:08x}", commit.id));
        fs::create_dir_all(&folder).cannot("write in", &folder)?;
        let lock = File::open(&folder).cannot("open", &folder)?;
        if !folder.join(BUILT).exists() {
            lock.lock().cannot("lock", &folder)?;
        }
        let worktree = Self::new(repository, commit, Folder::Kept(folder, lock), |_| {});
        if !worktree.is_built() {
            let root = worktree.root();
            if_present(fs::remove_dir_all(&root)).cannot("remove", &root)?;
            git(&[&"worktree", &"add", &"--force", &"--detach", &root, &commit.id])?;
        }
        Ok(worktree)
    }

    fn new(
        repository: &'a Repository,
        commit: &Commit,
        folder: Folder,
        warn: impl Fn(Warning) + 'a,
    ) -> Self {
        Self { repository, commit: commit.clone(), is_dirty: false, folder, warn: Box::new(warn) }
    }

    pub(crate) fn is_built(&self) -> bool {
        matches!(&self.folder, Folder::Kept(folder, _) if folder.join(BUILT).exists())
    }

    pub(crate) fn mark_as_built(&self) -> Result<()> {
        let Folder::Kept(folder, lock) = &self.folder else { return Ok(()) };
        fs::write(folder.join(BUILT), "").and_then(|()| lock.unlock()).cannot("write in", folder)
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
        let folder = match &self.folder {
            Folder::Temporary(folder) => folder.path(),
            Folder::Kept(folder, _) => folder,
        };
        resolved(folder).join("tree")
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

/// Makes it if need be, so that git ignores it, and returns its absolute path.
fn folder_of_kept(folder: &Path) -> Result<PathBuf> {
    if !folder.exists() {
        fs::create_dir_all(folder).cannot("write in", folder)?;
        fs::write(folder.join(".gitignore"), "*\n").cannot("write in", folder)?;
    }
    folder.canonicalize().cannot("open", folder)
}

fn entries_of(variable: &str) -> Vec<PathBuf> {
    let list = env::var_os(variable).filter(|list| !list.is_empty());
    list.map(|list| env::split_paths(&list).collect()).unwrap_or_default()
}

impl Drop for Worktree<'_> {
    fn drop(&mut self) {
        let path = self.root();
        if matches!(self.folder, Folder::Temporary(_))
            && path.exists()
            && let Err(error) = git(&[&"worktree", &"remove", &"--force", &"--force", &path])
        {
            (self.warn)(Warning::WorktreeNotRemoved { path, cause: error.to_string() });
        }
    }
}
