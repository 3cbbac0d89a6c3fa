//! Runs and their tests, as they are loaded.

use std::fmt::Debug;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use serde::Serialize;

use super::{GpuProperties, GpuSample, GpuUsage, Incomplete, PerfResult, SessionProperties};
use crate::support::Result;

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
///
/// To make one from results that you hold, collect them.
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
    pub(crate) unassigned: Option<Arc<dyn Storage>>,
    /// Set if it is one file of another harness.
    #[serde(skip)]
    #[cfg(feature = "read")]
    pub(crate) file: Option<HarnessFile>,
    /// The run directory whose journals hold it.
    #[serde(skip)]
    pub(crate) folder: Option<std::path::PathBuf>,
    /// Why it may lack some results, where its files show that and its sessions do not say it.
    #[serde(skip)]
    pub(crate) found_incomplete: Option<Incomplete>,
}

/// What tells another harness's file from the others of its run.
#[cfg(feature = "read")]
#[derive(Debug, Clone, Default)]
pub(crate) struct HarnessFile {
    /// Its path from the directory that was given.
    pub(crate) path: String,
    pub(crate) folder: String,
    pub(crate) stem: String,
    pub(crate) program: Option<String>,
    /// Whether nothing was written to it.
    pub(crate) is_blank: bool,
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
    pub(crate) storage: Option<Arc<dyn Storage>>,
    /// Its name in a list of RABBIT rows, where a CI stage's prefix may come before it.
    #[serde(skip)]
    #[cfg(feature = "read")]
    pub(crate) listed_as: Option<String>,
}

/// A callback for each GPU sample. An error ends the visit.
pub(crate) type VisitSample<'a> = &'a mut dyn FnMut(&GpuSample) -> Result<()>;

/// Where the large parts of a test stay until they are needed.
pub(crate) trait Storage: Debug + Send + Sync + UnwindSafe + RefUnwindSafe {
    /// Visits the GPU samples, and returns a warning for those that could not be read.
    fn each_sample(&self, visit: VisitSample) -> Result<Vec<String>>;

    fn raw_result(&self) -> Result<String>;

    /// The run directory, if a journal there holds the result, which can then be read again.
    fn directory(&self) -> Option<&std::path::Path> {
        None
    }

    /// Reads the result again, if it has a [`directory`](Self::directory).
    fn result(&self) -> Result<Option<PerfResult>> {
        Ok(None)
    }
}

fn visit_samples(
    storage: Option<&dyn Storage>,
    mut visit: impl FnMut(&GpuSample),
) -> Result<Vec<String>> {
    let Some(storage) = storage else { return Ok(Vec::new()) };
    storage.each_sample(&mut |sample| {
        visit(sample);
        Ok(())
    })
}

impl Run {
    /// Visits the samples that [`unassigned_gpu_usage`](Self::unassigned_gpu_usage) counts.
    pub fn for_each_unassigned_gpu_sample(&self, visit: impl FnMut(&GpuSample)) -> Result<()> {
        visit_samples(self.unassigned.as_deref(), visit).map(drop)
    }

    pub(crate) fn mark_incomplete(&mut self, why: Incomplete) {
        self.found_incomplete = self.found_incomplete.max(Some(why));
    }

    /// The gravest reason why it may lack some results.
    #[cfg(feature = "compare")]
    pub(crate) fn incomplete(&self) -> Option<Incomplete> {
        let recorded = self.sessions.iter().filter_map(|session| session.incomplete);
        recorded.chain(self.found_incomplete).max()
    }

    /// When the first session that has a time began, in microseconds since 1970.
    #[cfg(feature = "read")]
    pub(crate) fn began(&self) -> Option<i64> {
        self.sessions.iter().find_map(|it| it.start_timestamp).map(super::Timestamp::unix_micros)
    }
}

impl FromIterator<PerfResult> for Run {
    fn from_iter<I: IntoIterator<Item = PerfResult>>(results: I) -> Self {
        Self { results: results.into_iter().map(Into::into).collect(), ..Self::default() }
    }
}

impl RecordedTest {
    /// Visits every GPU sample of the test in order, without holding them in memory.
    pub fn for_each_gpu_sample(&self, visit: impl FnMut(&GpuSample)) -> Result<()> {
        self.read_gpu_samples(visit).map(drop)
    }

    /// Also returns a warning for the samples that could not be read.
    pub(crate) fn read_gpu_samples(&self, visit: impl FnMut(&GpuSample)) -> Result<Vec<String>> {
        visit_samples(self.storage.as_deref(), visit)
    }

    /// The test's `raw_result`: its log's sections and its return code, as Python spells them.
    pub fn raw_result(&self) -> Result<String> {
        self.storage.as_ref().map_or(Ok(String::new()), |storage| storage.raw_result())
    }

    /// The run directory whose journal holds it.
    pub(crate) fn directory(&self) -> Option<&std::path::Path> {
        self.storage.as_ref()?.directory()
    }

    /// Drops the result from memory if it can be read again.
    pub(crate) fn defer(self) -> Deferred {
        let storage = self.storage.clone().filter(|storage| storage.directory().is_some());
        storage.map_or_else(|| Deferred::Held(self.into()), Deferred::Stored)
    }

    #[inline]
    pub(crate) fn stored(result: PerfResult, storage: impl Storage + 'static) -> Self {
        Self { storage: Some(Arc::new(storage)), ..result.into() }
    }
}

/// A test that may be needed whole later.
pub(crate) enum Deferred {
    Stored(Arc<dyn Storage>),
    Held(Box<RecordedTest>),
}

impl Deferred {
    /// `name` may have a label that tells the test from another.
    pub(crate) fn fetch(self, name: &str, shared_gpu: bool) -> Result<RecordedTest> {
        let mut test = match self {
            Self::Held(test) => *test,
            Self::Stored(storage) => {
                let result = storage.result()?.unwrap_or_default();
                RecordedTest { storage: Some(storage), ..result.into() }
            }
        };
        (test.result.perf_case_name, test.shared_gpu) = (name.to_owned(), shared_gpu);
        Ok(test)
    }
}

impl From<PerfResult> for RecordedTest {
    #[inline]
    fn from(result: PerfResult) -> Self {
        Self {
            result,
            shared_gpu: false,
            storage: None,
            #[cfg(feature = "read")]
            listed_as: None,
        }
    }
}

/// The runs that were read from a path, with only as much of each test as the caller keeps.
pub(crate) struct Found<T> {
    /// Each run without its results, and what was kept of those, in the order in which they ended.
    pub(crate) runs: Vec<(Run, Vec<Kept<T>>)>,
    pub(crate) warnings: Vec<String>,
    pub(crate) errors: Vec<String>,
}

impl<T> Default for Found<T> {
    fn default() -> Self {
        Self { runs: Vec::new(), warnings: Vec::new(), errors: Vec::new() }
    }
}

pub(crate) struct Kept<T> {
    pub(crate) test: T,
    /// Microseconds since 1970, or 0 outside a journal.
    pub(crate) recorded_at: i64,
    pub(crate) shared_gpu: bool,
}

impl From<Found<RecordedTest>> for Contents {
    fn from(Found { runs, warnings, errors }: Found<RecordedTest>) -> Self {
        let whole = |Kept { test, shared_gpu, .. }| RecordedTest { shared_gpu, ..test };
        let results = |tests: Vec<_>| tests.into_iter().map(whole).collect();
        let runs = runs.into_iter().map(|(run, tests)| Run { results: results(tests), ..run });
        Self { runs: runs.collect(), warnings, errors }
    }
}
