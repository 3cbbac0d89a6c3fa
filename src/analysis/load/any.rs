//! Loads whatever a path holds: runs, RABBIT files, or the files of other harnesses.

use std::path::Path;

use walkdir::{DirEntry, WalkDir};

use super::{load_runs, sources};
use crate::formats::import;
use crate::formats::import::{FORMATS, Imported, Printed};
use crate::formats::rabbit::ordered_dict;
use crate::model::{Timestamp, Value};
use crate::run_dir::{Contents, RecordedTest, Run};
use crate::support::{Error, IoContext, Result, natural};

/// How far below a directory without results of its own they are looked for.
const DEEPEST: usize = 3;

/// The files of other harnesses at a path or below it, in the natural order of their names.
///
/// In a directory, one that cannot be read goes to `errors`.
pub(crate) fn imports_below(
    path: &Path,
    warnings: &mut Vec<String>,
    errors: &mut Vec<String>,
) -> Result<Vec<Imported>> {
    if !path.metadata().cannot("read", path)?.is_dir() {
        return Ok(Vec::from_iter(import::file(path, warnings)?));
    }
    let is_candidate = |entry: &DirEntry| {
        let name = sources::last_part(entry.path());
        entry.file_type().is_file()
            && [".json", ".xml"].iter().any(|end| name.trim_end_matches(".gz").ends_with(end))
    };
    // A run directory has its results in its own files.
    let entries = below(path, DEEPEST + 1)
        .filter_entry(|entry| !is_hidden(entry) && !holds_runs(entry.path()));
    let mut found = Vec::new();
    for entry in entries.flatten().filter(is_candidate) {
        match import::file(entry.path(), warnings) {
            Ok(None)
                if entry.depth() == 1 && entry.metadata().is_ok_and(|file| file.len() == 0) =>
            {
                errors.push(
                    Error::unusable(entry.path(), "it is empty; its writer may have failed")
                        .to_string(),
                );
            }
            Ok(imported) => found.extend(imported),
            Err(error) => errors.push(error.to_string()),
        }
    }
    found.extend(import::criterion(path, warnings));
    Ok(found)
}

fn below(dir: &Path, depth: usize) -> walkdir::IntoIter {
    WalkDir::new(dir)
        .min_depth(1)
        .max_depth(depth)
        .sort_by_key(|entry| natural(&entry.file_name().to_string_lossy()))
        .into_iter()
}

fn is_hidden(entry: &DirEntry) -> bool {
    entry.file_name().as_encoded_bytes().starts_with(b".")
}

fn as_run(Imported { path, session, results, .. }: Imported) -> Run {
    let test = |(result, output): (_, Printed)| {
        let sections: Vec<(Value, Value)> =
            output.sections().map(|(name, text)| (name.into(), text.into())).collect();
        RecordedTest::without_journal(
            result,
            if sections.is_empty() { String::new() } else { ordered_dict(&sections) },
            Vec::new(),
        )
    };
    Run {
        run_id: sources::last_part(&path),
        sessions: Vec::from_iter(session),
        results: results.into_iter().map(test).collect(),
        ..Run::default()
    }
}

fn holds_runs(dir: &Path) -> bool {
    dir.join("journal").is_dir() || sources::by_name(dir).is_ok_and(|files| !files.is_empty())
}

pub(crate) fn load_any(path: &Path, run_id: Option<&str>) -> Result<Contents> {
    // A pipe can be read only once.
    if holds_runs(path) || !(path.is_file() || path.is_dir()) {
        return load_runs(path, run_id);
    }
    let mut contents = Contents::default();
    contents.runs.extend(
        imports_below(path, &mut contents.warnings, &mut contents.errors)?.into_iter().map(as_run),
    );
    let mut parts = Vec::new();
    if path.is_dir() {
        parts.extend(sources::by_content(path)?.first().map(|_| path.to_owned()));
        let (mut entries, mut seen) = (below(path, DEEPEST), std::collections::HashSet::new());
        while let Some(entry) = entries.next() {
            if let Some(dir) =
                entry.ok().filter(|entry| !is_hidden(entry) && holds_runs(entry.path()))
            {
                if dir.file_type().is_dir() {
                    entries.skip_current_dir();
                }
                // A link such as `latest` must not make a run count twice.
                parts.extend(seen.insert(dir.path().canonicalize().ok()).then(|| dir.into_path()));
            }
        }
    } else if contents.runs.is_empty() {
        return load_runs(path, run_id);
    }
    for part in parts {
        let Contents { runs, warnings, errors } = load_runs(&part, run_id)?;
        contents.runs.extend(runs);
        contents.warnings.extend(warnings);
        contents.errors.extend(errors);
    }
    if contents.runs.is_empty() && run_id.is_none() {
        let seen = contents
            .errors
            .first()
            .or(contents.warnings.first())
            .map_or(String::new(), |warning| format!(" ({warning})"));
        return Err(Error::unusable(
            path,
            format!(
                "it has no journal/ folder, no RABBIT file and no file of {FORMATS}{seen}; name a run directory or a file"
            ),
        ));
    }
    let began = |run: &Run| run.sessions.first()?.start_timestamp.map(Timestamp::unix_micros);
    if contents.runs.iter().all(|run| began(run).is_some()) {
        contents.runs.sort_by_key(began);
    }
    contents.runs.retain(|run| run_id.is_none_or(|id| id == run.run_id));
    Ok(contents)
}
