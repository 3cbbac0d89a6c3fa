//! `perfscribe export --to`, for the formats of other tools.

use std::path::{Path, PathBuf};

use super::compare::Limits;
use crate::cli::console;
use crate::cli::console::printable;
use crate::formats::export::{Regressions, bencher, github_benchmark, junit, valid_metrics};
use crate::judge::compare::{Gate, Sides, Verdict};
use crate::model::Better;
use crate::support::{Error, IoContext, OwnFile, Result, publish_bytes};

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub(crate) enum Target {
    #[default]
    Rabbit,
    /// A table with a row for each value of every run
    Csv,
    /// The same table
    Parquet,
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

const GITHUB_BENCHMARK_FILE: OwnFile =
    OwnFile(&["[\n  {\n    \"name\": \"", "\",\n    \"unit\": \"", "\",\n    \"value\": "]);

pub(crate) fn run(
    sources: &[PathBuf],
    target: Target,
    output: Option<&Path>,
    options: &Junit,
) -> Result<u8> {
    let gate = options.limits.gate()?;
    let (mut sides, runs) = Sides::load_whole(&options.base, sources, &gate)?;
    console::warn(std::mem::take(&mut sides.warnings));
    if runs.iter().all(|run| run.results.is_empty()) {
        return Err(Error::unusable(&sources[0], "it holds no result to export"));
    }
    let write = |path: Option<&Path>, text: String| match path {
        Some(path) => publish_bytes(path, text.as_bytes())
            .map(|()| console::tell(&format!("Wrote {}\n", printable(&path.to_string_lossy())))),
        None => console::print(&text),
    };
    let needs_no_base = sides.used.rounds.is_some() || sides.may_fail_alone(&gate);
    let is_judged = !options.base.is_empty() || needs_no_base && target == Target::Junit;
    // A verdict's notes include these.
    let mut warnings =
        if is_judged { Vec::new() } else { sides.notes.iter().map(ToString::to_string).collect() };
    match target {
        Target::Bencher => write(output, bencher(&valid_metrics(&runs, &mut warnings)))?,
        Target::GithubBenchmark => {
            let tests = valid_metrics(&runs, &mut warnings);
            let mut files = Vec::new();
            for (better, tool) in
                [(Better::Lower, "customSmallerIsBetter"), (Better::Higher, "customBiggerIsBetter")]
            {
                let path = match output.unwrap_or(Path::new("")) {
                    file if file
                        .extension()
                        .is_some_and(|end| end.eq_ignore_ascii_case("json")) =>
                    {
                        file.with_extension(format!("{tool}.json"))
                    }
                    dir => refuse_file_name(dir).map(|()| dir.join(format!("{tool}.json")))?,
                };
                GITHUB_BENCHMARK_FILE.check_replaceable(&path)?;
                files.push((better, path));
            }
            for (better, path) in files {
                match github_benchmark(&tests, better, &mut warnings) {
                    Some(text) => write(Some(&path), text)?,
                    None => leave_out(&path, better)?,
                }
            }
        }
        _ => {
            let regressions =
                if is_judged { regressions(&gate, &sides)? } else { Regressions::default() };
            write(output, junit(&runs, &regressions, !options.no_properties, &mut warnings))?;
        }
    }
    console::warn(warnings);
    Ok(0)
}

/// Also says what the verdict rests on, since the file has no place for that.
fn regressions(gate: &Gate, sides: &Sides) -> Result<Regressions> {
    let (judgement, mut regressions) = (gate.judge(sides)?, Regressions::default());
    for row in judgement.comparison(judgement.rows_before(Verdict::Inconclusive), false)?.rows {
        let [_, _, metric, base, new, change, _, notes] = row.cells();
        let line = match row.verdict {
            Verdict::OutOfBounds => format!("{metric} is out of bounds at {new}: {notes}"),
            _ => format!("{metric} regressed from {base} to {new} ({change})"),
        };
        regressions
            .of_tests
            .entry((row.name, row.rank, row.machine))
            .or_default()
            .push((row.metric, line));
    }
    console::tell(&crate::cli::verdicts::closing_lines(&judgement));
    console::tell(&format!("{}\n", judgement.tally.summary()));
    regressions.obstacle = judgement.tally.obstacle.as_ref().map(ToString::to_string);
    console::warn(regressions.obstacle.iter().map(|why| format!("the gate does not pass: {why}")));
    Ok(regressions)
}

/// Removes the file of an earlier export, which would pass for this run's.
fn leave_out(path: &Path, better: Better) -> Result<()> {
    let (name, better) = (path.to_string_lossy(), better.as_str());
    let action = match std::fs::remove_file(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => "Did not write",
        removed => removed.cannot("remove", path).map(|()| "Removed the earlier")?,
    };
    console::tell(&format!("{action} {}: no metric is better when {better}\n", printable(&name)));
    Ok(())
}

/// Refuses to make a directory whose name is plainly that of a file.
pub(super) fn refuse_file_name(dir: &Path) -> Result<()> {
    let name = dir.to_string_lossy().to_lowercase();
    let advice = match name.rsplit_once('.').map(|(_, extension)| extension) {
        _ if dir.is_dir() => return Ok(()),
        Some("json") => "for JSON, use --to bencher or --to github-benchmark",
        Some("xml") => "for XML, use --to junit",
        Some("parquet") => "for a table, use --to parquet",
        Some("html" | "htm") => "for a page, use `perfscribe report`",
        Some(
            "jsonl" | "ndjson" | "md" | "txt" | "log" | "toml" | "xlsx" | "svg" | "png" | "pdf"
            | "gz" | "zip" | "tar" | "csv" | "tsv" | "yml" | "yaml",
        ) => "see --to in `perfscribe export --help` for the formats",
        _ => return Ok(()),
    };
    let dir = dir.display();
    Err(Error::Usage(format!(
        "-o {dir} looks like a file, but would be a directory; {advice}. For a directory, write {dir}/"
    )))
}
