//! Describes another harness's file by what may tell it from the other files of its run.

use std::path::Path;

use super::find::{last_part, stem};
use crate::formats::import::Imported;
use crate::model::HarnessFile;

/// Describes a file that was found at or below `root`.
pub(crate) fn harness_file(imported: &Imported, root: &Path) -> HarnessFile {
    let folder = imported.path.parent().and_then(|folder| folder.strip_prefix(root).ok());
    let folder = folder.unwrap_or(Path::new(""));
    let (stem, is_blank) =
        (stem(&imported.path).to_string_lossy().into_owned(), imported.format.is_empty());
    // pytest-benchmark saves each run under its number and a name of the user's choice.
    let is_saved_run = (imported.format == "pytest-benchmark"
        || imported.path.iter().any(|part| part == ".benchmarks"))
        && stem.get(4..5) == Some("_")
        && stem.starts_with('0');
    HarnessFile {
        path: folder.join(last_part(&imported.path)).to_string_lossy().into_owned(),
        folder: folder.to_string_lossy().into_owned(),
        stem: if is_saved_run { String::new() } else { stem },
        program: imported.program.clone(),
        is_blank,
    }
}
