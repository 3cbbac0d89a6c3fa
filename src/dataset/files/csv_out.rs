//! Writes the table as CSV.

use std::io::{self, Write};

use super::columns::{Cell, Column, FILE_ORDER};
use crate::dataset::Table;
use crate::formats::rabbit::spreadsheet::write_cell;
use crate::model::Timestamp;

pub(crate) fn write(table: &Table, out: impl Write) -> io::Result<()> {
    let (mut out, mut line) = (io::BufWriter::new(out), Vec::new());
    writeln!(out, "{}", FILE_ORDER.map(Column::name).join(","))?;
    for row in &table.rows {
        line.clear();
        for column in FILE_ORDER {
            match column.cell(table, row) {
                Cell::Null => {}
                Cell::Text(text) => write_cell(text, &mut line),
                // One layout for all rows, which pandas needs to parse a column.
                Cell::Time(time) => write!(
                    line,
                    "{}",
                    Timestamp::from_unix_micros(time).naive().format("%Y-%m-%dT%H:%M:%S%.6fZ")
                )?,
                Cell::Integer(number) => write!(line, "{number}")?,
                Cell::Flag(flag) => write!(line, "{flag}")?,
                Cell::Number(number) => write!(line, "{number:?}")?,
            }
            line.push(b',');
        }
        line.pop();
        line.push(b'\n');
        out.write_all(&line)?;
    }
    out.flush()
}
