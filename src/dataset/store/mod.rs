//! The history's folder: Parquet files that are written once, and the decisions beside them.
//!
//! `values/runs/` has a file for each run that was added, and `values/joined/` the files that
//! compacting made of those. docs/reference/history-store.md describes the format.

mod add;
mod compact;
mod correct;
mod decide;
mod difference;
mod entries;
mod exchange;
mod gate_notes;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;
use xxhash_rust::xxh3::xxh3_64;

pub use self::add::Added;
pub(crate) use self::add::Addition;
pub use self::compact::Compacted;
pub(crate) use self::difference::Origin;
use super::files::parquet_in::ParquetFile;
use super::files::{Builder, Partition};
use super::repeats::{self, Part};
use super::{Table, decisions};
use crate::support::{
    Allowance, Error, IoContext, Progress, Result, TEMPORARY_PREFIX, if_present, open_regular,
    parallel,
};

const VALUES: &str = "values";
const RUNS: &str = "runs";
const JOINED: &str = "joined";
/// Each table is read on one thread, from about this many bytes of files or more.
const BYTES_PER_TABLE: u64 = 4 << 20;
/// Each table has its own copy of the series' names, so their number must not grow with the history.
const MOST_TABLES: u64 = 24;
const LFS_POINTER: &[u8] = b"version https://git-lfs";
/// How often reading starts again because a compaction removed a file.
const ATTEMPTS: usize = 10;

/// A folder that keeps the values of many runs.
#[derive(Debug, Clone)]
pub struct Store {
    root: PathBuf,
}

impl Store {
    /// Opens a folder that [`create`](Self::create) made.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let root = path.as_ref().to_owned();
        root.metadata().cannot("read", &root)?;
        if !Self::is_at(&root) {
            return Err(Error::unusable(
                &root,
                "it is not a history; `perfscribe history add` makes one",
            ));
        }
        Ok(Self { root })
    }

    /// Opens a history, or makes one.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let store = Self { root: path.as_ref().to_owned() };
        if store.root.join("journal").is_dir() {
            return Err(Error::unusable(
                &store.root,
                "it is a run directory; give the history a folder of its own",
            ));
        }
        fs::create_dir_all(store.values()).cannot("create", &store.root)?;
        let _held = store.lock();
        let attributes = format!("*.parquet binary\n{} merge=union\n", decisions::FILE);
        for (name, text) in [
            (decisions::FILE, decisions::INTRODUCTION),
            (".gitattributes", &attributes),
            (".gitignore", ".perfscribe-*\n"),
        ] {
            store.write_once(&store.root.join(name), text.as_bytes())?;
        }
        Ok(store)
    }

    /// git keeps no empty folder, so a clone may have only the decisions.
    pub(crate) fn is_at(path: &Path) -> bool {
        let has_values =
            || [RUNS, JOINED].iter().any(|folder| path.join(VALUES).join(folder).is_dir());
        (path.join(decisions::FILE).is_file() || has_values()) && !path.join("journal").is_dir()
    }

    fn values(&self) -> PathBuf {
        self.root.join(VALUES)
    }

    /// Keeps other writers out until it is dropped. `None` on a file system without such locks.
    fn lock(&self) -> Option<File> {
        File::open(&self.root).ok().filter(|root| root.lock().is_ok())
    }

    /// Writes a file that nobody sees before it is whole and on the disk. One that exists stays.
    fn write_once(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        if path.exists() { Ok(()) } else { self.write(path, bytes) }
    }

    fn write(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        let folder = path.parent().unwrap_or(&self.root);
        let write = || {
            let mut new = tempfile::Builder::new()
                .prefix(TEMPORARY_PREFIX)
                .make_in(&self.root, crate::support::create_new)?;
            mark_in_use(new.as_file());
            new.as_file_mut().write_all(bytes)?;
            new.as_file().sync_all()?;
            fs::create_dir_all(folder)?;
            new.persist(path).map(drop).map_err(std::io::Error::from)
        };
        write().cannot("write", path)
    }

    /// Removes the temporary files of writers that were killed. No other compaction may be running.
    fn remove_leftovers(&self) -> Result<()> {
        // Every other writer holds this lock for as long as it has a temporary file.
        let Some(_held) = self.lock() else { return Ok(()) };
        for entry in fs::read_dir(&self.root).cannot("read", &self.root)?.flatten() {
            let path = entry.path();
            let is_temporary = entry.file_name().to_string_lossy().starts_with(TEMPORARY_PREFIX);
            if is_temporary && open_regular(&path).is_ok_and(|file| file.try_lock_shared().is_ok())
            {
                if_present(fs::remove_file(&path)).cannot("remove", &path)?;
            }
        }
        Ok(())
    }

    /// Every Parquet file, sorted. Like other readers, it passes over names that begin with `.` or `_`.
    fn files(&self) -> Result<Vec<PathBuf>> {
        let is_shown = |entry: &walkdir::DirEntry| {
            !matches!(entry.file_name().as_encoded_bytes(), [b'.' | b'_', ..])
        };
        let mut files = Vec::new();
        for entry in WalkDir::new(self.values()).into_iter().filter_entry(is_shown) {
            let entry =
                if_present(entry.map_err(std::io::Error::from)).cannot("read", &self.values())?;
            let is_parquet = |entry: &walkdir::DirEntry| {
                !entry.file_type().is_dir()
                    && entry.path().extension().is_some_and(|end| end == "parquet")
            };
            files.extend(entry.filter(is_parquet).map(walkdir::DirEntry::into_path));
        }
        files.sort();
        Ok(files)
    }

    /// Every row once. A file that cannot be read costs only itself, and is named in both lists.
    pub(crate) fn read(
        &self,
        progress: &Progress,
        warnings: &mut Vec<String>,
        losses: &mut Vec<String>,
    ) -> Result<Vec<Table>> {
        for _ in 0..ATTEMPTS {
            // The list must not be taken halfway through a compaction's exchange.
            let files = self.lock().map_or_else(|| self.files(), |_held| self.files())?;
            let Read { tables, files: readable, repeats, warnings: own } =
                read_files(&files, progress);
            if own.is_empty()
                || self.files()?.iter().filter(|file| files.binary_search(file).is_ok()).count()
                    == files.len()
            {
                // A gate must not pass because it saw nothing, as in a clone that lacks Git LFS.
                if let Some(first) = own.first().filter(|_| readable.is_empty()) {
                    let root = self.root.display();
                    let message = format!("{root}: none of its files can be read ({first})");
                    return Err(Error::refusal("unreadable_rows", message));
                }
                losses.extend(own.iter().cloned());
                warnings.extend(own);
                warnings.extend((repeats > 0).then(|| format!("{}: {repeats} of its rows are there twice, and count once; `perfscribe history compact` removes them", self.root.display())));
                return Ok(tables);
            }
        }
        Err(Error::unusable(&self.root, "its files keep changing; try again"))
    }
}

/// Locks a temporary file. On NFS other hosts see this lock, but not that of the store's folder.
fn mark_in_use(temporary: &File) {
    // Where files cannot be locked, none is taken for a leftover.
    let _ = temporary.lock();
}

/// What some of a store's files hold.
#[derive(Default)]
struct Read {
    tables: Vec<Table>,
    /// The files that could be read.
    files: Vec<PathBuf>,
    /// How many rows were left out because another file has them.
    repeats: usize,
    warnings: Vec<String>,
}

/// Groups the files, which come with their sizes, by the table that they are read into.
fn by_table<T>(sized: &[(T, u64)]) -> Vec<&[(T, u64)]> {
    let bytes: u64 = sized.iter().map(|(_, size)| size).sum();
    let (per_table, mut total) = (BYTES_PER_TABLE.max(bytes.div_ceil(MOST_TABLES)), 0);
    Vec::from_iter(sized.chunk_by(|(_, size), _| {
        total = if total + size < per_table { total + size } else { 0 };
        total > 0
    }))
}

fn read_files(files: &[PathBuf], progress: &Progress) -> Read {
    let sized = Vec::from_iter(
        files.iter().map(|path| (path, path.metadata().map_or(0, |file| file.len()))),
    );
    progress.expect(sized.iter().map(|(_, size)| size).sum());
    let tables = parallel::map(by_table(&sized), |files| {
        let mut builder = Builder::default();
        let outcomes = Vec::from_iter(files.iter().map(|(path, size)| {
            let start = builder.table.rows.len();
            let outcome = read_file(path, &mut builder).map(|()| start..builder.table.rows.len());
            progress.advance(*size);
            (*path, outcome)
        }));
        builder.table.rows.shrink_to_fit();
        (builder.table, outcomes)
    });
    let mut read = Read::default();
    let mut parts = Vec::new();
    for (table, outcomes) in tables {
        for (path, outcome) in outcomes {
            match outcome {
                Ok(rows) => {
                    parts.push(Part { origin: parts.len(), table: read.tables.len(), rows });
                    read.files.push(path.clone());
                }
                Err(error) => read.warnings.push(format!("{error}. Its values are left out")),
            }
        }
        read.tables.push(table);
    }
    read.repeats = repeats::remove(&mut read.tables, &[parts]);
    read
}

fn read_file(path: &Path, builder: &mut Builder) -> Result<()> {
    let mut bytes = Vec::new();
    open_regular(path)
        .and_then(|mut file| std::io::Read::read_to_end(&mut file, &mut bytes))
        .cannot("read", path)?;
    let (claimed, own) = (content_hash(path), xxh3_64(&bytes));
    let length = bytes.len() as u64;
    if bytes.starts_with(LFS_POINTER) {
        return Err(Error::unusable(path, "it is a Git LFS pointer; run `git lfs pull`"));
    }
    let file = ParquetFile::open(bytes::Bytes::from(bytes), path);
    if claimed.is_some_and(|claimed| claimed != own) {
        let cause = file.err().map_or("its content does not match its name".to_owned(), |error| {
            error.to_string().replacen(&format!("{}: ", path.display()), "", 1)
        });
        let reason =
            format!("it is damaged ({cause}); restore it, or remove it and add its runs again");
        return Err(Error::unusable(path, reason));
    }
    let file = file?;
    match claimed {
        // What the store once took, it gives back.
        Some(_) => file.read(&Partition::default(), &Allowance::unlimited(), builder),
        None => file.read(&Partition::of(path), &Allowance::for_file_of(length), builder),
    }
}

/// The hash of its bytes with which a file's name ends, unless somebody else has named it.
fn content_hash(path: &Path) -> Option<u64> {
    let hash = path.file_stem()?.to_str()?.rsplit('-').next().filter(|hash| hash.len() == 16)?;
    u64::from_str_radix(hash, 16).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_larger_history_is_read_into_no_more_tables() {
        for (file_size, tables) in [(1_000, 1), (50_000, 12), (1_000_000, 24), (100_000_000, 24)] {
            let files = vec![((), file_size); 1_000];
            let groups = by_table(&files);
            assert_eq!((groups.len(), groups.concat().len()), (tables, files.len()));
        }
    }
}
