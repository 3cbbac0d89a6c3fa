//! The results that a command leaves at `{results}`.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use super::Warning;
use super::command::{Placeholders, mentions};
use super::temporary::temporary_folder;
use crate::ingest::infer::labels::label_namesakes;
use crate::ingest::load_with;
use crate::model::{Contents, Incomplete, Map, PerfResult};
use crate::run_dir::ReadOptions;
use crate::support::{Result, some_of};

const PLACEHOLDER: &str = "results";

/// Whether a command has `{results}`.
pub(crate) fn runs_a_suite(words: &[OsString]) -> bool {
    words.iter().any(|word| mentions(word, PLACEHOLDER))
}

/// A path that does not exist yet, so that a harness can make it a file or a directory.
pub(crate) struct Suite(TempDir);

impl Suite {
    fn new() -> Result<Self> {
        temporary_folder().map(Self)
    }

    /// `None` if the command has no `{results}`.
    pub(crate) fn of(words: &[OsString]) -> Result<Option<Self>> {
        runs_a_suite(words).then(Self::new).transpose()
    }

    fn path(&self) -> PathBuf {
        self.0.path().join(PLACEHOLDER)
    }

    pub(crate) fn placeholders(&self) -> Placeholders {
        Placeholders(vec![(PLACEHOLDER.to_owned(), self.path().to_string_lossy().into_owned())])
    }

    /// Reads the results and the software that they state, and makes room for the next run's.
    pub(super) fn take(
        &self,
        warnings: &mut Vec<Warning>,
    ) -> Result<(Vec<PerfResult>, Map), String> {
        let read = self.read(warnings);
        for entry in self.0.path().read_dir().into_iter().flatten().flatten() {
            let path = entry.path();
            let removed = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
            removed.map_err(|error| format!("cannot remove {}: {error}", path.display()))?;
        }
        read
    }

    /// Also reads what stands beside the path, such as `{results}.json`. The error is a result's reason.
    fn read(&self, warnings: &mut Vec<Warning>) -> Result<(Vec<PerfResult>, Map), String> {
        let written = Vec::from_iter(self.0.path().read_dir().into_iter().flatten().flatten());
        let root = match &written[..] {
            [] => return Err("it wrote nothing to {results}".to_owned()),
            [only] => only.path(),
            _ => self.0.path().to_owned(),
        };
        // The path is gone by the time that anybody reads the message.
        let shorten = |text: &str| text.replace(&*self.path().to_string_lossy(), "{results}");
        let options = ReadOptions { for_verdicts: true, ..ReadOptions::default() };
        let Contents { mut runs, warnings: damage, errors } =
            load_with(&root, options).map_err(|error| shorten(&error.to_string()))?;
        warnings.extend(damage.iter().map(|warning| Warning::Forwarded(shorten(warning))));
        if !errors.is_empty() {
            return Err(shorten(&some_of(&errors, 3)));
        }
        if runs.iter().any(|run| run.incomplete() == Some(Incomplete::CutOff)) {
            return Err("what it wrote to {results} is cut off".to_owned());
        }
        let sessions = runs.iter().flat_map(|run| &run.sessions);
        let software = sessions.flat_map(|session| session.software.clone()).collect();
        let mut files = Vec::from_iter(runs.iter_mut().filter_map(|run| {
            Some((run.file.clone()?, run.results.iter_mut().map(|test| &mut test.result).collect()))
        }));
        label_namesakes(&mut files);
        let tests = runs.into_iter().flat_map(|run| run.results);
        let results = Vec::from_iter(tests.map(|test| PerfResult {
            log_file: None,
            attachments: Vec::new(),
            ..test.result
        }));
        if results.is_empty() {
            Err("{results} holds no result".to_owned())
        } else {
            Ok((results, software))
        }
    }
}
