//! Goes through the events of one rank's locations.

use std::ops::Range;

use foldhash::HashMap;

use super::calls::{Call, Calls};
use super::chrome::Slices;
use super::counters::{CounterProfile, Readings};
use super::steps::{Step, Steps};
use super::trace::{Edge, Process, Trace};
use super::waits::Clocks;
use crate::formats::otf2::Location;
use crate::post::Progress;
use crate::support::{Error, Result};

/// Enters whose Leaves never come would otherwise take memory without end.
const DEEPEST_STACK: usize = 1 << 20;

/// One function's calls, and their times in ticks.
#[derive(Default, Clone, Copy)]
pub(super) struct Spent {
    pub(super) calls: u64,
    pub(super) inclusive: i64,
    pub(super) exclusive: i64,
}

/// One location's functions and counters, each by its id.
pub(super) struct Findings<'a> {
    pub(super) location: &'a Location,
    pub(super) functions: Vec<(u32, Spent)>,
    pub(super) counters: Vec<(u32, CounterProfile)>,
}

/// A thread's times, in ticks.
#[derive(Default, Clone)]
pub(super) struct Thread {
    /// Its place among its rank's locations, from 1.
    pub(super) number: u32,
    /// From its first to its last event.
    pub(super) span: Range<i64>,
    pub(super) mpi_ticks: i64,
    /// All its time, and that in MPI, between `MPI_Init` and `MPI_Finalize`.
    pub(super) inner: (i64, i64),
}

/// Events that have no partner.
#[derive(Default, Clone, Copy)]
pub(super) struct Unmatched {
    pub(super) count: u64,
    /// The time, the rank and the function of the earliest.
    pub(super) first: Option<(i64, u32, u32)>,
}

impl Unmatched {
    pub(super) fn add(&mut self, other: Self) {
        self.count += other.count;
        self.first = self.first.into_iter().chain(other.first).min();
    }

    fn one(time: i64, rank: u32, function: u32) -> Self {
        Self { count: 1, first: Some((time, rank, function)) }
    }
}

#[derive(Default, Clone, Copy)]
pub(super) struct Traffic {
    pub(super) messages: u64,
    pub(super) bytes: u64,
}

#[derive(Clone, Copy)]
struct Frame {
    function: u32,
    start: i64,
    /// The time of the calls within it.
    within: i64,
    /// The function's inclusive time, and the time in MPI, when it began. Its end replaces what
    /// calls within it have added to those.
    before: (i64, i64),
}

/// What is counted afresh for each rank.
#[derive(Default)]
pub(super) struct Counts {
    pub(super) mpi_calls: u64,
    pub(super) mpi_ticks: i64,
    /// The thread with most MPI time. Total time breaks a tie.
    pub(super) main_thread: Thread,
    pub(super) sent: HashMap<u32, Traffic>,
    pub(super) unmatched_enters: Unmatched,
    pub(super) unmatched_leaves: Unmatched,
    pub(super) unknown_peers: u64,
    /// The files that could not be read to their end.
    pub(super) losses: Vec<String>,
}

/// One rank's findings. It is used again for later ranks.
#[derive(Default)]
pub(super) struct Rank<'a> {
    pub(super) process: Option<&'a Process<'a>>,
    pub(super) counts: Counts,
    pub(super) locations: Vec<Findings<'a>>,
    pub(super) calls: Calls,
    pub(super) slices: Slices,
    /// A scratch file could not be written.
    pub(super) failure: Option<Error>,
    /// Of the present location, by function. Only those in `called` are not zero.
    spent: Vec<Spent>,
    called: Vec<u32>,
    readings: HashMap<u32, Readings>,
    /// The end of `MPI_Init` and the start of `MPI_Finalize`, each with the time in MPI until then.
    edges: [Option<(i64, i64)>; 2],
    stack: Vec<Frame>,
    /// When each open MPI call began. Like the script, the call list pairs them whatever their names.
    mpi_starts: Vec<i64>,
    /// How often each function is on the stack.
    depths: Vec<u32>,
}

impl Rank<'_> {
    pub(super) fn number(&self) -> u32 {
        self.process.map_or(0, |process| process.rank)
    }

    pub(super) fn read(&mut self, trace: &Trace, clocks: &Clocks, progress: &Progress) {
        self.spent.resize(trace.functions.len(), Spent::default());
        self.depths.resize(trace.functions.len(), 0);
        self.counts = Counts::default();
        self.locations.clear();
        let mut read = || {
            let locations = self.process.into_iter().flat_map(|process| &process.locations);
            for (location, thread) in locations.zip(1..) {
                self.slices.begin_thread(
                    self.number(),
                    thread,
                    &location.name,
                    clocks.of(self.number()),
                );
                self.read_location(trace, location, thread)?;
                self.called.sort_unstable();
                let spent =
                    |function| (function, std::mem::take(&mut self.spent[function as usize]));
                let functions = self.called.drain(..).map(spent).collect();
                let counters =
                    self.readings.drain().map(|(id, it)| (id, it.profile(trace.archive, id)));
                let mut counters = Vec::from_iter(counters);
                counters.sort_unstable_by_key(|(id, _)| *id);
                self.locations.push(Findings { location, functions, counters });
                let file = trace.archive.event_file(location.id);
                progress.advance(file.metadata().map_or(0, |found| found.len()));
            }
            self.calls.finish(trace)
        };
        self.failure = read().err();
    }

    fn read_location(&mut self, trace: &Trace, location: &Location, number: u32) -> Result<()> {
        let rank = self.number();
        let lose = |error| format!("{error}. All events of this location of rank {rank} are lost");
        let events = trace.archive.events(location.id).map_err(lose);
        let Ok(events) = events.map_err(|loss| self.counts.losses.push(loss)) else {
            return Ok(());
        };
        let (mut steps, mpi_before) = (Steps::new(events, rank), self.counts.mpi_ticks);
        let is_large = trace.largest_location == Some(location.id);
        steps.each(
            trace,
            is_large,
            #[inline(always)]
            |step| self.take(trace, step),
        )?;
        let Steps { first, last, count, damage, .. } = steps;
        self.counts.losses.extend(damage.map(|error| {
            let (claimed, seconds) = (location.event_count, trace.seconds(last));
            format!("{error}. Of its {claimed} events on rank {rank}, {count} up to {seconds:.6} s are used")
        }));
        // The time in an MPI call that never ended is not known to be work.
        let is_mpi = |frame: &Frame| trace.functions[frame.function as usize].is_mpi;
        let waiting = self.stack.last().filter(|top| is_mpi(top) && top.within == 0);
        let end = waiting.map_or(last, |top| top.start);
        while let Some(frame) = self.abandon() {
            if let Some(span) = trace.clip(frame.start, last) {
                self.slices.add(trace, frame.function, span, true)?;
            }
        }
        self.mpi_starts.clear();
        let [init, finalize] = std::mem::take(&mut self.edges);
        let Some(first) = first else { return Ok(()) };
        let [init, finalize] =
            [init.unwrap_or((first, mpi_before)), finalize.unwrap_or((end, self.counts.mpi_ticks))];
        let thread = Thread {
            number,
            span: trace.clip(first, end).unwrap_or_default(),
            mpi_ticks: self.counts.mpi_ticks - mpi_before,
            inner: (trace.ticks_within(init.0, finalize.0), (finalize.1 - init.1).max(0)),
        };
        let weight = |it: &Thread| (it.mpi_ticks, it.span.end - it.span.start);
        if weight(&thread) > weight(&self.counts.main_thread) {
            self.counts.main_thread = thread;
        }
        Ok(())
    }

    #[inline(always)]
    fn take(&mut self, trace: &Trace, step: Step) -> Result<()> {
        match step {
            Step::Enter(time, function) => self.enter(trace, function, time),
            Step::Leave(time, function) => self.leave(trace, function, time)?,
            Step::Send(Some(peer), bytes) => {
                let sent = self.counts.sent.entry(peer).or_default();
                (sent.messages, sent.bytes) = (sent.messages + 1, sent.bytes.saturating_add(bytes));
            }
            Step::Send(None, _) => self.counts.unknown_peers += 1,
            Step::Counter(time, id, value) => {
                self.readings.entry(id).or_insert(Readings::NONE).add(value);
                self.slices.add_counter(trace, id, time, value)?;
            }
        }
        Ok(())
    }

    #[cold]
    fn mark(&mut self, trace: &Trace, edge: Edge, frame: &Frame, end: i64) {
        let mpi_ticks = frame.before.1;
        self.edges[edge as usize] = Some(match edge {
            Edge::Init => (end, mpi_ticks.saturating_add(trace.ticks_within(frame.start, end))),
            Edge::Finalize => (frame.start, mpi_ticks),
        });
    }

    #[inline(always)]
    fn enter(&mut self, trace: &Trace, function: u32, start: i64) {
        let before = (self.spent[function as usize].inclusive, self.counts.mpi_ticks);
        let frame = Frame { function, start, within: 0, before };
        if self.stack.len().max(self.mpi_starts.len()) == DEEPEST_STACK {
            self.forget_the_oldest();
        }
        self.stack.push(frame);
        self.depths[function as usize] += 1;
        if trace.functions[function as usize].is_mpi {
            self.mpi_starts.push(start);
        }
    }

    #[cold]
    fn forget_the_oldest(&mut self) {
        let rank = self.number();
        for frame in self.stack.drain(..self.stack.len().saturating_sub(DEEPEST_STACK / 2)) {
            self.depths[frame.function as usize] -= 1;
            self.counts.unmatched_enters.add(Unmatched::one(frame.start, rank, frame.function));
        }
        self.mpi_starts.drain(..self.mpi_starts.len().saturating_sub(DEEPEST_STACK / 2));
    }

    #[inline(always)]
    fn leave(&mut self, trace: &Trace, function: u32, end: i64) -> Result<()> {
        let known = &trace.functions[function as usize];
        if known.is_mpi
            && let Some(start) = self.mpi_starts.pop()
            && known.is_listed
            && trace.clip(start, end).is_some()
        {
            self.calls.add(trace, Call { start, end, function })?;
        }
        if self.stack.last().is_none_or(|top| top.function != function)
            && !self.unwind_to(trace, function)
        {
            let rank = self.number();
            self.counts.unmatched_leaves.add(Unmatched::one(end, rank, function));
            return Ok(());
        }
        let Some(frame) = self.stack.pop() else { return Ok(()) };
        self.depths[frame.function as usize] -= 1;
        if let Some(edge) = known.edge.filter(|_| known.is_mpi) {
            self.mark(trace, edge, &frame, end);
        }
        let Some(span) = trace.clip(frame.start, end) else { return Ok(()) };
        let ticks = span.end - span.start;
        if let Some(caller) = self.stack.last_mut() {
            caller.within = caller.within.saturating_add(ticks);
        }
        if known.is_mpi {
            self.counts.mpi_calls += 1;
            self.counts.mpi_ticks = frame.before.1.saturating_add(ticks);
        }
        if !known.is_listed {
            return Ok(());
        }
        let Spent { calls, inclusive, exclusive } = &mut self.spent[function as usize];
        self.called.extend((*calls == 0).then_some(function));
        *calls += 1;
        *inclusive = if frame.function == function { frame.before.0 } else { *inclusive }
            .saturating_add(ticks);
        *exclusive = exclusive.saturating_add((ticks - frame.within).max(0));
        self.slices.add(trace, function, span, false)
    }

    /// Brings the call that a Leave ends to the top of the stack. False if there is none.
    #[cold]
    fn unwind_to(&mut self, trace: &Trace, function: u32) -> bool {
        let is_mpi = |function: u32| trace.functions[function as usize].is_mpi;
        if self.depths[function as usize] == 0 {
            return is_mpi(function) && self.stack.last().is_some_and(|top| is_mpi(top.function));
        }
        while self.stack.last().is_some_and(|top| top.function != function) {
            self.abandon();
        }
        true
    }

    /// Drops the top call, whose end is not known.
    fn abandon(&mut self) -> Option<Frame> {
        let frame = self.stack.pop()?;
        self.depths[frame.function as usize] -= 1;
        let rank = self.number();
        self.counts.unmatched_enters.add(Unmatched::one(frame.start, rank, frame.function));
        if let Some(caller) = self.stack.last_mut() {
            caller.within = caller.within.saturating_add(frame.within);
        }
        Some(frame)
    }
}
