//! Reads the table from Parquet, whichever program wrote it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use parquet::basic::{Compression, Type};
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, FileReader, RowGroupReader, SerializedFileReader};

use super::cell_numbers::NULL;
use super::columns::{COLUMNS, Cell, VALUE, positions};
use super::parquet_column::{ColumnCells, ColumnNumbers, Meaning};
use super::parquet_dictionary::Dictionary;
use super::parquet_out::{NOTE_KEY, VERSION, VERSION_KEY};
use super::{Builder, Partition};
use crate::dataset::ROW_BYTES;
use crate::support::{Allowance, Error, Result};

pub(crate) const MAGIC: &[u8] = b"PAR1";
/// A damaged footer may state any number of rows.
const MOST_ROWS_RESERVED: usize = 1 << 22;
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
    pub(crate) fn read(
        &self,
        partition: &Partition,
        allowance: &Allowance,
        builder: &mut Builder,
    ) -> Result<()> {
        let columns = self.columns(partition).map_err(|cause| Error::unusable(self.path, cause))?;
        self.check_size(&columns, allowance).map_err(|cause| Error::unusable(self.path, cause))?;
        let rows_before = builder.table.rows.len();
        builder.table.rows.reserve(self.row_count().min(MOST_ROWS_RESERVED));
        let mut reading = Reading { columns, partition, allowance, builder, row: 0 };
        let outcome = (0..self.reader.num_row_groups()).try_for_each(|group| {
            let add = || match reading.add(&*self.reader.get_row_group(group)?) {
                Ok(()) => Ok(None),
                Err(Fault::Row(cause)) => Ok(Some(cause)),
                Err(Fault::File(error)) => Err(error),
            };
            match guarded(self.path, add)? {
                Some(cause) => {
                    Err(Error::unusable(self.path, format!("row {}: {cause}", reading.row)))
                }
                None => Ok(()),
            }
        });
        outcome.inspect_err(|_| builder.table.rows.truncate(rows_before))
    }

    /// Those of its columns that the table has, or what is wrong with them.
    fn columns(&self, partition: &Partition) -> Result<Vec<Wanted>, String> {
        let schema = self.reader.metadata().file_metadata().schema_descr();
        // A struct has a column for each of its fields, and is named once.
        let is_first = |position: &usize| {
            *position == 0
                || schema.get_column_root_idx(position - 1) != schema.get_column_root_idx(*position)
        };
        let firsts: Vec<usize> = (0..schema.num_columns()).filter(is_first).collect();
        let names: Vec<String> =
            firsts.iter().map(|first| schema.get_column_root(*first).name().to_owned()).collect();
        let mut columns = Vec::new();
        for (column, named) in
            positions(&names, |name| partition.has(name))?.into_iter().enumerate()
        {
            let Some(named) = named else { continue };
            let position = firsts[named];
            let meaning = Meaning::of(&schema.column(position)).map_err(|content| {
                let name = COLUMNS[column].0;
                format!(
                    "its column {name} holds {content}; write it as text, numbers or timestamps"
                )
            })?;
            columns.push(Wanted { column, position, meaning });
        }
        Ok(columns)
    }

    /// Goes by the footer, so that nothing is unpacked in vain.
    fn check_size(&self, columns: &[Wanted], allowance: &Allowance) -> Result<(), &'static str> {
        for group in self.reader.metadata().row_groups() {
            allowance.spend(ROW_BYTES.saturating_mul(group.num_rows().cast_unsigned()))?;
            let sizes = columns
                .iter()
                .filter_map(|wanted| group.columns().get(wanted.position))
                .map(|chunk| chunk.uncompressed_size().cast_unsigned());
            allowance.check(sizes.fold(0, u64::saturating_add))?;
        }
        Ok(())
    }
}

/// A column of a file that the table has too.
#[derive(Clone)]
struct Wanted {
    /// Its index in [`COLUMNS`].
    column: usize,
    /// Its index in the file.
    position: usize,
    meaning: Meaning,
}

struct Reading<'a> {
    columns: Vec<Wanted>,
    partition: &'a Partition,
    allowance: &'a Allowance,
    builder: &'a mut Builder,
    /// The number of the row read last, from 1.
    row: u64,
}

enum Fault {
    File(ParquetError),
    /// What is wrong with the row that was read last.
    Row(String),
}

impl From<ParquetError> for Fault {
    fn from(error: ParquetError) -> Self {
        Self::File(error)
    }
}

impl Reading<'_> {
    /// Adds a group's rows until one is wrong.
    fn add(&mut self, group: &dyn RowGroupReader) -> Result<(), Fault> {
        let mut constants = self.partition.cells();
        let mut varying = Vec::new();
        let mut values = None;
        for Wanted { column, position, meaning } in self.columns.clone() {
            let chunk = group.metadata().column(position);
            check_compression(chunk)?;
            match constant(chunk, meaning) {
                Some(cell) => constants[column] = cell,
                None if column == VALUE => {
                    values = Some(ColumnCells::new(group.get_column_reader(position)?, meaning))
                }
                None => varying.push((column, self.numbers_of(group, position, meaning)?)),
            }
        }
        let mut row = [NULL; VALUE];
        for (number, cell) in row.iter_mut().zip(constants) {
            *number = self.number_of(cell, NULL)?;
        }

        let mut left = group.metadata().num_rows() as usize;
        while left > 0 {
            let count = left.min(ROWS_PER_BATCH);
            let mut batch = Vec::new();
            for (column, numbers) in &mut varying {
                batch.push((
                    *column,
                    numbers.read(count, |cell, previous| self.number_of(cell, previous))?,
                ));
            }
            values.iter_mut().try_for_each(|values| values.fill(count))?;
            let mut values_taken = 0;
            for index in 0..count {
                for (column, numbers) in &batch {
                    row[*column] = numbers[index];
                }
                let value = values
                    .as_ref()
                    .map_or(constants[VALUE], |values| values.cell(index, &mut values_taken));
                self.row += 1;
                self.builder.add(&row, value, self.allowance).map_err(Fault::Row)?;
            }
            left -= count;
        }
        Ok(())
    }

    fn number_of(&mut self, cell: Cell, previous: u32) -> Result<u32, Fault> {
        self.builder
            .cells
            .number(cell, previous, self.allowance)
            .map_err(|cause| Fault::Row(cause.to_owned()))
    }

    fn numbers_of(
        &mut self,
        group: &dyn RowGroupReader,
        position: usize,
        meaning: Meaning,
    ) -> Result<ColumnNumbers, Fault> {
        let of_cells = |reader| ColumnNumbers::OfCells(Box::new(ColumnCells::new(reader, meaning)));
        let Some(Dictionary { entries, entry_count, indices }) = Dictionary::of(group, position)?
        else {
            return Ok(of_cells(group.get_column_reader(position)?));
        };
        let mut reader = of_cells(entries);
        let mut entries = Vec::new();
        while entries.len() < entry_count {
            let count = ROWS_PER_BATCH.min(entry_count - entries.len());
            entries.extend(reader.read(count, |cell, previous| self.number_of(cell, previous))?);
        }
        Ok(ColumnNumbers::OfDictionary { indices: Box::new(indices), entries })
    }
}

fn check_compression(chunk: &ColumnChunkMetaData) -> Result<(), ParquetError> {
    match chunk.compression() {
        Compression::UNCOMPRESSED
        | Compression::SNAPPY
        | Compression::GZIP(_)
        | Compression::ZSTD(_) => Ok(()),
        _ => Err(ParquetError::NYI("its compression cannot be read".to_owned())),
    }
}

/// The one cell of a column whose statistics show that it has no other. Most columns are such.
fn constant(chunk: &ColumnChunkMetaData, meaning: Meaning) -> Option<Cell<'_>> {
    let statistics = chunk.statistics()?;
    let is_text = chunk.column_type() == Type::BYTE_ARRAY
        && meaning == Meaning::Themselves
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
