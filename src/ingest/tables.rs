//! What is asked of a reading of paths as tables, and what it gives.

use super::infer::Inference;
use super::rows_of_runs::Keep;
use super::sample_lists::SampleLists;
use super::source::Source;
use crate::dataset::{Labels, Table};
use crate::model::{Deferred, Derived};
use crate::support::Progress;

pub(crate) struct Reading<'a> {
    pub(crate) derived: &'a [Derived],
    /// What the user says of the new side's runs.
    pub(crate) labels: &'a Labels,
    pub(crate) keep: Keep,
    /// Whether the new side was said to have several runs.
    pub(crate) has_several_new_runs: bool,
    pub(crate) progress: &'a Progress,
}

impl<'a> Reading<'a> {
    /// For the rows alone, as their files have them.
    pub(crate) fn of_rows(derived: &'a [Derived], progress: &'a Progress) -> Self {
        static NONE: Labels = Labels::NONE;
        Self { derived, labels: &NONE, keep: Keep::Rows, has_several_new_runs: false, progress }
    }
}

/// Rows, with where they came from and what went wrong in reading them.
#[derive(Default)]
pub(crate) struct Tables {
    pub(crate) tables: Vec<Table>,
    pub(crate) sources: Vec<Source>,
    pub(crate) inferences: Vec<Inference>,
    /// Why derived metrics are missing.
    pub(crate) omissions: Vec<String>,
    pub(crate) warnings: Vec<String>,
    /// What could not be read, and is missing here.
    pub(crate) errors: Vec<String>,
    /// Files whose rows are lost. The warnings name them too, since only a gate must refuse the rest.
    pub(crate) losses: Vec<String>,
    /// What the rows' details refer to.
    pub(crate) samples: SampleLists,
    pub(crate) tests: Vec<Deferred>,
}

impl Tables {
    /// All that there is to say where nothing is judged.
    pub(crate) fn take_all_warnings(&mut self) -> Vec<String> {
        let mut all = std::mem::take(&mut self.warnings);
        all.append(&mut self.omissions);
        all.extend(self.inferences.drain(..).map(|inference| inference.to_string()));
        all
    }
}
