//! How long each call waited, and for whom.

use std::cmp::Reverse;

use bytemuck::{Pod, Zeroable};

use super::WaitKind;
use super::clocks::{Clocks, Evidence};
use super::gather::{Call, End, Gathered, Part};
use super::matching::{Instance, Pattern};
use crate::post::otf2::trace::Trace;
use crate::post::sorter::{Keyed, RUN, Sorted, Sorter};
use crate::support::Result;

/// A partner that seems to come this share of a call's length after its end still counts, since clocks are not exact.
const SLACK: f64 = 0.02;

/// Its times are by the waiting rank's own clock.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(in crate::post::otf2) struct Wait {
    pub(in crate::post::otf2) rank: u32,
    pub(in crate::post::otf2) thread: u32,
    pub(in crate::post::otf2) start: i64,
    pub(in crate::post::otf2) end: i64,
    pub(super) function: u32,
    pub(super) cause: u32,
    kind: u32,
    /// 1 for one of the waits in each message or collective, so that those can be counted.
    pub(super) occasions: u32,
}

impl Wait {
    pub(in crate::post::otf2) fn kind(&self) -> WaitKind {
        WaitKind::ALL[self.kind as usize]
    }
}

impl Keyed for Wait {
    type Key = (u64, i64, Reverse<i64>, u32);

    /// The longest wait of a call comes first.
    fn key(&self) -> Self::Key {
        (
            u64::from(self.rank) << 32 | u64::from(self.thread),
            self.start,
            Reverse(self.end),
            self.kind,
        )
    }
}

pub(super) struct Replayed {
    pub(super) waits: Sorted<Wait>,
    pub(super) evidence: Evidence,
    /// Sends and receives without a partner.
    pub(super) unmatched: u64,
    pub(super) incomplete_collectives: u64,
}

struct Replay<'a> {
    trace: &'a Trace<'a>,
    clocks: &'a Clocks,
    sorter: Sorter<Wait>,
    recent: Vec<Wait>,
    /// Whether a wait of the present message or collective is counted.
    is_counted: bool,
}

pub(super) fn replay(trace: &Trace, gathered: &Gathered, clocks: &Clocks) -> Result<Replayed> {
    let sorter = Sorter::new(&trace.scratch_folder());
    let mut replay = Replay { trace, clocks, sorter, recent: Vec::new(), is_counted: false };
    let mut evidence = Evidence::default();
    let incomplete_collectives = gathered.collectives(trace, |instance| {
        evidence.add_collective(clocks, instance);
        replay.collective(instance);
        replay.end_occasion()
    })?;
    let unmatched = gathered.messages(|send, receive| {
        evidence.add_message(
            clocks,
            send,
            receive,
            trace.functions[send.call.function as usize].is_synchronous,
        );
        replay.message(send, receive);
        replay.end_occasion()
    })?;
    replay.sorter.append(&mut replay.recent)?;
    Ok(Replayed { waits: replay.sorter.finish(), evidence, unmatched, incomplete_collectives })
}

impl Replay<'_> {
    fn end_occasion(&mut self) -> Result<()> {
        self.is_counted = false;
        if self.recent.len() < RUN { Ok(()) } else { self.sorter.append(&mut self.recent) }
    }

    /// The last aligned time at which a partner can have come, if the call waited for it.
    fn deadline(&self, rank: u32, call: &Call) -> i64 {
        let slack = (call.leave - call.enter) as f64 * SLACK;
        self.clocks.aligned(rank, call.leave).saturating_add(slack as i64)
    }

    /// `came` is the aligned time at which the `cause` came.
    fn add(&mut self, kind: WaitKind, (rank, call): (u32, &Call), (came, cause): (i64, u32)) {
        let ticks = (came - self.clocks.aligned(rank, call.enter)).min(call.leave - call.enter);
        if ticks <= 0 || !self.trace.functions[call.function as usize].may_wait {
            return;
        }
        let span = self.trace.clip(call.enter, call.enter + ticks);
        if let Some(span) = span.filter(|span| !span.is_empty() && self.trace.is_chosen(rank)) {
            self.recent.push(Wait {
                rank,
                thread: call.thread,
                start: span.start,
                end: span.end,
                function: call.function,
                cause,
                kind: kind as u32,
                occasions: (!std::mem::replace(&mut self.is_counted, true)).into(),
            });
        }
    }

    fn message(&mut self, send: &End, receive: &End) {
        let [receiver, sender, ..] = send.channel;
        let sent = self.clocks.aligned(sender, send.post.time);
        self.add(WaitKind::LateSender, (receiver, &receive.call), (sent, sender));
        // A send that ended before its receive was posted went into a buffer, and did not wait.
        let posted = self.clocks.aligned(receiver, receive.post.time);
        let is_in_time = posted <= self.clocks.aligned(sender, send.call.leave);
        if receive.post.thread != 0
            && (is_in_time || self.trace.functions[send.call.function as usize].is_synchronous)
        {
            self.add(WaitKind::LateReceiver, (sender, &send.call), (posted, receiver));
        }
    }

    fn collective(&mut self, instance: &Instance) {
        let (clocks, parts) = (self.clocks, instance.parts);
        let came = |part: &Part| (clocks.aligned(part.rank, part.posted), part.rank);
        // Takes the arrivals that a part depends on, of which the last is the latest.
        let mut wait = |part: &Part, arrivals: &[(i64, u32)]| {
            let deadline =
                if instance.is_binding { i64::MAX } else { self.deadline(part.rank, &part.call) };
            if let Some(last) = arrivals[..arrivals.partition_point(|it| it.0 <= deadline)].last() {
                self.add(WaitKind::Collective, (part.rank, &part.call), *last);
            }
        };
        let all = || {
            let mut all = Vec::from_iter(parts.iter().map(came));
            all.sort_unstable();
            all
        };
        match (instance.pattern, instance.root()) {
            (Pattern::AllToAll, _) => {
                let all = all();
                parts.iter().for_each(|part| wait(part, &all));
            }
            (Pattern::FromRoot, Some(root)) => {
                parts.iter().for_each(|part| wait(part, &[came(root)]))
            }
            (Pattern::ToRoot, Some(root)) => wait(root, &all()),
            (Pattern::Scan, _) => {
                parts[1..].iter().fold(came(&parts[0]), |last, part| {
                    wait(part, &[last]);
                    last.max(came(part))
                });
            }
            (_, None) => {}
        }
    }
}
