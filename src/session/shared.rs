//! A session, which records the tests of one harness.

use std::fmt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use super::claims::Claims;
use super::launches;
use super::machine::Machine;
use super::{Recorder, SessionBuilder, Test};
use crate::journal::SampleBatch;
use crate::model::{
    ClockLock, GpuProperties, GpuSample, Incomplete, PerfResult, SessionProperties, Timestamp,
    device_subtype,
};
use crate::sensors::gpu::{Choice, Clocks, GpuSampler, Gpus, Locker, Measured, Selection};
use crate::sensors::host::first_variable;
use crate::support::{Result, lock};

/// Room for one round of samples, so that the sampler need not allocate it during a test.
const SAMPLES_LINE_BYTES: usize = 32 << 10;

/// Records tests into a run directory. It can be shared between threads.
///
/// Dropping it closes it, but only [`close`](Self::close) can report an error. See the
/// [crate's example](crate).
pub struct Session {
    shared: Arc<Shared>,
}

/// What a session and its tests share.
pub(super) struct Shared {
    pub(super) recorder: Arc<Recorder>,
    pub(super) machine: Machine,
    /// What each result gets as its `hostname` and `device_subtype`.
    labels: (Option<String>, Option<String>),
    /// Whether the user has set the `device_subtype`, which then holds for tests on any GPU.
    is_machine_named: bool,
    rank: Option<u32>,
    clocks: Option<Clocks>,
    keeps_clocks: bool,
    claims: Option<Claims>,
    records_session: bool,
    ended: AtomicBool,
    /// Why the session ends before all of its tests have run.
    incomplete: OnceLock<Incomplete>,
    /// Versions that became known from the results.
    later_software: Mutex<crate::model::Map>,
    /// The kinds of warning that have been given, of those that every test might repeat.
    warned_of: Mutex<Vec<&'static str>>,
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
        let line = Mutex::new(Vec::with_capacity(SAMPLES_LINE_BYTES));
        let sink = move |tests: &[u64], thinned: &[u64], samples: &[GpuSample]| {
            if let Some(recorder) = for_sink.get().and_then(Weak::upgrade) {
                let mut line = lock(&line);
                SampleBatch { tests, thinned, samples }.write_line(&mut line);
                recorder.live_samples(&line);
            }
        };
        let mut machine = Machine::probe(
            &builder.gpus,
            builder.timing,
            Box::new(sink),
            builder.watch()?,
            &builder.workload,
        )?;
        let found_host = machine.properties.hostname.clone();
        let found_subtype = machine.properties.device_subtype();
        builder.apply_overrides(&mut machine.properties)?;

        let mut store = builder.store.clone();
        if let (None, Some(rank)) = (&store.run_id, &builder.rank) {
            store.run_id = launches::run_id(&builder.dir, rank).unwrap_or_else(|error| {
                let advice = "This rank is a run of its own; set PERFSCRIBE_RUN_ID to join them";
                machine.warnings.push(format!("{error}. {advice}"));
                None
            });
        }
        let recorder = Arc::new(Recorder::open(&builder.dir, &store)?);
        destination.get_or_init(|| Arc::downgrade(&recorder));
        recorder.warn_all(machine.warnings.drain(..));
        let records_session = !builder.is_worker;
        if records_session {
            recorder.session(machine.properties.clone(), machine.gpus.clone())?;
            recorder.publish();
        }

        let (properties, rank) = (&machine.properties, builder.rank.as_ref());
        let nodes = first_variable(&["SLURM_JOB_NODELIST", "SLURM_NODELIST"]);
        let nodes = nodes.filter(|_| properties.hostname == found_host && rank.is_none());
        let shared = Shared {
            labels: (nodes.or_else(|| properties.hostname.clone()), properties.device_subtype()),
            is_machine_named: properties.device_subtype() != found_subtype,
            rank: rank.map(|rank| rank.number),
            claims: rank.map(|rank| Claims::new(&builder.dir, rank.job.as_deref())),
            clocks: builder.clocks,
            keeps_clocks: builder.keeps_clocks,
            records_session,
            ended: AtomicBool::new(false),
            incomplete: OnceLock::new(),
            later_software: Mutex::default(),
            warned_of: Mutex::default(),
            recorder,
            machine,
        };
        if shared.clocks.is_some() && shared.machine.gpus.is_empty() {
            shared.recorder.warn("clocks are not locked: there is no GPU".to_owned());
        }
        shared.lock_clocks(&shared.machine.chosen);
        Ok(Self { shared: Arc::new(shared) })
    }

    /// Starts a test on the session's GPUs, from its name or from a [`PerfResult`] that describes it.
    pub fn start(&self, test: impl Into<PerfResult>) -> Result<Test> {
        Test::start(&self.shared, test.into(), &self.shared.machine.chosen)
    }

    /// Starts a test on GPUs of its own.
    pub fn start_on(&self, test: impl Into<PerfResult>, gpus: &Gpus) -> Result<Test> {
        let choice = self.shared.machine.gpu_sampler.as_ref().map(|sampler| sampler.choose(gpus));
        let Choice { selection, first, .. } = choice.transpose()?.unwrap_or_default();
        let mut result = test.into();
        if result.device_subtype.is_none() && !selection.is_empty() && !self.shared.is_machine_named
        {
            let name = first.and_then(|gpu| gpu.device_product_name);
            result.device_subtype = name.and_then(|name| device_subtype(&name));
        }
        Test::start(&self.shared, result, &selection)
    }

    /// Records results that were measured elsewhere, and returns them as they were recorded.
    #[cfg(feature = "cli")]
    pub(crate) fn record_all(
        &self,
        results: impl Iterator<Item = PerfResult>,
    ) -> Result<Vec<PerfResult>> {
        let Shared { recorder, machine, .. } = &*self.shared;
        let record = |result| {
            let result = self.shared.labelled(result, &machine.chosen);
            recorder.finish(recorder.number(), result, Vec::new(), Some(Vec::new()))
        };
        let recorded = results.map(record).collect();
        recorder.publish();
        recorded
    }

    /// Adds to the software, except where the session has an entry of that name.
    #[cfg(feature = "cli")]
    pub(crate) fn add_software(&self, software: crate::model::Map) {
        lock(&self.shared.later_software).extend(software);
    }

    /// Reads the memory of the session's GPUs.
    #[cfg(feature = "cli")]
    pub(crate) fn memory_probe(&self) -> crate::sensors::gpu::MemoryProbe {
        let chosen = &self.shared.machine.chosen;
        self.shared.sampler_for(chosen).map(|it| it.memory_probe(chosen)).unwrap_or_default()
    }

    /// The id of the run that this session belongs to.
    pub fn run_id(&self) -> &str {
        self.shared.recorder.run_id()
    }

    /// Whether the RABBIT files wait for [`RunDirectory::repair`](crate::RunDirectory::repair).
    pub fn is_journal_only(&self) -> bool {
        self.shared.recorder.is_journal_only()
    }

    /// The UUIDs of the GPUs of tests that name none.
    #[cfg(feature = "cli")]
    pub(crate) fn default_uuids(&self) -> Vec<String> {
        let cards = self.shared.machine.chosen.cards();
        cards.into_iter().filter_map(|card| self.shared.uuid(card)).collect()
    }

    /// The machine and software as they were recorded.
    pub fn properties(&self) -> &SessionProperties {
        &self.shared.machine.properties
    }

    /// Every GPU of the machine.
    pub fn gpus(&self) -> &[GpuProperties] {
        &self.shared.machine.gpus
    }

    /// What has gone wrong without losing a result, since the last call. The library prints nothing.
    pub fn take_warnings(&self) -> Vec<String> {
        self.shared.recorder.take_warnings()
    }

    /// Records the session's end and syncs the journal. Returns the warnings not yet taken.
    pub fn close(self) -> Result<Vec<String>> {
        let ended = self.shared.end();
        // A test that is still running keeps its clocks until it ends.
        if Arc::strong_count(&self.shared) == 1 {
            self.shared.release_clocks();
        }
        ended.map(|()| self.take_warnings())
    }

    /// Has the session's end say that it came early.
    #[cfg(feature = "cli")]
    pub(crate) fn mark_incomplete(&self, why: Incomplete) {
        self.shared.incomplete.get_or_init(|| why);
    }
}

impl Shared {
    pub(super) fn uuid(&self, card: usize) -> Option<String> {
        self.machine.gpu_sampler.as_ref()?.uuid(card)
    }

    /// Fills in where a test runs, unless the result says so itself.
    pub(super) fn labelled(&self, mut result: PerfResult, gpus: &Selection) -> PerfResult {
        let cards = gpus.cards();
        let (hostname, device_subtype) = &self.labels;
        result.hostname = result.hostname.or_else(|| hostname.clone());
        result.device_subtype = result.device_subtype.or_else(|| device_subtype.clone());
        if result.gpu_idx.is_null() && !cards.is_empty() {
            result.gpu_idx = Vec::from_iter(cards.iter().map(usize::to_string)).join(",").into();
        }
        PerfResult { rank: result.rank.or(self.rank), ..result }
    }

    /// Returns those of a test's GPUs that no other rank samples.
    pub(super) fn claim(&self, gpus: &Selection) -> Selection {
        let (Some(claims), Some(sampler)) = (&self.claims, &self.machine.gpu_sampler) else {
            return gpus.clone();
        };
        gpus.only(|card| sampler.part_in_use(gpus, card).is_none_or(|uuid| claims.claim(&uuid)))
    }

    pub(super) fn lock_clocks(&self, gpus: &Selection) {
        if let (Some(locker), Some(clocks)) = (&self.machine.locker, self.clocks) {
            self.recorder.warn_all(locker.lock(&gpus.cards(), clocks, self.keeps_clocks));
        }
    }

    /// The sampler, if there is anything to sample.
    pub(super) fn sampler_for(&self, gpus: &Selection) -> Option<&GpuSampler> {
        self.machine.gpu_sampler.as_ref().filter(|_| !gpus.is_empty())
    }

    /// How a GPU's clocks are locked and at how many MHz, if a lock was requested.
    fn clock_lock(&self, card: usize) -> Option<(ClockLock, u32)> {
        Some((self.machine.locker.as_ref()?.method(card), self.clocks?.sm_mhz))
    }

    pub(super) fn start_sampling(&self, window: u64, gpus: &Selection) {
        let is_held = |(method, _): &(ClockLock, u32)| *method != ClockLock::NotLocked;
        if let Some(sampler) = self.sampler_for(gpus) {
            let target_mhz = |card| self.clock_lock(card).filter(is_held).map(|(_, mhz)| mhz);
            sampler.open(window, gpus, target_mhz);
        }
    }

    pub(super) fn stop_sampling(&self, window: u64) -> Measured {
        let Some(sampler) = &self.machine.gpu_sampler else { return Measured::default() };
        let (mut measured, warnings) = sampler.close(window);
        self.recorder.warn_all(warnings);
        for gpu in &mut measured.usage {
            (gpu.clock_lock, gpu.clock_target_mhz) =
                gpu.gpu_id.and_then(|card| self.clock_lock(card as usize)).unzip();
        }
        measured
    }

    pub(super) fn warn_once(&self, kind: &'static str, warning: impl FnOnce() -> String) {
        let mut warned_of = lock(&self.warned_of);
        if !warned_of.contains(&kind) {
            warned_of.push(kind);
            self.recorder.warn(warning());
        }
    }

    fn release_clocks(&self) {
        self.recorder.warn_all(self.machine.locker.iter().flat_map(Locker::release));
    }

    fn end(&self) -> Result<()> {
        if self.ended.swap(true, Ordering::AcqRel) {
            return Ok(());
        }
        if !self.records_session {
            return self.recorder.close();
        }
        let mut properties = self.machine.properties.clone();
        for (name, version) in std::mem::take(&mut *lock(&self.later_software)) {
            properties.software.entry(name).or_insert(version);
        }
        properties.end_timestamp.get_or_insert_with(Timestamp::now);
        let by_panic = std::thread::panicking().then_some(Incomplete::Interrupted);
        properties.incomplete = self.incomplete.get().copied().or(by_panic);
        let ended = self.recorder.session(properties, self.machine.gpus.clone());
        self.recorder.close().and(ended)
    }

    pub(super) fn has_ended(&self) -> bool {
        self.ended.load(Ordering::Acquire)
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let _ = self.end();
        self.release_clocks();
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Session").field("run_id", &self.run_id()).finish_non_exhaustive()
    }
}
