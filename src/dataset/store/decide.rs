//! Adds lines to the store's decisions.

use std::io::Write;
use std::path::PathBuf;

use super::Store;
use crate::dataset::decisions::{FILE, INTRODUCTION};
use crate::formats::text_input::TextFile;
use crate::support::{Error, IoContext, Result, replace_synced};

impl Store {
    /// Adds all of these lines to the decisions, or none, and returns their file.
    pub(crate) fn decide(&self, lines: &str) -> Result<PathBuf> {
        let (path, _held) = (self.root.join(FILE), self.lock());
        self.write_once(&path, INTRODUCTION.as_bytes())?;
        if TextFile::found(&path)?.bom == Some("UTF-16") {
            return Err(Error::unusable(
                &path,
                "it is UTF-16, so nothing can be added to it; save it as UTF-8",
            ));
        }
        let mut text = std::fs::read(&path).cannot("read", &path)?;
        if !text.is_empty() && !text.ends_with(b"\n") {
            text.push(b'\n');
        }
        text.extend(lines.as_bytes());
        // The decisions may be a link to a file that is reviewed elsewhere.
        let target = path.canonicalize().cannot("read", &path)?;
        replace_synced(&target, |mut file| {
            super::mark_in_use(file);
            file.write_all(&text)
        })?;
        Ok(path)
    }
}
