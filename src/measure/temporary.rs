//! Folders that last as long as one measurement.

use tempfile::TempDir;

use crate::support::{IoContext, Result};

/// Its path is absolute, since commands run in other folders.
pub(super) fn temporary_folder() -> Result<TempDir> {
    let parent = std::env::temp_dir();
    tempfile::Builder::new().prefix("perfscribe-").tempdir_in(&parent).cannot("write in", &parent)
}
