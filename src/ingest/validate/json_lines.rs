//! Checks journals and the input of `record`, with the parsers that read them.

use std::io::BufReader;
use std::sync::Arc;

use super::rows::Checker;
use crate::formats::json::{JsonLines, RecordLine};
use crate::formats::rabbit::Layout;
use crate::formats::rabbit::read::{Column, Header, Role, Row, Sink, Table};
use crate::formats::text_input::TextFile;
use crate::journal::{Content, Event, JournalFile, Position, Reader, is_locked};
use crate::model::{Fields, GpuSample};

use crate::support::{BUFFER_BYTES, Error, FieldError, Findings, IoContext, Result, open_regular};

/// Gives records to the checker as rows of their RABBIT files.
struct AsRows<'a> {
    checker: &'a mut Checker,
    findings: &'a mut Findings,
    headers: [Arc<Header>; 5],
    /// Whether a writer had the file open before it was read.
    is_live: bool,
}

impl AsRows<'_> {
    fn check(&mut self, table: Table, record: &dyn Fields, line: u64) {
        let header = &self.headers[table as usize];
        let cell = |column: &Column| column.field.and_then(|field| record.field(field.key));
        let cells = Vec::from_iter(header.columns.iter().map(|own| cell(own).unwrap_or_default()));
        let role = if table == Table::Samples { Role::Within(None) } else { Role::Alone };
        let row = Row { header, cells: &cells, line, lines: &[], role };
        // The checker never returns an error.
        let _ = self.checker.row(&row, self.findings);
    }

    fn check_line(&mut self, content: Content, journal: &JournalFile, line: u64) {
        let (place, expected) = ((line, ""), "a line of a journal");
        match content {
            Content::Event(Event::Session(session)) => {
                self.check(Table::Sessions, &session.properties, line)
            }
            Content::Event(Event::Finish(end)) => self.check(Table::Results, &end.result, line),
            Content::Event(_) => {}
            Content::Samples(samples) => match samples.decode_all(journal) {
                Ok(rows) => rows.iter().for_each(|row| self.check(Table::Samples, row, line)),
                Err(cause) => self.check_line(Content::Damaged(cause), journal, line),
            },
            Content::Unknown(name) => {
                let found = format_args!("the unknown event {name:?}, which is passed over");
                let expected = "one of this release; a later one may have written it";
                self.findings.warn(place, found, expected);
            }
            Content::Damaged(cause) => {
                self.findings.error(place, format_args!("a damaged line ({cause})"), expected)
            }
            Content::Excess(cause) => self.findings.error(
                place,
                format_args!("that {cause}, and read no further"),
                expected,
            ),
            Content::Unfinished if self.is_live => {}
            Content::Unfinished => {
                let found = "a last line that was never finished, and holds no result";
                self.findings.warn(place, found, "a whole line");
            }
        }
    }
}

/// The name of the file's schema, or `None` if it is not JSON Lines.
pub(super) fn check(
    file: &TextFile,
    checker: &mut Checker,
    findings: &mut Findings,
) -> Result<Option<&'static str>> {
    let head = file.head()?;
    let first_key =
        head.trim_ascii_start().strip_prefix(b"{").unwrap_or_default().trim_ascii_start();
    let begins = |key| first_key.starts_with(format!("\"{key}\"").as_bytes());
    let is_named = file.path.extension().is_some_and(|end| end == "jsonl" || end == "ndjson");
    let is_in_journal = file.path.parent().is_some_and(|dir| dir.ends_with("journal"));
    let header = |table: Table| Arc::new(Header { table, columns: table.columns().to_vec() });
    let is_live = is_in_journal && open_regular(&file.path).is_ok_and(|file| is_locked(&file));
    let mut rows = AsRows { checker, findings, headers: Table::ALL.map(header), is_live };
    if begins("journal") || (is_named && is_in_journal) {
        journal(file, &mut rows).map(|()| Some("journal"))
    } else if is_named || ["result", "session", "gpu_uuid", "gpu_samples"].into_iter().any(begins) {
        record_input(file, &mut rows).map(|()| Some("record"))
    } else {
        Ok(None)
    }
}

fn journal(file: &TextFile, rows: &mut AsRows) -> Result<()> {
    let source = BufReader::with_capacity(BUFFER_BYTES, file.reader());
    let mut reader = Reader::new(source, Position::default());
    let Some(first) = reader.next().cannot("read", &file.path)? else { return Ok(()) };
    let header = first.header();
    let columns = header.iter().flatten().next().map_or(&[][..], |header| &header.sample_columns);
    let journal = JournalFile::new(&file.path, columns);
    match header {
        Ok(None) => rows.check_line(Content::Unfinished, &journal, first.number()),
        Err(cause) => rows.check_line(Content::Damaged(cause), &journal, first.number()),
        Ok(Some(_)) => {
            while let Some(line) = reader.next().cannot("read", &file.path)? {
                rows.check_line(line.parse(&journal), &journal, line.number());
            }
        }
    }
    Ok(())
}

fn record_input(file: &TextFile, rows: &mut AsRows) -> Result<()> {
    let mut lines = JsonLines::new(BufReader::with_capacity(BUFFER_BYTES, file.reader()));
    loop {
        // Samples may be handed on before the line's number is known, which blank lines can raise.
        let number = std::cell::Cell::new(lines.number() + 1);
        let mut check_samples = |samples: &[GpuSample]| {
            samples.iter().for_each(|sample| rows.check(Table::Samples, sample, number.get()));
            Ok(())
        };
        let mut line = RecordLine::new(&mut check_samples);
        let Some(parsed) = lines.next_record(&mut line).cannot("read", &file.path)? else {
            return Ok(());
        };
        number.set(lines.number());
        let checked = line.check(parsed, Layout::standard()).and_then(|()| line.save_samples());
        let (session, result) = (line.session.take(), line.result.take());
        match checked {
            Ok(_) => {
                session.inspect(|session| rows.check(Table::Sessions, session, number.get()));
                result.inspect(|result| rows.check(Table::Results, result, number.get()));
            }
            Err(Error::Field(FieldError { path, problem })) => {
                let field: String = path.split(['[', ']']).step_by(2).collect();
                let mismatch =
                    problem.strip_prefix("expected ").and_then(|rest| rest.split_once(", found "));
                let other = format!("a fault ({problem})");
                let (expected, found) = mismatch.unwrap_or(("a line that `record` takes", &other));
                rows.findings.error((number.get(), &field), found, expected);
            }
            Err(error) => return Err(error),
        }
    }
}
