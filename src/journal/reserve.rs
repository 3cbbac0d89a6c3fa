//! Disk space that is held back, so that a test that fills the disk can still be recorded.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use rustix::fs::{FallocateFlags, fallocate};
use rustix::io::Errno;
use xxhash_rust::xxh3::xxh3_64;

const FULL_BYTES: u64 = 256 << 10;
/// Room for a result with a short excerpt of its log.
const LEAST_BYTES: u64 = 16 << 10;
/// This much more is taken, so that not every line needs a system call.
const STEP_BYTES: u64 = 64 << 10;

#[derive(Default)]
pub(super) struct Reserve {
    /// The journal has its blocks up to here.
    end: u64,
    /// Where blocks cannot be allocated past a file's end, as on NFS, a nameless file holds them.
    ballast: Option<File>,
    /// Whether the file system has refused to allocate that way.
    needs_ballast: bool,
}

pub(super) fn is_disk_full(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
}

impl Reserve {
    /// Holds back the full amount after a journal's `length`, or fails and keeps what it has.
    pub(super) fn keep(&mut self, journal: &File, length: u64, folder: &Path) -> io::Result<()> {
        if self.held(length) >= FULL_BYTES {
            return Ok(());
        }
        self.take(journal, length, folder, FULL_BYTES + STEP_BYTES)
    }

    /// Holds back as much as the disk has. It fails if that is too little for a result.
    pub(super) fn keep_part(
        &mut self,
        journal: &File,
        length: u64,
        folder: &Path,
    ) -> io::Result<()> {
        let mut size = FULL_BYTES;
        while self.held(length) < size {
            match self.take(journal, length, folder, size) {
                Err(_) if size > LEAST_BYTES => size /= 2,
                taken => return taken,
            }
        }
        Ok(())
    }

    /// Gives the space to the journal's next line. Returns whether any was freed by that.
    pub(super) fn release(&mut self, journal: &File, length: u64) -> bool {
        let _ = (std::mem::take(&mut self.end) > 0).then(|| journal.set_len(length));
        // NFS frees a nameless file's space some time after it is closed.
        self.ballast.take().is_some_and(|ballast| ballast.set_len(0).is_ok())
    }

    fn held(&self, length: u64) -> u64 {
        match &self.ballast {
            Some(ballast) => ballast.metadata().map_or(0, |found| found.len()),
            None => self.end.saturating_sub(length),
        }
    }

    fn take(&mut self, journal: &File, length: u64, folder: &Path, size: u64) -> io::Result<()> {
        if !self.needs_ballast {
            match fallocate(journal, FallocateFlags::KEEP_SIZE, length, size) {
                Err(Errno::OPNOTSUPP | Errno::NOSYS | Errno::INVAL) => self.needs_ballast = true,
                taken => return Ok(taken.map(|()| self.end = length + size)?),
            }
        }
        // Zeros would take no room on a file system that compresses.
        let words = self.held(length) / 8..size / 8;
        let noise =
            Vec::from_iter(words.flat_map(|word| xxh3_64(&word.to_le_bytes()).to_le_bytes()));
        let ballast = match &mut self.ballast {
            Some(ballast) => ballast,
            none => none.insert(tempfile::tempfile_in(folder)?),
        };
        ballast.write_all(&noise).and_then(|()| ballast.sync_data())
    }
}
