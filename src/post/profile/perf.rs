//! Reads the text of `perf script`.

use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;

use super::note::Note;
use super::perf_line::{Frame, Header};
use super::tally::{Label, NONE, Tally};
use super::text::{each_line, is_blank_or_comment};
use crate::formats::text_input::TextFile;
use crate::model::{PartKind, Profile, is_standard_library};
use crate::support::{Progress, Result, quantile};

/// Their periods are nanoseconds.
const CLOCKS: [&str; 2] = ["cpu-clock", "task-clock"];
/// These come at a steady rate while a thread runs, so the times of their samples show that rate.
const STEADY: [&str; 3] = ["cycles", "cpu-cycles", "samples"];
/// Their stacks show where a thread stopped running.
const SWITCHES: [&str; 3] = ["context-switches", "cs", "sched_switch"];
const MOST_RATES: usize = 100_000;
const MOST_THREADS: usize = 20_000;
const MOST_OTHER_EVENTS: usize = 16;
const DEEPEST: usize = 1024;

pub(super) fn recognise(head: &str) -> bool {
    let lines = head.lines().map(str::trim_end).filter(|line| !is_blank_or_comment(line));
    let mut lines = lines.take(50).peekable();
    while let Some(line) = lines.next() {
        let Some(header) = Header::parse(line) else { continue };
        let frames = [Some(header.rest), lines.peek().copied()];
        if frames
            .into_iter()
            .flatten()
            .any(|frame| frame.ends_with(')') && Frame::parse(frame).is_some())
        {
            return true;
        }
    }
    false
}

/// The sample whose stack is being read.
struct Sample {
    thread: i64,
    /// `None` for a switch.
    amount: Option<f64>,
    /// The innermost first.
    user: Vec<Label>,
    kernel: Vec<Label>,
}

/// The samples of the event that counts.
#[derive(Default)]
struct Samples {
    event: String,
    tally: Tally,
    count: u64,
    amount: f64,
    has_periods: bool,
    /// Each thread's latest time, and the events of a second between two of its samples.
    latest: HashMap<i64, f64>,
    rates: Vec<f64>,
    /// The seconds of waiting, by the stack in which it began.
    waits: HashMap<Vec<Label>, f64>,
    /// Where each thread last stopped running.
    stopped_in: HashMap<i64, Vec<Label>>,
}

#[derive(Default)]
struct Parser {
    samples: Samples,
    sample: Option<Sample>,
    other_events: IndexSet<String>,
    /// The threads that run, or would if they had a core.
    running: HashSet<i64>,
    all_waiting_since: Option<f64>,
    /// Until then, only their samples show the threads that ran when the recording began.
    has_thread_stopped: bool,
}

pub(super) fn read(file: &TextFile, progress: &Progress) -> Result<Profile> {
    let mut parser = Parser::default();
    let notes = each_line(file, progress, |line| parser.take(line))?;
    parser.end_sample();
    let mut samples = parser.samples;
    samples.tally.notes.extend(notes);
    if !parser.other_events.is_empty() {
        let others = parser.other_events.into_iter().collect();
        samples.tally.note(Note::OtherEvents { used: samples.event.clone(), others });
    }
    Ok(samples.finish())
}

fn is_time(event: &str) -> bool {
    CLOCKS.contains(&event) || STEADY.contains(&event)
}

impl Parser {
    fn take(&mut self, line: &str) -> bool {
        if is_blank_or_comment(line) {
            return true;
        }
        if !line.starts_with('\t')
            && let Some(header) = Header::parse(line)
        {
            self.end_sample();
            self.begin(&header);
            return true;
        }
        // Other indented lines are source lines or registers.
        self.add_frame(line);
        line.starts_with([' ', '\t'])
    }

    fn begin(&mut self, header: &Header) {
        let event = header.event_name();
        if event.starts_with("PERF_RECORD_") {
            return self.follow_threads(header);
        }
        if !self.has_thread_stopped {
            self.mark_running(header.thread);
        }
        let amount = if SWITCHES.contains(&event) {
            None
        } else if self.counts(event) {
            Some(self.samples.count_in(header))
        } else {
            return;
        };
        self.sample =
            Some(Sample { thread: header.thread, amount, user: Vec::new(), kernel: Vec::new() });
        self.add_frame(header.rest);
    }

    /// The first event counts, unless a later one is the first that measures time.
    fn counts(&mut self, event: &str) -> bool {
        let current = &self.samples.event;
        if current == event {
            return true;
        }
        if current.is_empty() {
            self.samples.event = event.to_owned();
            return true;
        }
        let is_better = is_time(event) && !is_time(current);
        if self.other_events.len() < MOST_OTHER_EVENTS {
            self.other_events.insert(if is_better { current.clone() } else { event.to_owned() });
        }
        if is_better {
            self.samples = Samples { event: event.to_owned(), ..Samples::default() };
        }
        is_better
    }

    fn add_frame(&mut self, line: &str) {
        let (Some(sample), Some(frame)) = (&mut self.sample, Frame::parse(line)) else { return };
        let tally = &mut self.samples.tally;
        let label = if frame.symbol.is_empty() {
            let binary = frame.binary.trim_matches(['[', ']']);
            let binary = if binary.is_empty() { "unknown" } else { binary };
            tally.label(PartKind::Function, format!("[{binary}]").as_bytes())
        } else {
            tally.label(PartKind::Function, frame.symbol.as_bytes())
        };
        // An inlined `wrapping_add` or `operator[]` is the work of the function that holds it.
        if frame.is_inlined && is_standard_library(tally.name(label.name)) {
            return;
        }
        let frames = if frame.is_in_kernel { &mut sample.kernel } else { &mut sample.user };
        if frames.len() < DEEPEST {
            frames.push(label);
        }
    }

    /// The kernel's time goes to the function that called it, or that touched the page.
    fn end_sample(&mut self) {
        let Some(Sample { thread, amount, user, kernel }) = self.sample.take() else { return };
        let samples = &mut self.samples;
        let is_known = |label: &Label| samples.tally.name(label.name) != "[unknown]";
        let mut stack = if kernel.is_empty() || user.iter().any(is_known) { user } else { kernel };
        stack.reverse();
        match amount {
            Some(amount) => {
                if stack.is_empty() {
                    stack.push(samples.tally.label(PartKind::Function, b"[unknown]"));
                }
                samples.tally.add_stack(&stack, amount);
            }
            None if samples.stopped_in.len() < MOST_THREADS => {
                samples.stopped_in.insert(thread, stack);
            }
            None => {}
        }
    }

    fn mark_running(&mut self, thread: i64) {
        self.all_waiting_since = None;
        if self.running.len() < MOST_THREADS {
            self.running.insert(thread);
        }
    }

    /// A wait counts only while all threads wait, and for the thread that ends it. Otherwise a
    /// shell or a thread pool would mirror every change of the thread that it waits for.
    fn follow_threads(&mut self, header: &Header) {
        let is_switch = header.event.starts_with("PERF_RECORD_SWITCH");
        let mut details = header.rest.split_whitespace();
        let details = (details.next(), details.next());
        if is_switch && details.0 == Some("IN") {
            let stack = self.samples.stopped_in.remove(&header.thread).unwrap_or_default();
            if let Some((since, now)) = self.all_waiting_since.take().zip(header.time) {
                *self.samples.waits.entry(stack).or_default() += (now - since).max(0.0);
            }
            self.mark_running(header.thread);
        } else if is_switch && details.1 == Some("preempt") {
            self.mark_running(header.thread);
        } else if is_switch || header.event.starts_with("PERF_RECORD_EXIT") {
            self.has_thread_stopped = true;
            self.running.remove(&header.thread);
            if self.running.is_empty() {
                self.all_waiting_since = header.time;
            }
        }
    }
}

impl Samples {
    /// Returns the sample's amount.
    fn count_in(&mut self, header: &Header) -> f64 {
        let amount = header.period.unwrap_or(1.0);
        self.has_periods |= header.period.is_some();
        self.count += 1;
        self.amount += amount;
        if let Some(now) = header.time
            && self.rates.len().max(self.latest.len()) < MOST_RATES
            && let Some(before) = self.latest.insert(header.thread, now)
            && now > before
        {
            self.rates.push(amount / (now - before));
        }
        amount
    }

    fn finish(mut self) -> Profile {
        let rate = if CLOCKS.contains(&self.event.as_str()) && self.has_periods {
            Some(1e9)
        } else if is_time(&self.event) {
            Some(quantile(&mut self.rates, 0.5)).filter(|rate| *rate > 0.0)
        } else if self.event.is_empty() {
            Some(1.0)
        } else {
            None
        };
        let mut counted = None;
        match rate {
            Some(rate) => self.add_waits(rate),
            None => {
                let event =
                    if self.has_periods { self.event.clone() } else { "samples".to_owned() };
                self.tally.note(Note::Counted { event: event.clone() });
                counted = Some(event);
            }
        }
        let per_second = rate.unwrap_or(Profile::COUNTS_PER_SECOND);
        let sample_seconds = self.amount / per_second / self.count.max(1) as f64;
        Profile { counted, sample_seconds, ..self.tally.finish(per_second) }
    }

    fn add_waits(&mut self, per_second: f64) {
        let mut waits: Vec<(Vec<Label>, f64)> = self.waits.drain().collect();
        waits.sort_by(|left, right| right.1.total_cmp(&left.1));
        for (mut stack, seconds) in waits {
            let name = match stack.pop() {
                Some(leaf) => format!("{} (waiting)", self.tally.name(leaf.name)),
                None => "(waiting)".to_owned(),
            };
            stack.push(Label {
                name: self.tally.name_number(PartKind::Function, &name),
                full_name: NONE,
            });
            self.tally.add_stack(&stack, seconds * per_second);
        }
    }
}
