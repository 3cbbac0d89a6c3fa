//! File operations that several modules need.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::ops::Range;
#[cfg(feature = "compare")]
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use tempfile::{SpooledTempFile, TempPath};

use crate::support::{IoContext, Result, over_limit};

/// The prefix of a temporary file that is written under its directory's lock. Whoever holds that
/// lock may remove such a file.
pub(crate) const TEMPORARY_PREFIX: &str = ".perfscribe-new-";
/// The prefix of any other temporary file.
const UNLOCKED_PREFIX: &str = ".perfscribe-out-";
/// The most bytes in a line or a row of the files that perfscribe writes.
const LONGEST_LINE: usize = 512 << 20;
const LONGEST_ZEROS: usize = 32 << 20;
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
    fn instead_of(path: &Path, target: PathBuf, prefix: &str) -> Result<Self> {
        // tempfile's own way to open it would put the temporary name into the error.
        let new = tempfile::Builder::new()
            .prefix(prefix)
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
        Self::instead_of(path, path.canonicalize().unwrap_or(path.to_owned()), UNLOCKED_PREFIX)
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

pub(crate) fn replace<T>(path: &Path, fill: impl FnOnce(&File) -> Result<T>) -> Result<T> {
    Pending::instead_of(path, path.to_owned(), UNLOCKED_PREFIX)?.fill(fill)
}

pub(crate) fn replace_with(path: &Path, bytes: &[u8]) -> Result<()> {
    replace(path, |mut file| file.write_all(bytes).cannot("write", path))
}

/// Replaces a file of a run directory whose lock the caller holds.
pub(crate) fn replace_locked<T>(path: &Path, fill: impl FnOnce(&File) -> Result<T>) -> Result<T> {
    Pending::instead_of(path, path.to_owned(), TEMPORARY_PREFIX)?.fill(fill)
}

/// Does the same for text that no journal can give back, so it is on the disk when this returns.
pub(crate) fn replace_synced(
    path: &Path,
    fill: impl FnOnce(&File) -> io::Result<()>,
) -> Result<()> {
    replace_locked(path, |file| fill(file).and_then(|()| file.sync_data()).cannot("write", path))?;
    sync_folder(path.parent().unwrap_or(Path::new(".")));
    Ok(())
}

/// Makes the names in a folder survive a power cut. Some network file systems cannot, and need not.
pub(crate) fn sync_folder(folder: &Path) {
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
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

/// Opens a file that was found and not named, without waiting for a writer if it is a pipe.
pub(crate) fn open_regular(path: &Path) -> io::Result<File> {
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    let is_regular = file.metadata()?.is_file();
    if is_regular { Ok(file) } else { Err(over_limit("it is not a regular file")) }
}

/// Refuses the part of a line that has been read, if perfscribe cannot have written it.
pub(crate) fn check_line_length(line: &[u8]) -> io::Result<()> {
    if line.len() > LONGEST_LINE {
        Err(over_limit("it has a line of over 512 MiB"))
    } else if line.len() > LONGEST_ZEROS && line.ends_with(&[0]) {
        Err(over_limit("it has a line of over 32 MiB with NUL bytes"))
    } else {
        Ok(())
    }
}

/// Replaces `line` with the next one and its LF, within [`check_line_length`]'s limits.
pub(crate) fn read_line(source: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<usize> {
    const STEP: usize = 1 << 20;
    line.clear();
    while source.take(STEP as u64).read_until(b'\n', line)? == STEP && !line.ends_with(b"\n") {
        check_line_length(line)?;
        line.reserve_exact(STEP);
    }
    Ok(line.len())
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
