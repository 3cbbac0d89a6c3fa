//! `perfscribe export`.

use std::path::PathBuf;

use super::{UNUSABLE, console};
use crate::error::Result;
use crate::store::{RepairReport, RunDirectory};

/// Make the RABBIT files whole and complete from the journal, or merge run directories
///
/// Tests whose recorder died are recorded as failed. Rows that other programs wrote are kept.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  perfscribe export perf-results
  perfscribe export node-1 node-2 -o merged")]
pub(super) struct Arguments {
    /// The run directories
    #[arg(required = true, value_name = "DIR")]
    dirs: Vec<PathBuf>,
    /// The format to write
    #[arg(long, value_enum, default_value_t)]
    to: Target,
    /// Gather the runs in this directory and leave the others as they are [default: each in place]
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Target {
    #[default]
    Rabbit,
}

pub(super) fn run(Arguments { dirs, to: Target::Rabbit, output }: &Arguments) -> Result<u8> {
    let sources: Vec<RunDirectory> = dirs.iter().map(RunDirectory::open).collect::<Result<_>>()?;
    let mut is_complete = true;
    match output {
        Some(target) => is_complete = tell(target, RunDirectory::merge(&sources, target)?)?,
        None => {
            for source in &sources {
                is_complete &= tell(source.path(), source.repair()?)?;
            }
        }
    }
    Ok(if is_complete { 0 } else { UNUSABLE })
}

/// Prints what was done, and says whether every file took its rows.
fn tell(dir: &std::path::Path, report: RepairReport) -> Result<bool> {
    console::warn(report.warnings);
    let crashed = report
        .crashed_tests
        .iter()
        .map(|name| format!("{name}: its recorder died; recorded as failed"));
    let lines: String = crashed
        .chain(report.changes)
        .map(|line| format!("  {}\n", console::printable(&line)))
        .collect();
    let verdict = match (report.refusals.is_empty(), lines.is_empty()) {
        (false, _) => "some RABBIT files lack results",
        (true, true) => "the RABBIT files were complete already",
        (true, false) => "the RABBIT files are complete",
    };
    console::print(&format!("{}: {verdict}\n{lines}", console::printable(&dir.to_string_lossy())))?;
    report.refusals.iter().for_each(|refusal| console::error(refusal));
    Ok(report.refusals.is_empty())
}
