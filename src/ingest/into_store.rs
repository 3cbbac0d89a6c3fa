//! Adds what some paths hold to a history.

use std::path::PathBuf;

use super::source::{Source, SourceKind};
use super::tables::{Reading, Tables};
use crate::dataset::store::{Added, Addition, Origin, Store};
use crate::dataset::{Labels, Table};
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
