//! The course of each test over the runs, as charts draw it.

use std::ops::Range;

use super::health::Health;
use super::judge::Judged;
use super::series::{History, Trend};
use super::{DAY, causes};
use crate::analysis::gate::Gate;
use crate::analysis::stats::changes::{centre, level_noise};
use crate::formats::table::{Context, Row, Subject, VALID};

/// Runs that mostly came this long after their commits were filled in afterwards.
const FILLED_IN_AFTER: i64 = 7 * DAY;
/// What has been absent for more turns and more time than this is gone, and no longer missing.
const LONGEST_MISSING: (u32, i64) = (14, 7 * DAY);

/// One test on one machine.
pub(crate) struct Course<'a> {
    /// Its latest row's.
    pub(crate) subject: &'a Subject,
    pub(crate) context: &'a Context,
    pub(crate) health: Health,
    /// How many times it should have run since it last did.
    pub(crate) missed_turns: u32,
    pub(crate) is_quarantined: bool,
    /// Whether it did not pass in its latest run, even if it is flaky.
    pub(crate) has_just_failed: bool,
    /// Those that have a value, and that the gate takes.
    pub(crate) series: Vec<Judged<'a>>,
    /// The place of each context in which it did not pass, with its state.
    pub(crate) failures: Vec<(u32, &'a str)>,
    last_pass: u32,
    /// That of the history's latest run.
    now: i64,
}

/// A stretch of a series between two changes.
pub(crate) struct Level {
    pub(crate) values: Range<usize>,
    pub(crate) centre: f64,
    /// The standard deviation from run to run, as a share.
    pub(crate) noise: f64,
}

/// Where each context stands on an axis of time, which never goes back.
pub(crate) struct Dates {
    /// Microseconds since 1970.
    pub(crate) of_contexts: Vec<i64>,
    pub(crate) title: &'static str,
}

impl History {
    /// For each test, the ranges of its series on each of its machines, as [`Self::course`] takes them.
    pub(crate) fn courses(&self) -> Vec<Vec<Range<usize>>> {
        let test = |series: &Range<usize>| self.series[series.start].test;
        self.tests().chunk_by(|left, right| test(left) == test(right)).map(Vec::from).collect()
    }

    pub(crate) fn course(&self, numbers: Range<usize>, gate: &Gate) -> Course<'_> {
        let all = &self.series[numbers.clone()];
        let last_rows = all.iter().map(|series| &series.rows[series.rows.len() - 1]);
        let last = last_rows.max_by_key(|row| row.context).expect("a test has a series");
        let others =
            all.iter().filter(|series| series.metric.is_none()).flat_map(|series| &series.rows);
        let states = others.map(|row| (row.context, self.subject(row).state.as_str()));
        let mut failures = Vec::from_iter(
            states.filter(|(_, state)| ![VALID, "skipped", "expected_failure"].contains(state)),
        );
        failures.dedup();
        let (health, missed_turns) = self.health(all);
        let is_of_last_run =
            |row: &Row| self.runs[row.context as usize] == self.runs[last.context as usize];
        let mut latest =
            all.iter().flat_map(|it| it.rows.iter().rev().take_while(|row| is_of_last_run(row)));
        Course {
            has_just_failed: failures.last().is_some_and(|(place, _)| {
                self.runs[*place as usize] == self.runs[last.context as usize]
            }) && latest.all(|row| self.subject(row).state != VALID),
            now: self.contexts[self.contexts.len() - 1].time,
            subject: self.subject(last),
            context: &self.contexts[last.context as usize],
            health,
            missed_turns,
            is_quarantined: self.is_quarantined(&self.subject(last).name),
            series: numbers.filter_map(|number| self.judge(number, all, gate)).collect(),
            failures,
            last_pass: self.last_pass(all),
        }
    }

    /// The name of every metric that has a valid value, perhaps more than once.
    #[cfg(feature = "cli")]
    pub(crate) fn metrics(&self) -> impl Iterator<Item = &str> {
        let valid = self.series.iter().filter(|series| series.metric.is_some());
        valid.filter_map(|series| self.subject(&series.rows[0]).metric.as_deref())
    }

    /// Whether any test ran in more than one run on one machine.
    pub(crate) fn has_trend(&self) -> bool {
        self.tests().into_iter().any(|test| {
            let rows = self.series[test].iter().flat_map(|series| &series.rows);
            let mut runs = rows.map(|row| self.runs[row.context as usize]);
            runs.next().is_some_and(|first| runs.any(|run| run != first))
        })
    }

    /// The dates of the runs or, where old commits were measured afterwards, of the commits.
    pub(crate) fn dates(&self) -> Dates {
        let is_late = |context: &&Context| {
            context.commit_time.is_some_and(|made| context.time - made > FILLED_IN_AFTER)
        };
        let by_commit = 2 * self.contexts.iter().filter(is_late).count() > self.contexts.len();
        let date = |it: &Context| it.commit_time.filter(|_| by_commit).unwrap_or(it.time);
        // An older commit that ran late stands at the date of the run that follows it.
        let backwards = self.contexts.iter().rev().scan(i64::MAX, |next, context| {
            *next = date(context).min(*next);
            Some(*next)
        });
        let mut of_contexts = Vec::from_iter(backwards);
        of_contexts.reverse();
        let title = if by_commit { "date of the commit" } else { "date of the run" };
        Dates { of_contexts, title }
    }
}

impl Course<'_> {
    fn is_recent(&self, turns: u32, last: &Context) -> bool {
        let is_recent = turns <= LONGEST_MISSING.0 || self.now - last.time <= LONGEST_MISSING.1;
        turns > 0 && is_recent && !self.is_quarantined
    }

    /// Whether it has missed a turn, and is not long gone.
    pub(crate) fn is_missing(&self) -> bool {
        self.is_recent(self.missed_turns, self.context)
    }

    /// The same of one metric, while the test passes.
    pub(crate) fn lacks(&self, trend: &Trend) -> bool {
        let last = trend.context(trend.values.len() - 1);
        !self.has_stopped() && self.is_recent(trend.missed_turns(self.last_pass), last)
    }

    /// Whether a metric has had no value for some turns, although the test passes.
    pub(crate) fn is_unmeasured(&self, trend: &Trend) -> bool {
        !self.has_stopped() && trend.is_unmeasured(self.last_pass)
    }

    pub(crate) fn has_stopped(&self) -> bool {
        matches!(self.health, Health::Stopped(_))
    }

    /// The value of the test's latest run, unless that failed, lacked the metric, or is long ago.
    pub(crate) fn current(&self, trend: &Trend) -> Option<f64> {
        let last = trend.values.len() - 1;
        let is_current = trend.run(last) == self.last_pass
            && !matches!(self.health, Health::Stopped(_))
            && self
                .failures
                .last()
                .is_none_or(|(place, _)| trend.history.runs[*place as usize] <= self.last_pass);
        is_current.then(|| trend.values[last])
    }
}

impl Judged<'_> {
    /// Oldest first. Values that are too recent to confirm a change belong to none.
    pub(crate) fn levels(&self) -> Vec<Level> {
        let shifts = || self.detection.shifts.iter().map(|shift| &shift.between);
        let starts = [0].into_iter().chain(shifts().map(|between| between.end));
        let ends = shifts().map(|between| between.start).chain([self.detection.level.end]);
        let level = |values: Range<usize>| {
            let own = &self.trend.values[values.clone()];
            Level { values, centre: centre(own), noise: level_noise(own) }
        };
        let ranges = starts.zip(ends).map(|(start, end)| start..end);
        ranges.filter(|values| !values.is_empty()).map(level).collect()
    }

    /// The index of each value at which the machine changed, with what changed.
    pub(crate) fn marks(&self) -> Vec<(usize, String)> {
        causes::marks(&self.trend)
    }
}
