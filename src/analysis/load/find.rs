//! Finds the sources of results in a path.

use std::fs;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::formats::import::{self, Imported};
use crate::formats::rabbit::read::{FileKind, Table};
use crate::formats::rabbit::{Format, read};
use crate::support::{Error, IoContext, Result, natural};

/// How far below a directory without results of its own they are looked for.
const DEEPEST: usize = 3;

pub(crate) enum Source {
    /// A run directory, a directory of RABBIT files, or a pipe, which can be read only once.
    Runs(PathBuf),
    /// A file that the user named: another harness's, or else RABBIT's.
    Named(PathBuf),
    /// A file that may be another harness's, and whether it lies directly in the named directory.
    Candidate(PathBuf, bool),
    /// A directory that may have criterion's results below it.
    Criterion(PathBuf),
}

/// The sources in a path: other harnesses' files in the natural order of their names, then runs.
pub(super) fn sources(path: &Path) -> Result<Vec<Source>> {
    if holds_runs(path) || !(path.is_file() || path.is_dir()) {
        return Ok(vec![Source::Runs(path.to_owned())]);
    }
    let mut sources = harness_sources(path)?;
    if path.is_dir() {
        sources.extend(by_content(path)?.first().map(|_| Source::Runs(path.to_owned())));
        let (mut entries, mut seen) = (below(path, DEEPEST), std::collections::HashSet::new());
        while let Some(entry) = entries.next() {
            if let Some(dir) =
                entry.ok().filter(|entry| !is_hidden(entry) && holds_runs(entry.path()))
            {
                if dir.file_type().is_dir() {
                    entries.skip_current_dir();
                }
                // A link such as `latest` must not make a run count twice.
                sources.extend(
                    seen.insert(dir.path().canonicalize().ok())
                        .then(|| Source::Runs(dir.into_path())),
                );
            }
        }
    }
    Ok(sources)
}

/// Where other harnesses' results may be, at a path or below it.
pub(crate) fn harness_sources(path: &Path) -> Result<Vec<Source>> {
    if !path.metadata().cannot("read", path)?.is_dir() {
        return Ok(vec![Source::Named(path.to_owned())]);
    }
    let candidate = |entry: DirEntry| {
        let name = last_part(entry.path());
        let has_ending =
            [".json", ".xml"].iter().any(|end| name.trim_end_matches(".gz").ends_with(end));
        (entry.file_type().is_file() && has_ending)
            .then(|| Source::Candidate(entry.path().to_owned(), entry.depth() == 1))
    };
    // A run directory has its results in its own files.
    let entries = below(path, DEEPEST + 1)
        .filter_entry(|entry| !is_hidden(entry) && !holds_runs(entry.path()));
    Ok(entries
        .flatten()
        .filter_map(candidate)
        .chain([Source::Criterion(path.to_owned())])
        .collect())
}

impl Source {
    /// Its results, if they are another harness's. A candidate that cannot be read goes to `errors`.
    pub(crate) fn import(
        &self,
        warnings: &mut Vec<String>,
        errors: &mut Vec<String>,
    ) -> Result<Option<Imported>> {
        match self {
            Self::Runs(_) => Ok(None),
            Self::Named(path) => import::file(path, warnings),
            Self::Criterion(dir) => Ok(import::criterion(dir, warnings)),
            Self::Candidate(path, is_at_top) => {
                let imported = match path.metadata().is_ok_and(|file| *is_at_top && file.len() == 0)
                {
                    true => Err(Error::unusable(path, "it is empty; its writer may have failed")),
                    false => import::file(path, warnings),
                };
                Ok(imported.map_err(|error| errors.push(error.to_string())).unwrap_or_default())
            }
        }
    }
}

fn below(dir: &Path, depth: usize) -> walkdir::IntoIter {
    let walk = WalkDir::new(dir).min_depth(1).max_depth(depth);
    walk.sort_by_key(|entry| natural(&entry.file_name().to_string_lossy())).into_iter()
}

fn is_hidden(entry: &DirEntry) -> bool {
    entry.file_name().as_encoded_bytes().starts_with(b".")
}

pub(super) fn holds_runs(dir: &Path) -> bool {
    dir.join("journal").is_dir() || by_name(dir).is_ok_and(|files| !files.is_empty())
}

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
pub(crate) fn by_name(dir: &Path) -> Result<Vec<(PathBuf, FileKind)>> {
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
    Ok(entries(dir)?
        .into_iter()
        .filter(is_candidate)
        .filter(|path| read::is_rabbit(path))
        .collect())
}
