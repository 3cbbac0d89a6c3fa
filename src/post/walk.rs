//! Finds input files.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::support::{counted, some_of};

const MOST_NAMES_SHOWN: usize = 4;

#[derive(Default)]
pub(super) struct Found {
    pub(super) files: Vec<PathBuf>,
    /// What could not be searched.
    pub(super) warnings: Vec<String>,
    /// The first of the files that were passed over, and how many there were.
    others: (Vec<String>, u64),
}

impl Found {
    /// Takes each input that is a file, and the `wanted` files down to `depth` in each directory.
    pub(super) fn under(inputs: &[PathBuf], depth: usize, wanted: impl Fn(&str) -> bool) -> Self {
        let mut found = Self::default();
        let mut seen = std::collections::HashSet::new();
        let walk =
            |input| WalkDir::new(input).max_depth(depth).follow_links(true).sort_by_file_name();
        for entry in inputs.iter().flat_map(walk) {
            match entry {
                Ok(entry) if entry.file_type().is_dir() => {}
                Ok(entry)
                    if entry.depth() == 0
                        || (entry.file_type().is_file() && wanted(&file_name(entry.path()))) =>
                {
                    // A link such as `latest` must not make a file count twice.
                    if seen.insert(entry.path().canonicalize().unwrap_or(entry.path().to_owned())) {
                        found.files.push(entry.into_path());
                    }
                }
                Ok(entry) => found.pass_over(entry.path()),
                Err(error) => {
                    let path = error.path().unwrap_or(Path::new(""));
                    let matters = error.depth() == 0 || path.is_dir() || wanted(&file_name(path));
                    if let Some(cause) = error.io_error().filter(|_| matters) {
                        found.warnings.push(format!("cannot read {}: {cause}", path.display()));
                    }
                }
            }
        }
        found
    }

    pub(super) fn pass_over(&mut self, path: &Path) {
        self.others.1 += 1;
        if self.others.0.len() < MOST_NAMES_SHOWN {
            self.others.0.push(path.display().to_string());
        }
    }

    /// What else was there, for an error.
    pub(super) fn others(&self) -> Option<String> {
        let (names, count) = &self.others;
        let names = some_of(names, MOST_NAMES_SHOWN);
        (*count > 0).then(|| format!("{}, such as {names}", counted(*count, "other file")))
    }
}

pub(super) fn file_name(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}
