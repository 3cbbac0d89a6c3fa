//! The two sides' runs, and each test's values across them.

use std::borrow::Cow;
use std::path::PathBuf;

use indexmap::IndexMap;

use crate::analysis::load::{into_runs, latest, load_any};
use crate::formats::rabbit::test_of_row;
use crate::model::Metric;
use crate::run_dir::{RecordedTest, Run};
use crate::support::{Error, Result, parallel, quantile};

pub(crate) struct Sides {
    pub(crate) base: Vec<Run>,
    pub(crate) new: Vec<Run>,
    /// The base has no run but the new one.
    pub(super) is_self: bool,
    /// How many earlier runs of the new side's paths are on neither side.
    pub(super) left_out: usize,
    pub(crate) warnings: Vec<String>,
}

impl Sides {
    /// `new_run` names the new side's run in the place of the latest.
    pub(crate) fn load(base: &[PathBuf], new: &[PathBuf], new_run: Option<&str>) -> Result<Self> {
        let real = |path: &PathBuf| path.canonicalize().unwrap_or(path.clone());
        let distinct = |paths: &[PathBuf]| {
            IndexMap::<_, _>::from_iter(paths.iter().map(|path| (real(path), path.clone())))
        };
        let (base, new) = (distinct(base), distinct(new));
        let paths = IndexMap::<_, _>::from_iter(base.iter().chain(&new));
        let mut sides = Self {
            base: Vec::new(),
            new: Vec::new(),
            is_self: false,
            left_out: 0,
            warnings: Vec::new(),
        };
        for (path, contents) in
            paths.keys().zip(parallel::map(paths.values(), |path| load_any(path, None)))
        {
            let contents = contents?;
            // A gate must not pass because the row that regressed could not be read.
            if !contents.errors.is_empty() {
                return Err(Error::Usage(crate::support::some_of(&contents.errors, 3)));
            }
            sides.warnings.extend(contents.warnings);
            let mut runs = Vec::from_iter(contents.runs.into_iter().flat_map(into_runs));
            if new.contains_key(*path) {
                let chosen = match new_run {
                    Some(id) => runs.extract_if(.., |run| run.run_id == id).collect(),
                    None => runs.split_off(latest(&runs)),
                };
                sides.new.extend(chosen);
                sides.left_out += if base.contains_key(*path) { 0 } else { runs.len() };
            }
            sides.base.extend(runs.into_iter().filter(|_| base.contains_key(*path)));
        }
        // The new run may be among the base's by another path too, such as a merged copy.
        let is_new = |run: &mut Run| sides.new.iter().any(|new| new.is_same_as(run));
        let copies = Vec::from_iter(sides.base.extract_if(.., is_new));
        sides.is_self = sides.base.is_empty()
            && (!copies.is_empty() || base.keys().any(|path| new.contains_key(path)));
        if sides.is_self {
            sides.base = sides.new.clone();
        }
        Ok(sides)
    }
}

/// One metric across runs.
pub(super) struct Series<'a> {
    /// As its latest run has it.
    pub(super) metric: Cow<'a, Metric>,
    /// One for each run, in that metric's unit.
    pub(super) values: Vec<f64>,
    /// Whether every run gives it a threshold.
    pub(super) has_thresholds: bool,
    /// The latest run's index, and its values if it has the test more than once.
    latest: (usize, Vec<f64>),
}

/// What turns a value of one metric into the unit of another. No unit is taken for the same.
pub(super) fn conversion(from: &Metric, to: &Metric) -> Option<f64> {
    match from.unit.as_ref().zip(to.unit.as_ref()) {
        Some((first, second)) if first != second => {
            Some(to.units_per_second()? / from.units_per_second()?)
        }
        _ => Some(1.0),
    }
}

impl<'a> Series<'a> {
    fn add(&mut self, run: usize, metric: Cow<'a, Metric>) {
        match conversion(&self.metric, &metric) {
            Some(factor) => {
                self.values.iter_mut().chain(&mut self.latest.1).for_each(|value| *value *= factor)
            }
            None => (self.values, self.latest) = (Vec::new(), (usize::MAX, Vec::new())),
        }
        if self.latest.0 == run {
            let earlier = self.values.pop();
            if self.latest.1.is_empty() {
                self.latest.1.extend(earlier);
            }
            self.latest.1.push(metric.value.as_f64());
        } else {
            self.settle();
            self.latest = (run, Vec::new());
        }
        self.values.push(metric.value.as_f64());
        self.has_thresholds &= metric.threshold.is_some() || metric.absolute_threshold.is_some();
        self.metric = metric;
    }

    /// A test that a run has several times counts once, by its median.
    fn settle(&mut self) {
        if let Some(value) = self.values.last_mut().filter(|_| !self.latest.1.is_empty()) {
            *value = quantile(&mut self.latest.1, 0.5);
        }
    }

    /// The latest run's.
    pub(super) fn samples(&self) -> Vec<f64> {
        let mut samples = if self.latest.1.is_empty() {
            Vec::from_iter(self.metric.samples.iter().map(|sample| sample.as_f64()))
        } else {
            self.latest.1.clone()
        };
        samples.retain(|sample| sample.is_finite());
        samples
    }
}

/// One test on one rank and kind of GPU, across runs.
pub(super) struct Subject<'a> {
    /// The name on which it joins, which in RABBIT's rows may begin with a stage's prefix.
    pub(super) join_name: String,
    pub(super) is_rows: bool,
    /// Those that count, oldest first; never empty.
    pub(super) results: Vec<&'a RecordedTest>,
    pub(super) metrics: IndexMap<String, Series<'a>>,
    /// For each run whose last try of it was not valid, that try.
    pub(super) failures: IndexMap<usize, &'a RecordedTest>,
}

impl<'a> Subject<'a> {
    pub(super) fn latest(&self) -> &'a crate::model::PerfResult {
        &self.results[self.results.len() - 1].result
    }
}

pub(super) fn subjects(runs: &[Run]) -> Vec<Subject<'_>> {
    let mut subjects = IndexMap::<_, Subject>::new();
    subjects.reserve(runs.last().map_or(0, |run| run.results.len()));
    for (index, run) in runs.iter().enumerate() {
        for test in run.results.iter().filter(|test| test.result.belongs_in_views()) {
            let result = &test.result;
            let own_row = result.metrics.first().and_then(|metric| {
                Some((metric.extra.get("perf_case_name")?.as_str()?, &metric.name))
            });
            let join_name = own_row.map_or_else(
                || result.perf_case_name.clone(),
                |(row, metric)| test_of_row(row, metric).0,
            );
            let key =
                (join_name.clone(), result.rank.unwrap_or(0), result.device_subtype.as_deref());
            let subject = subjects.entry(key).or_insert_with(|| Subject {
                join_name,
                is_rows: run.is_rows,
                results: Vec::new(),
                metrics: IndexMap::with_capacity(result.metrics.len().max(1)),
                failures: IndexMap::new(),
            });
            subject.results.push(test);
            if !result.is_valid() {
                subject.failures.insert(index, test);
                continue;
            }
            subject.failures.swap_remove(&index);
            for metric in result.figures() {
                let first = || Series {
                    metric: metric.clone(),
                    has_thresholds: true,
                    values: Vec::new(),
                    latest: (usize::MAX, Vec::new()),
                };
                subject.metrics.entry(metric.identity()).or_insert_with(first).add(index, metric);
            }
        }
    }
    subjects.values_mut().flat_map(|subject| subject.metrics.values_mut()).for_each(Series::settle);
    subjects.into_values().collect()
}
