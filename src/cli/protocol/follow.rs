//! Copies what a client writes to a file of its own into a test's log, while it is written.
//!
//! pytest captures into unnamed files and empties them after each phase of a test, and
//! pytest-timeout just before it exits, so reading them after a crash would be too late.

use std::fs::File;
use std::io;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use crate::run_dir::{LogOpener, LogWriter};
use crate::support::{Result, Span, Ticker, lock};

const INTERVAL: Duration = Duration::from_millis(100);

pub(super) struct Follower {
    state: Arc<Mutex<State>>,
    _ticker: Ticker,
}

struct State {
    file: File,
    copied: u64,
    /// `None` between tests and between their phases.
    target: Option<Target>,
}

struct Target {
    opener: LogOpener,
    log: Option<LogWriter>,
}

impl Follower {
    pub(super) fn of(file: File) -> io::Result<Self> {
        let state = Arc::new(Mutex::new(State { file, copied: 0, target: None }));
        let watched = Arc::downgrade(&state);
        let copy = move || drop(Weak::upgrade(&watched).map(|state| lock(&state).copy()));
        Ok(Self { state, _ticker: Ticker::start("perfscribe-follow", INTERVAL, copy)? })
    }

    /// Follows from the file's first byte.
    pub(super) fn begin(&self, opener: LogOpener) {
        let mut state = lock(&self.state);
        (state.copied, state.target) = (0, Some(Target { opener, log: None }));
    }

    /// Copies the rest. The client may then empty the file.
    pub(super) fn pause(&self) -> Result<()> {
        let mut state = lock(&self.state);
        let copied = state.copy();
        state.target = None;
        copied
    }
}

impl State {
    fn copy(&mut self) -> Result<()> {
        let Some(Target { opener, log }) = &mut self.target else { return Ok(()) };
        let length = self.file.metadata().map_or(self.copied, |found| found.len());
        if length < self.copied {
            self.copied = 0;
        }
        if length > self.copied {
            let log = match log {
                Some(log) => log,
                None => log.insert(opener.open()?),
            };
            let from = std::mem::replace(&mut self.copied, length);
            opener.describe(io::copy(&mut Span::new(&self.file, from..length), log))?;
        }
        Ok(())
    }
}
