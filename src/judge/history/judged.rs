//! One series' changes, each with what has become of it.

use std::ops::Range;

use super::branch_runs::History;
use super::change::{Change, Direction, Kind};
use crate::dataset::decisions::Acceptance;
use crate::dataset::{Context, Series, Trend};
use crate::judge::causes;
use crate::judge::gate::Gate;
use crate::judge::level::Level;
use crate::judge::policy::Policy;
use crate::judge::remark::Remark;
use crate::judge::stats::changes::{
    Detection, FEWEST_VALUES, LEVEL_RUNS, Shift, centre, detect, detect_exact, shows_no_noise,
    typical_beyond,
};
use crate::model::Timestamp;
use crate::support::{DAY, range, short_commit};

/// An improvement that is gone within this many runs was luck, and its end is no regression.
const SHORTEST_IMPROVEMENT: usize = 10;
/// How many of the latest runs show that values have crept back.
const LATEST_RUNS: usize = 20;
/// By how many runs the start of a change may differ from the run that a user names.
const SLACK: usize = 2;
/// A step with less than this share left of it is shown at its present size.
const SHRUNK: f64 = 0.8;
/// By how many deviations the few runs of a suspect may understate it.
const NOISE_ALLOWED: f64 = 2.0;

/// A series with its levels.
pub(crate) struct Judged<'a> {
    history: &'a History,
    pub(crate) trend: Trend<'a>,
    pub(crate) detection: Detection,
    pub(crate) policy: Policy,
    /// The index of its series.
    pub(crate) series: usize,
    acceptances: Vec<&'a Acceptance>,
}

impl History {
    /// `None` if the series has no value, or the gate leaves it out. `all` are the series of its test.
    pub(super) fn judge(&self, number: usize, all: &[Series], gate: &Gate) -> Option<Judged<'_>> {
        let rows = self.rows(&self.dataset.series[number]);
        let latest = self.dataset.subject(rows.last()?);
        let siblings = all
            .iter()
            .filter_map(|series| self.dataset.subject(self.rows(series).last()?).metric());
        if gate.exclusion(latest.name, latest.measure?, siblings).is_some() {
            return None;
        }
        let trend = Trend::new(&self.dataset, rows).filter(|trend| !trend.values.is_empty())?;
        let policy = gate.policy(latest.name, trend.measure, trend.measures());
        Some(self.judge_trend(number, trend, policy))
    }

    /// Takes a trend that has a value.
    pub(in crate::judge) fn judge_trend<'a>(
        &'a self,
        series: usize,
        trend: Trend<'a>,
        policy: Policy,
    ) -> Judged<'a> {
        let acceptances = self.acceptances.of_series(
            &self.decisions,
            trend.subject().name,
            &trend.measure.name,
            trend.context(0),
        );
        let breaks: Vec<usize> =
            acceptances.iter().filter_map(|accepted| last_seen(accepted, &trend)).collect();
        let mut detection = detect_by(&policy, &trend.values, &breaks);
        let is_large = |shift: &Shift| (shift.after - shift.before).abs() >= policy.absolute_limit;
        detection.shifts.retain(is_large);
        detection.pending.take_if(|pending| !is_large(pending));
        let mut judged = Judged { history: self, trend, detection, policy, series, acceptances };
        if !judged.detection.is_exact {
            judged.drop_short_lived_improvements();
        }
        judged
    }
}

fn detect_by(policy: &Policy, values: &[f64], breaks: &[usize]) -> Detection {
    if policy.is_declared_exact || (policy.may_be_exact && shows_no_noise(values, policy.limit)) {
        detect_exact(values, policy.limit)
    } else {
        detect(values, policy.limit, breaks)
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
    fn direction(&self, shift: &Shift) -> Direction {
        if self.policy.is_worse(shift.before, shift.after) {
            Direction::Worse
        } else {
            Direction::Better
        }
    }

    pub(crate) fn current_level(&self) -> Level {
        Level::of(&self.trend.values, &self.detection, self.policy.limit)
    }

    pub(crate) fn now(&self) -> f64 {
        self.current_level().now(&self.trend.values)
    }

    /// Whether it has enough values to confirm a change.
    pub(crate) fn is_long(&self) -> bool {
        self.trend.values.len() >= if self.detection.is_exact { 2 } else { FEWEST_VALUES }
    }

    /// The size of a step to the worse within its first runs, which are too few to confirm one.
    pub(super) fn unconfirmed_early_step(&self) -> Option<f64> {
        const MOST_EARLY_RUNS: usize = 4;
        const DEVIATIONS: f64 = 6.0;
        let Detection { shifts, noise, .. } = &self.detection;
        let values = &self.trend.values;
        let end =
            shifts.first().map_or(values.len(), |shift| shift.between.start).min(2 * FEWEST_VALUES);
        // Later it is no longer news.
        if end < FEWEST_VALUES + 2 || values.len() > LEVEL_RUNS {
            return None;
        }
        let level = centre(&values[MOST_EARLY_RUNS..end]);
        let least = self.policy.tolerance(level).max(DEVIATIONS * noise * level.abs());
        let is_far =
            |value: &&f64| (level - **value).abs() >= least && self.policy.is_worse(**value, level);
        let first =
            centre(&values[..values.iter().take(MOST_EARLY_RUNS).take_while(is_far).count()]);
        Some((level - first) / first.abs()).filter(|size| !size.is_nan())
    }

    /// Whether the values at `level` are back within the limit of where they were before a shift,
    /// and nearer to there than to where it took them.
    fn is_undone(&self, shift: &Shift, level: f64) -> bool {
        let size = shift.after - shift.before;
        let left = (level - shift.before) * size.signum();
        left <= 0.0 || left < (self.policy.limit * shift.before.abs()).min(size.abs() / 2.0)
    }

    fn drop_short_lived_improvements(&mut self) {
        let mut kept: Vec<Shift> = Vec::new();
        for shift in std::mem::take(&mut self.detection.shifts) {
            if self.ends_short_lived_improvement(&kept, &shift) {
                kept.pop();
            } else {
                kept.push(shift);
            }
        }
        self.detection.shifts = kept;
    }

    pub(super) fn ends_short_lived_improvement(&self, earlier: &[Shift], shift: &Shift) -> bool {
        let Some((last, before_last)) = earlier.split_last() else { return false };
        let is_return = (shift.after - last.before).abs() <= self.policy.limit * last.before.abs();
        let was_fix = before_last.last().is_some_and(|regression| {
            self.direction(regression) == Direction::Worse && self.is_undone(regression, last.after)
        });
        self.direction(last) == Direction::Better
            && shift.between.start - last.between.start < SHORTEST_IMPROVEMENT
            && is_return
            && !was_fix
    }

    /// The acceptance of a regression, which is one of its shifts or its suspect.
    fn acceptance(&self, shift: &Shift) -> Option<&Acceptance> {
        self.acceptances.iter().copied().rfind(|accepted| match &accepted.at {
            Some(run_id) => self.named_values(accepted, run_id).any(|index| {
                self.meant_by(accepted, index).is_some_and(|meant| std::ptr::eq(meant, shift))
            }),
            None => {
                last_seen(accepted, &self.trend).is_some_and(|seen| shift.between.start <= seen)
            }
        })
    }

    /// The index of the first value from the named run on. That run may be another machine's, or
    /// one in which this test failed.
    fn named_values(&self, accepted: &Acceptance, run_id: &str) -> impl Iterator<Item = usize> {
        let dataset = self.trend.dataset;
        let context = |index: &&u32| &dataset.contexts[**index as usize];
        let named = self.history.acceptances.contexts_of_run(run_id).iter();
        let named = named.filter(move |index| context(index).is_named(run_id, accepted.on));
        // An id that comes again every night must not accept what came after the decision.
        let last = named.clone().map(|index| context(&index).time).min().max(decided(accepted));
        named.filter(move |index| Some(context(index).time) <= last).map(|named| {
            let run = dataset.runs[*named as usize];
            self.trend.contexts.partition_point(|own| dataset.runs[*own as usize] < run)
        })
    }

    /// The one regression that an acceptance means which names the value at `index`.
    fn meant_by(&self, accepted: &Acceptance, index: usize) -> Option<&Shift> {
        let seen = last_seen(accepted, &self.trend).filter(|_| accepted.until.is_some());
        let slack = if self.detection.is_exact { 0 } else { SLACK };
        let fits = |shift: &&Shift| {
            let start = shift.between.start;
            // The commits of its range may have been measured since.
            let was_there = |at: &usize| {
                decided(accepted).is_none_or(|time| self.trend.context(*at).time <= time)
            };
            let distance = (start..index).filter(was_there).take(slack + 1).count()
                + start.saturating_sub(index);
            // Later runs may move its start, but not the run that confirmed it.
            let was_known = seen.is_some_and(|seen| (index..=seen).contains(&shift.confirmed_at));
            distance <= slack || shift.may_begin.contains(&index) || was_known
        };
        let all = self.detection.shifts.iter().chain(&self.detection.pending);
        let regressions = all.filter(|shift| self.direction(shift) == Direction::Worse);
        let nearest =
            regressions.filter(fits).min_by_key(|shift| shift.between.start.abs_diff(index))?;
        let has_outgrown = seen.is_some_and(|seen| {
            seen < nearest.confirmed_at && self.outgrows(nearest, index..seen + 1)
        });
        if has_outgrown { None } else { Some(nearest) }
    }

    /// Whether a regression is more than the suspect that these values were, or began after it.
    fn outgrows(&self, shift: &Shift, suspect: Range<usize>) -> bool {
        let known = centre(self.trend.values.get(suspect.clone()).unwrap_or_default());
        let excess = (shift.after - known) * (shift.after - shift.before).signum();
        let allowed = (self.policy.limit + NOISE_ALLOWED * self.detection.noise) * known.abs();
        shift.may_begin.start > suspect.end || excess > allowed
    }

    /// Whether a value is of the latest batch. It need not be the last, since an older commit may run late.
    fn is_latest(&self, index: usize) -> bool {
        self.history.batches[self.trend.run(index) as usize] == self.history.latest_batch
    }

    /// For each shift, whether the latest batch confirmed it.
    fn are_new(&self) -> Vec<bool> {
        let (trend, shifts) = (&self.trend, &self.detection.shifts);
        if shifts.is_empty() {
            return Vec::new();
        }
        let earlier: Vec<usize> =
            (0..trend.values.len()).filter(|index| !self.is_latest(*index)).collect();
        if earlier.last().is_none_or(|last| last + 1 == earlier.len()) {
            return shifts.iter().map(|shift| self.is_latest(shift.confirmed_at)).collect();
        }
        // An older commit ran late, so the series is judged without its value as well.
        let values: Vec<f64> = earlier.iter().map(|index| trend.values[*index]).collect();
        let seen = self.acceptances.iter().filter_map(|accepted| last_seen(accepted, trend));
        let breaks: Vec<usize> =
            seen.filter_map(|seen| earlier.iter().rposition(|index| *index <= seen)).collect();
        let known = detect_by(&self.policy, &values, &breaks).shifts;
        let end = |shift: &Shift| shift.between.end.max(shift.confirmed_at);
        let is_same = |shift: &Shift, known: &Shift| {
            (shift.after > shift.before) == (known.after > known.before)
                && earlier[known.between.start] <= end(shift)
                && shift.between.start <= earlier[end(known)]
        };
        shifts.iter().map(|shift| !known.iter().any(|known| is_same(shift, known))).collect()
    }

    /// Its confirmed changes, oldest first.
    pub(crate) fn changes(&self) -> Vec<Change> {
        let Detection { shifts, level, pending, .. } = &self.detection;
        let now = std::cell::LazyCell::new(|| self.now());
        let latest = (level.len() >= LATEST_RUNS)
            .then(|| centre(&self.trend.values[level.end - LATEST_RUNS..level.end]));
        let mut undoes_regression = vec![false; shifts.len()];
        let mut undoes_any = vec![false; shifts.len()];
        let mut changes = Vec::new();
        for (index, (shift, new)) in shifts.iter().zip(self.are_new()).enumerate() {
            let mut change = Change { new, ..self.change(shift) };
            // Where no direction is known, only the way back is no regression.
            if self.policy.is_in_doubt() && undoes_regression[index] {
                change.direction = Direction::Better;
            }
            let is_worse = change.direction == Direction::Worse;
            let accepted = if is_worse { self.acceptance(shift) } else { None };
            let undone_by =
                (index + 1..shifts.len()).find(|later| self.is_undone(shift, shifts[*later].after));
            if let Some(later) = undone_by {
                undoes_any[later] = true;
                undoes_regression[later] |= is_worse;
                let context = self.trend.context(shifts[later].between.end);
                change.ended = Some(context.time);
                change.close(&Remark::Returned {
                    run_id: context.run_id.clone(),
                    time: context.time,
                });
            } else if !is_worse && undoes_any[index] {
                change.close(&Remark::FixedRegression);
            } else if latest.is_some_and(|latest| self.is_undone(shift, latest)) {
                change.close(&Remark::CreptBack);
            } else if let Some(accepted) = accepted {
                change.accept(accepted);
            } else if is_worse
                && pending.as_ref().is_some_and(|pending| self.is_undone(shift, pending.after))
            {
                change.note(&Remark::PerhapsBack { runs: self.trend.values.len() - level.end });
            } else if is_worse && change.before != 0.0 {
                let size = (*now - change.before) / change.before.abs();
                let has_shrunk = size / change.change < SHRUNK;
                if has_shrunk || index + 1 < shifts.len() {
                    change.note(&Remark::SizeNow { change: size });
                }
                if has_shrunk && size / change.change > 0.0 {
                    change.remaining = size;
                }
            }
            changes.push(change);
        }
        changes
    }

    /// A regression that its series cannot confirm yet. `changes` are those that it has.
    pub(crate) fn suspect(&self, changes: &[Change]) -> Option<Change> {
        let is_worse = |shift: &&Shift| self.direction(shift) == Direction::Worse;
        let shift = self.detection.pending.as_ref().filter(is_worse)?;
        // Where no direction is known, only the way back is no regression.
        let mut earlier = self.detection.shifts.iter().zip(changes);
        if self.policy.is_in_doubt()
            && earlier.any(|(earlier, change)| {
                change.is_open_regression() && self.is_undone(earlier, shift.after)
            })
        {
            return None;
        }
        let mut change = self.change(shift);
        if let Some(accepted) = self.acceptance(shift) {
            change.accept(accepted);
        }
        Some(change)
    }

    fn change(&self, shift: &Shift) -> Change {
        let mut change = self.bare_change(shift);
        self.remarks(shift).iter().for_each(|remark| change.note(remark));
        change
    }

    /// What else happened at a shift, and how sure its commits are.
    fn remarks(&self, shift: &Shift) -> Vec<Remark> {
        let (trend, between) = (&self.trend, &shift.between);
        let mut remarks = causes::of_shift(trend, shift);
        let name = |context: &Context| {
            context
                .commit
                .as_deref()
                .map_or(context.run_id.clone(), |commit| short_commit(commit, 7))
        };
        for (when, context) in
            [("before", trend.context(between.start - 1)), ("after", trend.context(between.end))]
        {
            if context.is_dirty() && context.commit.is_some() {
                remarks.push(Remark::Dirty { when, commit: name(context) });
            }
        }
        let (last, first) =
            (trend.context(shift.may_begin.start - 1), trend.context(shift.may_begin.end - 1));
        if !between.is_empty() {
            remarks.push(Remark::Drift { runs: between.len() });
        } else if last.measured_commit().is_some()
            && last.measured_commit() == first.measured_commit()
        {
            remarks.push(Remark::SameCommit);
        } else if shift.may_begin.len() > 1 {
            remarks.push(Remark::UncertainStart { from: name(last), to: name(first) });
        }
        if shift.after == 0.0 {
            remarks.push(Remark::ValuesAreZero);
        }
        if self.policy.is_in_doubt() {
            remarks.push(Remark::DirectionUnknown);
        }
        remarks
    }

    fn bare_change(&self, shift: &Shift) -> Change {
        let (trend, between) = (&self.trend, &shift.between);
        let last = trend.values.len() - 1;
        let contexts =
            [between.start - 1, between.start, between.end].map(|index| trend.context(index));
        let side = (shift.after - shift.before).signum();
        let before = typical_beyond(
            &trend.values[between.start.saturating_sub(LEVEL_RUNS)..between.start],
            shift.before,
            -side,
        );
        let mut later = &trend.values[between.end..=last.min(between.end + LEVEL_RUNS)];
        let mut after = shift.after;
        // The runs of a further step that is still a suspect are no part of this level.
        let next = self.detection.pending.as_ref().map(|pending| pending.between.start);
        if let Some(next) =
            next.filter(|next| (between.end + 1..between.end + later.len()).contains(next))
        {
            later = &later[..next - between.end];
            if (centre(later) - shift.before) * side > 0.0 {
                after = centre(later);
            }
        }
        let after = typical_beyond(later, after, side);
        let size = (after - before) / before.abs();
        let may_begin =
            shift.may_begin.start.min(between.start)..=(shift.may_begin.end - 1).max(between.end);
        let (earliest, latest) =
            range(may_begin.clone().map(|index| trend.context(index).time as f64));
        let subject = trend.subject();
        Change {
            metric: trend.measure.name.clone(),
            before,
            after,
            unit: trend.measure.unit.clone(),
            change: size,
            direction: self.direction(shift),
            kind: if between.is_empty() { Kind::Step } else { Kind::Drift },
            between: between.clone(),
            around: trend.run(between.start.saturating_sub(SLACK + 1).min(*may_begin.start()))
                ..=trend.run((between.end + SLACK).max(*may_begin.end())),
            remaining: size,
            start_times: earliest as i64..=latest as i64,
            seen_until: trend.context(last).time,
            is_speed: trend.measure.is_speed(subject.name) && !self.policy.is_in_doubt(),
            ..Change::new(self.series, &subject, contexts)
        }
    }
}
