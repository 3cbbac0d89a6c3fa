//! Corrects stored rows. Their files are replaced, so that other programs read the corrections too.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::add::{Added, Addition, known_rows, run_file};
use super::difference::{self, Correction};
use super::entries::{Index, entries, note};
use super::exchange::joined_file;
use super::{Store, content_hash, read_file};
use crate::dataset::files::{Builder, parquet_out};
use crate::dataset::{Ending, Table};
use crate::support::{IoContext, Result, counted};

impl Store {
    /// A path with new runs may be a folder that collects them night after night. What the user says
    /// is then meant for the new ones, and of the others only the values are corrected.
    pub(super) fn correct(
        &self,
        addition: &Addition,
        runs: &[&[crate::dataset::Row]],
        paths_with_new_runs: &HashSet<usize>,
        added: &mut Added,
    ) -> Result<()> {
        let exchange = self.begin_exchange()?;
        let index = Index::of(self.files()?);
        let runs: Vec<Table> = runs.iter().map(|rows| addition.run(rows)).collect();
        let near = runs.iter().flat_map(|run| index.near(&run.contexts[0])).map(|(_, path)| path);
        let files: BTreeSet<&PathBuf> = near.chain(&index.unknown).collect();
        let read = |path: &PathBuf| {
            let mut builder = Builder::default();
            // Adding has warned of a file that cannot be read.
            read_file(path, &mut builder).ok().map(|()| (path.clone(), builder.table))
        };
        let (paths, mut tables): (Vec<PathBuf>, Vec<Table>) =
            files.into_iter().filter_map(read).unzip();

        let ids = runs.iter().map(|run| run.contexts[0].run_id.as_str()).collect();
        let (mut known, positions) = known_rows(&tables, &ids);
        let mut by_file = BTreeMap::<usize, Vec<(usize, Correction)>>::new();
        let mut left_alone = 0;
        for run in &runs {
            let origin = addition.origin(&run.contexts[0]);
            let mut corrections =
                difference::between(&mut known, run, addition.labels, origin).corrections;
            if paths_with_new_runs.contains(&origin.path) && !origin.is_table {
                left_alone += u64::from(
                    corrections.iter().any(|(_, correction)| correction.context.is_some()),
                );
                corrections.iter_mut().for_each(|(_, correction)| correction.context = None);
                corrections.retain(|(_, correction)| correction.value.is_some());
            }
            for (index, correction) in corrections {
                let (file, row) = positions[index as usize];
                by_file.entry(file).or_default().push((row, correction));
            }
        }
        if left_alone > 0 {
            added.warnings.push(format!(
                "{} that the history had already stayed as stored, since the same path had new runs; add only those to correct their branch, commit or machine",
                counted(left_alone, "run")
            ));
        }

        let (mut old, mut new) = (HashSet::default(), Vec::new());
        for (file, corrections) in by_file {
            let path = &paths[file];
            let count = corrections.len();
            match corrected_file(path, &mut tables[file], corrections).cannot("write", path)? {
                Some((name, bytes)) => {
                    exchange.stage(&name, &bytes)?;
                    old.insert(path.clone());
                    new.push(name);
                    added.corrected_rows += count;
                }
                None => added.errors.push(format!(
                    "{}: {} of it cannot be corrected, since another program wrote it; remove it, and add it with `history add`",
                    path.display(),
                    counted(count as u64, "row")
                )),
            }
        }
        exchange.end(&old, &new)
    }
}

/// The name and the bytes of what takes a file's place, unless another program wrote it.
fn corrected_file(
    path: &Path,
    table: &mut Table,
    corrections: Vec<(usize, Correction)>,
) -> std::io::Result<Option<(PathBuf, Vec<u8>)>> {
    let Some(entries) = content_hash(path).and_then(|_| entries(path)) else { return Ok(None) };
    let mut corrected_keys = HashSet::default();
    for (index, Correction { context, value }) in corrections {
        let mut row = table.rows[index];
        corrected_keys.insert(table.context(&row).file_key());
        if let Some(context) = context {
            row.context = table.add_context(context);
        }
        if let Some(value) = value {
            row.subject = table.subjects.with_ending(row.subject, &Ending::new(&value.state));
            row.subject = table.subjects.with_measure(row.subject, &value.measure);
            row.value = value.number;
        }
        table.rows[index] = row;
    }
    table.sort();
    let mut bytes = Vec::new();
    if let [_] = entries[..] {
        parquet_out::write(table, None, &mut bytes)?;
        return Ok(Some((run_file(table.context(&table.rows[0]), &bytes), bytes)));
    }
    // A corrected run is no longer the file that it came in.
    let entries = entries
        .into_iter()
        .map(|(key, hash)| (key, if corrected_keys.contains(&key) { 0 } else { hash }));
    parquet_out::write(table, Some(note(entries.collect::<BTreeSet<_>>())), &mut bytes)?;
    Ok(Some((joined_file(&bytes), bytes)))
}
