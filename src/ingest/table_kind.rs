//! The sources whose values are a table already.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use super::{asv, github_benchmark};
use crate::dataset::files::parquet_in::{MAGIC, ParquetFile};
use crate::dataset::files::{Builder, Partition, csv_in, partition};
use crate::dataset::store::Store;
use crate::dataset::{Table, VALID};
use crate::formats::json::lenient;
use crate::formats::text_input::TextFile;
use crate::support::{Allowance, IoContext, Progress, Result, some_of};

pub(crate) enum TableKind {
    Store,
    Asv(Vec<PathBuf>),
    Parquet(Vec<PathBuf>),
    Csv,
    GithubBenchmark(PathBuf),
}

impl TableKind {
    pub(crate) fn of(path: &Path) -> Option<Self> {
        if path.is_dir() {
            return Self::of_folder(path);
        }
        // A pipe can be read only once.
        if !path.is_file() {
            return None;
        }
        let head = TextFile::open(path).and_then(|file| file.head()).ok()?;
        let text = String::from_utf8_lossy(&head);
        if head.starts_with(MAGIC) {
            Some(Self::Parquet(vec![path.to_owned()]))
        } else if github_benchmark::recognise(&text) {
            Some(Self::GithubBenchmark(path.to_owned()))
        } else if asv::recognise(&text) {
            Some(Self::Asv(vec![path.to_owned()]))
        } else if text.trim_start().starts_with(['{', '[', '<']) {
            None
        } else {
            csv_in::recognise(&head).map(|_| Self::Csv)
        }
    }

    fn of_folder(path: &Path) -> Option<Self> {
        if Store::is_at(path) {
            return Some(Self::Store);
        }
        let of_asv = asv::files_in(path);
        if !of_asv.is_empty() {
            return Some(Self::Asv(of_asv));
        }
        let pages = ["data.js", "dev/bench/data.js"]
            .into_iter()
            .find_map(|file| Self::of(&path.join(file)));
        pages.or_else(|| partition::files_in(path).map(Self::Parquet))
    }

    /// What could not be read goes to `errors`, if the rest could. A history's damaged files go to
    /// `losses` and to `warnings`.
    pub(super) fn read(
        self,
        path: &Path,
        progress: &Progress,
        warnings: &mut Vec<String>,
        errors: &mut Vec<String>,
        losses: &mut Vec<String>,
    ) -> Result<Vec<Table>> {
        let table = match self {
            Self::Store => return Store::open(path)?.read(progress, warnings, losses),
            Self::Asv(files) => return Ok(asv::read(&files, progress, warnings, errors)),
            Self::GithubBenchmark(path) => {
                let earlier = warnings.len();
                let table = github_benchmark::read(&TextFile::open(&path)?, warnings)?;
                if lenient::reports_cut_off(&warnings[earlier..]) {
                    losses.push(format!("{}: it is cut off; restore it", path.display()));
                }
                table
            }
            Self::Csv => {
                progress.expect_files([&path.to_owned()]);
                csv_in::read(&TextFile::open(path)?, progress, warnings)?
            }
            Self::Parquet(files) => {
                let mut builder = Builder::default();
                let allowance = Allowance::for_files(&files);
                for file in &files {
                    let parquet = ParquetFile::open(File::open(file).cannot("read", file)?, file)?;
                    parquet.read(&Partition::of(file), &allowance, &mut builder)?;
                }
                builder.table
            }
        };
        warnings.extend(unknown_states(&table, path));
        Ok(vec![table])
    }
}

/// A warning, since a team's own word for success would leave all its values unjudged.
fn unknown_states(table: &Table, path: &Path) -> Option<String> {
    let known = [VALID, "invalid", "failed", "skipped", "expected_failure"];
    let states = table.subjects.endings().map(|ending| ending.state.as_str());
    let unknown: BTreeSet<&str> = states.filter(|state| !known.contains(state)).collect();
    if unknown.is_empty() {
        return None;
    }
    let words = some_of(&Vec::from_iter(unknown), 3);
    Some(format!(
        "{}: the state {words} is taken for a failure; write `valid` where the value counts",
        path.display()
    ))
}
