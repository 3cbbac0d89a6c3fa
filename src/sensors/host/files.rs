//! The kernel's small text files. One that is absent or unreadable gives `None`.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::str::FromStr;

pub(super) fn text(path: impl AsRef<Path>) -> Option<String> {
    // These files claim to be empty, so `fs::read` would begin with reads of a few bytes.
    let mut bytes = Vec::with_capacity(4096);
    File::open(path).ok()?.take(u64::MAX).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// The file's only value.
pub(super) fn value<T: FromStr>(path: impl AsRef<Path>) -> Option<T> {
    text(path)?.trim().parse().ok()
}

/// The number in a line `KEY NUMBER`.
pub(super) fn entry(text: &str, key: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(' ')?.trim().parse().ok())
}
