//! The directory's lock, and the record of how its last holder left the views.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use super::RunDirectory;
use super::names::NameIndex;
use crate::formats::rabbit::View;
use crate::support::{Error, IoContext, Result};

/// The first bytes of a ledger whose last holder finished its work.
const CLEAN: u64 = u64::from_le_bytes(*b"settled1");
const DIRTY: &[u8; 8] = b"changing";
const WORDS: usize = 3 + View::ALL.len();

/// Each view's length, in the order of [`View::ALL`].
pub(super) type Lengths = [u64; View::ALL.len()];

pub(super) struct Ledger {
    file: File,
    path: PathBuf,
    pub(super) names: NameIndex,
}

impl Ledger {
    pub(super) fn open(dir: &RunDirectory) -> Result<Self> {
        fs::create_dir_all(dir.markers()).cannot("create", &dir.markers())?;
        let open = |name: &str| {
            let path = dir.bookkeeping().join(name);
            let mut options = File::options();
            let file = options.read(true).write(true).create(true).truncate(false).open(&path);
            file.cannot("write", &path).map(|file| (file, path))
        };
        let ((file, path), (names, names_path)) = (open("ledger")?, open("names")?);
        Ok(Self { file, path, names: NameIndex::new(names, names_path) })
    }

    /// Runs `work` under the lock, and waits at most `timeout` for it.
    pub(super) fn locked<T>(
        &mut self,
        timeout: Duration,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let began = Instant::now();
        let mut pause = Duration::from_micros(50);
        // Any other error means that the file system has no locks, and only `export` gets here then.
        while let Err(TryLockError::WouldBlock) = self.file.try_lock() {
            if began.elapsed() > timeout {
                return Err(Error::unusable(&self.path, "another process keeps it locked"));
            }
            thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_millis(2));
        }
        let outcome = work(self);
        let _ = self.file.unlock();
        outcome
    }

    /// The views' lengths, if the last holder finished its work. It also opens the name index.
    pub(super) fn clean_lengths(&mut self) -> Option<Lengths> {
        let mut bytes = [0; 8 * WORDS];
        self.file.read_exact_at(&mut bytes, 0).ok()?;
        let (capacity, used, lengths) = parse_clean(&bytes)?;
        self.names.resume(capacity, used).then_some(lengths)
    }

    /// From here until [`mark_clean`](Self::mark_clean), a crash makes the next holder repair.
    pub(super) fn mark_dirty(&self) -> Result<()> {
        self.file.write_all_at(DIRTY, 0).cannot("write", &self.path)
    }

    pub(super) fn mark_clean(&self, lengths: Lengths) -> Result<()> {
        let words = [CLEAN, self.names.capacity, self.names.used].into_iter().chain(lengths);
        let bytes: Vec<u8> = words.flat_map(u64::to_le_bytes).collect();
        self.file.write_all_at(&bytes, 0).cannot("write", &self.path)
    }
}

/// Parses a clean ledger into the name index's capacity and used slots, and the views' lengths.
fn parse_clean(ledger: &[u8]) -> Option<(u64, u64, Lengths)> {
    let words = Vec::from_iter(ledger.as_chunks().0.iter().copied().map(u64::from_le_bytes));
    let [CLEAN, capacity, used, lengths @ ..] = words.as_slice() else { return None };
    Some((*capacity, *used, lengths.try_into().ok()?))
}

impl RunDirectory {
    /// Whether the growing views are as perfscribe left them, and hold only what it wrote.
    #[cfg(feature = "read")]
    pub(crate) fn has_only_own_rows(&self) -> bool {
        let ledger = fs::read(self.bookkeeping().join("ledger")).unwrap_or_default();
        let length = |view| fs::metadata(self.view(view)).map_or(0, |found| found.len());
        parse_clean(&ledger).is_some_and(|(.., lengths)| lengths == View::ALL.map(length))
            && self.all_ours().exists()
    }
}
