//! Finds the RABBIT files in a directory.

use std::fs;
use std::path::{Path, PathBuf};

use crate::formats::rabbit::read::{Identity, Table};
use crate::formats::rabbit::{Format, read};
use crate::formats::text_input::SavedFile;
use crate::support::{IoContext, Result};

/// The name of what a path leads to, even if the path is `.`.
pub(crate) fn last_part(path: &Path) -> String {
    let whole = if path.file_name().is_some() {
        path.to_owned()
    } else {
        path.canonicalize().unwrap_or_default()
    };
    whole.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The format that a file's name says.
pub(crate) fn format_of(path: &Path) -> Option<Format> {
    Format::of_extension(last_part(path).to_lowercase().trim_end_matches(".gz").rsplit_once('.')?.1)
}

pub(super) fn stem(path: &Path) -> PathBuf {
    Path::new(last_part(path).trim_end_matches(".gz")).with_extension("")
}

/// The entries of a directory that are not hidden, sorted.
pub(crate) fn entries(dir: &Path) -> Result<Vec<PathBuf>> {
    let entries =
        fs::read_dir(dir).cannot("read", dir)?.map(|entry| entry.map(|entry| entry.path()));
    let mut paths: Vec<PathBuf> = entries.collect::<Result<_, _>>().cannot("read", dir)?;
    paths.retain(|path| !last_part(path).starts_with('.'));
    paths.sort();
    Ok(paths)
}

/// The files that have one of RABBIT's names, with what each name says.
pub(crate) fn by_name(dir: &Path) -> Result<Vec<(PathBuf, Identity)>> {
    let named = |path: PathBuf| {
        Table::of_file_name(&path).filter(|_| path.is_file()).map(|named| (path, named))
    };
    Ok(entries(dir)?.into_iter().filter_map(named).collect())
}

/// The other CSV and YAML files that begin as a RABBIT file does.
pub(crate) fn by_content(dir: &Path) -> Result<Vec<PathBuf>> {
    let is_candidate = |path: &PathBuf| {
        format_of(path).is_some() && path.is_file() && Table::of_file_name(path).is_none()
    };
    let is_rabbit = |path: &PathBuf| {
        SavedFile::open(path).and_then(|file| file.head()).is_ok_and(|head| read::is_rabbit(&head))
    };
    Ok(entries(dir)?.into_iter().filter(is_candidate).filter(is_rabbit).collect())
}
