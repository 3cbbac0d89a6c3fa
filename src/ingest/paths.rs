//! The one way from paths to the table, for every command that judges, keeps or exports values.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::deriver::Deriver;
use super::source::{Given, Source, SourceKind};
use super::tables::{Reading, Tables};
use super::{ancestry, table_of_runs};
use crate::dataset::{Table, repeats};
use crate::support::{Error, Result, some_of};

/// Each path once, even if it is on both sides.
pub(crate) fn given_paths(base: &[PathBuf], new: &[PathBuf]) -> Vec<Given> {
    let mut all = IndexMap::new();
    for (paths, is_new) in [(new, true), (base, false)] {
        for path in paths {
            let blank = Given { path: path.clone(), is_base: false, is_new: false };
            let given = all.entry(path.canonicalize().unwrap_or(path.clone())).or_insert(blank);
            given.is_new |= is_new;
            given.is_base |= !is_new;
        }
    }
    all.into_values().collect()
}

impl Tables {
    /// Reads paths that are no sides of a comparison.
    pub(crate) fn of(paths: &[PathBuf], reading: &Reading) -> Result<Self> {
        Self::read(&given_paths(&[], paths), reading)
    }

    /// A row that several paths of one side have counts once.
    pub(crate) fn read(given: &[Given], reading: &Reading) -> Result<Self> {
        let mut all = Self::default();
        let deriver = Deriver::new(reading.derived);
        // For each side, the parts of the tables that may repeat each other's rows.
        let mut parts = [Vec::new(), Vec::new()];
        let mut with_runs = Vec::new();
        for (index, path) in given.iter().enumerate() {
            let Some(tables) = all.read_table(path, reading)? else {
                with_runs.push(index);
                continue;
            };
            let source = all.sources.len() as u32;
            all.sources.push(Source::new(SourceKind::Table, index, path));
            for mut table in tables {
                table.edit_contexts(|context| context.unstored.source = source);
                deriver.add_rows(&mut table);
                parts[usize::from(path.is_new)].push(repeats::Part {
                    origin: index,
                    table: all.tables.len(),
                    rows: 0..table.rows.len(),
                });
                all.tables.push(table);
            }
        }
        if !with_runs.is_empty() {
            for own in table_of_runs::read(given, &with_runs, reading, &deriver, &mut all)? {
                let source = &all.sources[own.source];
                // One path may hold a journal twice, but files of one name in it are different runs.
                let origin = if source.kind == SourceKind::Journal {
                    given.len() + own.source
                } else {
                    source.given
                };
                parts[usize::from(source.is_new)].push(repeats::Part {
                    origin,
                    table: all.tables.len() - 1,
                    rows: own.rows,
                });
            }
        }
        all.omissions = deriver.notes();
        all.apply_labels(reading);
        parts.iter_mut().for_each(|parts| parts.sort_by_key(|part| part.origin));
        repeats::remove(&mut all.tables, &parts);
        let paths: Vec<&Path> = given.iter().map(|given| given.path.as_path()).collect();
        ancestry::complete(&mut all.tables, &paths);
        Ok(all)
    }

    /// `None` unless the path's rows are a table already.
    #[cfg(feature = "analysis")]
    fn read_table(&mut self, given: &Given, reading: &Reading) -> Result<Option<Vec<Table>>> {
        let Some(kind) = super::table_kind::TableKind::of(&given.path) else { return Ok(None) };
        let (warnings, errors) = (&mut self.warnings, &mut self.errors);
        kind.read(&given.path, reading.progress, warnings, errors, &mut self.losses).map(Some)
    }

    #[cfg(not(feature = "analysis"))]
    fn read_table(&mut self, _: &Given, _: &Reading) -> Result<Option<Vec<Table>>> {
        Ok(None)
    }

    fn apply_labels(&mut self, reading: &Reading) {
        let (labels, sources) = (reading.labels, &self.sources);
        for table in &mut self.tables {
            table.edit_contexts(|context| {
                if sources[context.unstored.source as usize].is_new {
                    labels.apply_to(context);
                }
            });
        }
    }

    /// A gate must not pass because the row that regressed could not be read.
    pub(crate) fn without_losses(mut self) -> Result<Self> {
        self.errors.append(&mut self.losses);
        self.without_errors()
    }

    pub(crate) fn without_errors(self) -> Result<Self> {
        if self.errors.is_empty() {
            Ok(self)
        } else {
            Err(Error::refusal("unreadable_rows", some_of(&self.errors, 3)))
        }
    }

    /// It is an error if they have no row.
    pub(crate) fn with_rows(self, paths: &[PathBuf]) -> Result<Self> {
        if self.tables.iter().any(|table| !table.rows.is_empty()) {
            return Ok(self);
        }
        let problem = self.errors.iter().chain(&self.warnings).next();
        let cause = problem.map_or(String::new(), |problem| format!(" ({problem})"));
        Err(Error::unusable(&paths[0], format!("it holds no result{cause}")))
    }
}
