//! Passes what a client writes to a pipe on to where it was meant to go, and into a test's log.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{FromRawFd, RawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};

use super::follow::{Log, Source};
use crate::support::{Error, Result, lock};

/// After less than half a pipe's worth, more is left to gather. Waking for each line would take a core.
const LITTLE: usize = 32 << 10;
const PAUSE: Duration = Duration::from_millis(1);

pub(super) struct Relay(Arc<Mutex<Option<State>>>);

struct State {
    pipe: File,
    onward: File,
    log: Option<Log>,
    /// Why the log was given up.
    error: Option<Error>,
}

impl Relay {
    /// `onward` is a descriptor that this process has inherited. Opening it by a path would fail
    /// for a socket, and would write over other output in a file.
    pub(super) fn start(pipe: &Path, onward: RawFd) -> io::Result<Self> {
        let pipe = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(pipe)?;
        let watched = pipe.try_clone()?;
        let state = State { pipe, onward: duplicate(onward)?, log: None, error: None };
        let relay = Self(Arc::new(Mutex::new(Some(state))));
        let shared = Arc::clone(&relay.0);
        thread::Builder::new().name("perfscribe-relay".to_owned()).spawn(move || {
            loop {
                let mut events = [PollFd::new(&watched, PollFlags::IN)];
                let _ = poll(&mut events, None);
                let count = lock(&shared).as_mut().map(State::pass_on);
                match count {
                    None => return,
                    Some(0) if events[0].revents().contains(PollFlags::HUP) => return,
                    Some(..LITTLE) => thread::sleep(PAUSE),
                    Some(_) => {}
                }
            }
        })?;
        Ok(relay)
    }
}

fn duplicate(descriptor: RawFd) -> io::Result<File> {
    // SAFETY: the call fails for a number that is not open, and otherwise returns a new descriptor.
    match unsafe { libc::fcntl(descriptor, libc::F_DUPFD_CLOEXEC, 3) } {
        -1 => Err(io::Error::last_os_error()),
        new => Ok(unsafe { File::from_raw_fd(new) }),
    }
}

impl State {
    /// Takes only what the pipe holds now, so that a writer that never pauses holds nothing up.
    /// Returns how many bytes there were.
    fn pass_on(&mut self) -> usize {
        let mut output = vec![0; rustix::io::ioctl_fionread(&self.pipe).unwrap_or(0) as usize];
        let count = self.pipe.read(&mut output).unwrap_or(0);
        let output = &output[..count];
        if count > 0
            && let Some(Err(error)) = self.log.as_mut().map(|log| log.add(output))
        {
            (self.log, self.error) = (None, Some(error));
        }
        write_patiently(&self.onward, output);
        count
    }
}

/// Waits for room even if another process has made the descriptor non-blocking. If its reader is
/// gone, the test goes on and its output is only logged.
fn write_patiently(mut file: &File, mut bytes: &[u8]) {
    while !bytes.is_empty() {
        match file.write(bytes).map_err(|error| error.kind()) {
            Ok(count @ 1..) => bytes = &bytes[count..],
            Err(ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                let _ = poll(&mut [PollFd::new(file, PollFlags::OUT)], None);
            }
            _ => return,
        }
    }
}

impl Source for Relay {
    fn log_to(&self, log: Option<Log>) {
        if let Some(state) = &mut *lock(&self.0) {
            state.log = log;
        }
    }

    fn flush(&self) -> Result<()> {
        let Some(state) = &mut *lock(&self.0) else { return Ok(()) };
        state.pass_on();
        state.error.take().map_or(Ok(()), Err)
    }
}

/// Stops the thread from taking output that it could not pass on before the process ends.
impl Drop for Relay {
    fn drop(&mut self) {
        lock(&self.0).take();
    }
}
