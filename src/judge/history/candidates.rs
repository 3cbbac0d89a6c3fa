//! The changes and suspects of one test on all its setups, before other tests have had their say.

use std::ops::Range;

use super::branch_runs::History;
use super::change::{Change, Direction, Kind};
use super::finding::OF_SOFTWARE;
use super::judged::Judged;
use super::occasions::Occasions;
use super::parts::levels_around;
use crate::dataset::Series;
use crate::judge::gate::Gate;
use crate::judge::stats::changes::{Shift, centre, clear_runs, held_until};
use crate::judge::stats::together::{Gaps, SMALL, Step, runs_by_itself};

/// So many runs on either side of a change show whether a peer took it too.
const PEER_RUNS: usize = 5;
/// A peer has moved if it went this share of the way.
const PEER_SHARE: f64 = 1.0 / 3.0;
/// A step that has not held after so many runs is no suspect either.
const LONGEST_SUSPICION: usize = 20;

pub(super) struct Candidate {
    pub(super) change: Change,
    pub(super) step: Step,
    /// How many runs it has lasted, if it is a suspect for as long as nothing confirms it.
    pub(super) as_suspect: Option<usize>,
    pub(super) peers: Peers,
    /// The contexts of its old and its new level. A failure has none.
    pub(super) levels: Option<[Range<u32>; 2]>,
}

/// The other setups with the same series, as far as they have run since.
#[derive(Default)]
pub(super) struct Peers {
    pub(super) moved: Vec<String>,
    pub(super) stayed: Vec<String>,
    /// When another machine had stayed for two runs, if none has moved.
    pub(super) alone_since: Option<i64>,
}

/// What every candidate of one history needs.
pub(super) struct Setting<'a> {
    pub(super) history: &'a History,
    pub(super) gate: &'a Gate,
    pub(super) occasions: Occasions<'a>,
    pub(super) series_count: usize,
}

impl Setting<'_> {
    /// `all` are the judged series of the same test, on every setup.
    pub(super) fn candidates(&self, judged: &Judged, all: &[&Judged]) -> Vec<Candidate> {
        let Judged { detection, trend, .. } = judged;
        let changes = judged.changes();
        let suspect = judged.suspect(&changes);
        let mut found = Vec::new();
        let mut level_start = 0;
        for (shift, change) in detection.shifts.iter().zip(changes) {
            let mut candidate = self.candidate(judged, all, shift, level_start, change);
            candidate.step.confirmed = self.own_confirmation(judged, shift, &candidate);
            level_start = shift.between.end;
            found.push(candidate);
        }
        if let Some((shift, suspect)) = detection.pending.as_ref().zip(suspect) {
            let mut candidate = self.candidate(judged, all, shift, level_start, suspect);
            candidate.as_suspect = Some(trend.values.len() - shift.between.start);
            if judged.ends_short_lived_improvement(&detection.shifts, shift) {
                candidate.step.clear_runs.clear();
                candidate.step.has_lasted = None;
            }
            found.push(candidate);
        }
        super::ids::number(found.iter_mut().map(|candidate| &mut candidate.change));
        found
    }

    fn candidate(
        &self,
        judged: &Judged,
        all: &[&Judged],
        shift: &Shift,
        level_start: usize,
        change: Change,
    ) -> Candidate {
        let Judged { trend, policy, .. } = judged;
        let start = shift.between.start;
        let peers = self.peers(judged, all, shift);
        let last = trend.values.len() - 1;
        let gaps = |before: usize, after: usize| {
            self.occasions.gaps(trend.contexts[before], trend.contexts[after.min(last)])
        };
        let mut step =
            self.step(&change, trend.contexts[start], gaps(start - 1, shift.between.end));
        let possible = gaps(shift.may_begin.start - 1, shift.may_begin.end - 1);
        step.possible_gaps =
            *possible.start().min(step.gaps.start())..=*possible.end().max(step.gaps.end());
        step.alone_since = peers.alone_since;
        step.is_small = change.change.abs() < SMALL * policy.limit;
        if change.kind == Kind::Step && change.direction == Direction::Worse {
            let (count, size) = clear_runs(&trend.values, level_start, start, policy.limit);
            step.size = size;
            step.clear_runs =
                (start..start + count).map(|index| trend.context(index).time).collect();
            let end = start + step.runs_to_follow() - 1;
            step.has_lasted = (end <= last).then(|| trend.context(end).time);
        }
        let runs = trend.values.len() - start;
        let is_recent = runs <= LONGEST_SUSPICION && change.direction == Direction::Worse;
        let levels = Some(levels_around(judged, shift, level_start));
        Candidate { change, step, as_suspect: is_recent.then_some(runs), peers, levels }
    }

    /// A step that nothing has confirmed. `first_context` is its first at the new level.
    pub(super) fn step(&self, change: &Change, first_context: u32, gaps: Gaps) -> Step {
        let Series { key, .. } = &self.history.dataset.series[change.series];
        let function = change.name.split('[').next().unwrap_or_default();
        let software = change.coded_notes.iter().filter(|note| OF_SOFTWARE.contains(&note.code));
        let software: String = software.map(|note| note.text.as_str()).collect();
        Step {
            software: (!software.is_empty())
                .then(|| xxhash_rust::xxh3::xxh3_64(software.as_bytes())),
            is_within_commit: change.commits.0.is_some() && change.commits.0 == change.commits.1,
            magnitude: change.first_size(),
            test: key.test,
            function: xxhash_rust::xxh3::xxh3_64(function.as_bytes()) as u32,
            metric: key.metric.unwrap_or(u32::MAX),
            machine: self.occasions.machines[first_context as usize],
            run: self.occasions.of_context(first_context),
            is_worse: change.direction == Direction::Worse,
            is_drift: change.kind == Kind::Drift,
            size: 0.0,
            is_small: false,
            possible_gaps: gaps.clone(),
            gaps,
            clear_runs: Vec::new(),
            has_lasted: None,
            alone_since: None,
            confirmed: None,
        }
    }

    /// The time of the run with which a series confirmed a shift by itself.
    fn own_confirmation(
        &self,
        judged: &Judged,
        shift: &Shift,
        candidate: &Candidate,
    ) -> Option<i64> {
        let Judged { trend, policy, detection, .. } = judged;
        let mut index = shift.confirmed_at;
        // The stricter rule is for what would raise an alarm.
        let change = &candidate.change;
        if change.direction == Direction::Worse && !detection.is_exact {
            let runs = runs_by_itself(
                candidate.step.is_small,
                candidate.step.is_alone_at(trend.context(index).time),
                self.series_count,
            );
            match held_until(&trend.values, shift, runs, policy.limit) {
                Some(held) => index = held,
                None if change.is_open_regression() => return None,
                // It becomes known only as it ends, and so renames no finding that it joins.
                None if change.ended.is_some() => return change.ended,
                None => {}
            }
        }
        let time = trend.context(index).time;
        // An older commit may have run late, and then the run that confirms is not the last to have come.
        Some(match (index == shift.confirmed_at, candidate.change.new) {
            (false, _) => time,
            (true, true) => time.max(self.history.latest_batch_began),
            (true, false) => time.min(self.history.latest_batch_began - 1),
        })
    }

    fn peers(&self, judged: &Judged, all: &[&Judged], shift: &Shift) -> Peers {
        let key = |judged: &Judged| self.history.dataset.series[judged.series].key;
        let machine = |judged: &Judged| self.occasions.machines[judged.trend.contexts[0] as usize];
        let mut peers = Peers::default();
        let mut has_moved_elsewhere = false;
        for other in all.iter().filter(|other| {
            other.series != judged.series && key(other).metric == key(judged).metric
        }) {
            let Some((has_moved, runs)) = self.peer_at(judged, shift, other) else { continue };
            let is_elsewhere = machine(other) != machine(judged);
            has_moved_elsewhere |= is_elsewhere && has_moved;
            if is_elsewhere && !has_moved && runs >= 2 {
                let time = other.trend.context(other.trend.values.len() - runs + 1).time;
                peers.alone_since = Some(peers.alone_since.map_or(time, |since| since.min(time)));
            }
            if has_moved {
                peers.moved.push(other.trend.context(0).setup());
            } else if runs >= 3 {
                peers.stayed.push(other.trend.context(0).setup());
            }
        }
        peers.alone_since.take_if(|_| has_moved_elsewhere);
        peers
    }

    /// Whether another series moved at about the same commits, and how many runs it has since.
    fn peer_at(&self, judged: &Judged, shift: &Shift, other: &Judged) -> Option<(bool, usize)> {
        let own = &judged.trend.contexts;
        let gaps = self
            .occasions
            .gaps(own[shift.between.start - 1], own[shift.between.end.min(own.len() - 1)]);
        let [end_before, start_after] = [gaps.start(), gaps.end()].map(|gap| {
            other
                .trend
                .contexts
                .partition_point(|context| self.occasions.of_context(*context) < *gap)
        });
        let values = &other.trend.values;
        if end_before < 3 || start_after == values.len() {
            return None;
        }
        let around =
            end_before.saturating_sub(PEER_RUNS)..values.len().min(start_after + PEER_RUNS);
        let (before, after) =
            (centre(&values[around.start..end_before]), centre(&values[start_after..around.end]));
        let share =
            (after - before) / before.abs() / ((shift.after - shift.before) / shift.before.abs());
        let is_near = |own: &Shift| {
            (own.after > own.before) == (shift.after > shift.before)
                && around.contains(&own.between.start)
        };
        let has_shift = other.detection.shifts.iter().chain(&other.detection.pending).any(is_near);
        Some((share > PEER_SHARE || has_shift, values.len() - start_after))
    }
}
