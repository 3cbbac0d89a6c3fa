//! OTF2 traces: the MPI calls, profiles, wait states, counters, the communication matrix and timelines.

mod calls;
mod chrome;
mod counters;
mod outputs;
mod rank;
mod steps;
mod summary;
mod timeline;
mod totals;
mod trace;
mod waits;

use std::ops::{Range, RangeInclusive};
use std::path::PathBuf;

pub use counters::CounterProfile;
pub use summary::{FunctionProfile, Otf2Summary, RankProfile};
pub use waits::{WaitKind, WaitState};

use self::outputs::Outputs;
use self::rank::Rank;
use self::totals::Totals;
use self::trace::Trace;
use self::waits::{Clocks, Waits};
use super::{PlotOptions, PostProcessor, Processed, Progress, result};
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
    /// Whether to find the wait states and to align the clocks, which takes a second pass and scratch files.
    pub find_waits: bool,
    /// Where to write who waited for whom, as CSV.
    pub waits: Option<PathBuf>,
    /// Where to write the profile of each location and function, as CSV.
    pub locations: Option<PathBuf>,
    /// Where to write a summary of each location's counters, as CSV.
    pub counters: Option<PathBuf>,
    /// Where to plot each rank's work and waits over time: `.svg`, `.png` or `.html`.
    pub timeline: Option<PathBuf>,
    /// The title and size of the plots.
    pub plot_options: PlotOptions,
}

impl Default for Otf2 {
    fn default() -> Self {
        let (calls, profile, matrix, heat_map, chrome, ranks, function) = Default::default();
        let window = f64::NEG_INFINITY..f64::INFINITY;
        let (waits, locations, counters, timeline, plot_options) = Default::default();
        Self {
            calls,
            profile,
            matrix,
            heat_map,
            chrome,
            window,
            ranks,
            function,
            find_waits: true,
            waits,
            locations,
            counters,
            timeline,
            plot_options,
        }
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
    pub fn analyse(
        &self,
        archive: &Archive,
        progress: &Progress,
    ) -> Result<(Processed, Otf2Summary)> {
        [&self.heat_map, &self.timeline]
            .iter()
            .try_for_each(|it| charts::check_path(it.as_deref()))?;
        let trace = Trace::new(self, archive)?;
        let locations = trace.chosen().flat_map(|process| &process.locations);
        progress.expect_files(&Vec::from_iter(locations.map(|it| archive.event_file(it.id))));
        let (mut outputs, mut totals) = (Outputs::open(self, &trace)?, Totals::new(&trace));
        let waits =
            if self.find_waits || self.waits.is_some() { Waits::find(&trace)? } else { None };
        let unaligned = Clocks::default();
        let clocks = waits.as_ref().map_or(&unaligned, |waits| &waits.clocks);
        let mut processes = trace.chosen();
        parallel::in_order(
            |rank: &mut Rank| {
                processes.next().map(|process| rank.process = Some(process)).is_some()
            },
            |rank| rank.read(&trace, clocks, progress),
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
        match &waits {
            Some(waits) => warnings.extend(waits.warnings.iter().cloned()),
            None if self.waits.is_none() || profile.mpi_time() == 0.0 => {}
            None => warnings.push(
                "the trace records no message and no collective, so its waits cannot be told"
                    .to_owned(),
            ),
        }
        let outputs = outputs.finish(waits.as_ref(), clocks, &mut profile)?;
        let results = vec![result("otf2".to_owned(), profile.metrics(), profile.problem.clone())];
        let processed = Processed {
            outputs,
            results,
            warnings,
            tables: profile.tables(),
            profile: Some(profile.parts()),
            ..Processed::default()
        };
        Ok((processed, profile))
    }

    fn is_chosen(&self, rank: u32) -> bool {
        self.ranks.is_empty() || self.ranks.iter().any(|ranks| ranks.contains(&rank))
    }

    /// Those of the outputs.
    fn paths(&self) -> Vec<&PathBuf> {
        let Self {
            calls,
            profile,
            matrix,
            heat_map,
            chrome,
            waits,
            locations,
            counters,
            timeline,
            ..
        } = self;
        [waits, calls, profile, matrix, heat_map, chrome, locations, counters, timeline]
            .into_iter()
            .flatten()
            .collect()
    }
}
