//! `perfscribe plot`.

use std::path::PathBuf;

use crate::cli::console;
use crate::cli::post::{Plotting, with_progress};
use crate::judge::history::History;
use crate::render::charts;
use crate::render::plot::Request;
use crate::support::Result;

/// Draw a metric against a parameter, time or another metric
///
/// Against a parameter it takes each test's latest value. A test without parameters has the numbers
/// in its name instead, so `gemm[bs:16]` has `bs`.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  perfscribe plot perf-results --x batch_size --y throughput --series dtype -o scaling.svg
  perfscribe plot perf-history --x time --y latency --test 'gemm*' -o trend.png")]
pub(crate) struct Arguments {
    /// A history, run directories, or anything else that `history add` takes
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// A numeric parameter, `time`, or a metric, which gives a point for each load
    #[arg(long, value_name = "PARAMETER|time|METRIC")]
    x: String,
    /// The metric
    #[arg(long, value_name = "METRIC")]
    y: String,
    /// A line for each value of this parameter, or of `machine`, `test` or `rank`; what else differs gets a plot of its own
    #[arg(long, value_name = "KEY")]
    series: Option<String>,
    /// Make the axes logarithmic, except that of time
    #[arg(long)]
    log: bool,
    /// Only these tests; `*` is any text, and case is ignored
    #[arg(long, value_name = "PATTERN", default_value = "*", hide_default_value = true)]
    test: String,
    /// Only these machines
    #[arg(long, value_name = "PATTERN", default_value = "*", hide_default_value = true)]
    machine: String,
    /// The branch [default: main, master, trunk or develop, or else the one with most runs]
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// A TOML file whose bounds are drawn against time
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The chart: .svg, .png or .html
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    plotting: Plotting,
}

pub(crate) fn run(arguments: &Arguments) -> Result<u8> {
    let Arguments { paths, x, y, series, log, test, machine, branch, config, output, plotting } =
        arguments;
    let gate = crate::cli::project::gate(config.as_deref())?;
    charts::check_path(Some(output))?;
    let mut history =
        with_progress(|progress| History::load_with(paths, branch.as_deref(), &[], progress))?;
    console::warn(std::mem::take(&mut history.warnings).into_iter().chain(history.note_texts()));
    let request = Request {
        x,
        y,
        series: series.as_deref(),
        test,
        machine,
        is_log: *log,
        rules: &gate.rules,
        options: plotting.options(),
    };
    let (chart, warnings) = request.draw(&history)?;
    console::warn(warnings);
    charts::save(output, &chart)?;
    console::wrote(output);
    Ok(0)
}
