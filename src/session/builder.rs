//! A session's settings.

use std::os::unix::process::parent_id;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Session;
use crate::formats::rabbit::Layout;
use crate::journal::Settings;
use crate::model::{RunLabels, SessionProperties, Value};
use crate::sensors::gpu::{Clocks, Gpus, Timing};
use crate::sensors::host::{Rank, Watch, Workload, first_variable, rank};
use crate::support::{Error, Result};

const SHORTEST_INTERVAL: Duration = Duration::from_millis(1);
const LONGEST_INTERVAL: Duration = Duration::from_secs(86_400);

/// Settings for a [`Session`]; made by [`Session::builder`].
#[derive(Debug, Clone)]
#[must_use]
pub struct SessionBuilder {
    pub(crate) dir: PathBuf,
    pub(super) store: Settings,
    pub(super) gpus: Gpus,
    pub(super) timing: Timing,
    pub(super) clocks: Option<Clocks>,
    pub(super) keeps_clocks: bool,
    /// All below this process is the test's own work.
    test_process: Option<u32>,
    busy_limit: Option<f64>,
    pub(super) rank: Option<Rank>,
    /// Another process of the run records the session.
    pub(super) is_worker: bool,
    pub(super) workload: Workload,
    labels: RunLabels,
    overrides: Vec<(String, Value)>,
}

impl SessionBuilder {
    pub(super) fn new(dir: &Path) -> Self {
        let rank = rank(parent_id());
        let store = Settings {
            run_id: first_variable(&["PERFSCRIBE_RUN_ID", "NEXTEST_RUN_ID"]),
            journal_only: rank.as_ref().is_some_and(|rank| rank.spans_nodes).then_some(true),
            ..Settings::default()
        };
        Self {
            dir: dir.to_owned(),
            store,
            test_process: Watch::default().test_process,
            busy_limit: None,
            rank,
            clocks: None,
            keeps_clocks: false,
            is_worker: false,
            gpus: Gpus::default(),
            timing: Timing::default(),
            workload: Workload::default(),
            labels: RunLabels::default(),
            overrides: Vec::new(),
        }
    }

    #[cfg(feature = "cli")]
    pub(crate) fn in_folder(self, dir: &Path) -> Self {
        Self { dir: dir.to_owned(), ..self }
    }

    /// Sets the formats, key tables and other settings of the RABBIT files.
    pub fn layout(mut self, layout: Layout) -> Self {
        self.store.layout = layout;
        self
    }

    /// Sets the GPUs of tests that name none. By default, those that CUDA would see.
    pub fn gpus(mut self, gpus: Gpus) -> Self {
        self.gpus = gpus;
        self
    }

    /// Sets the time between GPU samples, from 1 ms to a day. By default, 100 ms.
    pub fn interval(mut self, interval: Duration) -> Self {
        self.timing.interval = interval;
        self
    }

    /// Sets the age of a test from which the RABBIT files keep one sample a second; `None` keeps
    /// all. By default, a minute. The journal always keeps all.
    pub fn thin_after(mut self, age: Option<Duration>) -> Self {
        self.timing.thin_after = age;
        self
    }

    /// Holds the clocks of the tests' GPUs until the session is closed or dropped.
    ///
    /// It takes root. Where it fails, tests go on, with a warning, and record that they ran
    /// unlocked. A test during which a locked clock falls by more than 7% is invalid.
    pub fn lock_clocks(mut self, clocks: Clocks) -> Self {
        self.clocks = Some(clocks);
        self
    }

    /// Leaves the clocks of [`lock_clocks`](Self::lock_clocks) locked at the end. Resetting them
    /// also removes a lock that an administrator had set.
    pub fn keep_clocks(mut self, keep: bool) -> Self {
        self.keeps_clocks = keep;
        self
    }

    /// Sets the percentage of the CPU that other work may take before the machine counts as busy,
    /// which gives a warning. At 100 it never does. By default, `PERFSCRIBE_BUSY_LIMIT` or else 20.
    pub fn busy_limit(mut self, percent: f64) -> Self {
        self.busy_limit = Some(percent);
        self
    }

    /// Says that the tests' processes are unknown.
    #[cfg(feature = "cli")]
    pub(crate) fn without_test_process(self) -> Self {
        Self { test_process: None, ..self }
    }

    /// Says that the tests run in another process, which started this one.
    #[cfg(feature = "cli")]
    pub(crate) fn for_client(self, pid: u32) -> Self {
        Self { test_process: Some(pid), rank: rank(pid), ..self }
    }

    pub(crate) fn watch(&self) -> Result<Watch> {
        let parse = |text: String| text.trim().trim_end_matches('%').parse().unwrap_or(f64::NAN);
        let given =
            self.busy_limit.or_else(|| first_variable(&["PERFSCRIBE_BUSY_LIMIT"]).map(parse));
        let busy_limit = given.unwrap_or(Watch::default().busy_limit);
        if !(0.0..=100.0).contains(&busy_limit) {
            return Err(Error::usage(
                "the busy limit (PERFSCRIBE_BUSY_LIMIT) must be a percentage from 0 to 100",
            ));
        }
        // The ranks of a job are one test.
        let launcher = self.rank.as_ref().and_then(|rank| rank.launcher_process);
        let is_detached =
            self.test_process.is_some_and(|pid| pid != std::process::id() && pid != parent_id());
        let test_process = self.test_process.map(|own| launcher.unwrap_or(own));
        Ok(Watch { test_process, is_detached, busy_limit })
    }

    #[cfg(feature = "cli")]
    pub(crate) fn worker(self, is_worker: bool) -> Self {
        Self { is_worker, ..self }
    }

    /// Joins the run with this id. By default, that of `PERFSCRIBE_RUN_ID`, of nextest's run or of
    /// the launch by MPI, Slurm or torchrun, or else a run of its own.
    pub fn run_id(mut self, id: impl Into<String>) -> Self {
        self.store.run_id = Some(id.into());
        self
    }

    /// Names the setup, such as `gcc` or `fp8`, whose results are kept apart from those of other
    /// setups on the same machine. By default, `PERFSCRIBE_ENVIRONMENT`.
    pub fn environment(mut self, name: impl Into<String>) -> Self {
        self.labels.environment = Some(name.into());
        self
    }

    /// Names the runs that measure one commit together, such as one night. By default,
    /// `PERFSCRIBE_BATCH` or else the CI service's pipeline.
    pub fn batch(mut self, name: impl Into<String>) -> Self {
        self.labels.batch = Some(name.into());
        self
    }

    /// Names this run's job within its batch. By default, `PERFSCRIBE_SHARD` or else the CI
    /// service's job.
    pub fn shard(mut self, name: impl Into<String>) -> Self {
        self.labels.shard = Some(name.into());
        self
    }

    /// Adds a version or a setting that may explain a change, such as the compiler's version. It
    /// takes the place of what was found under this name, and an empty value removes that.
    pub fn software(self, name: &str, value: impl Into<String>) -> Self {
        self.set(format!("software.{name}"), value.into())
    }

    #[cfg(feature = "cli")]
    pub(crate) fn labels(self, labels: RunLabels) -> Self {
        Self { labels, ..self }
    }

    /// Says more of what is measured.
    #[cfg(feature = "cli")]
    pub(crate) fn workload(mut self, describe: impl FnOnce(&mut Workload)) -> Self {
        describe(&mut self.workload);
        self
    }

    /// Writes only the journal, for file systems whose locks do not span nodes. It is the default
    /// for the ranks of a job on several nodes, and on a file system that is mounted with local locks.
    /// [`RunDirectory::repair`](crate::RunDirectory::repair) builds the RABBIT files afterwards.
    pub fn journal_only(mut self, journal_only: bool) -> Self {
        self.store.journal_only = Some(journal_only);
        self
    }

    /// Masks the values of the variables, options and keys with this name, as those of `HF_TOKEN`
    /// or `--api-key` always are. It holds for the whole process.
    pub fn secret_name(self, name: &str) -> Self {
        crate::secrets::known().add_names([name]);
        self
    }

    /// Overrides one of the [`SessionProperties`] by its source key, or one entry of its software
    /// as `software.NAME`.
    pub fn set(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.overrides.push((key.into(), value.into()));
        self
    }

    /// Creates the directory if need be, looks at the machine and records the session's start.
    pub fn open(self) -> Result<Session> {
        if !(SHORTEST_INTERVAL..=LONGEST_INTERVAL).contains(&self.timing.interval) {
            return Err(Error::usage("the sampling interval must be from 1 ms to a day"));
        }
        let mut trial = SessionProperties::default();
        self.apply_overrides(&mut trial)?;
        self.store.layout.check_session(&trial)?;
        Session::from_builder(&self)
    }

    pub(super) fn apply_overrides(&self, properties: &mut SessionProperties) -> Result<()> {
        let found = properties.labels();
        if self.names_another_commit(properties) {
            // The checkout says nothing of that commit.
            properties.commit_timestamp = None;
            properties.commit_depth = None;
            if let Some(host) = &mut properties.host_properties {
                host.dirty = None;
            }
        }
        for (key, value) in &self.overrides {
            properties.assign(key, value.clone())?;
        }
        properties.set_labels(self.labels.clone().or(properties.labels()).or(found));
        properties.tidy_software();
        Ok(())
    }

    /// An abbreviation of the checkout's commit names that commit.
    fn names_another_commit(&self, found: &SessionProperties) -> bool {
        /// Git abbreviates to at least this length by default.
        const SHORTEST_ID: usize = 7;
        let Some((_, named)) = self.overrides.iter().rfind(|(key, _)| key == "trt_change_id")
        else {
            return false;
        };
        match (named.to_label(), found.trt_change_id.as_str()) {
            (Some(named), Some(found)) => named.len() < SHORTEST_ID || !found.starts_with(&named),
            _ => true,
        }
    }
}
