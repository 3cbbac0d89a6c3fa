//! Copies what a client writes to a file of its own into a test's log, while it is written.
//!
//! pytest captures into unnamed files and empties them after each phase of a test, and
//! pytest-timeout just before it exits, so reading them after a crash would be too late.

use std::fs::File;
use std::io::{self, Read};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use crate::run_dir::{LogOpener, LogWriter};
use crate::support::{Result, Span, Ticker, lock};

const INTERVAL: Duration = Duration::from_millis(100);

/// One of a client's output streams, which goes to the log of the running test.
pub(super) trait Source {
    /// Sets where output goes from now on. It is `None` between tests.
    fn log_to(&self, log: Option<Log>);

    /// Copies all that has been written so far.
    fn flush(&self) -> Result<()>;
}

/// A log that is opened when there is something to put in it.
pub(super) struct Log {
    opener: LogOpener,
    writer: Option<LogWriter>,
}

impl Log {
    pub(super) fn new(opener: LogOpener) -> Self {
        Self { opener, writer: None }
    }

    pub(super) fn add(&mut self, mut output: impl Read) -> Result<()> {
        let writer = match &mut self.writer {
            Some(writer) => writer,
            none => none.insert(self.opener.open()?),
        };
        self.opener.describe(io::copy(&mut output, writer)).map(drop)
    }
}

pub(super) struct Follower {
    state: Arc<Mutex<State>>,
    _ticker: Ticker,
}

struct State {
    file: File,
    copied: u64,
    log: Option<Log>,
}

impl Follower {
    pub(super) fn of(file: File) -> io::Result<Self> {
        let state = Arc::new(Mutex::new(State { file, copied: 0, log: None }));
        let watched = Arc::downgrade(&state);
        let copy = move || drop(Weak::upgrade(&watched).map(|state| lock(&state).copy()));
        Ok(Self { state, _ticker: Ticker::start("perfscribe-follow", INTERVAL, copy)? })
    }
}

impl Source for Follower {
    /// Follows from the file's first byte, since the client empties it while nothing is logged.
    fn log_to(&self, log: Option<Log>) {
        let mut state = lock(&self.state);
        (state.copied, state.log) = (0, log);
    }

    fn flush(&self) -> Result<()> {
        lock(&self.state).copy()
    }
}

impl State {
    fn copy(&mut self) -> Result<()> {
        let Some(log) = &mut self.log else { return Ok(()) };
        let length = self.file.metadata().map_or(self.copied, |found| found.len());
        if length < self.copied {
            self.copied = 0;
        }
        let from = std::mem::replace(&mut self.copied, length);
        if from < length { log.add(Span::new(&self.file, from..length)) } else { Ok(()) }
    }
}
