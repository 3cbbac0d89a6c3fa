//! A command's words as text.

use std::ffi::OsString;
use std::path::Path;

use crate::support::quoted;

/// The words joined by spaces, and quoted where a shell would otherwise act on them.
pub(crate) fn command_line(argv: &[OsString]) -> String {
    let words: Vec<String> = argv.iter().map(|word| quoted(&word.to_string_lossy())).collect();
    words.join(" ")
}

/// A test's name in pytest's form, so that the arguments become the label of each metric's row.
pub(crate) fn default_name(command: &[OsString]) -> String {
    let program = Path::new(&command[0]).file_name().unwrap_or("command".as_ref()).display();
    match &command[1..] {
        [] => program.to_string(),
        arguments => format!("{program}[{}]", command_line(arguments)),
    }
}
