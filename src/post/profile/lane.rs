//! What is open on one thread of the host, as time goes by.

use bytemuck::{Pod, Zeroable};

use super::tally::{NONE, Origin};
use crate::model::PartKind;
use crate::post::sorter::Keyed;

/// Events that are open beyond so many give their time to those around them.
const DEEPEST: usize = 2048;

/// A time in which a GPU ran nothing, with the thread that it waited for.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Gap {
    pub(super) start: i64,
    pub(super) end: i64,
    pub(super) thread: u64,
}

impl Keyed for Gap {
    type Key = i64;

    fn key(&self) -> i64 {
        self.start
    }
}

/// An event that has begun.
#[derive(Clone, Copy)]
pub(super) struct Open {
    kind: PartKind,
    end: i64,
    /// The innermost operator and range, which may be this event.
    pub(super) origin: Origin,
    /// The name that tells best what the thread is doing: that of the operator which the program
    /// called, and not of those which that one calls.
    pub(super) activity: u32,
    is_within_operator: bool,
    /// The numbers of its total and its frame in the tally.
    pub(super) total: u32,
    pub(super) frame: u32,
}

/// Events need not nest: a range may begin in one function and end in another. The time always
/// goes to the open event that began last.
#[derive(Clone)]
pub(super) struct Lane {
    open: Vec<Open>,
    now: i64,
    /// The end of each gap that has begun, and the activity that was last met in it.
    gaps: Vec<(i64, Option<u32>)>,
    pub(super) spans: u64,
    /// The time between its events.
    pub(super) unrecorded: i64,
    steps: u32,
    steps_with_operators: u32,
    /// The end of the latest step, until an operator is met in it.
    empty_step_end: Option<i64>,
}

impl Default for Lane {
    fn default() -> Self {
        Self {
            open: Vec::new(),
            now: i64::MIN,
            gaps: Vec::new(),
            spans: 0,
            unrecorded: 0,
            steps: 0,
            steps_with_operators: 0,
            empty_step_end: None,
        }
    }
}

impl Lane {
    /// Gives `spend` each stretch of time up to `until`, with the event that has it.
    #[inline]
    pub(super) fn advance(&mut self, until: i64, mut spend: impl FnMut(Option<&Open>, i64, i64)) {
        loop {
            let top = self.open.last();
            let end = top.map_or(until, |top| top.end.min(until));
            if end > self.now {
                spend(top, self.now, end);
                self.now = end;
            }
            if self.open.pop_if(|top| top.end <= until).is_none() {
                return;
            }
        }
    }

    /// Gives `spend` the stretches that lie in gaps: the event, whether its activity is new in
    /// that gap, and the stretch.
    #[inline]
    pub(super) fn advance_in_gaps(
        &mut self,
        until: i64,
        spend: &mut impl FnMut(Option<&Open>, bool, (i64, i64)),
    ) {
        let mut gaps = std::mem::take(&mut self.gaps);
        self.advance(until, |open, from, to| {
            let activity = Some(open.map_or(NONE, |open| open.activity));
            for (end, last_activity) in gaps.iter_mut().filter(|(end, _)| *end > from) {
                spend(open, *last_activity != activity, (from, to.min(*end)));
                *last_activity = activity;
            }
        });
        gaps.retain(|(end, _)| *end > until);
        self.gaps = gaps;
    }

    pub(super) fn begin_gap(&mut self, end: i64) {
        self.gaps.push((end, None));
    }

    /// An event that begins now, with the frame of its parent.
    #[inline]
    pub(super) fn child(&self, kind: PartKind, name: u32, end: i64) -> Open {
        // A range outlasts the function that opened it.
        let is_range = matches!(kind, PartKind::Region | PartKind::Phase);
        let parent = self.open.iter().rfind(|parent| !is_range || parent.end >= end);
        let mut origin = parent.map_or(Origin::UNKNOWN, |parent| parent.origin);
        match kind {
            PartKind::Operator => origin.operator = name,
            PartKind::Region => origin.range = name,
            _ => {}
        }
        let outer = parent.filter(|parent| parent.is_within_operator && !is_range);
        Open {
            kind,
            end,
            origin,
            activity: outer.map_or(name, |outer| outer.activity),
            is_within_operator: outer.is_some() || kind == PartKind::Operator,
            total: NONE,
            frame: parent.map_or(NONE, |parent| parent.frame),
        }
    }

    #[inline]
    pub(super) fn enter(&mut self, open: Open) {
        self.spans += 1;
        if matches!(open.kind, PartKind::Region | PartKind::Phase) {
            // The last step has ended within the function that begins this one, and lies beneath it.
            self.open.retain(|outer| outer.end > self.now);
        }
        if open.kind == PartKind::Phase {
            // One step may be marked twice, by the profiler and by the program.
            if !self.open.iter().any(|outer| outer.kind == PartKind::Phase) {
                self.steps = self.steps.saturating_add(1);
                self.empty_step_end = Some(open.end);
            }
        } else if open.kind == PartKind::Operator
            && self.empty_step_end.take().is_some_and(|end| self.now < end)
        {
            self.steps_with_operators = self.steps_with_operators.saturating_add(1);
        }
        if self.open.len() < DEEPEST {
            self.open.push(open);
        }
    }

    /// A loop that ends with `step()` leaves an empty last step, which is none.
    pub(super) fn steps(&self) -> u32 {
        if self.steps - self.steps_with_operators == 1 && self.empty_step_end.is_some() {
            self.steps_with_operators.max(1)
        } else {
            self.steps
        }
    }
}
