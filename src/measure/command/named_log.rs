//! A log file to take metrics from, without mistaking an earlier run's text for this one's.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use encoding_rs_io::DecodeReaderBytesBuilder;
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

use super::extract::Scanner;
use crate::support::{BUFFER_BYTES, Error, IoContext, Result, Span};

const FINGERPRINT_BYTES: u64 = 64 << 10;

#[derive(Debug, Clone)]
pub(crate) struct NamedLog {
    pub(crate) path: PathBuf,
    /// Whether text from before the run counts too, as in a server's log.
    pub(crate) whole: bool,
}

/// A log as it was before a run.
pub(super) struct Before {
    /// Tells a log that was written again with the same text from one that was only touched.
    writes: Option<OwnedFd>,
    inode: u64,
    length: u64,
    edges: [Vec<u8>; 2],
}

impl NamedLog {
    pub(super) fn before(&self) -> Option<Before> {
        let file = self.open().ok().filter(|_| !self.whole)?;
        let found = file.metadata().ok()?;
        let edges = edges(&file, found.len()).ok()?;
        let writes = inotify::init(CreateFlags::CLOEXEC).ok().filter(|watcher| {
            inotify::add_watch(watcher, &self.path, WatchFlags::MODIFY | WatchFlags::ONESHOT)
                .is_ok()
        });
        Some(Before { writes, inode: found.ino(), length: found.len(), edges })
    }

    pub(super) fn scan(&self, before: Option<Before>, mut scanner: Scanner) -> Result<()> {
        let file = self.open()?;
        let start = before
            .map_or(Ok(Some(0)), |before| before.start_of_new(&file))
            .cannot("read", &self.path)?;
        let Some(start) = start else {
            let reason = "the command did not write to it; --whole-log reads what was there before";
            return Err(Error::unusable(&self.path, reason));
        };
        let text = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(Span::new(&file, start..u64::MAX));
        let mut reader = BufReader::with_capacity(BUFFER_BYTES, text);
        while let chunk @ [_, ..] = reader.fill_buf().cannot("read", &self.path)? {
            scanner.feed(chunk);
            let length = chunk.len();
            reader.consume(length);
        }
        scanner.finish();
        Ok(())
    }

    fn open(&self) -> Result<File> {
        if !self.path.metadata().cannot("read", &self.path)?.is_file() {
            return Err(Error::unusable(&self.path, "a log must be a regular file"));
        }
        File::open(&self.path).cannot("read", &self.path)
    }
}

impl Before {
    /// Where the run's own text begins, or `None` if the file is as it was.
    fn start_of_new(&self, file: &File) -> io::Result<Option<u64>> {
        let now = file.metadata()?;
        let has_events = |watcher| rustix::io::ioctl_fionread(watcher).is_ok_and(|bytes| bytes > 0);
        let was_written = now.ino() != self.inode || self.writes.as_ref().is_some_and(has_events);
        Ok(match edges(file, self.length)? == self.edges {
            true if now.len() > self.length => Some(self.length),
            true if !was_written => None,
            _ => Some(0),
        })
    }
}

fn edges(file: &File, length: u64) -> io::Result<[Vec<u8>; 2]> {
    let reach = FINGERPRINT_BYTES.min(length);
    Ok([
        Span::new(file, 0..reach).into_bytes()?,
        Span::new(file, length - reach..length).into_bytes()?,
    ])
}
