//! Lends the terminal to a child that wants it. In a group of its own, it would be stopped.

use std::fs::File;

use rustix::process::{Pid, getpgrp};
use rustix::termios::{tcgetpgrp, tcsetpgrp};

/// Takes the terminal back when it is dropped.
pub(super) struct Loan(File);

impl Loan {
    /// `None` if the terminal is not ours to lend, as in a background job.
    pub(super) fn to(group: Pid) -> Option<Self> {
        let terminal = File::open("/dev/tty").ok()?;
        (tcgetpgrp(&terminal) == Ok(getpgrp()) && tcsetpgrp(&terminal, group).is_ok())
            .then(|| Self(terminal))
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        // SAFETY: the disposition is put back at once. Without it, the kernel would stop us.
        unsafe {
            let before = libc::signal(libc::SIGTTOU, libc::SIG_IGN);
            let _ = tcsetpgrp(&self.0, getpgrp());
            libc::signal(libc::SIGTTOU, before);
        }
    }
}
