//! What each rank's main thread did over time: work, MPI and waits.

use super::rank::Thread;
use super::trace::Trace;
use super::waits::{Clocks, Waits};
use crate::formats::otf2::{EventKind, Location};
use crate::render::charts::{Activity, Lanes};
use crate::support::{Result, parallel};

pub(super) struct MainThread<'a> {
    pub(super) rank: u32,
    pub(super) location: &'a Location,
    pub(super) thread: Thread,
}

/// `threads` are in the order of their ranks.
pub(super) fn lanes(
    trace: &Trace,
    threads: &[MainThread],
    waits: Option<&Waits>,
    clocks: &Clocks,
) -> Result<Lanes> {
    let seconds = |rank: u32, start: i64, end: i64| {
        let span = trace.clip(start, end).unwrap_or_default();
        [span.start, span.end].map(|time| trace.seconds(clocks.aligned(rank, time)))
    };
    let whole = |it: &MainThread| seconds(it.rank, it.thread.span.start, it.thread.span.end);
    let mut lanes =
        Lanes::new(threads.iter().map(|it| it.rank).collect(), threads.iter().flat_map(whole));
    parallel::map(
        Vec::from_iter(lanes.each_mut().zip(threads.chunks(Lanes::ranks_a_lane(threads.len())))),
        |(lane, threads)| {
            for it in threads {
                lane.add(Activity::Any, whole(it));
                let (mut depth, mut start) = (0_u64, 0);
                let is_mpi =
                    |region| trace.functions[trace.function_of(region) as usize].is_of_any_binding;
                for event in trace.archive.events(it.location.id).into_iter().flatten().flatten() {
                    let time = trace.relative(event.time);
                    match event.kind {
                        EventKind::Enter { region } if is_mpi(region) => {
                            (start, depth) = (if depth == 0 { time } else { start }, depth + 1)
                        }
                        EventKind::Leave { region } if is_mpi(region) && depth > 0 => {
                            depth -= 1;
                            if depth == 0 {
                                lane.add(Activity::Mpi, seconds(it.rank, start, time));
                            }
                        }
                        _ => {}
                    }
                }
            }
        },
    );
    waits.map_or(Ok(()), |waits| {
        waits.each(|wait| {
            if let Ok(at) = threads.binary_search_by_key(&wait.rank, |it| it.rank)
                && threads[at].thread.number == wait.thread
            {
                let activity = [Activity::LateSender, Activity::LateReceiver, Activity::Collective]
                    [wait.kind() as usize];
                lanes.of(at).add(activity, seconds(wait.rank, wait.start, wait.end));
            }
            Ok(())
        })
    })?;
    Ok(lanes)
}
