//! The `main` of a bench: chooses cases, records them and prints their rows.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::{Write, stderr, stdout};
use std::panic::Location;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::arguments::{Arguments, Mode, USAGE};
use super::{Case, Sampling, table};
use crate::model::{Map, Metric, PerfResult};
use crate::session::sampling::Batches;
use crate::session::{Session, SessionBuilder};
use crate::support::{Error, Result};

/// Runs the cases of a bench with `harness = false`, as cargo's arguments ask.
///
/// Under `cargo bench` it records each case and prints a table. Under `cargo test` it calls each
/// once and records nothing. With the feature `compare`, it ends with what has changed since the
/// previous run in the same directory. It is the only part of the library that prints. See the
/// [module's example](crate::bench).
#[derive(Debug)]
#[non_exhaustive]
pub struct Harness {
    arguments: Arguments,
    /// The start of each result's name, which keeps the cases of two benches apart.
    file: String,
    sampling: Sampling,
    builder: SessionBuilder,
    /// It is opened for the first case that is measured.
    session: Option<Session>,
    names: HashSet<String>,
    results: Vec<PerfResult>,
}

impl Harness {
    /// Reads the process's arguments.
    ///
    /// The run directory is `--output DIR`, or else `PERFSCRIBE_OUTPUT`, or else `perf-results`.
    #[track_caller]
    pub fn from_args() -> Result<Self> {
        Self::with_args(std::env::args_os().skip(1))
    }

    /// Reads these arguments, without the program's name, for a bench that has options of its own.
    #[track_caller]
    pub fn with_args(words: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Self> {
        let arguments = Arguments::parse(words.into_iter().map(Into::into))?;
        if arguments.mode == Mode::Help {
            print(USAGE);
        }
        let variable = std::env::var_os("PERFSCRIBE_OUTPUT").filter(|dir| !dir.is_empty());
        let dir = arguments.output.clone().or(variable.map(PathBuf::from));
        Ok(Self {
            arguments,
            file: short_name(Location::caller().file().as_ref()),
            sampling: Sampling::default(),
            builder: Session::builder(dir.unwrap_or_else(|| "perf-results".into())),
            session: None,
            names: HashSet::new(),
            results: Vec::new(),
        })
    }

    /// Sets how the cases from here on are sampled.
    #[must_use]
    pub fn sampling(self, sampling: Sampling) -> Self {
        Self { sampling, ..self }
    }

    /// Changes the session's settings, such as its GPUs. Call it before the first case.
    #[must_use]
    pub fn session(self, change: impl FnOnce(SessionBuilder) -> SessionBuilder) -> Self {
        Self { builder: change(self.builder), ..self }
    }

    /// Begins a case. Its name and its parameters together must differ from every other case's.
    pub fn case(&mut self, name: impl Into<String>) -> Case<'_> {
        let sampling = self.sampling.clone();
        Case {
            harness: self,
            function: name.into(),
            parameters: Map::new(),
            sampling,
            metrics: Vec::new(),
        }
    }

    /// Closes the session, and prints its warnings and where the results are.
    pub fn finish(self) -> Result<()> {
        if let Some(session) = self.session {
            let run_id = session.run_id().to_owned();
            session.close()?.iter().for_each(|warning| warn(warning));
            compare_with_previous(&self.builder.dir, &run_id, self.results);
            print(&format!("Recorded in {}", self.builder.dir.display()));
        } else if self.arguments.mode == Mode::Unstated {
            print("Nothing was measured. That takes `cargo bench`, or the option --bench.");
        } else if self.arguments.mode == Mode::Bench {
            print(&format!("No case of {} was selected.", self.file));
        }
        Ok(())
    }

    pub(super) fn run(
        &mut self,
        name: &str,
        parameters: Map,
        metrics: Vec<Metric>,
        sampling: &Sampling,
        timer: &mut dyn FnMut(usize) -> Duration,
    ) -> Result<()> {
        if name.is_empty() {
            return Err(Error::usage("a case needs a name"));
        } else if !self.names.insert(name.to_owned()) {
            let advice = "give each a name or a parameter of its own";
            return Err(Error::Usage(format!("two cases are named {name}; {advice}")));
        }
        let time = sampling.clock.metric();
        if metrics.iter().any(|metric| metric.name.eq_ignore_ascii_case(time)) {
            let message = format!("{name} has the metric {time} already; give yours another name");
            return Err(Error::Usage(message));
        }
        match self.arguments.mode {
            _ if !self.arguments.selects(name) => {}
            Mode::Help => {}
            Mode::List => print(&format!("{name}: benchmark")),
            Mode::Test | Mode::Unstated => {
                timer(1);
                print(&format!("test {name} ... ok"));
            }
            Mode::Bench => {
                let result = PerfResult::new(format!("{}::{name}", self.file));
                let mut test = self.opened()?.start(PerfResult { parameters, ..result })?;
                let mut batches = Batches::new(sampling.clock, timer);
                sampling.warm(&mut batches);
                test.restart()?;
                sampling.collect(&mut batches, &mut test);
                let sampled = test.result().metrics.len();
                for metric in metrics {
                    test.metric(metric);
                }
                let result = test.finish()?;
                table::row(name, &result, sampled).inspect(|row| print(row));
                self.results.push(result);
            }
        }
        Ok(())
    }

    fn opened(&mut self) -> Result<&Session> {
        let session = match self.session.take() {
            Some(session) => session,
            None => self.builder.clone().open().inspect(|_| print(&table::header()))?,
        };
        Ok(self.session.insert(session))
    }
}

/// The results are safe by now, so a failure to compare them is only a warning.
#[cfg(feature = "compare")]
fn compare_with_previous(dir: &Path, run_id: &str, results: Vec<PerfResult>) {
    match super::previous::compared(dir, run_id, results) {
        Ok(lines) => lines.iter().for_each(|line| print(line)),
        Err(error) => warn(&format!("this run is not compared with the previous one: {error}")),
    }
}

#[cfg(not(feature = "compare"))]
fn compare_with_previous(_: &Path, _: &str, _: Vec<PerfResult>) {}

fn warn(warning: &str) {
    let _ = writeln!(stderr(), "perfscribe: warning: {warning}");
}

/// The file's name, with its folder if it is `main.rs`. The rest differs between checkouts.
fn short_name(path: &Path) -> String {
    let kept = if path.ends_with("main.rs") { 2 } else { 1 };
    let parts = path.iter().skip(path.iter().count().saturating_sub(kept));
    PathBuf::from_iter(parts).display().to_string()
}

/// Unlike `println!`, it does not panic when the reader of a pipe has gone.
fn print(line: &str) {
    let _ = writeln!(stdout(), "{line}");
}
