//! Reads a CSV file: finds its header, and passes over what is not data.

use std::io::Read;
use std::sync::Arc;

use super::cells::Cells;
use super::habits::Habits;
use super::{Header, Role, Row, Sink, Table};
use crate::formats::rabbit::{split_number, spreadsheet};
use crate::formats::text_input::{Dialect, Ending, LONGEST_RECORD, SavedFile, Splitter, text_of};
use crate::model::{Kind, Value};
use crate::support::{Findings, IoContext, Quoted, Result};

const ROWS_SEARCHED_FOR_HEADER: usize = 50;
const ROWS_SURVEYED_FIRST: usize = 1000;
const SEPARATORS: [(u8, &str); 4] =
    [(b',', "commas"), (b';', "semicolons"), (b'\t', "tabs"), (b'|', "bars")];

/// Where the table begins, and how it is written.
pub(super) struct Start {
    pub(super) dialect: Dialect,
    rows_above: usize,
    pub(super) known_names: usize,
}

fn names<R: Read>(splitter: &Splitter<R>) -> Vec<String> {
    let name = |cell| text_of(spreadsheet::unguard(cell)).trim_start_matches('\u{feff}').to_owned();
    splitter.cells().map(name).collect()
}

/// The row near the top that has most of RABBIT's names, under whichever separator.
pub(super) fn find_header(head: &[u8], hint: Option<Table>) -> Option<Start> {
    let mut best = (0, None);
    for (separator, _) in SEPARATORS {
        let mut splitter = Splitter::new(head, Dialect { separator, spaced: false });
        for rows_above in 0..ROWS_SEARCHED_FOR_HEADER {
            let Ok(Some(_)) = splitter.next_row() else { break };
            let names = names(&splitter);
            let (table, score) = Table::recognise(&names, hint);
            // YAML's keys are names too.
            if score < 4 && (names[0].trim_end().ends_with(':') || names[0].contains(": ")) {
                continue;
            }
            let is_header = score >= 2
                || (rows_above == 0 && (hint == Some(table) || names[0] == "perf_case_name"));
            if is_header && score > best.0 {
                let spaced = names.len() > 1 && names[1..].iter().all(|name| name.starts_with(' '));
                best = (
                    score,
                    Some(Start {
                        dialect: Dialect { separator, spaced },
                        rows_above,
                        known_names: score,
                    }),
                );
            }
            // A wider header further down begins another file, as after `cat`.
            if score >= 3 && 3 * score >= 2 * names.iter().filter(|name| !name.is_empty()).count() {
                break;
            }
        }
    }
    best.1
}

pub(super) fn first_line(head: &[u8]) -> String {
    let first = head.trim_ascii_start().split(|byte| matches!(byte, b'\r' | b'\n')).next();
    Quoted(&text_of(first.unwrap_or_default())).to_string()
}

/// A header, and how its columns lie in a row.
struct Layout {
    header: Arc<Header>,
    /// The cells of a row, without nameless ones at its end.
    width: usize,
}

impl Layout {
    fn new(names: &[String], hint: Option<Table>) -> Self {
        let width =
            names.iter().rposition(|name| !name.trim().is_empty()).map_or(0, |last| last + 1);
        let header = Header::new(Table::recognise(names, hint).0, &names[..width]);
        Self { header: header.into(), width }
    }

    fn announce(&self, names: &[String], line: u64, sink: &mut dyn Sink, findings: &mut Findings) {
        for (column, given) in
            self.header.columns.iter().zip(names).filter(|(column, given)| column.name != **given)
        {
            match (column.field, split_number(&column.name).0) {
                (Some(_), _) => {
                    findings.warn((line, ""), Quoted(given), "the name as RABBIT spells it")
                }
                (None, name) if name.trim().is_empty() => {}
                (None, name) => {
                    findings.error((line, name), "a second column of this name", "each column once")
                }
            }
        }
        sink.header(&self.header, line, findings);
    }
}

fn survey(file: &SavedFile, start: &Start, header: &Header, rows: usize) -> Habits {
    let mut habits = Habits::new(start.dialect.separator);
    let mut splitter = Splitter::new(file.reader(), start.dialect);
    for row in 0..rows {
        // The reading proper reports any error.
        let Ok(Some(_)) = splitter.next_row() else { break };
        if row > start.rows_above && splitter.cells().len() >= header.columns.len() {
            splitter
                .cells()
                .zip(&header.columns)
                .for_each(|(cell, column)| habits.observe(cell, column));
        }
    }
    habits
}

pub(super) fn read(
    file: &SavedFile,
    start: &Start,
    hint: Option<Table>,
    sink: &mut dyn Sink,
    findings: &mut Findings,
) -> Result<Table> {
    let mut splitter = Splitter::new(file.reader(), start.dialect);
    let mut ending = splitter.next_row().cannot("read", &file.path)?;
    for _ in 0..start.rows_above {
        findings.warn(
            (splitter.line(), ""),
            Quoted(&names(&splitter)[0]),
            "the header in the first line",
        );
        ending = splitter.next_row().cannot("read", &file.path)?;
    }
    let (given, line) = (names(&splitter), splitter.line());
    warn_of_dialect(start.dialect, line, findings);
    let mut layout = Layout::new(&given, hint);
    layout.announce(&given, line, sink, findings);

    let first = Arc::clone(&layout.header);
    let survey_all = || survey(file, start, &first, usize::MAX);
    let mut cells = Cells::new(survey(file, start, &first, ROWS_SURVEYED_FIRST), Some(&survey_all));
    let mut values = Vec::new();
    let mut is_first = true;
    while let Some(end) = splitter.next_row().cannot("read", &file.path)? {
        let line = splitter.line();
        ending = Some(end);
        match sort_row(&splitter, end, &layout, is_first, findings) {
            Sort::Other => ending = None,
            Sort::Header => {
                let given = names(&splitter);
                layout = Layout::new(&given, Some(first.table));
                layout.announce(&given, line, sink, findings);
            }
            Sort::Data => {
                is_first = false;
                values.resize(layout.width, Value::Null);
                for ((value, cell), column) in
                    values.iter_mut().zip(splitter.cells()).zip(&layout.header.columns)
                {
                    *value = cells.read(cell, column, line, findings);
                }
                let row = Row {
                    header: &layout.header,
                    cells: &values,
                    line,
                    lines: &[],
                    role: Role::Alone,
                };
                sink.row(&row, findings)?;
            }
        }
    }
    if ending == Some(Ending::EndOfFile) {
        findings.warn(
            (splitter.line() - 1, ""),
            "no line end",
            "one after the last row, whose last cell may be cut short",
        );
    }
    Ok(first.table)
}

fn warn_of_dialect(dialect: Dialect, line: u64, findings: &mut Findings) {
    if let Some((_, name)) = SEPARATORS[1..].iter().find(|(mark, _)| *mark == dialect.separator) {
        findings.warn((line, ""), format_args!("{name} between cells"), "commas");
    }
    if dialect.spaced {
        findings.warn((line, ""), "a space after each separator", "none");
    }
}

enum Sort {
    Data,
    /// Another file begins, as after `cat`.
    Header,
    Other,
}

fn sort_row<R: Read>(
    splitter: &Splitter<R>,
    ending: Ending,
    layout: &Layout,
    is_first: bool,
    findings: &mut Findings,
) -> Sort {
    let (line, count, width) = (splitter.line(), splitter.cells().len(), layout.width);
    let place = (line, "");
    let mut filled = splitter.cells().map(<[u8]>::trim_ascii).filter(|cell| !cell.is_empty());
    match (ending, filled.next()) {
        (Ending::TooLong, _) => {
            let expected = format!(
                "at most {} MiB and 65,536 cells in a row; a quote may be unclosed",
                LONGEST_RECORD >> 20
            );
            findings.error(place, "a longer row, and read no further", &expected);
        }
        (Ending::InQuotes, _) => findings.torn_end(line, "a quote that is never closed"),
        (_, None) => {}
        (_, Some([b'0'..=b'9', ..])) if count == width => return Sort::Data,
        (_, Some(first)) if count == 1 && width > 1 && first.starts_with(b"```") => {
            findings.warn(place, "a code fence", "only rows");
        }
        (_, Some(first)) if is_header(splitter, first, &layout.header) => {
            findings.warn(
                place,
                "a header again",
                "one header, as a file has that was not joined from several",
            );
            return Sort::Header;
        }
        _ if count < width && splitter.is_last() => {
            findings.torn_end(line, format_args!("a last row with {count} of {width} cells"));
        }
        _ if count < width
            || splitter.cells().skip(width).any(|cell| !cell.trim_ascii().is_empty()) =>
        {
            findings.error(
                place,
                format_args!("{count} cells"),
                &format!("{width} cells, as in the header"),
            );
        }
        (_, Some(first)) if is_total(splitter, first, &layout.header) => {
            findings.warn(
                place,
                "a row of totals, which is left out",
                "only data below the header",
            );
        }
        _ if is_first && is_units(splitter, &layout.header) => {
            findings.warn(place, "a row of units, which is left out", "only data below the header");
        }
        _ => return Sort::Data,
    }
    Sort::Other
}

fn is_header<R: Read>(splitter: &Splitter<R>, first: &[u8], header: &Header) -> bool {
    let is_name = |cell: &[u8]| cell.len() < 64 && header.table.find(&text_of(cell)).is_some();
    is_name(first)
        && splitter.cells().filter(|cell| is_name(cell)).count()
            >= 2.max(splitter.cells().len() / 2)
}

fn is_total<R: Read>(splitter: &Splitter<R>, first: &[u8], header: &Header) -> bool {
    let is_number = |cell: &[u8]| cell.iter().all(|byte| b"0123456789.,+-eE ".contains(byte));
    let is_time = |index: usize| {
        matches!(
            header.columns.get(index).and_then(|column| Some(column.field?.kind)),
            Some(Kind::Time)
        )
    };
    matches!(first, b"Total" | b"TOTAL" | b"Sum")
        && splitter.cells().enumerate().all(|(index, cell)| {
            cell.is_empty() || cell == first || (is_number(cell) && !is_time(index))
        })
}

fn is_units<R: Read>(splitter: &Splitter<R>, header: &Header) -> bool {
    let names_unit = |(cell, column): (&[u8], &super::Column)| {
        let text = text_of(cell);
        let unit = text.trim_matches([' ', '(', ')', '[', ']']);
        column.unit().is_some_and(|own| unit == own || unit == "-")
    };
    splitter.cells().zip(&header.columns).any(names_unit)
        && !splitter.cells().flatten().any(u8::is_ascii_digit)
}
