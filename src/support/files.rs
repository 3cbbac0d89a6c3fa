//! File operations that several modules need.

use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::ops::Range;
#[cfg(feature = "compare")]
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use tempfile::{SpooledTempFile, TempPath};

use crate::support::{IoContext, Result};

/// The prefix of a temporary file that is about to replace another.
pub(crate) const TEMPORARY_PREFIX: &str = ".perfscribe-new-";
pub(crate) const BUFFER_BYTES: usize = 64 << 10;
const SPOOL_BYTES: usize = 512 << 10;

/// A file that takes the place of another in one step, so that a failure or a kill leaves the old.
pub(crate) struct Pending {
    path: PathBuf,
    file: File,
    /// Its temporary path and its final path. A pipe or a device has neither.
    names: Option<(TempPath, PathBuf)>,
}

impl Pending {
    fn instead_of(path: &Path, target: PathBuf) -> Result<Self> {
        // tempfile's own way to open it would put the temporary name into the error.
        let new = tempfile::Builder::new()
            .prefix(TEMPORARY_PREFIX)
            .make_in(target.parent().unwrap_or(Path::new(".")), create_new);
        let (file, name) = new.cannot("write", path)?.into_parts();
        Ok(Self { path: path.to_owned(), file, names: Some((name, target)) })
    }

    /// Opens a file that a user named. It creates the folder, follows links, and appends to pipes.
    #[cfg(feature = "compare")]
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let is_output = ["/dev/stdout", "/dev/fd/1"].iter().any(|name| path == Path::new(name));
        let is_special = || fs::metadata(path).is_ok_and(|found| !found.is_file());
        if is_output || path.starts_with("/dev/fd") || is_special() {
            // Opened anew, a redirected output would have a position of its own.
            let file = if is_output {
                io::stdout().as_fd().try_clone_to_owned().map(File::from)
            } else {
                File::options().append(true).open(path)
            };
            let file = file.cannot("write", path)?;
            return Ok(Self { path: path.to_owned(), file, names: None });
        }
        path.parent().map_or(Ok(()), fs::create_dir_all).cannot("write", path)?;
        Self::instead_of(path, path.canonicalize().unwrap_or(path.to_owned()))
    }

    #[cfg(feature = "analysis")]
    pub(crate) fn file(&self) -> &File {
        &self.file
    }

    #[cfg(feature = "analysis")]
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    #[cfg(feature = "analysis")]
    pub(crate) fn describe<T>(&self, written: io::Result<T>) -> Result<T> {
        written.cannot("write", &self.path)
    }

    #[cfg(feature = "analysis")]
    pub(crate) fn write(&self, bytes: &[u8]) -> Result<()> {
        self.describe(self.file().write_all(bytes))
    }

    pub(crate) fn commit(self) -> Result<PathBuf> {
        if let Some((name, target)) = self.names {
            if let Ok(old) = fs::metadata(&target) {
                // Some file systems have no modes to set.
                let _ = self.file.set_permissions(old.permissions());
            }
            name.persist(target).map_err(io::Error::from).cannot("replace", &self.path)?;
        }
        Ok(self.path)
    }

    fn fill<T>(self, fill: impl FnOnce(&File) -> Result<T>) -> Result<T> {
        let filled = fill(&self.file)?;
        self.commit().map(|_| filled)
    }
}

/// Replaces one of a run directory's own files.
pub(crate) fn replace<T>(path: &Path, fill: impl FnOnce(&File) -> Result<T>) -> Result<T> {
    Pending::instead_of(path, path.to_owned())?.fill(fill)
}

pub(crate) fn replace_with(path: &Path, bytes: &[u8]) -> Result<()> {
    replace(path, |mut file| file.write_all(bytes).cannot("write", path))
}

/// Writes a file that a user named.
#[cfg(feature = "compare")]
pub(crate) fn publish<T>(path: &Path, fill: impl FnOnce(&File) -> Result<T>) -> Result<T> {
    Pending::open(path)?.fill(fill)
}

#[cfg(feature = "compare")]
pub(crate) fn publish_bytes(path: &Path, bytes: &[u8]) -> Result<()> {
    publish(path, |mut file| file.write_all(bytes).cannot("write", path))
}

/// The bytes after UTF-8's byte order mark, which editors on Windows add.
pub(crate) fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes)
}

/// Turns "no such file" into `None`.
pub(crate) fn if_present<T>(attempt: io::Result<T>) -> io::Result<Option<T>> {
    match attempt {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

pub(crate) fn create_new(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create_new(true).open(path)
}

pub(crate) fn open_for_append(path: &Path) -> Result<File> {
    File::options().read(true).append(true).create(true).open(path).cannot("write", path)
}

/// A buffer that moves to `dir` when it grows; the system's temporary folder is often memory.
pub(crate) fn spool(dir: &Path) -> SpooledTempFile {
    tempfile::spooled_tempfile_in(SPOOL_BYTES, dir)
}

/// Reads part of a file without moving the file's own position.
pub(crate) struct Span<'a> {
    file: &'a File,
    range: Range<u64>,
}

impl<'a> Span<'a> {
    pub(crate) fn new(file: &'a File, range: Range<u64>) -> Self {
        Self { file, range }
    }

    pub(crate) fn whole(file: &'a File) -> Self {
        Self::new(file, 0..u64::MAX)
    }

    /// A short span gets a buffer of just its size, because buffers are zeroed before use.
    fn buffer_size(&self) -> usize {
        self.range.end.saturating_sub(self.range.start).min(BUFFER_BYTES as u64) as usize
    }

    pub(crate) fn buffered(self) -> BufReader<Self> {
        BufReader::with_capacity(self.buffer_size(), self)
    }

    pub(crate) fn into_bytes(mut self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(self.buffer_size());
        self.read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

impl Read for Span<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.range.end.saturating_sub(self.range.start);
        let wanted = left.min(buffer.len() as u64) as usize;
        if wanted == 0 {
            return Ok(0);
        }
        let count = self.file.read_at(&mut buffer[..wanted], self.range.start)?;
        self.range.start += count as u64;
        Ok(count)
    }
}

/// The last `count` bytes of a file, or all of a shorter one.
pub(crate) fn tail(file: &File, count: u64) -> io::Result<Vec<u8>> {
    let length = file.metadata()?.len();
    Span::new(file, length.saturating_sub(count)..length).into_bytes()
}
