//! The signals that this process catches, as events to wait for.

use std::io;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use libc::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2, SIGXFSZ, c_int};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use signal_hook::iterator::backend::SignalDelivery;
use signal_hook::iterator::exfiltrator::SignalOnly;

/// The signals that ask a run to end.
pub(super) const ENDING: [c_int; 4] = [SIGINT, SIGTERM, SIGHUP, SIGQUIT];

pub(crate) struct Signals(SignalDelivery<UnixStream, SignalOnly>);

impl Signals {
    /// Catches those that ask a run to end.
    pub(crate) fn ending() -> io::Result<Self> {
        Self::catch(&ENDING)
    }

    /// Catches SIGCHLD and every signal that is forwarded to a child.
    pub(crate) fn for_a_child() -> io::Result<Self> {
        Self::catch(&[&ENDING[..], &[SIGUSR1, SIGUSR2, SIGTSTP, SIGCHLD]].concat())
    }

    fn catch(signals: &[c_int]) -> io::Result<Self> {
        let (read, write) = UnixStream::pair()?;
        // Under `nohup`, SIGHUP must stay ignored, here and in the child.
        let wanted = signals.iter().filter(|signal| **signal == SIGCHLD || !is_ignored(**signal));
        SignalDelivery::with_pipe(read, write, SignalOnly, wanted).map(Self)
    }

    /// Becomes readable when a signal has come.
    pub(crate) fn wakeup_socket(&self) -> &UnixStream {
        self.0.get_read()
    }

    /// The signals that have come, after waiting for one until the deadline. May be none.
    pub(crate) fn wait(&mut self, deadline: Option<Instant>) -> Vec<c_int> {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let timeout = left.and_then(|left| Timespec::try_from(left).ok());
        let _ = poll(&mut [PollFd::new(self.0.get_read(), PollFlags::IN)], timeout.as_ref());
        self.0.pending().collect()
    }

    /// Runs `work` on another thread. Returns `None` at once if a signal asks the run to end.
    pub(crate) fn run_interruptibly<T: Send + 'static>(
        &mut self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        let worker = std::thread::Builder::new().spawn(work).ok()?;
        while !worker.is_finished() {
            let signals = self.wait(Some(Instant::now() + Duration::from_millis(5)));
            if signals.iter().any(|signal| ENDING.contains(signal)) {
                return None;
            }
        }
        worker.join().ok()
    }
}

fn is_ignored(signal: c_int) -> bool {
    // SAFETY: with no new action, this only fills in the plain struct.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Turns a write past `ulimit -f` into an error. A child would inherit an ignored signal.
pub(crate) fn survive_file_size_limit() {
    if !is_ignored(SIGXFSZ) {
        let _ = signal_hook::flag::register(SIGXFSZ, Arc::<AtomicBool>::default());
    }
}

pub(super) fn name(signal: c_int) -> String {
    signal_hook::low_level::signal_name(signal)
        .map_or_else(|| format!("signal {signal}"), str::to_owned)
}
