//! Tells the process that records a command's test when the measured runs begin and end.

use std::fs::File;
use std::io::Write;
use std::os::fd::{FromRawFd, RawFd};

/// A byte on it is their beginning, and its closing is their end.
pub(crate) struct TimingPipe(Option<File>);

impl TimingPipe {
    /// Takes over an inherited descriptor, which the command then does not inherit.
    pub(crate) fn inherited(descriptor: Option<RawFd>) -> Self {
        // SAFETY: the call fails for a number that is not open.
        let is_open =
            |it: &RawFd| unsafe { libc::fcntl(*it, libc::F_SETFD, libc::FD_CLOEXEC) } == 0;
        // SAFETY: the parent passed it for this alone, so nothing else here owns it.
        Self(descriptor.filter(is_open).map(|descriptor| unsafe { File::from_raw_fd(descriptor) }))
    }

    pub(crate) fn begin(&mut self) {
        if let Some(pipe) = &mut self.0 {
            let _ = pipe.write_all(b".");
        }
    }
}
