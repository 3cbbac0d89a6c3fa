//! What one test did.

#[cfg(feature = "read")]
use std::borrow::Cow;
use std::collections::HashSet;
use std::path::PathBuf;

use super::{FieldError, GpuUsage, HostUsage, Map, Metric, Number, Timestamp, Value};

string_enum! {
    /// RABBIT's verdict on a test.
    pub enum State {
        /// It ran, and its figures can be trusted.
        Valid = "valid",
        /// It ran, but its figures are incomplete or cannot be trusted.
        Invalid = "invalid",
        /// It did not run to a good end.
        Failed = "failed",
    }
}

string_enum! {
    /// How a test ended, more finely than [`State`] tells.
    #[non_exhaustive]
    pub enum Outcome {
        /// It ran to a good end.
        Passed = "passed",
        /// It ran, but a metric is missing or the measurement was disturbed.
        Invalid = "invalid",
        /// It reported a failure, or exited with a code other than 0.
        Failed = "failed",
        /// It ran out of time.
        TimedOut = "timed_out",
        /// A signal ended it.
        Killed = "killed",
        /// The run was interrupted, as by Ctrl-C.
        Interrupted = "interrupted",
        /// Its command could not be started.
        NotStarted = "not_started",
        /// It panicked.
        Panicked = "panicked",
        /// It was dropped without being finished.
        Dropped = "dropped",
        /// The process that recorded it died while it ran.
        Crashed = "crashed",
        /// It was skipped. It stays out of the RABBIT files.
        Skipped = "skipped",
        /// It failed as it was expected to. It stays out of the RABBIT files.
        ExpectedFailure = "expected_failure",
        /// It has not ended yet.
        Running = "running",
    }
}

string_enum! {
    /// One of the two things that `perfscribe ab` runs in pairs.
    pub enum Side {
        /// What is known to be good.
        Base = "base",
        /// What is judged.
        New = "new",
    }
}

impl Outcome {
    /// The RABBIT state, or `None` for a test that has no place in the RABBIT files.
    pub fn state(self) -> Option<State> {
        match self {
            Self::Passed => Some(State::Valid),
            Self::Invalid => Some(State::Invalid),
            Self::Skipped | Self::ExpectedFailure | Self::Running => None,
            _ => Some(State::Failed),
        }
    }
}

record! {
    /// The result of one test. Whatever is unset becomes an empty cell.
    pub struct PerfResult requires ["perf_case_name"] {
        /// The test's name, best in pytest's form `path::function[label]`.
        perf_case_name: String = "perf_case_name",
        /// The configuration under test.
        network_name: Option<String> = "network_name",
        /// The framework under test.
        framework: Option<String> = "framework",
        /// The SM clock in MHz.
        sm_clk: Option<Number> = "sm_clk",
        /// The memory clock in MHz.
        mem_clk: Option<Number> = "mem_clk",
        /// The NVML indices of the test's GPUs, such as `"0,1"`.
        gpu_idx: Value = "gpu_idx",
        /// The test's identity in a results database.
        network_hash: Value = "network_hash",
        /// The options that the test ran with.
        flags: Value = "flags",
        /// The test's log, which becomes `raw_result`. Once recorded, relative to the run directory.
        log_file: Option<PathBuf> = "log_file",
        /// The command's exit code, or minus the signal that ended it.
        return_code: Option<i64> = "return_code",
        /// Seconds to build the engine.
        engine_build_time: Option<Number> = "engine_build_time",
        /// Seconds to load the engine.
        engine_load_time: Option<Number> = "engine_load_time",
        /// The engine's size in MB.
        engine_file_size: Option<Number> = "engine_file_size",
        /// Queries a second.
        throughput: Option<Number> = "throughput",
        /// The measured time in milliseconds.
        perf_time: Option<Number> = "perf_time",
        /// TensorRT's peak host memory in MB.
        trt_peak_cpu_mem: Option<Number> = "trt_peak_cpu_mem",
        /// TensorRT's peak GPU memory in MB.
        trt_peak_gpu_mem: Option<Number> = "trt_peak_gpu_mem",
        /// Host memory allocated to build the engine, in MB.
        build_engine_allocated_cpu_mem: Option<Number> = "build_engine_allocated_cpu_mem",
        /// GPU memory allocated to build the engine, in MB.
        build_engine_allocated_gpu_mem: Option<Number> = "build_engine_allocated_gpu_mem",
        /// Host memory allocated to load the engine, in MB.
        deserialize_engine_allocated_cpu_mem: Option<Number> = "deserialize_engine_allocated_cpu_mem",
        /// GPU memory allocated to load the engine, in MB.
        deserialize_engine_allocated_gpu_mem: Option<Number> = "deserialize_engine_allocated_gpu_mem",
        /// Host memory of the execution context, in MB.
        execution_context_allocated_cpu_mem: Option<Number> = "execution_context_allocated_cpu_mem",
        /// GPU memory of the execution context, in MB.
        execution_context_allocated_gpu_mem: Option<Number> = "execution_context_allocated_gpu_mem",
        /// Seconds that the whole test took.
        total_time: Option<Number> = "total_time",
        /// When the test began.
        start_time: Option<Timestamp> = "start_time",
        /// When the test ended.
        end_time: Option<Timestamp> = "end_time",
        /// RABBIT's verdict.
        state: Option<State> = "state",
        /// The command line.
        command_str: Option<String> = "command_str",
        /// The machine that ran the test.
        hostname: Option<String> = "hostname",
        /// The rank that ran the test, in a job of several.
        rank: Option<u32> = "rank",
        /// The GPU model as baselines name it, such as `H100_PCIe`.
        device_subtype: Option<String> = "device_subtype",
        /// How the test ended.
        outcome: Option<Outcome> = "outcome",
        /// Why it did not pass.
        reason: Option<String> = "reason",
        /// What it measured.
        metrics: Vec<Metric> = "metrics",
        /// What each of its GPUs did meanwhile.
        gpu_usage: Vec<GpuUsage> = "gpu_usage",
        /// What post-processors made for it: paths from the run directory.
        attachments: Vec<String> = "attachments",
        /// The settings that tell it from other cases of the same test, such as a size.
        parameters: Map = "parameters",
        /// The side of `perfscribe ab` that it ran on.
        ab_side: Option<Side> = "ab_side",
        /// The round of `perfscribe ab` that it ran in, from 1.
        ab_round: Option<u32> = "ab_round",
        /// What the host did meanwhile.
        host_usage: Option<Box<HostUsage>> = "host_usage",
        /// For each metric that could not be given, a sentence that says why.
        omissions: Vec<String> = "omissions",
    }
}

impl From<&str> for PerfResult {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

impl From<&String> for PerfResult {
    fn from(name: &String) -> Self {
        Self::new(name)
    }
}

impl From<String> for PerfResult {
    fn from(name: String) -> Self {
        Self::new(name)
    }
}

impl PerfResult {
    /// A result with nothing but its name.
    pub fn new(perf_case_name: impl Into<String>) -> Self {
        Self { perf_case_name: perf_case_name.into(), ..Self::default() }
    }

    /// Sets the outcome and the state that follows from it.
    pub(crate) fn conclude(&mut self, outcome: Outcome, reason: Option<String>) {
        (self.outcome, self.state, self.reason) = (Some(outcome), outcome.state(), reason);
        self.unknown.as_mut().map(|unknown| unknown.shift_remove("outcome"));
    }

    /// Takes the host name and the GPU model from the session, unless the result has its own.
    #[cfg(feature = "read")]
    pub(crate) fn inherit_machine(&mut self, session: &super::SessionProperties) {
        self.hostname = self.hostname.take().or_else(|| session.hostname.clone());
        self.device_subtype = self.device_subtype.take().or_else(|| session.device_subtype());
    }

    /// Adds a metric, in the place of any of the same name.
    pub(crate) fn put_metric(&mut self, metric: Metric) {
        let identity = metric.identity();
        match self.metrics.iter_mut().find(|old| old.identity() == identity) {
            Some(old) => *old = metric,
            None => self.metrics.push(metric),
        }
    }

    /// Gives the metric of the same name this one's value, and adds this one's samples to its own.
    pub(crate) fn extend_metric(&mut self, mut metric: Metric) {
        let identity = metric.identity();
        match self.metrics.iter_mut().find(|old| old.identity() == identity) {
            Some(old) => {
                old.value = metric.value;
                old.samples.append(&mut metric.samples);
            }
            None => self.metrics.push(metric),
        }
    }

    pub(crate) fn belongs_in_views(&self) -> bool {
        match self.outcome {
            Some(outcome) => outcome.state().is_some(),
            None => self.state.is_some() || !self.has_unknown_outcome(),
        }
    }

    /// Whether a later release gave it an outcome that this one does not know.
    fn has_unknown_outcome(&self) -> bool {
        self.unknown.as_ref().is_some_and(|unknown| unknown.contains_key("outcome"))
    }

    /// A result without a state is valid unless its outcome or exit code says otherwise.
    pub(crate) fn is_valid(&self) -> bool {
        match (self.state, self.outcome) {
            (Some(state), _) => state == State::Valid,
            (None, Some(outcome)) => outcome == Outcome::Passed,
            (None, None) => self.return_code.unwrap_or(0) == 0 && !self.has_unknown_outcome(),
        }
    }

    /// Checks what the fields' types cannot: every name is there, and names one thing.
    pub(crate) fn check_names(&self) -> Result<(), FieldError> {
        let empty = || FieldError::new("empty; give it a name");
        if self.perf_case_name.is_empty() {
            return Err(empty().within("perf_case_name"));
        }
        let mut seen = HashSet::new();
        for (index, metric) in self.metrics.iter().enumerate() {
            let (name, field) = (&metric.name, || format!("metrics[{index}].name"));
            if name.is_empty() {
                return Err(empty().within(&field()));
            } else if !seen.insert(metric.identity()) {
                let problem = format!("{name:?} comes twice; put repeats in `samples`");
                return Err(FieldError::new(problem).within(&field()));
            }
        }
        Ok(())
    }

    #[cfg(feature = "compare")]
    pub(crate) fn ran_on_busy_machine(&self) -> bool {
        self.host_usage.as_ref().is_some_and(|host| host.busy)
    }

    /// The state, or the outcome of a test that has none.
    #[cfg(feature = "compare")]
    pub(crate) fn state_word(&self) -> Option<&'static str> {
        self.state.map(State::as_str).or(self.outcome.map(Outcome::as_str))
    }

    /// Its metrics, with `throughput`, and with `perf_time` if it has no others.
    #[cfg(feature = "read")]
    pub(crate) fn figures(&self) -> impl Iterator<Item = Cow<'_, Metric>> {
        use super::Better::{Higher, Lower};
        let time = self.perf_time.filter(|_| self.metrics.is_empty());
        let time = time.into_iter().map(|ms| Metric::new("perf_time", ms).unit("ms").better(Lower));
        let is_rate = |metric: &Metric| metric.identity() == "throughput";
        let rate = self.throughput.filter(|_| !self.metrics.iter().any(is_rate));
        let rate =
            rate.into_iter().map(|qps| Metric::new("throughput", qps).unit("qps").better(Higher));
        self.metrics.iter().map(Cow::Borrowed).chain(time.chain(rate).map(Cow::Owned))
    }
}
