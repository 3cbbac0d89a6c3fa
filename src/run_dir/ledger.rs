//! The directory's lock, and the record of what its holder is doing to the views.
//!
//! The record is the state, the name index's capacity and used slots, and the views' lengths, each
//! as one word. An append adds what it carries.

use std::fs::{self, File, TryLockError};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::RunDirectory;
use super::names::NameIndex;
use crate::formats::rabbit::View;
use crate::support::{Error, IoContext, Result};

const CLEAN: u64 = u64::from_le_bytes(*b"settled1");
const APPENDING: u64 = u64::from_le_bytes(*b"appends1");
/// Any other work, such as a repair.
const CHANGING: u64 = u64::from_le_bytes(*b"changing");
const WORDS: usize = 3 + View::ALL.len() + 2;
/// Room for the words and a journal's name.
const RECORD_BYTES: usize = 8 * WORDS + 48;

/// Each view's length, in the order of [`View::ALL`].
pub(super) type Lengths = [u64; View::ALL.len()];

/// What an append carries.
#[derive(Clone, PartialEq)]
pub(super) struct Append {
    pub(super) journal: String,
    /// The entries' places among those of the journal.
    pub(super) entries: Range<usize>,
}

#[derive(Default, PartialEq)]
pub(super) struct State {
    word: u64,
    names: [u64; 2],
    /// The lengths after the last work that ended, which is where an append after it begins.
    pub(super) lengths: Lengths,
    /// The append that began after that work.
    pub(super) append: Option<Append>,
}

impl State {
    /// A ledger that is empty or cannot be read is in none of the states.
    pub(super) fn read(ledger: &File) -> Self {
        let mut bytes = [0; RECORD_BYTES];
        let _ = ledger.read_at(&mut bytes, 0);
        let (words, name) = bytes.split_at(8 * WORDS);
        let words: [u64; WORDS] =
            std::array::from_fn(|at| u64::from_le_bytes(words.as_chunks().0[at]));
        let [word, capacity, used, lengths @ .., first, end] = words;
        let append = (end > 0).then(|| Append {
            journal: String::from_utf8_lossy(name).trim_end_matches('\0').to_owned(),
            entries: first as usize..end as usize,
        });
        Self { word, names: [capacity, used], lengths, append }
    }

    pub(super) fn is_clean(&self) -> bool {
        self.word == CLEAN
    }

    /// Whether the views only grow beyond their [`lengths`](Self::lengths) until the state changes.
    #[cfg(feature = "read")]
    pub(super) fn is_appending(&self) -> bool {
        self.word == APPENDING
    }
}

pub(super) struct Ledger {
    file: File,
    path: PathBuf,
    pub(super) names: NameIndex,
    /// The thread that waited for the lock last.
    waiter: Option<JoinHandle<()>>,
}

fn open(path: &Path) -> Result<File> {
    let mut options = File::options();
    options.read(true).write(true).create(true).truncate(false).open(path).cannot("write", path)
}

impl Ledger {
    pub(super) fn open(dir: &RunDirectory) -> Result<Self> {
        fs::create_dir_all(dir.markers()).cannot("create", &dir.markers())?;
        let (path, names) = (dir.ledger(), dir.bookkeeping().join("names"));
        Ok(Self {
            file: open(&path)?,
            names: NameIndex::new(open(&names)?, names),
            path,
            waiter: None,
        })
    }

    /// Runs `work` under the lock, and waits at most `timeout` for it.
    pub(super) fn locked<T>(
        &mut self,
        timeout: Duration,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        // Any other error means that the file system has no locks, and only `export` gets here then.
        let is_taken = matches!(self.file.try_lock(), Err(TryLockError::WouldBlock));
        let holder = is_taken.then(|| self.wait(timeout)).transpose()?;
        let outcome = work(self);
        let _ = holder.as_ref().unwrap_or(&self.file).unlock();
        outcome
    }

    /// Returns a file that holds the lock.
    ///
    /// Polling would cost each writer more the more there are, and a blocking lock has no timeout.
    /// So a thread blocks, and if it gets the lock too late, dropping its file releases it.
    fn wait(&mut self, timeout: Duration) -> Result<File> {
        let busy = || Error::unusable(&self.path, "another process keeps it locked");
        if self.waiter.as_ref().is_some_and(|waiter| !waiter.is_finished()) {
            return Err(busy());
        }
        let (file, (sender, receiver)) = (open(&self.path)?, mpsc::channel());
        let block = move || {
            let locked = std::iter::repeat_with(|| file.lock()).find(|locked| {
                !locked.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::Interrupted)
            });
            let _ = sender.send(locked.transpose().map(|_| file));
        };
        let waiter = thread::Builder::new().name("perfscribe-lock".to_owned()).spawn(block);
        let waiter = waiter.cannot("start a thread to lock", &self.path)?;
        let locked = receiver.recv_timeout(timeout);
        self.waiter = locked.is_err().then_some(waiter);
        locked.map_err(|_| busy())?.cannot("lock", &self.path)
    }

    pub(super) fn state(&self) -> State {
        State::read(&self.file)
    }

    /// The views' lengths, if the last holder finished its work. It also opens the name index.
    pub(super) fn clean_lengths(&mut self) -> Option<Lengths> {
        let State { names: [capacity, used], lengths, .. } =
            Some(self.state()).filter(State::is_clean)?;
        self.names.resume(capacity, used).then_some(lengths)
    }

    /// From here until [`mark_clean`](Self::mark_clean), a crash makes the next holder repair.
    pub(super) fn mark_changing(&self) -> Result<()> {
        self.file.write_all_at(&CHANGING.to_le_bytes(), 0).cannot("write", &self.path)
    }

    /// Does the same, and says where the append begins and what it carries.
    pub(super) fn mark_appending(&self, lengths: Lengths, append: &Append) -> Result<()> {
        self.write(APPENDING, lengths, append)
    }

    pub(super) fn mark_clean(&self, lengths: Lengths) -> Result<()> {
        self.write(CLEAN, lengths, &Append { journal: String::new(), entries: 0..0 })
    }

    fn write(&self, state: u64, lengths: Lengths, append: &Append) -> Result<()> {
        let entries = [append.entries.start, append.entries.end].map(|place| place as u64);
        let words = [state, self.names.capacity, self.names.used].into_iter().chain(lengths);
        let words = words.chain(entries).flat_map(u64::to_le_bytes);
        let mut bytes = Vec::from_iter(words.chain(append.journal.bytes()));
        bytes.resize(RECORD_BYTES, 0);
        self.file.write_all_at(&bytes, 0).cannot("write", &self.path)
    }
}

impl RunDirectory {
    /// Whether the growing views are as perfscribe left them, and hold only what it wrote.
    pub(crate) fn has_only_own_rows(&self) -> bool {
        let state = crate::support::open_regular(&self.ledger()).map(|file| State::read(&file));
        let length = |view| fs::metadata(self.view(view)).map_or(0, |found| found.len());
        state.is_ok_and(|state| state.is_clean() && state.lengths == View::ALL.map(length))
            && self.all_ours().exists()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_that_timed_out_does_not_keep_the_lock() {
        let folder = tempfile::tempdir().unwrap();
        let dir = RunDirectory::create(folder.path()).unwrap();
        let [mut first, mut second] = [(); 2].map(|()| Ledger::open(&dir).unwrap());
        let (short, long) = (Duration::from_millis(20), Duration::from_secs(20));
        let refused = first.locked(long, |_| Ok(second.locked(short, |_| Ok(())))).unwrap();
        assert!(refused.unwrap_err().to_string().contains("keeps it locked"));
        second.waiter.take().unwrap().join().unwrap();
        first.locked(short, |_| Ok(())).unwrap();
    }
}
