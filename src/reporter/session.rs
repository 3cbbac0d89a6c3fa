//! One harness's recording, from its first test to its last.

use std::fmt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use super::machine::Machine;
use super::{SessionBuilder, Test};
use crate::error::Result;
use crate::gpu::Gpus;
use crate::host::first_variable;
use crate::model::{GpuProperties, GpuSample, PerfResult, SessionProperties, Timestamp};
use crate::store::{Recorder, SampleBatch};

/// Records tests into a run directory. It can be shared between threads.
///
/// Dropping it closes it, but only [`close`](Self::close) can report an error. See the
/// [crate's example](crate).
pub struct Session {
    core: Arc<Core>,
}

/// What a session and its tests share.
pub(super) struct Core {
    pub(super) recorder: Arc<Recorder>,
    pub(super) machine: Machine,
    /// What each result gets as its `hostname` and `device_subtype`.
    pub(super) labels: (Option<String>, Option<String>),
    ended: AtomicBool,
}

impl Session {
    /// Opens a session with the default settings.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self> {
        Self::builder(dir).open()
    }

    /// Begins the settings of a session that records into `dir`.
    pub fn builder(dir: impl AsRef<Path>) -> SessionBuilder {
        SessionBuilder::new(dir.as_ref())
    }

    pub(super) fn from_builder(builder: &SessionBuilder) -> Result<Self> {
        // The GPUs are chosen first, so that a wrong choice leaves nothing on disk.
        let destination: Arc<OnceLock<Weak<Recorder>>> = Arc::default();
        let for_sink = Arc::clone(&destination);
        let sink = move |tests: &[u64], thinned: &[u64], samples: &[GpuSample]| {
            if let Some(recorder) = for_sink.get().and_then(Weak::upgrade) {
                recorder.live_samples(&SampleBatch { tests, thinned, samples });
            }
        };
        let mut machine = Machine::probe(&builder.gpus, builder.timing, Box::new(sink))?;
        let found_host = machine.properties.hostname.clone();
        builder.apply_overrides(&mut machine.properties)?;

        let recorder = Arc::new(Recorder::open(&builder.dir, &builder.store)?);
        destination.get_or_init(|| Arc::downgrade(&recorder));
        machine.warnings.drain(..).for_each(|warning| recorder.warn(warning));
        recorder.session(machine.properties.clone(), machine.gpus.clone())?;
        recorder.publish();

        let properties = &machine.properties;
        let nodes = first_variable(&["SLURM_JOB_NODELIST", "SLURM_NODELIST"]);
        let nodes =
            nodes.filter(|_| properties.hostname == found_host && builder.store.rank.is_none());
        let labels = (nodes.or_else(|| properties.hostname.clone()), properties.device_subtype());
        Ok(Self {
            core: Arc::new(Core { recorder, machine, labels, ended: AtomicBool::new(false) }),
        })
    }

    /// Starts a test on the session's GPUs, from its name or from a [`PerfResult`] that describes it.
    pub fn start(&self, test: impl Into<PerfResult>) -> Result<Test> {
        Test::start(&self.core, test.into(), self.core.machine.chosen.clone())
    }

    /// Starts a test on GPUs of its own.
    pub fn start_on(&self, test: impl Into<PerfResult>, gpus: &Gpus) -> Result<Test> {
        let choice = self.core.machine.sampler.as_ref().map(|sampler| sampler.choose(gpus));
        Test::start(&self.core, test.into(), choice.transpose()?.unwrap_or_default().cards)
    }

    /// The id of the run that this session belongs to.
    pub fn run_id(&self) -> &str {
        self.core.recorder.run_id()
    }

    /// The machine and software as they were recorded.
    pub fn properties(&self) -> &SessionProperties {
        &self.core.machine.properties
    }

    /// Every GPU of the machine.
    pub fn gpus(&self) -> &[GpuProperties] {
        &self.core.machine.gpus
    }

    /// What has gone wrong without losing a result, since the last call. The library prints nothing.
    pub fn take_warnings(&self) -> Vec<String> {
        self.core.recorder.take_warnings()
    }

    /// Records the session's end and syncs the journal. Returns the warnings not yet taken.
    pub fn close(self) -> Result<Vec<String>> {
        self.core.end()?;
        Ok(self.take_warnings())
    }
}

impl Core {
    fn end(&self) -> Result<()> {
        if self.ended.swap(true, Ordering::AcqRel) {
            return Ok(());
        }
        let mut properties = self.machine.properties.clone();
        properties.end_timestamp.get_or_insert_with(Timestamp::now);
        let ended = self.recorder.session(properties, self.machine.gpus.clone());
        self.recorder.close().and(ended)
    }

    pub(super) fn has_ended(&self) -> bool {
        self.ended.load(Ordering::Acquire)
    }
}

impl Drop for Core {
    fn drop(&mut self) {
        let _ = self.end();
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Session").field("run_id", &self.run_id()).finish_non_exhaustive()
    }
}
