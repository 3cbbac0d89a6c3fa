//! The client's requests as a stream that ends when the client does.
//!
//! Waiting for the pipe to close is not enough: a process that the client forked may hold it open.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, pidfd_open, test_kill_process};

use crate::measure::command::Signals;

/// How often to check that the client is alive, on kernels without `pidfd_open`.
const CHECK_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 200_000_000 };

pub(super) struct Client {
    input: File,
    /// `None` if it is outside of this process's namespace.
    pid: Option<Pid>,
    death: Option<OwnedFd>,
    signals: Signals,
    signalled: bool,
}

impl Client {
    pub(super) fn new(pid: u32) -> io::Result<Self> {
        let pid = pid.try_into().ok().and_then(Pid::from_raw);
        Ok(Self {
            input: io::stdin().as_fd().try_clone_to_owned()?.into(),
            death: pid.and_then(|pid| pidfd_open(pid, PidfdFlags::empty()).ok()),
            pid,
            signals: Signals::ending()?,
            signalled: false,
        })
    }

    pub(super) fn was_signalled(&self) -> bool {
        self.signalled
    }
}

impl Read for Client {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let death = self.death.as_ref().map_or(self.input.as_fd(), AsFd::as_fd);
            let watched = [self.input.as_fd(), death, self.signals.wakeup_socket().as_fd()];
            let mut events = watched.map(|file| PollFd::from_borrowed_fd(file, PollFlags::IN));
            let _ = poll(&mut events, self.death.is_none().then_some(&CHECK_INTERVAL));
            let [has_input, has_died, signalled] = events.map(|event| !event.revents().is_empty());
            self.signalled |= signalled;
            // What the client sent before it died comes first.
            if has_input && (has_died || !signalled) {
                return self.input.read(buffer);
            } else if has_died
                || signalled
                || self.pid.map(test_kill_process) == Some(Err(Errno::SRCH))
            {
                return Ok(0);
            }
        }
    }
}
