//! Reads a run directory's journals into the model, changing nothing.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::Serialize;

use super::event::{Event, Finish};
use super::recover::{recovery_name, so_far};
use super::samples::{SampleSource, TestSamples};
use super::scan::{Entry, Outline, Purpose, TestEntry};
use super::{RunDirectory, Spooled};
use crate::formats::rabbit::{GpuRef, SampleScope, Samples};
use crate::model::{GpuProperties, GpuSample, GpuUsage, PerfResult, SessionProperties};
use crate::support::{Error, IoContext, Result, Span};

/// Everything that a run directory or a file holds.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Contents {
    /// The runs, oldest first.
    pub runs: Vec<Run>,
    /// Damage that was worked around, such as a line that a crash cut short.
    #[serde(skip)]
    pub warnings: Vec<String>,
    /// Rows and cells of RABBIT files that could not be read, and are missing here.
    #[serde(skip)]
    pub errors: Vec<String>,
}

/// One pytest invocation, harness session or command, with all its workers and ranks.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Run {
    /// The id that its writers share.
    pub run_id: String,
    /// The session of each writer that recorded one.
    pub sessions: Vec<SessionProperties>,
    /// Every GPU of those writers' machines.
    pub gpus: Vec<GpuProperties>,
    /// Its tests, in the order in which they ended.
    pub results: Vec<RecordedTest>,
    /// For each GPU, the count and peaks of the samples in RABBIT files that belong to no one test.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unassigned_gpu_usage: Vec<GpuUsage>,
    #[serde(skip)]
    pub(crate) unassigned: Spooled,
    /// It is the rows of RABBIT files, which may be those of many runs.
    #[serde(skip)]
    pub(crate) is_rows: bool,
}

/// A result, with what only the whole directory can tell about it.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct RecordedTest {
    /// The result itself.
    #[serde(flatten)]
    pub result: PerfResult,
    /// Whether another test used one of its GPUs at the same time.
    pub shared_gpu: bool,
    #[serde(skip)]
    origin: Origin,
}

type Place = (Arc<Path>, Range<u64>);

/// Enough of an entry to find its samples and its `raw_result` again.
#[derive(Debug, Clone, Default)]
struct Origin {
    test: u64,
    started_at: Option<i64>,
    ended_at: i64,
    gpus: Vec<GpuRef>,
    /// The line that holds `raw_result`, which is too long to keep.
    finish_line: Option<Place>,
    /// That of a test without such a line.
    raw_result: String,
    samples: Option<Place>,
    /// The samples of a test that came from RABBIT files.
    spooled: Vec<Spooled>,
}

fn visit_all(samples: &dyn Samples, visit: &mut impl FnMut(&GpuSample)) -> Result<()> {
    samples.each(SampleScope::All, &mut |sample| {
        visit(sample);
        Ok(())
    })
}

impl RecordedTest {
    /// Visits every GPU sample of the test in order, without holding them in memory.
    pub fn for_each_gpu_sample(&self, mut visit: impl FnMut(&GpuSample)) -> Result<()> {
        let Some((path, range)) = self.origin.samples.clone() else {
            return self.origin.spooled.iter().try_for_each(|list| visit_all(list, &mut visit));
        };
        let file = std::fs::File::open(&path).cannot("read", &path)?.into();
        let source = &SampleSource::Journal { file, path, range };
        visit_all(&TestSamples::of_number(self.origin.test, source), &mut visit)
    }

    /// The test's `raw_result`: its log's sections and its return code, as Python spells them.
    pub fn raw_result(&self) -> Result<String> {
        let Some((path, line)) = &self.origin.finish_line else {
            return Ok(self.origin.raw_result.clone());
        };
        let file = std::fs::File::open(path).cannot("read", path)?;
        match serde_json::from_slice(
            &Span::new(&file, line.clone()).into_bytes().cannot("read", path)?,
        ) {
            Ok(Event::Finish(finish)) => Ok(finish.raw_result),
            _ => Err(Error::unusable(path, "it changed after it was loaded; load it again")),
        }
    }

    /// The run directory whose journal holds it.
    pub(crate) fn directory(&self) -> Option<&Path> {
        self.origin.finish_line.as_ref()?.0.ancestors().nth(2)
    }

    pub(crate) fn without_journal(
        result: PerfResult,
        raw_result: String,
        spooled: Vec<Spooled>,
    ) -> Self {
        let origin = Origin { raw_result, spooled, ..Origin::default() };
        Self { result, shared_gpu: false, origin }
    }

    fn new(entry: TestEntry, started_at: Option<i64>, finish_line: Option<Place>) -> Self {
        let Finish { test, at: ended_at, result, raw_result, gpus, .. } = *entry.finish;
        let raw_result = if finish_line.is_some() { String::new() } else { raw_result };
        let samples = match entry.samples {
            SampleSource::Journal { path, range, .. } if !gpus.is_empty() => Some((path, range)),
            _ => None,
        };
        let spooled = Vec::new();
        let origin =
            Origin { test, started_at, ended_at, gpus, finish_line, raw_result, samples, spooled };
        Self { result, shared_gpu: false, origin }
    }
}

impl RunDirectory {
    /// Loads every run in the journals. A test that is still open comes as `running`, or as `crashed` if its
    /// writer is dead.
    pub fn load(&self) -> Result<Contents> {
        self.load_runs(None)
    }

    /// With an id, reads no further than the first line of other runs' journals.
    pub(crate) fn load_runs(&self, run_id: Option<&str>) -> Result<Contents> {
        let mut warnings = Vec::new();
        let outlines = Outline::read_all(self, run_id, Purpose::Loading, &mut warnings)?;
        let by_name: HashMap<&str, &Outline> =
            outlines.iter().map(|outline| (outline.name.as_str(), outline)).collect();
        let mut runs: IndexMap<&str, Run> = IndexMap::new();
        for outline in &outlines {
            let run_id = &outline.header.run_id;
            let run = runs
                .entry(run_id)
                .or_insert_with(|| Run { run_id: run_id.clone(), ..Run::default() });
            run.take_entries(outline, outline.original(&outlines))?;
            let recovered = by_name.get(recovery_name(&outline.name).as_str());
            for (test, open) in &outline.open {
                let is_recovered = |recovered: &&Outline| {
                    recovered.entries.iter().any(|place| place.test == Some(*test))
                };
                if !recovered.is_some_and(is_recovered) {
                    run.results.push(RecordedTest::new(
                        so_far(self, outline, open)?,
                        Some(open.start.at),
                        None,
                    ));
                }
            }
        }
        let mut runs: Vec<Run> = runs.into_values().collect();
        runs.retain(|run| !run.results.is_empty() || !run.sessions.is_empty());
        runs.iter_mut().for_each(|run| run.results.sort_by_key(|test| test.origin.ended_at));
        mark_shared(&mut runs);
        Ok(Contents { runs, warnings, errors: Vec::new() })
    }
}

impl Run {
    /// Whether both come from the same lines of a journal.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        let mark =
            |run: &Self| run.results.first().map(|test| test.origin.ended_at).filter(|at| *at != 0);
        self.run_id == other.run_id && mark(self).is_some() && mark(self) == mark(other)
    }

    /// Visits the samples that [`unassigned_gpu_usage`](Self::unassigned_gpu_usage) counts.
    pub fn for_each_unassigned_gpu_sample(&self, mut visit: impl FnMut(&GpuSample)) -> Result<()> {
        visit_all(&self.unassigned, &mut visit)
    }

    fn take_entries(&mut self, outline: &Outline, original: Option<&Outline>) -> Result<()> {
        let file = outline.open_file()?;
        let first_session = self.sessions.len();
        self.results.reserve(outline.entries.len());
        for place in &outline.entries {
            match outline.load(&file, place)? {
                Entry::Session(session) => {
                    // A live session is written again when it ends.
                    let began = session.properties.start_timestamp;
                    if self.sessions.len() > first_session {
                        self.sessions.pop_if(|last| {
                            last.end_timestamp.is_none()
                                && began.is_some()
                                && last.start_timestamp == began
                        });
                    }
                    self.sessions.push(session.properties);
                    for gpu in session.gpus {
                        if !self.gpus.contains(&gpu) {
                            self.gpus.push(gpu);
                        }
                    }
                }
                Entry::Test(entry) => {
                    let still_open =
                        original.and_then(|original| original.open.get(&entry.finish.test));
                    if original.is_none() || still_open.is_some() {
                        let started_at = place.started_at.or(still_open.map(|open| open.start.at));
                        let line = (outline.path.clone(), place.line.clone());
                        self.results.push(RecordedTest::new(entry, started_at, Some(line)));
                    }
                }
            }
        }
        Ok(())
    }
}

/// Marks the live tests that overlapped another on the same GPU, across runs too.
fn mark_shared(runs: &mut [Run]) {
    let mut tests: Vec<&mut RecordedTest> =
        runs.iter_mut().flat_map(|run| &mut run.results).collect();
    tests.retain(|test| test.origin.started_at.is_some());
    tests.sort_by_key(|test| test.origin.started_at);
    // For each GPU, the test so far that ends last.
    let mut last_to_end: HashMap<String, (i64, usize)> = HashMap::new();
    for index in 0..tests.len() {
        let Origin { gpus, started_at, ended_at, .. } = &tests[index].origin;
        let (started_at, ended_at) = (started_at.unwrap_or_default(), *ended_at);
        let uuids: Vec<String> = gpus.iter().filter_map(|gpu| gpu.uuid.clone()).collect();
        for uuid in uuids {
            let (other_end, other) = *last_to_end.entry(uuid.clone()).or_insert((i64::MIN, index));
            if other_end > started_at {
                (tests[index].shared_gpu, tests[other].shared_gpu) = (true, true);
            }
            if ended_at > other_end {
                last_to_end.insert(uuid, (ended_at, index));
            }
        }
    }
}
