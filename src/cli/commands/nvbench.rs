//! `perfscribe nvbench`.

use std::path::PathBuf;

use indexmap::IndexMap;
use serde_json::json;

use crate::cli::console::{counted, printable};
use crate::cli::post::{Plotting, Recording, with_progress};
use crate::judge::stats::Shape;
use crate::post::Nvbench;
use crate::post::nvbench::{Distribution, Sampled, grouped, sources};
use crate::render::table::Align::{Left, Right};
use crate::render::table::Table;
use crate::support::{Result, in_bytes, in_time, percent};

const BARS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// Show and plot the distributions of NVBench's samples
///
/// Run the benchmark with --jsonbin FILE.json to get samples. The same state in two files is
/// overlaid.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  perfscribe nvbench before.json after.json -o plot.svg
  perfscribe nvbench results.json --only 'copy*' --x Elements -o scaling.svg")]
pub(crate) struct Arguments {
    /// JSON files, or directories that hold them
    #[arg(required = true, value_name = "PATH")]
    inputs: Vec<PathBuf>,
    /// Plot the distributions as .svg, .png or .html
    #[arg(short, long, value_name = "PLOT")]
    output: Option<PathBuf>,
    /// Print each state's statistics and seaborn's density curve as JSON
    #[arg(long)]
    json: bool,
    /// Only these benchmarks, or states as "BENCHMARK STATE"; `*` is any text
    #[arg(long, value_name = "PATTERN")]
    only: Option<String>,
    /// Plot the times against this numeric axis
    #[arg(long, value_name = "AXIS", requires = "output", help_heading = "Plot")]
    x: Option<String>,
    /// Draw this page of a long plot
    #[arg(long, value_name = "N", default_value_t = 1, help_heading = "Plot")]
    page: usize,
    #[command(flatten)]
    plotting: Plotting,
    #[command(flatten)]
    recording: Recording,
}

pub(crate) fn run(arguments: Arguments) -> Result<u8> {
    let Arguments { inputs, output: plot, json, only, x, page, plotting, recording } = arguments;
    let (keeps_samples, plot_options) = (recording.record.is_some(), plotting.options());
    let nvbench = Nvbench { plot, keeps_samples, only, x, page, plot_options };
    let (mut processed, distributions) =
        with_progress(|progress| nvbench.analyse(&inputs, json, progress))?;
    for states in distributions.chunk_by(|left, right| left.state.file == right.state.file) {
        if states.iter().all(|distribution| distribution.state.sample_file.is_none()) {
            let file = states[0].state.file.display();
            processed.warnings.push(format!("{file} has summaries but no samples; run the benchmark with --jsonbin FILE.json to get them"));
        }
    }
    recording
        .conclude(processed, &if json { as_json(&distributions) } else { tables(&distributions) })
}

fn as_json(distributions: &[Distribution]) -> String {
    // seaborn's common norm.
    let all = distributions.iter().map(|distribution| distribution.numbers).sum::<usize>() as f64;
    let (mut series, mut summaries) = (Vec::new(), Vec::new());
    for Distribution { state, sampled, .. } in distributions {
        let [throughput, bytes_per_second] =
            state.rates().map(|rate| rate.map(|it| it.value.as_f64()));
        let mut entry = json!({
            "label": format!("{} {}", state.benchmark, state.name),
            "file": state.file.to_string_lossy(),
            "benchmark": state.benchmark,
            "state": state.name,
            "occurrence": state.occurrence,
            "items_per_second": throughput,
            "bytes_per_second": bytes_per_second,
        });
        let figures = match sampled {
            Some(sampled) => {
                let ([median, p95, p99], (bandwidth, x, density)) =
                    (sampled.percentiles, sampled.curve.clone().unwrap_or_default());
                json!({
                    "samples": sampled.shape.count, "mean": sampled.mean, "median": median, "p95": p95, "p99": p99, "noise": sampled.noise,
                    "modes": sampled.shape.modes, "bandwidth": bandwidth, "x": x,
                    "density": Vec::from_iter(density.iter().map(|density| density / all)),
                })
            }
            None => json!({
                "samples": state.sample_count(), "mean": state.summary("mean"), "median": state.summary("median"),
                "noise": state.noise(), "skip_reason": state.skip_reason,
            }),
        };
        crate::ingest::schema::merge(&mut entry, figures);
        if sampled.is_some() { &mut series } else { &mut summaries }.push(entry);
    }
    format!("{}\n", json!({"series": series, "summaries": summaries}))
}

fn histogram(shape: &Shape) -> String {
    let shares: [f64; 16] = shape.histogram();
    let most = shares.into_iter().fold(0.0, f64::max);
    shares.map(|share| BARS[((share / most * 8.0 + 0.9) as usize).min(8)]).iter().collect()
}

fn tables(distributions: &[Distribution]) -> String {
    let sources = sources(distributions);
    let benchmarks = grouped(distributions.iter().map(|it| (&it.state, it)));
    let table = |(benchmark, states): (&str, IndexMap<String, Vec<&Distribution>>)| {
        let numbers =
            ["change", "samples", "mean", "median", "p95", "p99", "noise", "items/s", "bandwidth"]
                .map(|it| (it, Right));
        let texts = ["state", "file", "histogram", "notes"].map(|title| (title, Left));
        let mut table = Table::new(&[&texts[..2], &numbers, &texts[2..]].concat());
        for (name, distributions) in states {
            for (at, distribution) in distributions.iter().enumerate() {
                let change = |statistic| {
                    Some(distribution.time(statistic)? / distributions[0].time(statistic)? - 1.0)
                };
                let change = change("median")
                    .or_else(|| change("mean"))
                    .filter(|it| at > 0 && it.is_finite());
                let file = sources.get(&distribution.state.file).filter(|_| sources.len() > 1);
                let names = [
                    name.clone(),
                    file.cloned().unwrap_or_default(),
                    change.map(percent).unwrap_or_default(),
                ];
                table.add(names.into_iter().chain(cells(distribution)));
            }
        }
        format!("{}\n{}", printable(benchmark), table.render(2))
    };
    Vec::from_iter(benchmarks.into_iter().map(table)).join("\n")
}

fn cells(Distribution { state, sampled, .. }: &Distribution) -> [String; 10] {
    let percent = |ratio: f64| ratio.is_finite().then(|| format!("{:.2}%", 100.0 * ratio));
    let mut cells: [Option<String>; 10] = Default::default();
    let [count, mean, median, p95, p99, noise, items, bytes, bars, note] = &mut cells;
    let with_prefix = |count: f64| in_bytes(count).trim_end_matches(['B', ' ']).to_owned();
    let rates = state.rates().map(|rate| rate.map(|it| it.value.as_f64()));
    (*items, *bytes) = (rates[0].map(with_prefix), rates[1].map(|rate| in_bytes(rate) + "/s"));
    if let Some(sampled @ Sampled { shape, .. }) = sampled {
        (*count, *mean) = (Some(shape.count.to_string()), Some(in_time(sampled.mean)));
        [*median, *p95, *p99] = sampled.percentiles.map(|seconds| Some(in_time(seconds)));
        (*noise, *bars) = (percent(sampled.noise), Some(histogram(shape)));
        let outliers = (shape.outliers.0 + shape.outliers.1) as u64;
        let modes = (shape.modes > 1).then(|| counted(shape.modes as u64, "mode"));
        let notes = modes.into_iter().chain((outliers > 0).then(|| counted(outliers, "outlier")));
        *note = Some(Vec::from_iter(notes).join(", "));
    } else if let Some(reason) = &state.skip_reason {
        *note = Some(format!("skipped: {reason}"));
    } else {
        *count = state.sample_count().map(|count| count.to_string());
        [*mean, *median] = ["mean", "median"].map(|name| state.summary(name).map(in_time));
        *noise = state.noise().and_then(percent);
        let summarised = state.sample_file.as_ref().map(|_| "from its summaries".to_owned());
        *note = if mean.is_none() { Some("no timings".to_owned()) } else { summarised };
    }
    cells.map(Option::unwrap_or_default)
}
