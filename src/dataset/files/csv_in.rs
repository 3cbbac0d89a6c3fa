//! Reads the table from CSV, as perfscribe writes it and as spreadsheets save it.

use std::io::{BufRead, BufReader};
use std::ops::ControlFlow;

use super::columns::{COLUMNS, Cell, Kind, REQUIRED, VALUE, positions};
use super::{Builder, Partition};
use crate::dataset::{ROW_BYTES, Table};
use crate::formats::csv_reader::{CsvReader, Dialect, Ending};
use crate::formats::rabbit::spreadsheet::unguard;
use crate::formats::text_input::{Readings, TextFile, date_readings, number_readings};
use crate::support::{Error, Finding, Findings, IoContext, Progress, Result};

/// How far down the header is looked for, below a title or Excel's `sep=` line.
const ROWS_SEARCHED: u64 = 10;
/// What R, spreadsheets, databases and Python write in an empty cell.
const NO_VALUE: [&str; 5] = ["NA", "N/A", "#N/A", "null", "None"];

/// The dialect and the header's line, if a file that begins so has a table's columns.
pub(crate) fn recognise(head: &[u8]) -> Option<(Dialect, u64)> {
    b",;\t|".iter().find_map(|separator| {
        let mut rows = CsvReader::new(head, Dialect { separator: *separator, spaced: false });
        while rows.next_row().unwrap_or(false) && rows.line() <= ROWS_SEARCHED {
            let has = |name: &str| {
                rows.cells().any(|cell| cell.trim_ascii().eq_ignore_ascii_case(name.as_bytes()))
            };
            if has("perf_case_name") {
                break;
            } else if REQUIRED.iter().filter(|name| has(name)).count() >= 2 {
                let spaced = rows.cells().skip(1).all(|cell| cell.starts_with(b" "));
                return Some((Dialect { separator: *separator, spaced }, rows.line()));
            }
        }
        None
    })
}

struct Source<'a> {
    file: &'a TextFile,
    dialect: Dialect,
    header_line: u64,
}

type Rows<'a> = CsvReader<Box<dyn BufRead + 'a>>;

impl Source<'_> {
    fn error(&self, line: u64, cause: &str) -> Error {
        Error::unusable(&self.file.path, format!("row {line}: {cause}"))
    }

    /// Visits the header, and then each row that is not empty.
    fn each_row(
        &self,
        progress: &Progress,
        mut visit: impl FnMut(&Rows) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let reader =
            BufReader::new(self.file.reader_with_progress(|bytes| progress.advance(bytes)));
        let mut rows: Rows = CsvReader::new(Box::new(reader), self.dialect);
        while rows.next_row().cannot("read", &self.file.path)? {
            if matches!(rows.ending(), Ending::InQuotes | Ending::TooLong) {
                return Err(self.error(rows.line(), "it does not end; close its quote"));
            }
            let is_empty = rows.cells().all(|cell| cell.trim_ascii().is_empty());
            if rows.line() >= self.header_line && !is_empty && visit(&rows)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    /// Which of two conventions a column follows, if some cell of it has only one reading.
    fn convention(&self, position: usize, kind: Kind) -> Result<Option<usize>> {
        let mut found = None;
        self.each_row(&Progress::default(), |row| {
            let text = String::from_utf8_lossy(row.cells().nth(position).unwrap_or_default());
            let both = readings(&text, kind);
            found = both.iter().position(Option::is_some).filter(|_| both.contains(&None));
            Ok(if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        Ok(found)
    }
}

/// With the day first and the month first, or with a decimal point and a decimal comma.
fn readings(text: &str, kind: Kind) -> Readings<Cell<'static>> {
    match kind {
        Kind::Time => date_readings(text).map(|time| Some(Cell::Time(time?.unix_micros()))),
        _ => number_readings(text).map(|number| number?.as_f64().map(Cell::Number)),
    }
}

/// A column of times or numbers.
#[derive(Default)]
struct Typed {
    /// Sought when a cell first has two readings.
    convention: Option<Option<usize>>,
    last: Option<(Vec<u8>, Cell<'static>)>,
}

impl Typed {
    fn cell<'a>(
        &mut self,
        bytes: &'a [u8],
        column: usize,
        position: usize,
        source: &Source,
        line: u64,
    ) -> Result<Cell<'a>> {
        let ((name, kind), text) =
            (COLUMNS[column], str::from_utf8(bytes).unwrap_or_default().trim());
        if let Some((_, cell)) = self.last.as_ref().filter(|(last, _)| last == bytes) {
            return Ok(*cell);
        } else if NO_VALUE.iter().any(|word| word.eq_ignore_ascii_case(text))
            || bytes.trim_ascii().is_empty()
        {
            return Ok(Cell::Null);
        } else if let Some(number) =
            text.parse().ok().filter(|_| kind != Kind::Time && source.dialect.separator == b',')
        {
            return Ok(Cell::Number(number));
        }
        let cell = match readings(text, kind) {
            [Some(first), Some(second)] if first != second => {
                let convention = match self.convention {
                    Some(known) => known,
                    None => *self.convention.insert(source.convention(position, kind)?),
                };
                let usual = (kind != Kind::Time && !text.contains(',')).then_some(0);
                let advice = if kind == Kind::Time {
                    "as 2026-03-01T09:00:00Z"
                } else {
                    "with a decimal point, and without thousands marks"
                };
                let open = || {
                    source.error(
                        line,
                        &format!("its {name} {text:?} has two readings; write it {advice}"),
                    )
                };
                [first, second][convention.or(usual).ok_or_else(open)?]
            }
            [Some(cell), _] | [_, Some(cell)] => cell,
            [None, None] => return Ok(Cell::Text(bytes)),
        };
        self.last = Some((bytes.to_vec(), cell));
        Ok(cell)
    }
}

/// A row that cannot be read refuses the whole file, since a history must not lack it in silence.
pub(crate) fn read(
    file: &TextFile,
    progress: &Progress,
    warnings: &mut Vec<String>,
) -> Result<Table> {
    let unknown = || Error::unusable(&file.path, "it has no table's header");
    let (dialect, header_line) = recognise(&file.head()?).ok_or_else(unknown)?;
    let (source, mut builder) = (Source { file, dialect, header_line }, Builder::default());
    let (mut typed, mut findings) = (COLUMNS.map(|_| Typed::default()), Findings::new(&file.path));
    let partition = Partition::of(&file.path);
    let allowance = file.allowance()?;
    // For each of the file's columns, which of ours it is.
    let (mut columns, mut header) = (Vec::new(), Vec::new());
    let mut numbered = [0; VALUE];
    source.each_row(progress, |row| {
        let line = row.line();
        if columns.is_empty() {
            let names =
                Vec::from_iter(row.cells().map(|name| String::from_utf8_lossy(name).into_owned()));
            let positions = positions(&names, |name| partition.has(name))
                .map_err(|cause| source.error(line, &cause))?;
            columns = Vec::from_iter(
                (0..names.len()).map(|at| positions.iter().position(|own| *own == Some(at))),
            );
            header = row.text().to_vec();
        }
        // Files that were joined with `cat` repeat their header.
        if row.text() == header {
            return Ok(ControlFlow::Continue(()));
        } else if row.cells().skip(columns.len()).any(|cell| !cell.trim_ascii().is_empty()) {
            return Err(source.error(
                line,
                "it has more cells than the header; quote those that hold the separator",
            ));
        } else if row.cells().len() < columns.len() && row.ending() == Ending::EndOfFile {
            return Err(source.error(line, "it is cut off; complete or remove it"));
        } else if str::from_utf8(row.text()).is_err() {
            findings.not_utf8(line);
        }
        let mut cells = partition.cells();
        for (position, (bytes, column)) in row.cells().zip(&columns).enumerate() {
            let Some(column) = *column else { continue };
            cells[column] = match COLUMNS[column].1 {
                Kind::Text => Cell::Text(unguard(bytes).trim_ascii()),
                _ => typed[column].cell(bytes, column, position, &source, line)?,
            };
        }
        allowance.spend(ROW_BYTES).map_err(|cause| source.error(line, cause))?;
        builder
            .add_cells(&cells, &mut numbered, &allowance)
            .map_err(|cause| source.error(line, &cause))
            .map(ControlFlow::Continue)
    })?;
    warnings.extend(findings.into_sorted().iter().map(Finding::without_severity));
    Ok(builder.table)
}
