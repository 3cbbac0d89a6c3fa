//! The kernel's small text files. One that is absent or unreadable gives `None`.

use std::ffi::{OsStr, OsString};
use std::fmt::{Arguments, Write};
use std::fs::File;
use std::io::Read;
use std::mem::MaybeUninit;
use std::path::Path;
use std::str::FromStr;

use rustix::fs::RawDir;

/// Enough for `/proc/stat` on a machine with a thousand CPUs.
const TEXT_BYTES: usize = 256 << 10;
const PATH_BYTES: usize = 4096;

pub(super) fn text(path: impl AsRef<Path>) -> Option<String> {
    // These files claim to be empty, so `fs::read` would begin with reads of a few bytes.
    let mut bytes = Vec::with_capacity(4096);
    read_into(path.as_ref(), &mut bytes)?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

fn read_into(path: &Path, bytes: &mut Vec<u8>) -> Option<()> {
    bytes.clear();
    File::open(path).ok()?.take(u64::MAX).read_to_end(bytes).ok().map(drop)
}

/// The file's only value.
pub(super) fn value<T: FromStr>(path: impl AsRef<Path>) -> Option<T> {
    text(path)?.trim().parse().ok()
}

/// The number in a line `KEY NUMBER`, which a unit may follow.
pub(super) fn entry(text: &str, key: &str) -> Option<u64> {
    let rest = text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(' '))?;
    rest.split_whitespace().next()?.parse().ok()
}

/// Reads files of numbers while a test runs. It uses its buffers again, and so allocates nothing.
pub(super) struct Files {
    /// Where `proc` and `sys` are.
    root: OsString,
    path: OsString,
    bytes: Vec<u8>,
}

impl Files {
    pub(super) fn new(root: &Path) -> Self {
        Self {
            root: root.join("").into(),
            path: OsString::with_capacity(PATH_BYTES),
            bytes: Vec::with_capacity(TEXT_BYTES),
        }
    }

    fn set_path(&mut self, from_root: Arguments) -> Option<()> {
        self.path.clear();
        self.path.push(&self.root);
        self.path.write_fmt(from_root).ok()
    }

    pub(super) fn text(&mut self, from_root: Arguments) -> Option<&str> {
        self.set_path(from_root)?;
        ascii(&self.path, &mut self.bytes)
    }

    /// For a file whose whole path was found earlier.
    pub(super) fn text_at(&mut self, path: &Path) -> Option<&str> {
        ascii(path.as_os_str(), &mut self.bytes)
    }

    pub(super) fn number_at(&mut self, path: &Path) -> Option<u64> {
        self.text_at(path)?.trim().parse().ok()
    }

    /// Visits the entries of a folder whose names are numbers.
    pub(super) fn each_numbered(
        &mut self,
        from_root: Arguments,
        mut visit: impl FnMut(&mut Self, u32),
    ) -> Option<()> {
        self.set_path(from_root)?;
        let mut buffer = [MaybeUninit::uninit(); 2048];
        let mut entries = RawDir::new(File::open(&self.path).ok()?, &mut buffer);
        while let Some(Ok(entry)) = entries.next() {
            if let Ok(Ok(number)) = entry.file_name().to_str().map(str::parse) {
                visit(self, number);
            }
        }
        Some(())
    }
}

/// A process's name may hold any bytes, and only the numbers around it matter.
fn ascii<'a>(path: &OsStr, bytes: &'a mut Vec<u8>) -> Option<&'a str> {
    read_into(path.as_ref(), bytes)?;
    if !bytes.is_ascii() {
        bytes.iter_mut().filter(|byte| !byte.is_ascii()).for_each(|byte| *byte = b'?');
    }
    str::from_utf8(bytes).ok()
}
