//! One test while it runs.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use super::block::Blocks;
use super::running_median::RunningMedian;
use super::shared::Shared;
use super::span::{Span, TestGpus, TimedPart};
use super::{Block, Started};
use crate::formats::rabbit::GpuRef;
use crate::journal::MetricAdded;
use crate::model::{
    Better, FieldType, HostUsage, Metric, Outcome, PerfResult, State, Timestamp, Value,
};
use crate::run_dir::{LogOpener, LogWriter, Stream};
use crate::sensors::gpu::Selection;
use crate::support::{Error, Result, quantity};

const UNNAMED: &str = "unnamed";

/// A running test, whose GPUs are being sampled.
///
/// End it with [`finish`](Self::finish) or [`fail`](Self::fail). If it is dropped instead, as by a
/// panic or `?`, or if the process dies, it is recorded as failed with all that it had so far.
#[must_use = "a test that is dropped is recorded as failed"]
pub struct Test {
    shared: Arc<Shared>,
    started: Started,
    result: PerfResult,
    /// The metrics to which `measure` adds samples, by their names in lower case.
    measured: HashMap<String, RunningMedian>,
    blocks: Blocks,
    /// The metrics that the last call of `sample` added.
    sampled: Vec<Metric>,
    gpus: TestGpus,
    /// It is `None` once the measurement has ended.
    whole: Option<Span>,
    /// The timed part, while it runs and once it has ended.
    timing: Option<Span>,
    timed: Option<TimedPart>,
    began: Instant,
    /// Whether perfscribe sets the start time, because the caller gave none.
    owns_start_time: bool,
    ended: bool,
    /// A message for each locked clock that drifted.
    drifts: Vec<String>,
}

impl Test {
    pub(super) fn start(
        shared: &Arc<Shared>,
        result: PerfResult,
        gpus: &Selection,
    ) -> Result<Self> {
        shared.recorder.layout().check_result(&result)?;
        let result = shared.labelled(result, gpus);
        shared.lock_clocks(gpus);
        let mut test = Self {
            shared: Arc::clone(shared),
            started: shared.recorder.number(),
            owns_start_time: result.start_time.is_none(),
            result,
            measured: HashMap::new(),
            blocks: Blocks::default(),
            sampled: Vec::new(),
            gpus: TestGpus::occupy(shared, shared.claim(gpus)),
            whole: None,
            timing: None,
            timed: None,
            began: Instant::now(),
            ended: true,
            drifts: Vec::new(),
        };
        test.begin()?;
        test.ended = false;
        Ok(test)
    }

    fn begin(&mut self) -> Result<()> {
        if self.owns_start_time {
            self.result.start_time = Some(Timestamp::now());
        }
        let gpus = self.gpu_refs();
        self.shared.recorder.start(&mut self.started, &self.result, &gpus)?;
        let whole = Span::of_test(&self.shared, &self.gpus, self.started.id);
        self.whole = Some(whole.with_host(Instant::now()));
        self.began = Instant::now();
        Ok(())
    }

    fn gpu_refs(&self) -> Vec<GpuRef> {
        let gpu =
            |card: &usize| GpuRef { uuid: self.shared.uuid(*card), index: Some(*card as u32) };
        self.gpus.selection.cards().iter().map(gpu).collect()
    }

    /// Times `work` as the metric `name` in seconds, and with GPUs as `name_energy` in joules.
    ///
    /// Calls with one name become the samples of one metric, whose value is their median. For work
    /// of under a millisecond, use [`sample`](Self::sample).
    ///
    /// Energy takes a second to measure. Shorter calls give one sample, their mean, for each second
    /// that they add up to with under 100 ms between them in all. Otherwise they give none.
    ///
    /// `work` must itself wait for what it starts on a GPU.
    pub fn measure<T>(&mut self, name: &str, work: impl FnOnce() -> T) -> T {
        let block = self.begin_block(Some(name));
        let outcome = work();
        let (seconds, joules) = self.end_block(block);
        self.add_sample(if name.is_empty() { UNNAMED } else { name }, "s", seconds);
        if let Some(joules) = joules {
            self.add_sample(&format!("{name}_energy"), "J", joules);
        }
        outcome
    }

    fn add_sample(&mut self, name: &str, unit: &str, sample: f64) {
        let mut metric = Metric::from_samples(name, [sample]).unit(unit).better(Better::Lower);
        let identity = metric.identity();
        if let Some(median) = self.measured.get_mut(&identity) {
            metric.value = median.add(sample).into();
            let new_part = MetricAdded::continuing(metric.clone());
            self.shared.recorder.checkpoint_metric(&self.started, new_part);
            self.result.extend_metric(metric);
        } else {
            self.metric(metric).measured.entry(identity).or_default().add(sample);
        }
    }

    pub(crate) fn begin_block(&mut self, name: Option<&str>) -> Block {
        self.blocks.begin(&self.shared, &self.gpus, name)
    }

    /// Returns the block's seconds, and perhaps a sample of its energy.
    pub(crate) fn end_block(&mut self, block: Block) -> (f64, Option<f64>) {
        self.blocks.end(block, &self.gpus)
    }

    /// Begins the part of the test that its `perf_time` times. Once that has ended, the usage of
    /// the GPUs and the host is that part's alone.
    #[cfg(feature = "cli")]
    pub(crate) fn begin_timing(&mut self) {
        self.timed = None;
        self.timing = Some(Span::of_part(&self.shared, &self.gpus).with_host(self.began));
    }

    #[cfg(feature = "cli")]
    pub(crate) fn end_timing(&mut self) {
        if let Some(span) = self.timing.take() {
            self.timed = Some(TimedPart { gpus: span.end_gpus(&self.gpus), host: span.end_host() });
        }
    }

    /// Begins the measurement anew, so that a warm-up counts in neither its time nor its samples.
    ///
    /// The next [`measure`](Self::measure) of each name replaces that name's samples.
    pub fn restart(&mut self) -> Result<()> {
        if let Some(warm_up) = self.whole.take() {
            // This gives the warnings for any fault so far.
            warm_up.end_gpus(&self.gpus);
        }
        self.measured.clear();
        self.blocks = Blocks::default();
        self.begin()
    }

    /// Adds a metric, in the place of any of the same name.
    ///
    /// Each call writes to the journal, so call it outside the loop that you time.
    pub fn metric(&mut self, mut metric: Metric) -> &mut Self {
        if metric.name.is_empty() {
            metric.name = UNNAMED.to_owned();
        }
        if !self.measured.is_empty() {
            self.measured.remove(&metric.identity());
        }
        self.shared.recorder.checkpoint_metric(&self.started, metric.clone());
        self.result.put_metric(metric);
        self
    }

    /// Adds the metrics of a sampling, in the place of all that an earlier one added.
    pub(super) fn replace_sampled(&mut self, metrics: Vec<Metric>) {
        let earlier = std::mem::replace(&mut self.sampled, metrics.clone());
        if !earlier.is_empty() {
            self.result.metrics.retain(|metric| !earlier.contains(metric));
            let rest = self.result.metrics.to_value();
            self.shared.recorder.checkpoint_field(&self.started, "metrics", rest);
        }
        for metric in metrics {
            self.metric(metric);
        }
    }

    /// Adds these metrics, and sorts them last in this order, whenever each was first added.
    #[cfg(feature = "cli")]
    pub(crate) fn put_metrics(&mut self, metrics: &[Metric]) {
        for metric in metrics {
            if !self.result.metrics.contains(metric) {
                self.metric(metric.clone());
            }
        }
        let position = |metric: &Metric| metrics.iter().position(|other| other.name == metric.name);
        self.result.metrics.sort_by_key(position);
    }

    /// Sets a field of the [`PerfResult`] by its source key, or a column of your own as `extra.NAME`.
    pub fn set(&mut self, key: &str, value: impl Into<Value>) -> Result<&mut Self> {
        let value = value.into();
        let mut changed = self.result.clone();
        changed.set(key, value.clone())?;
        self.shared.recorder.layout().check_result(&changed)?;
        self.shared.recorder.checkpoint_field(&self.started, key, value);
        self.result = changed;
        if key == "metrics" {
            self.measured.clear();
        }
        Ok(self)
    }

    /// The result so far.
    pub fn result(&self) -> &PerfResult {
        &self.result
    }

    /// A writer for the `stdout` section of the test's log.
    pub fn stdout(&self) -> Result<LogWriter> {
        self.log_opener(Stream::Stdout).open()
    }

    /// A writer for the `stderr` section of the test's log.
    pub fn stderr(&self) -> Result<LogWriter> {
        self.log_opener(Stream::Stderr).open()
    }

    pub(crate) fn log_opener(&self, stream: Stream) -> LogOpener {
        self.started.log_opener(stream)
    }

    /// Records the test as valid, unless you set its `state` otherwise, and returns the result.
    ///
    /// Once this returns, the result survives the death of the process.
    pub fn finish(mut self) -> Result<PerfResult> {
        self.end(Outcome::Passed, None)
    }

    /// Records the test as failed.
    pub fn fail(self, reason: impl Into<String>) -> Result<PerfResult> {
        self.finish_as(Outcome::Failed, reason)
    }

    /// Records the test with any outcome but [`Outcome::Running`].
    pub fn finish_as(mut self, outcome: Outcome, reason: impl Into<String>) -> Result<PerfResult> {
        if outcome == Outcome::Running {
            return Err(Error::usage("a test cannot finish as running"));
        }
        self.end(outcome, Some(reason.into()).filter(|reason| !reason.is_empty()))
    }

    /// Ends the timing and the sampling, so that what follows counts in neither.
    pub(crate) fn stop_measuring(&mut self) {
        let Some(whole) = self.whole.take() else { return };
        let elapsed = self.began.elapsed();
        // A timed part that never ended has no time, so the whole test's usage stands.
        self.timing = None;
        let measured = whole.end_gpus(&self.gpus);
        let ended_at = Timestamp::now();
        self.gpus.leave();
        let (measured, host_usage) = match self.timed.take() {
            Some(part) => part.within(measured),
            None => (measured, whole.end_host()),
        };
        let (sm_clock, memory_clock) = measured.last_clocks;
        let result = &mut self.result;
        result.total_time.get_or_insert((elapsed.as_micros() as f64 / 1e6).into());
        // The clock may have been set back meanwhile.
        let own_start = result.start_time.filter(|_| self.owns_start_time);
        let by_stopwatch = own_start.map(|start| start.naive() + elapsed);
        let is_ahead = |end: &_| *end - ended_at.naive() > chrono::TimeDelta::seconds(1);
        let stepped_back = by_stopwatch.filter(is_ahead).map(Timestamp::from);
        result.end_time.get_or_insert(stepped_back.unwrap_or(ended_at));
        result.sm_clk = result.sm_clk.or(sm_clock);
        result.mem_clk = result.mem_clk.or(memory_clock);
        result.gpu_usage = measured.usage;
        self.drifts = measured.drifts;
        if let Some(usage) = host_usage {
            self.take_host_usage(usage);
        }
        self.explain_missing_energy();
    }

    /// Ends the measurement, and adds these metrics.
    #[cfg(feature = "cli")]
    pub(crate) fn derive(&mut self, derived: &[crate::model::Derived]) {
        self.stop_measuring();
        self.result.derive(derived);
    }

    fn take_host_usage(&mut self, usage: HostUsage) {
        if usage.busy {
            self.shared.warn_once("busy", || {
                let (name, cause) =
                    (&self.result.perf_case_name, usage.disturbance().unwrap_or_default());
                format!(
                    "the machine was busy during {name}: {cause}. Times may be too long; \
                     `perfscribe doctor` says how to quiet it"
                )
            });
        }
        self.result.host_usage = Some(Box::new(usage));
    }

    fn explain_missing_energy(&mut self) {
        let name = &self.result.perf_case_name;
        let shared = self.result.gpu_usage.iter().filter(|gpu| gpu.shared == Some(true));
        let cards = Vec::from_iter(shared.filter_map(|gpu| Some(gpu.gpu_id?.to_string())));
        if !cards.is_empty() {
            let cards = cards.join(", ");
            let note = format!("no energy or mean power: another test shared GPU {cards}");
            self.result.omissions.push(note);
        }
        for (note, needs_more_time) in std::mem::take(&mut self.blocks).notes() {
            self.shared.warn_once(if needs_more_time { "energy" } else { "shared" }, || {
                let advice = if needs_more_time {
                    "A GPU's energy counter moves about every 100 ms, so repeat a short block \
                     without a pause for a second"
                } else {
                    "Energy is the whole board's, so give each test a GPU of its own, or run them in turn"
                };
                format!("{name} has {note}. {advice}")
            });
            self.result.omissions.push(note);
        }
    }

    /// Notes that the time of the last sampling is not that of any work, or takes such a note back.
    pub(super) fn note_empty_work(&mut self, seconds: Option<f64>) {
        const START: &str = "no time of the work itself";
        self.result.omissions.retain(|note| !note.starts_with(START));
        let Some(seconds) = seconds else { return };
        let time = quantity(seconds, "s");
        let note = format!("{START}: a call took {time}, about as long as an empty one");
        self.shared.recorder.warn(format!(
            "{} has {note}. The work may have been optimised away; return what it computes, and \
             pass its inputs through std::hint::black_box",
            self.result.perf_case_name
        ));
        self.result.omissions.push(note);
    }

    #[cfg(feature = "analysis")]
    pub(crate) fn warn(&self, warning: String) {
        self.shared.recorder.warn(warning);
    }

    #[cfg(feature = "analysis")]
    pub(crate) fn attachments_folder(&self) -> std::path::PathBuf {
        self.shared.recorder.attachments_folder(Some(&self.started))
    }

    #[cfg(feature = "analysis")]
    pub(crate) fn remove_metrics(&mut self, is_removed: impl Fn(&Metric) -> bool) {
        self.result.metrics.retain(|metric| !is_removed(metric));
    }

    /// Keeps a copy of a file with the result, such as a trace. Secrets in it are masked.
    #[cfg(feature = "analysis")]
    pub fn attach(&mut self, file: impl AsRef<std::path::Path>) -> Result<&mut Self> {
        let folder = self.attachments_folder().join("files");
        self.list_attachments(&[crate::run_dir::copy_without_secrets(file.as_ref(), &folder)?]);
        Ok(self)
    }

    #[cfg(feature = "analysis")]
    pub(crate) fn list_attachments(&mut self, paths: &[std::path::PathBuf]) {
        let named = paths.iter().map(|path| self.shared.recorder.attachment(path));
        self.result.attachments.extend(named);
    }

    fn end(&mut self, outcome: Outcome, reason: Option<String>) -> Result<PerfResult> {
        self.ended = true;
        self.stop_measuring();
        let drifts = std::mem::take(&mut self.drifts);
        let mut result = std::mem::take(&mut self.result);
        let outcome = match (outcome, result.state) {
            (Outcome::Passed, Some(State::Invalid)) => Outcome::Invalid,
            (Outcome::Passed, Some(State::Failed)) => Outcome::Failed,
            (Outcome::Passed, _) if !drifts.is_empty() => Outcome::Invalid,
            _ => outcome,
        };
        let reasons = Vec::from_iter(reason.or(result.reason.take()).into_iter().chain(drifts));
        result.conclude(outcome, (!reasons.is_empty()).then(|| reasons.join("; ")));

        let recorder = &self.shared.recorder;
        let recorded = recorder.finish(self.started.clone(), result, self.gpu_refs(), None)?;
        if self.shared.has_ended() {
            recorder.close()?;
        } else {
            recorder.publish();
        }
        Ok(recorded)
    }
}

impl Drop for Test {
    fn drop(&mut self) {
        if self.ended {
            return;
        }
        let (outcome, reason) = if std::thread::panicking() {
            (Outcome::Panicked, "the test panicked")
        } else {
            (Outcome::Dropped, "the test was dropped without being finished")
        };
        if let Err(error) = self.end(outcome, Some(reason.to_owned())) {
            self.shared.recorder.warn(error.to_string());
        }
    }
}

impl fmt::Debug for Test {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Test").field("result", &self.result).finish_non_exhaustive()
    }
}
