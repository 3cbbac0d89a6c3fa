//! Observations, held compactly: what many of them share is stored once.

use std::ops::Range;

use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use string_interner::{DefaultStringInterner, DefaultSymbol};

use super::sample_lists::SampleLists;
use crate::model::{Better, Conditions, Metric, Number, Observation, RecordedTest, Run, Statistic};
use crate::support::Result;

/// A test's name, or a metric's in lower case.
pub(super) type Name = DefaultSymbol;

/// One execution of one test.
#[derive(Clone)]
pub(super) struct Attempt {
    pub(super) name: Name,
    /// Its name in a baseline, which may begin with a stage's prefix.
    pub(super) listed_as: Option<Name>,
    /// What may tell it from another test of the same name.
    pub(super) variant: Option<Name>,
    pub(super) conditions: u32,
    /// Its place among the attempts of its side.
    pub(super) order: u32,
    pub(super) shared_gpu: bool,
    /// Its values, sorted by the key of their metric. Only a valid attempt has any.
    pub(super) points: Range<u32>,
}

/// One value.
pub(super) struct Point {
    pub(super) value: f64,
    /// The mean of what it stands for, or NaN.
    pub(super) mean: f64,
    definition: u32,
    /// Its place among the metrics of its attempt.
    pub(super) position: u32,
    pub(super) samples: Option<u32>,
}

/// All that is said of a metric, but for its value and samples.
pub(super) struct Definition {
    pub(super) metric: Metric,
    pub(super) key: Name,
    /// The least change that means anything.
    pub(super) resolution: Option<f64>,
    /// It is a baseline's, whose threshold gives its direction, and holds for one kind of GPU.
    pub(super) is_baseline: bool,
    /// It is a number that another harness passes on, without knowing what it counts.
    pub(super) is_counter: bool,
    /// A threshold was NaN, and is left out of `metric`.
    pub(super) has_bad_threshold: bool,
    pub(super) statistic: Option<Statistic>,
}

type DefinitionKey =
    (String, Option<String>, Option<Better>, [Option<u64>; 2], [bool; 6], Option<Statistic>);

#[derive(Default)]
pub(super) struct Catalog {
    names: DefaultStringInterner,
    conditions: IndexSet<Conditions, RandomState>,
    definitions: IndexMap<DefinitionKey, Definition, RandomState>,
    points: Vec<Point>,
    pub(super) samples: SampleLists,
}

impl Attempt {
    /// The name on which it joins the other side.
    pub(super) fn join_name(&self) -> Name {
        self.listed_as.unwrap_or(self.name)
    }
}

/// One test's observations, with all that can be worked out before the catalog is locked.
pub(super) struct Observed<'a> {
    /// There is at least one.
    all: Vec<Observation<'a>>,
    conditions: Conditions,
    variant: Option<String>,
}

impl<'a> Observed<'a> {
    pub(super) fn of(run: &'a Run, test: &'a RecordedTest) -> Self {
        let all = Vec::from_iter(Observation::of(run, test));
        Self { conditions: all[0].conditions(), variant: all[0].variant(), all }
    }
}

impl Catalog {
    pub(super) fn add(&mut self, observed: &Observed) -> Result<Attempt> {
        let Observed { all, conditions, variant } = observed;
        let (first, start) = (&all[0], self.points.len());
        let known = self.conditions.get_index_of(conditions);
        let is_valid = conditions.is_valid();
        let mut attempt = Attempt {
            name: self.names.get_or_intern(first.name()),
            listed_as: first.listed_as().map(|name| self.names.get_or_intern(name)),
            variant: variant.as_ref().map(|text| self.names.get_or_intern(text)),
            conditions: known.unwrap_or_else(|| self.conditions.insert_full(conditions.clone()).0)
                as u32,
            order: 0,
            shared_gpu: first.shared_gpu(),
            points: 0..0,
        };
        for (position, observation) in (0..).zip(all.iter().filter(|_| is_valid)) {
            let Some(metric) = observation.measurement() else { continue };
            let (value, samples) = (metric.value.as_f64(), self.samples.add(&metric.samples)?);
            let definition = self.define(metric, observation);
            let mean = metric.mean().unwrap_or(f64::NAN);
            self.points.push(Point { value, mean, definition, position, samples });
        }
        self.points[start..].sort_by_key(|point| self.definitions[point.definition as usize].key);
        attempt.points = start as u32..self.points.len() as u32;
        Ok(attempt)
    }

    fn define(&mut self, metric: &Metric, observation: &Observation) -> u32 {
        let (resolution, is_baseline) = (observation.resolution(), observation.is_baseline());
        let (is_counter, statistic) = (observation.is_imported(), metric.statistic());
        let flags = [
            resolution.is_some(),
            is_baseline,
            is_counter,
            metric.stated_direction().is_some(),
            metric.own_threshold().is_some(),
            metric.own_absolute_threshold().is_some(),
        ];
        let thresholds = [metric.threshold, metric.absolute_threshold.map(Number::as_f64)];
        let bits = thresholds.map(|threshold| threshold.map(f64::to_bits));
        let key = (metric.name.clone(), metric.unit.clone(), metric.better, bits, flags, statistic);
        let entry = self.definitions.entry(key);
        let index = entry.index() as u32;
        entry.or_insert_with(|| {
            let (key, has_bad_threshold) = (
                self.names.get_or_intern(metric.identity()),
                thresholds.into_iter().flatten().any(f64::is_nan),
            );
            let threshold = metric.threshold.filter(|threshold| !threshold.is_nan());
            let metric = Metric { samples: Vec::new(), threshold, ..metric.clone() };
            Definition {
                metric,
                key,
                resolution,
                is_baseline,
                is_counter,
                has_bad_threshold,
                statistic,
            }
        });
        index
    }

    pub(super) fn intern(&mut self, text: &str) -> Name {
        self.names.get_or_intern(text)
    }

    pub(super) fn text(&self, name: Name) -> &str {
        self.names.resolve(name).unwrap_or_default()
    }

    pub(super) fn name(&self, text: &str) -> Option<Name> {
        self.names.get(text)
    }

    pub(super) fn conditions(&self, index: u32) -> &Conditions {
        &self.conditions[index as usize]
    }

    pub(super) fn definition(&self, point: &Point) -> &Definition {
        &self.definitions[point.definition as usize]
    }

    pub(super) fn points(&self, attempt: &Attempt) -> &[Point] {
        &self.points[attempt.points.start as usize..attempt.points.end as usize]
    }

    /// An attempt's values of one metric: nearly always one, or none.
    pub(super) fn points_of(&self, attempt: &Attempt, key: Name) -> impl Iterator<Item = &Point> {
        let points = self.points(attempt);
        let first = points.partition_point(|point| self.definition(point).key < key);
        points[first..].iter().take_while(move |point| self.definition(point).key == key)
    }
}
