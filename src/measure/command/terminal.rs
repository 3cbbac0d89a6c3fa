//! Makes the child the foreground process group, so that it can use the terminal.

use std::fs::File;

use rustix::process::{Pid, getpgrp};
use rustix::termios::{tcgetpgrp, tcsetpgrp};

/// When it is dropped, our own process group returns to the foreground.
pub(super) struct Foreground(File);

impl Foreground {
    /// `None` if we are not in the foreground ourselves, as in a background job.
    pub(super) fn give_to(group: Pid) -> Option<Self> {
        let terminal = File::open("/dev/tty").ok()?;
        (tcgetpgrp(&terminal) == Ok(getpgrp()) && tcsetpgrp(&terminal, group).is_ok())
            .then(|| Self(terminal))
    }
}

impl Drop for Foreground {
    fn drop(&mut self) {
        // SAFETY: the disposition is put back at once. Without it, the kernel would stop us.
        unsafe {
            let before = libc::signal(libc::SIGTTOU, libc::SIG_IGN);
            let _ = tcsetpgrp(&self.0, getpgrp());
            libc::signal(libc::SIGTTOU, before);
        }
    }
}
