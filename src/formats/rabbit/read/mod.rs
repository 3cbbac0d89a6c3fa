//! Reads any RABBIT file as a stream of typed rows.

mod cells;
mod csv_file;
mod literal;
mod locale;
mod table;
mod yaml_events;
mod yaml_file;
mod yaml_lines;
mod yaml_surrogates;
mod yaml_values;

use std::path::Path;
use std::sync::Arc;

use super::Format;
use crate::formats::text_input::{TextFile, UTF_16_WITHOUT_BOM};
use crate::model::{FieldError, GpuSample, Value};
use crate::support::{Findings, Place, Result, WHOLE_FILE};

pub(crate) use literal::{parse_duration, parse_literal};
pub(crate) use table::{Column, Header, Table, unit_of};

/// One CSV row, YAML entry or YAML sample. A cell that could not be read is null.
pub(crate) struct Row<'a> {
    pub(crate) header: &'a Arc<Header>,
    pub(crate) cells: &'a [Value],
    pub(crate) line: u64,
    /// In YAML, each cell's own line.
    pub(crate) lines: &'a [u64],
    pub(crate) role: Role<'a>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role<'a> {
    Alone,
    /// A sample within a YAML entry, under this UUID. The entry's own row follows its samples.
    Within(Option<&'a str>),
    /// A YAML entry with this key.
    Entry(&'a str),
}

impl Row<'_> {
    pub(crate) fn place(&self, index: usize) -> Place<'_> {
        (self.lines.get(index).copied().unwrap_or(self.line), &self.header.columns[index].name)
    }

    pub(crate) fn pairs(&self) -> impl Iterator<Item = (&str, &Value)> + Clone {
        self.header.columns.iter().map(|column| column.name.as_str()).zip(self.cells)
    }

    pub(crate) fn to_sample(&self) -> Result<GpuSample, FieldError> {
        let mut sample = GpuSample::default();
        for (column, cell) in self.header.columns.iter().zip(self.cells) {
            match column.field {
                _ if cell.is_null() => {}
                Some(field) => sample.set(field.key, cell.clone())?,
                None => drop(sample.extra.insert(column.name.clone(), cell.clone())),
            }
        }
        Ok(sample)
    }
}

/// Receives the rows of a file.
pub(crate) trait Sink {
    /// Is called before the first row, and whenever the header changes.
    fn header(&mut self, header: &Arc<Header>, line: u64, findings: &mut Findings);

    fn row(&mut self, row: &Row, findings: &mut Findings) -> Result<()>;

    /// A list of samples under a GPU's UUID begins. It may be empty.
    fn sample_list(&mut self, _uuid: Option<&str>) {}

    /// Discards the samples since the last entry, because their entry is incomplete.
    fn abandon_entry(&mut self) {}
}

/// Which table a file holds, and in which format.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct FileKind {
    pub(crate) table: Table,
    pub(crate) format: Format,
}

/// Sends a file's rows to `sink`. `None` if it is no RABBIT file, which is also a finding.
pub(crate) fn read(
    file: &TextFile,
    sink: &mut dyn Sink,
    findings: &mut Findings,
) -> Result<Option<FileKind>> {
    let named = Table::of_file_name(&file.path);
    let head = file.head()?;
    if head.trim_ascii().is_empty() {
        let expected = "a header or an entry; its writer may have failed";
        findings.error(WHOLE_FILE, "an empty file", expected);
        return Ok(named);
    }
    if let Some(encoding) = file.bom {
        findings.warn((1, ""), encoding, "plain UTF-8");
    }
    let hint = named.map(|named| named.table);
    let (table, format) = if let Some(start) = csv_file::find_header(&head, hint) {
        (Some(csv_file::read(file, &start, hint, sink, findings)?), Format::Csv)
    } else if yaml_file::looks_like_yaml(&head) {
        (yaml_file::read(file, hint, sink, findings)?, Format::Yaml)
    } else {
        findings.error((1, ""), csv_file::first_line(&head), EXPECTED_FILE);
        return Ok(None);
    };
    let kind = table.map(|table| FileKind { table, format });
    if let Some(kind) = kind.filter(|kind| named.is_some_and(|named| named != *kind)) {
        let found = format!("the content of {}", kind.file_name());
        findings.warn(WHOLE_FILE, found, "what the file's name says");
    }
    Ok(kind)
}

/// How the CSV file that begins with `head` separates its cells.
#[cfg(feature = "compare")]
pub(crate) fn dialect(head: &[u8]) -> Option<crate::formats::csv_reader::Dialect> {
    csv_file::find_header(head, None).map(|start| start.dialect)
}

/// Whether a file with some other name than RABBIT's begins as a RABBIT file does.
pub(crate) fn is_rabbit(path: &Path) -> bool {
    let head = match TextFile::open(path).and_then(|file| file.head()) {
        Ok(head) => head,
        // It may hold results, so it must be reported and not left out in silence.
        Err(error) => return error.to_string().ends_with(UTF_16_WITHOUT_BOM),
    };
    let has = |text: &str| memchr::memmem::find(&head, text.as_bytes()).is_some();
    let markers = [
        "monitor_data:",
        "test_description:",
        "gpu_clock__MHz:",
        "nvidia_driver_version:",
        "perf_case_name:",
    ];
    match csv_file::find_header(&head, None) {
        Some(start) => start.known_names >= 4,
        None => yaml_file::looks_like_yaml(&head) && markers.into_iter().any(has),
    }
}

const EXPECTED_FILE: &str = "a RABBIT file, with columns such as perf_case_name, gpu_id or hostname in its first 50 lines, or a table with the columns run_id, time, name, metric and value";
