//! Checks journals and the input of `record`, with the parsers that read them.

use std::io::BufReader;
use std::sync::Arc;

use super::rows::Checker;
use crate::formats::json::{JsonLines, RecordLine};
use crate::formats::rabbit::Layout;
use crate::formats::rabbit::read::{Header, Role, Row, Sink, Table};
use crate::formats::text_input::SavedFile;
use crate::model::{Fields, GpuSample, Value};
use crate::run_dir::{JournalLine, read_journal};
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
}

/// The name of the file's schema, or `None` if it is not JSON Lines.
pub(super) fn check(
    file: &SavedFile,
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

fn journal(file: &SavedFile, rows: &mut AsRows) -> Result<()> {
    read_journal(file, |number, line| match line {
        JournalLine::Session(session) => rows.check(Table::Sessions, &*session, number),
        JournalLine::Result(result) => rows.check(Table::Results, &*result, number),
        JournalLine::Samples(samples) => {
            samples.iter().for_each(|sample| rows.check(Table::Samples, sample, number))
        }
        JournalLine::Damaged(cause) => rows.findings.error(
            (number, ""),
            format_args!("a damaged line ({cause})"),
            "a line of a journal",
        ),
        JournalLine::Unfinished => rows.findings.warn(
            (number, ""),
            "a last line that was never finished, and holds no result",
            "a whole line",
        ),
    })
}

fn record_input(file: &SavedFile, rows: &mut AsRows) -> Result<()> {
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
