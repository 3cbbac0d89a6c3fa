//! `perfscribe report`.

use std::path::{Path, PathBuf};

use super::compare::Limits;
use crate::cli::console;
use crate::cli::post::with_progress;
use crate::judge::compare::Gate;
use crate::render::report::{CommitUrl, PAGE_FILE, Report};
use crate::support::Result;

/// Write an HTML page of a run or of the trends over many, which works offline
///
/// A history, or several runs of the same tests, give their findings and a chart for each
/// test. One run gives its results, and with --base the verdict on them.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  perfscribe report perf-history --commit-url https://github.com/team/project -o site/
  perfscribe report perf-results --base nightly-results -o report.html")]
pub(crate) struct Arguments {
    /// A history, run directories, RABBIT files, or files that `import` reads
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Show the latest run, with the verdict of `compare` against these
    #[arg(long, num_args = 1.., value_name = "PATH")]
    base: Vec<PathBuf>,
    /// Show this run alone
    #[arg(long, value_name = "ID", alias = "new-run")]
    run_id: Option<String>,
    #[command(flatten)]
    limits: Limits,
    /// Link commits: the address of a GitHub or GitLab repository, or a pattern with {from} and {to}
    #[arg(long, value_name = "URL")]
    commit_url: Option<CommitUrl>,
    /// The page's title [default: that of the settings, or else the names of the paths]
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// The page, or a folder for a site [default: report.html]
    #[arg(short, long, value_name = "FILE|DIR")]
    output: Option<PathBuf>,
}

pub(crate) fn run(arguments: &Arguments) -> Result<u8> {
    let Arguments { paths, base, run_id, limits, commit_url, title, output } = arguments;
    let usual = Path::new("report.html");
    if output.is_none() && !usual.is_dir() {
        PAGE_FILE.check_replaceable(usual)?;
    }
    let output = output.as_deref().unwrap_or(usual);
    let settings = limits.gate()?;
    let title = title.clone().or(settings.title.clone());
    let gate = &Gate { new_run: run_id.clone(), title, ..settings };
    let commit_url = commit_url.as_ref();
    let (written, warnings) =
        with_progress(|progress| Report { paths, base, gate, commit_url, progress }.write(output))?;
    console::warn(warnings);
    console::wrote(&written);
    Ok(0)
}
