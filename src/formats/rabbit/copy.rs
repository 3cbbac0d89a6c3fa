//! Appends rows that were read from one RABBIT file to another, in either format.

use std::path::Path;

use indexmap::IndexSet;

use super::edit::{Edit, KnownKeys, Mode};
use super::layout::Row;
use super::read::Table;
use super::view::{
    close_entry, each_sample_row, open_entry, write_csv_row, write_sample_list, write_samples_csv,
};
use super::yaml::ItemWriter;
use super::{CsvHeader, Format, KeyTable, Layout, SampleScope, Samples, yaml};
use crate::support::Result;

/// One entry of a YAML view.
pub(crate) struct Entry<'a> {
    pub(crate) key: String,
    pub(crate) row: Row<'a>,
    /// The samples under each GPU's UUID.
    pub(crate) gpus: Vec<(Option<&'a str>, &'a dyn Samples)>,
}

fn appending(path: &Path) -> Edit {
    Edit { path: path.to_owned(), mode: Mode::Append }
}

fn layout(sample_columns: &IndexSet<String>) -> Layout {
    Layout { gpu_monitoring: KeyTable::of(sample_columns), ..Layout::default() }
}

pub(crate) fn csv_rows<'a>(
    path: &Path,
    columns: IndexSet<&str>,
    mut rows: impl Iterator<Item = Row<'a>>,
) -> Result<()> {
    appending(path).csv(&CsvHeader::new(columns), true, |header, out, refusal| {
        rows.try_for_each(|row| write_csv_row(row, header, true, out, refusal))
    })
}

/// A file that is one mapping, as a session's is.
pub(crate) fn yaml_fields(path: &Path, row: &Row) -> Result<()> {
    let mut bytes = Vec::new();
    yaml::write_pairs(row.iter().map(|(key, value)| (*key, value)), 0, &mut bytes);
    crate::support::replace_with(path, &bytes)
}

pub(crate) fn yaml_entries<'a>(
    path: &Path,
    table: Table,
    sample_columns: &IndexSet<String>,
    mut entries: impl Iterator<Item = Entry<'a>>,
) -> Result<()> {
    let layout = layout(sample_columns);
    appending(path).yaml_mapping(&mut KnownKeys::default(), |claim, out| {
        entries.try_for_each(|Entry { key, row, gpus }| {
            open_entry(&claim(&key)?, out.bytes());
            match (table, &gpus[..]) {
                (Table::Metrics, []) => out.bytes().extend_from_slice(b" []\n"),
                (_, []) => out.bytes().extend_from_slice(b" {}\n"),
                (Table::Metrics, [(None, samples)]) => {
                    write_sample_list(&layout, *samples, 4, out)?
                }
                _ => {
                    out.bytes().push(b'\n');
                    for (uuid, samples) in gpus {
                        yaml::indent(6, out.bytes());
                        yaml::write_any_key(&uuid.into(), 6, out.bytes());
                        write_sample_list(&layout, samples, 6, out)?;
                    }
                }
            }
            let (description, rest): (Row, Row) =
                row.into_iter().partition(|(name, _)| table.describes(name));
            close_entry(&description, &rest, out)
        })
    })
}

pub(crate) fn samples(
    path: &Path,
    format: Format,
    columns: &IndexSet<String>,
    samples: &dyn Samples,
) -> Result<()> {
    let layout = layout(columns);
    if format == Format::Csv {
        return appending(path).csv(&CsvHeader::new(columns), true, |header, out, refusal| {
            write_samples_csv(&layout, samples, header, out, refusal)
        });
    }
    let items = ItemWriter::new(columns.iter().map(String::as_str), 0);
    appending(path).yaml_list(|out| {
        each_sample_row(&layout, samples, SampleScope::All, |_, row| {
            items.write(row, out.bytes());
            out.end_record()
        })
    })
}
