//! Turns the values of one Parquet column into cells, according to its type.

use half::f16;
use num_bigint::BigInt;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{ByteArray, DataType, Int32Type};
use parquet::errors::ParquetError;
use parquet::schema::types::ColumnDescriptor;

use super::cell_numbers::NULL;
use super::columns::Cell;

/// The widest decimals that programs write have 256 bits.
const LONGEST_DECIMAL: usize = 32;

/// What a column's numbers or bytes stand for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Meaning {
    /// Text, or signed numbers.
    Themselves,
    Unsigned,
    /// Times since 1970, in steps of so many microseconds.
    Microseconds(i64),
    Nanoseconds,
    /// Numbers with so many decimal places.
    Decimals(i32),
    HalfFloats,
    Uuids,
    /// Bytes of no stated kind. Older programs write text so.
    Bytes,
}

impl Meaning {
    /// The error says what the column holds, if no cell can hold that.
    pub(super) fn of(column: &ColumnDescriptor) -> Result<Self, &'static str> {
        use ConvertedType as Old;
        if column.path().parts().len() > 1 || column.max_rep_level() > 0 {
            return Err("lists or structs");
        }
        let has_bytes =
            matches!(column.physical_type(), Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY);
        Ok(match (column.logical_type_ref(), column.converted_type()) {
            (Some(LogicalType::Timestamp(stamp)), _) => match stamp.unit {
                TimeUnit::MILLIS => Self::Microseconds(1000),
                TimeUnit::MICROS => Self::Microseconds(1),
                TimeUnit::NANOS => Self::Nanoseconds,
            },
            (Some(LogicalType::Time(_)), _) | (_, Old::TIME_MILLIS | Old::TIME_MICROS) => {
                return Err("times of day");
            }
            (Some(LogicalType::Uuid), _) => Self::Uuids,
            (Some(LogicalType::Float16), _) => Self::HalfFloats,
            (_, Old::TIMESTAMP_MILLIS) => Self::Microseconds(1000),
            (_, Old::TIMESTAMP_MICROS) => Self::Microseconds(1),
            (_, Old::DATE) => Self::Microseconds(86_400_000_000),
            (_, Old::DECIMAL) => Self::Decimals(column.type_scale()),
            (_, Old::UINT_8 | Old::UINT_16 | Old::UINT_32 | Old::UINT_64) => Self::Unsigned,
            (_, Old::INTERVAL) => return Err("intervals"),
            (_, Old::UTF8 | Old::ENUM | Old::JSON) => Self::Themselves,
            (None, Old::NONE) if has_bytes => Self::Bytes,
            _ if has_bytes => return Err("binary data"),
            _ => Self::Themselves,
        })
    }

    fn of_integer(self, number: i64) -> Value {
        match self {
            Self::Unsigned if number < 0 => Value::text(number.cast_unsigned().to_string()),
            Self::Microseconds(each) => Value::Cell(Cell::Time(number.saturating_mul(each))),
            Self::Nanoseconds => Value::Cell(Cell::Time(number / 1000)),
            Self::Decimals(places) => decimal(number.to_string(), places),
            _ => Value::Cell(Cell::Integer(number)),
        }
    }

    fn of_bytes(self, bytes: ByteArray) -> Result<Value, ParquetError> {
        let data = bytes.data();
        Ok(match (self, data.len()) {
            (Self::Themselves, _) => Value::Text(bytes),
            (Self::Bytes, _) if str::from_utf8(data).is_ok() => Value::Text(bytes),
            (Self::Bytes, _) => Value::text(hexadecimal(data)),
            (Self::Decimals(places), ..=LONGEST_DECIMAL) => {
                decimal(BigInt::from_signed_bytes_be(data).to_string(), places)
            }
            (Self::HalfFloats, 2) => Value::number(f16::from_le_bytes([data[0], data[1]])),
            (Self::Uuids, 16) => {
                let groups = [0..4, 4..6, 6..8, 8..10, 10..16];
                Value::text(groups.map(|group| hexadecimal(&data[group])).join("-"))
            }
            _ => return Err(ParquetError::General("a value does not fit its type".to_owned())),
        })
    }
}

/// A whole number keeps all its digits, since it may be an id. Any other is rounded only once.
fn decimal(digits: String, places: i32) -> Value {
    match format!("{digits}e-{places}").parse::<f64>() {
        Ok(number) if places > 0 => Value::number(number),
        _ => Value::text(digits),
    }
}

fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A cell that owns its text.
enum Value {
    Cell(Cell<'static>),
    Text(ByteArray),
}

impl Value {
    fn number(number: impl Into<f64>) -> Self {
        Self::Cell(Cell::Number(number.into()))
    }

    fn text(text: String) -> Self {
        Self::Text(text.into_bytes().into())
    }
}

/// One batch of one column.
pub(super) struct ColumnCells {
    reader: ColumnReader,
    meaning: Meaning,
    batch: Batch,
}

#[derive(Default)]
struct Batch {
    /// Empty if the column cannot be null.
    is_present: Vec<i16>,
    /// Those of the rows that have one.
    values: Vec<Value>,
}

impl Batch {
    fn fill<T: DataType>(
        &mut self,
        reader: &mut ColumnReaderImpl<T>,
        count: usize,
        convert: impl Fn(T::T) -> Result<Value, ParquetError>,
    ) -> Result<(), ParquetError> {
        self.is_present.clear();
        self.values.clear();
        let mut stored = Vec::with_capacity(count);
        let (rows, ..) =
            reader.read_records(count, Some(&mut self.is_present), None, &mut stored)?;
        if rows != count {
            return Err(ParquetError::EOF("a column ends early".to_owned()));
        }
        for value in stored {
            self.values.push(convert(value)?);
        }
        Ok(())
    }
}

impl ColumnCells {
    pub(super) fn new(reader: ColumnReader, meaning: Meaning) -> Self {
        Self { reader, meaning, batch: Batch::default() }
    }

    /// Reads the next `count` rows.
    pub(super) fn fill(&mut self, count: usize) -> Result<(), ParquetError> {
        let Self { reader, meaning, batch } = self;
        match reader {
            ColumnReader::ByteArrayColumnReader(reader) => {
                batch.fill(reader, count, |bytes| meaning.of_bytes(bytes))
            }
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                batch.fill(reader, count, |bytes| meaning.of_bytes(bytes.into()))
            }
            ColumnReader::DoubleColumnReader(reader) => {
                batch.fill(reader, count, |number| Ok(Value::number(number)))
            }
            ColumnReader::FloatColumnReader(reader) => {
                batch.fill(reader, count, |number| Ok(Value::number(number)))
            }
            ColumnReader::Int64ColumnReader(reader) => {
                batch.fill(reader, count, |number| Ok(meaning.of_integer(number)))
            }
            ColumnReader::Int32ColumnReader(reader) if *meaning == Meaning::Unsigned => batch.fill(
                reader,
                count,
                |bits| Ok(meaning.of_integer(bits.cast_unsigned().into())),
            ),
            ColumnReader::Int32ColumnReader(reader) => {
                batch.fill(reader, count, |number| Ok(meaning.of_integer(number.into())))
            }
            // Spark's times.
            ColumnReader::Int96ColumnReader(reader) => {
                batch.fill(reader, count, |time| Ok(Value::Cell(Cell::Time(time.to_micros()))))
            }
            ColumnReader::BoolColumnReader(reader) => {
                batch.fill(reader, count, |flag| Ok(Value::Cell(Cell::Flag(flag))))
            }
        }
    }

    /// The cell of a row of the batch. `taken` counts the values of the rows before it.
    #[inline]
    pub(super) fn cell(&self, row: usize, taken: &mut usize) -> Cell<'_> {
        if self.batch.is_present.get(row) == Some(&0) {
            return Cell::Null;
        }
        *taken += 1;
        match self.batch.values.get(*taken - 1) {
            Some(Value::Cell(cell)) => *cell,
            Some(Value::Text(text)) => Cell::Text(text.data()),
            None => Cell::Null,
        }
    }
}

/// One column as the numbers of its cells.
pub(super) enum ColumnNumbers {
    OfCells(Box<ColumnCells>),
    OfDictionary {
        indices: Box<ColumnReaderImpl<Int32Type>>,
        /// The number of each of the dictionary's entries.
        entries: Vec<u32>,
    },
}

impl ColumnNumbers {
    /// Reads the next `count` rows. `number_of` takes a cell, and the number of the one before it.
    pub(super) fn read<E: From<ParquetError>>(
        &mut self,
        count: usize,
        mut number_of: impl FnMut(Cell, u32) -> Result<u32, E>,
    ) -> Result<Vec<u32>, E> {
        match self {
            Self::OfCells(cells) => {
                cells.fill(count)?;
                let mut numbers: Vec<u32> = Vec::with_capacity(count);
                let mut taken = 0;
                for row in 0..count {
                    numbers.push(number_of(
                        cells.cell(row, &mut taken),
                        numbers.last().copied().unwrap_or(NULL),
                    )?);
                }
                Ok(numbers)
            }
            Self::OfDictionary { indices, entries } => {
                let mut is_present = Vec::with_capacity(count);
                let mut stored = Vec::with_capacity(count);
                let (rows, ..) =
                    indices.read_records(count, Some(&mut is_present), None, &mut stored)?;
                // Only a page that does not use the dictionary after all can give a higher index.
                if rows != count
                    || stored.iter().map(|index| index.cast_unsigned() as usize).max()
                        >= Some(entries.len())
                {
                    return Err(ParquetError::EOF("a column ends early".to_owned()).into());
                }
                let mut present = stored.into_iter().map(|index| entries[index as usize]);
                if present.len() == count {
                    return Ok(present.collect());
                }
                let number = |is_present: i16| {
                    if is_present == 0 { NULL } else { present.next().unwrap_or(NULL) }
                };
                Ok(is_present.into_iter().map(number).collect())
            }
        }
    }
}
