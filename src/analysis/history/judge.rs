//! One series' changes, each with what has become of it.

use std::ops::Range;

use super::series::{History, Series, Trend};
use super::{Change, DAY, Direction, Kind, Status, causes};
use crate::analysis::gate::Gate;
use crate::analysis::stats::changes::{Detection, Shift, centre, detect};
use crate::history_store::decisions::Acceptance;
use crate::model::{Better, Timestamp};
use crate::support::{counted, is_match, percent};

/// An improvement that is gone within this many runs was luck, and its end is no regression.
const SHORTEST_IMPROVEMENT: usize = 10;
/// How many of the latest runs show that values have crept back.
const LATEST_RUNS: usize = 20;
/// By how many runs the start of a change may differ from the run that a user names.
const SLACK: usize = 2;
/// By how many deviations the few runs of a suspect may understate it.
const NOISE_ALLOWED: f64 = 2.0;

/// A series with its levels.
pub(crate) struct Judged<'a> {
    pub(crate) trend: Trend<'a>,
    pub(crate) detection: Detection,
    pub(crate) better: Better,
    /// Whether anybody said which way is good, or its unit does.
    pub(super) is_direction_known: bool,
    pub(super) limit: f64,
    pub(crate) series: usize,
    acceptances: Vec<&'a Acceptance>,
}

impl History {
    /// `None` if the series has no value, or the gate leaves it out. `all` are the series of its test.
    pub(super) fn judge(&self, number: usize, all: &[Series], gate: &Gate) -> Option<Judged<'_>> {
        let series = &self.series[number];
        let latest = self.subject(series.rows.last()?);
        let metrics =
            || all.iter().filter_map(|series| self.subject(series.rows.last()?).metric.as_deref());
        let (name, rule) =
            (latest.metric.as_deref()?, gate.rule(&latest.name, latest.metric.as_deref()?));
        if !gate.selects(name) || rule.ignore.unwrap_or_else(|| gate.is_redundant(name, metrics()))
        {
            return None;
        }
        let trend = self.trend(series)?;
        let (metric, machine) = (trend.metric(), &trend.context(0).machine);
        let acceptances = Vec::from_iter(
            self.decisions
                .accepted
                .iter()
                .filter(|accepted| {
                    is_match(&accepted.test, &latest.name)
                        || self.decisions.current_name(&accepted.test) == latest.name
                })
                .filter(|accepted| {
                    accepted.metric.as_ref().is_none_or(|pattern| is_match(pattern, name))
                        && accepted.machine.as_ref().is_none_or(|own| Some(own) == machine.as_ref())
                }),
        );
        let breaks =
            Vec::from_iter(acceptances.iter().filter_map(|accepted| last_seen(accepted, &trend)));
        let limit = rule.limit.unwrap_or(gate.limit);
        let mut detection = detect(&trend.values, limit, &breaks);
        let absolute =
            rule.absolute.or(trend.subject.resolution.map(f64::from_bits)).unwrap_or(0.0);
        let is_large = |shift: &Shift| (shift.after - shift.before).abs() >= absolute;
        detection.shifts.retain(is_large);
        detection.pending.take_if(|pending| !is_large(pending));
        let stated =
            rule.better.or(series.rows.iter().rev().find_map(|row| self.subject(row).better));
        let is_direction_known = stated.is_some() || metric.units_per_second().is_some();
        let better = stated.or_else(|| metric.suggested_direction()).unwrap_or(Better::Lower);
        let mut judged = Judged {
            trend,
            detection,
            better,
            is_direction_known,
            limit,
            series: number,
            acceptances,
        };
        judged.forget_luck();
        Some(judged)
    }
}

/// The time of the last run that whoever accepted a change could know.
fn decided(accepted: &Acceptance) -> Option<i64> {
    let end_of_day = accepted.date.map(|date| date.unix_micros() + DAY - 1);
    accepted.until.map(Timestamp::unix_micros).or(end_of_day)
}

/// The index of that run's value.
fn last_seen(accepted: &Acceptance, trend: &Trend) -> Option<usize> {
    let until = decided(accepted)?;
    (0..trend.values.len()).rfind(|index| trend.context(*index).time <= until)
}

impl Judged<'_> {
    pub(super) fn direction(&self, shift: &Shift) -> Direction {
        if (shift.after > shift.before) == (self.better == Better::Lower) {
            Direction::Worse
        } else {
            Direction::Better
        }
    }

    /// The centre of the current level.
    pub(crate) fn level(&self) -> f64 {
        centre(&self.trend.values[self.detection.level.clone()])
    }

    /// Whether a later level has taken back most of a shift, and all but less than the limit.
    fn is_undone(&self, shift: &Shift, level: f64) -> bool {
        let left = (level - shift.before) * (shift.after - shift.before).signum();
        left <= 0.0
            || left
                < (self.limit * shift.before.abs()).min((shift.after - shift.before).abs() / 2.0)
    }

    fn forget_luck(&mut self) {
        let mut kept: Vec<Shift> = Vec::new();
        for shift in std::mem::take(&mut self.detection.shifts) {
            let is_luck = kept.last().is_some_and(|last| {
                let is_return = (shift.after - last.before).abs() <= self.limit * last.before.abs();
                let is_fix = kept.iter().rev().nth(1).is_some_and(|earlier| {
                    self.direction(earlier) == Direction::Worse
                        && self.is_undone(earlier, last.after)
                });
                self.direction(last) == Direction::Better
                    && shift.between.start - last.between.start < SHORTEST_IMPROVEMENT
                    && is_return
                    && !is_fix
            });
            if is_luck { kept.truncate(kept.len() - 1) } else { kept.push(shift) }
        }
        self.detection.shifts = kept;
    }

    /// The acceptance of a shift. `previous` is where the regression before it was confirmed.
    fn acceptance(&self, shift: &Shift, previous: Option<usize>) -> Option<&Acceptance> {
        let matches = |accepted: &&Acceptance| {
            let seen = last_seen(accepted, &self.trend);
            let Some(at) = &accepted.at else {
                return seen.is_some_and(|seen| shift.between.start <= seen);
            };
            // The named run may be another machine's, or one in which this test failed.
            let history = self.trend.history;
            let named = Vec::from_iter(
                (0..history.contexts.len())
                    .filter(|place| history.contexts[*place].is_named(at, accepted.on)),
            );
            // An id that comes again every night must not accept what came after the decision.
            let time = |place: &usize| history.contexts[*place].time;
            let last = named.iter().map(time).min().max(decided(accepted));
            named.iter().filter(|place| Some(time(place)) <= last).any(|&place| {
                let index = self
                    .trend
                    .places
                    .partition_point(|own| history.runs[*own as usize] < history.runs[place]);
                let is_near = index.abs_diff(shift.between.start) <= SLACK
                    || shift.may_begin.contains(&index);
                // Later runs may move its start, but not the run that confirmed it.
                let was_known = accepted
                    .until
                    .and(seen)
                    .is_some_and(|seen| (index..=seen).contains(&shift.confirmed_at));
                let has_outgrown = accepted.until.and(seen).is_some_and(|seen| {
                    seen < shift.confirmed_at && self.outgrows(shift, index..seen + 1)
                });
                (is_near || was_known)
                    && !has_outgrown
                    && previous.is_none_or(|previous| previous < index)
            })
        };
        self.acceptances.iter().copied().rfind(matches)
    }

    /// Whether a regression is more than the suspect that these values were, or began after it.
    fn outgrows(&self, shift: &Shift, suspect: Range<usize>) -> bool {
        let known = centre(self.trend.values.get(suspect.clone()).unwrap_or_default());
        let excess = (shift.after - known) * (shift.after - shift.before).signum();
        shift.may_begin.start > suspect.end
            || excess > (self.limit + NOISE_ALLOWED * self.detection.noise) * known.abs()
    }

    /// For each shift, whether the latest run confirmed it.
    fn are_new(&self) -> Vec<bool> {
        let (trend, shifts) = (&self.trend, &self.detection.shifts);
        let earlier = || (0..trend.values.len()).filter(|index| !trend.is_latest(*index));
        if shifts.is_empty() || earlier().zip(0..).all(|(index, place)| index == place) {
            return shifts.iter().map(|shift| trend.is_latest(shift.confirmed_at)).collect();
        }
        // An older commit ran late, so the series is judged without its value as well.
        let earlier = Vec::from_iter(earlier());
        let values = Vec::from_iter(earlier.iter().map(|index| trend.values[*index]));
        let breaks = Vec::from_iter(
            (self.acceptances.iter().filter_map(|accepted| last_seen(accepted, trend)))
                .filter_map(|seen| earlier.iter().rposition(|index| *index <= seen)),
        );
        let known = detect(&values, self.limit, &breaks).shifts;
        let end = |shift: &Shift| shift.between.end.max(shift.confirmed_at);
        let is_same = |shift: &Shift, known: &Shift| {
            self.direction(shift) == self.direction(known)
                && earlier[known.between.start] <= end(shift)
                && shift.between.start <= earlier[end(known)]
        };
        shifts.iter().map(|shift| !known.iter().any(|known| is_same(shift, known))).collect()
    }

    /// Its confirmed changes, oldest first.
    pub(crate) fn changes(&self) -> Vec<Change> {
        let Detection { shifts, level, pending, .. } = &self.detection;
        let latest = (level.len() >= LATEST_RUNS)
            .then(|| centre(&self.trend.values[level.end - LATEST_RUNS..level.end]));
        let undone_by = |index: usize| {
            (index + 1..shifts.len())
                .find(|later| self.is_undone(&shifts[index], shifts[*later].after))
        };
        let undoers = Vec::from_iter((0..shifts.len()).map(undone_by));
        let (mut changes, mut previous) = (Vec::<Change>::new(), None);
        for (index, (shift, new)) in shifts.iter().zip(self.are_new()).enumerate() {
            let mut change = Change { new, ..self.change(shift) };
            let is_worse = change.direction == Direction::Worse;
            let is_fix = !is_worse && undoers.contains(&Some(index));
            let accepted = is_worse
                .then(|| self.acceptance(shift, previous.replace(shift.confirmed_at)))
                .flatten();
            if let Some(later) = undoers[index] {
                let context = self.trend.context(shifts[later].between.end);
                change.notes.push(format!(
                    "the values returned at {} on {}",
                    context.run_id,
                    Timestamp::from_unix_micros(context.time).naive().date()
                ));
                change.status = Status::Fixed;
            } else if is_fix || latest.is_some_and(|latest| self.is_undone(shift, latest)) {
                change.notes.push(
                    if is_fix { "it fixed a regression" } else { "the values have crept back" }
                        .to_owned(),
                );
                change.status = Status::Fixed;
            } else if let Some(accepted) = accepted {
                change.accept(accepted);
            } else if is_worse
                && pending.as_ref().is_some_and(|pending| self.is_undone(shift, pending.after))
            {
                change.notes.push(format!(
                    "the values are back for {}, too few to be sure",
                    counted((self.trend.values.len() - level.end) as u64, "run")
                ));
            } else if is_worse && index + 1 < shifts.len() && shift.before != 0.0 {
                let now = (self.level() - shift.before) / shift.before.abs();
                change.notes.push(format!("with later changes it is now {}", percent(now)));
                change.remaining =
                    if now.abs() < change.change.abs() { now } else { change.change };
            }
            changes.push(change);
        }
        changes
    }

    /// A regression that is too recent to confirm.
    pub(crate) fn suspect(&self) -> Option<Change> {
        let shift = self
            .detection
            .pending
            .as_ref()
            .filter(|shift| self.direction(shift) == Direction::Worse)?;
        let mut change = self.change(shift);
        let runs = counted((self.trend.values.len() - shift.between.start) as u64, "run");
        change.notes.insert(0, format!("seen in {runs}"));
        let previous =
            self.detection.shifts.iter().rfind(|shift| self.direction(shift) == Direction::Worse);
        self.acceptance(shift, previous.map(|shift| shift.confirmed_at))
            .inspect(|accepted| change.accept(accepted));
        Some(change)
    }

    fn change(&self, shift: &Shift) -> Change {
        let (trend, between) = (&self.trend, &shift.between);
        let (first, kind) = (
            trend.context(between.start),
            if between.is_empty() { Kind::Step } else { Kind::Drift },
        );
        Change {
            name: trend.subject.name.clone(),
            rank: trend.subject.rank,
            metric: trend.subject.metric.clone().unwrap_or_default(),
            machine: first.machine.clone(),
            environment: first.environment.clone(),
            run_id: first.run_id.clone(),
            time: Timestamp::from_unix_micros(first.time),
            commits: (
                trend.context(between.start - 1).commit.clone(),
                trend.context(between.end).commit.clone(),
            ),
            before: shift.before,
            after: shift.after,
            unit: trend.subject.unit.clone(),
            change: (shift.after - shift.before) / shift.before.abs(),
            direction: self.direction(shift),
            kind,
            status: Status::Open,
            new: false,
            notes: causes::notes(trend, shift),
            series: self.series,
            between: between.clone(),
            around: trend.run(between.start.saturating_sub(SLACK + 1))
                ..=trend.run(between.end + SLACK),
            begins: (
                trend.run(between.start),
                trend.run(shift.may_begin.start)..=trend.run(shift.may_begin.end - 1),
            ),
            remaining: (shift.after - shift.before) / shift.before.abs(),
        }
    }
}

impl Change {
    fn accept(&mut self, accepted: &Acceptance) {
        let date =
            accepted.date.map_or(String::new(), |date| format!(" on {}", date.naive().date()));
        self.notes.push(format!("accepted{date}: {}", accepted.reason));
        self.status = Status::Accepted;
    }
}
