//! Where rows came from: the paths that were given, and the runs and tables in them.

use std::path::PathBuf;

use crate::model::{HarnessFile, Run};

/// A path as the user gave it. Outside a comparison, every path counts as new.
#[derive(Debug, Clone)]
pub(crate) struct Given {
    pub(crate) path: PathBuf,
    pub(crate) is_base: bool,
    pub(crate) is_new: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum SourceKind {
    /// A history, or a file whose rows are a table already. It may hold many runs.
    Table,
    /// A run that journals hold.
    Journal,
    /// A run of RABBIT rows without a journal.
    Rows,
    /// A file of another harness.
    File,
}

/// One run, or one table. Each context has the number of its source.
#[derive(Debug, Clone)]
pub(crate) struct Source {
    pub(crate) kind: SourceKind,
    /// The index of the path in which it was found.
    pub(crate) given: usize,
    pub(crate) is_base: bool,
    pub(crate) is_new: bool,
    /// Its sessions, without results. A table has none.
    pub(crate) run: Run,
    /// Its own file or folder, with links resolved.
    pub(crate) real_path: PathBuf,
    /// Its place below the given path. A run directory has a folder and no stem.
    pub(crate) place: HarnessFile,
    /// When it began, in microseconds since 1970.
    pub(crate) time: i64,
    /// Whether it states that time itself.
    pub(crate) is_dated: bool,
    /// When a journal took its first result, or 0.
    pub(crate) recorded_at: i64,
    /// Equal for runs with the same tests and values.
    pub(crate) digest: u64,
    pub(crate) is_empty: bool,
    /// What its path has in common with that of the same thing on other nights.
    pub(crate) label: String,
    /// The numbers in its path that are no part of its label.
    pub(crate) stamp: Vec<String>,
    /// What was inferred from its place.
    pub(crate) environment: Option<String>,
    pub(crate) batch: Option<String>,
}

impl Source {
    pub(crate) fn new(kind: SourceKind, index: usize, given: &Given) -> Self {
        Self {
            kind,
            given: index,
            is_base: given.is_base,
            is_new: given.is_new,
            run: Run::default(),
            real_path: PathBuf::new(),
            place: HarnessFile::default(),
            time: 0,
            is_dated: true,
            recorded_at: 0,
            digest: 0,
            is_empty: false,
            label: String::new(),
            stamp: Vec::new(),
            environment: None,
            batch: None,
        }
    }

    /// What people call its run: the path of a harness's file, or else the run's id.
    pub(crate) fn shown_id(&self) -> Option<&str> {
        match self.kind {
            SourceKind::Table => None,
            SourceKind::File => Some(&self.place.path),
            SourceKind::Journal | SourceKind::Rows => Some(&self.run.run_id),
        }
    }
}
