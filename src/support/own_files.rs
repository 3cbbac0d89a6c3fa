//! Keeps a file whose name perfscribe chose from taking the place of somebody else's.

use std::io::Read;
use std::path::Path;

use super::{BUFFER_BYTES, Error, IoContext, Result, if_present, open_regular};

/// One kind of file, as every release writes it: texts that all stand near its beginning.
pub(crate) struct OwnFile(pub(crate) &'static [&'static str]);

impl OwnFile {
    /// Refuses a path that holds anything but such a file. One that a user named needs no check.
    pub(crate) fn check_replaceable(&self, path: &Path) -> Result<()> {
        let Some(file) = if_present(open_regular(path)).cannot("replace", path)? else {
            return Ok(());
        };
        let mut head = Vec::new();
        file.take(BUFFER_BYTES as u64).read_to_end(&mut head).cannot("read", path)?;
        let has = |mark: &&str| memchr::memmem::find(&head, mark.as_bytes()).is_some();
        if head.is_empty() || self.0.iter().all(has) {
            return Ok(());
        }
        let reason = "perfscribe did not write it, and leaves it as it is; move it, or choose another output";
        Err(Error::unusable(path, reason))
    }
}
