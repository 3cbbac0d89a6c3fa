//! From the timed events of a host and its GPUs, in any order, to a profile.
//!
//! The events are sorted through scratch files, so that a trace of any size takes little memory.

use bytemuck::{Pod, Zeroable};
use foldhash::{HashMap, HashSet};

use super::lane::{Gap, Lane, Open};
use super::note::Note;
use super::tally::{Label, NONE, Origin, Tally};
use crate::model::{PartKind, Profile};
use crate::post::sorter::{Keyed, Queue, Sorted};
use crate::support::Result;

/// The id of no launch and no operator.
pub(super) const NO_ID: u64 = u64::MAX;
/// Threads and GPUs beyond so many share the last one's timeline.
const MOST_LANES: usize = 65_536;
const NANOSECONDS: f64 = 1e9;
/// Less overlap than this share is the rounding of the timestamps.
const NOTABLE_OVERLAP: f64 = 0.01;
const NOTHING_ON_HOST: &str = "(nothing recorded on the host)";

/// What an event is. Times are in nanoseconds.
#[derive(Debug, Clone, Copy)]
pub(super) struct Event {
    pub(super) kind: PartKind,
    pub(super) label: Label,
    /// Any number that tells its thread or its GPU from the others.
    pub(super) lane: u64,
    pub(super) start: i64,
    pub(super) end: i64,
    /// What a call of the GPU's runtime has in common with the work that it launched.
    pub(super) launch: u64,
    /// The same for an operator. It serves where the trace has no such calls.
    pub(super) operator: u64,
}

/// An event as it is sorted.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Span {
    start: i64,
    end: i64,
    launch: u64,
    operator: u64,
    name: u32,
    full_name: u32,
    lane: u32,
    kind: u32,
}

impl Span {
    fn kind(&self) -> PartKind {
        PartKind::ALL[self.kind as usize]
    }

    fn label(&self) -> Label {
        Label { name: self.name, full_name: self.full_name }
    }
}

impl Keyed for Span {
    /// Of two that begin together, the longer holds the other.
    type Key = (i64, std::cmp::Reverse<i64>);

    fn key(&self) -> Self::Key {
        (self.start, std::cmp::Reverse(self.end))
    }
}

/// What was open on the host when it launched the work with this id.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Launch {
    id: u64,
    operator: u32,
    range: u32,
    thread: u64,
}

impl Keyed for Launch {
    type Key = u64;

    fn key(&self) -> u64 {
        self.id
    }
}

/// A piece of a GPU's time, which is idle if it has no name, with the id of the launch behind it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Launched {
    id: u64,
    span: Span,
}

impl Keyed for Launched {
    type Key = u64;

    fn key(&self) -> u64 {
        self.id
    }
}

#[derive(Default)]
pub(super) struct Timeline {
    pub(super) tally: Tally,
    host: Queue<Span>,
    gpu: Queue<Span>,
    threads: HashMap<u64, u32>,
    gpus: HashMap<u64, u32>,
    has_launches: bool,
    /// The threads that have more than Python functions.
    working_threads: HashSet<u32>,
    /// From the first to the last of the GPUs' work and of what the program marked.
    window: Option<(i64, i64)>,
    /// From the first to the last of the marked steps.
    steps: Option<(i64, i64)>,
}

/// The stretch of time in which the marked steps lie. Without any, it is all time.
#[derive(Clone, Copy)]
struct Steps {
    first: i64,
    last: i64,
}

impl Steps {
    /// A GPU may go on with the last step's work after the host has ended it.
    fn on_gpu(self) -> Self {
        Self { last: i64::MAX, ..self }
    }

    fn time_within(self, (from, to): (i64, i64)) -> i64 {
        to.min(self.last).saturating_sub(from.max(self.first)).max(0)
    }

    /// Adds a stretch to a total, with the calls that begin at its start.
    #[inline]
    fn add(self, tally: &mut Tally, total: u32, calls: u64, (from, to): (i64, i64)) {
        let time = to.saturating_sub(from);
        tally.add_to(total, calls, time as f64);
        if from < self.first || to > self.last {
            let calls = if (self.first..=self.last).contains(&from) { 0 } else { calls };
            tally.set_outside_steps(total, calls, (time - self.time_within((from, to))) as f64);
        }
    }
}

impl Timeline {
    #[inline]
    pub(super) fn add(&mut self, event: Event) -> Result<()> {
        let Event { kind, label, start, launch, operator, .. } = event;
        let end = event.end.max(start);
        let (lanes, queue) = if kind.is_on_gpu() {
            (&mut self.gpus, &mut self.gpu)
        } else {
            (&mut self.threads, &mut self.host)
        };
        let unused = lanes.len() as u32;
        let lane = if lanes.len() < MOST_LANES {
            *lanes.entry(event.lane).or_insert(unused)
        } else {
            lanes.get(&event.lane).copied().unwrap_or(unused - 1)
        };
        if !kind.is_on_gpu() && (kind != PartKind::Function || launch != NO_ID) {
            self.working_threads.insert(lane);
        }
        if kind == PartKind::Function {
            self.has_launches |= launch != NO_ID;
        } else {
            let (first, last) = self.window.unwrap_or((start, end));
            self.window = Some((first.min(start), last.max(end)));
        }
        if kind == PartKind::Phase {
            let (first, last) = self.steps.unwrap_or((start, end));
            self.steps = Some((first.min(start), last.max(end)));
        }
        let Label { name, full_name } = label;
        queue.push(Span { start, end, launch, operator, name, full_name, lane, kind: kind as u32 })
    }

    pub(super) fn finish(self) -> Result<Profile> {
        let (first, last) = self.steps.unwrap_or((i64::MIN, i64::MAX));
        let mut summing = Summing {
            steps: Steps { first, last },
            tally: self.tally,
            host: self.host.finish()?,
            threads: self.threads.len(),
            working_threads: self.working_threads,
            has_gpu: !self.gpus.is_empty(),
            has_launches: self.has_launches,
        };
        let (launches, lanes) = summing.sum_up_host()?;
        let busiest = (0..lanes.len()).max_by_key(|thread| lanes[*thread].spans).unwrap_or(0);
        if let Some(window) = self.window.filter(|_| summing.has_gpu) {
            let pieces = summing.divide_gpus(&self.gpu.finish()?, self.gpus.len(), window)?;
            let gaps = summing.sum_up_gpus(&pieces, &launches, busiest as u64)?;
            summing.sum_up_idle_time(&gaps)?;
        }
        let steps = lanes.iter().map(Lane::steps).max().filter(|steps| *steps > 0);
        Ok(Profile {
            steps,
            unrecorded_seconds: lanes[busiest].unrecorded as f64 / NANOSECONDS,
            follows_gpu: summing.has_gpu,
            ..summing.tally.finish(NANOSECONDS)
        })
    }
}

struct Summing {
    steps: Steps,
    tally: Tally,
    host: Sorted<Span>,
    threads: usize,
    working_threads: HashSet<u32>,
    has_gpu: bool,
    has_launches: bool,
}

impl Summing {
    fn id_of(&self, span: &Span) -> u64 {
        if self.has_launches { span.launch } else { span.operator }
    }

    fn lanes(&self) -> Vec<Lane> {
        vec![Lane::default(); self.threads.max(1)]
    }

    /// Gives each of the host's events its own time.
    fn sum_up_host(&mut self) -> Result<(Sorted<Launch>, Vec<Lane>)> {
        let mut lanes = self.lanes();
        let mut launches = Queue::default();
        let steps = self.steps;
        let spend = |tally: &mut Tally, open: Option<&Open>, from: i64, to: i64| {
            if let Some(open) = open {
                steps.add(tally, open.total, 0, (from, to));
                tally.add_to_frame(open.frame, to.saturating_sub(from) as f64);
            }
        };
        let mut spans = self.host.read()?;
        while let Some(span) = spans.next()? {
            // Such a thread, as that of a progress bar, mostly waits, and so would mirror every change.
            if !self.working_threads.is_empty() && !self.working_threads.contains(&span.lane) {
                self.tally.note(Note::BackgroundThreads);
                continue;
            }
            let id = self.id_of(&span);
            let tally = &mut self.tally;
            let lane = &mut lanes[span.lane as usize];
            let mut unrecorded = 0;
            lane.advance(span.start, |open, from, to| {
                spend(tally, open, from, to);
                if open.is_none() {
                    unrecorded = steps.time_within((from, to));
                }
            });
            if lane.spans > 0 {
                lane.unrecorded = lane.unrecorded.saturating_add(unrecorded);
            }
            let mut open = lane.child(span.kind(), span.name, span.end);
            open.total = tally.total(span.kind(), span.label(), Origin::UNKNOWN);
            open.frame = tally.frame(open.frame, span.name);
            steps.add(tally, open.total, 1, (span.start, span.start));
            lane.enter(open);
            if self.has_gpu && id != NO_ID {
                let Origin { operator, range } = open.origin;
                launches.push(Launch { id, operator, range, thread: span.lane.into() })?;
            }
        }
        for lane in &mut lanes {
            lane.advance(i64::MAX, |open, from, to| spend(&mut self.tally, open, from, to));
        }
        Ok((launches.finish()?, lanes))
    }

    /// Divides each GPU's time into work and gaps. A gap belongs to the launch that ended it.
    fn divide_gpus(
        &mut self,
        work: &Sorted<Span>,
        gpus: usize,
        window: (i64, i64),
    ) -> Result<Sorted<Launched>> {
        let mut pieces = Queue::default();
        let gap = |id: u64, start: i64, end: i64| Launched {
            id,
            span: Span { start, end, name: NONE, ..Span::zeroed() },
        };
        // For each GPU, until when it is busy and with which launch.
        let mut latest = vec![(window.0, NO_ID); gpus];
        let mut overlap = 0.0;
        let mut spans = work.read()?;
        while let Some(span) = spans.next()? {
            let id = self.id_of(&span);
            let busy_until = latest[span.lane as usize].0;
            if span.start > busy_until {
                pieces.push(gap(id, busy_until, span.start))?;
            } else {
                overlap += busy_until.min(span.end).saturating_sub(span.start) as f64;
            }
            latest[span.lane as usize] = (busy_until.max(span.end), id);
            pieces.push(Launched { id, span })?;
        }
        for (busy_until, id) in latest {
            if busy_until < window.1 {
                pieces.push(gap(id, busy_until, window.1))?;
            }
        }
        let share = overlap / (gpus as f64 * window.1.saturating_sub(window.0) as f64);
        if share > NOTABLE_OVERLAP {
            self.tally.note(Note::Overlap { share });
        }
        pieces.finish()
    }

    /// Ties the work to its operators. Returns the gaps, each with the thread that ended it.
    fn sum_up_gpus(
        &mut self,
        pieces: &Sorted<Launched>,
        launches: &Sorted<Launch>,
        usual_thread: u64,
    ) -> Result<Sorted<Gap>> {
        let mut gaps = Queue::default();
        let mut launches = launches.read()?;
        let mut pieces = pieces.read()?;
        while let Some(Launched { id, span }) = pieces.next()? {
            while launches.next_if(|launch| launch.id < id)?.is_some() {}
            let launch = launches.peek().filter(|launch| launch.id == id);
            if span.name == NONE {
                let thread = launch.map_or(usual_thread, |launch| launch.thread);
                gaps.push(Gap { start: span.start, end: span.end, thread })?;
            } else {
                let origin = launch.map_or(Origin::UNSEEN, |launch| Origin {
                    operator: launch.operator,
                    range: launch.range,
                });
                let total = self.tally.total(span.kind(), span.label(), origin);
                self.steps.on_gpu().add(&mut self.tally, total, 1, (span.start, span.end));
            }
        }
        gaps.finish()
    }

    /// Names each gap after what its thread was doing.
    fn sum_up_idle_time(&mut self, gaps: &Sorted<Gap>) -> Result<()> {
        let mut lanes = self.lanes();
        let tally = &mut self.tally;
        let nothing = tally.name_number(PartKind::Idle, NOTHING_ON_HOST);
        let steps = self.steps.on_gpu();
        let mut spend = |open: Option<&Open>, is_new: bool, stretch: (i64, i64)| {
            let label = Label { name: open.map_or(nothing, |open| open.activity), full_name: NONE };
            let range = open.map_or(NONE, |open| open.origin.range);
            let range = if range == label.name { NONE } else { range };
            let total = tally.total(PartKind::Idle, label, Origin { operator: NONE, range });
            steps.add(tally, total, is_new.into(), stretch);
        };
        let mut gaps = gaps.read()?;
        let mut spans = self.host.read()?;
        loop {
            let span = spans.next()?;
            let until = span.map_or(i64::MAX, |span| span.start);
            while let Some(gap) = gaps.next_if(|gap| gap.start <= until)? {
                let lane = &mut lanes[gap.thread as usize];
                lane.advance_in_gaps(gap.start, &mut spend);
                lane.begin_gap(gap.end);
            }
            let Some(span) = span else { break };
            let lane = &mut lanes[span.lane as usize];
            lane.advance_in_gaps(span.start, &mut spend);
            lane.enter(lane.child(span.kind(), span.name, span.end));
        }
        for lane in &mut lanes {
            lane.advance_in_gaps(i64::MAX, &mut spend);
        }
        Ok(())
    }
}

/// The name of a marked range without its counters, and what it is.
pub(super) fn marked_range(name: &[u8]) -> (PartKind, &[u8]) {
    // PyTorch's `emit_nvtx` marks each operator as `aten::mul, seq = 4, op_id = 9`.
    let counters = [&b", seq = "[..], b", op_id = "];
    if let Some(end) = counters.iter().find_map(|mark| memchr::memmem::find(name, mark)) {
        let name = &name[..end];
        return step_name(name).map_or((PartKind::Operator, name), |step| (PartKind::Phase, step));
    }
    step_name(name).map_or((PartKind::Region, name), |step| (PartKind::Phase, step))
}

/// The word of a name that marks one of several equal steps, such as `ProfilerStep#5` or `step 5`.
#[inline]
pub(super) fn step_name(name: &[u8]) -> Option<&[u8]> {
    const WORDS: [&[u8]; 4] = [b"ProfilerStep", b"step", b"iteration", b"iter"];
    if !name.last()?.is_ascii_digit() {
        return None;
    }
    let is_of_number = |byte: &u8| byte.is_ascii_digit() || b"# _".contains(byte);
    let word = &name[..=name.iter().rposition(|byte| !is_of_number(byte))?];
    // `step1` and `step2` are more likely different things than repeats.
    let is_set_off = !name[word.len()].is_ascii_digit();
    (is_set_off && WORDS.iter().any(|known| known.eq_ignore_ascii_case(word))).then_some(word)
}
