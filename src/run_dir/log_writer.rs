//! Writes one stream of a running test's output to its log, with its secrets masked.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use crate::secrets::{self, StreamMasker};
use crate::support::{IoContext, Result, lock};

/// Saves one stream of a test's output, with its secrets masked.
///
/// Each write reaches the file at once, but for an end that may be the beginning of a secret.
#[derive(Debug)]
pub struct LogWriter {
    log: LogOpener,
    file: File,
}

impl Write for LogWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut state = lock(&self.log.0.state);
        state.masker.write(bytes, &mut self.file)?;
        if state.has_ended {
            state.masker.end(&mut self.file)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Lets a child process write straight to the log, which is then masked when the test ends.
impl From<LogWriter> for Stdio {
    fn from(mut writer: LogWriter) -> Self {
        let mut state = lock(&writer.log.0.state);
        state.is_bypassed = true;
        // The child will meet the same error.
        let _ = state.masker.end(&mut writer.file);
        drop(state);
        writer.file.into()
    }
}

/// Opens a stream's log only when there is output, so that a silent test leaves no file.
///
/// Its writers share one masker, since a secret may be divided between two of them.
#[derive(Debug, Clone)]
pub(crate) struct LogOpener(Arc<Log>);

#[derive(Debug)]
struct Log {
    path: PathBuf,
    header: String,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    masker: StreamMasker<'static>,
    /// The version of the secrets when the file was first opened.
    opened_with: Option<u64>,
    is_bypassed: bool,
    has_ended: bool,
}

impl LogOpener {
    pub(crate) fn new(path: PathBuf, header: String) -> Self {
        let masker = StreamMasker::new(secrets::known());
        let state = State { masker, opened_with: None, is_bypassed: false, has_ended: false };
        Self(Arc::new(Log { path, header, state: Mutex::new(state) }))
    }

    fn path(&self) -> &Path {
        &self.0.path
    }

    pub(crate) fn open(&self) -> Result<LogWriter> {
        let mut state = lock(&self.0.state);
        if state.opened_with.is_none() {
            state.opened_with = Some(secrets::known().version());
        }
        self.describe(fs::create_dir_all(self.path().parent().unwrap_or(self.path())))?;
        let mut file =
            self.describe(File::options().append(true).create(true).open(self.path()))?;
        if self.describe(file.metadata())?.len() == 0 {
            self.describe(file.write_all(self.0.header.as_bytes()))?;
        }
        Ok(LogWriter { log: self.clone(), file })
    }

    /// Writes what was held back. Whatever comes later is written at once.
    pub(crate) fn end(&self) -> Result<()> {
        let mut state = lock(&self.0.state);
        state.has_ended = true;
        let mut rest = Vec::new();
        self.describe(state.masker.end(&mut rest))?;
        if rest.is_empty() {
            return Ok(());
        }
        let file = File::options().append(true).open(self.path());
        self.describe(file.and_then(|mut file| file.write_all(&rest)))
    }

    pub(crate) fn was_opened(&self) -> bool {
        lock(&self.0.state).opened_with.is_some()
    }

    /// Whether a child has written past the masker, or a secret became known after the first write.
    pub(crate) fn may_hold_secrets(&self) -> bool {
        let state = lock(&self.0.state);
        let is_outdated = |version| version != secrets::known().version();
        state.is_bypassed || state.opened_with.is_some_and(is_outdated)
    }

    /// Names the log in the error of a write to it.
    pub(crate) fn describe<T>(&self, written: io::Result<T>) -> Result<T> {
        written.cannot("write", self.path())
    }
}
