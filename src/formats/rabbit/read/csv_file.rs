//! Reads a CSV file: finds its header, and skips the rows that are not data.

use std::io::{BufRead, BufReader};
use std::sync::Arc;

use super::cells::{CellParser, Site};
use super::locale::NumberLocale;
use super::{Column, Header, Role, Row, Sink, Table};
use crate::formats::csv_reader::{CsvReader, Dialect, Ending, LONGEST_RECORD};
use crate::formats::rabbit::split_number;
use crate::formats::rabbit::spreadsheet::read_cell;
use crate::formats::text_input::TextFile;
use crate::model::{Kind, Value};
use crate::support::{BUFFER_BYTES, Findings, IoContext, Quoted, Result};

const ROWS_SEARCHED_FOR_HEADER: u64 = 50;
const ROWS_SURVEYED_FIRST: usize = 1000;
const SEPARATORS: [(u8, &str); 4] =
    [(b',', "commas"), (b';', "semicolons"), (b'\t', "tabs"), (b'|', "bars")];

/// Where a table's header is, and how the table is written.
pub(super) struct Start {
    pub(super) dialect: Dialect,
    line: u64,
    pub(super) known_names: usize,
}

fn names(row: &CsvReader<impl BufRead>) -> Vec<String> {
    let name = |cell| read_cell(cell).trim_start_matches('\u{feff}').to_owned();
    row.cells().map(name).collect()
}

/// Finds the row near the top that has most of RABBIT's names, trying each separator.
pub(super) fn find_header(head: &[u8], hint: Option<Table>) -> Option<Start> {
    let mut best: Option<Start> = None;
    for (separator, _) in SEPARATORS {
        let mut rows = CsvReader::new(head, Dialect { separator, spaced: false });
        while rows.next_row().unwrap_or(false) && rows.line() <= ROWS_SEARCHED_FOR_HEADER {
            let (names, line) = (names(&rows), rows.line());
            let (table, score) = Table::recognise(&names, hint);
            // YAML's keys are names too.
            if score < 4 && (names[0].trim_end().ends_with(':') || names[0].contains(": ")) {
                continue;
            }
            let is_header =
                score >= 2 || (line == 1 && (hint == Some(table) || names[0] == "perf_case_name"));
            if is_header && score > best.as_ref().map_or(0, |best| best.known_names) {
                let spaced = names.len() > 1 && names[1..].iter().all(|name| name.starts_with(' '));
                best = Some(Start {
                    dialect: Dialect { separator, spaced },
                    line,
                    known_names: score,
                });
            }
            // A wider header further down begins another file, as after `cat`.
            if score >= 3 && 3 * score >= 2 * names.iter().filter(|name| !name.is_empty()).count() {
                break;
            }
        }
    }
    best
}

pub(super) fn first_line(head: &[u8]) -> String {
    let first = head.trim_ascii_start().split(|byte| matches!(byte, b'\r' | b'\n')).next();
    Quoted(&String::from_utf8_lossy(first.unwrap_or_default())).to_string()
}

fn check_encoding(row: &CsvReader<impl BufRead>, findings: &mut Findings) {
    if !row.text().is_ascii() && row.cells().any(|cell| str::from_utf8(cell).is_err()) {
        findings.not_utf8(row.line());
    }
}

/// Reports a row after which nothing more can be read.
fn check_ending(row: &CsvReader<impl BufRead>, findings: &mut Findings) {
    match row.ending() {
        Ending::TooLong => {
            let most = LONGEST_RECORD >> 20;
            let expected =
                format!("at most {most} MiB and 65,536 cells in a row; a quote may be unclosed");
            findings.error((row.line(), ""), "a longer row, and read no further", &expected);
        }
        Ending::InQuotes => findings.torn_end(row.line(), "a quote that is never closed"),
        Ending::LineEnd | Ending::EndOfFile => {}
    }
}

/// Makes the current row the header, and tells the sink of it.
fn read_header(
    row: &CsvReader<impl BufRead>,
    hint: Option<Table>,
    sink: &mut dyn Sink,
    findings: &mut Findings,
) -> Arc<Header> {
    check_encoding(row, findings);
    let (names, line) = (names(row), row.line());
    let width = names.iter().rposition(|name| !name.trim().is_empty()).map_or(0, |last| last + 1);
    let header = Arc::new(Header::new(Table::recognise(&names, hint).0, &names[..width]));
    for (column, given) in header.columns.iter().zip(&names) {
        let (name, _) = split_number(&column.name);
        if column.name != *given && column.field.is_some() {
            findings.warn((line, ""), Quoted(given), "the name as RABBIT spells it");
        } else if column.name != *given && !name.trim().is_empty() {
            findings.error((line, name), "a second column of this name", "each column once");
        }
    }
    sink.header(&header, line, findings);
    header
}

fn rows_of(file: &TextFile, start: &Start) -> CsvReader<impl BufRead> {
    CsvReader::new(BufReader::with_capacity(BUFFER_BYTES, file.reader()), start.dialect)
}

/// Learns how numbers and dates are written from the first `count` rows.
fn survey(file: &TextFile, start: &Start, header: &Header, count: usize) -> NumberLocale {
    let (mut locale, mut rows) = (NumberLocale::new(start.dialect.separator), rows_of(file, start));
    for _ in 0..count {
        // An error is reported when the rows are read for their values.
        let Ok(true) = rows.next_row() else { break };
        if rows.line() > start.line && rows.cells().len() >= header.columns.len() {
            rows.cells()
                .zip(&header.columns)
                .for_each(|(cell, column)| locale.observe(cell, column));
        }
    }
    locale
}

pub(super) fn read(
    file: &TextFile,
    start: &Start,
    hint: Option<Table>,
    sink: &mut dyn Sink,
    findings: &mut Findings,
) -> Result<Table> {
    let (mut rows, mut title) = (rows_of(file, start), String::new());
    while rows.next_row().cannot("read", &file.path)? && rows.line() < start.line {
        check_encoding(&rows, findings);
        if rows.line() == 1 {
            title = names(&rows).swap_remove(0);
        }
    }
    for line in 1..start.line {
        findings.warn((line, ""), Quoted(&title), "the header in the first line");
    }
    warn_of_dialect(start, findings);
    let first = read_header(&rows, hint, sink, findings);
    check_ending(&rows, findings);
    let survey_all = || survey(file, start, &first, usize::MAX);
    let mut parser =
        CellParser::new(survey(file, start, &first, ROWS_SURVEYED_FIRST), Some(&survey_all));
    let (mut header, mut values) = (Arc::clone(&first), Vec::new());
    let (mut is_first, mut lacks_line_end) = (true, rows.ending() == Ending::EndOfFile);
    while rows.next_row().cannot("read", &file.path)? {
        let (line, count, width) = (rows.line(), rows.cells().len(), header.columns.len());
        match classify(&rows, &header, is_first, findings) {
            RowKind::Skipped => continue,
            RowKind::WrongWidth => {
                if count < width && rows.is_last().cannot("read", &file.path)? {
                    findings.torn_end(line, format!("a last row with {count} of {width} cells"));
                } else {
                    let expected = format!("{width} cells, as in the header");
                    findings.error((line, ""), format_args!("{count} cells"), &expected);
                }
                continue;
            }
            RowKind::Header => header = read_header(&rows, Some(first.table), sink, findings),
            RowKind::Data => {
                check_encoding(&rows, findings);
                is_first = false;
                values.resize(width, Value::Null);
                for ((cell, column), value) in rows.cells().zip(&header.columns).zip(&mut values) {
                    parser.parse_csv(cell, &mut Site { column, line, findings }, value);
                }
                let (header, role) = (&header, Role::Alone);
                sink.row(&Row { header, cells: &values, line, lines: &[], role }, findings)?;
            }
        }
        lacks_line_end = rows.ending() == Ending::EndOfFile;
    }
    if lacks_line_end {
        let expected = "one after the last row, whose last cell may be cut short";
        findings.warn((rows.next_line(), ""), "no line end", expected);
    }
    Ok(first.table)
}

fn warn_of_dialect(Start { dialect, line, .. }: &Start, findings: &mut Findings) {
    if let Some((_, name)) = SEPARATORS[1..].iter().find(|(mark, _)| *mark == dialect.separator) {
        findings.warn((*line, ""), format_args!("{name} between cells"), "commas");
    }
    if dialect.spaced {
        findings.warn((*line, ""), "a space after each separator", "none");
    }
}

enum RowKind {
    Data,
    /// Another file begins, as after `cat`.
    Header,
    WrongWidth,
    Skipped,
}

fn classify(
    row: &CsvReader<impl BufRead>,
    header: &Header,
    is_first: bool,
    findings: &mut Findings,
) -> RowKind {
    const ONLY_DATA: &str = "only data below the header";
    let (place, count, width) = ((row.line(), ""), row.cells().len(), header.columns.len());
    let is_filled = |cell: &[u8]| !cell.is_empty();
    let trimmed = || row.cells().map(<[u8]>::trim_ascii);
    match (row.ending(), trimmed().find(|cell| is_filled(cell))) {
        (Ending::TooLong | Ending::InQuotes, _) => check_ending(row, findings),
        (_, None) => {}
        (_, Some([b'0'..=b'9', ..])) if count == width => return RowKind::Data,
        (_, Some(first)) if count == 1 && width > 1 && first.starts_with(b"```") => {
            findings.warn(place, "a code fence", "only rows");
        }
        (_, Some(first)) if is_header(row, first, header) => {
            let expected = "one header, as a file has that was not joined from several";
            findings.warn(place, "a header again", expected);
            return RowKind::Header;
        }
        _ if count < width || trimmed().skip(width).any(is_filled) => return RowKind::WrongWidth,
        (_, Some(first)) if is_total(row, first, header) => {
            findings.warn(place, "a row of totals, which is left out", ONLY_DATA);
        }
        _ if is_first && is_units(row, header) => {
            findings.warn(place, "a row of units, which is left out", ONLY_DATA);
        }
        _ => return RowKind::Data,
    }
    RowKind::Skipped
}

fn is_header(row: &CsvReader<impl BufRead>, first: &[u8], header: &Header) -> bool {
    let is_name = |cell: &&[u8]| cell.len() < 64 && header.table.find(&read_cell(cell)).is_some();
    is_name(&first) && row.cells().filter(is_name).count() >= 2.max(row.cells().len() / 2)
}

fn is_total(row: &CsvReader<impl BufRead>, first: &[u8], header: &Header) -> bool {
    let fits = |(cell, column): (&[u8], &Column)| {
        let is_time = matches!(column.field.map(|field| field.kind), Some(Kind::Time));
        cell == first || cell.iter().all(|byte| !is_time && b"0123456789.,+-eE ".contains(byte))
    };
    matches!(first, b"Total" | b"TOTAL" | b"Sum") && row.cells().zip(&header.columns).all(fits)
}

fn is_units(row: &CsvReader<impl BufRead>, header: &Header) -> bool {
    let names_unit = |(cell, column): (&[u8], &Column)| {
        let text = read_cell(cell);
        let unit = text.trim_matches([' ', '(', ')', '[', ']']);
        column.unit().is_some_and(|own| unit == own || unit == "-")
    };
    let is_dashes = row.text().iter().all(|byte| b"- ".contains(byte));
    let has_unit = row.cells().zip(&header.columns).any(names_unit);
    is_dashes || (has_unit && !row.text().iter().any(u8::is_ascii_digit))
}
