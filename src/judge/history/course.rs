//! The course of each test over the runs, as charts draw it.

use std::ops::Range;

use super::branch_runs::History;
use super::health::Health;
use super::judged::Judged;
use crate::dataset::{Context, Row, Subject, TestSeries, Trend};
use crate::judge::causes;
use crate::judge::gate::Gate;
use crate::judge::stats::changes::{LEVEL_RUNS, centre, typical};
use crate::support::{DAY, quantile};

/// Runs that mostly came this long after their commits were filled in afterwards.
const FILLED_IN_AFTER: i64 = 7 * DAY;
/// What has been absent for more turns and more time than this is gone, and no longer missing.
const LONGEST_MISSING: (u32, i64) = (14, 7 * DAY);

/// One test on one setup.
pub(crate) struct Course<'a> {
    pub(super) history: &'a History,
    pub(super) last_run: u32,
    /// Its latest row's.
    pub(crate) subject: Subject<'a>,
    pub(crate) context: &'a Context,
    pub(crate) health: Health,
    /// How many times it should have run since it last did.
    pub(crate) missed_turns: u32,
    pub(crate) is_quarantined: bool,
    /// Whether it did not pass in its latest run, even if it is flaky.
    pub(crate) has_just_failed: bool,
    /// Those that have a value, and that the gate takes.
    pub(crate) series: Vec<Judged<'a>>,
    /// The index of each context in which it did not pass, with its state.
    pub(crate) failures: Vec<(u32, &'a str)>,
    last_pass: u32,
}

/// A stretch of a series between two changes.
pub(crate) struct Stretch {
    pub(crate) values: Range<usize>,
    pub(crate) centre: f64,
    /// The range that holds nine in ten of its values.
    pub(crate) band: [f64; 2],
}

/// Where each context stands on an axis of time, which never goes back.
pub(crate) struct Dates {
    /// Microseconds since 1970.
    pub(crate) of_contexts: Vec<i64>,
    pub(crate) title: &'static str,
}

impl History {
    /// For each test, its series on each of its setups, as [`Self::course`] takes them.
    pub(crate) fn courses(&self) -> Vec<Vec<TestSeries>> {
        let test = |series: &TestSeries| self.dataset.series[series.start].key.test;
        let all: Vec<TestSeries> = self.dataset.tests().collect();
        all.chunk_by(|left, right| test(left) == test(right)).map(Vec::from).collect()
    }

    pub(crate) fn course(&self, numbers: TestSeries, gate: &Gate) -> Course<'_> {
        let dataset = &self.dataset;
        let all = &dataset.series[numbers.clone()];
        let last = self.last_row(all);
        let without_values = all.iter().filter(|series| series.key.metric.is_none());
        let failed = without_values
            .flat_map(|series| self.rows(series))
            .filter(|row| dataset.ending(row).has_failed());
        let mut failures: Vec<_> =
            failed.map(|row| (row.context, dataset.ending(row).state.as_str())).collect();
        failures.dedup();

        let is_of_last_run = |row: &&Row| dataset.run(row) == dataset.run(last);
        let latest =
            all.iter().flat_map(|series| self.rows(series).iter().rev().take_while(is_of_last_run));
        let mut endings = latest.map(|row| dataset.ending(row));
        let (health, missed_turns) = self.health(all);
        Course {
            history: self,
            last_run: dataset.run(last),
            has_just_failed: endings.clone().any(|ending| ending.has_failed())
                && !endings.any(|ending| ending.is_valid()),
            subject: dataset.subject(last),
            context: dataset.context(last),
            health,
            missed_turns,
            is_quarantined: self.is_quarantined(dataset.subject(last).name),
            series: numbers.filter_map(|number| self.judge(number, all, gate)).collect(),
            failures,
            last_pass: self.last_pass(all),
        }
    }

    /// The name of every metric that has a valid value, perhaps more than once.
    pub(crate) fn metrics(&self) -> impl Iterator<Item = &str> {
        let valid = self.dataset.series.iter().filter(|series| series.key.metric.is_some());
        valid.filter_map(|series| self.dataset.subject(&self.rows(series)[0]).metric())
    }

    /// Whether any test ran in more than one run on one setup.
    pub(crate) fn has_trend(&self) -> bool {
        self.dataset.tests().any(|test| {
            let rows = self.dataset.series[test].iter().flat_map(|series| self.rows(series));
            let mut runs = rows.map(|row| self.dataset.run(row));
            runs.next().is_some_and(|first| runs.any(|run| run != first))
        })
    }

    /// The dates of the runs or, where old commits were measured afterwards, of the commits.
    pub(crate) fn dates(&self) -> Dates {
        let contexts = self.contexts();
        let is_late = |context: &&Context| {
            context.commit_time.is_some_and(|made| context.time - made > FILLED_IN_AFTER)
        };
        let by_commit = 2 * contexts.iter().filter(is_late).count() > contexts.len();
        let mut of_contexts: Vec<i64> = contexts
            .iter()
            .map(|context| context.commit_time.filter(|_| by_commit).unwrap_or(context.time))
            .collect();
        // An older commit that ran late stands at the date of the run that follows it.
        for index in (1..of_contexts.len()).rev() {
            of_contexts[index - 1] = of_contexts[index - 1].min(of_contexts[index]);
        }
        Dates {
            of_contexts,
            title: if by_commit { "date of the commit" } else { "date of the run" },
        }
    }
}

impl Course<'_> {
    fn is_recent(&self, turns: u32, last: &Context) -> bool {
        let now = self.history.contexts().last().map_or(0, |context| context.time);
        let is_recent = turns <= LONGEST_MISSING.0 || now - last.time <= LONGEST_MISSING.1;
        turns > 0 && is_recent && !self.is_quarantined
    }

    /// Whether it has missed a turn, and is not long gone.
    pub(crate) fn is_missing(&self) -> bool {
        self.is_recent(self.missed_turns, self.context)
    }

    /// The same of one metric, while the test passes.
    pub(crate) fn lacks(&self, trend: &Trend) -> bool {
        let last = trend.context(trend.values.len() - 1);
        !self.has_stopped()
            && self.is_recent(self.history.turns_without_value(trend, self.last_pass), last)
    }

    /// Whether a metric has had no value for some turns, although the test passes.
    pub(crate) fn is_unmeasured(&self, trend: &Trend) -> bool {
        !self.has_stopped() && self.history.is_unmeasured(trend, self.last_pass)
    }

    pub(crate) fn has_stopped(&self) -> bool {
        matches!(self.health, Health::Stopped(_))
    }

    /// The value of the test's latest run, unless that failed, lacked the metric, or is long ago.
    pub(crate) fn current(&self, trend: &Trend) -> Option<f64> {
        let last = trend.values.len() - 1;
        let last_failure =
            self.failures.last().map(|(context, _)| trend.dataset.runs[*context as usize]);
        let is_current = trend.run(last) == self.last_pass
            && !self.has_stopped()
            && last_failure <= Some(self.last_pass);
        is_current.then(|| trend.values[last])
    }
}

impl Judged<'_> {
    /// Oldest first. Values that are too recent to confirm a change belong to none.
    pub(crate) fn levels(&self) -> Vec<Stretch> {
        let shifts = || self.detection.shifts.iter().map(|shift| &shift.between);
        let starts = [0].into_iter().chain(shifts().map(|between| between.end));
        let ends = shifts().map(|between| between.start).chain([self.detection.level.end]);
        let all = &self.trend.values;
        let stretch = |values: Range<usize>| {
            let mut own = all[values.clone()].to_vec();
            Stretch {
                values,
                centre: typical(&own),
                band: [0.05, 0.95].map(|share| quantile(&mut own, share)),
            }
        };
        // A change is sized by the runs near it. Where a long level has moved, one line would not meet both arrows.
        let pieces = |values: Range<usize>| {
            let length = LEVEL_RUNS.min(values.len() / 2);
            let (first, last) =
                (values.start..values.start + length, values.end - length..values.end);
            let level = centre(&all[values.clone()]);
            let is_off = |end: &Range<usize>| {
                (centre(&all[end.clone()]) - level).abs() > self.policy.tolerance(level) / 2.0
            };
            if values.len() > LEVEL_RUNS && (is_off(&first) || is_off(&last)) {
                vec![first.clone(), first.end..last.start, last]
            } else {
                vec![values]
            }
        };
        let ranges = starts.zip(ends).flat_map(|(start, end)| pieces(start..end.max(start)));
        ranges.filter(|values| !values.is_empty()).map(stretch).collect()
    }

    /// The index of each value at which the machine or its software changed, with what changed.
    pub(crate) fn marks(&self) -> Vec<(usize, String)> {
        causes::marks(&self.trend)
    }
}
