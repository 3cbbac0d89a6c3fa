//! Writes one process's results to a run directory. Every source of results goes through it, so
//! this is where their secrets are masked.

use std::collections::HashMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::formats::rabbit::{GpuRef, Layout, raw_result};
use crate::journal::{
    Entry, FieldSet, Finish, HEARTBEAT_SECONDS, JournalWriter, MetricAdded, SampleSource,
    SessionEntry, Settings, Start, TestEntry,
};
use crate::model::{
    GpuProperties, GpuSample, Metric, PerfResult, RunLabels, SessionProperties, Value,
};
use crate::run_dir::{LogOpener, Publisher, RunDirectory, Stream, TestLog, foreign_file, log_stem};
use crate::secrets::{self, MaskedNames};
use crate::support::{IoContext, Result, Ticker, lock};

/// A test that has a number in the journal.
#[derive(Debug, Clone)]
pub(crate) struct Started {
    pub(crate) id: u64,
    log: String,
    /// The logs of its two streams, once it has started.
    streams: Option<[LogOpener; 2]>,
    samples_from: u64,
}

impl Started {
    pub(crate) fn log_opener(&self, stream: Stream) -> LogOpener {
        self.streams.as_ref().expect("only a test that has started has output")[stream as usize]
            .clone()
    }
}

/// The state that each entry changes. One lock keeps the journal and the views in the same order.
#[derive(Default)]
struct Progress {
    unpublished: Vec<Entry>,
    /// For each live test, the tests with samples that have finished meanwhile.
    open: HashMap<u64, Vec<u64>>,
}

pub(crate) struct Recorder {
    dir: RunDirectory,
    journal: Arc<JournalWriter>,
    next_test: AtomicU64,
    progress: Mutex<Progress>,
    /// `None` when only the journal is written.
    publisher: Option<Mutex<Publisher>>,
    warnings: Mutex<Vec<String>>,
    masked_names: MaskedNames,
    dropped_samples: AtomicBool,
    _sync_thread: Ticker,
}

impl Recorder {
    pub(crate) fn open(path: &Path, settings: &Settings) -> Result<Self> {
        settings.layout.check()?;
        secrets::known().learn_from_process();
        let dir = RunDirectory::create(path)?;
        let settings = Settings { labels: masked(&settings.labels), ..settings.clone() };
        let journal = Arc::new(JournalWriter::create(&dir.journals(), &settings)?);
        let mut warnings = Vec::new();
        if let Some(fault) = &journal.lock_fault {
            warnings.push(format!(
                "the file system of {0} {fault}, so only the journal is written; \
                 `perfscribe export {0}` builds the RABBIT files afterwards",
                path.display()
            ));
        }
        let layout = &settings.layout;
        warnings.extend(layout.formats.iter().filter_map(|it| foreign_file(&dir, layout, *it)));
        let publisher = (!journal.header.journal_only).then(|| {
            let mut publisher = Publisher::new(&dir, &journal);
            publisher.recover_dead_writers();
            Mutex::new(publisher)
        });
        Ok(Self {
            _sync_thread: start_sync_thread(&journal).cannot("start a thread to sync", path)?,
            dir,
            journal,
            next_test: AtomicU64::new(1),
            progress: Mutex::default(),
            publisher,
            warnings: Mutex::new(warnings),
            masked_names: MaskedNames::default(),
            dropped_samples: AtomicBool::new(false),
        })
    }

    pub(crate) fn layout(&self) -> &Layout {
        self.journal.header.layout()
    }

    pub(super) fn directory(&self) -> &RunDirectory {
        &self.dir
    }

    pub(crate) fn run_id(&self) -> &str {
        &self.journal.header.run_id
    }

    pub(crate) fn is_journal_only(&self) -> bool {
        self.publisher.is_none()
    }

    pub(crate) fn warn(&self, warning: String) {
        lock(&self.warnings).push(warning);
    }

    pub(crate) fn warn_all(&self, warnings: impl IntoIterator<Item = String>) {
        lock(&self.warnings).extend(warnings);
    }

    pub(crate) fn take_warnings(&self) -> Vec<String> {
        let mut warnings = std::mem::take(&mut *lock(&self.warnings));
        self.publisher.iter().for_each(|publisher| warnings.append(&mut lock(publisher).warnings));
        warnings
    }

    /// Whether every view that this writer keeps holds everything published so far.
    #[cfg(feature = "cli")]
    pub(crate) fn views_are_current(&self) -> bool {
        self.publisher.as_ref().is_none_or(|publisher| lock(publisher).is_current())
    }

    pub(crate) fn session(
        &self,
        mut properties: SessionProperties,
        gpus: Vec<GpuProperties>,
    ) -> Result<()> {
        properties.tidy_software();
        secrets::known().mask_record(&mut properties);
        self.layout().check_session(&properties)?;
        let mut progress = lock(&self.progress);
        let at = self.journal.next_at();
        let session = SessionEntry { at, properties, gpus, host_properties: None };
        self.journal.append("session", &session)?;
        progress.unpublished.push(Entry::Session(session.into()));
        Ok(())
    }

    /// Gives a test its number. Nothing is recorded until the test is started or finished.
    pub(crate) fn number(&self) -> Started {
        let id = self.next_test.fetch_add(1, Ordering::Relaxed);
        Started { id, log: String::new(), streams: None, samples_from: self.journal.length() }
    }

    /// Notes that a live test runs, so that it counts as failed if this process dies.
    pub(crate) fn start(
        &self,
        test: &mut Started,
        result: &PerfResult,
        gpus: &[GpuRef],
    ) -> Result<()> {
        let mut result = result.clone();
        self.masked_names.mask_new(&mut result);
        self.name_log(test, &result);
        let log = TestLog::new(&self.dir, &test.log, self.layout());
        let opener = |stream| log.opener(stream, &result.perf_case_name);
        test.streams.get_or_insert_with(|| Stream::BOTH.map(opener));
        if let Some(error) = self.journal.reserve_for_test()? {
            let name = &result.perf_case_name;
            self.warn(format!("{error}. {name} runs with little room kept for its result"));
        }
        let mut progress = lock(&self.progress);
        let (gpus, log) = (gpus.to_vec(), test.log.clone());
        test.samples_from = self.journal.length();
        let start = Start { test: test.id, at: self.journal.next_at(), result, gpus, log };
        self.journal.append("start", &start)?;
        progress.open.insert(test.id, Vec::new());
        Ok(())
    }

    fn name_log(&self, test: &mut Started, result: &PerfResult) {
        if test.log.is_empty() {
            test.log = log_stem(&result.perf_case_name, &self.journal.name, test.id);
        }
    }

    /// Saves a running test's metric in case of a crash.
    pub(crate) fn checkpoint_metric(&self, test: &Started, mut metric: Metric) {
        secrets::known().mask_record(&mut metric);
        self.checkpoint("metric", &MetricAdded { test: test.id, metric });
    }

    /// Saves a running test's field in case of a crash.
    pub(crate) fn checkpoint_field(&self, test: &Started, key: &str, mut value: Value) {
        secrets::known().mask_entry(key, &mut value);
        self.checkpoint("set", &FieldSet { test: test.id, key: key.to_owned(), value });
    }

    /// `finish` writes the value again, so a failure here loses nothing.
    fn checkpoint(&self, kind: &str, event: &impl serde::Serialize) {
        let _ = self.journal.keep_reserve().and_then(|()| self.journal.append(kind, event));
    }

    #[cfg(feature = "cli")]
    pub(crate) fn samples(&self, batch: &crate::journal::SampleBatch) -> Result<()> {
        self.journal.append_line(&batch.line())
    }

    /// Saves the sampler's readings, unless they would use up the room kept for the result.
    pub(crate) fn live_samples(&self, line: &[u8]) {
        if let Err(error) =
            self.journal.keep_reserve().and_then(|()| self.journal.append_line(line))
            && !self.dropped_samples.swap(true, Ordering::Relaxed)
        {
            self.warn(format!("{error}. GPU samples are lost meanwhile"));
        }
    }

    /// Where post-processors write for a test, or for this writer. It does not exist yet.
    #[cfg(feature = "analysis")]
    pub(crate) fn attachments_folder(&self, test: Option<&Started>) -> std::path::PathBuf {
        self.dir.attachments().join(test.map_or(&self.journal.name, |test| &test.log))
    }

    /// The path of an attachment as a result lists it: relative to the run directory.
    #[cfg(feature = "analysis")]
    pub(crate) fn attachment(&self, path: &Path) -> String {
        path.strip_prefix(self.dir.path()).unwrap_or(path).to_string_lossy().into_owned()
    }

    /// Journals a result, and returns it as it was recorded. [`publish`](Self::publish) comes next.
    ///
    /// `in_memory`, if given, is all of the test's samples, which spares reading them back.
    pub(crate) fn finish(
        &self,
        mut test: Started,
        mut result: PerfResult,
        gpus: Vec<GpuRef>,
        in_memory: Option<Vec<GpuSample>>,
    ) -> Result<PerfResult> {
        let live = !test.log.is_empty();
        let has_output = test.streams.iter().flatten().any(LogOpener::was_opened);
        if live && (has_output || result.reason.is_some()) {
            // A harness may have set a variable since the session was opened.
            secrets::known().learn_from_process();
        }
        self.masked_names.mask_new(&mut result);
        result.assume_directions();
        self.name_log(&mut test, &result);
        let log = TestLog::new(&self.dir, &test.log, self.layout());
        self.end_streams(&test, &log);
        let (raw_result, captured) = self.read_log(&log, &mut result, live);

        let mut progress = lock(&self.progress);
        let mut after = progress.open.get(&test.id).cloned().unwrap_or_default();
        after.sort_unstable();
        let at = self.journal.next_at();
        let mut finish = Finish {
            test: test.id,
            at,
            result,
            raw_result,
            gpus,
            live,
            after,
            ..Finish::default()
        };
        let range = test.samples_from..self.journal.length();
        if let Err(error) = self.journal.append("finish", &finish) {
            // The room that is kept against a full disk holds a result, but not any log.
            finish.raw_result = log.brief(&mut finish.result, captured).ok_or(error)?;
            self.journal.append("finish", &finish)?;
        }
        progress.open.remove(&test.id);
        if finish.shares_samples() {
            progress.open.values_mut().for_each(|after| after.push(test.id));
        }
        let samples =
            in_memory.map_or_else(|| self.journal.samples_in(range), SampleSource::Memory);
        let recorded = finish.result.clone();
        progress.unpublished.push(Entry::Test(TestEntry { finish: finish.into(), samples }));
        drop(progress);

        if captured && let Err(error) = log.join_streams() {
            self.warn(format!("{error}. Standard error stays in a file of its own beside it"));
        }
        Ok(recorded)
    }

    /// Writes the output that was held back, and masks a secret that became known too late.
    fn end_streams(&self, test: &Started, log: &TestLog) {
        for (stream, opener) in Stream::BOTH.into_iter().zip(test.streams.iter().flatten()) {
            if let Err(error) = opener.end() {
                self.warn(format!("{error}. The log is cut short"));
            }
            if opener.may_hold_secrets()
                && let Err(error) = log.mask_afterwards(stream)
            {
                self.warn(format!("{error}. The log may hold a secret; do not publish it"));
            }
        }
    }

    /// The test's `raw_result`, and whether it has captured output.
    fn read_log(&self, log: &TestLog, result: &mut PerfResult, live: bool) -> (String, bool) {
        let given = result.log_file.take();
        let name = result.perf_case_name.clone();
        let warn = |error| self.warn(format!("{error}. {name} is recorded without that log"));
        let captured = live.then(|| log.captured(result).map_err(warn).ok()?).flatten();
        let copied = given.and_then(|given| log.copy_in(&given, result).map_err(warn).ok());
        let has_captured = captured.is_some();
        let raw_result = copied.or(captured);
        (raw_result.unwrap_or_else(|| raw_result::without_log(result.return_code)), has_captured)
    }

    /// Brings the views up to date with what this writer has journaled.
    pub(crate) fn publish(&self) {
        let mut publisher = self.publisher.as_ref().map(lock);
        let entries = std::mem::take(&mut lock(&self.progress).unpublished);
        match &mut publisher {
            Some(_) if entries.is_empty() => {}
            Some(publisher) => publisher.publish(&entries),
            None => drop(self.journal.restore_if_deleted()),
        }
    }

    /// Syncs the journal early, so that [`close`](Self::close) has little left to wait for.
    #[cfg(feature = "cli")]
    pub(crate) fn sync(&self) {
        self.journal.sync();
    }

    /// Empties the views of this writer's formats. The journals keep what they showed.
    #[cfg(feature = "cli")]
    pub(crate) fn overwrite(&self) -> Result<()> {
        self.publish();
        self.publisher.as_ref().map_or(Ok(()), |publisher| lock(publisher).overwrite())
    }

    /// Publishes what is left, recovers writers that died meanwhile, and syncs.
    pub(crate) fn close(&self) -> Result<()> {
        let idle = lock(&self.progress).open.is_empty();
        if idle {
            self.journal.release_reserve();
        }
        self.publish();
        if let Some(mut publisher) = self.publisher.as_ref().map(lock) {
            publisher.recover_dead_writers();
            if idle {
                publisher.remove_marker();
            }
        }
        self.journal.sync_now()
    }
}

fn masked(labels: &RunLabels) -> RunLabels {
    let mut session = SessionProperties::default();
    session.set_labels(labels.clone());
    secrets::known().mask_record(&mut session);
    session.labels()
}

/// Syncs every second, and writes the heartbeat that tells other hosts that this writer is alive.
fn start_sync_thread(journal: &Arc<JournalWriter>) -> std::io::Result<Ticker> {
    let journal = Arc::downgrade(journal);
    let mut seconds = 0;
    Ticker::start("perfscribe-sync", Duration::from_secs(1), move || {
        let Some(journal) = journal.upgrade() else { return };
        seconds += 1;
        if seconds % HEARTBEAT_SECONDS == 0 {
            let _ = journal.append_heartbeat();
        }
        journal.sync();
    })
}
