//! Small tools for the library's few threads.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{io, thread};

/// A test that panics must still be recorded, so a poisoned lock is used as it is.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs a task at intervals on a thread of its own, until it is dropped.
#[derive(Debug)]
pub(crate) struct Ticker {
    _stop: Sender<()>,
}

impl Ticker {
    pub(crate) fn start(
        name: &str,
        interval: Duration,
        mut task: impl FnMut() + Send + 'static,
    ) -> io::Result<Self> {
        let (stop, stopped) = mpsc::channel();
        thread::Builder::new().name(name.to_owned()).spawn(move || {
            while stopped.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                task();
            }
        })?;
        Ok(Self { _stop: stop })
    }
}

/// Runs each task on a thread of its own. One that takes too long gives `None`, and is left to run.
pub(crate) fn within<T: Send + 'static>(
    timeout: Duration,
    name: &str,
    tasks: impl IntoIterator<Item = impl FnOnce() -> T + Send + 'static>,
) -> Vec<Option<T>> {
    let pending = Vec::from_iter(tasks.into_iter().map(|task| {
        let (answer, answered) = mpsc::channel();
        let _ = thread::Builder::new().name(name.to_owned()).spawn(move || answer.send(task()));
        answered
    }));
    let began = Instant::now();
    let left = || timeout.saturating_sub(began.elapsed());
    pending.into_iter().map(|answered| answered.recv_timeout(left()).ok()).collect()
}
