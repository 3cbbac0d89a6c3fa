//! The RABBIT files: key tables, CSV, YAML and TURTLE logs.
//!
//! A [`Session`](crate::Session) keeps these files current by itself. Use [`Writer`] to write
//! single files from records that you already hold, without a journal.

mod append;
#[cfg(feature = "read")]
pub(crate) mod copy;
mod csv_records;
mod csv_rows;
mod edit;
mod keys;
mod layout;
mod metric_rows;
mod output;
mod python;
pub(crate) mod raw_result;
#[cfg(feature = "read")]
pub(crate) mod read;
pub(crate) mod spreadsheet;
mod subject;
mod turtle;
mod view;
mod writer;
mod yaml;
mod yaml_records;

pub use keys::KeyTable;
pub use layout::{Format, Layout};
pub use turtle::get_log;
pub use writer::{TestRecord, Writer};

pub(crate) use append::{AppendPoint, Record};
pub(crate) use csv_records::CsvRecords;
pub(crate) use csv_rows::{ColumnMap, CsvHeader, Refusal};
pub(crate) use layout::known_words;
#[cfg(feature = "cli")]
pub(crate) use metric_rows::rank_suffix;
pub(crate) use output::Output;
pub(crate) use python::cell_text;
#[cfg(feature = "analysis")]
pub(crate) use python::write_float;
pub(crate) use subject::{Likeness, Pairing, Subject};
pub(crate) use turtle::section_header;
pub(crate) use view::{
    ClaimKey, GpuRef, SampleScope, Samples, TestView, View, session_file, session_file_name,
};
pub(crate) use yaml::write_key as write_yaml_key;
pub(crate) use yaml_records::{YamlFault, YamlRecords, numbered, split_number};
#[cfg(feature = "read")]
pub(crate) use {
    layout::time_as_text,
    metric_rows::{row_name, test_of_row},
    python::ordered_dict,
};
