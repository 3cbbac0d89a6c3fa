//! Lets the tests of one run directory notice that they are on the same board, since its energy
//! is then that of neither.
//!
//! Each board has a file. A test holds a shared lock on it while it runs, and adds a byte when it
//! comes. So a span had company if another lock was there at its start, or the file has grown since.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::Path;

/// A test's place on its boards, until it is dropped.
#[derive(Default)]
pub(super) struct Presence {
    /// `None` for a board whose file cannot be used.
    boards: Vec<Option<File>>,
}

/// The start of a span. For each board, it holds the file's length and whether others were there.
#[derive(Default)]
pub(super) struct Mark(Vec<Option<(u64, bool)>>);

impl Presence {
    pub(super) fn announce(folder: &Path, uuids: impl Iterator<Item = Option<String>>) -> Self {
        Self { boards: uuids.map(|uuid| join(folder, &uuid?).ok()).collect() }
    }

    pub(super) fn mark(&self) -> Mark {
        // The length comes first, since a test that arrives takes its lock before it adds its byte.
        let mark = |board: &Option<File>| {
            let file = board.as_ref()?;
            Some((file.metadata().ok()?.len(), has_other_lock(file).ok()?))
        };
        Mark(self.boards.iter().map(mark).collect())
    }

    /// For each board, whether another test has been on it since the mark, if that can be known.
    pub(super) fn company_since(&self, mark: &Mark) -> Vec<Option<bool>> {
        let company = |(board, start): (&Option<File>, &Option<(u64, bool)>)| {
            let (length, had_others) = (*start)?;
            Some(had_others || board.as_ref()?.metadata().ok()?.len() != length)
        };
        self.boards.iter().zip(&mark.0).map(company).collect()
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        // A forked child may still have the file open, so closing it is not enough.
        for file in self.boards.iter().flatten() {
            let _ = lock_call(file, libc::F_OFD_SETLK, libc::F_UNLCK);
        }
    }
}

fn join(folder: &Path, uuid: &str) -> io::Result<File> {
    let path = folder.join(uuid.replace('/', "_"));
    let open = || File::options().read(true).append(true).create(true).open(&path);
    let mut file = open().or_else(|_| fs::create_dir_all(folder).and_then(|()| open()))?;
    lock_call(&file, libc::F_OFD_SETLK, libc::F_RDLCK)?;
    file.write_all(b".")?;
    Ok(file)
}

fn has_other_lock(file: &File) -> io::Result<bool> {
    Ok(lock_call(file, libc::F_OFD_GETLK, libc::F_WRLCK)? != libc::F_UNLCK)
}

/// Unlike `flock`, these locks can be asked about without being given up. They too belong to the
/// open file, so they tell two tests of one process apart, and end when a process is killed.
fn lock_call(file: &File, command: libc::c_int, kind: libc::c_int) -> io::Result<libc::c_int> {
    // SAFETY: the struct holds only numbers, and zeros stand for the whole file.
    let mut lock = libc::flock { l_type: kind as libc::c_short, ..unsafe { std::mem::zeroed() } };
    // SAFETY: the file is open, and these commands take one such struct.
    match unsafe { libc::fcntl(file.as_raw_fd(), command, &mut lock) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(lock.l_type.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_has_company_only_if_another_test_was_on_its_board_meanwhile() {
        let folder = tempfile::tempdir().unwrap();
        let on = |uuids: &[&str]| {
            Presence::announce(folder.path(), uuids.iter().map(|uuid| Some((*uuid).to_owned())))
        };
        drop(on(&["a", "b"]));
        let test = on(&["a", "b"]);
        let start = test.mark();
        assert_eq!(test.company_since(&start), [Some(false); 2]);

        let visitor = on(&["b"]);
        let during_visit = test.mark();
        assert_eq!(visitor.company_since(&visitor.mark()), [Some(true)]);
        drop(visitor);
        assert_eq!(test.company_since(&start), [Some(false), Some(true)]);
        assert_eq!(test.company_since(&during_visit), [Some(false), Some(true)]);
        assert_eq!(test.company_since(&test.mark()), [Some(false); 2]);
    }

    #[test]
    fn without_a_file_nothing_is_claimed() {
        let not_a_folder = tempfile::NamedTempFile::new().unwrap();
        let test =
            Presence::announce(not_a_folder.path(), [Some("a".to_owned()), None].into_iter());
        assert_eq!(test.company_since(&test.mark()), [None; 2]);
    }
}
