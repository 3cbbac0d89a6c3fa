//! Joins the store's small files, so that no reader ever sees a row twice or misses one.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use walkdir::WalkDir;
use xxhash_rust::xxh3::xxh3_64;

use super::add::{Entry, entries, spelled};
use super::{JOINED, Read, Store, content_hash, read_files, sync_folder};
use crate::formats::table::parquet_in::ParquetFile;
use crate::formats::table::{Table, parquet_out};
use crate::support::{IoContext, Progress, Result, parallel};

/// A joined file has about this many rows, and one with half as many is not joined again.
const ROWS_PER_FILE: usize = 2_000_000;
const WORKING_FOLDER: &str = ".perfscribe-compact";

/// What compacting did.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Compacted {
    /// How many files were replaced.
    pub replaced: usize,
    /// By how many.
    pub written: usize,
    /// The files that were left as they are, and why.
    pub warnings: Vec<String>,
}

struct Listed {
    path: PathBuf,
    rows: usize,
    entries: Vec<Entry>,
}

impl Store {
    /// Joins small files, and removes rows that two files have and what killed writers left.
    ///
    /// Other processes may add meanwhile.
    pub fn compact(&self) -> Result<Compacted> {
        self.compact_with(&Progress::default())
    }

    pub(crate) fn compact_with(&self, progress: &Progress) -> Result<Compacted> {
        let working = self.root.join(WORKING_FOLDER);
        fs::create_dir_all(&working).cannot("create", &working)?;
        let only_one = File::open(&working).ok().filter(|folder| folder.lock().is_ok());
        if only_one.is_some() {
            self.remove_leftovers()?;
        }
        let staged = working.join(super::VALUES);
        crate::support::if_present(fs::remove_dir_all(&staged)).cannot("remove", &staged)?;

        let mut done = Compacted::default();
        let batches = batches(self.list(&mut done.warnings)?);
        progress.expect(
            batches
                .iter()
                .flatten()
                .filter_map(|file| file.path.metadata().ok())
                .map(|file| file.len())
                .sum(),
        );
        let (mut old, mut new) = (HashSet::default(), Vec::new());
        for joined in parallel::map(&batches, |batch| self.join(batch, &staged, progress)) {
            let (read, written) = joined?;
            done.warnings.extend(read.warnings);
            old.extend(read.files.into_iter().filter(|_| !written.is_empty()));
            new.extend(written);
        }
        if !new.is_empty() {
            self.replace(&old, &new, &staged).cannot("replace the files of", &self.values())?;
        }
        // The folder itself stays, since another compaction may be waiting for its lock.
        crate::support::if_present(fs::remove_dir_all(&staged)).cannot("remove", &staged)?;
        Ok(Compacted { replaced: old.len(), written: new.len(), ..done })
    }

    /// The files that perfscribe wrote, oldest first. Others may have columns that joining would lose.
    fn list(&self, warnings: &mut Vec<String>) -> Result<Vec<Listed>> {
        let mut listed = Vec::new();
        for path in self.files()? {
            let footer = crate::support::open_regular(&path)
                .cannot("read", &path)
                .and_then(|file| ParquetFile::open(file, &path));
            match (
                footer.map(|file| (file.earliest_time(), file.row_count())),
                content_hash(&path).and_then(|_| entries(&path)),
            ) {
                (Ok((time, rows)), Some(entries)) => {
                    listed.push((time, Listed { path, rows, entries }))
                }
                (Ok(_), None) => warnings.push(format!(
                    "{} is left as it is, since another program wrote it",
                    path.display()
                )),
                (Err(error), _) => warnings.push(format!("{error}. It is left as it is")),
            }
        }
        listed.sort_by_key(|(time, _)| *time);
        Ok(listed.into_iter().map(|(_, file)| file).collect())
    }

    /// Writes one batch's rows below `staged`. Returns what was read, and the new files' names.
    fn join(
        &self,
        batch: &[Listed],
        staged: &Path,
        progress: &Progress,
    ) -> Result<(Read, Vec<PathBuf>)> {
        let mut read = read_files(
            &Vec::from_iter(batch.iter().map(|file| file.path.clone())),
            &Progress::default(),
        );
        let (mut table, mut written) =
            (Table::joined(std::mem::take(&mut read.tables)), Vec::new());
        let is_large = |file: &Listed| file.rows >= ROWS_PER_FILE / 2;
        if read.files.len() > 1 && (read.repeats > 0 || !batch.iter().all(is_large)) {
            let readable = HashSet::from_iter(&read.files);
            let entries = BTreeSet::from_iter(
                batch
                    .iter()
                    .filter(|file| readable.contains(&file.path))
                    .flat_map(|file| file.entries.clone()),
            );
            let mut bytes = Vec::new();
            table.sort();
            parquet_out::write(
                &table,
                Some(Vec::from_iter(entries.into_iter().map(spelled)).join(" ")),
                &mut bytes,
            )
            .cannot("write", staged)?;
            let name = Path::new(JOINED).join(format!("{:016x}.parquet", xxh3_64(&bytes)));
            self.write(&staged.join(&name), &bytes)?;
            written.push(name);
        }
        progress.advance(
            batch.iter().filter_map(|file| file.path.metadata().ok()).map(|file| file.len()).sum(),
        );
        Ok((read, written))
    }

    /// Exchanges the whole folder in one step, for one with the new files and links to those that stay.
    fn replace(&self, old: &HashSet<PathBuf>, new: &[PathBuf], staged: &Path) -> io::Result<()> {
        let (values, held) = (self.values(), self.lock());
        let exchange = || {
            for entry in WalkDir::new(&values).min_depth(1) {
                let entry = entry?;
                let target =
                    staged.join(entry.path().strip_prefix(&values).map_err(io::Error::other)?);
                if !entry.file_type().is_dir() && !old.contains(entry.path()) && !target.exists() {
                    fs::create_dir_all(target.parent().unwrap_or(staged))?;
                    fs::hard_link(entry.path(), target)?;
                }
            }
            WalkDir::new(staged)
                .into_iter()
                .flatten()
                .filter(|entry| entry.file_type().is_dir())
                .for_each(|folder| sync_folder(folder.path()));
            Ok::<_, io::Error>(renameat_with(CWD, staged, CWD, &values, RenameFlags::EXCHANGE)?)
        };
        if held.is_some() && !values.is_symlink() && exchange().is_ok() {
            sync_folder(&self.root);
            return Ok(());
        }
        // NFS cannot exchange. There the new files come first, and for a moment rows are in two.
        fs::create_dir_all(values.join(JOINED))?;
        new.iter().try_for_each(|name| fs::rename(staged.join(name), values.join(name)))?;
        sync_folder(&values.join(JOINED));
        old.iter()
            .filter(|path| !new.iter().any(|name| path.ends_with(name)))
            .try_for_each(fs::remove_file)
    }
}

/// The files to join, in groups. Files that share a run go together, since they may share rows.
fn batches(files: Vec<Listed>) -> Vec<Vec<Listed>> {
    let mut groups = Vec::from_iter(0..files.len());
    let root = |groups: &[usize], mut file: usize| {
        while groups[file] != file {
            file = groups[file];
        }
        file
    };
    let mut owners = foldhash::HashMap::default();
    for (file, (key, _)) in files
        .iter()
        .enumerate()
        .flat_map(|(file, own)| own.entries.iter().map(move |entry| (file, entry)))
    {
        let [first, second] =
            [*owners.entry(*key).or_insert(file), file].map(|file| root(&groups, file));
        groups[first.max(second)] = first.min(second);
    }
    let mut related = indexmap::IndexMap::<usize, Vec<Listed>>::new();
    files
        .into_iter()
        .enumerate()
        .for_each(|(number, file)| related.entry(root(&groups, number)).or_default().push(file));
    let (mut batches, mut rows) = (Vec::<Vec<Listed>>::new(), usize::MAX);
    for files in
        related.into_values().filter(|files| files.len() > 1 || files[0].rows < ROWS_PER_FILE / 2)
    {
        let count: usize = files.iter().map(|file| file.rows).sum();
        match batches.last_mut().filter(|_| rows.saturating_add(count) <= ROWS_PER_FILE) {
            Some(batch) => {
                batch.extend(files);
                rows += count;
            }
            None => {
                batches.push(files);
                rows = count;
            }
        }
    }
    batches
}
