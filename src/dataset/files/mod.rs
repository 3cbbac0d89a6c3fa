//! The table as CSV and as Parquet.

mod builder;
mod cell_numbers;
mod columns;
pub(crate) mod csv_in;
pub(crate) mod csv_out;
mod parquet_column;
mod parquet_dictionary;
pub(crate) mod parquet_in;
pub(crate) mod parquet_out;
pub(crate) mod partition;

pub(crate) use self::builder::Builder;
pub(crate) use self::partition::Partition;
