//! Finds the sources of results in a path.

use std::fs;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::formats::import::{self, Imported};
use crate::formats::rabbit::read::{FileKind, Table};
use crate::formats::rabbit::{Format, read};
use crate::support::{Error, IoContext, Result, natural, some_of};

/// How far below a directory without results of its own they are looked for.
const DEEPEST: usize = 3;

/// The hidden folders in which pytest-benchmark and pytest-codspeed save their runs.
const HARNESS_FOLDERS: [&str; 2] = [".benchmarks", ".codspeed"];
/// How many entries below the deepest folders are looked at, to name results that lie too deep.
const MOST_DEEPER_ENTRIES: usize = 10_000;

pub(crate) enum Source {
    /// A run directory, a directory of RABBIT files, or a pipe, which can be read only once.
    Runs(PathBuf),
    /// A file that the user named: another harness's, or else RABBIT's.
    Named(PathBuf),
    /// A file that may be another harness's.
    Candidate(PathBuf),
    /// A directory that may have criterion's results below it.
    Criterion(PathBuf),
    /// A file or run directory that may hold results, but is not read where it lies.
    Misplaced(PathBuf),
}

/// What the sources of one path had besides results.
#[derive(Default)]
pub(crate) struct Search {
    pub(crate) warnings: Vec<String>,
    pub(crate) errors: Vec<String>,
    /// Whether an empty file is a run without results, and not an error.
    pub(crate) takes_empty_files: bool,
    left_out: Vec<PathBuf>,
}

/// The sources in a path: other harnesses' files in the natural order of their names, then runs.
pub(super) fn sources(path: &Path) -> Result<Vec<Source>> {
    if holds_runs(path) || !(path.is_file() || path.is_dir()) {
        return Ok(vec![Source::Runs(path.to_owned())]);
    }
    let mut sources = harness_sources(path)?;
    if path.is_dir() {
        let own = by_content(path)?;
        sources.retain(|source| !matches!(source, Source::Misplaced(file) if own.contains(file)));
        sources.extend(own.first().map(|_| Source::Runs(path.to_owned())));
        let (mut entries, mut seen) = (below(path, DEEPEST), std::collections::HashSet::new());
        while let Some(entry) = entries.next() {
            let Ok(entry) = entry else { continue };
            let is_run = !is_hidden(&entry) && holds_runs(entry.path());
            if entry.file_type().is_dir() && (is_run || is_hidden(&entry)) {
                entries.skip_current_dir();
            }
            // A link such as `latest` must not make a run count twice.
            if is_run && seen.insert(entry.path().canonicalize().ok()) {
                sources.push(Source::Runs(entry.into_path()));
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
    let (mut sources, mut entries, mut deeper) = (Vec::new(), below(path, usize::MAX), 0);
    while let Some(entry) = entries.next() {
        let Ok(entry) = entry else { continue };
        let (is_dir, is_near) = (entry.file_type().is_dir(), entry.depth() <= DEEPEST + 1);
        let is_run = is_dir && holds_runs(entry.path());
        deeper += usize::from(!is_near);
        // A run directory has its results in its own files.
        if is_dir
            && (is_run
                || is_hidden(&entry)
                || (entry.depth() > DEEPEST && deeper > MOST_DEEPER_ENTRIES))
        {
            entries.skip_current_dir();
        }
        let is_file = !is_dir && entry.path().is_file();
        let has = |endings: &[&str]| is_file && has_ending(entry.path(), endings);
        if is_hidden(&entry) || import::is_of_criterion(entry.path()) {
            continue;
        } else if is_near && has(&["json", "jsonl", "xml", "txt", "log", "out"]) {
            sources.push(Source::Candidate(entry.into_path()));
        } else if has(&["json", "xml", "csv", "tsv", "yml", "yaml"])
            || (is_run && entry.depth() > DEEPEST)
        {
            sources.push(Source::Misplaced(entry.into_path()));
        }
    }
    sources.push(Source::Criterion(path.to_owned()));
    Ok(sources)
}

fn has_ending(path: &Path, endings: &[&str]) -> bool {
    let name = last_part(path).to_lowercase();
    name.trim_end_matches(".gz")
        .rsplit_once('.')
        .is_some_and(|(_, ending)| endings.contains(&ending))
}

impl Search {
    /// A source's results, if they are another harness's.
    pub(crate) fn import(&mut self, source: &Source) -> Result<Option<Imported>> {
        match source {
            Source::Runs(_) => Ok(None),
            Source::Named(path) => import::file(path, &mut self.warnings),
            Source::Criterion(dir) => Ok(import::criterion(dir, &mut self.warnings)),
            Source::Candidate(path) => Ok(self
                .candidate(path)
                .map_err(|error| self.errors.push(error.to_string()))
                .unwrap_or_default()),
            Source::Misplaced(path) => {
                self.left_out.push(path.clone());
                Ok(None)
            }
        }
    }

    fn candidate(&mut self, path: &Path) -> Result<Option<Imported>> {
        // Most text files are notes or logs.
        let should_hold_results = !has_ending(path, &["txt", "jsonl", "log", "out"]);
        let is_empty = path.metadata().is_ok_and(|file| file.len() == 0);
        if should_hold_results && is_empty {
            let error = Error::unusable(path, "it is empty; its writer may have failed");
            if !self.takes_empty_files {
                return Err(error);
            }
            self.warnings.push(format!("{} is empty; its writer may have failed", path.display()));
            return Ok(Some(Imported::blank(path)));
        }
        let imported = import::file(path, &mut self.warnings)?;
        let may_be_begun = imported.is_none() && should_hold_results && self.takes_empty_files;
        if may_be_begun && import::is_only_begun(path)? {
            self.warnings.push(format!("{} is cut off before any result", path.display()));
            return Ok(Some(Imported::blank(path)));
        }
        let is_left_out =
            imported.is_none() && (should_hold_results || (is_empty && has_ending(path, &["txt"])));
        self.left_out.extend(is_left_out.then(|| path.to_owned()));
        Ok(imported)
    }

    /// Notes the JSON and XML files in a run directory, which is read by its own files alone.
    pub(super) fn pass_over_strays(&mut self, dir: &Path) {
        let files = entries(dir).unwrap_or_default().into_iter();
        self.left_out.extend(files.filter(|file| has_ending(file, &["json", "xml"])));
    }

    /// The warnings, of which the last names what was left out, and the errors.
    pub(crate) fn end(mut self) -> (Vec<String>, Vec<String>) {
        let names = Vec::from_iter(self.left_out.iter().map(|path| path.to_string_lossy()));
        self.warnings.extend((!names.is_empty()).then(|| {
            format!(
                "left out, as not recognised or not searched there: {}; name a file to read it",
                some_of(&names, 5)
            )
        }));
        (self.warnings, self.errors)
    }
}

fn below(dir: &Path, depth: usize) -> walkdir::IntoIter {
    let walk = WalkDir::new(dir).min_depth(1).max_depth(depth);
    walk.sort_by_key(|entry| natural(&entry.file_name().to_string_lossy())).into_iter()
}

fn is_hidden(entry: &DirEntry) -> bool {
    entry.file_name().as_encoded_bytes().starts_with(b".")
        && !HARNESS_FOLDERS.iter().any(|name| entry.file_name() == *name)
}

pub(crate) fn holds_runs(dir: &Path) -> bool {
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
