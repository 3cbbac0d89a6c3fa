//! Joins the store's small files.

use std::collections::BTreeSet;
use std::path::PathBuf;

use foldhash::HashSet;

use super::entries::{Entry, entries, note};
use super::exchange::{Exchange, joined_file};
use super::{Read, Store, content_hash, read_files};
use crate::dataset::Table;
use crate::dataset::files::parquet_in::ParquetFile;
use crate::dataset::files::parquet_out;
use crate::support::{IoContext, Progress, Result, parallel};

/// A joined file has about this many rows, and one with half as many is not joined again.
const ROWS_PER_FILE: usize = 2_000_000;
/// A joined file with fewer rows is always joined again.
const FEW_ROWS: usize = 2000;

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
        let exchange = self.begin_exchange()?;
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
        for joined in parallel::map(&batches, |batch| self.join(batch, &exchange, progress)) {
            let (read, written) = joined?;
            done.warnings.extend(read.warnings);
            old.extend(read.files.into_iter().filter(|_| !written.is_empty()));
            new.extend(written);
        }
        exchange.end(&old, &new)?;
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

    /// Stages one batch's rows as one file. Returns what was read, and the new files' names.
    fn join(
        &self,
        batch: &[Listed],
        exchange: &Exchange,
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
            parquet_out::write(&table, Some(note(entries)), &mut bytes)
                .cannot("write", &self.root)?;
            let name = joined_file(&bytes);
            exchange.stage(&name, &bytes)?;
            written.push(name);
        }
        progress.advance(
            batch.iter().filter_map(|file| file.path.metadata().ok()).map(|file| file.len()).sum(),
        );
        Ok((read, written))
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
    let mut related: Vec<Vec<Listed>> = related.into_values().collect();
    leave_out_large_files(&mut related);
    let mut batches = Vec::<Vec<Listed>>::new();
    let mut rows = usize::MAX;
    for files in related {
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

/// A joined file is joined again only into one that is three times its size. So a row is rewritten
/// only a few times, and git does not take the new file for the old one under another name, which
/// would be a conflict between two clones.
fn leave_out_large_files(related: &mut Vec<Vec<Listed>>) {
    let rows_if_joined = |files: &[Listed]| match files {
        [only] if only.entries.len() > 1 || only.rows >= ROWS_PER_FILE / 2 => only.rows,
        _ => 0,
    };
    related.retain(|files| rows_if_joined(files) < ROWS_PER_FILE / 2);
    let mut total: usize = related.iter().flatten().map(|file| file.rows).sum();
    let mut sizes: Vec<usize> = related.iter().map(|files| rows_if_joined(files)).collect();
    sizes.sort_unstable();
    while let Some(largest) = sizes.pop_if(|largest| *largest >= FEW_ROWS && 3 * *largest > total) {
        total -= largest;
    }
    related.retain(|files| Some(&rows_if_joined(files)) <= sizes.last());
}
