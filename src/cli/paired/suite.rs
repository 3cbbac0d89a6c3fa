//! The results that a command leaves at `{results}`.

use std::ffi::OsString;
use std::path::PathBuf;

use tempfile::TempDir;

use crate::analysis::load::load_with;
use crate::analysis::load::parts::label_namesakes;
use crate::cli::process::{Placeholders, mentions};
use crate::model::{Contents, PerfResult};
use crate::run_dir::ReadOptions;
use crate::support::{IoContext, Result, some_of};

const PLACEHOLDER: &str = "results";

/// A path that does not exist yet, so that a harness can make it a file or a directory.
pub(super) struct Suite(TempDir);

impl Suite {
    pub(super) fn new() -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("perfscribe-").tempdir();
        folder.map(Self).cannot("write in", &std::env::temp_dir())
    }

    /// `None` if the command has no `{results}`.
    pub(super) fn of(words: &[OsString]) -> Result<Option<Self>> {
        words.iter().any(|word| mentions(word, PLACEHOLDER)).then(Self::new).transpose()
    }

    fn path(&self) -> PathBuf {
        self.0.path().join(PLACEHOLDER)
    }

    pub(super) fn placeholders(&self) -> Placeholders {
        Placeholders(vec![(PLACEHOLDER.to_owned(), self.path().to_string_lossy().into_owned())])
    }

    /// Also reads what stands beside the path, such as `{results}.json`. The error is a result's reason.
    pub(super) fn read(self, warnings: &mut Vec<String>) -> Result<Vec<PerfResult>, String> {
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
        warnings.extend(damage.iter().map(|warning| shorten(warning)));
        if !errors.is_empty() {
            return Err(shorten(&some_of(&errors, 3)));
        }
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
        if results.is_empty() { Err("{results} holds no result".to_owned()) } else { Ok(results) }
    }
}
