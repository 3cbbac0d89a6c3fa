//! Post-processors: from logs, traces and samples to files and results.
//!
//! ```no_run
//! use perfscribe::post::{Iterlog, PostProcessor};
//!
//! let processed = Iterlog::default().process(&["sweep".into()])?;
//! println!("{} results, {} files", processed.results.len(), processed.outputs.len());
//! processed.record("perf-results")?;
//! # Ok::<(), perfscribe::Error>(())
//! ```
//!
//! They use every core, so call them after a measurement. Their threads end before they return.

mod attach;
mod iterlog;
mod lines;
pub(crate) mod nvbench;
mod otf2;
pub(crate) mod profile;
#[cfg(feature = "cli")]
mod request;
mod scan;
mod sorter;
pub(crate) mod vacc;
mod walk;

use std::path::PathBuf;

pub use iterlog::{Clock, Iterlog, SteadyState};
pub use nvbench::Nvbench;
pub use otf2::{
    CounterProfile, FunctionProfile, Otf2, Otf2Summary, RankProfile, WaitKind, WaitState,
};
pub use profile::Profiles;
#[cfg(feature = "cli")]
pub(crate) use request::Request;
pub use vacc::Vacc;

use crate::model::{Metric, Outcome, PerfResult, Profile};
pub use crate::render::charts::PlotOptions;
pub use crate::support::Progress;
use crate::support::{Error, Result, some_of};

/// Turns input files into output files and results. An implementor holds the options.
pub trait PostProcessor {
    /// Processes files and directories, and keeps `progress` current for another thread to show.
    ///
    /// One bad file is a warning. An error means that no input was usable, or an output failed.
    fn process_with(&self, inputs: &[PathBuf], progress: &Progress) -> Result<Processed>;

    /// Processes files and directories.
    fn process(&self, inputs: &[PathBuf]) -> Result<Processed> {
        self.process_with(inputs, &Progress::default())
    }
}

/// What a post-processor made.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Processed {
    /// The files that it wrote.
    pub outputs: Vec<PathBuf>,
    /// Its findings, as results with metrics.
    pub results: Vec<PerfResult>,
    /// What it skipped or found suspect, each with its place and cause.
    pub warnings: Vec<String>,
    /// Where the time went, if its input tells.
    pub profile: Option<Profile>,
    /// The files that the profile was read from, if they are to stay with its result.
    originals: Vec<PathBuf>,
    /// Short tables for a report to show, each with its name, as CSV.
    tables: Vec<(&'static str, Vec<u8>)>,
}

impl Processed {
    fn append(&mut self, other: Self) {
        self.outputs.extend(other.outputs);
        self.warnings.extend(other.warnings);
    }
}

/// A result that is valid unless there is a `problem`, which becomes its reason.
fn result(name: String, metrics: Vec<Metric>, problem: Option<String>) -> PerfResult {
    let mut result = PerfResult { metrics, ..PerfResult::new(name) };
    result.conclude(if problem.is_some() { Outcome::Invalid } else { Outcome::Passed }, problem);
    result
}

/// The error for input of which nothing could be used.
fn nothing_usable(looked_for: &str, seen: &[String]) -> Error {
    let seen = if seen.is_empty() { "nothing".to_owned() } else { some_of(seen, 5) };
    Error::Usage(format!("no usable input: looked for {looked_for}; saw {seen}"))
}

/// Appends `_2`, `_3` and so on to names that are taken. Names are compared without case.
fn tell_apart(metrics: &mut [Metric], mut taken: std::collections::HashSet<String>) {
    for metric in metrics {
        let (name, mut number) = (metric.name.clone(), 1);
        while !taken.insert(metric.identity()) {
            number += 1;
            metric.name = format!("{name}_{number}");
        }
    }
}

/// Text as part of a metric's name, without the brackets and colons that a test's name uses.
fn name_part(text: &str) -> String {
    text.replace("::", ".").replace('[', ".").replace(']', "").replace(char::is_whitespace, "_")
}
