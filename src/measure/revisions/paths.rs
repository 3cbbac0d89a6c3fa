//! One spelling for a path, so that two can be compared.

use std::path::{Path, PathBuf};

/// The absolute path without links, as far as it exists.
pub(crate) fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    for ancestor in path.ancestors() {
        if let (Ok(mut real), Ok(rest)) = (ancestor.canonicalize(), path.strip_prefix(ancestor)) {
            real.extend(rest);
            return real;
        }
    }
    path
}
