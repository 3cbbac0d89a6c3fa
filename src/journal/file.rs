//! The state that the readers of one journal share: its sample columns and its damaged lines.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};

use crate::model::GpuSample;
use crate::support::{IoContext, Result, lock};

/// Further damaged lines are named without their causes.
const MOST_CAUSES: usize = 10;

/// A column of samples, and whether this release has a field for it.
pub(super) type Column = (String, bool);

#[derive(Debug)]
pub(crate) struct JournalFile {
    pub(crate) path: Arc<Path>,
    pub(super) columns: Arc<[Column]>,
    /// Our own file stays open, since its path may be deleted. Any other is opened when needed.
    held: Option<Arc<File>>,
    /// The cause for each line that could not be read.
    dropped: Mutex<BTreeMap<u64, String>>,
}

pub(crate) fn journal_path(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("{name}.jsonl"))
}

fn columns(names: &[impl AsRef<str>]) -> Arc<[Column]> {
    let names = names.iter().map(AsRef::as_ref);
    names.map(|name| (name.to_owned(), GpuSample::KEYS.contains(&name))).collect()
}

impl JournalFile {
    pub(crate) fn new(path: &Path, sample_columns: &[String]) -> Self {
        let columns = columns(sample_columns);
        Self { path: path.into(), columns, held: None, dropped: Mutex::default() }
    }

    /// A file that this process writes.
    pub(crate) fn own(path: Arc<Path>, file: Arc<File>) -> Self {
        static OWN: LazyLock<Arc<[Column]>> = LazyLock::new(|| columns(GpuSample::KEYS));
        Self { path, columns: Arc::clone(&OWN), held: Some(file), dropped: Mutex::default() }
    }

    pub(crate) fn open(&self) -> Result<Arc<File>> {
        let open = || File::open(&self.path).map(Arc::new).cannot("read", &self.path);
        self.held.clone().map_or_else(open, Ok)
    }

    pub(super) fn drop_line(&self, number: u64, cause: String) {
        lock(&self.dropped).insert(number, cause);
    }

    /// Returns warnings for the lines that were found damaged since the last call.
    pub(crate) fn take_damage(&self) -> Vec<String> {
        let mut dropped = std::mem::take(&mut *lock(&self.dropped)).into_iter();
        let path = self.path.display();
        let warning = |(line, cause)| {
            format!("{path}:{line}: damaged line ({cause}) passed over; the rest was read")
        };
        let mut warnings = Vec::from_iter(dropped.by_ref().take(MOST_CAUSES).map(warning));
        let rest = Vec::from_iter(dropped.map(|(line, _)| line));
        if !rest.is_empty() {
            let spell = |lines: &[u64]| match lines {
                [first, .., last] => format!("{first} to {last}"),
                _ => lines[0].to_string(),
            };
            let runs = Vec::from_iter(rest.chunk_by(|line, next| line + 1 == *next).map(spell));
            warnings
                .push(format!("{path}: further damaged lines passed over: {}", runs.join(", ")));
        }
        warnings
    }
}
