//! TensorRT-LLM's iteration logs: each worker's steady state, and a summary of the sweep.

mod line;
mod steady;
mod summary;
mod sweep;

use std::collections::BTreeMap;
use std::path::PathBuf;

use self::steady::Worker;
use self::summary::Row;
use self::sweep::{Point, Sweep};
use super::{PlotOptions, PostProcessor, Processed, Progress, nothing_usable};
use crate::render::charts;
use crate::support::{Result, parallel};

/// Which of an iteration's times counts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Clock {
    /// host_step_time, or elapsed_time in older logs.
    #[default]
    Host,
    /// prev_device_step_time.
    Device,
}

/// Which iterations count as the steady state.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum SteadyState {
    /// Those with the batch that the directories' names imply.
    #[default]
    Expected,
    /// Those with each log's most common batch.
    MostCommon,
}

/// Summarises the `gen_only.txt` files of a TensorRT-LLM sweep. Its inputs are directories or logs.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Iterlog {
    /// Whether an input is the start of the configurations' paths, which may hold `*`, `?` and `[]`.
    pub by_prefix: bool,
    /// Where the tables go. By default they stand beside the logs.
    pub output: Option<PathBuf>,
    /// Where to plot throughput per user against throughput per GPU: `.svg`, `.png` or `.html`.
    pub plot: Option<PathBuf>,
    /// Which time counts.
    pub clock: Clock,
    /// Which iterations count.
    pub steady_state: SteadyState,
    /// The tokens that a step yields for one user, by MTP depth.
    pub accept_rates: BTreeMap<u32, f64>,
    /// How many iterations are dropped at the start.
    pub trim_start: usize,
    /// How many are dropped at the end.
    pub trim_end: usize,
    /// The title and size of the plot.
    pub plot_options: PlotOptions,
}

impl Default for Iterlog {
    fn default() -> Self {
        Self {
            by_prefix: false,
            output: None,
            plot: None,
            clock: Clock::default(),
            steady_state: SteadyState::default(),
            accept_rates: [(0, 1.0), (1, 1.86), (2, 2.42), (3, 2.68)].into(),
            trim_start: 50,
            trim_end: 10,
            plot_options: PlotOptions::default(),
        }
    }
}

impl PostProcessor for Iterlog {
    fn process_with(&self, inputs: &[PathBuf], progress: &Progress) -> Result<Processed> {
        charts::check_path(self.plot.as_deref())?;
        let sweep = Sweep::find(inputs, self.by_prefix);
        let passes = if self.steady_state == SteadyState::MostCommon { 2 } else { 1 };
        (0..passes)
            .for_each(|_| progress.expect_files(sweep.points.iter().flat_map(|point| &point.logs)));
        let mut processed =
            Processed { warnings: sweep.found.warnings.clone(), ..Processed::default() };
        let mut rows = Vec::new();
        for outcome in parallel::map(&sweep.points, |point| self.point(point, progress)) {
            let (row, own) = outcome?;
            rows.extend(row);
            processed.append(own);
        }
        if rows.is_empty() {
            processed.warnings.extend(sweep.found.others());
            return Err(nothing_usable(&sweep.looked_for, &processed.warnings));
        }
        let summary =
            self.output.as_ref().map_or(sweep.summary.clone(), |dir| dir.join("iterlog.csv"));
        summary::conclude(rows, summary, self, &mut processed)?;
        Ok(processed)
    }
}

impl Iterlog {
    /// `None` if no log of the point has an iteration.
    fn point<'a>(
        &self,
        point: &'a Point,
        progress: &Progress,
    ) -> Result<(Option<Row<'a>>, Processed)> {
        let (mut made, mut workers) = (Processed::default(), Vec::new());
        for outcome in parallel::map(&point.logs, |log| Worker::process(self, point, log, progress))
        {
            let (worker, own) = outcome?;
            workers.extend(worker);
            made.append(own);
        }
        let row = (!workers.is_empty()).then(|| Row::new(self, point, workers, &mut made.warnings));
        Ok((row, made))
    }
}
