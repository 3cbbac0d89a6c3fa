//! Sums up the time of one profile by part and by stack, in bounded memory. Every reader fills one.

use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::names::{demangled, short_name};
use super::note::Note;
use crate::model::{Part, PartId, PartKind, Profile, StackFrame, name_within};
use crate::secrets;
use crate::support::Coded;

/// Of each kind, so that ranges whose names hold a counter leave room for the kernels.
const MOST_NAMES: usize = 20_000;
const LONGEST_NAME: usize = 240;
const MOST_LABELS: usize = 200_000;
const MOST_BYTES_OF_FULL_NAMES: usize = 16 << 20;
const MOST_FULL_NAMES_OF_A_PART: usize = 8;
const MOST_TOTALS: usize = 200_000;
const MOST_FRAMES: usize = 300_000;
const OTHER_NAMES: &str = "(other names)";

/// The number of no name, and of the frame that has no caller.
pub(super) const NONE: u32 = u32::MAX;

/// The numbers of a short name and of a full one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Label {
    pub(super) name: u32,
    pub(super) full_name: u32,
}

/// The numbers of the names of what was open on the host.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Origin {
    pub(super) operator: u32,
    pub(super) range: u32,
}

impl Origin {
    pub(super) const UNKNOWN: Self = Self { operator: NONE, range: NONE };
    /// Of work whose launch the trace lacks, as when that came before the profiler began.
    pub(super) const UNSEEN: Self = Self { operator: NONE - 1, range: NONE };
}

#[derive(Clone, Copy, Default)]
struct Total {
    calls: u64,
    amount: f64,
    /// How much of both lies outside the marked steps.
    outside_calls: u64,
    outside_amount: f64,
}

/// Amounts are in any one unit, until [`finish`](Self::finish) is told which.
#[derive(Default)]
pub(in crate::post) struct Tally {
    /// By the hash of a text and its kind.
    labels: HashMap<u64, Label>,
    names: IndexSet<Arc<str>, RandomState>,
    names_by_kind: [usize; PartKind::ALL.len()],
    full_names: Vec<String>,
    bytes_of_full_names: usize,
    totals: IndexMap<(PartKind, Label, Origin), Total, RandomState>,
    /// The own amount of each frame, by its caller and its name.
    frames: IndexMap<(u32, u32), f64, RandomState>,
    pub(super) notes: Vec<Note>,
}

impl Tally {
    /// `text` makes the name from the bytes, the first time that they are met.
    #[inline]
    pub(super) fn label_with(
        &mut self,
        kind: PartKind,
        bytes: &[u8],
        text: impl FnOnce(&[u8]) -> String,
    ) -> Label {
        let hash = xxh3_64_with_seed(bytes, kind as u64);
        match self.labels.get(&hash) {
            Some(label) => *label,
            None => self.new_label(kind, hash, &text(bytes)),
        }
    }

    pub(super) fn label(&mut self, kind: PartKind, name: &[u8]) -> Label {
        self.label_with(kind, name, |name| String::from_utf8_lossy(name).into_owned())
    }

    #[cold]
    fn new_label(&mut self, kind: PartKind, hash: u64, text: &str) -> Label {
        let is_code = matches!(kind, PartKind::Kernel | PartKind::Function);
        let full = if is_code { demangled(text) } else { text.into() };
        let full = secrets::known().mask(&full);
        let short = if is_code { short_name(&full) } else { full.to_string() };
        let short = name_within(&short, LONGEST_NAME);
        let mut label = Label { name: self.name_number(kind, &short), full_name: NONE };
        if self.labels.len() < MOST_LABELS {
            if short != full && self.bytes_of_full_names < MOST_BYTES_OF_FULL_NAMES {
                label.full_name = self.full_names.len() as u32;
                self.bytes_of_full_names += full.len();
                self.full_names.push(full.into_owned());
            }
            self.labels.insert(hash, label);
        }
        label
    }

    pub(super) fn name_number(&mut self, kind: PartKind, mut name: &str) -> u32 {
        if name.is_empty() {
            name = "(no name)";
        }
        if let Some(known) = self.names.get_index_of(name) {
            return known as u32;
        }
        self.names_by_kind[kind as usize] += 1;
        if self.names_by_kind[kind as usize] > MOST_NAMES {
            self.note(Note::TooManyNames);
            name = OTHER_NAMES;
        }
        self.names.insert_full(name.into()).0 as u32
    }

    pub(super) fn name(&self, number: u32) -> &str {
        &self.names[number as usize]
    }

    pub(super) fn note(&mut self, note: Note) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// The number of a total, for [`add_to`](Self::add_to).
    #[inline]
    pub(super) fn total(&mut self, kind: PartKind, label: Label, origin: Origin) -> u32 {
        let mut key = (kind, label, origin);
        if self.totals.len() >= MOST_TOTALS && !self.totals.contains_key(&key) {
            key = (kind, Label { full_name: NONE, ..label }, Origin::UNKNOWN);
        }
        let entry = self.totals.entry(key);
        let number = entry.index() as u32;
        entry.or_default();
        number
    }

    #[inline]
    pub(super) fn add_to(&mut self, total: u32, calls: u64, amount: f64) {
        let total = &mut self.totals[total as usize];
        total.calls = total.calls.saturating_add(calls);
        total.amount += amount;
    }

    /// Says that so much of what was added lies outside the marked steps.
    #[inline]
    pub(super) fn set_outside_steps(&mut self, total: u32, calls: u64, amount: f64) {
        let total = &mut self.totals[total as usize];
        total.outside_calls += calls;
        total.outside_amount += amount;
    }

    pub(in crate::post) fn add_named(
        &mut self,
        kind: PartKind,
        name: &str,
        calls: u64,
        amount: f64,
    ) {
        let label = self.label(kind, name.as_bytes());
        let total = self.total(kind, label, Origin::UNKNOWN);
        self.add_to(total, calls, amount);
    }

    pub(super) fn add_function(&mut self, label: Label, calls: u64, amount: f64) {
        let total = self.total(PartKind::Function, label, Origin::UNKNOWN);
        self.add_to(total, calls, amount);
    }

    /// The number of a frame. Once there are too many, a new one counts for its caller.
    #[inline]
    pub(super) fn frame(&mut self, caller: u32, name: u32) -> u32 {
        let is_full = self.frames.len() >= MOST_FRAMES;
        let entry = self.frames.entry((caller, name));
        if is_full && matches!(entry, indexmap::map::Entry::Vacant(_)) {
            return caller;
        }
        let number = entry.index() as u32;
        entry.or_default();
        number
    }

    #[inline]
    pub(super) fn add_to_frame(&mut self, frame: u32, amount: f64) {
        if let Some((_, own)) = self.frames.get_index_mut(frame as usize) {
            *own += amount;
        }
    }

    /// Gives a sample to the last function of a stack.
    pub(super) fn add_stack(&mut self, outermost_first: &[Label], amount: f64) {
        let Some(leaf) = outermost_first.last() else { return };
        let mut frame = NONE;
        // A closure has the name of its function, and recursion would only make the graph tall.
        for calls in outermost_first.chunk_by(|caller, callee| caller.name == callee.name) {
            frame = self.frame(frame, calls[0].name);
        }
        self.add_to_frame(frame, amount);
        self.add_function(*leaf, 0, amount);
    }

    /// For each kernel, the operator of all its launches that were seen, if they have only one.
    fn only_operators(&self) -> HashMap<Label, u32> {
        let mut operators = HashMap::default();
        for (kind, label, origin) in self.totals.keys() {
            if kind.is_on_gpu() && *origin != Origin::UNSEEN {
                let known = operators.entry(*label).or_insert(origin.operator);
                if *known != origin.operator {
                    *known = NONE;
                }
            }
        }
        operators
    }

    /// `per_second` is how much of an amount makes a second.
    pub(in crate::post) fn finish(self, per_second: f64) -> Profile {
        let text = |number: u32| self.names.get_index(number as usize).map(ToString::to_string);
        let mut sums = HashMap::<(PartKind, u32, u32), Sum>::default();
        let operators = self.only_operators();
        for ((kind, label, origin), total) in &self.totals {
            let mut origin = *origin;
            if origin == Origin::UNSEEN {
                origin.operator = operators.get(label).copied().unwrap_or(NONE);
            }
            sums.entry((*kind, label.name, origin.operator))
                .or_default()
                .add(*label, origin, *total);
        }
        let has_calls = self.totals.values().any(|total| total.calls > 0);
        let part = |((kind, name, operator), sum): ((PartKind, u32, u32), Sum)| {
            let full_names = largest_first(sum.by_full_name).into_iter();
            let full_names = full_names.filter_map(|number| self.full_names.get(number as usize));
            Part {
                id: PartId { kind, name: self.name(name).to_owned(), operator: text(operator) },
                calls: has_calls.then_some(sum.total.calls),
                seconds: sum.total.amount / per_second,
                outside_steps: (sum.total.outside_amount / per_second, sum.total.outside_calls),
                range: largest_first(sum.by_range).first().and_then(|range| text(*range)),
                full_names: full_names.take(MOST_FULL_NAMES_OF_A_PART).cloned().collect(),
            }
        };
        let frame = |((caller, name), amount): (&(u32, u32), &f64)| StackFrame {
            caller: Some(*caller).filter(|caller| *caller != NONE),
            name: Arc::clone(&self.names[*name as usize]),
            seconds: amount / per_second,
        };
        Profile {
            stacks: self.frames.iter().map(frame).collect(),
            notes: self.notes.iter().map(Coded::coded).collect(),
            ..Profile::of_parts(sums.into_iter().map(part).collect())
        }
    }
}

/// The totals that make up one part.
#[derive(Default)]
struct Sum {
    total: Total,
    by_full_name: HashMap<u32, f64>,
    by_range: HashMap<u32, f64>,
}

impl Sum {
    fn add(&mut self, label: Label, origin: Origin, total: Total) {
        self.total.calls = self.total.calls.saturating_add(total.calls);
        self.total.amount += total.amount;
        self.total.outside_calls += total.outside_calls;
        self.total.outside_amount += total.outside_amount;
        *self.by_full_name.entry(label.full_name).or_default() += total.amount;
        *self.by_range.entry(origin.range).or_default() += total.amount;
    }
}

fn largest_first(amounts: HashMap<u32, f64>) -> Vec<u32> {
    let mut amounts: Vec<(u32, f64)> = amounts.into_iter().collect();
    amounts.sort_by(|left, right| right.1.total_cmp(&left.1).then(left.0.cmp(&right.0)));
    amounts.into_iter().map(|(number, _)| number).collect()
}
