//! Each rank's side of its messages and collectives, as records that sort next to the other sides.

use std::collections::{BTreeMap, HashSet};

use bytemuck::{Pod, Zeroable};
use foldhash::HashMap;

use crate::formats::otf2::{Collective, EventKind, Exchange, Location, Message};
use crate::post::otf2::trace::{Process, Trace};
use crate::post::sorter::{Keyed, Sorted, Sorter};
use crate::support::{Result, parallel};

const RECORDS_PER_APPEND: usize = 4096;
/// Requests whose end is not recorded would otherwise take memory without end.
const MOST_REQUESTS: usize = 1 << 18;
const DEEPEST_MPI_CALLS: usize = 64;
const SCANS: [u8; 2] = [14, 15];

/// The call that completed an operation, and so may have waited for it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Call {
    pub(super) enter: i64,
    pub(super) leave: i64,
    pub(super) function: u32,
    pub(super) thread: u32,
}

impl Call {
    pub(super) fn has_ended(&self) -> bool {
        self.leave > self.enter
    }
}

/// When an operation began.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Post {
    pub(super) time: i64,
    /// Keeps the order within one call or tick.
    serial: u32,
    /// 0 if the trace lacks the post, so that the time is that of the completing call.
    pub(super) thread: u32,
}

/// A send or a receive.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct End {
    /// The receiver, the sender, the communicator and the tag. MPI keeps messages of one channel in order.
    pub(super) channel: [u32; 4],
    pub(super) post: Post,
    pub(super) call: Call,
}

impl Keyed for End {
    type Key = ([u64; 2], i64, u32);

    fn key(&self) -> Self::Key {
        let [receiver, sender, comm, tag] = self.channel.map(u64::from);
        ([receiver << 32 | sender, comm << 32 | tag], self.post.time, self.post.serial)
    }
}

/// One rank's part in a collective.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Part {
    pub(super) comm: u32,
    pub(super) rank: u32,
    /// Which of the communicator's collectives it is. Non-blocking ones are counted apart.
    pub(super) number: u64,
    /// The world rank of the root or, in a scan, its own rank within the communicator.
    pub(super) root: u32,
    pub(super) operation: u16,
    pub(super) has_data: u16,
    pub(super) posted: i64,
    pub(super) call: Call,
}

impl Keyed for Part {
    type Key = (u32, u64, u32);

    fn key(&self) -> Self::Key {
        (self.comm, self.number, self.rank)
    }
}

/// What the trace leaves open.
#[derive(Default)]
pub(super) struct Gaps {
    /// For each rank, the receives that it posted and that never name their sender.
    pub(super) blind_receives: BTreeMap<u32, u64>,
    /// The communicators whose collectives one rank called from several threads, in an unknown order.
    pub(super) mixed_comms: HashSet<u32>,
    pub(super) unknown_peers: u64,
    /// For each function that has partners: the ticks in calls that name one, and in calls that name none.
    pub(super) ticks: BTreeMap<u32, [i64; 2]>,
}

pub(super) struct Gathered {
    pub(super) sends: Sorted<End>,
    pub(super) receives: Sorted<End>,
    pub(super) parts: Sorted<Part>,
    pub(super) gaps: Gaps,
}

struct Sorters {
    sends: Sorter<End>,
    receives: Sorter<End>,
    parts: Sorter<Part>,
}

/// Reads every rank, whatever the filters say, since any may be the cause of a wait.
pub(super) fn gather(trace: &Trace) -> Result<Gathered> {
    let folder = &trace.scratch_folder();
    let sorters = Sorters {
        sends: Sorter::new(folder),
        receives: Sorter::new(folder),
        parts: Sorter::new(folder),
    };
    let read = |process: &Process| {
        let mut rank = Rank { rank: process.rank, ..Rank::default() };
        for (location, thread) in process.locations.iter().zip(1..) {
            rank.thread = thread;
            rank.read(trace, location, &sorters)?;
        }
        Ok(rank.gaps)
    };
    let mut gaps = Gaps::default();
    for own in parallel::map(Vec::from_iter(trace.processes.iter().filter(|it| !it.is_extra)), read)
    {
        let own: Result<Gaps> = own;
        let Gaps { blind_receives, mixed_comms, unknown_peers, ticks } = own?;
        for (function, own) in ticks {
            let all = gaps.ticks.entry(function).or_default();
            *all = [0, 1].map(|at| all[at].saturating_add(own[at]));
        }
        gaps.blind_receives.extend(blind_receives);
        gaps.mixed_comms.extend(mixed_comms);
        gaps.unknown_peers += unknown_peers;
    }
    let Sorters { sends, receives, parts } = sorters;
    Ok(Gathered { sends: sends.finish(), receives: receives.finish(), parts: parts.finish(), gaps })
}

/// An operation whose completing call has not ended yet.
enum Completed {
    Send([u32; 4], Post),
    Receive([u32; 4], Post),
    Collective(Collective, Post, bool),
}

enum Request {
    Send([u32; 4], Post),
    Receive(Post),
    Collective(Post),
}

/// What a rank has done on one communicator.
struct Turns {
    /// Of blocking and of non-blocking collectives.
    counts: [u64; 2],
    thread: u32,
    position: Option<u32>,
}

#[derive(Default)]
struct Rank {
    rank: u32,
    thread: u32,
    serial: u32,
    /// The open MPI calls: function, start, and where their part of `completed` begins.
    calls: Vec<(u32, i64, usize)>,
    completed: Vec<Completed>,
    requests: HashMap<u64, Request>,
    /// Non-blocking collectives by their serial. Ranks agree on the order of the posts, and not of the ends.
    queue: BTreeMap<u32, Option<(Collective, i64, Call)>>,
    comms: HashMap<u32, Turns>,
    sends: Vec<End>,
    receives: Vec<End>,
    parts: Vec<Part>,
    gaps: Gaps,
}

impl Rank {
    /// Damage ends it in silence, since the profile's pass reports that.
    fn read(&mut self, trace: &Trace, location: &Location, sorters: &Sorters) -> Result<()> {
        let Ok(mut events) = trace.archive.events(location.id) else { return Ok(()) };
        let is_mpi = |function: u32| trace.functions[function as usize].is_of_any_binding;
        while let Some(Ok(event)) = events.next() {
            let time = trace.relative(event.time);
            match event.kind {
                EventKind::Enter { region } if is_mpi(trace.function_of(region)) => {
                    if self.calls.len() == DEEPEST_MPI_CALLS {
                        self.abandon_calls(trace);
                    }
                    self.calls.push((trace.function_of(region), time, self.completed.len()));
                }
                EventKind::Leave { region } if is_mpi(trace.function_of(region)) => {
                    self.leave(trace, time)
                }
                EventKind::Enter { .. } | EventKind::Leave { .. } => continue,
                _ => events.exchange().into_iter().for_each(|it| self.take(trace, it, time)),
            }
            if self.sends.len() + self.receives.len() + self.parts.len() >= RECORDS_PER_APPEND {
                self.append(sorters)?;
            }
        }
        self.abandon_calls(trace);
        self.abandon_requests(trace);
        self.append(sorters)
    }

    fn append(&mut self, sorters: &Sorters) -> Result<()> {
        sorters.sends.append(&mut self.sends)?;
        sorters.receives.append(&mut self.receives)?;
        sorters.parts.append(&mut self.parts)
    }

    fn take(&mut self, trace: &Trace, exchange: Exchange, time: i64) {
        self.serial = self.serial.wrapping_add(1);
        let (rank, start) = (self.rank, self.calls.last().map_or(time, |call| call.1));
        let post = Post { time: start, serial: self.serial, thread: self.thread };
        let mut peer = |message: &Message| {
            let peer = trace.archive.definitions().world_rank(message, rank);
            // A neighbour that is MPI_PROC_NULL has a negative number, and no message goes there.
            self.gaps.unknown_peers += u64::from(peer.is_none() && message.peer as i32 >= 0);
            peer
        };
        let completed = match exchange {
            Exchange::Send(message, request) => {
                let Some(peer) = peer(&message) else { return };
                let channel = [peer, rank, message.comm, message.tag];
                match request {
                    Some(request) => {
                        return self.request(trace, request, Request::Send(channel, post));
                    }
                    None => Completed::Send(channel, post),
                }
            }
            Exchange::Receive(message, request) => {
                let peer = peer(&message);
                let post = match request.map(|request| self.requests.remove(&request)) {
                    Some(Some(Request::Receive(post))) => post,
                    Some(_) => Post { thread: 0, ..post },
                    None => post,
                };
                let Some(peer) = peer else { return };
                Completed::Receive([rank, peer, message.comm, message.tag], post)
            }
            Exchange::Collective(collective, None) => Completed::Collective(collective, post, true),
            Exchange::Collective(collective, Some(request)) => match self.requests.remove(&request)
            {
                Some(Request::Collective(post)) => Completed::Collective(collective, post, false),
                _ => Completed::Collective(collective, post, false),
            },
            Exchange::SendCompleted(request) => match self.requests.remove(&request) {
                Some(Request::Send(channel, post)) => Completed::Send(channel, post),
                other => return other.into_iter().for_each(|it| self.abandon(it)),
            },
            Exchange::ReceivePosted(request) => {
                return self.request(trace, request, Request::Receive(post));
            }
            Exchange::CollectivePosted(request) => {
                self.queue.insert(post.serial, None);
                return self.request(trace, request, Request::Collective(post));
            }
            Exchange::Cancelled(request) => {
                self.requests.remove(&request);
                return;
            }
        };
        self.completed.push(completed);
        if self.calls.is_empty() {
            self.end(trace, 0, Call { enter: time, leave: time, function: 0, thread: self.thread });
        } else if self.completed.len() > MOST_REQUESTS {
            self.abandon_calls(trace);
        }
    }

    fn request(&mut self, trace: &Trace, number: u64, request: Request) {
        if self.requests.len().max(self.queue.len()) > MOST_REQUESTS {
            self.abandon_requests(trace);
        }
        self.requests.insert(number, request).into_iter().for_each(|earlier| self.abandon(earlier));
    }

    /// Its end is not recorded. A send still has its place in its channel.
    fn abandon(&mut self, request: Request) {
        match request {
            Request::Send(channel, post) => {
                let call =
                    Call { enter: post.time, leave: post.time, function: 0, thread: post.thread };
                self.sends.push(End { channel, post, call });
            }
            Request::Receive(_) => *self.gaps.blind_receives.entry(self.rank).or_default() += 1,
            Request::Collective(post) => _ = self.queue.remove(&post.serial),
        }
    }

    fn abandon_requests(&mut self, trace: &Trace) {
        std::mem::take(&mut self.requests).into_values().for_each(|request| self.abandon(request));
        self.queue.retain(|_, collective| collective.is_some());
        self.number_the_queue(trace);
    }

    /// A call without an end has no known wait.
    fn abandon_calls(&mut self, trace: &Trace) {
        while let Some((_, start, _)) = self.calls.last() {
            self.leave(trace, *start);
        }
    }

    fn leave(&mut self, trace: &Trace, leave: i64) {
        if let Some((function, enter, first)) = self.calls.pop() {
            if trace.functions[function as usize].has_partner {
                let ticks = &mut self.gaps.ticks.entry(function).or_default()
                    [usize::from(self.completed.len() == first)];
                *ticks = ticks.saturating_add(trace.ticks_within(enter, leave));
            }
            self.end(trace, first, Call { enter, leave, function, thread: self.thread });
        }
    }

    fn end(&mut self, trace: &Trace, first: usize, call: Call) {
        let mut completed = std::mem::take(&mut self.completed);
        for operation in completed.drain(first..) {
            match operation {
                Completed::Send(channel, post) => self.sends.push(End { channel, post, call }),
                Completed::Receive(channel, post) => {
                    self.receives.push(End { channel, post, call })
                }
                Completed::Collective(it, post, true) => {
                    self.add_part(trace, (it, post.time, call), 0)
                }
                Completed::Collective(it, post, false) => {
                    self.queue.insert(post.serial, Some((it, post.time, call)));
                    self.number_the_queue(trace);
                }
            }
        }
        self.completed = completed;
    }

    fn number_the_queue(&mut self, trace: &Trace) {
        while let Some((_, Some(collective))) = self.queue.first_key_value() {
            self.add_part(trace, *collective, 1);
            self.queue.pop_first();
        }
    }

    /// `kind` is 0 for a blocking collective, and 1 for another.
    fn add_part(
        &mut self,
        trace: &Trace,
        (it, posted, call): (Collective, i64, Call),
        kind: usize,
    ) {
        let (comms, rank, comm) = (&trace.archive.definitions().communicators, self.rank, it.comm);
        match comms.size(comm) {
            None => return self.gaps.unknown_peers += 1,
            Some(..=1) => return,
            Some(_) => {}
        }
        let new = Turns { counts: [0; 2], thread: self.thread, position: None };
        let turns = self.comms.entry(comm).or_insert(new);
        if turns.thread != self.thread {
            self.gaps.mixed_comms.insert(comm);
        }
        let root = if SCANS.contains(&it.operation) {
            turns.position = turns.position.or_else(|| comms.position(comm, rank));
            turns.position
        } else {
            comms.world_rank(comm, it.root, rank)
        };
        turns.counts[kind] += 1;
        self.parts.push(Part {
            comm,
            rank,
            number: turns.counts[kind] | (kind as u64) << 63,
            root: root.unwrap_or(u32::MAX),
            operation: it.operation.into(),
            has_data: it.has_data.into(),
            posted,
            call,
        });
    }
}
