//! Adds runs to the store, in a time that does not grow with what it holds.

use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use xxhash_rust::xxh3::xxh3_64;

use super::repeats::Seen;
use super::{RUNS, Store, content_hash, read_files, sync_folder};
use crate::formats::table::parquet_in::ParquetFile;
use crate::formats::table::{Row, Table, parquet_out, places};
use crate::support::{IoContext, Progress, Result, parallel};

const ROWS_PER_PORTION: usize = 500_000;

/// What adding did.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Added {
    /// How many runs had rows that the store lacked.
    pub runs: usize,
    /// How many rows those were.
    pub rows: usize,
    /// How many runs it had already, with all their rows.
    pub known_runs: usize,
    /// What was assumed, and damage that was worked around.
    pub warnings: Vec<String>,
    /// What could not be read, and was not added.
    pub errors: Vec<String>,
}

/// What a file's name or footer says of a run: its key, and the hash of the file that it came in.
pub(super) type Entry = (u64, u64);

pub(super) fn spelled((key, hash): Entry) -> String {
    format!("{key:016x}-{hash:016x}")
}

/// The runs in a file. `None` if it does not say, as a file of another program does not.
pub(super) fn entries(path: &Path) -> Option<Vec<Entry>> {
    let entry = |text: &str| {
        let (key, hash) =
            text.split_once('-').filter(|(key, hash)| key.len() == 16 && hash.len() == 16)?;
        u64::from_str_radix(key, 16).ok().zip(u64::from_str_radix(hash, 16).ok())
    };
    if let Some(own) = entry(path.file_stem()?.to_str()?) {
        return Some(vec![own]);
    }
    ParquetFile::open(crate::support::open_regular(path).ok()?, path)
        .ok()?
        .note()?
        .split_whitespace()
        .map(entry)
        .collect()
}

/// One run as its file would hold it.
struct Encoded {
    table: Table,
    keys: [u64; 3],
    bytes: Vec<u8>,
}

impl Encoded {
    fn of(source: &Table, rows: &[Row]) -> std::io::Result<Self> {
        let (mut table, mut bytes) = (Table::default(), Vec::new());
        table.copy(source, rows);
        table.sort();
        parquet_out::write(&table, None, &mut bytes)?;
        Ok(Self { keys: source.context(&rows[0]).keys(), table, bytes })
    }

    fn entry(&self) -> Entry {
        (self.keys[0], xxh3_64(&self.bytes))
    }
}

/// Which files hold which runs.
#[derive(Default)]
struct Index {
    by_key: HashMap<u64, Vec<(u64, PathBuf)>>,
    /// The files that do not say.
    unknown: Vec<PathBuf>,
}

impl Index {
    fn of(files: Vec<PathBuf>) -> Self {
        let mut index = Self::default();
        files.into_iter().for_each(|path| index.add(path));
        index
    }

    fn add(&mut self, path: PathBuf) {
        match entries(&path) {
            Some(entries) => entries.into_iter().for_each(|(key, hash)| {
                self.by_key.entry(key).or_default().push((hash, path.clone()))
            }),
            None => self.unknown.push(path),
        }
    }

    fn near(&self, run: &Encoded) -> impl Iterator<Item = &(u64, PathBuf)> {
        run.keys.into_iter().filter_map(|key| self.by_key.get(&key)).flatten()
    }

    /// Whether it has just this run. A damaged file does not count, so adding again restores its runs.
    fn has(&self, run: &Encoded, checked: &mut HashMap<PathBuf, bool>) -> bool {
        let (_, hash) = run.entry();
        let is_intact = |path: &PathBuf| {
            std::fs::read(path).is_ok_and(|bytes| content_hash(path) == Some(xxh3_64(&bytes)))
        };
        self.near(run)
            .filter(|(own, _)| *own == hash)
            .any(|(_, path)| *checked.entry(path.clone()).or_insert_with_key(is_intact))
    }
}

impl Store {
    /// Adds the rows that the store lacks, as a file for each run.
    pub(crate) fn add_table(
        &self,
        mut table: Table,
        progress: &Progress,
        added: &mut Added,
    ) -> Result<()> {
        let folder = self.values().join(RUNS);
        let keys = Vec::from_iter(table.contexts.iter().map(|context| context.keys()[0]));
        let order =
            places(table.contexts.iter().zip(&keys).map(|(context, key)| (key, &context.machine)));
        table.rows.sort_by_key(|row| order[row.context as usize]);
        let run_of = |row: &Row| (keys[row.context as usize], &table.context(row).machine);
        let runs = Vec::from_iter(table.rows.chunk_by(|left, right| {
            left.context == right.context || run_of(left) == run_of(right)
        }));
        progress.expect(8 * table.rows.len() as u64);
        // A long history is added in portions, between which other writers get their turn.
        let runs_per_portion =
            (ROWS_PER_PORTION * runs.len() / table.rows.len().max(1)).clamp(1, 1000);
        for portion in runs.chunks(runs_per_portion) {
            let encoded = parallel::map(portion, |rows| Encoded::of(&table, rows));
            self.add_runs(
                encoded.into_iter().collect::<Result<_, _>>().cannot("write", &folder)?,
                added,
            )?;
            progress.advance(8 * portion.iter().map(|rows| rows.len() as u64).sum::<u64>());
        }
        [folder, self.values(), self.root.clone()].iter().for_each(|folder| sync_folder(folder));
        Ok(())
    }

    fn add_runs(&self, mut runs: Vec<Encoded>, added: &mut Added) -> Result<()> {
        let (_held, count) = (self.lock(), runs.len());
        let (index, mut checked) = (Index::of(self.files()?), HashMap::default());
        runs.retain(|run| !index.has(run, &mut checked));
        // A run may be there in part, or have come by another way, so its rows are compared.
        let near = runs.iter().flat_map(|run| index.near(run)).map(|(_, path)| path);
        let files = HashSet::from_iter(
            near.chain(index.unknown.iter().filter(|_| !runs.is_empty())).cloned(),
        );
        let stored = read_files(&Vec::from_iter(files), &Progress::default());
        added.warnings.extend(stored.warnings);
        let (ids, mut seen) = (
            HashSet::from_iter(runs.iter().map(|run| &run.table.contexts[0].run_id)),
            Seen::default(),
        );
        let stored = Table::joined(stored.tables);
        seen.add(
            &stored,
            stored.rows.iter().filter(|row| ids.contains(&stored.context(row).run_id)),
        );
        let mut written = 0;
        for run in &runs {
            let mut is_new = (!stored.rows.is_empty())
                .then(|| seen.add(&run.table, run.table.rows.iter()).into_iter());
            let new =
                Vec::from_iter(
                    run.table.rows.iter().copied().filter(|_| {
                        is_new.as_mut().is_none_or(|is_new| is_new.next() == Some(true))
                    }),
                );
            if new.is_empty() {
                continue;
            }
            let rest = (new.len() < run.table.rows.len())
                .then(|| Encoded::of(&run.table, &new))
                .transpose()
                .cannot("write", &self.root)?;
            let run = rest.as_ref().unwrap_or(run);
            self.write(
                &self.values().join(RUNS).join(spelled(run.entry()) + ".parquet"),
                &run.bytes,
            )?;
            (written, added.rows) = (written + 1, added.rows + new.len());
        }
        (added.runs, added.known_runs) = (added.runs + written, added.known_runs + count - written);
        Ok(())
    }
}
