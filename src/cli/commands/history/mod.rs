//! `perfscribe history`.

mod backfill;
mod changes;
mod decide;
mod show;
mod summary;

use std::path::PathBuf;

use super::compare::Metrics;
use crate::cli::console::{counted, printable_path};
use crate::cli::post::with_progress;
use crate::cli::{UNUSABLE, console};
use crate::ingest::{Reading, Tables};
use crate::judge::gate::Gate;
use crate::judge::history::{Added, History, Labels, Request, Store};
use crate::support::Result;

/// Keep the results of many runs, and find what changed, since when and at which commits
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  perfscribe history add perf-results
  perfscribe history changes perf-history --fail-on new
  perfscribe history accept perf-history --finding 5f3a9c01 --reason 'more accurate'
  perfscribe history summary perf-history --since 2026-06-01")]
pub(crate) struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Add(Add),
    Backfill(Box<backfill::Arguments>),
    Changes(changes::Arguments),
    Show(show::Arguments),
    Summary(summary::Arguments),
    Accept(decide::Accept),
    Rename(decide::Rename),
    Quarantine(decide::Quarantine),
    /// Join a history's small files, which saves room and time
    Compact {
        /// The history's folder
        #[arg(default_value = DEFAULT_FOLDER)]
        history: PathBuf,
    },
}

const DEFAULT_FOLDER: &str = "perf-history";

/// Add runs to a history; those that it has already are passed over, or corrected
#[derive(clap::Args)]
struct Add {
    /// Whatever `show` reads, a table in CSV or Parquet, asv's results, or github-action-benchmark's data.js
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The history's folder
    #[arg(short, long, value_name = "DIR", default_value = DEFAULT_FOLDER)]
    output: PathBuf,
    /// The machine's name [default: its GPU model, or else its CPU model]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    machine: Option<String>,
    /// The branch, which a detached checkout does not tell [default: as recorded]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    branch: Option<String>,
    /// The commit [default: as recorded]
    #[arg(long, value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    commit: Option<String>,
    /// A setup that is kept apart from others on the same machine, such as a compiler [default: as recorded, or $PERFSCRIBE_ENVIRONMENT]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    environment: Option<String>,
    /// The night or the pipeline that the runs belong to [default: as recorded, $PERFSCRIBE_BATCH, or the CI pipeline]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    batch: Option<String>,
    /// The job of that batch [default: as recorded, $PERFSCRIBE_SHARD, or the CI job]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    shard: Option<String>,
    /// A TOML file whose derived metrics are stored too
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

/// What `changes`, `accept` and `show` all need to find the same changes.
#[derive(clap::Args)]
struct Detection {
    /// The branch [default: main, master, trunk or develop, or else the one with most runs]
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    #[command(flatten)]
    metrics: Metrics,
}

impl Detection {
    fn load(&self, paths: &[PathBuf], gate: &Gate) -> Result<History> {
        let mut history = with_progress(|progress| {
            History::load_with(paths, self.branch.as_deref(), &gate.derived, progress)
        })?;
        console::warn(std::mem::take(&mut history.warnings));
        Ok(history)
    }
}

#[derive(clap::Args)]
struct Choice {
    /// The history's folder
    #[arg(default_value = DEFAULT_FOLDER)]
    history: PathBuf,
    /// The tests' name, where `*` is any text and case is ignored
    test_pattern: Option<String>,
    /// Only this metric
    #[arg(long, value_name = "PATTERN")]
    metric: Option<String>,
    /// Only on this machine
    #[arg(long, value_name = "PATTERN")]
    machine: Option<String>,
    /// Only in this environment
    #[arg(long, value_name = "PATTERN")]
    environment: Option<String>,
}

impl Choice {
    fn request(&self) -> Request<'_> {
        Request {
            test: self.test_pattern.as_deref().unwrap_or("*"),
            metric: self.metric.as_deref(),
            machine: self.machine.as_deref(),
            environment: self.environment.as_deref(),
        }
    }
}

pub(crate) fn run(arguments: &Arguments) -> Result<u8> {
    match &arguments.command {
        Command::Add(arguments) => add(arguments),
        Command::Backfill(arguments) => backfill::run(arguments),
        Command::Changes(arguments) => changes::run(arguments),
        Command::Accept(arguments) => decide::accept(arguments),
        Command::Rename(arguments) => decide::rename(arguments),
        Command::Quarantine(arguments) => decide::quarantine(arguments),
        Command::Summary(arguments) => summary::run(arguments),
        Command::Show(arguments) => show::run(arguments),
        Command::Compact { history } => {
            let store = Store::open(history)?;
            let done = with_progress(|progress| store.compact_with(progress))?;
            console::warn(done.warnings);
            let what = match done.replaced {
                0 => "nothing to join".to_owned(),
                count => format!("{} joined into {}", counted(count as u64, "file"), done.written),
            };
            console::print(&format!("{}: {what}\n", printable_path(history))).map(|()| 0)
        }
    }
}

fn add(arguments: &Add) -> Result<u8> {
    let Add { paths, output, config, .. } = arguments;
    let labels = Labels {
        machine: arguments.machine.clone(),
        branch: arguments.branch.clone(),
        commit: arguments.commit.clone(),
        environment: arguments.environment.clone(),
        batch: arguments.batch.clone(),
        shard: arguments.shard.clone(),
    };
    let derived = crate::cli::project::gate(config.as_deref())?.derived;
    let read = with_progress(|progress| {
        Tables::of(paths, &Reading { labels: &labels, ..Reading::of_rows(&derived, progress) })
    })?;
    let mut read = read.with_rows(paths)?;
    read.fill_in_labels();
    let store = Store::create(output)?;
    let Added { runs, rows, known_runs, corrected_rows, warnings, errors } =
        with_progress(|progress| store.add_read(read, &labels, progress))?;
    console::warn(warnings);
    let mut line = format!(
        "Added {} with {} to {}",
        counted(runs as u64, "run"),
        counted(rows as u64, "row"),
        printable_path(output)
    );
    if known_runs > 0 {
        line += &format!("; it had {} already", counted(known_runs as u64, "run"));
    }
    if corrected_rows > 0 {
        line += &format!("; corrected {}", counted(corrected_rows as u64, "row"));
    }
    console::print(&(line + "\n"))?;
    errors.iter().for_each(|error| console::error(error));
    Ok(if errors.is_empty() { 0 } else { UNUSABLE })
}
