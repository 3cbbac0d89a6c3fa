//! What is wrong with a file, and where.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::{Serialize, Serializer};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

const LONGEST_QUOTE: usize = 120;
/// Beyond these, a file's further kinds of finding are only counted.
const MOST_KINDS: usize = 200;

/// How much a finding matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// perfscribe reads the file rightly, but it is not quite what RABBIT's consumers expect.
    Warning,
    /// Something is wrong or lost.
    Error,
}

/// One fault of a file, with its repeats folded in.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// How much it matters.
    pub severity: Severity,
    /// The file.
    #[serde(serialize_with = "lossy")]
    pub file: PathBuf,
    /// The line of its first occurrence, from 1. `None` if it concerns the whole file.
    pub line: Option<u64>,
    /// The name of the column or field.
    pub column: Option<String>,
    /// What stands there.
    pub found: String,
    /// What should.
    pub expected: String,
    /// How often it occurs.
    pub count: u64,
    /// The line of its last occurrence.
    pub last_line: Option<u64>,
    /// Commands that load the file show it as a warning and go on, whatever its severity.
    #[serde(skip)]
    pub(crate) warns_on_load: bool,
}

pub(crate) fn lossy<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&path.to_string_lossy())
}

impl Finding {
    /// `file:line`.
    pub(crate) fn place(&self) -> String {
        let line = self.line.map_or(String::new(), |line| format!(":{line}"));
        format!("{}{line}", self.file.display())
    }

    pub(crate) fn without_severity(&self) -> String {
        format!("{}: {}", self.place(), self.message())
    }

    /// The text that follows the place and the severity.
    pub(crate) fn message(&self) -> String {
        let column = self.column.as_ref().map_or(String::new(), |name| format!("{name}: "));
        let repeats = match (self.count - 1, self.last_line) {
            (0, _) => String::new(),
            (more, Some(last)) if self.line != Some(last) => {
                format!(" (and {more} more, to line {last})")
            }
            (more, _) => format!(" (and {more} more)"),
        };
        format!("{column}found {}, expected {}{repeats}", self.found, self.expected)
    }
}

impl Display for Severity {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(if *self == Self::Error { "error" } else { "warning" })
    }
}

impl Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}: {}: {}", self.place(), self.severity, self.message())
    }
}

/// A line and a column's name. Line 0 and an empty name stand for none.
pub(crate) type Place<'a> = (u64, &'a str);
pub(crate) const WHOLE_FILE: Place = (0, "");

/// Text in quotes, shortened if it is long.
pub(crate) struct Quoted<'a>(pub(crate) &'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.0.char_indices().nth(LONGEST_QUOTE) {
            Some((end, _)) => write!(formatter, "{:?}...", &self.0[..end]),
            None => write!(formatter, "{:?}", self.0),
        }
    }
}

/// The findings of one file. Findings with the same column and expectation count as repeats.
pub(crate) struct Findings {
    file: PathBuf,
    kinds: IndexMap<u64, Finding>,
}

impl Findings {
    pub(crate) fn new(file: &Path) -> Self {
        Self { file: file.to_owned(), kinds: IndexMap::new() }
    }

    pub(crate) fn error(&mut self, place: Place, found: impl Display, expected: &str) {
        self.add(Severity::Error, place, &found, expected);
    }

    pub(crate) fn warn(&mut self, place: Place, found: impl Display, expected: &str) {
        self.add(Severity::Warning, place, &found, expected);
    }

    /// Reports an incomplete last record, which is no reason to refuse the records before it.
    pub(crate) fn torn_end(&mut self, line: u64, found: impl Display) {
        let expected = "a whole record; its writer may have been killed: remove it, or run \
                        `perfscribe export` on a directory with a journal";
        self.add(Severity::Error, (line, ""), &found, expected).warns_on_load = true;
    }

    pub(crate) fn not_utf8(&mut self, line: u64) {
        let found = "bytes that are not UTF-8 and were read as U+FFFD";
        self.add(Severity::Warning, (line, ""), &found, "UTF-8; save the file as UTF-8")
            .warns_on_load = true;
    }

    pub(crate) fn add(
        &mut self,
        severity: Severity,
        (line, column): Place,
        found: &dyn Display,
        expected: &str,
    ) -> &mut Finding {
        let seed = xxh3_64(column.as_bytes()) ^ severity as u64;
        let kind = xxh3_64_with_seed(expected.as_bytes(), seed);
        let (kind, column, found, expected) =
            if self.kinds.len() < MOST_KINDS || self.kinds.contains_key(&kind) {
                (kind, column, found, expected)
            } else {
                (severity as u64, "", &"yet other faults" as &dyn Display, "none")
            };
        let line = (line > 0).then_some(line);
        let finding = self.kinds.entry(kind).or_insert_with(|| Finding {
            severity,
            file: self.file.clone(),
            line,
            column: (!column.is_empty()).then(|| column.to_owned()),
            found: found.to_string(),
            expected: expected.to_owned(),
            count: 0,
            last_line: line,
            warns_on_load: false,
        });
        finding.count += 1;
        finding.last_line = finding.last_line.max(line);
        finding
    }

    /// Whether some error occurred last at this place.
    pub(crate) fn has_error_at(&self, (line, column): Place) -> bool {
        let mut errors = self.kinds.values().filter(|finding| finding.severity == Severity::Error);
        errors.any(|error| error.last_line == Some(line) && error.column.as_deref() == Some(column))
    }

    /// In the order of their lines.
    pub(crate) fn into_sorted(self) -> Vec<Finding> {
        let mut findings: Vec<Finding> = self.kinds.into_values().collect();
        findings.sort_by_key(|finding| finding.line);
        findings
    }
}
