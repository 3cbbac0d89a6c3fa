//! Who holds a GPU's clocks, across processes and run directories.
//!
//! Each holder keeps a shared lock on the GPU's lease file, which says what to undo. If the file
//! has content and can be locked exclusively, every holder has died. A second lock file, the gate,
//! lets only one process at a time make that check and act on it.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::{env, io};

use rustix::fs::{Access, access};

use super::clocks::Changes;
use crate::support::Span;

pub(super) struct Lease {
    file: File,
    gate: File,
}

/// `/run/lock` is emptied by a reboot, just as locked clocks are reset by one.
fn folder() -> PathBuf {
    let shared = Path::new("/run/lock");
    let default = if access(shared, Access::WRITE_OK).is_ok() { shared } else { Path::new("/tmp") };
    env::var_os("PERFSCRIBE_LEASE_DIR")
        .filter(|dir| !dir.is_empty())
        .map_or(default.to_owned(), PathBuf::from)
}

pub(super) fn path(uuid: &str) -> PathBuf {
    folder().join(format!("perfscribe-{}.lease", uuid.replace('/', "_")))
}

/// Anyone can write to the folder, so a link there is not followed. Reading is enough to lock.
fn open_shared(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    options.read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
    options
        .clone()
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)
        .or_else(|error| options.open(path).map_err(|_| error))
}

impl Lease {
    pub(super) fn is_filled(uuid: &str) -> bool {
        fs::metadata(path(uuid)).is_ok_and(|found| found.len() > 0)
    }

    pub(super) fn open(uuid: &str) -> io::Result<Self> {
        fs::create_dir_all(folder())?;
        let path = path(uuid);
        Ok(Self { file: open_shared(&path)?, gate: open_shared(&path.with_extension("gate"))? })
    }

    /// Releases our lock. Then, under the gate's lock, tells `decide` whether others hold the lease.
    pub(super) fn exclusively<T>(&self, decide: impl FnOnce(bool) -> T) -> io::Result<T> {
        self.gate.lock()?;
        let _ = self.file.unlock();
        let others_hold = self.file.try_lock().is_err();
        let _ = self.file.unlock();
        let decision = decide(others_hold);
        self.gate.unlock().map(|()| decision)
    }

    pub(super) fn hold(&self) -> io::Result<()> {
        self.file.lock_shared()
    }

    pub(super) fn read(&self) -> Option<Changes> {
        serde_json::from_slice(&Span::new(&self.file, 0..4096).into_bytes().ok()?).ok()
    }

    pub(super) fn write(&self, changes: &Changes) -> io::Result<()> {
        // Padded, so that one write replaces all of the text before.
        self.file.write_all_at(format!("{:255}\n", serde_json::to_string(changes)?).as_bytes(), 0)
    }

    pub(super) fn clear(&self) {
        let _ = self.file.set_len(0);
    }
}
