//! Replaces some of the store's files by others, so that no reader sees a row twice or misses one.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use walkdir::WalkDir;
use xxhash_rust::xxh3::xxh3_64;

use super::{JOINED, Store, VALUES};
use crate::support::{IoContext, Result, if_present, sync_folder};

const WORKING_FOLDER: &str = ".perfscribe-compact";

/// While it lasts, no other process removes a file. Others may add.
pub(super) struct Exchange<'a> {
    store: &'a Store,
    /// Where the new files wait.
    staged: PathBuf,
    _only_one: Option<File>,
}

/// The name of a file that holds several runs.
pub(super) fn joined_file(bytes: &[u8]) -> PathBuf {
    Path::new(JOINED).join(format!("{:016x}.parquet", xxh3_64(bytes)))
}

impl Store {
    /// Also removes what killed writers have left.
    pub(super) fn begin_exchange(&self) -> Result<Exchange<'_>> {
        let working = self.root.join(WORKING_FOLDER);
        fs::create_dir_all(&working).cannot("create", &working)?;
        let only_one = File::open(&working).ok().filter(|folder| folder.lock().is_ok());
        if only_one.is_some() {
            self.remove_leftovers()?;
        }
        let staged = working.join(VALUES);
        if_present(fs::remove_dir_all(&staged)).cannot("remove", &staged)?;
        Ok(Exchange { store: self, staged, _only_one: only_one })
    }
}

impl Exchange<'_> {
    /// `name` is the file's path below `values/`.
    pub(super) fn stage(&self, name: &Path, bytes: &[u8]) -> Result<()> {
        self.store.write(&self.staged.join(name), bytes)
    }

    /// Puts the staged files with these names in the place of the old ones.
    pub(super) fn end(self, old: &HashSet<PathBuf>, new: &[PathBuf]) -> Result<()> {
        if !new.is_empty() {
            self.replace(old, new).cannot("replace the files of", &self.store.values())?;
        }
        // The working folder itself stays, since another process may be waiting for its lock.
        if_present(fs::remove_dir_all(&self.staged)).cannot("remove", &self.staged).map(drop)
    }

    fn replace(&self, old: &HashSet<PathBuf>, new: &[PathBuf]) -> io::Result<()> {
        let values = self.store.values();
        let held = self.store.lock();
        if held.is_some() && !values.is_symlink() && self.exchange_folders(old).is_ok() {
            sync_folder(&self.store.root);
            return Ok(());
        }
        // NFS cannot exchange. There the new files come first, and for a moment rows are in two.
        for name in new {
            let target = values.join(name);
            let folder = target.parent().unwrap_or(&values);
            fs::create_dir_all(folder)?;
            fs::rename(self.staged.join(name), &target)?;
            sync_folder(folder);
        }
        old.iter()
            .filter(|path| !new.iter().any(|name| path.ends_with(name)))
            .try_for_each(fs::remove_file)
    }

    /// Exchanges the whole folder in one step, for one with the new files and links to those that stay.
    fn exchange_folders(&self, old: &HashSet<PathBuf>) -> io::Result<()> {
        let (values, staged) = (self.store.values(), &self.staged);
        for entry in WalkDir::new(&values).min_depth(1) {
            let entry = entry?;
            let target = staged.join(entry.path().strip_prefix(&values).map_err(io::Error::other)?);
            if !entry.file_type().is_dir() && !old.contains(entry.path()) && !target.exists() {
                fs::create_dir_all(target.parent().unwrap_or(staged))?;
                fs::hard_link(entry.path(), target)?;
            }
        }
        for folder in
            WalkDir::new(staged).into_iter().flatten().filter(|entry| entry.file_type().is_dir())
        {
            sync_folder(folder.path());
        }
        Ok(renameat_with(CWD, staged, CWD, &values, RenameFlags::EXCHANGE)?)
    }
}
