//! The results that a command leaves at `{results}`.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;

use indexmap::{IndexMap, IndexSet};
use tempfile::TempDir;

use crate::ingest::infer::labels::label_namesakes;
use crate::ingest::load_with;
use crate::judge::compare::Gate;
use crate::measure::Warning;
use crate::measure::command::{Placeholders, mentions};
use crate::measure::temporary::temporary_folder;
use crate::model::{Contents, Metric, PerfResult, Side};
use crate::run_dir::ReadOptions;
use crate::support::{Result, some_of};

const PLACEHOLDER: &str = "results";

/// Whether a command has `{results}`.
pub(crate) fn runs_a_suite(words: &[OsString]) -> bool {
    words.iter().any(|word| mentions(word, PLACEHOLDER))
}

/// A path that does not exist yet, so that a harness can make it a file or a directory.
pub(super) struct Suite(TempDir);

impl Suite {
    pub(super) fn new() -> Result<Self> {
        temporary_folder().map(Self)
    }

    /// `None` if the command has no `{results}`.
    pub(super) fn of(words: &[OsString]) -> Result<Option<Self>> {
        runs_a_suite(words).then(Self::new).transpose()
    }

    fn path(&self) -> PathBuf {
        self.0.path().join(PLACEHOLDER)
    }

    pub(super) fn placeholders(&self) -> Placeholders {
        Placeholders(vec![(PLACEHOLDER.to_owned(), self.path().to_string_lossy().into_owned())])
    }

    /// Also reads what stands beside the path, such as `{results}.json`. The error is a result's reason.
    pub(super) fn read(self, warnings: &mut Vec<Warning>) -> Result<Vec<PerfResult>, String> {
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

/// For each side, the judged metrics that each test of a suite has given so far.
#[derive(Default)]
pub(super) struct Expected(HashMap<(String, Option<u32>), [IndexSet<String>; 2]>);

impl Expected {
    /// A valid test must give a number for each metric for which it has given one, here or in the base.
    pub(super) fn check(
        &mut self,
        side: Side,
        results: &[PerfResult],
        gate: &Gate,
    ) -> Result<(), String> {
        let mut given = IndexMap::<_, IndexSet<String>>::new();
        for result in results.iter().filter(|result| result.is_valid()) {
            let name = &result.perf_case_name;
            let counts = |metric: &Metric| {
                let rule = gate.rule(name, &metric.name);
                // Which parts are large enough to keep differs from round to round.
                let is_part = metric.part_of.is_some() || rule.part_of.is_some();
                let is_ignored = rule.ignore == Some(true) || is_part;
                gate.selects(&metric.name) && !is_ignored && !metric.value.as_f64().is_nan()
            };
            let own = result.metrics.iter().filter(|metric| counts(metric)).map(Metric::identity);
            given.entry((name.clone(), result.rank)).or_default().extend(own);
        }
        for (test, own) in given {
            let (name, known) = (test.0.clone(), self.0.entry(test).or_default());
            if let Some(metric) =
                known[..=side as usize].iter().flatten().find(|it| !own.contains(*it))
            {
                return Err(format!(
                    "{name} gave no number for {metric} (--ignore leaves a metric out)"
                ));
            }
            known[side as usize] = own;
        }
        Ok(())
    }
}
