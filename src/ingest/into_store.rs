//! Adds what some paths hold to a history.

use std::collections::HashSet;
use std::path::PathBuf;

use super::source::{Source, SourceKind};
use super::tables::{Reading, Tables};
use crate::dataset::store::{Added, Addition, Origin, Store};
use crate::dataset::{Labels, Table};
use crate::sensors::host::{labels_from_ci, labels_from_variables};
use crate::support::{Progress, Result};

impl Store {
    /// Adds whatever [`load`](crate::load()) reads.
    ///
    /// What the store has already is passed over, or corrected if its value or its labels differ.
    pub fn add(&self, paths: &[PathBuf], labels: &Labels) -> Result<Added> {
        let progress = Progress::default();
        let read = Tables::of(paths, &Reading { labels, ..Reading::of_rows(&[], &progress) })?;
        self.add_read(read, labels, &progress)
    }

    /// `labels` are those with which it was read.
    pub(crate) fn add_read(
        &self,
        mut read: Tables,
        labels: &Labels,
        progress: &Progress,
    ) -> Result<Added> {
        let mut added =
            Added { warnings: read.take_all_warnings(), errors: read.errors, ..Added::default() };
        let origin = |source: &Source| Origin {
            path: source.given,
            is_table: source.kind == SourceKind::Table,
        };
        let origins = read.sources.iter().map(origin).collect();
        self.add_table(
            Addition { table: Table::joined(read.tables), labels, origins },
            progress,
            &mut added,
        )?;
        Ok(added)
    }
}

impl Tables {
    /// Gives the runs that state none the labels of this process's variables, or else of its CI job.
    pub(crate) fn fill_in_labels(&mut self) {
        // A table, or a folder with several nights, is not the work of this job.
        let mut labels = HashSet::new();
        let is_of_this_job = self.sources.iter().all(|source| {
            source.kind != SourceKind::Table && labels.insert((source.given, &source.label))
        });
        let of_job = if is_of_this_job { labels_from_ci() } else { Default::default() };
        let defaults = labels_from_variables().or(of_job);
        for table in &mut self.tables {
            table.edit_contexts(|context| {
                context.environment = context.environment.take().or(defaults.environment.clone());
                context.batch = context.batch.take().or(defaults.batch.clone());
                context.shard = context.shard.take().or(defaults.shard.clone());
            });
        }
    }
}
