//! Spreads work over the cores, with threads that end when the work does.
//!
//! Nested jobs, such as the blocks of one file among many, use whichever cores are idle. A panic
//! on any thread stops the job, and continues on the thread that started the job.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;
#[cfg(feature = "compare")]
use std::sync::{Condvar, PoisonError};
use std::sync::{LazyLock, Mutex};
use std::thread;

#[cfg(feature = "compare")]
use crate::support::Result;
use crate::support::lock;

/// Each thread holds a few buffers and files, so this also bounds those.
const MOST_THREADS: usize = 32;

static IDLE_CORES: LazyLock<AtomicIsize> = LazyLock::new(|| AtomicIsize::new(cores() - 1));

fn cores() -> isize {
    thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_THREADS)) as isize
}

/// One thread's loop. Before each step, it asks its argument whether to go on.
type Worker<'a> = &'a (dyn Fn(&mut dyn FnMut() -> bool) + Sync);

/// Runs `worker` on this thread and on up to `extra_threads` others. It is not generic, since a
/// copy for each job would lengthen the build.
///
/// After a panic, `wake` must release the steps that wait for the one that panicked.
fn spread(mut extra_threads: usize, worker: Worker, wake: &(dyn Fn() + Sync)) {
    let first_panic = Mutex::new(None);
    let run = |before_step: &mut dyn FnMut()| {
        let steps = || {
            worker(&mut || {
                before_step();
                lock(&first_panic).is_none()
            })
        };
        if let Err(panic) = catch_unwind(AssertUnwindSafe(steps)) {
            lock(&first_panic).get_or_insert(panic);
            wake();
        }
        // From here on the thread ends, or only waits for the others.
        IDLE_CORES.fetch_add(1, Relaxed);
    };
    let claim = || IDLE_CORES.fetch_update(Relaxed, Relaxed, |idle| (idle > 0).then(|| idle - 1));
    thread::scope(|scope| {
        run(&mut || {
            while extra_threads > 0 && claim().is_ok() {
                extra_threads -= 1;
                if thread::Builder::new().spawn_scoped(scope, || run(&mut || ())).is_err() {
                    IDLE_CORES.fetch_add(1, Relaxed);
                }
            }
        })
    });
    IDLE_CORES.fetch_sub(1, Relaxed);
    if let Some(panic) = lock(&first_panic).take() {
        resume_unwind(panic);
    }
}

/// Returns the result of `work` for each item, in the order of the items.
pub(crate) fn map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator + Send>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let items = items.into_iter();
    let count = items.len();
    let mut results: Vec<Option<R>> = Vec::new();
    results.resize_with(count, || None);
    let queue = Mutex::new(items.zip(&mut results));
    let worker = |goes_on: &mut dyn FnMut() -> bool| {
        while goes_on() {
            let Some((item, result)) = lock(&queue).next() else { break };
            *result = Some(work(item));
        }
    };
    spread(count.saturating_sub(1), &worker, &|| ());
    drop(queue);
    results.into_iter().map(|result| result.expect("every item was worked on")).collect()
}

/// Processes a stream of pieces. `fill` and `take` see them in order, and `work` many at once.
///
/// It ends when `fill` returns false or `take` fails. Each thread reuses one `P`.
#[cfg(feature = "compare")]
pub(crate) fn in_order<P: Default>(
    fill: impl FnMut(&mut P) -> bool + Send,
    work: impl Fn(&mut P) + Sync,
    take: impl FnMut(&mut P) -> Result<()> + Send,
) -> Result<()> {
    // The sink holds the number of the piece to take next, or `None` once the job has stopped.
    let (source, sink) = (Mutex::new((fill, 0_u64)), Mutex::new((take, Some(0_u64), Ok(()))));
    let turns = Condvar::new();
    let step = |piece: &mut P| {
        let number = {
            let Ok(mut source) = source.lock() else { return false };
            let (fill, filled) = &mut *source;
            if !fill(piece) {
                return false;
            }
            std::mem::replace(filled, *filled + 1)
        };
        work(piece);
        let turn = turns.wait_while(lock(&sink), |(_, next, _)| next.is_some_and(|n| n != number));
        let (take, next @ Some(_), outcome) = &mut *turn.unwrap_or_else(PoisonError::into_inner)
        else {
            return false;
        };
        *outcome = take(piece);
        *next = outcome.is_ok().then_some(number + 1);
        turns.notify_all();
        outcome.is_ok()
    };
    let worker = |goes_on: &mut dyn FnMut() -> bool| {
        let mut piece = P::default();
        while goes_on() && step(&mut piece) {}
    };
    spread(MOST_THREADS, &worker, &|| {
        lock(&sink).1 = None;
        turns.notify_all();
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

    #[test]
    fn a_panic_at_any_stage_ends_the_job_and_frees_its_cores() {
        for (stage, at) in (0..3).flat_map(|stage| (0..20).map(move |at| (stage, at))) {
            let pass = |now: u8, piece: u32| assert!((now, piece) != (stage, at), "planted");
            let endless = |_| {
                let mut pieces = (0..).inspect(|piece| pass(0, *piece));
                in_order(
                    |piece: &mut u32| pieces.next().map(|next| *piece = next).is_some(),
                    |piece| drop(map([*piece; 2], |piece| pass(1, piece))),
                    |piece| Ok(()).inspect(|()| pass(2, *piece)),
                )
            };
            for jobs in [1, 3] {
                let panic = catch_unwind(|| map(0..jobs, endless)).unwrap_err();
                assert_eq!(panic.downcast_ref(), Some(&"planted"));
            }
        }
        // Other tests may hold cores for a while.
        let is_restored = |_| {
            thread::sleep(std::time::Duration::from_millis(10));
            IDLE_CORES.load(Relaxed) == cores() - 1
        };
        assert!((0..3000).any(is_restored));
    }
}
