//! One location's events as the steps that a profile needs. A large location is decoded ahead, on another thread.

use super::trace::Trace;
use crate::formats::otf2::{EventKind, Events};
use crate::support::{Error, Result, parallel};

/// Small enough to stay in the caches.
const STEPS_PER_BATCH: usize = 1 << 14;

/// Each begins with its time, or has none.
#[derive(Clone, Copy)]
pub(super) enum Step {
    Enter(i64, u32),
    Leave(i64, u32),
    /// The receiver's world rank if it is known, and the bytes.
    Send(Option<u32>, u64),
    Counter(i64, u32, f64),
}

pub(super) struct Steps<'a> {
    events: Events<'a>,
    rank: u32,
    /// The times of the first and of the latest event.
    pub(super) first: Option<i64>,
    pub(super) last: i64,
    pub(super) count: u64,
    /// What ended the events early.
    pub(super) damage: Option<Error>,
}

impl<'a> Steps<'a> {
    pub(super) fn new(events: Events<'a>, rank: u32) -> Self {
        Self { events, rank, first: None, last: 0, count: 0, damage: None }
    }

    /// Gives `take` all of them in order.
    #[inline(always)]
    pub(super) fn each(
        &mut self,
        trace: &Trace,
        is_large: bool,
        mut take: impl FnMut(Step) -> Result<()> + Send,
    ) -> Result<()> {
        if !is_large {
            return self.decode(trace, usize::MAX, take).map(drop);
        }
        let mut has_more = true;
        parallel::in_order(
            |batch: &mut Vec<Step>| {
                batch.clear();
                let keep = |step| {
                    batch.push(step);
                    Ok(())
                };
                let had_more = has_more;
                has_more =
                    had_more && self.decode(trace, STEPS_PER_BATCH, keep).is_ok_and(|more| more);
                had_more
            },
            |_| {},
            |batch| batch.iter().copied().try_for_each(&mut take),
        )
    }

    /// Decodes at most so many events, and returns whether more may follow.
    #[inline(always)]
    fn decode(
        &mut self,
        trace: &Trace,
        most: usize,
        mut take: impl FnMut(Step) -> Result<()>,
    ) -> Result<bool> {
        for _ in 0..most {
            let event = match self.events.next() {
                Some(Ok(event)) => event,
                end => {
                    self.damage = end.and_then(Result::err);
                    return Ok(false);
                }
            };
            let time = trace.relative(event.time);
            (self.last, self.count) = (time, self.count + 1);
            self.first.get_or_insert(time);
            match event.kind {
                EventKind::Enter { region } => take(Step::Enter(time, trace.function_of(region)))?,
                EventKind::Leave { region } => take(Step::Leave(time, trace.function_of(region)))?,
                _ if trace.clip(time, time).is_none() => {}
                EventKind::MpiSend(message) => take(Step::Send(
                    trace.archive.definitions().world_rank(&message, self.rank),
                    message.bytes,
                ))?,
                _ => self.counters(time).into_iter().try_for_each(&mut take)?,
            }
        }
        Ok(true)
    }

    #[inline(never)]
    fn counters(&self, time: i64) -> Vec<Step> {
        let mut steps = Vec::new();
        self.events.counters(|id, value| {
            steps.extend(value.is_finite().then_some(Step::Counter(time, id, value)))
        });
        steps
    }
}
