//! Gathers several run directories into one.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use super::directory::file_names;
use super::{RepairReport, RunDirectory};
use crate::journal::written_length;
use crate::support::{IoContext, Result, files};

impl RunDirectory {
    /// Copies the journals, logs and attachments of `sources` into `target`, and builds its RABBIT files.
    ///
    /// The sources stay as they are, and merging one again adds only what is new in it.
    pub fn merge(sources: &[Self], target: impl AsRef<Path>) -> Result<RepairReport> {
        let target = Self::create(target.as_ref())?;
        let file_length = |path: &Path| Ok(fs::metadata(path).cannot("read", path)?.len());
        for source in sources {
            copy_new(&source.logs(), &target.logs(), file_length)?;
            copy_new(&source.attachments(), &target.attachments(), file_length)?;
            copy_new(&source.journals(), &target.journals(), written_length)?;
        }
        target.repair()
    }
}

/// Names are unique to a writer and files only grow, so the longer copy is the later one.
fn copy_new(from: &Path, to: &Path, length: fn(&Path) -> Result<u64>) -> Result<()> {
    for name in file_names(from)?.iter().filter(|name| !name.starts_with('.')) {
        let (source, copy) = (from.join(name), to.join(name));
        let found = fs::metadata(&source).cannot("read", &source)?;
        if found.is_dir() && !source.is_symlink() {
            copy_new(&source, &copy, length)?;
        }
        if !found.is_file() || (copy.exists() && length(&copy)? >= length(&source)?) {
            continue;
        }
        fs::create_dir_all(to).cannot("create", to)?;
        let mut file = File::open(&source).cannot("read", &source)?;
        files::replace(&copy, |mut new| io::copy(&mut file, &mut new).cannot("write", &copy))?;
    }
    Ok(())
}
