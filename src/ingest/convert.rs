//! Writes the rows of RABBIT files to other RABBIT files, cell for cell.

use std::cell::RefCell;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexSet;

use super::fingerprint::{Fingerprint, sample_identity};
use super::gather::{Gathered, Record};
use super::samples::SampleList;
use super::spool::Spooled;
use crate::formats::rabbit::copy::Entry;
use crate::formats::rabbit::read::{FileKind, Header, Role, Row, Sink, Table, parse_literal};
use crate::formats::rabbit::{Format, SampleScope, Samples, cell_text, copy, read, split_number};
use crate::formats::text_input::TextFile;
use crate::model::{GpuSample, Kind, Value, VisitSample};
use crate::run_dir::Multiset;
use crate::support::{Error, Findings, IoContext, Result};

/// What [`convert`] did.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Conversion {
    /// Each file that was written, with the number of rows or entries that it gained.
    pub written: Vec<(PathBuf, u64)>,
    /// What the new files could not carry, and damage that was worked around.
    pub warnings: Vec<String>,
    /// Rows and cells that could not be read, and are missing in the new files.
    pub errors: Vec<String>,
}

/// Adds the rows of a RABBIT file, or of a directory's, to the files in `target`.
///
/// Rows that `target` has already are not added again. Those that the source's journals hold are
/// left to [`RunDirectory::merge`](crate::RunDirectory::merge).
pub fn convert(
    source: impl AsRef<Path>,
    target: impl AsRef<Path>,
    formats: &[Format],
) -> Result<Conversion> {
    run(source.as_ref(), target.as_ref(), formats, false)
}

/// Writes the other format beside the source, and leaves alone every file that exists.
#[cfg(feature = "cli")]
pub(crate) fn convert_in_place(source: &Path, formats: &[Format]) -> Result<Conversion> {
    let dir = if source.is_dir() { source } else { source.parent().unwrap_or(source) };
    run(source, if dir.as_os_str().is_empty() { Path::new(".") } else { dir }, formats, true)
}

fn run(source: &Path, dir: &Path, formats: &[Format], in_place: bool) -> Result<Conversion> {
    let mut rows = Gathered::of(source)?;
    fs::create_dir_all(dir).cannot("create", dir)?;
    let problems = std::mem::take(&mut rows.problems);
    let (warnings, errors) = (problems.warnings, problems.errors);
    let report = Conversion { written: Vec::new(), warnings, errors };
    let spool = RefCell::new(std::mem::take(&mut rows.store.spool));
    let mut converter =
        Converter { rows: &rows, list: &|id| spool.borrow_mut().list(id), dir, in_place, report };
    for &format in formats {
        converter.tests(FileKind { table: Table::Results, format }, &rows.results)?;
        converter.tests(FileKind { table: Table::Metrics, format }, &rows.metrics)?;
        converter.samples(format)?;
        converter.sessions(format)?;
    }
    Ok(converter.report)
}

type ByUuid = Vec<(Option<String>, Spooled)>;

struct Converter<'a> {
    rows: &'a Gathered,
    list: &'a dyn Fn(u64) -> Result<Spooled>,
    dir: &'a Path,
    in_place: bool,
    report: Conversion,
}

impl Converter<'_> {
    fn was_read(&self, file: FileKind) -> bool {
        let mut read = self.rows.read.iter();
        read.any(|read| read.table.family() == file.table && read.format == file.format)
    }

    /// Returns the path to write and the rows that it has already, or `None` to skip the file.
    fn target(&mut self, file: FileKind) -> Result<Option<(PathBuf, Multiset)>> {
        let (path, mut present) = (self.dir.join(file.file_name()), Multiset::default());
        if self.in_place && self.was_read(file) {
            return Ok(None);
        } else if self.in_place && path.exists() {
            let reason = "it exists already, and is left as it is; -o DIR adds to a directory's files, and -o FILE writes one";
            self.report.errors.push(Error::unusable(&path, reason).to_string());
            return Ok(None);
        } else if path.exists() {
            read::read(&TextFile::found(&path)?, &mut present, &mut Findings::new(&path))?;
        }
        Ok(Some((path, present)))
    }

    fn warn_of_loss(&mut self, file: FileKind, what: &str) {
        self.report.warnings.push(format!("{} cannot carry {what}", file.file_name()));
    }

    fn tests(&mut self, file: FileKind, records: &[Record]) -> Result<()> {
        if records.is_empty() {
            return Ok(());
        }
        let Some((path, mut present)) = self.target(file)? else { return Ok(()) };
        let is_new = |index: &usize| !present.take(records[*index].fingerprint.identity);
        let new = Vec::from_iter((0..records.len()).filter(is_new));
        if new.is_empty() {
            return Ok(());
        } else if file.format == Format::Csv {
            self.write_csv(file, &path, new.iter().map(|index| &records[*index]))?;
        } else {
            let lists = self.lists(file.table, records)?;
            let entry = |index: &usize| {
                let record = &records[*index];
                let own = record.key.as_deref().map(|key| split_number(key).0);
                let test_name = record.text("test_name").filter(|_| file.table == Table::Metrics);
                let key = own.or(test_name).unwrap_or(record.name()).to_owned();
                let gpus = lists[*index].iter().map(|(uuid, list)| (uuid.as_deref(), list as _));
                Entry { key, row: named_row(record), gpus: gpus.collect() }
            };
            copy::yaml_entries(&path, file.table, &self.rows.store.columns, new.iter().map(entry))?;
            if self.rows.tests.iter().any(|test| test.samples.is_some()) {
                let caveat =
                    "samples were matched to tests by their time, and CSV names no GPU's UUID";
                self.report.warnings.push(format!("{}: {caveat}", file.file_name()));
            }
        }
        self.report.written.push((path, new.len() as u64));
        Ok(())
    }

    /// The samples that go under each record. Those matched by time go under a test's first.
    fn lists(&self, table: Table, records: &[Record]) -> Result<Vec<ByUuid>> {
        let spooled = |list: &SampleList| Ok((list.uuid.clone(), (self.list)(list.id)?));
        let spooled = |lists: &[SampleList]| lists.iter().map(spooled).collect::<Result<ByUuid>>();
        let mut lists: Vec<_> =
            records.iter().map(|record| spooled(&record.samples)).collect::<Result<_>>()?;
        for test in self.rows.tests.iter().filter(|test| test.samples.is_some()) {
            let first_metric = test.metrics.first().copied();
            if let Some(first) = if table == Table::Results { test.result } else { first_metric } {
                lists[first] = spooled(test.samples.as_slice())?;
            }
        }
        Ok(lists)
    }

    /// Appends the records, and warns about what CSV cannot carry of those that came from YAML.
    fn write_csv<'r>(
        &mut self,
        file: FileKind,
        path: &Path,
        records: impl Iterator<Item = &'r Record> + Clone,
    ) -> Result<()> {
        let columns = records.clone().flat_map(named_row).map(|(name, _)| name).collect();
        copy::csv_rows(path, columns, records.clone().map(named_row))?;
        let was_read = self.was_read(file);
        let mut from_yaml = records.filter(|record| record.key.is_some() || !was_read);
        let retyped = from_yaml.clone().flat_map(Record::filled).filter(|(column, value)| {
            let is_free = column.field.is_none_or(|field| {
                matches!(field.kind, Kind::Any) && !field.key.ends_with("_version")
            });
            value.as_str() == Some("") || (is_free && is_retyped(value))
        });
        let retyped: IndexSet<&str> = retyped.map(|(column, _)| &*column.name).collect();
        let is_own_key = |record: &Record, key: &str| {
            ![Some(record.name()), record.text("test_name")].contains(&Some(split_number(key).0))
        };
        if from_yaml.clone().any(|record| !record.samples.is_empty()) {
            self.warn_of_loss(file, "which test and which GPU UUID a sample belongs to");
        }
        if from_yaml.any(|record| record.key.as_ref().is_some_and(|key| is_own_key(record, key))) {
            self.warn_of_loss(file, "YAML keys that differ from their test's name");
        }
        if !retyped.is_empty() {
            let names = Vec::from_iter(retyped).join(", ");
            self.warn_of_loss(file, &format!("the types of some cells of {names}: empty text reads back as null, and `'1'` as 1"));
        }
        Ok(())
    }

    fn samples(&mut self, format: Format) -> Result<()> {
        let Gathered { flat, tests, store, .. } = self.rows;
        let embedded = tests.iter().filter_map(|test| test.embedded_samples(self.rows));
        let ids: Vec<u64> = match (flat.all, format) {
            (Some(all), Format::Csv) => vec![all],
            (None, Format::Csv) => embedded.flatten().map(|list| list.id).collect(),
            (all, _) => all.filter(|_| flat.left_over > 0).into_iter().collect(),
        };
        let file = FileKind { table: Table::Samples, format };
        if ids.is_empty() {
            return Ok(());
        }
        let Some((path, present)) = self.target(file)? else { return Ok(()) };
        let lists = ids.into_iter().map(self.list).collect::<Result<_>>()?;
        let new = NewSamples { lists, present: present.into(), count: 0.into() };
        copy::samples(&path, format, &store.columns, &new)?;
        if format == Format::Yaml && !tests.is_empty() && new.count.get() > 0 {
            let (count, name) = (flat.left_over, file.file_name());
            let cause = "repeat others or fall within no one test";
            self.report
                .warnings
                .push(format!("{count} samples {cause}, so {name} lists all samples"));
        }
        self.report.written.extend((new.count.get() > 0).then(|| (path, new.count.get())));
        Ok(())
    }

    fn sessions(&mut self, format: Format) -> Result<()> {
        let (file, sessions) = (FileKind { table: Table::Sessions, format }, &self.rows.sessions);
        let Some(last) = sessions.last() else { return Ok(()) };
        let Some((path, mut present)) = self.target(file)? else { return Ok(()) };
        let new =
            Vec::from_iter(sessions.iter().filter(|row| !present.take(row.fingerprint.identity)));
        if new.last().is_none_or(|newest| format == Format::Yaml && !std::ptr::eq(*newest, last)) {
            return Ok(());
        } else if format == Format::Csv && !(self.dir.join("journal").is_dir() && path.exists()) {
            self.write_csv(file, &path, new.iter().copied())?;
            self.report.written.push((path, new.len() as u64));
            return Ok(());
        }
        if path.exists() || sessions.len() > 1 {
            self.warn_of_loss(file, "more than one session");
        }
        if !path.exists() {
            copy::yaml_fields(&path, &named_row(last))?;
            self.report.written.push((path, 1));
        }
        Ok(())
    }
}

/// Whether a CSV cell of this value would be read as another type.
fn is_retyped(value: &Value) -> bool {
    match value {
        Value::Text(text) => {
            text.len() < 64 && parse_literal(text).is_ok_and(|other| cell_text(&other) == *text)
        }
        Value::Timestamp(_) | Value::Duration(_) => true,
        _ => false,
    }
}

/// The record's cells, without the nameless, empty columns that spreadsheets leave.
fn named_row(record: &Record) -> Vec<(&str, Value)> {
    let mut row = record.row();
    row.retain(|(name, value)| !value.is_null() || !split_number(name).0.trim().is_empty());
    row
}

/// Collects the identities of a file's rows.
impl Sink for Multiset {
    fn header(&mut self, _: &Arc<Header>, _: u64, _: &mut Findings) {}

    fn row(&mut self, row: &Row, _: &mut Findings) -> Result<()> {
        match (row.role, row.header.table) {
            (Role::Within(_), _) => {}
            (_, Table::Samples) => self.add(sample_identity(&row.to_sample()?)),
            _ => self.add(Fingerprint::of_row(row).identity),
        }
        Ok(())
    }
}

/// The samples that a file lacks. They can be visited once.
struct NewSamples {
    lists: Vec<Spooled>,
    present: RefCell<Multiset>,
    count: std::cell::Cell<u64>,
}

impl Samples for NewSamples {
    fn each(&self, scope: SampleScope, visit: VisitSample) -> Result<()> {
        let mut present = self.present.borrow_mut();
        let mut visit_if_new = |sample: &GpuSample| {
            if present.take(sample_identity(sample)) {
                return Ok(());
            }
            self.count.update(|count| count + 1);
            visit(sample)
        };
        self.lists.iter().try_for_each(|list| list.each(scope, &mut visit_if_new))
    }
}
