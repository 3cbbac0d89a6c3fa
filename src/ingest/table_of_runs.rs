//! Reads run directories, RABBIT files and other harnesses' files into one table.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;

use foldhash::HashMap;
use xxhash_rust::xxh3::Xxh3;

use super::deriver::Deriver;
use super::infer::places::{self, Namesakes, Stated};
use super::infer::{Inference, namesakes};
use super::rows_of_runs::{Catalog, DescribedTest, DraftRows, Keep, with_sessions};
use super::source::{Given, Source, SourceKind};
use super::tables::{Reading, Tables};
use crate::dataset::{Context, Detail, DetailKind, Ending, Row, Subjects, Table, Text, labelled};
use crate::model::{Found, HarnessFile, Incomplete, Kept, Outcome, RecordedTest, Run, Timestamp};
use crate::run_dir::ReadOptions;
use crate::support::{Result, counted, lock, parallel, some_of};

/// A test's rows in the draft of its path.
type Test = Kept<Range<u32>>;

/// What reading one path gave.
#[derive(Default)]
struct ReadPath {
    draft: DraftRows,
    runs: Vec<(Run, Vec<Test>)>,
    /// For the runs without a session: when the test began whose first row has this index.
    starts: HashMap<u32, i64>,
    warnings: Vec<String>,
    errors: Vec<String>,
    losses: Vec<String>,
}

/// The rows of one source in the table.
pub(super) struct SourceRows {
    pub(super) source: usize,
    pub(super) rows: Range<usize>,
}

/// Adds one table to `tables`, and a source for each run. `chosen` are the indices of the paths to read.
pub(super) fn read(
    given: &[Given],
    chosen: &[usize],
    reading: &Reading,
    deriver: &Deriver,
    tables: &mut Tables,
) -> Result<Vec<SourceRows>> {
    let catalog = Mutex::default();
    let paths =
        parallel::map(chosen, |index| read_path(&given[*index], reading, deriver, &catalog));
    let mut paths = paths.into_iter().collect::<Result<Vec<_>>>()?;
    let Catalog { subjects, samples, tests } = std::mem::take(&mut *lock(&catalog));
    (tables.samples, tables.tests) = (samples, tests);

    // Each source, and beside it the index of its path's draft with its tests.
    let (mut sources, mut tests) = (Vec::new(), Vec::new());
    for (number, (path, index)) in paths.iter_mut().zip(chosen).enumerate() {
        tables.warnings.append(&mut path.warnings);
        tables.errors.append(&mut path.errors);
        tables.losses.append(&mut path.losses);
        for (run, own) in std::mem::take(&mut path.runs) {
            sources.push(describe(run, &own, path, &subjects, *index, &given[*index]));
            tests.push((number, own));
        }
    }
    let is_copy = places::find_copies(&mut sources);
    let mut is_kept = is_copy.iter().map(|is_copy| !is_copy).cycle();
    sources.retain(|_| is_kept.next() == Some(true));
    tests.retain(|_| is_kept.next() == Some(true));

    let stated = Stated {
        occasion: reading.labels.batch.as_deref().or(reading.labels.commit.as_deref()),
        has_environment: reading.labels.environment.is_some(),
        has_several_new_runs: reading.has_several_new_runs,
    };
    let shared = places::infer(&mut sources, given, &stated, |source| {
        let (path, own) = &tests[source];
        rows_of(own, &paths[*path].draft).map(|row| test_key(row, &subjects)).collect()
    });
    tables.inferences.extend(notes_on_places(&sources, &shared, &subjects, reading));

    let mut assembly = Assembly {
        table: Table { subjects, ..Table::default() },
        by_file: shared.tests.iter().map(|(name, _)| *name).collect(),
        by_variant: foldhash::HashSet::default(),
    };
    assembly.table.rows.reserve_exact(paths.iter().map(|path| path.draft.rows.len()).sum());
    let mut added = Vec::new();
    for (source, (path, own)) in sources.into_iter().zip(tests) {
        let is_named = |name: &str| tables.tables.iter().any(|table| table.subjects.has_text(name));
        let number = tables.sources.len();
        let is_apart = shared.labels.contains(&source.label);
        let rows = assembly.add(&source, number, &own, &paths[path].draft, is_apart, &is_named);
        added.push(SourceRows { source: number, rows });
        tables.sources.push(source);
    }
    tables
        .inferences
        .extend(namesakes::variants_note(&assembly.by_variant, &assembly.table.subjects));
    tables.tables.push(assembly.table);
    Ok(added)
}

fn read_path(
    given: &Given,
    reading: &Reading,
    deriver: &Deriver,
    catalog: &Mutex<Catalog>,
) -> Result<ReadPath> {
    let mut read = ReadPath::default();
    let (mut paired, mut running) = (indexmap::IndexSet::new(), 0);
    let mut take = |run: &Run, mut test: RecordedTest| {
        // Their size is not known beforehand, so the bar only shows that work goes on.
        reading.progress.advance(256);
        if reading.keep == Keep::Rows {
            // The two sides of a paired run would pass for repeats of one commit.
            if test.result.ab_round.is_some() {
                paired.insert(run.run_id.clone());
                return Ok(0..0);
            } else if test.result.outcome == Some(Outcome::Running) {
                running += 1;
                return Ok(0..0);
            }
        }
        let recorded = test.result.metrics.len();
        test.result.add_stats();
        deriver.add_to(&mut test.result);
        let described = DescribedTest::of(run, &test, recorded);
        let rows = described.add_to(&mut read.draft, catalog, reading.keep)?;
        if let Some(start) = test.result.start_time.filter(|_| run.began().is_none()) {
            read.starts.insert(rows.start, Timestamp::unix_micros(start));
        }
        if reading.keep == Keep::Tests && given.is_new {
            let mut catalog = lock(catalog);
            read.draft.details.push((rows.end - 1, DetailKind::Test(catalog.tests.len() as u32)));
            catalog.tests.push(test.defer());
        }
        Ok(rows)
    };
    let options = ReadOptions {
        for_verdicts: true,
        for_comparison: reading.keep > Keep::Rows,
        ..ReadOptions::default()
    };
    let Found { mut runs, mut warnings, errors } =
        super::runs::read(&given.path, options, &mut take)?;
    read.draft.move_subjects_to(&mut lock(catalog).subjects);
    runs.iter_mut().for_each(|(_, tests)| tests.retain(|test| !test.test.is_empty()));
    if reading.keep == Keep::Rows {
        // A run without rows has nothing to carry the fact that it is incomplete.
        for (run, _) in runs.extract_if(.., |(_, tests)| tests.is_empty()) {
            let lost = run.incomplete().filter(|why| why.has_lost_results());
            if let Some(why) = lost.filter(|_| !paired.contains(&run.run_id)) {
                let (path, clause) = (given.path.display(), why.clause(&run.run_id));
                read.losses
                    .push(format!("{path}: {clause}, and has no result; restore it, or remove it"));
            }
        }
        warnings.extend(read.losses.iter().cloned());
    }
    if running > 0 {
        warnings.push(format!("{} still running, and left out", counted(running, "test")));
    }
    if !paired.is_empty() {
        let ids = some_of(&Vec::from_iter(paired), 3);
        warnings.push(format!(
            "paired runs are left out ({ids}); `perfscribe compare` judges them, and `show --json` has their values"
        ));
    }
    Ok(ReadPath { runs, warnings, errors, ..read })
}

fn rows_of<'a>(tests: &'a [Test], draft: &'a DraftRows) -> impl Iterator<Item = &'a Row> {
    tests.iter().flat_map(|test| &draft.rows[test.test.start as usize..test.test.end as usize])
}

/// A name and a metric. Two harnesses may each report on one test, as pytest-benchmark and JUnit do.
fn test_key(row: &Row, subjects: &Subjects) -> (Text, Option<u64>) {
    let metric = subjects
        .measure(row.subject)
        .map(|measure| xxhash_rust::xxh3::xxh3_64(measure.name.as_bytes()));
    (subjects.parts(row.subject).name, metric)
}

fn describe(
    mut run: Run,
    tests: &[Test],
    path: &ReadPath,
    subjects: &Subjects,
    index: usize,
    given: &Given,
) -> Source {
    let is_cut_short = |row: &Row| subjects.ending(row.subject).is_cut_short;
    if subjects.endings().any(|ending| ending.is_cut_short)
        && rows_of(tests, &path.draft).any(is_cut_short)
    {
        run.mark_incomplete(Incomplete::Interrupted);
    }
    let recorded_at = tests.first().map_or(0, |test| test.recorded_at);
    let root = &given.path;
    let (kind, own_path, place) = match (&run.file, &run.folder) {
        (Some(file), _) => {
            let own_path = if root.is_dir() { root.join(&file.path) } else { root.clone() };
            (SourceKind::File, own_path, file.clone())
        }
        (None, folder) => {
            let folder = folder.clone().unwrap_or(root.clone());
            let below =
                folder.strip_prefix(root).unwrap_or(Path::new("")).to_string_lossy().into_owned();
            let is_journaled = recorded_at != 0 || tests.is_empty();
            let kind = if is_journaled { SourceKind::Journal } else { SourceKind::Rows };
            (
                kind,
                folder,
                HarnessFile { path: below.clone(), folder: below, ..HarnessFile::default() },
            )
        }
    };
    let of_tests =
        || tests.iter().filter_map(|test| path.starts.get(&test.test.start)).min().copied();
    let time = run.began().or_else(of_tests).or(Some(recorded_at).filter(|at| *at != 0));
    // A journal's run is known by its id.
    let mut digest = Xxh3::new();
    match kind {
        SourceKind::Journal => digest.update(format!("{} {}", run.run_id, tests.len()).as_bytes()),
        _ => {
            for row in rows_of(tests, &path.draft).filter(|row| {
                !subjects.measure(row.subject).is_some_and(|measure| measure.is_derived)
            }) {
                digest.update(subjects.text(subjects.parts(row.subject).name).as_bytes());
                digest.update(&row.value.to_le_bytes());
            }
        }
    }
    Source {
        real_path: own_path.canonicalize().unwrap_or(own_path),
        place,
        time: time.unwrap_or(0),
        is_dated: time.is_some(),
        recorded_at,
        digest: digest.digest(),
        is_empty: tests.is_empty(),
        run,
        ..Source::new(kind, index, given)
    }
}

fn notes_on_places(
    sources: &[Source],
    shared: &Namesakes<(Text, Option<u64>)>,
    subjects: &Subjects,
    reading: &Reading,
) -> Vec<Inference> {
    let mut notes = Vec::new();
    let undated = sources.iter().filter(|source| !source.is_dated && reading.keep == Keep::Rows);
    let files: Vec<String> = undated.map(|source| source.run.run_id.clone()).collect();
    if !files.is_empty() {
        notes.push(Inference::TimeOfFile { files });
    }
    let states_none =
        |source: &&Source| source.run.sessions.iter().all(|session| session.environment.is_none());
    let folders: BTreeSet<_> = sources
        .iter()
        .filter(states_none)
        .filter_map(|source| source.environment.clone())
        .collect();
    if !folders.is_empty() {
        notes.push(Inference::EnvironmentsFromFolders { names: folders.into_iter().collect() });
    }
    let names: BTreeSet<_> =
        shared.tests.iter().map(|(name, _)| subjects.text(*name).to_owned()).collect();
    if !names.is_empty() {
        notes.push(Inference::NamesFromFiles { names: names.into_iter().collect() });
    }
    notes
}

/// Puts the drafts' rows into one table, run by run, each with its whole context.
struct Assembly {
    table: Table,
    /// The names that get the label of their file.
    by_file: HashSet<Text>,
    /// The names that got the label of their variant.
    by_variant: foldhash::HashSet<Text>,
}

impl Assembly {
    /// `is_named` says whether another table has a test of some name. Returns the indices of the rows.
    fn add(
        &mut self,
        source: &Source,
        number: usize,
        tests: &[Test],
        draft: &DraftRows,
        is_apart: bool,
        is_named: &dyn Fn(&str) -> bool,
    ) -> Range<usize> {
        let first = self.table.rows.len();
        let first_rows = tests.iter().map(|test| &draft.rows[test.test.start as usize]);
        let rows = first_rows.map(|row| (row, draft.contexts[row.context as usize].unstored.round));
        let with_variants = namesakes::with_several_variants(rows, &self.table.subjects);
        let passing_later = passing_later(tests, draft, &self.table.subjects);
        let mut contexts = HashMap::default();
        if tests.is_empty() {
            self.table.add_context(whole_context(Context::default(), source, number));
        }
        for test in tests {
            let first_detail = draft.details.partition_point(|(index, _)| *index < test.test.start);
            let mut details = draft.details[first_detail..].iter().peekable();
            // The rows of a test have one context and one name.
            let first_row = draft.rows[test.test.start as usize];
            let context =
                *contexts.entry((first_row.context, test.shared_gpu)).or_insert_with(|| {
                    let mut own = draft.contexts[first_row.context as usize].clone();
                    own.unstored.shared_gpu = test.shared_gpu;
                    self.table.add_context(whole_context(own, source, number))
                });
            let name = self.table.subjects.parts(first_row.subject).name;
            for index in test.test.clone() {
                let mut row = Row { context, ..draft.rows[index as usize] };
                let subjects = &mut self.table.subjects;
                if passing_later.contains(&test.test.start) {
                    let ending =
                        Ending { passed_later: true, ..subjects.ending(row.subject).clone() };
                    row.subject = subjects.with_ending(row.subject, &ending);
                }
                if with_variants.contains(&name) {
                    row.subject = subjects.labelled_by_variant(row.subject);
                }
                if source.kind == SourceKind::File {
                    // A history or an import has labelled the tests of the same file in the same way.
                    let known = labelled(subjects.text(name), &source.label);
                    if (is_apart && self.by_file.contains(&name))
                        || is_named(&known)
                        || subjects.has_text(&known)
                    {
                        row.subject = subjects.labelled(row.subject, &source.label);
                    }
                }
                self.table.rows.push(row);
                while let Some((_, kind)) = details.next_if(|(own, _)| *own == index) {
                    self.table.details.push(Detail { row, kind: *kind });
                }
            }
        }
        self.by_variant.extend(with_variants);
        first..self.table.rows.len()
    }
}

/// The first rows of the attempts that failed, and whose tests then passed in the same run.
fn passing_later(tests: &[Test], draft: &DraftRows, subjects: &Subjects) -> foldhash::HashSet<u32> {
    let (mut failures, mut found) =
        (HashMap::<_, Vec<u32>>::default(), foldhash::HashSet::default());
    for first in tests.iter().map(|test| test.test.start) {
        let row = &draft.rows[first as usize];
        let (parts, ending) = (subjects.parts(row.subject), subjects.ending(row.subject));
        let test =
            (parts.name, parts.rank, parts.variant, &draft.contexts[row.context as usize].machine);
        if ending.has_failed() {
            failures.entry(test).or_default().push(first);
        } else if ending.is_valid() && !failures.is_empty() {
            found.extend(failures.remove(&test).into_iter().flatten());
        }
    }
    found
}

fn whole_context(of_test: Context, source: &Source, number: usize) -> Context {
    let mut context = with_sessions(of_test, &source.run.sessions);
    // The hash tells a run without a time from another of the same name, and is the same for a copy.
    let id = &source.run.run_id;
    context.run_id =
        if source.is_dated { id.clone() } else { format!("{id}@{:016x}", source.digest) };
    context.time = source.time;
    context.incomplete = source.run.incomplete();
    context.environment = context.environment.or(source.environment.clone());
    context.batch = context.batch.or(source.batch.clone());
    context.unstored.source = number as u32;
    context
}

/// Adds a run that is in memory to a table.
pub(crate) fn add_run(
    table: &mut Table,
    samples: &mut super::sample_lists::SampleLists,
    run: &Run,
    time: i64,
) -> Result<()> {
    let catalog = Mutex::new(Catalog { samples: std::mem::take(samples), ..Catalog::default() });
    let mut draft = DraftRows::default();
    let kept = |test: &RecordedTest| {
        let mut test = Cow::Borrowed(test);
        if test.result.wants_stats() {
            test.to_mut().result.add_stats();
        }
        let rows = DescribedTest::of(run, &test, usize::MAX).add_to(
            &mut draft,
            &catalog,
            Keep::Samples,
        )?;
        Ok(Kept { test: rows, recorded_at: 0, shared_gpu: test.shared_gpu })
    };
    let tests: Vec<Test> = run.results.iter().map(kept).collect::<Result<_>>()?;
    draft.move_subjects_to(&mut table.subjects);
    *samples = std::mem::take(&mut lock(&catalog).samples);

    let given = Given { path: Default::default(), is_base: false, is_new: false };
    let sessions = Run {
        run_id: run.run_id.clone(),
        sessions: run.sessions.clone(),
        found_incomplete: run.found_incomplete,
        ..Run::default()
    };
    let source = Source { run: sessions, time, ..Source::new(SourceKind::Journal, 0, &given) };
    let mut assembly = Assembly {
        table: std::mem::take(table),
        by_file: HashSet::new(),
        by_variant: Default::default(),
    };
    assembly.add(&source, 0, &tests, &draft, false, &|_| false);
    *table = assembly.table;
    Ok(())
}
