//! The RABBIT files as they were at one moment between two appends. It holds no writer up.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::RunDirectory;
use super::ledger::{Append, State};
use crate::formats::rabbit::{Format, View, session_file_name};
use crate::formats::text_input::TextFile;
use crate::journal::is_locked;
use crate::support::{IoContext, Result, open_regular};

/// After waiting this long for a repair to end, the files are read as they are.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Snapshot {
    /// Each file that existed, with its length. The views come first.
    files: Vec<(PathBuf, Option<(File, u64)>)>,
    /// The append that was under way, and is left out.
    pub(super) append: Option<Append>,
}

impl Snapshot {
    /// Opens the files between two readings of the ledger, until those are equal.
    pub(super) fn of(dir: &RunDirectory) -> Self {
        let began = Instant::now();
        loop {
            let (had_ledger, ledger) = (dir.ledger().exists(), open_regular(&dir.ledger()).ok());
            let read = || ledger.as_ref().map(State::read).unwrap_or_default();
            let state = read();
            let mut snapshot = Self::as_they_are(dir);
            let is_busy = !state.is_clean() && ledger.as_ref().is_some_and(is_locked);
            let is_steady = read() == state && had_ledger == dir.ledger().exists();
            if is_steady && is_busy && state.is_appending() {
                for ((_, file), length) in snapshot.files.iter_mut().zip(state.lengths) {
                    *file = file.take().filter(|_| length > 0).map(|(file, _)| (file, length));
                }
                return Self { append: state.append, ..snapshot };
            } else if (is_steady && !is_busy) || began.elapsed() > LONGEST_WAIT {
                return snapshot;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    fn as_they_are(dir: &RunDirectory) -> Self {
        let sessions = [Format::Csv, Format::Yaml].map(session_file_name);
        let mut files = Vec::new();
        for name in View::ALL.map(View::file_name).into_iter().chain(sessions) {
            let path = dir.path().join(name);
            let opened = open_regular(&path).and_then(|file| Ok((file.metadata()?.len(), file)));
            // Any other error comes again when the file is read, and is reported then.
            if let Ok(opened) = crate::support::if_present(opened) {
                files.push((path, opened.map(|(length, file)| (file, length))));
            } else {
                files.push((PathBuf::new(), None));
            }
        }
        Self { files, append: None }
    }

    /// Whether the views have done nothing but grow since an earlier snapshot.
    pub(super) fn continues(&self, earlier: &Self) -> bool {
        let inode = |file: &File| file.metadata().map(|found| found.ino()).ok();
        let mut views = earlier.files.iter().zip(&self.files).take(View::ALL.len());
        views.all(|((_, old), (_, new))| {
            old.as_ref().is_none_or(|(old, old_length)| {
                new.as_ref()
                    .is_some_and(|(new, length)| inode(new) == inode(old) && length >= old_length)
            })
        })
    }

    /// Whether a writer was between the two files of its session, for all that is known.
    pub(crate) fn is_amid_append(&self) -> bool {
        self.append.is_some()
    }

    /// Whether a file that exists now was there at that moment.
    pub(crate) fn has(&self, path: &Path) -> bool {
        !self.files.iter().any(|(own, file)| own == path && file.is_none())
    }

    /// Opens a file as it was, or as it is if perfscribe does not write to it.
    pub(crate) fn open(&self, path: &Path) -> Result<TextFile> {
        match self.files.iter().find(|(own, _)| own == path) {
            Some((_, Some((file, length)))) => {
                TextFile::of(path, file.try_clone().cannot("read", path)?, *length)
            }
            _ => TextFile::open(path),
        }
    }
}
