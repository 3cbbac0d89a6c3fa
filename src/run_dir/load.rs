//! Streams the results in a run directory's journals, changing nothing.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexMap;

use super::overlaps::{GpuUse, overlapping, overlapping_in};
use super::recovery::{partial_test, recovery_name};
use super::{RunDirectory, copied};
use crate::journal::{
    Entry, EntryPlace, Finish, JournalFile, JournalIndex, Liveness, SampleLines, SessionEntry,
    TestEntry, is_locked, journal_path,
};
use crate::model::{
    Contents, Found, Incomplete, Kept, PerfResult, RecordedTest, Run, RunLabels, SessionProperties,
    Storage, VisitSample,
};
use crate::secrets::{self, MaskedNames};
use crate::support::{Error, Result, open_regular};

/// Reduces a test to what the caller keeps. The run has its sessions so far, and no results.
pub(crate) type Keep<'a, T> = &'a mut dyn FnMut(&Run, RecordedTest) -> Result<T>;

#[derive(Clone, Copy, Default)]
pub(crate) struct ReadOptions<'a> {
    /// Reads this run alone, and no more than the first line of the others' journals.
    pub(crate) run_id: Option<&'a str>,
    /// Decodes every GPU sample, to name damaged lines now and not when they are fetched.
    pub(crate) checks_samples: bool,
    /// Divides RABBIT rows that were appended night after night into runs, takes an empty file for
    /// a run without results, names other harnesses' files that lie in a run directory, and fails
    /// if the latest journal cannot be read.
    #[cfg(feature = "read")]
    pub(crate) for_verdicts: bool,
    /// Takes a run that is still going on for incomplete, and any journal without a header for an error.
    pub(crate) for_comparison: bool,
}

impl RunDirectory {
    /// Loads every run in the journals. A test that is still open comes as `running`, or as `crashed` if its
    /// writer is dead.
    pub fn load(&self) -> Result<Contents> {
        let options = ReadOptions { checks_samples: true, ..ReadOptions::default() };
        self.read(options, &mut |_, test| Ok(test)).map(|(found, _)| found.into())
    }

    /// Reads run by run, and holds one whole result at a time. Also says whether the directory may
    /// be a copy whose views are ahead of its journals.
    pub(crate) fn read<T>(&self, options: ReadOptions, keep: Keep<T>) -> Result<(Found<T>, bool)> {
        let (found, gpu_uses) = (Found::default(), Vec::new());
        let mut loader = Loader {
            dir: self,
            options,
            keep,
            found,
            gpu_uses,
            overlaps: None,
            finished: None,
            masked_names: MaskedNames::default(),
        };
        let mut runs: IndexMap<String, Vec<String>> = IndexMap::new();
        let names = self.journal_names()?;
        // The run before it would pass for the latest.
        #[cfg(feature = "read")]
        if let Some(latest) = names.last().filter(|_| options.for_verdicts) {
            JournalIndex::open(&self.journals(), latest)?;
        }
        let latest = names.last().cloned();
        for name in names {
            let Some(journal) = loader.open(&name) else {
                if options.for_comparison {
                    loader.refuse_headless(&name, Some(&name) == latest.as_ref());
                }
                continue;
            };
            runs.entry(journal.header.run_id).or_default().push(name);
        }
        runs.retain(|run_id, _| options.run_id.is_none_or(|wanted| wanted == run_id));
        runs.into_iter().try_for_each(|(run_id, names)| loader.read_run(run_id, &names))?;
        loader.mark_shared_gpus();
        let runs = &mut loader.found.runs;
        // The run before one that has lost all of its lines must not pass for the latest.
        #[cfg(feature = "read")]
        let keeps_lost_runs = options.for_verdicts;
        #[cfg(not(feature = "read"))]
        let keeps_lost_runs = false;
        runs.retain(|(run, tests)| {
            let is_lost = keeps_lost_runs && run.found_incomplete.is_some();
            !tests.is_empty() || !run.sessions.is_empty() || is_lost
        });
        runs.iter_mut().for_each(|(_, tests)| tests.sort_by_key(|test| test.recorded_at));
        Ok((loader.found, loader.finished.is_some()))
    }
}

struct Loader<'a, 'k, T> {
    dir: &'a RunDirectory,
    options: ReadOptions<'a>,
    keep: Keep<'k, T>,
    found: Found<T>,
    /// Each with the indices of its run, and of the test within that.
    gpu_uses: Vec<(GpuUse, (usize, usize))>,
    /// Those of the whole directory, once a result has needed them.
    overlaps: Option<HashSet<GpuUse>>,
    /// The open tests that have their results in the views, once any open test has been met.
    finished: Option<Vec<(String, u64)>>,
    /// Those of the journal that is being read.
    masked_names: MaskedNames,
}

impl<T> Loader<'_, '_, T> {
    /// A journal that cannot be read does not hide the others.
    fn open(&mut self, name: &str) -> Option<JournalIndex> {
        let opened = JournalIndex::open(&self.dir.journals(), name);
        opened.map_err(|error| self.found.warnings.push(error.to_string())).ok()?
    }

    /// Nothing tells which run such a journal is of. An empty one that is not the latest hides nothing.
    fn refuse_headless(&mut self, name: &str, is_latest: bool) {
        let path = journal_path(&self.dir.journals(), name);
        let Ok(file) = open_regular(&path) else { return };
        let is_empty = file.metadata().is_ok_and(|file| file.len() == 0);
        if (is_latest || !is_empty) && !is_locked(&file) {
            let reason = "its first line cannot be read; restore it, or move it out of journal/";
            self.found.errors.push(Error::unusable(&path, reason).to_string());
        }
    }

    fn mark_incomplete(&mut self, why: Incomplete) {
        let last = self.found.runs.len() - 1;
        self.found.runs[last].0.mark_incomplete(why);
    }

    fn report_damage(&mut self, file: &JournalFile) {
        let damage = file.take_damage();
        if !damage.is_empty() {
            self.mark_incomplete(Incomplete::Damaged);
        }
        self.found.warnings.extend(damage);
    }

    fn check_end(&mut self, journal: &JournalIndex) {
        if journal.liveness == Liveness::Alive && !self.options.for_comparison {
            return;
        }
        if journal.is_torn {
            self.mark_incomplete(Incomplete::CutOff);
        } else if journal.is_unclosed {
            self.mark_incomplete(Incomplete::Unclosed);
        }
    }

    /// Reads one run from its journals, whose `names` must be sorted.
    fn read_run(&mut self, run_id: String, names: &[String]) -> Result<()> {
        let folder = Some(self.dir.path().to_owned());
        self.found.runs.push((Run { run_id, folder, ..Run::default() }, Vec::new()));
        let is_listed = |name: &String| names.binary_search(name).is_ok();
        for name in names {
            let Some(mut journal) = self.open(name) else { continue };
            if journal.header.recovers.as_ref().is_some_and(is_listed) {
                continue;
            }
            self.masked_names = MaskedNames::default();
            match self.scan(&mut journal, None) {
                Err(error) if matches!(&error, Error::Io { path, .. } if **path == *journal.file.path) =>
                {
                    self.found.warnings.push(error.to_string());
                    self.mark_incomplete(Incomplete::Damaged);
                    continue;
                }
                scanned => drop(scanned?),
            }
            let recovery = Some(recovery_name(name)).filter(is_listed);
            // A repair has looked already at the tests that it recovered.
            let may_be_copy = || recovery.is_none() || !self.dir.has_only_own_rows();
            if !journal.open.is_empty() && !journal.is_original && may_be_copy() {
                self.close_finished(&mut journal)?;
            }
            if let Some(mut recovery) = recovery.and_then(|name| self.open(&name)) {
                let concluded = self.scan(&mut recovery, Some(&journal))?;
                journal.open.retain(|test, _| !concluded.contains(test));
            }
            for open in journal.open.values() {
                let finish = partial_test(self.dir, &journal, open)?.finish;
                let samples = Some(journal.samples_between(open.samples_from, journal.end));
                let rest = Rest::Held(finish.raw_result.clone());
                self.add(finish, Some(open.start.at), samples, rest)?;
            }
            self.report_damage(&journal.file);
            self.check_end(&journal);
        }
        Ok(())
    }

    fn close_finished(&mut self, journal: &mut JournalIndex) -> Result<()> {
        if self.finished.is_none() {
            let mut journals = self.dir.index_all(&mut Vec::new())?;
            self.finished = Some(copied::close_finished(self.dir, &mut journals)?);
        }
        for (_, test) in self.finished.iter().flatten().filter(|(name, _)| *name == journal.name) {
            journal.open.remove(test);
        }
        Ok(())
    }

    /// Adds a journal's entries to the run. Returns the tests of `original` that it concludes.
    fn scan(
        &mut self,
        journal: &mut JournalIndex,
        original: Option<&JournalIndex>,
    ) -> Result<Vec<u64>> {
        let (file, mut concluded, mut is_first) = (Arc::clone(&journal.file), Vec::new(), true);
        let mut labels = Some(journal.header.labels.clone());
        let is_overridden = |test| original.is_some_and(|dead| !dead.open.contains_key(&test));
        journal.scan(original, self.options.checks_samples, |place, entry| match entry {
            Entry::Session(session) => {
                labels = None;
                let last = self.found.runs.len() - 1;
                add_session(&mut self.found.runs[last].0, *session, std::mem::take(&mut is_first));
                Ok(())
            }
            // A real result overrides the recovered one.
            Entry::Test(test) if is_overridden(test.finish.test) => Ok(()),
            Entry::Test(TestEntry { finish, .. }) => {
                if let Some(labels) = labels.take() {
                    let last = self.found.runs.len() - 1;
                    add_labels(&mut self.found.runs[last].0, *labels);
                }
                concluded.extend(original.map(|_| finish.test));
                let (started_at, samples) = (place.started_at, place.samples.clone());
                self.add(finish, started_at, samples, Rest::In(Arc::clone(&file), place))
            }
        })?;
        self.found.warnings.extend(journal.unknown_events());
        // Damage in the original is reported later, once its open tests' samples have been read.
        if original.is_some() {
            self.report_damage(&file);
        }
        Ok(concluded)
    }

    fn add(
        &mut self,
        mut finish: Box<Finish>,
        started_at: Option<i64>,
        samples: Option<SampleLines>,
        rest: Rest,
    ) -> Result<()> {
        // Earlier releases stored secrets.
        self.masked_names.mask_stored(&mut finish.result);
        let uses =
            Vec::from_iter(started_at.into_iter().flat_map(|at| GpuUse::of_test(&finish, at)));
        let shared_uuids = self.infer_shared_gpus(&finish.result, &uses);
        mark_shared(&mut finish.result, &shared_uuids);
        let (test, at) = (finish.test, finish.at);
        let samples = samples.filter(|_| !finish.gpus.is_empty());
        let storage = InJournal { test, samples, rest, shared_uuids };
        let last = self.found.runs.len() - 1;
        let (run, tests) = &mut self.found.runs[last];
        self.gpu_uses.extend(uses.into_iter().map(|used| (used, (last, tests.len()))));
        let test = (self.keep)(run, RecordedTest::stored(finish.result, storage))?;
        tests.push(Kept { test, recorded_at: at, shared_gpu: false });
        Ok(())
    }

    /// The UUIDs of the GPUs that a test shared, if its result does not say so itself.
    fn infer_shared_gpus(&mut self, result: &PerfResult, uses: &[GpuUse]) -> Box<[String]> {
        let is_unknown = result.gpu_usage.iter().any(|gpu| gpu.shared.is_none());
        if uses.is_empty() || !is_unknown {
            return Box::default();
        }
        let overlaps = self.overlaps.get_or_insert_with(|| overlapping_in(self.dir));
        uses.iter().filter(|used| overlaps.contains(used)).map(|used| used.uuid.clone()).collect()
    }

    /// Marks the live tests that overlapped another on the same GPU, across runs too.
    fn mark_shared_gpus(&mut self) {
        let overlaps = overlapping(self.gpu_uses.iter().map(|(used, _)| used));
        for (used, (run, test)) in &self.gpu_uses {
            self.found.runs[*run].1[*test].shared_gpu |= overlaps.contains(used);
        }
    }
}

fn mark_shared(result: &mut PerfResult, uuids: &[String]) {
    for gpu in &mut result.gpu_usage {
        if gpu.uuid.as_ref().is_some_and(|uuid| uuids.contains(uuid)) {
            gpu.shared = Some(true);
        }
    }
}

/// Gives results that were recorded without a session one that holds only their labels.
fn add_labels(run: &mut Run, labels: RunLabels) {
    let has_them =
        |session: &SessionProperties| labels.clone().or(session.labels()) == session.labels();
    if !labels.is_empty() && !run.sessions.iter().any(has_them) {
        let mut session = SessionProperties::default();
        session.set_labels(labels);
        run.sessions.push(session);
    }
}

fn add_session(run: &mut Run, mut session: SessionEntry, is_first_of_its_journal: bool) {
    secrets::known().mask_record(&mut session.properties);
    // A live session is written again when it ends.
    let began = session.properties.start_timestamp.filter(|_| !is_first_of_its_journal);
    run.sessions.pop_if(|last| {
        last.end_timestamp.is_none() && began.is_some() && last.start_timestamp == began
    });
    run.sessions.push(session.properties);
    for gpu in session.gpus {
        if !run.gpus.contains(&gpu) {
            run.gpus.push(gpu);
        }
    }
}

#[derive(Debug)]
struct InJournal {
    test: u64,
    samples: Option<SampleLines>,
    rest: Rest,
    /// The GPUs that it is inferred to have shared.
    shared_uuids: Box<[String]>,
}

#[derive(Debug)]
enum Rest {
    /// The test's `finish` line.
    In(Arc<JournalFile>, EntryPlace),
    /// The `raw_result` of a test that has no such line.
    Held(String),
}

fn read_finish(journal: &JournalFile, place: &EntryPlace) -> Result<Box<Finish>> {
    let changed =
        || Error::unusable(&journal.path, "it changed after it was loaded; load it again");
    Ok(place.reload(journal)?.into_test().ok_or_else(changed)?.finish)
}

impl Storage for InJournal {
    fn each_sample(&self, visit: VisitSample) -> Result<Vec<String>> {
        let Some(lines) = &self.samples else { return Ok(Vec::new()) };
        lines.each_of(self.test, visit).map(|()| lines.journal.take_damage())
    }

    fn raw_result(&self) -> Result<String> {
        match &self.rest {
            Rest::In(journal, place) => Ok(read_finish(journal, place)?.raw_result),
            Rest::Held(raw_result) => Ok(raw_result.clone()),
        }
    }

    fn directory(&self) -> Option<&std::path::Path> {
        let Rest::In(journal, _) = &self.rest else { return None };
        journal.path.ancestors().nth(2)
    }

    fn result(&self) -> Result<Option<PerfResult>> {
        let Rest::In(journal, place) = &self.rest else { return Ok(None) };
        let mut result = read_finish(journal, place)?.result;
        secrets::known().mask_result(&mut result);
        mark_shared(&mut result, &self.shared_uuids);
        Ok(Some(result))
    }
}
