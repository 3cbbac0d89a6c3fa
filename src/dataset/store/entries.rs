//! Which of the store's files hold which runs, as their names and footers say.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::dataset::Context;
use crate::dataset::files::parquet_in::ParquetFile;
use crate::dataset::same_rows::SAME_RUN;
use crate::support::open_regular;

/// What a file's name or footer says of a run: its key, and the hash of the file that it came in.
pub(super) type Entry = (u64, u64);

impl Context {
    /// The key under which its run is filed.
    pub(super) fn file_key(&self) -> u64 {
        self.file_key_after(0)
    }

    /// The keys under which the same run may be. Its time may have been cut to the day.
    pub(super) fn near_file_keys(&self) -> [u64; 3] {
        [0, -1, 1].map(|half_days| self.file_key_after(half_days))
    }

    fn file_key_after(&self, half_days: i64) -> u64 {
        let half_day = self.identifying_time().div_euclid(SAME_RUN) + half_days;
        xxh3_64(format!("{half_day} {}", self.run_id).as_bytes())
    }
}

pub(super) fn spelled((key, hash): Entry) -> String {
    format!("{key:016x}-{hash:016x}")
}

/// The note in the footer of a file that holds several runs.
pub(super) fn note(entries: impl IntoIterator<Item = Entry>) -> String {
    entries.into_iter().map(spelled).collect::<Vec<_>>().join(" ")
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
    let file = ParquetFile::open(open_regular(path).ok()?, path).ok()?;
    file.note()?.split_whitespace().map(entry).collect()
}

#[derive(Default)]
pub(super) struct Index {
    by_key: HashMap<u64, Vec<(u64, PathBuf)>>,
    /// The files that do not say.
    pub(super) unknown: Vec<PathBuf>,
}

impl Index {
    pub(super) fn of(files: Vec<PathBuf>) -> Self {
        let mut index = Self::default();
        for path in files {
            let Some(entries) = entries(&path) else {
                index.unknown.push(path);
                continue;
            };
            for (key, hash) in entries {
                index.by_key.entry(key).or_default().push((hash, path.clone()));
            }
        }
        index
    }

    /// The files that may have rows of a run, each with the hash of the file that those came in.
    pub(super) fn near(&self, run: &Context) -> impl Iterator<Item = &(u64, PathBuf)> + use<'_> {
        run.near_file_keys().into_iter().filter_map(|key| self.by_key.get(&key)).flatten()
    }
}
