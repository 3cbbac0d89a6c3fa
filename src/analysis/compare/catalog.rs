//! Observations, held compactly: what many of them share is stored once.

use std::io::{BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Mutex;

use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use string_interner::backend::StringBackend;
use string_interner::{DefaultSymbol, StringInterner};
use tempfile::SpooledTempFile;

use crate::model::{Better, Conditions, Metric, Observation};
use crate::support::{IoContext, Result, lock};

/// Beyond these, metrics' samples wait in a temporary file.
const MOST_SAMPLE_BYTES_HELD: usize = 8 << 20;

/// A test's name, or a metric's in lower case.
pub(super) type Name = DefaultSymbol;

/// One execution of one test.
#[derive(Clone)]
pub(super) struct Attempt {
    pub(super) name: Name,
    /// Its name in a baseline, which may begin with a stage's prefix.
    pub(super) listed_as: Option<Name>,
    pub(super) conditions: u32,
    /// Its place among the attempts of its side.
    pub(super) order: u32,
    pub(super) shared_gpu: bool,
    /// Its values, sorted by the key of their metric. Only a valid attempt has any.
    points: Range<u32>,
}

/// One value.
pub(super) struct Point {
    pub(super) value: f64,
    definition: u32,
    /// Its place among the metrics of its attempt.
    pub(super) position: u32,
    samples: Option<u32>,
}

/// All that is said of a metric, but for its value and samples.
pub(super) struct Definition {
    pub(super) metric: Metric,
    pub(super) key: Name,
    pub(super) is_test_duration: bool,
    /// It is a baseline's, whose threshold gives its direction, and holds for one kind of GPU.
    pub(super) is_baseline: bool,
}

type DefinitionKey = (String, Option<String>, Option<Better>, [Option<u64>; 2], [bool; 2]);

pub(super) struct Catalog {
    names: StringInterner<StringBackend, RandomState>,
    conditions: IndexSet<Conditions, RandomState>,
    definitions: IndexMap<DefinitionKey, Definition, RandomState>,
    points: Vec<Point>,
    /// Where the temporary file is.
    folder: std::path::PathBuf,
    samples: Mutex<BufWriter<SpooledTempFile>>,
    /// Where each list of samples begins, and where the last one ends.
    sample_offsets: Vec<u64>,
}

impl Attempt {
    pub(super) fn sharing(self, shared_gpu: bool) -> Self {
        Self { shared_gpu, ..self }
    }

    /// The name on which it joins the other side.
    pub(super) fn join_name(&self) -> Name {
        self.listed_as.unwrap_or(self.name)
    }
}

impl Catalog {
    pub(super) fn new() -> Self {
        let samples = BufWriter::new(tempfile::spooled_tempfile(MOST_SAMPLE_BYTES_HELD)).into();
        let (conditions, definitions, points) = Default::default();
        Self {
            names: StringInterner::new(),
            conditions,
            definitions,
            points,
            folder: std::env::temp_dir(),
            samples,
            sample_offsets: vec![0],
        }
    }

    /// Takes the observations of one test, of which there is at least one.
    pub(super) fn add<'a>(
        &mut self,
        observations: impl Iterator<Item = Observation<'a>>,
    ) -> Result<Attempt> {
        let mut observations = observations.peekable();
        let first = observations.peek().expect("every test yields an observation");
        let (conditions, start) = (first.conditions(), self.points.len());
        let is_valid = conditions.is_valid();
        let mut attempt = Attempt {
            name: self.names.get_or_intern(first.name()),
            listed_as: first.listed_as().map(|name| self.names.get_or_intern(name)),
            conditions: self.conditions.insert_full(conditions).0 as u32,
            order: 0,
            shared_gpu: false,
            points: 0..0,
        };
        for (position, observation) in (0..).zip(observations.filter(|_| is_valid)) {
            if let Some(metric) = observation.measurement() {
                let (definition, samples) =
                    (self.define(metric, &observation), self.save_samples(metric)?);
                self.points.push(Point {
                    value: metric.value.as_f64(),
                    definition,
                    position,
                    samples,
                });
            }
        }
        self.points[start..].sort_by_key(|point| self.definitions[point.definition as usize].key);
        attempt.points = start as u32..self.points.len() as u32;
        Ok(attempt)
    }

    fn define(&mut self, metric: &Metric, observation: &Observation) -> u32 {
        let (is_test_duration, is_baseline) =
            (observation.is_test_duration(), observation.is_baseline());
        let thresholds =
            [metric.threshold, metric.absolute_threshold.map(|number| number.as_f64())];
        let bits = thresholds.map(|threshold| threshold.map(f64::to_bits));
        let key = (
            metric.name.clone(),
            metric.unit.clone(),
            metric.better,
            bits,
            [is_test_duration, is_baseline],
        );
        let entry = self.definitions.entry(key);
        let index = entry.index() as u32;
        entry.or_insert_with(|| Definition {
            key: self.names.get_or_intern(metric.identity()),
            metric: Metric { samples: Vec::new(), ..metric.clone() },
            is_test_duration,
            is_baseline,
        });
        index
    }

    fn save_samples(&mut self, metric: &Metric) -> Result<Option<u32>> {
        if metric.samples.is_empty() {
            return Ok(None);
        }
        let bytes =
            Vec::from_iter(metric.samples.iter().flat_map(|sample| sample.as_f64().to_le_bytes()));
        lock(&self.samples).write_all(&bytes).cannot("keep samples in", &self.folder)?;
        let list = self.sample_offsets.len() - 1;
        self.sample_offsets.push(self.sample_offsets[list] + bytes.len() as u64);
        Ok(Some(list as u32))
    }

    pub(super) fn samples(&self, point: &Point) -> Result<Vec<f64>> {
        let Some(list) = point.samples else { return Ok(Vec::new()) };
        let [start, end] = [list, list + 1].map(|list| self.sample_offsets[list as usize]);
        let (mut bytes, mut file) = (vec![0; (end - start) as usize], lock(&self.samples));
        let read =
            file.seek(SeekFrom::Start(start)).and_then(|_| file.get_mut().read_exact(&mut bytes));
        read.cannot("keep samples in", &self.folder)?;
        Ok(bytes.as_chunks().0.iter().copied().map(f64::from_le_bytes).collect())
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
}
