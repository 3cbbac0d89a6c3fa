//! Spreads work over the cores, with threads that end when the work does.
//!
//! Work within work, such as the blocks of one file among many, takes whichever cores are idle.

use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Condvar, LazyLock, Mutex, PoisonError};
use std::thread;

use crate::support::{Result, lock};

/// Each thread holds a few buffers and files, so this also bounds those.
const MOST_THREADS: usize = 32;

static IDLE_CORES: LazyLock<AtomicIsize> = LazyLock::new(|| {
    let cores = thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_THREADS));
    AtomicIsize::new(cores as isize - 1)
});

/// Repeats `step` until it returns false, on this thread and on up to `most_helpers` others.
fn share<S: Default>(mut most_helpers: usize, step: impl Fn(&mut S) -> bool + Sync) {
    let help = || {
        let mut scratch = S::default();
        while step(&mut scratch) {}
        IDLE_CORES.fetch_add(1, Relaxed);
    };
    let claim = || IDLE_CORES.fetch_update(Relaxed, Relaxed, |idle| (idle > 0).then(|| idle - 1));
    thread::scope(|scope| {
        let mut scratch = S::default();
        loop {
            while most_helpers > 0 && claim().is_ok() {
                most_helpers -= 1;
                if thread::Builder::new().spawn_scoped(scope, help).is_err() {
                    IDLE_CORES.fetch_add(1, Relaxed);
                }
            }
            if !step(&mut scratch) {
                break;
            }
        }
        // This thread only waits from here on.
        IDLE_CORES.fetch_add(1, Relaxed);
    });
    IDLE_CORES.fetch_sub(1, Relaxed);
}

/// The result for each item, in their order.
pub(crate) fn map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator + Send>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let items = items.into_iter();
    let count = items.len();
    let (queue, results) = (Mutex::new(items.enumerate()), Mutex::new(Vec::with_capacity(count)));
    share(count.saturating_sub(1), |(): &mut ()| {
        let Some((index, item)) = lock(&queue).next() else { return false };
        let result = work(item);
        lock(&results).push((index, result));
        true
    });
    let mut results = results.into_inner().unwrap_or_else(PoisonError::into_inner);
    results.sort_unstable_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// A stream of pieces: `fill` and `take` see them one by one in order, and `work` many at once.
///
/// It ends when `fill` returns false or `take` fails. Each thread uses one `P` again and again.
pub(crate) fn in_order<P: Default>(
    fill: impl FnMut(&mut P) -> bool + Send,
    work: impl Fn(&mut P) + Sync,
    take: impl FnMut(&mut P) -> Result<()> + Send,
) -> Result<()> {
    let (source, sink) = (Mutex::new((fill, 0_u64)), Mutex::new((take, 0_u64, Ok(()))));
    let turns = Condvar::new();
    share(MOST_THREADS, |piece: &mut P| {
        let number = {
            let (fill, filled) = &mut *lock(&source);
            if !fill(piece) {
                return false;
            }
            std::mem::replace(filled, *filled + 1)
        };
        work(piece);
        let turn = turns.wait_while(lock(&sink), |(_, taken, _)| *taken != number);
        let (take, taken, outcome) = &mut *turn.unwrap_or_else(PoisonError::into_inner);
        if outcome.is_ok() {
            *outcome = take(piece);
        }
        *taken += 1;
        turns.notify_all();
        outcome.is_ok()
    });
    sink.into_inner().unwrap_or_else(PoisonError::into_inner).2
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::Error;

    #[test]
    fn nested_work_keeps_its_order_and_stops_at_a_failure() {
        let squares = |limit: u32| {
            let (mut numbers, mut seen) = (0..1000, Vec::new());
            let outcome = in_order(
                |piece: &mut u32| numbers.next().map(|number| *piece = number).is_some(),
                |piece| *piece *= *piece,
                |piece| {
                    seen.push(*piece);
                    if *piece < limit { Ok(()) } else { Err(Error::Usage(String::new())) }
                },
            );
            (outcome.is_ok(), seen)
        };
        let expected = |count: u32| (0..count).map(|number| number * number).collect();
        assert_eq!(map([u32::MAX, 100], squares), [(true, expected(1000)), (false, expected(11))]);
    }
}
