//! Appends rows that were read from one RABBIT file to another, in either format.

use std::path::Path;

use indexmap::IndexSet;

use super::edit::{Edit, KnownKeys};
use super::layout::Row;
use super::read::Table;
use super::view::{close_entry, open_entry, write_sample_list};
use super::{CsvHeader, Format, KeyTable, Layout, Samples, yaml};
use crate::support::Result;

/// One entry of a YAML view.
pub(crate) struct Entry<'a> {
    pub(crate) key: String,
    pub(crate) row: Row<'a>,
    /// The samples under each GPU's UUID.
    pub(crate) gpus: Vec<(Option<&'a str>, &'a dyn Samples)>,
}

fn appending(path: &Path) -> Edit {
    Edit { path: path.to_owned(), overwrite: false }
}

fn layout(sample_columns: &IndexSet<String>) -> Layout {
    Layout { gpu_monitoring: KeyTable::of(sample_columns), ..Layout::default() }
}

pub(crate) fn csv_rows<'a>(
    path: &Path,
    columns: IndexSet<&str>,
    rows: impl Iterator<Item = Row<'a>>,
) -> Result<()> {
    appending(path).csv_rows(&CsvHeader::new(columns), true, rows)
}

/// A file that is one mapping, as a session's is.
pub(crate) fn yaml_fields(path: &Path, row: &Row) -> Result<()> {
    let mut bytes = Vec::new();
    yaml::write_row(row, 0, &mut bytes);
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
    appending(path).samples(&layout(columns), format, samples)
}
