//! Collects the rows of a file or a directory that no journal holds, each once.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexSet;

use super::find;
use super::fingerprint::{Fingerprint, pair, pair_twins};
use super::samples::{Flat, SampleList, SampleStore};
use super::tests_of_rows::{Test, group};
use crate::formats::rabbit::read::{FileKind, Header, Role, Row, Sink, Table};
use crate::formats::rabbit::{Format, Pairing, YamlRecords, read, time_as_text};
use crate::formats::text_input::TextFile;
use crate::model::{Timestamp, Value};
use crate::run_dir::{Journals, Multiset, RunDirectory};
use crate::support::{Error, Findings, IoContext, Result, ResultLimit, Severity};

/// A row of results, of metrics or of a session.
pub(super) struct Record {
    pub(super) header: Arc<Header>,
    /// The cells that are not null, each with its column.
    cells: Vec<(usize, Value)>,
    pub(super) fingerprint: Fingerprint,
    /// A YAML entry's key and samples.
    pub(super) key: Option<String>,
    pub(super) samples: Vec<SampleList>,
}

impl Record {
    pub(super) fn filled(&self) -> impl Iterator<Item = (&read::Column, &Value)> {
        self.cells.iter().map(|(index, value)| (&self.header.columns[*index], value))
    }

    pub(super) fn get(&self, name: &str) -> Option<&Value> {
        self.filled().find(|(column, _)| column.name == name).map(|(_, value)| value)
    }

    pub(super) fn text(&self, name: &str) -> Option<&str> {
        self.get(name)?.as_str().filter(|text| !text.is_empty())
    }

    pub(super) fn time(&self, name: &str) -> Option<Timestamp> {
        if let Value::Timestamp(time) = self.get(name)? { Some(*time) } else { None }
    }

    /// Every column's value, as the writers spell it.
    pub(super) fn row(&self) -> Vec<(&str, Value)> {
        let mut row: Vec<_> =
            self.header.columns.iter().map(|column| (&*column.name, Value::Null)).collect();
        for (index, value) in &self.cells {
            let is_whole =
                matches!(value, Value::Timestamp(time) if time.unix_micros() % 1_000_000 == 0);
            let is_field = self.header.columns[*index].field.is_some();
            row[*index].1 =
                if is_whole && is_field { time_as_text(value.clone()) } else { value.clone() };
        }
        row
    }
}

#[derive(Default)]
pub(super) struct Problems {
    pub(super) warnings: Vec<String>,
    pub(super) errors: Vec<String>,
}

#[derive(Default)]
pub(super) struct Gathered {
    pub(super) results: Vec<Record>,
    pub(super) metrics: Vec<Record>,
    pub(super) sessions: Vec<Record>,
    pub(super) tests: Vec<Test>,
    pub(super) store: SampleStore,
    pub(super) flat: Flat,
    /// The samples of CSV files of samples, and those of YAML files, which would repeat them.
    flat_lists: [Option<u64>; 2],
    /// What the files that were read turned out to be.
    pub(super) read: Vec<FileKind>,
    pub(super) problems: Problems,
    /// Whether a file of results that no journal stands behind ends in the middle of a row.
    pub(super) is_cut_off: bool,
}

impl Gathered {
    pub(super) fn of(path: &Path) -> Result<Self> {
        let mut gathered = Self::default();
        let dir = RunDirectory::open(path).ok();
        let (journals, snapshot) = dir.as_ref().map(Journals::ahead_of_files).transpose()?.unzip();
        let snapshot = snapshot.unwrap_or_default();
        let mut files = files_of(path, journals.is_some(), &mut gathered.problems.warnings)?;
        files.retain(|(path, _)| snapshot.has(path));
        // CSV gives the order of the rows, and samples need the tests' times.
        files.sort_by_key(|(path, named)| {
            (
                named.is_some_and(|named| named.table == Table::Samples),
                find::format_of(path) == Some(Format::Yaml),
            )
        });
        let stems = Vec::from_iter(files.iter().map(|(path, _)| find::stem(path)));
        for (path, named) in files {
            if named.is_some_and(|named| named.table == Table::Samples)
                && journals.is_some()
                && gathered.results.is_empty()
                && gathered.metrics.is_empty()
            {
                continue;
            }
            let own = journals
                .as_ref()
                .zip(named)
                .map(|(journals, named)| own_rows(journals, named))
                .transpose()?;
            let has_twin = named.is_some()
                || stems.iter().filter(|stem| **stem == find::stem(&path)).count() > 1;
            let file = snapshot.open(&path);
            match file.and_then(|file| gathered.take_file(&file, own, has_twin)) {
                Ok(()) => {}
                // One file that cannot be read does not hide a directory's others.
                Err(error)
                    if journals.is_some() || named.is_some() && !gathered.read.is_empty() =>
                {
                    gathered.problems.errors.push(error.to_string())
                }
                Err(error) => return Err(error),
            }
        }
        gathered.is_cut_off &= journals.is_none();
        if gathered.read.is_empty() && journals.is_none() {
            return Err(match (&gathered.problems.errors[..], &gathered.problems.warnings[..]) {
                ([], []) => Error::unusable(path, "it holds no result; its writer may have failed"),
                ([], [.., cause]) => Error::unusable(path, format!("it holds no result ({cause})")),
                (errors, _) => Error::Usage(errors.join("; ")),
            });
        }
        gathered.tests = group(&gathered.results, &gathered.metrics);
        if let Some(list) = gathered.flat_lists[0].or(gathered.flat_lists[1]) {
            gathered.assign_flat_samples(list, journals.as_ref())?;
        }
        Ok(gathered)
    }

    /// Adds a file's rows, less `own`. With `has_twin`, a CSV file may hold the same rows.
    fn take_file(
        &mut self,
        file: &TextFile,
        own: Option<Vec<Fingerprint>>,
        has_twin: bool,
    ) -> Result<()> {
        let is_of_samples =
            Table::of_file_name(&file.path).is_some_and(|it| it.table == Table::Samples);
        let has_own = own.as_ref().is_some_and(|own| is_of_samples || !own.is_empty());
        let own = own.unwrap_or_default();
        let path = &file.path;
        let is_yaml = find::format_of(path) == Some(Format::Yaml);
        if !own.is_empty()
            && Table::of_file_name(path)
                .is_some_and(|named| named.format == Format::Yaml && named.view().is_some())
            && has_only_own_entries(file, &own)?
        {
            return Ok(());
        }
        let mut tally = Multiset::default();
        own.iter().for_each(|row| tally.add(row.identity));
        let mut sink = Collector {
            store: &mut self.store,
            path,
            limit: file.result_limit()?,
            own: tally,
            records: Vec::new(),
            open: Vec::new(),
            flat: self.flat_lists[usize::from(is_yaml)],
        };
        let mut findings = Findings::new(path);
        let identity = read::read(file, &mut sink, &mut findings)?;
        let Collector { own: mut unseen, mut records, flat, .. } = sink;
        for finding in findings.into_sorted() {
            self.is_cut_off |=
                finding.warns_on_load && finding.severity == Severity::Error && !is_of_samples;
            // Whatever of a journal's rows is damaged in a view is loaded from the journal.
            if finding.warns_on_load || (finding.severity == Severity::Error && has_own) {
                self.problems.warnings.push(finding.without_severity());
            } else if finding.severity == Severity::Error {
                self.problems.errors.push(finding.without_severity());
            }
        }
        let edited: Vec<&Fingerprint> =
            own.iter().filter(|row| unseen.take(row.identity)).collect();
        let own = HashSet::<usize>::from_iter(
            pair(&edited, &fingerprints(&records)).into_iter().flatten(),
        );
        let mut indices = 0..;
        records.retain(|_| indices.next().is_some_and(|index| !own.contains(&index)));
        self.read.extend(identity);
        for table in [Table::Results, Table::Metrics, Table::Sessions] {
            let of_table =
                records.extract_if(.., |record| record.header.table.family() == table).collect();
            self.join(table, of_table, path, is_yaml && has_twin);
        }
        self.flat_lists[usize::from(is_yaml)] = flat;
        Ok(())
    }

    /// Adds the rows that the other format's file lacks. Of a row in both, YAML has the types.
    fn join(&mut self, table: Table, new: Vec<Record>, path: &Path, may_repeat: bool) {
        let known = match table {
            Table::Results => &mut self.results,
            Table::Sessions => &mut self.sessions,
            _ => &mut self.metrics,
        };
        let partners =
            pair_twins(&fingerprints(&new), &fingerprints(if may_repeat { known } else { &[] }));
        let mut differing = Vec::new();
        for (record, partner) in new.into_iter().zip(partners) {
            let Some(old) = partner.map(|index| &mut known[index]) else {
                known.push(record);
                continue;
            };
            let differs = old.fingerprint.difference(&record.fingerprint).is_some();
            differing.extend(differs.then_some(record.fingerprint.line));
            if differs || old.header.columns.len() > record.header.columns.len() {
                (old.key, old.samples) = (record.key, record.samples);
            } else {
                *old = record;
            }
        }
        self.problems.warnings.extend(differing.first().map(|line| {
            format!("{}:{line}: differs from the CSV file ({} in all), whose values were taken; `perfscribe validate` tells how", path.display(), differing.len())
        }));
    }
}

fn fingerprints(records: &[Record]) -> Vec<&Fingerprint> {
    records.iter().map(|record| &record.fingerprint).collect()
}

fn files_of(
    path: &Path,
    has_journal: bool,
    warnings: &mut Vec<String>,
) -> Result<Vec<(PathBuf, Option<FileKind>)>> {
    if !std::fs::metadata(path).cannot("read", path)?.is_dir() {
        return Ok(vec![(path.to_owned(), None)]);
    }
    let mut files: Vec<_> =
        find::by_name(path)?.into_iter().map(|(path, named)| (path, Some(named))).collect();
    let others = if has_journal { Vec::new() } else { find::by_content(path)? };
    if files.is_empty() {
        files.extend(others.into_iter().map(|path| (path, None)));
    } else {
        warnings.extend(others.iter().map(|other| {
            format!(
                "{} is left out, since its name is none of a run's files; name it to read it",
                other.display()
            )
        }));
    }
    files.retain(|(path, _)| {
        path.extension().is_none_or(|extension| extension != "gz")
            || !path.with_extension("").exists()
    });
    if files.is_empty() && !has_journal {
        return Err(Error::unusable(
            path,
            "it has no journal/ folder and no RABBIT file; name a run directory or a file",
        ));
    }
    Ok(files)
}

/// The rows that the journals put into a file.
pub(crate) fn own_rows(journals: &Journals, file: FileKind) -> Result<Vec<Fingerprint>> {
    let fingerprint = |row: Vec<(&str, Value)>| {
        Fingerprint::of_pairs(row.iter().map(|(name, value)| (*name, value)))
    };
    let mut rows = Vec::new();
    match file.view() {
        _ if file.table == Table::Samples => {}
        Some(view) => journals.each_in(view, |test| {
            rows.extend(test.rows(view).into_iter().map(fingerprint));
            Ok(())
        })?,
        None => journals
            .each_session(|layout, session| rows.push(fingerprint(layout.session_row(session))))?,
    }
    Ok(rows)
}

/// Much quicker than parsing the entries and their samples.
fn has_only_own_entries(file: &TextFile, own: &[Fingerprint]) -> Result<bool> {
    let mut entries = YamlRecords::new(file.reader()).cannot("read", &file.path)?;
    let (mut pairing, mut count) = (Pairing::default(), 0);
    while entries.next_record().cannot("read", &file.path)?.is_some() {
        pairing.push(&entries.subject);
        count += 1;
    }
    let is_metric = Table::of_file_name(&file.path).is_some_and(|it| it.table == Table::Metrics);
    let own = Vec::from_iter(own.iter().map(|row| row.entry_subject(is_metric)));
    Ok(pairing.claim_all(&own).iter().flatten().count() == count)
}

struct Collector<'a> {
    store: &'a mut SampleStore,
    path: &'a Path,
    limit: ResultLimit,
    own: Multiset,
    records: Vec<Record>,
    /// The samples of the entry that is being read.
    open: Vec<SampleList>,
    flat: Option<u64>,
}

impl Sink for Collector<'_> {
    fn header(&mut self, header: &Arc<Header>, _: u64, _: &mut Findings) {
        if header.table == Table::Samples {
            let names: IndexSet<String> =
                header.columns.iter().map(|column| column.name.clone()).collect();
            self.store.columns.extend(names.into_iter().filter(|name| !name.trim().is_empty()));
        }
    }

    fn row(&mut self, row: &Row, _: &mut Findings) -> Result<()> {
        if let Role::Within(uuid) = row.role {
            if self.open.last().is_none_or(|list| list.uuid.as_deref() != uuid) {
                self.sample_list(uuid);
            }
            let list = self.open.len() - 1;
            return self.store.add(&mut self.open[list], row.to_sample()?);
        } else if row.header.table == Table::Samples {
            let list = *self.flat.get_or_insert_with(|| self.store.spool.new_list());
            return self.store.spool.add(&[list], row.to_sample()?);
        }
        let (fingerprint, samples) = (Fingerprint::of_row(row), std::mem::take(&mut self.open));
        if !self.own.take(fingerprint.identity) {
            self.limit.check(self.records.len() + 1, self.path)?;
            let cells =
                row.cells.iter().cloned().enumerate().filter(|(_, cell)| !cell.is_null()).collect();
            let key = if let Role::Entry(key) = row.role { Some(key.to_owned()) } else { None };
            self.records.push(Record {
                header: Arc::clone(row.header),
                cells,
                fingerprint,
                key,
                samples,
            });
        }
        Ok(())
    }

    fn sample_list(&mut self, uuid: Option<&str>) {
        self.open.push(self.store.new_list(uuid));
    }

    fn abandon_entry(&mut self) {
        self.open.clear();
    }
}
