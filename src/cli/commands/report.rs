//! `perfscribe report`.

use std::path::PathBuf;

use super::compare::Limits;
use crate::cli::console;
use crate::render::report::report;
use crate::support::Result;

/// Write one HTML page of the results, which works offline
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  perfscribe report perf-results --base nightly-results -o report.html")]
pub(crate) struct Arguments {
    /// A run directory, a RABBIT file, or a file that `import` reads
    path: PathBuf,
    /// Begin with the verdict of `compare` against these
    #[arg(long, num_args = 1.., value_name = "PATH")]
    base: Vec<PathBuf>,
    #[command(flatten)]
    limits: Limits,
    /// The page
    #[arg(short, long, value_name = "FILE", default_value = "report.html")]
    output: PathBuf,
}

pub(crate) fn run(Arguments { path, base, limits, output }: &Arguments) -> Result<u8> {
    console::warn(report(path, base, &limits.gate()?, output)?);
    console::wrote(output);
    Ok(0)
}
