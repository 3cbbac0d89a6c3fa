//! Printing that tolerates a closed pipe, and escapes control characters in users' text.

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::sync::Arc;

use crate::measure::command::Writers;
use crate::render::colour::Palette;
pub(super) use crate::render::terminal::printable;
use crate::secrets;
pub(super) use crate::support::counted;
use crate::support::{BUFFER_BYTES, Error, IoContext, Result};

/// Writes a result to standard output. A closed pipe is not an error.
pub(super) fn print(text: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.cannot("write to", Path::new("standard output")),
    }
}

/// Standard output gets colour if it is a terminal that has it, unless `NO_COLOR` is set.
pub(super) fn palette() -> Palette {
    let is_refused = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    let is_dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
    Palette { has_colour: io::stdout().is_terminal() && !is_refused && !is_dumb }
}

/// Writes a long result to standard output in pieces.
#[derive(Default)]
pub(super) struct Printer(String);

impl Printer {
    pub(super) fn add(&mut self, text: &str) -> Result<()> {
        self.0 += text;
        if self.0.len() < BUFFER_BYTES { Ok(()) } else { print(&std::mem::take(&mut self.0)) }
    }

    pub(super) fn end(self, text: &str) -> Result<()> {
        print(&(self.0 + text))
    }
}

/// Writes to standard error.
pub(super) fn tell(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Standard output and standard error, for a measured command's output to pass through.
pub(super) fn writers() -> Writers {
    let copy = |stream: BorrowedFd| Some(Arc::new(File::from(stream.try_clone_to_owned().ok()?)));
    Writers { output: copy(io::stdout().as_fd()), errors: copy(io::stderr().as_fd()) }
}

/// Tells the user that a file was written.
pub(super) fn wrote(path: &Path) {
    tell(&format!("Wrote {}\n", printable_path(path)));
}

pub(super) fn printable_path(path: &Path) -> String {
    printable(&path.to_string_lossy())
}

/// Errors and warnings are masked, since a CI job copies them into its comment.
pub(super) fn error(message: &str) {
    tell(&format!("perfscribe: error: {}\n", printable(&secrets::known().mask(message))));
}

/// For a program that reads standard output, and must not decide by an error's wording.
pub(super) fn print_error_as_json(error: &Error) {
    let message = error.to_string();
    let json = serde_json::json!({"error": {"code": error.code(), "message": secrets::known().mask(&message)}});
    let _ = print(&format!("{json}\n"));
}

pub(super) fn warn(warnings: impl IntoIterator<Item = String>) {
    for warning in warnings {
        tell(&format!("perfscribe: warning: {}\n", printable(&secrets::known().mask(&warning))));
    }
}
