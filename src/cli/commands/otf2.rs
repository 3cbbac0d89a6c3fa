//! `perfscribe otf2`.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use indexmap::IndexMap;

use crate::cli::console::{counted, printable};
use crate::cli::post::{Plotting, Recording, with_progress};
use crate::formats::otf2::Archive;
use crate::post::{FunctionProfile, Otf2, Otf2Summary};
use crate::render::table::Align::{Left, Right};
use crate::render::table::Table;
use crate::support::{Result, figure, in_bytes, in_time};

const WAITS_NAMED: usize = 3;

/// List the MPI calls of an OTF2 trace, or print where its time went
///
/// Without OUTPUT it prints a flat profile by function and by rank, and who waited for whom.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  perfscribe otf2 scorep-run/traces.otf2 calls.txt
  perfscribe otf2 scorep-run --waits waits.csv --timeline timeline.svg
  perfscribe otf2 scorep-run --matrix matrix.csv --heat-map matrix.svg
  perfscribe otf2 scorep-run --from 2.4 --to 2.7 --rank 0-3 --chrome trace.json")]
pub(crate) struct Arguments {
    /// The anchor file, or its directory
    trace: PathBuf,
    /// Write each rank's MPI calls here, as Function;StartTime;EndTime
    output: Option<PathBuf>,
    /// Write the profile of each rank and function as CSV
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
    /// Write the profile of each thread or GPU stream and function as CSV
    #[arg(long, value_name = "FILE")]
    locations: Option<PathBuf>,
    /// Write how long each rank waited for each other as CSV
    #[arg(long, value_name = "FILE")]
    waits: Option<PathBuf>,
    /// Plot each rank's work and waits over time as .svg, .png or .html
    #[arg(long, value_name = "FILE")]
    timeline: Option<PathBuf>,
    /// Write a summary of each location's counters as CSV
    #[arg(long, value_name = "FILE")]
    counters: Option<PathBuf>,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
    /// Write the messages and bytes from rank to rank as CSV
    #[arg(long, value_name = "FILE")]
    matrix: Option<PathBuf>,
    /// Plot those bytes as .svg, .png or .html
    #[arg(long, value_name = "FILE")]
    heat_map: Option<PathBuf>,
    /// Write all calls, messages and counters as a Chrome trace, for Perfetto
    #[arg(long, value_name = "FILE")]
    chrome: Option<PathBuf>,
    /// How many functions and ranks to print
    #[arg(long, value_name = "N", default_value_t = 25)]
    top: usize,
    /// Only from this long after the first event
    #[arg(long, value_name = "SECONDS", help_heading = "Filters")]
    from: Option<f64>,
    /// Only until this long after the first event
    #[arg(long, value_name = "SECONDS", help_heading = "Filters")]
    to: Option<f64>,
    /// Only these world ranks, such as 0,4-7
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = ranks, help_heading = "Filters")]
    rank: Vec<RangeInclusive<u32>>,
    /// Only functions whose names hold a match
    #[arg(long, value_name = "REGEX", help_heading = "Filters")]
    function: Option<String>,
    #[command(flatten)]
    plotting: Plotting,
    #[command(flatten)]
    recording: Recording,
}

fn ranks(text: &str) -> Result<RangeInclusive<u32>, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let range =
        first.trim().parse().ok().zip(last.trim().parse().ok()).map(|(first, last)| first..=last);
    range.filter(|range| !range.is_empty()).ok_or("write ranks and rising ranges, such as 0,4-7")
}

pub(crate) fn run(arguments: Arguments) -> Result<u8> {
    let Arguments { output: calls, profile, matrix, heat_map, chrome, .. } = arguments;
    let Arguments { from, to, rank: ranks, function, top, .. } = arguments;
    let window = from.unwrap_or(f64::NEG_INFINITY)..to.unwrap_or(f64::INFINITY);
    let Arguments { waits, locations, counters, timeline, json, .. } = arguments;
    // The call list alone needs no second pass.
    let find_waits = calls.is_none()
        || json
        || [&chrome, &timeline, &arguments.recording.record].iter().any(|it| it.is_some());
    let plot_options = arguments.plotting.options();
    let otf2 = Otf2 {
        calls,
        profile,
        matrix,
        heat_map,
        chrome,
        window,
        ranks,
        function,
        find_waits,
        waits,
        locations,
        counters,
        timeline,
        plot_options,
    };
    let (processed, profile) =
        with_progress(|progress| otf2.analyse(&Archive::open(&arguments.trace)?, progress))?;
    let mut parts = match &otf2.calls {
        _ if json => vec![as_json(&profile, &processed.warnings)],
        None => {
            let [host, accelerator] = profile.functions_by_place();
            vec![
                functions(
                    &host,
                    if accelerator.is_empty() { "function" } else { "function on the host" },
                    top,
                ),
                functions(&accelerator, "function on an accelerator", top),
                each_counter(&profile, top),
                each_rank(&profile, top),
                overall(&profile),
                worst_waits(&profile),
            ]
        }
        Some(path) if path.as_os_str() == "/dev/stdout" => Vec::new(),
        Some(_) => vec![overall(&profile), worst_waits(&profile)],
    };
    parts.retain(|part| !part.is_empty());
    arguments.recording.conclude(processed, &parts.join("\n"))
}

fn as_json(profile: &Otf2Summary, warnings: &[String]) -> String {
    #[derive(serde::Serialize)]
    struct Findings<'a> {
        metrics: IndexMap<String, f64>,
        #[serde(flatten)]
        profile: &'a Otf2Summary,
        warnings: &'a [String],
    }
    let metrics = profile.metrics().into_iter().map(|it| (it.name, it.value.as_f64())).collect();
    let json = serde_json::to_string_pretty(&Findings { metrics, profile, warnings });
    json.expect("its keys are text") + "\n"
}

fn worst_waits(profile: &Otf2Summary) -> String {
    let worst = profile.waits.iter().flatten().take(WAITS_NAMED);
    worst.map(|wait| printable(&wait.to_string()) + "\n").collect()
}

fn each_counter(Otf2Summary { counters, .. }: &Otf2Summary, top: usize) -> String {
    if counters.is_empty() {
        return String::new();
    }
    let numbers = ["samples", "min", "mean", "max", "increase"].map(|title| (title, Right));
    let mut table = Table::new(&[&numbers[..], &[("unit", Left), ("counter", Left)]].concat());
    for it in counters.iter().take(top) {
        let ([min, mean, max], increase) =
            ([it.min, it.mean, it.max].map(figure), it.increase.map(figure));
        table.add([
            it.samples.to_string(),
            min,
            mean,
            max,
            increase.unwrap_or_default(),
            it.unit.clone(),
            it.name.clone(),
        ]);
    }
    table.render(0) + &rest(counters.len(), top, "other counter")
}

fn percent(value: Option<f64>) -> String {
    value.filter(|value| value.is_finite()).map_or(String::new(), |value| format!("{value:.1}%"))
}

fn rest(all: usize, top: usize, noun: &str) -> String {
    let others = counted(all.saturating_sub(top) as u64, noun);
    if all > top { format!("and {others}; --top shows more\n") } else { String::new() }
}

fn functions(functions: &[FunctionProfile], title: &'static str, top: usize) -> String {
    if functions.is_empty() {
        return String::new();
    }
    // The name is last, since C++ makes long ones.
    let numbers = ["calls", "inclusive", "exclusive", "share"].map(|title| (title, Right));
    let mut table = Table::new(&[&numbers[..], &[(title, Left)]].concat());
    let all: f64 = functions.iter().map(|function| function.exclusive).sum();
    for function in functions.iter().take(top) {
        let share = percent(Some(100.0 * function.exclusive / all));
        let [inclusive, exclusive] = [function.inclusive, function.exclusive].map(in_time);
        table.add([function.calls.to_string(), inclusive, exclusive, share, function.name.clone()]);
    }
    table.render(0) + &rest(functions.len(), top, "other function")
}

/// With more than `top` ranks, lists only those with the least and the most time in MPI.
fn each_rank(profile: &Otf2Summary, top: usize) -> String {
    let mut ranks = Vec::from_iter(&profile.ranks);
    if ranks.len() > top {
        ranks.sort_by(|left, right| left.mpi_time.total_cmp(&right.mpi_time));
        ranks.drain(top / 2..ranks.len() - top.div_ceil(2));
        ranks.sort_by_key(|rank| rank.rank);
    }
    let titles = [
        "rank",
        "calls",
        "exclusive",
        "time",
        "MPI calls",
        "MPI time",
        "MPI share",
        "sent",
        "on accelerators",
        "waited",
        "made others wait",
    ];
    let mut table = Table::new(&titles.map(|title| (title, Right)));
    for rank in ranks {
        table.add([
            rank.rank.to_string(),
            rank.calls.to_string(),
            in_time(rank.exclusive),
            in_time(rank.time),
            rank.mpi_calls.to_string(),
            in_time(rank.mpi_time),
            percent(rank.mpi_share()),
            in_bytes(rank.bytes_sent as f64),
            Some(rank.accelerator_time).filter(|time| *time > 0.0).map(in_time).unwrap_or_default(),
            rank.waited.map(in_time).unwrap_or_default(),
            rank.caused.map(in_time).unwrap_or_default(),
        ]);
    }
    table.render(0)
        + &rest(profile.ranks.len(), top, "rank").replace(';', " between these in MPI time;")
}

fn overall(profile: &Otf2Summary) -> String {
    let titles = [
        "ranks",
        "MPI calls",
        "MPI time",
        "MPI share",
        "from Init to Finalize",
        "load imbalance",
        "waited",
    ];
    let mut table = Table::new(&titles.map(|title| (title, Right)));
    table.add([
        profile.ranks.len().to_string(),
        profile.ranks.iter().map(|rank| rank.mpi_calls).sum::<u64>().to_string(),
        in_time(profile.mpi_time()),
        percent(profile.mpi_share()),
        percent(profile.mpi_share_init_to_finalize()),
        percent(profile.load_imbalance()),
        profile.waited(None).map(in_time).unwrap_or_default(),
    ]);
    table.render(0)
}
