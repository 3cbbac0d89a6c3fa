//! One side's attempts, grouped into tests, and each metric's values across the runs.

use std::collections::BTreeSet;
use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::catalog::{Attempt, Catalog, Definition, Name, Point};
use crate::model::{Conditions, Metric, Run};
use crate::support::{Result, quantile, range};

#[derive(Default)]
pub(super) struct Side {
    /// Oldest first, without their results.
    pub(super) runs: Vec<Run>,
    /// The `order` of each run's first attempt.
    run_starts: Vec<u32>,
    /// Those that have a state, sorted by test and then by time.
    attempts: Vec<Attempt>,
    /// Of every attempt, skipped ones too.
    pub(super) conditions: BTreeSet<u32>,
    /// The conditions of those without a state, by their name and rank.
    skipped: HashMap<(Name, u32), u32>,
    /// Whether its runs are rounds, each with a partner in the same place on the other side.
    pub(super) is_paired: bool,
}

/// Which of a side's attempts are one test's. Empty where the side lacks the test.
pub(super) type TestId = Range<u32>;

/// What makes two attempts the same test: the name, the rank and the kind of GPU.
fn identity<'a>(attempt: &Attempt, catalog: &'a Catalog) -> (Name, u32, &'a Option<String>) {
    let conditions = catalog.conditions(attempt.conditions);
    (attempt.join_name(), conditions.rank.unwrap_or(0), &conditions.machine)
}

impl Side {
    pub(super) fn add(
        &mut self,
        run: Run,
        attempts: impl IntoIterator<Item = Attempt>,
        catalog: &Catalog,
    ) {
        self.runs.push(run);
        self.run_starts.push(self.attempts.len() as u32);
        for attempt in attempts {
            self.conditions.insert(attempt.conditions);
            if catalog.conditions(attempt.conditions).state.is_some() {
                self.attempts.push(Attempt { order: self.attempts.len() as u32, ..attempt });
            } else {
                self.skipped
                    .insert((attempt.name, identity(&attempt, catalog).1), attempt.conditions);
            }
        }
    }

    /// Comes after the last run is added.
    pub(super) fn sort(&mut self, catalog: &Catalog) {
        self.attempts.sort_unstable_by_key(|attempt| (identity(attempt, catalog), attempt.order));
    }

    /// Whether all of it comes from lists of rows, as a baseline does.
    pub(super) fn is_listed(&self) -> bool {
        self.attempts.iter().all(|attempt| attempt.listed_as.is_some())
    }

    /// In the order in which they first ran.
    pub(super) fn tests(&self, catalog: &Catalog) -> Vec<TestId> {
        self.tests_within(0..self.attempts.len(), catalog)
    }

    /// Those with this name and rank, on any kind of GPU.
    pub(super) fn tests_named(&self, name: Name, rank: u32, catalog: &Catalog) -> Vec<TestId> {
        let key = |attempt: &Attempt| (attempt.join_name(), identity(attempt, catalog).1);
        let start = self.attempts.partition_point(|attempt| key(attempt) < (name, rank));
        let count = self.attempts[start..]
            .iter()
            .take_while(|attempt| key(attempt) == (name, rank))
            .count();
        self.tests_within(start..start + count, catalog)
    }

    fn tests_within(&self, range: Range<usize>, catalog: &Catalog) -> Vec<TestId> {
        let mut end = range.start as u32;
        let tests = self.attempts[range]
            .chunk_by(|left, right| identity(left, catalog) == identity(right, catalog));
        let mut tests = Vec::from_iter(tests.map(|attempts| {
            end += attempts.len() as u32;
            end - attempts.len() as u32..end
        }));
        tests.sort_unstable_by_key(|test| self.attempts[test.start as usize].order);
        tests
    }

    pub(super) fn test<'a>(&'a self, id: &TestId, catalog: &'a Catalog) -> Test<'a> {
        Test { attempts: &self.attempts[id.start as usize..id.end as usize], side: self, catalog }
    }

    /// Why this side did not run a test of the other, if it says.
    pub(super) fn skip_of<'a>(&self, test: Test<'a>) -> Option<&'a str> {
        let conditions = self.skipped.get(&(test.last().name, test.latest().rank.unwrap_or(0)))?;
        test.catalog.conditions(*conditions).reason.as_deref()
    }

    /// The failure of the file, folder or suite that holds a test of the other side, such as a collection error.
    pub(super) fn failure_around<'a>(&'a self, test: Test<'a>) -> Option<&'a Conditions> {
        let (name, catalog) = (test.name(), test.catalog);
        let ends = name.match_indices("::").chain(name.match_indices('/')).map(|(end, _)| end);
        let holders = ends.filter_map(|end| catalog.name(&name[..end]));
        let mut found = holders
            .flat_map(|holder| self.tests_named(holder, test.latest().rank.unwrap_or(0), catalog));
        found.find_map(|id| self.test(&id, catalog).failure())
    }

    fn run_of(&self, attempt: &Attempt) -> usize {
        self.run_starts.partition_point(|start| *start <= attempt.order) - 1
    }
}

/// One test on one rank and kind of GPU, across the runs of a side.
#[derive(Clone, Copy)]
pub(super) struct Test<'a> {
    /// Oldest first.
    pub(super) attempts: &'a [Attempt],
    side: &'a Side,
    catalog: &'a Catalog,
}

impl<'a> Test<'a> {
    pub(super) fn last(self) -> &'a Attempt {
        &self.attempts[self.attempts.len() - 1]
    }

    pub(super) fn name(self) -> &'a str {
        self.catalog.text(self.last().name)
    }

    pub(super) fn join_name(self) -> &'a str {
        self.catalog.text(self.last().join_name())
    }

    /// Whether its name may begin with a stage's prefix.
    pub(super) fn is_listed(self) -> bool {
        self.attempts[0].listed_as.is_some()
    }

    /// Whether it holds for its kind of GPU alone.
    pub(super) fn is_baseline(self) -> bool {
        let mut points = self.attempts.iter().flat_map(|attempt| self.catalog.points(attempt));
        self.is_listed() && points.any(|point| self.catalog.definition(point).is_baseline)
    }

    pub(super) fn conditions(self) -> impl Iterator<Item = &'a Conditions> {
        self.attempts.iter().map(|attempt| self.catalog.conditions(attempt.conditions))
    }

    pub(super) fn latest(self) -> &'a Conditions {
        self.catalog.conditions(self.last().conditions)
    }

    /// The last attempt of the latest run in which that was not valid.
    pub(super) fn failure(self) -> Option<&'a Conditions> {
        let runs =
            self.attempts.chunk_by(|left, right| self.side.run_of(left) == self.side.run_of(right));
        runs.map(|attempts| Self { attempts, ..self }.latest()).rfind(|last| !last.is_valid())
    }

    /// With `means`, the values are the means of what they stand for.
    pub(super) fn series(self, key: Name, means: bool) -> Option<Series<'a>> {
        let mut series = None;
        for attempt in self.attempts {
            for point in self.catalog.points_of(attempt, key) {
                let series = series.get_or_insert_with(|| Series::new(self.catalog, point));
                let run = self.side.run_of(attempt);
                series.add(run, point, if means { point.mean } else { point.value });
                if self.side.is_paired {
                    series.rounds.truncate(series.values.len() - 1);
                    series.rounds.push(run);
                }
            }
        }
        series.iter_mut().for_each(Series::end_run);
        series
    }
}

/// The keys of the tests' metrics, in the order in which they were first given.
pub(super) fn metric_keys<'a>(tests: impl IntoIterator<Item = Test<'a>>) -> Vec<Name> {
    let (mut keys, mut seen) = (Vec::new(), HashSet::default());
    for Test { attempts, catalog, .. } in tests {
        for attempt in attempts {
            let (points, first) = (catalog.points(attempt).iter(), keys.len());
            let keyed = points.map(|point| (point.position, catalog.definition(point).key));
            keys.extend(keyed.filter(|(_, key)| seen.insert(*key)));
            keys[first..].sort_unstable();
        }
    }
    keys.into_iter().map(|(_, key)| key).collect()
}

/// One metric across runs.
pub(super) struct Series<'a> {
    catalog: &'a Catalog,
    latest: &'a Point,
    /// One for each run, in the latest value's unit.
    pub(super) values: Vec<f64>,
    /// On a paired side, the round of each value.
    pub(super) rounds: Vec<usize>,
    /// For each [`Statistic`](crate::model::Statistic), whether some value is one.
    pub(super) statistics: [bool; 2],
    /// Whether the mean behind every value is known.
    pub(super) has_means: bool,
    /// The greatest ratio between values in one run, if a run has several.
    pub(super) repeat_spread: Option<f64>,
    run: Option<usize>,
    /// The latest run's values, if it has the test more than once.
    repeats: Vec<f64>,
}

impl<'a> Series<'a> {
    fn new(catalog: &'a Catalog, latest: &'a Point) -> Self {
        let (values, rounds, statistics, repeat_spread, run, repeats) = Default::default();
        Self {
            catalog,
            latest,
            values,
            rounds,
            statistics,
            has_means: true,
            repeat_spread,
            run,
            repeats,
        }
    }

    /// As its latest run has it.
    pub(super) fn definition(&self) -> &'a Definition {
        self.catalog.definition(self.latest)
    }

    pub(super) fn metric(&self) -> &'a Metric {
        &self.definition().metric
    }

    fn add(&mut self, run: usize, point: &'a Point, value: f64) {
        let Definition { metric, statistic, .. } = self.catalog.definition(point);
        match self.metric().factor_to(metric) {
            Some(1.0) => {}
            Some(factor) => {
                self.values.iter_mut().chain(&mut self.repeats).for_each(|value| *value *= factor)
            }
            None => (self.values, self.rounds, self.repeats, self.run) = Default::default(),
        }
        if self.run.replace(run) == Some(run) {
            let earlier = self.values.pop().filter(|_| self.repeats.is_empty());
            self.repeats.extend(earlier.into_iter().chain([value]));
        } else {
            self.end_run();
            self.repeats.clear();
        }
        self.values.push(value);
        statistic.inspect(|statistic| self.statistics[*statistic as usize] = true);
        self.has_means &= !point.mean.is_nan();
        self.latest = point;
    }

    /// A test that a run has several times counts once, by its median.
    fn end_run(&mut self) {
        if let Some(value) = self.values.last_mut().filter(|_| !self.repeats.is_empty()) {
            *value = quantile(&mut self.repeats, 0.5);
            let (least, most) = range(self.repeats.iter().map(|value| value.abs()));
            self.repeat_spread = Some((most / least).max(self.repeat_spread.unwrap_or(1.0)));
        }
    }

    /// The latest run's finite samples, times `factor`.
    pub(super) fn samples(&self, factor: f64) -> Result<Vec<f64>> {
        match &self.repeats[..] {
            [] => Ok(finite(&self.catalog.samples.get(self.latest.samples)?, factor)),
            repeats => Ok(finite(repeats, factor)),
        }
    }
}

pub(super) fn finite(values: &[f64], factor: f64) -> Vec<f64> {
    values.iter().map(|value| value * factor).filter(|value| value.is_finite()).collect()
}
