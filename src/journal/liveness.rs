//! Tells whether the writer of a journal is still running.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::sync::LazyLock;
use std::time::UNIX_EPOCH;

use xxhash_rust::xxh3::xxh3_64;

use super::event::{self, Header};

/// How often a writer appends a heartbeat.
pub(crate) const HEARTBEAT_SECONDS: u32 = 10;
/// How long a writer on another machine may be silent. It leaves room for clocks that differ.
const SILENCE_MICROS: i64 = 60_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Liveness {
    Alive,
    /// It ran on this machine, and its lock has been released.
    Dead,
    /// Its heartbeat stopped, but its lock cannot be seen from here, so it may still be running.
    PresumedDead,
}

/// A hash of the boot id, which identifies the running kernel and reveals nothing else.
pub(crate) fn this_machine() -> Option<&'static str> {
    static ID: LazyLock<Option<String>> = LazyLock::new(|| {
        let boot = fs::read("/proc/sys/kernel/random/boot_id").ok()?;
        Some(format!("{:016x}", xxh3_64(&boot)))
    });
    ID.as_deref()
}

/// A hash that no copy of a file has. It ends with the boot, since a power cut may cost the last lines.
pub(super) fn identity_of(journal: &File) -> Option<String> {
    let file = journal.metadata().ok()?;
    let created = file.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    let created = created.unwrap_or_default().as_nanos();
    let facts = format!("{} {} {} {created}", this_machine()?, file.dev(), file.ino());
    Some(format!("{:016x}", xxh3_64(facts.as_bytes())))
}

/// Call this before reading the journal, so that a writer found dead cannot have added lines since.
pub(crate) fn is_locked(journal: &File) -> bool {
    let attempt = journal.try_lock_shared();
    if attempt.is_ok() {
        let _ = journal.unlock();
    }
    matches!(attempt, Err(TryLockError::WouldBlock))
}

impl Liveness {
    pub(super) fn of(is_locked: bool, header: &Header, last_sign_of_life: i64) -> Self {
        let is_local = header.machine.is_some() && header.machine.as_deref() == this_machine();
        if header.recovers.is_some() || (!is_locked && header.locked && is_local) {
            Self::Dead
        } else if !is_locked && event::now().saturating_sub(last_sign_of_life) > SILENCE_MICROS {
            Self::PresumedDead
        } else {
            Self::Alive
        }
    }
}
