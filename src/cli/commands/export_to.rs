//! `perfscribe export --to`, for the formats of other tools.

use std::path::{Path, PathBuf};

use super::compare::Limits;
use crate::analysis::compare::{Sides, Verdict};
use crate::cli::console;
use crate::cli::console::printable;
use crate::formats::export::{Regressions, bencher, github_benchmark, junit};
use crate::model::Better;
use crate::support::{Error, Result, publish_bytes};

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub(crate) enum Target {
    #[default]
    Rabbit,
    /// JUnit XML
    Junit,
    /// The Bencher Metric Format
    Bencher,
    /// Two files for github-action-benchmark, one for each direction
    GithubBenchmark,
}

#[derive(clap::Args)]
#[command(next_help_heading = "JUnit")]
pub(crate) struct Junit {
    /// Write a regression against these results as a failure
    #[arg(long, num_args = 1.., value_name = "PATH")]
    pub(crate) base: Vec<PathBuf>,
    #[command(flatten)]
    limits: Limits,
    /// Leave out the metrics, since strict validators reject a case's properties
    #[arg(long)]
    no_properties: bool,
}

pub(crate) fn run(
    sources: &[PathBuf],
    target: Target,
    output: Option<&Path>,
    options: &Junit,
) -> Result<u8> {
    let (mut sides, runs) = Sides::load_whole(&options.base, sources)?;
    console::warn(std::mem::take(&mut sides.warnings));
    if runs.iter().all(|run| run.results.is_empty()) {
        return Err(Error::unusable(&sources[0], "it holds no result to export"));
    }
    let write = |path: Option<&Path>, text: String| match path {
        Some(path) => publish_bytes(path, text.as_bytes())
            .map(|()| console::tell(&format!("Wrote {}\n", printable(&path.to_string_lossy())))),
        None => console::print(&text),
    };
    match target {
        Target::Bencher => write(output, bencher(&runs))?,
        Target::GithubBenchmark => {
            for (better, tool) in
                [(Better::Lower, "customSmallerIsBetter"), (Better::Higher, "customBiggerIsBetter")]
            {
                let path = match output.unwrap_or(Path::new("")) {
                    file if file.extension().is_some_and(|extension| extension == "json") => {
                        file.with_extension(format!("{tool}.json"))
                    }
                    dir => dir.join(format!("{tool}.json")),
                };
                write(Some(&path), github_benchmark(&runs, better))?;
            }
        }
        _ => {
            let mut regressions = Regressions::new();
            if !options.base.is_empty() {
                let gate = options.limits.gate()?;
                let judgement = gate.judge(&sides)?;
                for row in
                    judgement.comparison(judgement.tally().count(Verdict::Regressed), false)?.rows
                {
                    let [_, _, metric, base, new, change, ..] = row.cells();
                    let line = format!("{metric} regressed from {base} to {new} ({change})");
                    regressions.entry((row.name, row.rank)).or_default().push(line);
                }
            }
            write(output, junit(&runs, &regressions, !options.no_properties))?;
        }
    }
    Ok(0)
}
