//! Tables that DuckDB, Spark and pyarrow have divided into folders such as `machine=H100/`.

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use percent_encoding::percent_decode;
use walkdir::{DirEntry, WalkDir};

use super::columns::{COLUMNS, Cell};

/// How Hive, and how older releases of DuckDB, name the folder of rows without a value.
const NULLS: [&[u8]; 2] = [b"__HIVE_DEFAULT_PARTITION__", b"NULL"];

/// What the folders above a file say of all its rows. A column of the file itself comes first.
pub(crate) struct Partition {
    /// The text for each of [`COLUMNS`] that a folder names. It is empty for null.
    texts: [Option<Vec<u8>>; COLUMNS.len()],
}

impl Default for Partition {
    fn default() -> Self {
        Self { texts: COLUMNS.map(|_| None) }
    }
}

impl Partition {
    pub(crate) fn of(file: &Path) -> Self {
        let file = std::path::absolute(file).unwrap_or(file.to_owned());
        let mut folders = Vec::new();
        for component in file.parent().into_iter().flat_map(Path::components) {
            match component {
                Component::Normal(name) => folders.push(name),
                Component::ParentDir => _ = folders.pop(),
                _ => {}
            }
        }
        let mut partition = Self::default();
        for (key, value) in folders.into_iter().filter_map(key_and_value) {
            let is_named = |(name, _): &(&str, _)| key.eq_ignore_ascii_case(name.as_bytes());
            if let Some(column) = COLUMNS.iter().position(is_named) {
                let value: &[u8] = if NULLS.contains(&value) { b"" } else { value };
                partition.texts[column] = Some(percent_decode(value).collect());
            }
        }
        partition
    }

    pub(super) fn has(&self, name: &str) -> bool {
        COLUMNS.iter().zip(&self.texts).any(|((own, _), text)| *own == name && text.is_some())
    }

    /// A row that has only the folders' cells.
    pub(super) fn cells(&self) -> [Cell<'_>; COLUMNS.len()] {
        self.texts.each_ref().map(|text| text.as_deref().map_or(Cell::Null, Cell::Text))
    }
}

fn key_and_value(folder: &OsStr) -> Option<(&[u8], &[u8])> {
    let name = folder.as_encoded_bytes();
    let sign = memchr::memchr(b'=', name)?;
    Some((&name[..sign], &name[sign + 1..]))
}

/// The files of a folder that holds one table: Parquet files, `key=value` folders and nothing else.
pub(crate) fn files_in(dir: &Path) -> Option<Vec<PathBuf>> {
    // Spark leaves `_SUCCESS` and hidden checksums beside them.
    let is_shown =
        |entry: &DirEntry| !matches!(entry.file_name().as_encoded_bytes(), [b'.' | b'_', ..]);
    let entries = WalkDir::new(dir).min_depth(1).follow_links(true).into_iter();
    let mut files = Vec::new();
    for entry in entries.filter_entry(is_shown) {
        let entry = entry.ok()?;
        if entry.file_type().is_dir() {
            key_and_value(entry.file_name())?;
        } else if entry.file_type().is_file() && entry.path().extension()? == "parquet" {
            files.push(entry.into_path());
        } else {
            return None;
        }
    }
    files.sort();
    Some(files).filter(|files| !files.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn machine(path: &str) -> Option<String> {
        let column = COLUMNS.iter().position(|(name, _)| *name == "machine").unwrap();
        let text = Partition::of(Path::new(path)).texts[column].clone()?;
        Some(String::from_utf8(text).unwrap())
    }

    #[test]
    fn the_nearest_folder_that_names_a_column_gives_its_cell() {
        for (path, expected) in [
            ("/t/machine=H100/year=2026/0.parquet", Some("H100")),
            ("/machine=A/Machine=H100%20SXM%2F80+=/0.parquet", Some("H100 SXM/80+=")),
            ("/t/machine=__HIVE_DEFAULT_PARTITION__/0.parquet", Some("")),
            ("/t/machine=H100/../0.parquet", None),
            ("/t/machine=H100.parquet", None),
        ] {
            assert_eq!(machine(path).as_deref(), expected, "{path}");
        }
    }
}
