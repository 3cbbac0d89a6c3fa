//! `perfscribe iterlog`.

use std::path::PathBuf;
use std::str::FromStr;

use crate::cli::post::{Plotting, Recording, with_progress};
use crate::model::PerfResult;
use crate::post::{Clock, Iterlog, PostProcessor, SteadyState};
use crate::render::table::Align::{Left, Right};
use crate::render::table::Table;
use crate::support::{Result, figure};

/// Summarise the iteration logs of a TensorRT-LLM sweep
///
/// Reads each CONFIGURATION/concurrency_N/gen_only.txt, writes its steady state beside it as CSV,
/// and writes a summary to DIR/_iterlog.csv or PREFIX_iterlog.csv.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  perfscribe iterlog benchmark-1024-1024 --plot pareto.svg
  perfscribe iterlog --dir_prefix benchmark-1024-1024/ctx1 --accept-rate 4=2.9")]
pub(crate) struct Arguments {
    /// A directory to search at any depth, or one log
    #[arg(required_unless_present = "dir_prefix", conflicts_with = "dir_prefix")]
    dir: Option<PathBuf>,
    /// Read PREFIX*/concurrency_*/gen_only.txt instead
    #[arg(long = "dir_prefix", value_name = "PREFIX", value_parser = |text: &str| Ok::<_, String>(PathBuf::from(text)))]
    dir_prefix: Option<PathBuf>,
    /// Write the tables here, and not beside the logs
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Plot throughput per user against throughput per GPU as .svg, .png or .html [default: iterlog.svg]
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "iterlog.svg")]
    plot: Option<PathBuf>,
    /// Which time counts
    #[arg(long, value_enum, default_value_t)]
    clock: Clock,
    /// Which iterations count
    #[arg(long, value_enum, default_value_t)]
    steady_state: SteadyState,
    /// The tokens that a step yields for one user, by MTP depth [default: 1=1.86,2=2.42,3=2.68]
    #[arg(long, value_name = "DEPTH=RATE", value_delimiter = ',', value_parser = accept_rate)]
    accept_rate: Vec<(u32, f64)>,
    /// How many iterations to drop at the start and at the end
    #[arg(long, value_name = "START,END", default_value = "50,10", value_parser = trim)]
    trim: (usize, usize),
    #[command(flatten)]
    plotting: Plotting,
    #[command(flatten)]
    recording: Recording,
}

fn pair<A: FromStr, B: FromStr>(text: &str, separators: [char; 2]) -> Option<(A, B)> {
    let (first, second) = text.split_once(separators)?;
    first.trim().parse().ok().zip(second.trim().parse().ok())
}

fn accept_rate(text: &str) -> Result<(u32, f64), &'static str> {
    let is_valid = |(_, rate): &(u32, f64)| rate.is_finite() && *rate > 0.0;
    pair(text, ['=', ':']).filter(is_valid).ok_or("write DEPTH=RATE, such as 1=1.86,2=2.42")
}

fn trim(text: &str) -> Result<(usize, usize), &'static str> {
    pair(text, [',', '/']).ok_or("write START,END, such as 50,10")
}

pub(crate) fn run(arguments: Arguments) -> Result<u8> {
    let Arguments { dir, dir_prefix, output, plot, clock, steady_state, .. } = arguments;
    let mut iterlog = Iterlog { output, plot, clock, steady_state, ..Iterlog::default() };
    iterlog.plot_options = arguments.plotting.options();
    iterlog.by_prefix = dir.is_none();
    (iterlog.trim_start, iterlog.trim_end) = arguments.trim;
    iterlog.accept_rates.extend(arguments.accept_rate);
    let inputs = Vec::from_iter(dir.or(dir_prefix));
    let processed = with_progress(|progress| iterlog.process_with(&inputs, progress))?;
    let summary = table(&processed.results);
    arguments.recording.conclude(processed, &summary)
}

fn table(results: &[PerfResult]) -> String {
    let columns = [
        ("throughput_per_user", "tok/s/user"),
        ("throughput_per_gpu", "tok/s/GPU"),
        ("output_throughput", "tok/s"),
        ("step_time_mean", "mean ms"),
        ("step_time_median", "median ms"),
        ("step_time_p99", "p99 ms"),
    ];
    let numbers = columns.map(|(_, title)| (title, Right));
    let mut table =
        Table::new(&[&[("configuration", Left)], &numbers[..], &[("notes", Left)]].concat());
    for result @ PerfResult { perf_case_name, metrics, reason, .. } in results {
        let label = perf_case_name.trim_start_matches("iterlog[").trim_end_matches(']');
        let found = columns.map(|(name, _)| metrics.iter().find(|metric| metric.name == name));
        let cells = found.map(|it| it.map_or(String::new(), |it| figure(it.value.as_f64())));
        let note =
            if result.is_valid() { reason.clone() } else { Some("no steady state".to_owned()) };
        table.add([label.to_owned()].into_iter().chain(cells).chain(note));
    }
    table.render(0)
}
