//! One writer's append-only file.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use serde::Serialize;

use super::reserve::{Reserve, is_disk_full};
use super::{Header, JournalFile, SampleLines, SampleSource, event, journal_path, liveness, mount};
use crate::formats::rabbit::Layout;
use crate::model::{GpuSample, RunLabels};
use crate::support::{
    Error, IoContext, Result, Span, check_line_length, create_new, lock, sync_folder,
};

#[derive(Debug, Clone, Default)]
pub(crate) struct Settings {
    pub(crate) layout: Layout,
    pub(crate) run_id: Option<String>,
    /// `None` leaves it to whether the file system's locks hold on every node.
    pub(crate) journal_only: Option<bool>,
    /// For a writer that may record no session. One made for them would be in the RABBIT files.
    pub(crate) labels: RunLabels,
}

pub(crate) struct JournalWriter {
    pub(crate) name: String,
    pub(crate) header: Header,
    /// What is wrong with the file system's locks, if that is why only the journal is written.
    pub(crate) lock_fault: Option<String>,
    path: Arc<Path>,
    tail: Mutex<Tail>,
    unsynced: AtomicBool,
    listed_on_disk: AtomicBool,
    /// The system reports a failed sync once, and the next succeeds although the data is lost.
    sync_error: Mutex<Option<io::Error>>,
}

struct Tail {
    file: Arc<File>,
    length: u64,
    reserve: Reserve,
    last_at: i64,
}

impl JournalWriter {
    pub(crate) fn create(folder: &Path, settings: &Settings) -> Result<Self> {
        let random = RandomState::new().hash_one(std::process::id()) as u32;
        let name = format!("{}-{random:08x}", chrono::Utc::now().format("%Y%m%dT%H%M%S%3f"));
        let path = journal_path(folder, &name);
        let file = create_new(&path).cannot("write", &path)?;
        let locked = file.lock().is_ok();
        let lock_fault = match settings.journal_only {
            _ if !locked => Some("has no locks".to_owned()),
            Some(_) => None,
            None => mount::local_lock_option(&file).map(|option| {
                format!("is mounted with {option}, and its locks hold on one node only")
            }),
        };
        let is_custom = settings.layout != *Layout::standard();
        let header = Header {
            version: event::VERSION,
            written_by: concat!("perfscribe ", env!("CARGO_PKG_VERSION")).to_owned(),
            run_id: settings.run_id.clone().unwrap_or_else(|| name.clone()),
            at: event::now(),
            machine: liveness::this_machine().map(str::to_owned),
            file: liveness::identity_of(&file),
            pid: std::process::id(),
            locked,
            journal_only: settings.journal_only == Some(true) || lock_fault.is_some(),
            sample_columns: GpuSample::KEYS.iter().map(|key| (*key).to_owned()).collect(),
            layout: is_custom.then(|| settings.layout.clone().into()),
            recovers: None,
            marks_presets: true,
            labels: settings.labels.clone().into(),
        };
        let tail =
            Tail { file: Arc::new(file), length: 0, reserve: Reserve::default(), last_at: 0 };
        let journal = Self {
            name,
            header,
            lock_fault,
            sync_error: Mutex::default(),
            path: path.into(),
            tail: Mutex::new(tail),
            unsynced: AtomicBool::new(false),
            listed_on_disk: AtomicBool::new(false),
        };
        let written = journal.append("journal", &journal.header);
        written.inspect_err(|_| _ = fs::remove_file(&journal.path))?;
        Ok(journal)
    }

    /// The current time, but later than any returned before, even if the clock is set back.
    pub(crate) fn next_at(&self) -> i64 {
        let mut tail = lock(&self.tail);
        tail.last_at = event::now().max(tail.last_at + 1);
        tail.last_at
    }

    pub(crate) fn length(&self) -> u64 {
        lock(&self.tail).length
    }

    pub(crate) fn append(&self, kind: &str, content: &impl Serialize) -> Result<()> {
        self.append_line(&event::line(kind, content))
    }

    /// Notes that this writer is alive. It allocates nothing, since a test may be running.
    pub(crate) fn append_heartbeat(&self) -> Result<()> {
        let mut line = io::Cursor::new([0; 64]);
        writeln!(line, "{{\"heartbeat\":{}}}", event::now()).cannot("write", &self.path)?;
        self.append_line(&line.get_ref()[..line.position() as usize])
    }

    /// Once this returns, the line survives the death of this process. On an error none is left.
    pub(crate) fn append_line(&self, line: &[u8]) -> Result<()> {
        check_line_length(line).cannot("write", &self.path)?;
        let Tail { file, length, reserve, .. } = &mut *lock(&self.tail);
        while let Err(error) = file.write_all_at(line, *length) {
            let _ = file.set_len(*length);
            if !reserve.release(file, *length) {
                return Err(error).cannot("write", &self.path);
            }
        }
        *length += line.len() as u64;
        self.unsynced.store(true, Ordering::Release);
        Ok(())
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Extends the reserved space. It fails only if the disk is full.
    pub(crate) fn keep_reserve(&self) -> Result<()> {
        let Tail { file, length, reserve, .. } = &mut *lock(&self.tail);
        let failure = reserve.keep(file, *length, self.folder()).err().filter(is_disk_full);
        failure.map_or(Ok(()), Err).cannot("reserve space in", &self.path)
    }

    /// Reserves space for a test that is about to run. Returns why there is less than usual, and
    /// fails if there is too little for its result.
    pub(crate) fn reserve_for_test(&self) -> Result<Option<Error>> {
        let Err(shortage) = self.keep_reserve() else { return Ok(None) };
        let Tail { file, length, reserve, .. } = &mut *lock(&self.tail);
        reserve.keep_part(file, *length, self.folder()).cannot("reserve space in", &self.path)?;
        Ok(Some(shortage))
    }

    pub(crate) fn release_reserve(&self) {
        let Tail { file, length, reserve, .. } = &mut *lock(&self.tail);
        reserve.release(file, *length);
    }

    /// Makes what was written survive a power cut, without holding up other appends.
    /// [`sync_now`](Self::sync_now) reports a failure.
    pub(crate) fn sync(&self) {
        let mut first_error = lock(&self.sync_error);
        if !self.unsynced.swap(false, Ordering::AcqRel) {
            return;
        }
        let file = Arc::clone(&lock(&self.tail).file);
        if let Err(error) = file.sync_data() {
            first_error.get_or_insert(error);
        } else if !self.listed_on_disk.swap(true, Ordering::AcqRel) {
            self.path.ancestors().skip(1).take(2).for_each(sync_folder);
        }
    }

    /// Syncs, and fails if this or any earlier sync has.
    pub(crate) fn sync_now(&self) -> Result<()> {
        self.sync();
        lock(&self.sync_error).take().map_or(Ok(()), Err).cannot("sync", &self.path)
    }

    /// Writes the file again if something deleted it, as a test that cleans its output may.
    pub(crate) fn restore_if_deleted(&self) -> Result<bool> {
        if self.path.exists() {
            return Ok(false);
        }
        let mut tail = lock(&self.tail);
        let mut restore = || {
            fs::create_dir_all(self.folder())?;
            let mut file = create_new(&self.path)?;
            let _ = file.lock();
            io::copy(&mut Span::new(&tail.file, 0..tail.length), &mut file)?;
            (tail.file, tail.reserve) = (Arc::new(file), Reserve::default());
            Ok(true)
        };
        self.listed_on_disk.store(false, Ordering::Release);
        let restored = restore().cannot("write", &self.path);
        self.unsynced.store(true, Ordering::Release);
        restored
    }

    pub(crate) fn samples_in(&self, bytes: Range<u64>) -> SampleSource {
        let journal = JournalFile::own(Arc::clone(&self.path), Arc::clone(&lock(&self.tail).file));
        SampleSource::Journal(SampleLines { journal: journal.into(), bytes, lines_before: 0 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sync_that_failed_in_the_background_fails_the_last_one() {
        let folder = tempfile::tempdir().unwrap();
        let journal = JournalWriter::create(folder.path(), &Settings::default()).unwrap();
        // A pipe cannot be synced.
        let pipe = File::from(std::os::fd::OwnedFd::from(io::pipe().unwrap().1));
        let file = std::mem::replace(&mut lock(&journal.tail).file, pipe.into());
        journal.sync();
        lock(&journal.tail).file = file;
        journal.append("heartbeat", &0).unwrap();
        assert!(journal.sync_now().unwrap_err().to_string().starts_with("cannot sync"));
    }
}
