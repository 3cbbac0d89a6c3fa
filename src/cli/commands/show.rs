//! `perfscribe show`.

use std::path::PathBuf;

use crate::cli::console::{counted, printable};
use crate::cli::{UNUSABLE, console, jobs, overview, summary};
use crate::ingest::load_with;
use crate::model::{PerfResult, Run, SessionProperties};
use crate::run_dir::{ReadOptions, shown_path};
use crate::support::Result;

/// Print the results in a run directory or a RABBIT file, changing nothing
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  perfscribe show perf-results
  perfscribe show base_perf.csv
  perfscribe show perf-results --json | jq '.runs[-1].results[].metrics'")]
pub(crate) struct Arguments {
    /// The directory or the file
    #[arg(default_value = "perf-results", value_name = "PATH")]
    dir: PathBuf,
    /// Print everything but logs and GPU samples as JSON
    #[arg(long)]
    json: bool,
    /// Print one line for each test, and of many tests the most telling ROWS
    #[arg(long, value_name = "ROWS", num_args = 0..=1, require_equals = true, default_missing_value = "1000000000", conflicts_with = "json")]
    brief: Option<usize>,
    /// Print every rank of a parallel job, and not only the slowest
    #[arg(long)]
    ranks: bool,
    /// Print this run alone
    #[arg(long, value_name = "ID")]
    run_id: Option<String>,
}

pub(crate) fn run(arguments: &Arguments) -> Result<u8> {
    let run_id = arguments.run_id.as_deref();
    let options = ReadOptions { run_id, checks_samples: true, ..ReadOptions::default() };
    let mut contents = load_with(&arguments.dir, options)?;
    console::warn(std::mem::take(&mut contents.warnings));
    for test in contents.runs.iter_mut().flat_map(|run| &mut run.results) {
        hide_secrets_in_paths(&mut test.result);
    }
    let text = if arguments.json {
        serde_json::to_string_pretty(&contents).expect("results have only text for keys") + "\n"
    } else if contents.runs.is_empty() {
        "No results\n".to_owned()
    } else {
        Vec::from_iter(contents.runs.iter().map(|run| describe(run, arguments))).join("\n")
    };
    console::print(&text)?;
    contents.errors.iter().for_each(|error| console::error(error));
    Ok(if contents.errors.is_empty() { 0 } else { UNUSABLE })
}

fn hide_secrets_in_paths(result: &mut PerfResult) {
    let name = &result.perf_case_name;
    result.log_file = result.log_file.as_ref().map(|path| shown_path(path, name));
    for path in &mut result.attachments {
        *path = shown_path(path.as_ref(), name).to_string_lossy().into_owned();
    }
}

fn describe(run: &Run, arguments: &Arguments) -> String {
    let mut facts = vec![counted(run.results.len() as u64, "result")];
    facts.extend(run.sessions.first().into_iter().flat_map(session_facts));
    let mut text = printable(&format!("Run {}: {}", run.run_id, facts.join(", "))) + "\n";
    let jobs = match arguments.ranks {
        true => run.results.iter().map(|test| vec![test]).collect(),
        false => jobs::of(&run.results),
    };
    match arguments.brief {
        Some(rows) => text += &overview::of_tests(&jobs, rows),
        None => text.extend(jobs.iter().map(|ranks| jobs::in_full(ranks))),
    }
    if !run.unassigned_gpu_usage.is_empty() {
        text += &format!("Samples of no one test\n{}", summary::gpus(&run.unassigned_gpu_usage));
    }
    text
}

fn session_facts(session: &SessionProperties) -> impl Iterator<Item = String> {
    let began = session.start_timestamp.map(|time| time.naive().format("%F %T").to_string());
    let driver = session.nvidia_driver_version.as_str().map(|version| format!("driver {version}"));
    [began, session.hostname.clone(), session.device_subtype(), driver].into_iter().flatten()
}
