//! The state that the readers of one journal share: its sample columns and its damaged lines.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use tempfile::{NamedTempFile, TempPath};

use super::Header;
use crate::model::GpuSample;
use crate::support::{IoContext, Result, lock, open_regular};

/// Further damaged lines are named without their causes.
const MOST_CAUSES: usize = 10;

/// A column of samples, and whether this release has a field for it.
pub(super) type Column = (String, bool);

#[derive(Debug)]
pub(crate) struct JournalFile {
    pub(crate) path: Arc<Path>,
    pub(super) columns: Arc<[Column]>,
    /// As in its header.
    pub(super) marks_presets: bool,
    /// Our own file stays open, since its path may be deleted. Any other is opened when needed.
    held: Option<Arc<File>>,
    /// The text of a gzipped journal, since entries are read by their places.
    plain_copy: OnceLock<TempPath>,
    /// The warning for each line that could not be read.
    dropped: Mutex<BTreeMap<u64, String>>,
}

/// The plain file, unless there is only a gzipped one.
pub(crate) fn journal_path(folder: &Path, name: &str) -> PathBuf {
    let plain = folder.join(format!("{name}.jsonl"));
    let gzipped = plain.with_added_extension("gz");
    if !plain.exists() && gzipped.exists() { gzipped } else { plain }
}

fn is_gzipped(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "gz")
}

pub(super) fn unzipped(path: &Path, file: File) -> io::Result<Box<dyn Read>> {
    match is_gzipped(path) {
        false => Ok(Box::new(file)),
        #[cfg(feature = "read")]
        true => Ok(Box::new(flate2::read::MultiGzDecoder::new(file))),
        #[cfg(not(feature = "read"))]
        true => Err(io::Error::other("a gzipped journal needs perfscribe's feature `read`")),
    }
}

fn columns(names: &[impl AsRef<str>]) -> Arc<[Column]> {
    let names = names.iter().map(AsRef::as_ref);
    names.map(|name| (name.to_owned(), GpuSample::KEYS.contains(&name))).collect()
}

impl JournalFile {
    pub(crate) fn new(path: &Path, sample_columns: &[String]) -> Self {
        let columns = columns(sample_columns);
        Self {
            path: path.into(),
            columns,
            marks_presets: true,
            held: None,
            plain_copy: OnceLock::new(),
            dropped: Mutex::default(),
        }
    }

    pub(super) fn with_header(path: &Path, header: &Header) -> Self {
        Self { marks_presets: header.marks_presets, ..Self::new(path, &header.sample_columns) }
    }

    /// A file that this process writes.
    pub(crate) fn own(path: Arc<Path>, file: Arc<File>) -> Self {
        static OWN: LazyLock<Arc<[Column]>> = LazyLock::new(|| columns(GpuSample::KEYS));
        let (columns, plain_copy) = (Arc::clone(&OWN), OnceLock::new());
        Self {
            path,
            columns,
            marks_presets: true,
            held: Some(file),
            plain_copy,
            dropped: Mutex::default(),
        }
    }

    pub(crate) fn open(&self) -> Result<Arc<File>> {
        let open = || self.open_text().map(Arc::new).cannot("read", &self.path);
        self.held.clone().map_or_else(open, Ok)
    }

    fn open_text(&self) -> io::Result<File> {
        if is_gzipped(&self.path) && self.plain_copy.get().is_none() {
            let mut copy = NamedTempFile::new()?;
            io::copy(&mut unzipped(&self.path, open_regular(&self.path)?)?, &mut copy)?;
            self.plain_copy.get_or_init(|| copy.into_temp_path());
        }
        open_regular(self.plain_copy.get().map_or(&self.path, |copy| copy))
    }

    pub(super) fn drop_line(&self, number: u64, cause: String) {
        let warning = format!("damaged line ({cause}) passed over; the rest was read");
        lock(&self.dropped).insert(number, warning);
    }

    pub(super) fn stop_at(&self, number: u64, cause: &str) {
        lock(&self.dropped).insert(number, format!("{cause}, so only the lines before were read"));
    }

    /// Returns warnings for the lines that were found damaged since the last call.
    pub(crate) fn take_damage(&self) -> Vec<String> {
        let mut dropped = std::mem::take(&mut *lock(&self.dropped)).into_iter();
        let path = self.path.display();
        let warning = |(line, warning)| format!("{path}:{line}: {warning}");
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
