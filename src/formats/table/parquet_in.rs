//! Reads the table from Parquet, whichever program wrote it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use parquet::basic::{Compression, ConvertedType, LogicalType, TimeUnit, Type};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{ByteArray, DataType};
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, FileReader, RowGroupReader, SerializedFileReader};

use super::parquet_out::{NOTE_KEY, VERSION, VERSION_KEY};
use super::{Builder, COLUMNS, Cell, positions};
use crate::support::{Error, Result};

pub(crate) const MAGIC: &[u8] = b"PAR1";
const ROWS_PER_BATCH: usize = 2048;

pub(crate) struct ParquetFile<'a, R: ChunkReader> {
    path: &'a Path,
    reader: SerializedFileReader<R>,
}

/// The Parquet crate panics on some damage.
fn guarded<T>(path: &Path, work: impl FnOnce() -> Result<T, ParquetError>) -> Result<T> {
    let outcome = catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(ParquetError::General("it is malformed".to_owned())));
    outcome.map_err(|error| {
        let cause = match error {
            ParquetError::NYI(what) => format!(
                "{what}; write it with text, doubles and times, and with Snappy, gzip or zstd"
            ),
            _ => format!("it is damaged ({error}); restore it, or remove it"),
        };
        Error::unusable(path, cause)
    })
}

impl<'a, R: ChunkReader + 'static> ParquetFile<'a, R> {
    /// Reads only the footer.
    pub(crate) fn open(source: R, path: &'a Path) -> Result<Self> {
        let file = Self { path, reader: guarded(path, || SerializedFileReader::new(source))? };
        match file
            .footer(VERSION_KEY)
            .filter(|version| version.parse().ok().is_none_or(|version: u32| version > VERSION))
        {
            Some(version) => Err(Error::unusable(
                path,
                format!("it has the newer format {version}; update perfscribe"),
            )),
            None => Ok(file),
        }
    }

    fn footer(&self, key: &str) -> Option<&str> {
        let pairs = self.reader.metadata().file_metadata().key_value_metadata()?;
        pairs.iter().find(|pair| pair.key == key)?.value.as_deref()
    }

    /// The note that it was written with.
    pub(crate) fn note(&self) -> Option<&str> {
        self.footer(NOTE_KEY)
    }

    pub(crate) fn row_count(&self) -> usize {
        self.reader.metadata().file_metadata().num_rows() as usize
    }

    /// The least of its times, if the footer has it.
    pub(crate) fn earliest_time(&self) -> Option<i64> {
        let times = self
            .reader
            .metadata()
            .row_groups()
            .first()?
            .columns()
            .iter()
            .find(|chunk| chunk.column_descr().name() == "time")?;
        Some(i64::from_le_bytes(times.statistics()?.min_bytes_opt()?.try_into().ok()?))
    }

    /// Adds all of its rows, or none.
    pub(crate) fn read(&self, builder: &mut Builder) -> Result<()> {
        let count = builder.table.rows.len();
        self.read_groups(builder).inspect_err(|_| builder.table.rows.truncate(count))
    }

    fn read_groups(&self, builder: &mut Builder) -> Result<()> {
        let schema = self.reader.metadata().file_metadata().schema_descr();
        let names = Vec::from_iter(schema.columns().iter().map(|column| column.path().string()));
        let (positions, mut number) =
            (positions(&names).map_err(|cause| Error::unusable(self.path, cause))?, 0);
        for group in 0..self.reader.num_row_groups() {
            let problem = guarded(self.path, || {
                read_group(&*self.reader.get_row_group(group)?, &positions, builder, &mut number)
            })?;
            problem.map_or(Ok(()), |cause| {
                Err(Error::unusable(self.path, format!("row {number}: {cause}")))
            })?;
        }
        Ok(())
    }
}

/// Counts the rows in `number`, and returns what is wrong with the last, if anything is.
fn read_group(
    group: &dyn RowGroupReader,
    positions: &[Option<usize>],
    builder: &mut Builder,
    number: &mut u64,
) -> Result<Option<String>, ParquetError> {
    let (mut constants, mut varying) = ([Cell::Null; COLUMNS.len()], Vec::new());
    for (column, position) in positions.iter().enumerate() {
        let Some(position) = *position else { continue };
        let codec = group.metadata().column(position).compression();
        if !matches!(
            codec,
            Compression::UNCOMPRESSED
                | Compression::SNAPPY
                | Compression::GZIP(_)
                | Compression::ZSTD(_)
        ) {
            return Err(ParquetError::NYI("its compression cannot be read".to_owned()));
        }
        match constant(group.metadata().column(position)) {
            Some(cell) => constants[column] = cell,
            None => varying.push((
                column,
                Column::new(group.get_column_reader(position)?, group.metadata().column(position)),
            )),
        }
    }
    let mut left = group.metadata().num_rows() as usize;
    while left > 0 {
        let count = left.min(ROWS_PER_BATCH);
        varying.iter_mut().try_for_each(|(_, column)| column.fill(count))?;
        let (mut cells, mut taken) = (constants, [0; COLUMNS.len()]);
        for row in 0..count {
            for (index, column) in &varying {
                let is_present = column.is_present.get(row).is_none_or(|level| *level > 0);
                cells[*index] = if is_present { column.cell(taken[*index]) } else { Cell::Null };
                taken[*index] += usize::from(is_present);
            }
            *number += 1;
            if let Err(cause) = builder.add(&cells) {
                return Ok(Some(cause));
            }
        }
        left -= count;
    }
    Ok(None)
}

/// The one cell of a column whose statistics show that it has no other. Most columns are such.
fn constant(chunk: &ColumnChunkMetaData) -> Option<Cell<'_>> {
    let statistics = chunk.statistics()?;
    let is_text = chunk.column_type() == Type::BYTE_ARRAY
        && statistics.min_is_exact()
        && statistics.max_is_exact();
    match statistics.null_count_opt()? {
        nulls if nulls == chunk.num_values() as u64 => Some(Cell::Null),
        0 if is_text && statistics.min_bytes_opt() == statistics.max_bytes_opt() => {
            statistics.min_bytes_opt().map(Cell::Text)
        }
        _ => None,
    }
}

/// What a column's whole numbers count.
#[derive(Clone, Copy)]
enum Meaning {
    Themselves,
    Microseconds(i64),
    Nanoseconds,
    /// The places that a decimal has.
    Decimals(i32),
}

/// One batch of one column.
struct Column {
    reader: ColumnReader,
    meaning: Meaning,
    /// Empty if the column cannot be null.
    is_present: Vec<i16>,
    texts: Vec<ByteArray>,
    numbers: Vec<Cell<'static>>,
}

impl Column {
    fn new(reader: ColumnReader, chunk: &ColumnChunkMetaData) -> Self {
        let column = chunk.column_descr();
        let meaning = match (column.logical_type_ref(), column.converted_type()) {
            (Some(LogicalType::Timestamp(stamp)), _) if stamp.unit == TimeUnit::NANOS => {
                Meaning::Nanoseconds
            }
            (Some(LogicalType::Timestamp(stamp)), _) if stamp.unit == TimeUnit::MILLIS => {
                Meaning::Microseconds(1000)
            }
            (Some(LogicalType::Timestamp(_)), _) | (_, ConvertedType::TIMESTAMP_MICROS) => {
                Meaning::Microseconds(1)
            }
            (_, ConvertedType::TIMESTAMP_MILLIS) => Meaning::Microseconds(1000),
            (_, ConvertedType::DATE) => Meaning::Microseconds(86_400_000_000),
            (_, ConvertedType::DECIMAL) => Meaning::Decimals(column.type_scale()),
            _ => Meaning::Themselves,
        };
        Self { reader, meaning, is_present: Vec::new(), texts: Vec::new(), numbers: Vec::new() }
    }

    fn fill(&mut self, count: usize) -> Result<(), ParquetError> {
        fn next<T: DataType>(
            reader: &mut ColumnReaderImpl<T>,
            count: usize,
            is_present: &mut Vec<i16>,
        ) -> Result<Vec<T::T>, ParquetError> {
            let mut values = Vec::with_capacity(count);
            is_present.clear();
            let (rows, ..) = reader.read_records(count, Some(is_present), None, &mut values)?;
            if rows == count {
                Ok(values)
            } else {
                Err(ParquetError::EOF("a column ends early".to_owned()))
            }
        }
        let (meaning, present) = (self.meaning, &mut self.is_present);
        let whole = |number: i64| match meaning {
            Meaning::Themselves => Cell::Integer(number),
            Meaning::Microseconds(each) => Cell::Time(number.saturating_mul(each)),
            Meaning::Nanoseconds => Cell::Time(number / 1000),
            Meaning::Decimals(places) => Cell::Number(number as f64 / 10_f64.powi(places)),
        };
        self.numbers = match &mut self.reader {
            ColumnReader::ByteArrayColumnReader(reader) => {
                return next(reader, count, present).map(|texts| self.texts = texts);
            }
            ColumnReader::DoubleColumnReader(reader) => {
                next(reader, count, present)?.into_iter().map(Cell::Number).collect()
            }
            ColumnReader::FloatColumnReader(reader) => next(reader, count, present)?
                .into_iter()
                .map(|number| Cell::Number(number.into()))
                .collect(),
            ColumnReader::Int64ColumnReader(reader) => {
                next(reader, count, present)?.into_iter().map(whole).collect()
            }
            ColumnReader::Int32ColumnReader(reader) => next(reader, count, present)?
                .into_iter()
                .map(|number| whole(number.into()))
                .collect(),
            // Spark's times.
            ColumnReader::Int96ColumnReader(reader) => next(reader, count, present)?
                .iter()
                .map(|time| Cell::Time(time.to_micros()))
                .collect(),
            _ => {
                return Err(ParquetError::NYI("the type of a column cannot be read".to_owned()));
            }
        };
        Ok(())
    }

    #[inline]
    fn cell(&self, index: usize) -> Cell<'_> {
        self.texts.get(index).map_or_else(
            || self.numbers.get(index).copied().unwrap_or(Cell::Null),
            |text| Cell::Text(text.data()),
        )
    }
}
