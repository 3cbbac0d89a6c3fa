//! `perfscribe compare`.

use std::path::PathBuf;

use crate::cli::by_machine;
use crate::cli::console::{self, counted, printable};
use crate::cli::verdicts::Listing;
use crate::judge::compare::{Gate, Sides, Verdict};
use crate::judge::gate::parse_share;
use crate::support::{Error, Result};

/// Say whether the new results are slower than the base
///
/// Exits 1 on a regression, a value out of bounds, an incomplete run, or when a test that was valid
/// fails, and 2 when a file cannot be read or the sides have nothing in common. A directory with several runs gives all of them as base, and its latest as new.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  perfscribe compare --base nightly-results --new perf-results
  perfscribe compare results-of-ab --limit 2%
  perfscribe compare --by machine h100-results b200-results
  perfscribe compare --base base_perf.csv --new perf-results --markdown >> \"$GITHUB_STEP_SUMMARY\"")]
pub(crate) struct Arguments {
    /// A directory of `perfscribe ab`, which holds both sides; or with --by, any paths
    #[arg(value_name = "DIR", conflicts_with_all = ["base", "new", "update_baseline"])]
    paired: Vec<PathBuf>,
    /// Set the machines or the environments side by side as ratios to --machine or --environment, with no verdict
    #[arg(long, value_parser = ["machine", "environment"], value_name = "WHAT")]
    #[arg(conflicts_with_all = ["update_baseline", "new_run", "base_runs", "fail_on", "limit", "thresholds"])]
    by: Option<String>,
    /// A history, run directories, RABBIT files, baselines, or files that `import` reads; without it, only bounds are checked
    #[arg(long, num_args = 1.., value_name = "PATH")]
    base: Vec<PathBuf>,
    /// The same, to be judged
    #[arg(long, required_unless_present = "paired", num_args = 1.., value_name = "PATH")]
    new: Vec<PathBuf>,
    /// Take this run as new, and not the latest
    #[arg(long, value_name = "ID", conflicts_with = "new_runs")]
    new_run: Option<String>,
    #[command(flatten)]
    limits: Limits,
    /// Write the changed values into the base, which must be one CSV file; regressions then pass
    #[arg(long)]
    update_baseline: bool,
    #[command(flatten)]
    listing: Listing,
}

/// Which metrics are judged, and by what limits.
#[derive(clap::Args)]
pub(crate) struct Metrics {
    /// A TOML file with limits and directions by metric
    #[arg(long, value_name = "FILE", help_heading = "What is judged")]
    config: Option<PathBuf>,
    /// The least change that counts, whatever a metric's own threshold [default: 5%]
    #[arg(long, value_name = "SHARE", value_parser = parse_share, help_heading = "What is judged")]
    limit: Option<f64>,
    /// Judge only these metrics; `*` is any text, and case is ignored
    #[arg(long, value_delimiter = ',', value_name = "PATTERN", help_heading = "What is judged")]
    only: Vec<String>,
    /// Leave out these metrics
    #[arg(long, value_delimiter = ',', value_name = "PATTERN", help_heading = "What is judged")]
    ignore: Vec<String>,
}

#[derive(clap::Args)]
pub(crate) struct Limits {
    #[command(flatten)]
    metrics: Metrics,
    /// Let stored thresholds decide against runs too, by TensorRT-LLM's formula
    #[arg(long, help_heading = "What is judged")]
    thresholds: bool,
    #[command(flatten)]
    runs: ChosenRuns,
}

/// Which runs are the two sides.
#[derive(clap::Args)]
pub(crate) struct ChosenRuns {
    /// The branch of a history [default: its main one]
    #[arg(long, value_name = "NAME", help_heading = "Which runs count")]
    branch: Option<String>,
    /// The name that a history has for this machine [default: its GPU model, or else its CPU model]
    #[arg(long, value_name = "NAME", help_heading = "Which runs count")]
    machine: Option<String>,
    /// The environment of the new side, such as a compiler [default: as recorded]
    #[arg(long, value_name = "NAME", help_heading = "Which runs count")]
    environment: Option<String>,
    /// The job that the new side is, which answers only for that job's tests [default: as recorded]
    #[arg(long, value_name = "NAME", help_heading = "Which runs count")]
    shard: Option<String>,
    /// Take this many of the latest runs of each new path [default: 1]
    #[arg(long, value_name = "all|N", value_parser = run_count, help_heading = "Which runs count")]
    new_runs: Option<usize>,
    /// Take only this many of the base's latest runs [default: all]
    #[arg(long, value_name = "all|N", value_parser = run_count, help_heading = "Which runs count")]
    base_runs: Option<usize>,
}

fn run_count(text: &str) -> Result<usize, &'static str> {
    let count = if text == "all" { Some(usize::MAX) } else { text.parse().ok() };
    count.filter(|count| *count > 0).ok_or("write `all`, or a number from 1")
}

impl Metrics {
    pub(crate) fn gate(&self) -> Result<Gate> {
        let mut gate = crate::cli::project::gate(self.config.as_deref())?;
        gate.limit = self.limit.unwrap_or(gate.limit);
        gate.has_limit |= self.limit.is_some();
        if !self.only.is_empty() {
            gate.only = self.only.clone();
        }
        gate.ignore.extend(self.ignore.clone());
        Ok(gate)
    }
}

impl Limits {
    pub(crate) fn gate(&self) -> Result<Gate> {
        let gate = self.metrics.gate()?;
        Ok(self.runs.apply_to(Gate { thresholds: gate.thresholds || self.thresholds, ..gate }))
    }
}

impl ChosenRuns {
    pub(crate) fn apply_to(&self, gate: Gate) -> Gate {
        Gate {
            new_runs: self.new_runs,
            base_runs: self.base_runs,
            branch: self.branch.clone(),
            machine: self.machine.clone(),
            environment: self.environment.clone(),
            shard: self.shard.clone(),
            ..gate
        }
    }
}

pub(crate) fn run(arguments: &Arguments) -> Result<u8> {
    let Arguments { paired, new_run, update_baseline, .. } = arguments;
    if let Some(by) = &arguments.by {
        let paths = [&paired[..], &arguments.base, &arguments.new].concat();
        return by_machine::run(
            &paths,
            by == "environment",
            &arguments.limits.gate()?,
            &arguments.listing,
        );
    } else if paired.len() > 1 {
        return Err(Error::usage("only --by takes several paths; give --base and --new"));
    }
    let [base, new] =
        [&arguments.base, &arguments.new].map(|paths| [paths, paired.as_slice()].concat());
    if *update_baseline && base.len() != 1 {
        return Err(Error::Usage("--update-baseline takes one CSV file as --base".to_owned()));
    }
    let gate = Gate { new_run: new_run.clone(), ..arguments.limits.gate()? };
    let mut sides = Sides::load(&base, &new, &gate)?;
    console::warn(std::mem::take(&mut sides.warnings));
    if let Some(path) = paired.first().filter(|_| sides.used.rounds.is_none()) {
        return Err(Error::unusable(
            path,
            "its latest run is not one of `perfscribe ab`; give --base and --new",
        ));
    }
    let judgement = gate.judge(&sides)?;
    if *update_baseline {
        let changed = judgement.rows_before(Verdict::Unchanged);
        let rows = judgement.comparison(changed, false)?.update_baseline(&base[0])?;
        let path = printable(&base[0].to_string_lossy());
        console::tell(&format!("Updated {} of {path}\n", counted(rows as u64, "row")));
    }
    arguments.listing.print(&judgement, *update_baseline)
}
