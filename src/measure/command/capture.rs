//! Saves one stream of a child's output, looks for metrics in it and passes it on.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{OFlags, fcntl_setfl};
use rustix::io::ioctl_fionread;

use super::extract::Scanner;
use crate::formats::import::serving;
use crate::run_dir::LogWriter;
use crate::support::lock;

/// A large pipe keeps the child from waiting for us.
const PIPE_BYTES: usize = 1 << 20;
const READ_BYTES: usize = 256 << 10;
/// How long output may trail the command's end, from processes that it left behind.
pub(super) const TRAILING_OUTPUT: Duration = Duration::from_millis(250);
/// Output is kept for a reader of results if this much of it looks like a tool's, up to the most.
const HEAD_BYTES: usize = 128 << 10;
const MOST_KEPT_BYTES: usize = 64 << 20;
const NOTICEABLE_WAIT: Duration = Duration::from_millis(50);

pub(super) struct Capture {
    reader: Arc<Mutex<Reader>>,
    /// Disconnects when everything has been passed on.
    done: Receiver<()>,
}

/// Reads, logs and searches the output. It never blocks on the reader of our own output.
struct Reader {
    pipe: Arc<File>,
    log: Option<LogWriter>,
    log_error: Option<io::Error>,
    scanner: Option<Scanner>,
    /// `None` once it is known to hold no results.
    kept: Option<Vec<u8>>,
    /// Output that `finish` read, which is still to be passed on.
    backlog: Vec<u8>,
    /// How many bytes of the run's output are still to be passed on.
    pending: usize,
    blocked_the_child: bool,
}

impl Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = (&*self.pipe).read(buffer)?;
        if let Some(Err(error)) = self.log.as_mut().map(|log| log.write_all(&buffer[..count])) {
            (self.log, self.log_error) = (None, Some(error));
        }
        if let Some(scanner) = &mut self.scanner {
            scanner.feed(&buffer[..count]);
            self.pending += count;
            self.keep(&buffer[..count]);
        }
        Ok(count)
    }

    fn keep(&mut self, bytes: &[u8]) {
        let Some(kept) = self.kept.as_mut().filter(|kept| kept.len() < MOST_KEPT_BYTES) else {
            return;
        };
        let ends_head = kept.len() < HEAD_BYTES && kept.len() + bytes.len() >= HEAD_BYTES;
        kept.extend_from_slice(bytes);
        if ends_head && !serving::may_begin(kept) {
            self.kept = None;
        }
    }
}

impl Capture {
    pub(super) fn start(
        pipe: OwnedFd,
        log: Option<LogWriter>,
        scanner: Option<Scanner>,
        echo: Option<Arc<File>>,
    ) -> io::Result<Self> {
        let _ = rustix::pipe::fcntl_setpipe_size(&pipe, PIPE_BYTES);
        fcntl_setfl(&pipe, OFlags::NONBLOCK)?;
        let pipe = Arc::new(File::from(pipe));
        let reader = Reader {
            pipe: Arc::clone(&pipe),
            log,
            log_error: None,
            scanner,
            kept: Some(Vec::new()),
            backlog: Vec::new(),
            pending: 0,
            blocked_the_child: false,
        };
        let reader = Arc::new(Mutex::new(reader));
        let (finished, done) = mpsc::channel();
        let shared = Arc::clone(&reader);
        thread::Builder::new().name("perfscribe-output".to_owned()).spawn(move || {
            pump(&pipe, &shared, Echo(echo));
            drop(finished);
        })?;
        Ok(Self { reader, done })
    }

    /// Waits for the stream's end until the deadline, since a daemon may never close it.
    /// Keeps whatever has been written by then, and returns the error that cut the log short.
    pub(super) fn finish(&self, deadline: Instant) -> Option<io::Error> {
        self.wait_for_end(deadline);
        let mut reader = lock(&self.reader);
        let mut rest = vec![0; ioctl_fionread(&*reader.pipe).unwrap_or(0) as usize];
        let count = reader.read(&mut rest).unwrap_or(0);
        reader.backlog.extend_from_slice(&rest[..count]);
        reader.log = None;
        if let Some(scanner) = reader.scanner.take() {
            scanner.finish();
        }
        reader.log_error.take()
    }

    pub(super) fn wait_for_end(&self, deadline: Instant) {
        let _ = self.done.recv_timeout(deadline.saturating_duration_since(Instant::now()));
    }

    /// The output, unless its beginning showed that it holds no results.
    pub(super) fn take_kept(&self) -> Vec<u8> {
        lock(&self.reader).kept.take().unwrap_or_default()
    }

    pub(super) fn is_passed_on(&self) -> bool {
        lock(&self.reader).pending == 0
    }

    pub(super) fn blocked_the_child(&self) -> bool {
        lock(&self.reader).blocked_the_child
    }
}

fn pump(pipe: &File, shared: &Mutex<Reader>, mut echo: Echo) {
    let mut buffer = vec![0; READ_BYTES];
    let capacity = rustix::pipe::fcntl_getpipe_size(pipe).unwrap_or(PIPE_BYTES) as u64;
    loop {
        let mut reader = lock(shared);
        let (backlog, read) = (std::mem::take(&mut reader.backlog), reader.read(&mut buffer));
        drop(reader);
        let (count, began) = (*read.as_ref().unwrap_or(&0), Instant::now());
        echo.write(&backlog);
        echo.write(&buffer[..count]);

        let mut reader = lock(shared);
        reader.pending = reader.pending.saturating_sub(backlog.len() + count);
        reader.blocked_the_child |= began.elapsed() > NOTICEABLE_WAIT
            && ioctl_fionread(pipe).is_ok_and(|queued| queued * 2 > capacity);
        drop(reader);
        match read {
            Ok(1..) => {}
            // The wait has a timeout because a new backlog does not make the pipe readable.
            Err(error) if is_transient(&error) => wait_for(pipe, PollFlags::IN),
            _ => return,
        }
    }
}

/// Where the output is passed on to. If its reader closes it, the measurement goes on without it.
struct Echo(Option<Arc<File>>);

impl Echo {
    fn write(&mut self, mut bytes: &[u8]) {
        while let Some(mut target) = self.0.as_deref().filter(|_| !bytes.is_empty()) {
            match target.write(bytes) {
                Ok(count @ 1..) => bytes = &bytes[count..],
                Err(error) if is_transient(&error) => wait_for(target, PollFlags::OUT),
                _ => self.0 = None,
            }
        }
    }
}

fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted)
}

fn wait_for(file: &impl AsFd, event: PollFlags) {
    let _ = poll(&mut [PollFd::new(file, event)], Some(&Timespec { tv_sec: 1, tv_nsec: 0 }));
}
