//! How far long work has come, for whoever wants to show it.

use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// How many bytes of input are read, of how many.
#[derive(Debug, Default)]
pub struct Progress {
    done: AtomicU64,
    total: AtomicU64,
}

impl Progress {
    /// Adds to the bytes that there are to read.
    pub fn expect(&self, bytes: u64) {
        self.total.fetch_add(bytes, Relaxed);
    }

    /// Adds to the bytes that are read.
    pub fn advance(&self, bytes: u64) {
        self.done.fetch_add(bytes, Relaxed);
    }

    /// The bytes that are read, and all of them.
    pub fn bytes(&self) -> (u64, u64) {
        (self.done.load(Relaxed), self.total.load(Relaxed))
    }

    pub(crate) fn expect_files<'a>(&self, paths: impl IntoIterator<Item = &'a PathBuf>) {
        let files = paths.into_iter().filter_map(|path| path.metadata().ok());
        self.expect(files.map(|file| file.len()).sum());
    }
}
