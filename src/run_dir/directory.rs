//! The paths of the files and folders in a run directory.

use std::fs;
use std::path::{Path, PathBuf};

use crate::formats::rabbit::View;
use crate::journal::{JournalIndex, journal_path};
use crate::support::{Error, IoContext, Result, if_present};

/// A directory that holds recorded runs, to [load](Self::load) or [repair](Self::repair).
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RunDirectory {
    root: PathBuf,
}

impl RunDirectory {
    /// Opens a directory that holds at least one journal.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let dir = Self { root: path.as_ref().to_owned() };
        fs::read_dir(&dir.root).cannot("read", &dir.root)?;
        if !dir.journals().is_dir() {
            let reason = "it has no journal/ folder; name a directory that perfscribe recorded to";
            return Err(Error::unusable(&dir.root, reason));
        }
        Ok(dir)
    }

    /// The directory's path.
    pub fn path(&self) -> &Path {
        &self.root
    }

    /// The path is made absolute, because a test may change the working directory.
    pub(crate) fn create(path: &Path) -> Result<Self> {
        let dir = Self { root: std::path::absolute(path).cannot("create", path)? };
        fs::create_dir_all(dir.journals()).cannot("create", path)?;
        Ok(dir)
    }

    pub(super) fn view(&self, view: View) -> PathBuf {
        self.root.join(view.file_name())
    }

    pub(crate) fn journals(&self) -> PathBuf {
        self.root.join("journal")
    }

    pub(crate) fn journal(&self, name: &str) -> PathBuf {
        journal_path(&self.journals(), name)
    }

    /// The journals' names. They begin with the time, so the oldest comes first.
    pub(crate) fn journal_names(&self) -> Result<Vec<String>> {
        let files = file_names(&self.journals())?;
        let stems = files
            .iter()
            .filter_map(|name| name.strip_suffix(".gz").unwrap_or(name).strip_suffix(".jsonl"));
        let visible = stems.filter(|stem| !stem.is_empty() && !stem.starts_with('.'));
        let mut names = Vec::from_iter(visible.map(str::to_owned));
        names.sort();
        names.dedup();
        Ok(names)
    }

    /// `None` if the journal is gone, or has no whole line. `original` is the one that it recovers.
    pub(super) fn index(
        &self,
        name: &str,
        original: Option<&JournalIndex>,
    ) -> Result<Option<JournalIndex>> {
        let journal = JournalIndex::open(&self.journals(), name)?;
        journal.map(|journal| journal.indexed(original)).transpose()
    }

    /// Indexes the journals in name order, and adds an error to `unreadable` for each that fails.
    pub(super) fn index_all(&self, unreadable: &mut Vec<String>) -> Result<Vec<JournalIndex>> {
        let mut journals = Vec::new();
        for name in self.journal_names()? {
            let index = JournalIndex::open(&self.journals(), &name).transpose().map(|opened| {
                let journal = opened?;
                let original = journal.original(&journals);
                journal.indexed(original)
            });
            match index {
                Some(Err(error)) => unreadable.push(error.to_string()),
                index => journals.extend(index.transpose()?),
            }
        }
        Ok(journals)
    }

    pub(crate) fn attachments(&self) -> PathBuf {
        self.path().join("post")
    }

    pub(crate) fn logs(&self) -> PathBuf {
        self.root.join("logs")
    }

    /// The folder of internal state, all of which can be rebuilt from the journals.
    pub(crate) fn bookkeeping(&self) -> PathBuf {
        self.root.join(".perfscribe")
    }

    /// Holds a file for each GPU, through which running tests notice one another.
    pub(crate) fn gpu_users(&self) -> PathBuf {
        self.bookkeeping().join("gpus")
    }

    pub(super) fn ledger(&self) -> PathBuf {
        self.bookkeeping().join("ledger")
    }

    /// Exists while the last repair could not give `perf_test_results.csv` the columns it lacks,
    /// so that not every writer tries again.
    pub(crate) fn cannot_widen(&self) -> PathBuf {
        self.bookkeeping().join("cannot-widen")
    }

    /// Exists while the last repair found no row of another program, so that loading need not look.
    pub(crate) fn all_ours(&self) -> PathBuf {
        self.bookkeeping().join("all-ours")
    }

    /// Holds an empty file for each journal whose writer has not closed it, so that a new writer
    /// finds dead writers without reading every journal.
    pub(crate) fn markers(&self) -> PathBuf {
        self.bookkeeping().join("open")
    }
}

/// The sorted names in a folder, which need not exist.
pub(crate) fn file_names(folder: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in if_present(fs::read_dir(folder)).cannot("read", folder)?.into_iter().flatten() {
        names.extend(entry.cannot("read", folder)?.file_name().into_string());
    }
    names.sort();
    Ok(names)
}
