//! The crate's one error type.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation failed. Its text names the place, the cause and the next step.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The operating system refused a file operation.
    #[error("cannot {action} {}: {source}{}", path.display(), next_step(source))]
    #[non_exhaustive]
    Io {
        /// What was attempted, such as "write".
        action: &'static str,
        /// The file or directory.
        path: PathBuf,
        /// The system's own error.
        source: io::Error,
    },
    /// A file or directory cannot serve as it is, and was left untouched.
    #[error("{}: {reason}", path.display())]
    #[non_exhaustive]
    Unusable {
        /// The file or directory.
        path: PathBuf,
        /// The cause and the next step.
        reason: String,
    },
    /// A field is unknown or holds the wrong kind of value.
    #[error(transparent)]
    Field(#[from] FieldError),
    /// An argument or setting cannot be used.
    #[error("{0}")]
    Usage(String),
    /// The results cannot be judged as asked, such as when two sides have no test in common.
    #[error("{message}")]
    #[non_exhaustive]
    Refused {
        /// What kind of refusal it is.
        code: &'static str,
        /// The cause and the next step.
        message: String,
    },
}

/// A `main` that returns an error prints this, so it is the sentence too.
impl std::fmt::Debug for Error {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, formatter)
    }
}

impl Error {
    /// What kind of error it is, such as `nothing_in_common`. Unlike its text, this stays the same
    /// from release to release.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Io { .. } => "io",
            Self::Unusable { .. } => "unusable_input",
            Self::Field(_) => "bad_field",
            Self::Usage(_) => "usage",
            Self::Refused { code, .. } => code,
        }
    }

    pub(crate) fn refusal(code: &'static str, message: impl Into<String>) -> Self {
        Self::Refused { code, message: message.into() }
    }

    pub(crate) fn usage(message: &str) -> Self {
        Self::Usage(message.to_owned())
    }
    pub(crate) fn unusable(path: &Path, reason: impl Into<String>) -> Self {
        Self::Unusable { path: path.to_owned(), reason: reason.into() }
    }
}

/// A field that does not exist, or a value that does not suit its field.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{path}{}{problem}", if path.is_empty() { "" } else { ": " })]
pub struct FieldError {
    /// The field's name, after those of the fields that enclose it.
    pub(crate) path: String,
    pub(crate) problem: String,
}

impl FieldError {
    pub(crate) fn new(problem: impl Into<String>) -> Self {
        Self { path: String::new(), problem: problem.into() }
    }

    /// Puts the name of the enclosing field in front of the path.
    pub(crate) fn within(mut self, name: &str) -> Self {
        let dot = if self.path.is_empty() || self.path.starts_with('[') { "" } else { "." };
        self.path = format!("{}{dot}{}", name.escape_debug(), self.path);
        self
    }
}

fn next_step(error: &io::Error) -> &'static str {
    use ErrorKind::*;
    match error.kind() {
        StorageFull | QuotaExceeded => "; free some space",
        FileTooLarge => "; raise the file size limit (ulimit -f)",
        PermissionDenied | ReadOnlyFilesystem => "; check its permissions or choose another place",
        NotFound | NotADirectory | IsADirectory | AlreadyExists => "; check the path",
        _ => "",
    }
}

/// Names the file in an I/O error.
pub(crate) trait IoContext<T> {
    fn cannot(self, action: &'static str, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn cannot(self, action: &'static str, path: &Path) -> Result<T> {
        self.map_err(|source| match source.downcast::<OverLimit>() {
            Ok(OverLimit(reason)) => Error::unusable(path, reason),
            Err(source) => Error::Io { action, path: path.to_owned(), source },
        })
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct OverLimit(&'static str);

/// An error from within a reader that makes its file [unusable](Error::Unusable).
pub(crate) fn over_limit(reason: &'static str) -> io::Error {
    io::Error::other(OverLimit(reason))
}

pub(crate) fn is_over_limit(error: &io::Error) -> bool {
    error.get_ref().is_some_and(|cause| cause.is::<OverLimit>())
}
