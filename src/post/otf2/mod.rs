//! OTF2 traces: the MPI calls, a flat profile, the communication matrix and a Chrome trace.

mod calls;
mod chrome;
mod outputs;
mod profile;
mod rank;
mod trace;

use std::ops::{Range, RangeInclusive};
use std::path::PathBuf;

pub use profile::{FunctionProfile, Profile, RankProfile};

use self::outputs::Outputs;
use self::rank::Rank;
use self::trace::Trace;
use super::{PostProcessor, Processed, Progress, result};
use crate::formats::otf2::Archive;
use crate::render::charts;
use crate::support::{Error, Result, parallel};

/// Analyses one OTF2 trace. Its input is the anchor file or its directory.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Otf2 {
    /// Where to list each rank's MPI calls.
    pub calls: Option<PathBuf>,
    /// Where to write the profile of each rank and function, as CSV.
    pub profile: Option<PathBuf>,
    /// Where to write the messages and bytes from rank to rank, as CSV.
    pub matrix: Option<PathBuf>,
    /// Where to plot those bytes: `.svg`, `.png` or `.html`.
    pub heat_map: Option<PathBuf>,
    /// Where to write a Chrome trace.
    pub chrome: Option<PathBuf>,
    /// The seconds after the first event that count.
    pub window: Range<f64>,
    /// The ranks that count; all if it is empty.
    pub ranks: Vec<RangeInclusive<u32>>,
    /// A regular expression for the names of the functions that are listed.
    pub function: Option<String>,
}

impl Default for Otf2 {
    fn default() -> Self {
        let (calls, profile, matrix, heat_map, chrome, ranks, function) = Default::default();
        let window = f64::NEG_INFINITY..f64::INFINITY;
        Self { calls, profile, matrix, heat_map, chrome, window, ranks, function }
    }
}

impl PostProcessor for Otf2 {
    fn process_with(&self, inputs: &[PathBuf], progress: &Progress) -> Result<Processed> {
        let [input] = inputs else {
            return Err(Error::Usage("give one OTF2 trace at a time".to_owned()));
        };
        Ok(self.analyse(&Archive::open(input)?, progress)?.0)
    }
}

impl Otf2 {
    /// Like [`process_with`](PostProcessor::process_with), and also returns the profile.
    pub fn analyse(&self, archive: &Archive, progress: &Progress) -> Result<(Processed, Profile)> {
        charts::check_path(self.heat_map.as_deref())?;
        let trace = Trace::new(self, archive)?;
        let locations = trace.processes.iter().flat_map(|process| &process.locations);
        progress.expect_files(&Vec::from_iter(locations.map(|it| archive.event_file(it.id))));
        let (mut outputs, mut totals) =
            (Outputs::open(self, &trace)?, profile::Totals::new(&trace));
        let mut processes = trace.processes.iter();
        parallel::in_order(
            |rank: &mut Rank| {
                processes.next().map(|process| rank.process = Some(process)).is_some()
            },
            |rank| rank.read(&trace, progress),
            |rank| {
                rank.failure.take().map_or(Ok(()), Err)?;
                outputs.add(rank)?;
                totals.add(rank);
                Ok(())
            },
        )?;
        let (mut profile, mut warnings) = totals.finish();
        profile.problem = profile.problem.or(archive.warnings().first().cloned());
        warnings.extend(trace.lacking_definitions());
        warnings.splice(0..0, archive.warnings().iter().cloned());
        let outputs = outputs.finish()?;
        let results = vec![result("otf2".to_owned(), profile.metrics(), profile.problem.clone())];
        let tables = vec![("functions", profile.top_functions())];
        Ok((Processed { outputs, results, warnings, tables }, profile))
    }
}
