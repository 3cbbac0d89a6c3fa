//! Small tools for the library's few threads.

use std::sync::{Arc, Barrier, Condvar, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::{Duration, Instant};
use std::{io, thread};

/// A test that panics must still be recorded, so a poisoned lock is used as it is.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Returns once the thread runs, so that what its start allocates falls into no test.
pub(crate) fn start_thread(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let started = Arc::new(Barrier::new(2));
    let for_thread = Arc::clone(&started);
    thread::Builder::new().name(name.to_owned()).spawn(move || {
        for_thread.wait();
        work();
    })?;
    started.wait();
    Ok(())
}

/// Runs a task at intervals on a thread of its own, until it is dropped.
#[derive(Debug)]
pub(crate) struct Ticker {
    /// Not a channel, since waiting on one allocates.
    stop: Arc<(Mutex<bool>, Condvar)>,
}

impl Ticker {
    pub(crate) fn start(
        name: &str,
        interval: Duration,
        mut task: impl FnMut() + Send + 'static,
    ) -> io::Result<Self> {
        let ticker = Self { stop: Arc::default() };
        let stop = Arc::clone(&ticker.stop);
        let stops_within_interval = move || {
            let (is_stopped, changed) = &*stop;
            let waited = changed.wait_timeout_while(lock(is_stopped), interval, |is_set| !*is_set);
            *waited.unwrap_or_else(PoisonError::into_inner).0
        };
        start_thread(name, move || {
            while !stops_within_interval() {
                task();
            }
        })?;
        Ok(ticker)
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        let (is_stopped, changed) = &*self.stop;
        *lock(is_stopped) = true;
        changed.notify_all();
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
