//! Writes CSV rows under a given header, with the bytes of Python's `csv` module.

use std::path::Path;

use indexmap::IndexSet;

use super::layout::Row;
use super::{Output, python, spreadsheet};
use crate::model::Value;
use crate::support::{Error, Result, some_of};

/// A file's columns and line end, which every row added to it must follow.
#[derive(Debug, Clone)]
pub(crate) struct CsvHeader {
    pub(crate) columns: Vec<String>,
    pub(crate) line_end: &'static [u8],
}

/// Maps the cells of one kind of row to the columns of one file.
pub(crate) struct ColumnMap<'a> {
    /// For each of the file's columns, the cell that fills it.
    cells: Vec<Option<usize>>,
    /// The index and name of each cell that the file has no column for.
    unmapped: Vec<(usize, &'a str)>,
    line_end: &'static [u8],
    guard: bool,
}

/// The rows that a file had no columns for.
#[derive(Debug, Default)]
pub(crate) struct Refusal {
    pub(crate) columns: IndexSet<String>,
    pub(crate) rows: u64,
}

impl CsvHeader {
    pub(crate) fn new<C: Into<String>>(columns: impl IntoIterator<Item = C>) -> Self {
        Self { columns: columns.into_iter().map(Into::into).collect(), line_end: b"\r\n" }
    }

    pub(crate) fn line(&self, guard: bool) -> Vec<u8> {
        let names: Vec<Value> = self.columns.iter().map(|name| name.as_str().into()).collect();
        let mut line = Vec::new();
        let columns = self.map_columns(self.columns.iter().map(String::as_str), guard);
        columns.write(&names, &mut line);
        line
    }

    /// Adds the rows that the header has columns for, and counts the others in `refusal`.
    pub(super) fn add_rows<'a>(
        &self,
        rows: impl IntoIterator<Item = Row<'a>>,
        guard: bool,
        out: &mut Output,
        refusal: &mut Refusal,
    ) -> Result<()> {
        rows.into_iter().try_for_each(|row| {
            if !row.is_empty() && row.iter().map(|(name, _)| name).eq(&self.columns) {
                let cells = row.iter().map(|(_, cell)| Some(cell));
                write_row(cells, self.line_end, guard, out.bytes());
                return out.end_record();
            }
            let (names, cells): (Vec<_>, Vec<_>) = row.into_iter().unzip();
            self.map_columns(names.into_iter(), guard).add(&cells, out, refusal)
        })
    }

    pub(crate) fn map_columns<'a>(
        &self,
        names: impl Iterator<Item = &'a str>,
        guard: bool,
    ) -> ColumnMap<'a> {
        let names: Vec<&str> = names.collect();
        let (cells, unmapped) = if names.iter().eq(&self.columns) {
            ((0..names.len()).map(Some).collect(), Vec::new())
        } else {
            let names: IndexSet<&str> = names.into_iter().collect();
            let columns: IndexSet<&str> = self.columns.iter().map(String::as_str).collect();
            (
                self.columns.iter().map(|column| names.get_index_of(column.as_str())).collect(),
                names.into_iter().enumerate().filter(|(_, name)| !columns.contains(name)).collect(),
            )
        };
        ColumnMap { cells, unmapped, line_end: self.line_end, guard }
    }
}

impl ColumnMap<'_> {
    /// The names of the cells that hold something and have no column.
    fn lost(&self, row: &[Value]) -> impl Iterator<Item = &str> {
        let is_unrelated = self.unmapped.len() == row.len();
        let lost = self
            .unmapped
            .iter()
            .filter(move |(cell, _)| is_unrelated || !row.get(*cell).is_none_or(is_blank));
        lost.map(|(_, name)| *name)
    }

    pub(crate) fn takes(&self, row: &[Value]) -> bool {
        self.lost(row).next().is_none()
    }

    /// Adds a row, unless a cell that holds something has no column.
    pub(crate) fn add(&self, row: &[Value], out: &mut Output, refusal: &mut Refusal) -> Result<()> {
        if self.takes(row) {
            self.write(row, out.bytes());
        } else {
            refusal.columns.extend(self.lost(row).map(str::to_owned));
            refusal.rows += 1;
        }
        out.end_record()
    }

    /// The cell of a row that goes in the file's first column.
    pub(crate) fn first<'r>(&self, row: &'r [Value]) -> Option<&'r Value> {
        row.get((*self.cells.first()?)?)
    }

    pub(crate) fn write(&self, row: &[Value], out: &mut Vec<u8>) {
        let cells = self.cells.iter().map(|cell| cell.map(|cell| &row[cell]));
        write_row(cells, self.line_end, self.guard, out);
    }
}

fn write_row<'a>(
    cells: impl ExactSizeIterator<Item = Option<&'a Value>>,
    line_end: &[u8],
    guard: bool,
    out: &mut Vec<u8>,
) {
    let (start, count) = (out.len(), cells.len());
    for (column, cell) in cells.enumerate() {
        if column > 0 {
            out.push(b',');
        }
        if let Some(cell) = cell {
            write_cell(cell, guard, out);
        }
    }
    // A blank line would be no row at all.
    if count == 1 && out.len() == start {
        out.extend_from_slice(b"\"\"");
    }
    out.extend_from_slice(line_end);
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_str() == Some("")
}

#[inline]
fn write_cell(value: &Value, guard: bool, out: &mut Vec<u8>) {
    let start = out.len();
    if guard && value.as_str().is_some_and(|text| spreadsheet::is_formula(text.as_bytes())) {
        out.push(b'\'');
    }
    python::write_str(value, out);
    if !matches!(value, Value::Null | Value::Int(_) | Value::Float(_) | Value::Timestamp(_)) {
        spreadsheet::quote_if_needed(start, out);
    }
}

impl Refusal {
    pub(crate) fn any(&self) -> bool {
        self.rows > 0
    }

    pub(crate) fn cause(&self) -> String {
        let columns = some_of(&Vec::from_iter(&self.columns), 5);
        let rows =
            if self.rows == 1 { "1 row was".into() } else { format!("{} rows were", self.rows) };
        format!("its header has no column for {columns}, so {rows} not added")
    }

    pub(crate) fn into_error(self, path: &Path) -> Error {
        let advice = "move the file aside, overwrite it or write elsewhere";
        Error::unusable(path, format!("{}; {advice}", self.cause()))
    }
}
