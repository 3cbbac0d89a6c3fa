//! The memory that may be spent on what a file holds.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Error, Result};

const FOR_ANY_FILE: u64 = 256 << 20;
const FOR_EACH_BYTE: u64 = 64;
const RESULTS_FOR_ANY_FILE: u64 = 250_000;
/// No harness writes a result in less.
const BYTES_FOR_A_RESULT: u64 = 50;

/// A process that runs out of memory is aborted, so a small file must not unpack to any size.
///
/// The limit grows with the file, since measured values hardly compress. Threads may share it.
pub(crate) struct Allowance {
    bytes_left: AtomicU64,
}

impl Allowance {
    /// The reason for which a file is refused.
    pub(crate) const EXCEEDED: &str = "it unpacks to more than the limit of 256 MiB \
        plus 64 times its own size; split it, or leave out what is not needed";

    pub(crate) fn for_file_of(length: u64) -> Self {
        let bytes = length.saturating_mul(FOR_EACH_BYTE).saturating_add(FOR_ANY_FILE);
        Self { bytes_left: AtomicU64::new(bytes) }
    }

    pub(crate) fn bytes_left(&self) -> u64 {
        self.bytes_left.load(Ordering::Relaxed)
    }
}

#[cfg(feature = "analysis")]
impl Allowance {
    pub(crate) fn unlimited() -> Self {
        Self::for_file_of(u64::MAX)
    }

    pub(crate) fn for_files(paths: &[std::path::PathBuf]) -> Self {
        let lengths = paths.iter().map(|path| path.metadata().map_or(0, |file| file.len()));
        Self::for_file_of(lengths.sum())
    }

    /// Refuses what would not fit, and spends nothing.
    pub(crate) fn check(&self, bytes: u64) -> Result<(), &'static str> {
        if bytes <= self.bytes_left() { Ok(()) } else { Err(Self::EXCEEDED) }
    }

    pub(crate) fn spend(&self, bytes: u64) -> Result<(), &'static str> {
        self.bytes_left
            .try_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(bytes))
            .map(drop)
            .map_err(|_| Self::EXCEEDED)
    }
}

/// How many results a file may hold. Each takes about 3,500 bytes, however short its text is.
#[derive(Clone, Copy)]
pub(crate) struct ResultLimit(u64);

impl ResultLimit {
    pub(crate) fn for_file_of(length: u64) -> Self {
        Self(RESULTS_FOR_ANY_FILE.max(length / BYTES_FOR_A_RESULT))
    }

    pub(crate) fn check(self, count: usize, path: &Path) -> Result<()> {
        if count as u64 <= self.0 {
            return Ok(());
        }
        let reason = format!("it has over {} results, the limit for its size; split it", self.0);
        Err(Error::unusable(path, reason))
    }
}
