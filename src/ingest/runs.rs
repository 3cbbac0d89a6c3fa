//! Reads the runs in a path, whoever wrote them.
//!
//! [`find`] lists the sources in a path, and [`read`] streams the results of each in turn.

use std::collections::HashSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::find::{self, Search, Source, last_part};
use super::gather::Gathered;
use super::harness_file::harness_file;
use super::spool::Held;
use crate::formats::import::{self, FORMATS, Imported};
use crate::formats::rabbit::read::{FileKind, Table};
use crate::formats::rabbit::{View, ordered_dict};
use crate::model::{
    Contents, Found, Incomplete, Kept, Observation, PerfResult, RecordedTest, Run,
    SessionProperties, Value,
};
use crate::run_dir::{Keep, ReadOptions, RunDirectory};
use crate::secrets;
use crate::support::{Error, Result, open_regular};

/// Loads a run directory, a directory of RABBIT files without a journal, one RABBIT file, the files
/// of the harnesses that `perfscribe import` reads, or a directory that holds several of these.
/// With the feature `analysis` it also loads a history, and the tables that can be added to one.
///
/// Rows that no journal holds come as one more run, which has the path's last part for its id.
/// Columns that RABBIT does not know are in each record's `extra`.
///
/// ```
/// let contents = perfscribe::load("tests/fixtures/journal-v1/perf_script_test_results.csv")?;
/// let first = &contents.runs[0].results[0].result;
/// println!("{}: {:?}", first.perf_case_name, first.metrics[0].value);
/// assert!(contents.errors.is_empty());
/// # Ok::<(), perfscribe::Error>(())
/// ```
pub fn load(path: impl AsRef<Path>) -> Result<Contents> {
    load_with(path.as_ref(), ReadOptions { checks_samples: true, ..ReadOptions::default() })
}

pub(crate) fn load_with(path: &Path, options: ReadOptions) -> Result<Contents> {
    read(path, options, &mut |_, test| Ok(test)).map(Into::into)
}

/// Streams what [`load`] would hold. Journals are read one result at a time, and other files whole.
///
/// The results of a run come together, in the order of their files. The run that `visit` is given
/// has its id and its sessions so far. Returns the runs without results, the warnings and the errors.
pub fn for_each_result(
    path: impl AsRef<Path>,
    mut visit: impl FnMut(&Run, PerfResult),
) -> Result<Contents> {
    stream(path.as_ref(), |run, test| visit(run, test.result))
}

/// Streams each value of each result, as [`for_each_result`] does the results.
///
/// ```
/// let mut slowest = 0.0_f64;
/// perfscribe::for_each_observation("tests/fixtures/journal-v1", |observation| {
///     if observation.metric() == Some("wall_time") {
///         slowest = slowest.max(observation.value().unwrap_or_default());
///     }
/// })?;
/// assert!(slowest > 0.0);
/// # Ok::<(), perfscribe::Error>(())
/// ```
pub fn for_each_observation(
    path: impl AsRef<Path>,
    mut visit: impl FnMut(&Observation),
) -> Result<Contents> {
    stream(path.as_ref(), |run, test| Observation::of(run, &test).for_each(|one| visit(&one)))
}

fn stream(path: &Path, mut visit: impl FnMut(&Run, RecordedTest)) -> Result<Contents> {
    let Found { runs, warnings, errors } = read(path, ReadOptions::default(), &mut |run, test| {
        visit(run, test);
        Ok(())
    })?;
    Ok(Contents { runs: runs.into_iter().map(|(run, _)| run).collect(), warnings, errors })
}

/// Every run in a path, oldest first.
pub(crate) fn read<T>(path: &Path, options: ReadOptions, keep: Keep<T>) -> Result<Found<T>> {
    #[cfg(feature = "analysis")]
    if let Some(kind) = super::table_kind::TableKind::of(path) {
        return super::table_to_runs::read_as_runs(kind, path, options, keep);
    }
    let mut search = Search::default();
    search.takes_empty_files = options.for_verdicts;
    let mut reader = Reader { root: path, options, keep, search, runs: Vec::new() };
    let mut has_source = false;
    for source in find::sources(path)? {
        has_source |= reader.read(&source)?;
    }
    let (warnings, errors) = reader.search.end();
    let mut found = Found { runs: reader.runs, warnings, errors };
    if !has_source && options.run_id.is_none() {
        let first = found.errors.first().or(found.warnings.first());
        let seen = first.map_or(String::new(), |problem| format!(" ({problem})"));
        let reason = format!(
            "it has no journal/ folder, no RABBIT file and no file of {FORMATS}{seen}; name a run directory or a file"
        );
        return Err(Error::unusable(path, reason));
    }
    if !find::holds_runs(path) {
        let recorded_at =
            |tests: &[Kept<T>]| Some(tests.first()?.recorded_at).filter(|at| *at != 0);
        sort_by_time(&mut found.runs, |(run, tests)| [run.began(), recorded_at(tests)]);
    }
    Ok(found)
}

/// Sorts runs by the first kind of time that all of them have, if there is one.
pub(crate) fn sort_by_time<T>(runs: &mut [T], times: impl Fn(&T) -> [Option<i64>; 2]) {
    if let Some(kind) = (0..2).find(|kind| runs.iter().all(|run| times(run)[*kind].is_some())) {
        runs.sort_by_key(|run| times(run)[kind]);
    }
}

struct Reader<'a, 'k, T> {
    root: &'a Path,
    options: ReadOptions<'a>,
    keep: Keep<'k, T>,
    search: Search,
    runs: Vec<(Run, Vec<Kept<T>>)>,
}

impl<T> Reader<'_, '_, T> {
    /// Says whether it was a source of results after all.
    fn read(&mut self, source: &Source) -> Result<bool> {
        match (self.search.import(source)?, source) {
            (Some(imported), _) => self.add(self.runs.len(), as_run(imported, self.root))?,
            (None, Source::Runs(path) | Source::Named(path)) => self.read_runs(path)?,
            (None, _) => return Ok(false),
        }
        Ok(true)
    }

    fn is_wanted(&self, run_id: &str) -> bool {
        self.options.run_id.is_none_or(|wanted| wanted == run_id)
    }

    /// Takes a run that is held whole.
    fn add(&mut self, index: usize, mut run: Run) -> Result<()> {
        if self.is_wanted(&run.run_id) {
            let results = std::mem::take(&mut run.results).into_iter();
            run.sessions.iter_mut().for_each(|session| secrets::known().mask_record(session));
            let names = secrets::MaskedNames::default();
            let kept = |mut test: RecordedTest| {
                names.mask_stored(&mut test.result);
                Ok(Kept { test: (self.keep)(&run, test)?, recorded_at: 0, shared_gpu: false })
            };
            let tests = results.map(kept).collect::<Result<_>>()?;
            self.runs.insert(index, (run, tests));
        }
        Ok(())
    }

    /// A copy of a live directory may have taken the journal before the RABBIT files. The rows that
    /// began after its last run did are that run's.
    fn continue_last_run(&mut self, of_rows: &mut Run) -> Result<()> {
        const SECOND: i64 = 1_000_000;
        let Some((run, tests)) = self.runs.last_mut() else { return Ok(()) };
        let Some(began) = run.began() else { return Ok(()) };
        let is_later = |test: &mut RecordedTest| {
            test.result.start_time.is_some_and(|start| start.unix_micros() + SECOND > began)
        };
        for mut test in of_rows.results.extract_if(.., is_later) {
            secrets::known().mask_result(&mut test.result);
            test.listed_as = None;
            // A row has the default thresholds, which nobody has set.
            for metric in &mut test.result.metrics {
                (metric.threshold, metric.absolute_threshold) = (None, None);
            }
            let recorded_at = tests.last().map_or(began, |last| last.recorded_at);
            tests.push(Kept { test: (self.keep)(run, test)?, recorded_at, shared_gpu: false });
        }
        Ok(())
    }

    /// Takes the journals, and before their runs the RABBIT rows that they do not hold.
    fn read_runs(&mut self, path: &Path) -> Result<()> {
        let (first, run_id) = (self.runs.len(), last_part(path));
        if self.options.for_verdicts && find::holds_runs(path) {
            self.search.pass_over_strays(path);
        }
        let mut is_live_copy = false;
        if let Ok(dir) = RunDirectory::open(path) {
            let mut rows = 0;
            let (journaled, may_be_copy) = dir.read(self.options, &mut |run, test| {
                rows += usize::from(test.result.belongs_in_views());
                (self.keep)(run, test)
            })?;
            is_live_copy = may_be_copy && !journaled.runs.is_empty();
            let is_all = !self.is_wanted(&run_id)
                || (!may_be_copy && holds_nothing_else(&dir, &journaled, rows)?);
            self.runs.extend(journaled.runs);
            self.search.warnings.extend(journaled.warnings);
            self.search.errors.extend(journaled.errors);
            if is_all {
                return Ok(());
            }
        }
        let mut gathered = Gathered::of(path)?;
        self.search.warnings.append(&mut gathered.problems.warnings);
        self.search.errors.append(&mut gathered.problems.errors);
        let is_cut_off = gathered.is_cut_off;
        let mut run = gathered.into_run(run_id)?;
        if is_live_copy && self.options.for_verdicts {
            self.continue_last_run(&mut run)?;
        }
        if run.results.is_empty() && run.sessions.is_empty() && run.unassigned_gpu_usage.is_empty()
        {
            return Ok(());
        }
        let mut runs = if self.options.for_verdicts { split_at_repeats(run) } else { vec![run] };
        if let Some(last) = runs.last_mut().filter(|_| is_cut_off) {
            last.mark_incomplete(Incomplete::CutOff);
        }
        runs.into_iter().enumerate().try_for_each(|(index, run)| self.add(first + index, run))
    }
}

fn as_run(imported: Imported, root: &Path) -> Run {
    let file = Some(harness_file(&imported, root));
    let found_incomplete = imported.format.is_empty().then_some(Incomplete::Interrupted);
    let Imported { path, session, results, .. } = imported;
    let test = |(result, output): (_, import::CapturedOutput)| {
        let sections: Vec<(Value, Value)> =
            output.sections().map(|(name, text)| (name.into(), text.into())).collect();
        let raw_result = if sections.is_empty() { String::new() } else { ordered_dict(&sections) };
        RecordedTest::stored(result, Held { raw_result, samples: Vec::new() })
    };
    let (sessions, results) = (Vec::from_iter(session), results.into_iter().map(test).collect());
    Run { run_id: last_part(&path), sessions, results, file, found_incomplete, ..Run::default() }
}

/// Divides rows that were appended night after night, wherever a test comes again.
fn split_at_repeats(mut run: Run) -> Vec<Run> {
    let (mut results, mut starts, mut seen) =
        (std::mem::take(&mut run.results), Vec::new(), HashSet::new());
    for (index, RecordedTest { result, .. }) in results.iter().enumerate() {
        let variant = (&result.framework, &result.network_name, result.flags.to_label());
        let identity = (&result.perf_case_name, result.rank, &result.device_subtype, variant);
        if !seen.insert(identity.clone()) {
            starts.push(index);
            seen = [identity].into();
        }
    }
    let night = |start| Run { results: results.split_off(start), ..run.clone() };
    let mut runs = Vec::from_iter(starts.into_iter().rev().chain([0]).map(night));
    runs.reverse();
    runs
}

/// Whether a directory's RABBIT files need not be read, which takes several times as long as its
/// journals. `rows` is how many results the journals have for those files.
fn holds_nothing_else<T>(dir: &RunDirectory, journaled: &Found<T>, rows: usize) -> Result<bool> {
    // A session that holds only labels has no row.
    let has_row = |session: &SessionProperties| {
        let mut of_labels = SessionProperties::default();
        of_labels.set_labels(session.labels());
        *session != of_labels
    };
    let has_session = journaled.runs.iter().any(|(run, _)| run.sessions.iter().any(has_row));
    let is_ours = |(path, file): &(PathBuf, FileKind)| {
        path.ends_with(file.file_name())
            && (file.view().is_some() || (file.table == Table::Sessions && has_session))
    };
    // Rows outlive a journal that somebody has deleted.
    let has_more_rows = || {
        let path = dir.path().join(View::ResultsCsv.file_name());
        // Counting lines is ten times as quick, and most rows are one line.
        line_ends(&path).is_ok_and(|ends| ends > rows + 1)
            && csv::Reader::from_path(&path).map_or(true, |mut file| {
                let mut row = csv::ByteRecord::new();
                (0..=rows).all(|_| file.read_byte_record(&mut row).unwrap_or(true))
            })
    };
    let is_intact = journaled.warnings.is_empty() && dir.has_only_own_rows();
    Ok(is_intact && find::by_name(dir.path())?.iter().all(is_ours) && !has_more_rows())
}

fn line_ends(path: &Path) -> std::io::Result<usize> {
    let (mut file, mut block, mut count) = (open_regular(path)?, vec![0; 1 << 16], 0);
    while let length @ 1.. = file.read(&mut block)? {
        count += memchr::memchr_iter(b'\n', &block[..length]).count();
    }
    Ok(count)
}
