//! The uncommitted changes of the user's checkout, and copying them into a worktree.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::git::{Repository, git_output};
use super::paths::resolved;
use crate::support::{Error, IoContext, Result};

#[derive(Default)]
pub(crate) struct Changes {
    top: PathBuf,
    /// From the top of the checkout, each folder before what is in it.
    paths: Vec<PathBuf>,
    /// Whether git knows any of the files.
    pub(crate) has_tracked: bool,
}

impl Changes {
    /// The files that differ from `HEAD`, and the untracked ones that git does not ignore.
    /// Those in the run directory `output` are results, and no changes.
    pub(crate) fn of(repository: &Repository, output: &Path) -> Result<Self> {
        let Some(top) = repository.top.clone() else { return Ok(Self::default()) };
        let status = git_output(&[
            &"--no-optional-locks",
            &"status",
            &"--porcelain",
            &"-z",
            &"--no-renames",
            &"--untracked-files=all",
            &"--ignore-submodules=untracked",
        ])?;
        let output = resolved(output);
        let mut changes = Self { top, ..Self::default() };
        for entry in status.split(|byte| *byte == 0) {
            let Some((state, path)) = entry.split_at_checked(3) else { continue };
            let path = Path::new(OsStr::from_bytes(path));
            let is_tracked = state != b"?? ";
            let source = changes.top.join(path);
            if is_tracked || !(source.starts_with(&output) || source.join(".git").exists()) {
                changes.paths.push(path.to_owned());
            }
            changes.has_tracked |= is_tracked;
        }
        changes.paths.sort();
        changes.paths.dedup();
        Ok(changes)
    }

    pub(crate) fn count(&self) -> usize {
        self.paths.len()
    }

    /// Makes these paths of a worktree what they are in the checkout.
    pub(super) fn copy_to(&self, root: &Path) -> Result<()> {
        // All go first, since a file may have taken the place of a folder, or the other way round.
        for path in &self.paths {
            remove(&root.join(path))?;
        }
        for path in &self.paths {
            copy(&self.top.join(path), &root.join(path))?;
        }
        Ok(())
    }
}

fn remove(path: &Path) -> Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).cannot("remove", path),
        Ok(_) => fs::remove_file(path).cannot("remove", path),
        Err(_) => Ok(()),
    }
}

fn copy(source: &Path, target: &Path) -> Result<()> {
    // For git, a file is gone if a link has taken the place of its folder.
    let is_behind_link = source.parent().is_some_and(|folder| resolved(folder) != folder);
    let Some(found) = source.symlink_metadata().ok().filter(|_| !is_behind_link) else {
        return Ok(());
    };
    if found.is_dir() && source.join(".git").exists() {
        return Err(Error::refusal(
            "uncommitted_submodule",
            format!(
                "the submodule {} differs from what is committed, and cannot be copied into a \
                 worktree; commit it, or give --new-rev to leave all changes out",
                source.display()
            ),
        ));
    }
    if let Some(folder) = target.parent() {
        fs::create_dir_all(folder).cannot("write in", folder)?;
    }
    if found.is_symlink() {
        let link = fs::read_link(source).cannot("read", source)?;
        std::os::unix::fs::symlink(link, target).cannot("write", target)?;
    } else if found.is_file() {
        fs::copy(source, target).cannot("copy", source)?;
    }
    Ok(())
}
