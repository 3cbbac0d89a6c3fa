//! Checks journals and the input of `record`, with the parsers that read them.

use std::io::BufReader;
use std::sync::Arc;

use super::rows::Checker;
use crate::formats::json::{JsonLines, RecordLine};
use crate::formats::rabbit::Layout;
use crate::formats::rabbit::read::{Header, Role, Row, Sink, Table};
use crate::formats::text_input::TextFile;
use crate::journal::{Content, Event, JournalFile, Position, Reader};
use crate::model::{Fields, GpuSample, Value};

use crate::support::{BUFFER_BYTES, Error, Findings, IoContext, Result};

/// Gives records to the checker as rows of their RABBIT files.
struct AsRows<'a> {
    checker: &'a mut Checker,
    findings: &'a mut Findings,
    headers: [Arc<Header>; 5],
}

impl AsRows<'_> {
    fn check(&mut self, table: Table, record: &dyn Fields, line: u64) {
        let header = &self.headers[table as usize];
        let cell = |column: &crate::formats::rabbit::read::Column| record.field(column.field?.key);
        let cells: Vec<Value> =
            header.columns.iter().map(|column| cell(column).unwrap_or_default()).collect();
        let role = if table == Table::Samples { Role::Within(None) } else { Role::Alone };
        // The checker has nothing to fail at.
        let _ =
            self.checker.row(&Row { header, cells: &cells, line, lines: &[], role }, self.findings);
    }

    fn check_line(&mut self, content: Content, journal: &JournalFile, line: u64) {
        let (place, expected) = ((line, ""), "a line of a journal");
        match content {
            Content::Event(Event::Session(session)) => {
                self.check(Table::Sessions, &session.properties, line)
            }
            Content::Event(Event::Finish(finish)) => {
                self.check(Table::Results, &finish.result, line)
            }
            Content::Event(_) => {}
            Content::Samples(samples) => match samples.decode_all(journal) {
                Ok(samples) => {
                    samples.iter().for_each(|sample| self.check(Table::Samples, sample, line))
                }
                Err(cause) => self.check_line(Content::Damaged(cause), journal, line),
            },
            Content::Unknown(name) => {
                let found = format_args!("the unknown event {name:?}, which is passed over");
                self.findings.warn(
                    place,
                    found,
                    "one of this release; a later one may have written it",
                );
            }
            Content::Damaged(cause) => {
                self.findings.error(place, format_args!("a damaged line ({cause})"), expected)
            }
            Content::Unfinished => {
                self.findings.warn(
                    place,
                    "a last line that was never finished, and holds no result",
                    "a whole line",
                );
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
    let first_key = head
        .trim_ascii_start()
        .strip_prefix(b"{")
        .map(<[u8]>::trim_ascii_start)
        .unwrap_or_default();
    let begins = |keys: &[&str]| {
        keys.iter().any(|key| first_key.starts_with(format!("\"{key}\"").as_bytes()))
    };
    let is_named = file
        .path
        .extension()
        .is_some_and(|extension| extension == "jsonl" || extension == "ndjson");
    let headers =
        Table::ALL.map(|table| Arc::new(Header { table, columns: table.columns().to_vec() }));
    let mut rows = AsRows { checker, findings, headers };
    if begins(&["journal"])
        || (is_named && file.path.parent().is_some_and(|dir| dir.ends_with("journal")))
    {
        journal(file, &mut rows).map(|()| Some("journal"))
    } else if is_named || begins(&["result", "session", "gpu_uuid", "gpu_samples"]) {
        record_input(file, &mut rows).map(|()| Some("record"))
    } else {
        Ok(None)
    }
}

fn journal(file: &TextFile, rows: &mut AsRows) -> Result<()> {
    let mut reader =
        Reader::new(BufReader::with_capacity(BUFFER_BYTES, file.reader()), Position::default());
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
        let Some(parsed) = lines.next(&mut line).cannot("read", &file.path)? else { return Ok(()) };
        number.set(lines.number());
        let checked = line.check(parsed, Layout::standard()).and_then(|()| line.save_samples());
        let (session, result) = (line.session.take(), line.result.take());
        match checked {
            Ok(_) => {
                session.inspect(|session| rows.check(Table::Sessions, session, number.get()));
                result.inspect(|result| rows.check(Table::Results, result, number.get()));
            }
            Err(Error::Field(fault)) => {
                let (field, problem) = fault.parts();
                let field: String = field.split(['[', ']']).step_by(2).collect();
                let mismatch =
                    problem.strip_prefix("expected ").and_then(|rest| rest.split_once(", found "));
                let (expected, found) = mismatch.map_or(
                    ("a line that `record` takes", format!("a fault ({problem})")),
                    |(expected, found)| (expected, found.to_owned()),
                );
                rows.findings.error((number.get(), &field), found, expected);
            }
            Err(error) => return Err(error),
        }
    }
}
