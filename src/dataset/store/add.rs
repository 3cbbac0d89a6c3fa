//! Adds runs to the store, in a time that does not grow with what it holds.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use xxhash_rust::xxh3::xxh3_64;

use super::difference::{self, Origin};
use super::entries::{Index, spelled};
use super::{JOINED, RUNS, Store, content_hash, read_files};
use crate::dataset::files::parquet_out;
use crate::dataset::same_rows::{KnownRows, whole_rows};
use crate::dataset::{Context, Labels, Row, Table, ranks};
use crate::support::{IoContext, Progress, Result, parallel, sync_folder};

const ROWS_PER_PORTION: usize = 500_000;
const RUNS_PER_PORTION: usize = 1000;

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
    /// How many stored rows were corrected, in their value or in what is said of their run.
    pub corrected_rows: usize,
    /// What was assumed, and damage that was worked around.
    pub warnings: Vec<String>,
    /// What could not be read, and was not added.
    pub errors: Vec<String>,
}

/// The rows to add.
pub(crate) struct Addition<'a> {
    pub(crate) table: Table,
    /// What the user said of them, which their contexts have already.
    pub(crate) labels: &'a Labels,
    /// By the number of a context's source.
    pub(crate) origins: Vec<Origin>,
}

impl Addition<'_> {
    pub(super) fn origin(&self, context: &Context) -> Origin {
        self.origins[context.unstored.source as usize]
    }

    /// One run's rows as its file holds them.
    pub(super) fn run(&self, rows: &[Row]) -> Table {
        let mut table = Table::default();
        table.copy(&self.table, rows);
        table.sort();
        table
    }
}

/// One run, and its file.
struct Encoded {
    table: Table,
    bytes: Vec<u8>,
}

impl Encoded {
    fn of(table: Table) -> std::io::Result<Self> {
        let mut bytes = Vec::new();
        parquet_out::write(&table, None, &mut bytes)?;
        Ok(Self { table, bytes })
    }

    fn context(&self) -> &Context {
        &self.table.contexts[0]
    }
}

/// The name of the file of one run.
pub(super) fn run_file(context: &Context, bytes: &[u8]) -> PathBuf {
    Path::new(RUNS).join(spelled((context.file_key(), xxh3_64(bytes))) + ".parquet")
}

/// What is left to do when the new rows are stored.
#[derive(Default)]
struct Pending<'r> {
    /// The runs that differ from what is stored of them.
    to_correct: Vec<&'r [Row]>,
    /// The paths that had runs which the store did not know at all.
    paths_with_new_runs: HashSet<usize>,
    /// Whether the store had runs before this addition.
    had_runs: bool,
}

impl Store {
    /// Adds the rows that the store lacks, as a file for each run, and corrects those that it has.
    pub(crate) fn add_table(
        &self,
        mut addition: Addition,
        progress: &Progress,
        added: &mut Added,
    ) -> Result<()> {
        let table = &mut addition.table;
        let keys: Vec<u64> = table.contexts.iter().map(Context::file_key).collect();
        let order =
            ranks(table.contexts.iter().zip(&keys).map(|(context, key)| (key, &context.machine)));
        table.rows.sort_by_key(|row| order[row.context as usize]);
        let table = &addition.table;
        let file_of = |row: &Row| (keys[row.context as usize], &table.context(row).machine);
        let runs: Vec<&[Row]> = table
            .rows
            .chunk_by(|left, right| {
                left.context == right.context || file_of(left) == file_of(right)
            })
            .collect();

        progress.expect(8 * table.rows.len() as u64);
        let had_runs = [RUNS, JOINED].iter().any(|folder| self.values().join(folder).is_dir());
        let mut pending = Pending { had_runs, ..Pending::default() };
        // A long history is added in portions, between which other writers get their turn.
        let runs_per_portion =
            (ROWS_PER_PORTION * runs.len() / table.rows.len().max(1)).clamp(1, RUNS_PER_PORTION);
        for portion in runs.chunks(runs_per_portion) {
            self.add_portion(&addition, portion, added, &mut pending)?;
            progress.advance(8 * portion.iter().map(|rows| rows.len() as u64).sum::<u64>());
        }
        for folder in [self.values().join(RUNS), self.values(), self.root.clone()] {
            sync_folder(&folder);
        }
        for portion in pending.to_correct.chunks(runs_per_portion) {
            self.correct(&addition, portion, &pending.paths_with_new_runs, added)?;
        }
        Ok(())
    }

    fn add_portion<'r>(
        &self,
        addition: &Addition,
        portion: &[&'r [Row]],
        added: &mut Added,
        pending: &mut Pending<'r>,
    ) -> Result<()> {
        let encoded = parallel::map(portion, |rows| Encoded::of(addition.run(rows)));
        let encoded =
            encoded.into_iter().collect::<Result<Vec<_>, _>>().cannot("write", &self.root)?;
        let _held = self.lock();
        let index = Index::of(self.files()?);
        let mut intact = HashMap::default();
        let mut runs: Vec<_> = encoded.iter().zip(portion).collect();
        runs.retain(|(run, _)| !has_file_of(run, &index, &mut intact));
        added.known_runs += portion.len() - runs.len();
        if runs.is_empty() {
            return Ok(());
        }

        // A run may be there in part, or have come by another way, so its rows are compared.
        let near = runs.iter().flat_map(|(run, _)| index.near(run.context())).map(|(_, path)| path);
        let files: BTreeSet<PathBuf> = near.chain(&index.unknown).cloned().collect();
        let stored = read_files(&Vec::from_iter(files), &Progress::default());
        added.warnings.extend(stored.warnings);
        let ids = runs.iter().map(|(run, _)| run.context().run_id.as_str()).collect();
        let (mut known, _) = known_rows(&stored.tables, &ids);
        for (run, rows) in runs {
            let origin = addition.origin(run.context());
            let rest;
            let mut new = run;
            let mut is_known = false;
            if !known.rows.is_empty() {
                let difference =
                    difference::between(&mut known, &run.table, addition.labels, origin);
                if !difference.corrections.is_empty() {
                    pending.to_correct.push(rows);
                }
                if difference.new.rows.is_empty() {
                    added.known_runs += 1;
                    continue;
                }
                is_known = difference.is_known;
                if is_known {
                    rest = Encoded::of(difference.new).cannot("write", &self.root)?;
                    new = &rest;
                }
            }
            if !is_known {
                pending.paths_with_new_runs.insert(origin.path);
            }
            self.write(&self.values().join(run_file(new.context(), &new.bytes)), &new.bytes)?;
            if pending.had_runs {
                self.note_added(new.context().time)?;
            }
            added.runs += 1;
            added.rows += new.table.rows.len();
        }
        Ok(())
    }
}

/// Whether just this run was added before. A damaged file does not count, so adding again restores its runs.
fn has_file_of(run: &Encoded, index: &Index, intact: &mut HashMap<PathBuf, bool>) -> bool {
    let hash = xxh3_64(&run.bytes);
    let is_intact = |path: &PathBuf| {
        std::fs::read(path).is_ok_and(|bytes| content_hash(path) == Some(xxh3_64(&bytes)))
    };
    let mut same = index.near(run.context()).filter(|(own, _)| *own == hash);
    same.any(|(_, path)| *intact.entry(path.clone()).or_insert_with_key(is_intact))
}

/// The rows of some runs, and for each the index of its table and its index in that.
pub(super) fn known_rows<'a>(
    tables: &'a [Table],
    ids: &HashSet<&str>,
) -> (KnownRows<'a>, Vec<(usize, usize)>) {
    let mut positions = Vec::new();
    for (number, table) in tables.iter().enumerate() {
        let is_wanted: Vec<bool> =
            table.contexts.iter().map(|context| ids.contains(&*context.run_id)).collect();
        let wanted =
            (0..table.rows.len()).filter(|index| is_wanted[table.rows[*index].context as usize]);
        positions.extend(wanted.map(|index| (number, index)));
    }
    let mut known = KnownRows::default();
    for row in whole_rows(
        positions.iter().map(|(table, index)| (&tables[*table], &tables[*table].rows[*index])),
    ) {
        known.add(row);
    }
    (known, positions)
}
