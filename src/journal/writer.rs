//! One writer's append-only file.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use rustix::fs::{FallocateFlags, fallocate};
use serde::Serialize;

use super::{Header, JournalFile, SampleLines, SampleSource, event, journal_path, liveness};
use crate::formats::rabbit::Layout;
use crate::model::GpuSample;
use crate::support::{IoContext, Result, Span, create_new, lock};

/// Disk space held back so that a test that fills the disk can still be recorded.
const RESERVE_BYTES: u64 = 256 << 10;
const RESERVE_STEP: u64 = 64 << 10;

#[derive(Debug, Clone, Default)]
pub(crate) struct Settings {
    pub(crate) layout: Layout,
    pub(crate) run_id: Option<String>,
    pub(crate) journal_only: bool,
}

pub(crate) struct JournalWriter {
    pub(crate) name: String,
    pub(crate) header: Header,
    path: Arc<Path>,
    tail: Mutex<Tail>,
    unsynced: AtomicBool,
    listed_on_disk: AtomicBool,
}

struct Tail {
    file: Arc<File>,
    length: u64,
    reserved_to: u64,
    last_at: i64,
}

impl JournalWriter {
    pub(crate) fn create(folder: &Path, settings: &Settings) -> Result<Self> {
        let random = RandomState::new().hash_one(std::process::id()) as u32;
        let name = format!("{}-{random:08x}", chrono::Utc::now().format("%Y%m%dT%H%M%S%3f"));
        let path = journal_path(folder, &name);
        let file = create_new(&path).cannot("write", &path)?;
        let locked = file.lock().is_ok();
        let is_custom = settings.layout != *Layout::standard();
        let header = Header {
            version: event::VERSION,
            written_by: concat!("perfscribe ", env!("CARGO_PKG_VERSION")).to_owned(),
            run_id: settings.run_id.clone().unwrap_or_else(|| name.clone()),
            at: event::now(),
            machine: liveness::this_machine().map(str::to_owned),
            pid: std::process::id(),
            locked,
            journal_only: settings.journal_only || !locked,
            sample_columns: GpuSample::KEYS.iter().map(|key| (*key).to_owned()).collect(),
            layout: is_custom.then(|| settings.layout.clone().into()),
            recovers: None,
        };
        let tail = Tail { file: Arc::new(file), length: 0, reserved_to: 0, last_at: 0 };
        let journal = Self {
            name,
            header,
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

    /// Once this returns, the line survives the death of this process. On an error none is left.
    pub(crate) fn append_line(&self, line: &[u8]) -> Result<()> {
        let mut tail = lock(&self.tail);
        if let Err(error) = tail.file.write_all_at(line, tail.length) {
            let _ = tail.file.set_len(tail.length);
            tail.reserved_to = 0;
            return Err(error).cannot("write", &self.path);
        }
        tail.length += line.len() as u64;
        self.unsynced.store(true, Ordering::Release);
        Ok(())
    }

    /// Extends the reserved space. It fails only if the disk is full and some reserve is left.
    pub(crate) fn keep_reserve(&self) -> Result<()> {
        let mut tail = lock(&self.tail);
        if tail.reserved_to >= tail.length + RESERVE_BYTES {
            return Ok(());
        }
        let size = RESERVE_BYTES + RESERVE_STEP;
        match fallocate(&*tail.file, FallocateFlags::KEEP_SIZE, tail.length, size) {
            Ok(()) => tail.reserved_to = tail.length + size,
            Err(errno) if tail.reserved_to > tail.length => {
                return Err(io::Error::from(errno)).cannot("write", &self.path);
            }
            Err(_) => {}
        }
        Ok(())
    }

    pub(crate) fn release_reserve(&self) {
        let mut tail = lock(&self.tail);
        if std::mem::take(&mut tail.reserved_to) > 0 {
            let _ = tail.file.set_len(tail.length);
        }
    }

    /// Makes what was written survive a power cut, without holding up other appends.
    pub(crate) fn sync(&self) -> Result<()> {
        if !self.unsynced.swap(false, Ordering::AcqRel) {
            return Ok(());
        }
        let file = Arc::clone(&lock(&self.tail).file);
        file.sync_data().cannot("sync", &self.path)?;
        if !self.listed_on_disk.swap(true, Ordering::AcqRel) {
            for folder in self.path.ancestors().skip(1).take(2) {
                // Some network file systems cannot sync a folder, and need not.
                let _ = File::open(folder).and_then(|folder| folder.sync_all());
            }
        }
        Ok(())
    }

    /// Syncs even if another thread is in the middle of doing so.
    pub(crate) fn sync_now(&self) -> Result<()> {
        self.unsynced.store(true, Ordering::Release);
        self.sync()
    }

    /// Writes the file again if something deleted it, as a test that cleans its output may.
    pub(crate) fn restore_if_deleted(&self) -> Result<bool> {
        if self.path.exists() {
            return Ok(false);
        }
        let mut tail = lock(&self.tail);
        let mut restore = || {
            fs::create_dir_all(self.path.parent().unwrap_or(&self.path))?;
            let mut file = create_new(&self.path)?;
            let _ = file.lock();
            io::copy(&mut Span::new(&tail.file, 0..tail.length), &mut file)?;
            (tail.file, tail.reserved_to) = (Arc::new(file), 0);
            Ok(true)
        };
        self.listed_on_disk.store(false, Ordering::Release);
        restore().cannot("write", &self.path)
    }

    pub(crate) fn samples_in(&self, bytes: Range<u64>) -> SampleSource {
        let journal = JournalFile::own(Arc::clone(&self.path), Arc::clone(&lock(&self.tail).file));
        SampleSource::Journal(SampleLines { journal: journal.into(), bytes, lines_before: 0 })
    }
}
