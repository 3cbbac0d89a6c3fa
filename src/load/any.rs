//! Loads whatever a path holds: runs, RABBIT files, or the files of other harnesses.

use std::path::Path;

use super::{load_runs, sources};
use crate::error::{Error, IoContext, Result};
use crate::exchange::import::{self, FORMATS, Imported};
use crate::model::{Timestamp, Value};
use crate::rabbit::ordered_dict;
use crate::store::{Contents, RecordedTest, Run};

/// How far below a directory without results of its own they are looked for.
const DEEPEST: usize = 3;

/// The files of other harnesses at a path or directly in it, in the order of their names.
pub(crate) fn imports(path: &Path, warnings: &mut Vec<String>) -> Result<Vec<Imported>> {
    if !path.metadata().cannot("read", path)?.is_dir() {
        return Ok(Vec::from_iter(import::file(path, warnings)?));
    }
    let mut found = Vec::new();
    for file in sources::entries(path)?.iter().filter(|file| file.is_file()) {
        if [".json", ".xml"]
            .iter()
            .any(|end| sources::last_part(file).trim_end_matches(".gz").ends_with(end))
        {
            found.extend(
                import::file(file, warnings)
                    .map_err(|error| warnings.push(error.to_string()))
                    .ok()
                    .flatten(),
            );
        }
    }
    Ok(found)
}

/// Those of a directory's tree, and criterion's.
pub(crate) fn imports_below(path: &Path, warnings: &mut Vec<String>) -> Result<Vec<Imported>> {
    let mut found = imports(path, warnings)?;
    if path.is_dir() {
        let below = walkdir::WalkDir::new(path)
            .min_depth(1)
            .max_depth(DEEPEST)
            .sort_by_file_name()
            .into_iter();
        for dir in below
            .filter_entry(|entry| {
                entry.file_type().is_dir() && !sources::last_part(entry.path()).starts_with('.')
            })
            .flatten()
        {
            found.extend(
                imports(dir.path(), warnings)
                    .map_err(|error| warnings.push(error.to_string()))
                    .unwrap_or_default(),
            );
        }
        found.extend(import::criterion(path, warnings));
    }
    Ok(found)
}

fn as_run(Imported { path, session, results, .. }: Imported) -> Run {
    let test = |(result, output): (_, [String; 2])| {
        let sections =
            ["stdout", "stderr"].into_iter().zip(output).filter(|(_, text)| !text.is_empty());
        let sections: Vec<(Value, Value)> =
            sections.map(|(name, text)| (name.into(), text.into())).collect();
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
    contents.runs.extend(imports_below(path, &mut contents.warnings)?.into_iter().map(as_run));
    let mut parts = Vec::new();
    if path.is_dir() {
        parts.extend(sources::by_content(path)?.first().map(|_| path.to_owned()));
        let mut below = walkdir::WalkDir::new(path)
            .min_depth(1)
            .max_depth(DEEPEST)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter();
        let mut seen = std::collections::HashSet::new();
        while let Some(entry) = below.next() {
            if let Some(dir) =
                entry.ok().filter(|entry| entry.file_type().is_dir() && holds_runs(entry.path()))
            {
                below.skip_current_dir();
                parts.extend(seen.insert(dir.path().canonicalize().ok()).then(|| dir.into_path()));
            }
        }
        // Junit files and the like within a run's own directory are of that same run.
        if parts.iter().any(|part| part != path) {
            contents = Contents::default();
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
        let seen =
            contents.warnings.first().map_or(String::new(), |warning| format!(" ({warning})"));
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
