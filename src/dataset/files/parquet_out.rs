//! Writes the table as Parquet, with types and encodings that pandas, DuckDB and Spark all read.

use std::io::{self, Write};
use std::sync::Arc;

use parquet::basic::{Compression, ZstdLevel};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::parser::parse_message_type;

use super::columns::{Cell, Column, FILE_ORDER, Kind};
use crate::dataset::{Row, Table};

/// The key of the format's version in a file's footer.
pub(super) const VERSION_KEY: &str = "perfscribe.format";
pub(super) const VERSION: u32 = 1;
/// The key of a note that the file's owner keeps in its footer.
pub(super) const NOTE_KEY: &str = "perfscribe.runs";
const ROWS_PER_GROUP: usize = 1 << 21;
const ROWS_PER_BATCH: usize = 1 << 14;

pub(crate) fn write(table: &Table, note: Option<String>, out: impl Write + Send) -> io::Result<()> {
    let field = |column: Column| match (column.name(), column.kind()) {
        (name, Kind::Text) => format!("optional binary {name} (STRING);"),
        (name, Kind::Time) => format!("optional int64 {name} (TIMESTAMP(MICROS,true));"),
        (name, Kind::Integer) => format!("optional int64 {name};"),
        (name, Kind::Number) => format!("optional double {name};"),
        (name, Kind::Flag) => format!("optional boolean {name};"),
    };
    let schema = parse_message_type(&format!(
        "message observations {{{}}}",
        FILE_ORDER.map(field).concat()
    ))?;
    let note = note.map(|note| KeyValue::new(NOTE_KEY.to_owned(), note));
    let footer =
        [KeyValue::new(VERSION_KEY.to_owned(), VERSION.to_string())].into_iter().chain(note);
    let properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::try_new(3)?))
        .set_column_dictionary_enabled("value".into(), false)
        .set_dictionary_page_size_limit(64 << 20)
        .set_data_page_row_count_limit(1 << 17)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true)
        .set_key_value_metadata(Some(footer.collect()));
    let mut file = SerializedFileWriter::new(out, Arc::new(schema), Arc::new(properties.build()))?;
    for rows in table.rows.chunks(ROWS_PER_GROUP) {
        let mut group = file.next_row_group()?;
        for column in FILE_ORDER {
            let mut writer = group.next_column()?.expect("the schema has every column");
            write_column(table, rows, column, &mut writer)?;
            writer.close()?;
        }
        group.close()?;
    }
    Ok(file.close().map(drop)?)
}

fn write_column(
    table: &Table,
    rows: &[Row],
    column: Column,
    writer: &mut SerializedColumnWriter,
) -> io::Result<()> {
    let cell = |row: &Row| column.cell(table, row);
    match column.kind() {
        Kind::Text => {
            // Rows share each text's buffer.
            let is_of_context = column.is_of_context();
            let mut texts =
                vec![None; if is_of_context { table.contexts.len() } else { table.subjects.len() }];
            batches::<ByteArrayType>(rows, writer, |row| {
                let text = || {
                    if let Cell::Text(text) = cell(row) {
                        Some(ByteArray::from(text))
                    } else {
                        None
                    }
                };
                texts[if is_of_context { row.context } else { row.subject } as usize]
                    .get_or_insert_with(text)
                    .clone()
            })
        }
        Kind::Flag => batches::<BoolType>(rows, writer, |row| match cell(row) {
            Cell::Flag(flag) => Some(flag),
            _ => None,
        }),
        Kind::Time | Kind::Integer => batches::<Int64Type>(rows, writer, |row| match cell(row) {
            Cell::Time(number) | Cell::Integer(number) => Some(number),
            _ => None,
        }),
        Kind::Number => batches::<DoubleType>(rows, writer, |row| match cell(row) {
            Cell::Number(number) => Some(number),
            _ => None,
        }),
    }
}

fn batches<T: DataType>(
    rows: &[Row],
    writer: &mut SerializedColumnWriter,
    mut value: impl FnMut(&Row) -> Option<T::T>,
) -> io::Result<()> {
    for rows in rows.chunks(ROWS_PER_BATCH) {
        let mut is_present = Vec::with_capacity(rows.len());
        let values = Vec::from_iter(
            rows.iter()
                .map(&mut value)
                .inspect(|value| is_present.push(i16::from(value.is_some())))
                .flatten(),
        );
        writer.typed::<T>().write_batch(&values, Some(&is_present), None)?;
    }
    Ok(())
}
