//! The arguments that `cargo bench`, `cargo test` and nextest give a bench.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::support::{Error, Result};

pub(super) const USAGE: &str = "\
Usage: cargo bench -- [OPTIONS] [FILTER]...

  FILTER         Run only the cases whose names contain this
  --skip FILTER  Leave out the cases whose names contain this
  --exact        Match whole names
  --list         Print the names, and run nothing
  --test         Run each case once, and record nothing
  --bench        Measure and record; cargo bench passes this itself
  --output DIR   Measure, and record here [default: $PERFSCRIBE_OUTPUT, or perf-results]";

/// libtest's options that cargo passes to every target alike, and that mean nothing here.
const UNUSED_FLAGS: [&str; 6] =
    ["--nocapture", "--no-capture", "--show-output", "--include-ignored", "--quiet", "-q"];
const UNUSED_OPTIONS: [&str; 4] = ["--color", "--format", "--test-threads", "-Z"];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Mode {
    /// `cargo test` passes no flag of its own.
    #[default]
    Unstated,
    Bench,
    Test,
    List,
    Help,
}

#[derive(Debug, Default)]
pub(super) struct Arguments {
    /// The last in the order of [`Mode`] that was asked for, since cargo always adds `--bench`.
    pub(super) mode: Mode,
    pub(super) output: Option<PathBuf>,
    filters: Vec<String>,
    skips: Vec<String>,
    is_exact: bool,
    /// No case is marked as ignored, so asking for those selects none.
    wants_ignored: bool,
}

impl Arguments {
    pub(super) fn parse(mut words: impl Iterator<Item = OsString>) -> Result<Self> {
        let mut parsed = Self::default();
        while let Some(word) = words.next() {
            let word = text(word)?;
            let (name, attached) = match word.split_once('=') {
                Some((name, value)) if name.starts_with("--") => (name, Some(value)),
                _ => (word.as_str(), None),
            };
            let mut value = || {
                // A value that is missing must not swallow the `--bench` that cargo adds.
                let next = || words.next().filter(|next| next != "--bench");
                let value = attached.map(OsString::from).or_else(next);
                let missing = || Error::Usage(format!("{name} needs a value"));
                value.filter(|value| !value.is_empty()).ok_or_else(missing)
            };
            match (name, attached) {
                ("--bench", None) => parsed.mode = parsed.mode.max(Mode::Bench),
                ("--test", None) => parsed.mode = parsed.mode.max(Mode::Test),
                ("--list", None) => parsed.mode = parsed.mode.max(Mode::List),
                ("--help" | "-h", None) => parsed.mode = Mode::Help,
                ("--exact", None) => parsed.is_exact = true,
                ("--ignored", None) => parsed.wants_ignored = true,
                ("--skip", _) => parsed.skips.push(text(value()?)?),
                ("--output", _) => {
                    parsed.output = Some(value()?.into());
                    parsed.mode = parsed.mode.max(Mode::Bench);
                }
                _ if UNUSED_OPTIONS.contains(&name) => _ = value()?,
                _ if UNUSED_FLAGS.contains(&name) => {}
                _ if name.starts_with('-') => {
                    return Err(Error::Usage(format!("there is no option {word}; see --help")));
                }
                _ => parsed.filters.push(word.clone()),
            }
        }
        Ok(parsed)
    }

    pub(super) fn selects(&self, name: &str) -> bool {
        let matches =
            |filter: &String| if self.is_exact { name == filter } else { name.contains(filter) };
        !self.wants_ignored
            && (self.filters.is_empty() || self.filters.iter().any(matches))
            && !self.skips.iter().any(matches)
    }
}

fn text(word: OsString) -> Result<String> {
    word.into_string().map_err(|word| Error::Usage(format!("the argument {word:?} is not UTF-8")))
}
