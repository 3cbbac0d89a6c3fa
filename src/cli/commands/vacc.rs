//! `perfscribe vacc`.

use std::path::PathBuf;

use crate::cli::post::{Recording, with_progress};
use crate::post::Vacc;
use crate::post::vacc::Total;
use crate::render::table::Align::{Left, Right};
use crate::render::table::Table;
use crate::support::{Result, figure};

/// Turn vacc logs into traces that Perfetto loads
///
/// Writes trace_PID.json for each process, from the LOG_TRACE: lines of the files named vacc*. A
/// damaged event is named and skipped.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  perfscribe vacc logs -o traces --merge")]
pub(crate) struct Arguments {
    /// Directories to search at any depth, or logs
    #[arg(required = true, value_name = "DIR")]
    inputs: Vec<PathBuf>,
    /// Where the traces go [default: the working directory]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Write one trace_merged.json for all processes
    #[arg(long)]
    merge: bool,
    /// How many operations and processes to list, by their time
    #[arg(long, value_name = "N", default_value_t = Vacc::default().top)]
    top: usize,
    #[command(flatten)]
    recording: Recording,
}

pub(crate) fn run(Arguments { inputs, output, merge, top, recording }: Arguments) -> Result<u8> {
    let vacc = Vacc { output: output.unwrap_or_default(), merge, top };
    let (processed, summary) = with_progress(|progress| vacc.analyse(&inputs, progress))?;
    let table = |title, rows: &[(String, Total)]| {
        let numbers = ["slices", "total ms", "self ms"].map(|title| (title, Right));
        let mut table = Table::new(
            &[&[(title, Left)], &numbers[..], &[("most in one process", Left)]].concat(),
        );
        let milliseconds = |nanoseconds: i128| figure(nanoseconds.max(0) as f64 / 1e6);
        for (name, Total { count, time, own, most }) in rows {
            let share = 100.0 * most.0 as f64 / *time as f64;
            let process =
                summary.processes.get(most.1).filter(|_| most.0 > 0 && summary.processes.len() > 1);
            let most = process.map(|(process, _)| {
                format!("{} ms ({share:.0}%) in {process}", milliseconds(most.0))
            });
            table.add([
                name.clone(),
                count.to_string(),
                milliseconds(*time),
                milliseconds(*own),
                most.unwrap_or_default(),
            ]);
        }
        table.render(0)
    };
    let mut processes = summary.processes.clone();
    processes.sort_by_key(|(_, total)| -total.own);
    processes.truncate(top);
    let tables = [
        table("process", &processes),
        table("thread", &summary.threads),
        table("operation", &summary.operations),
    ];
    recording.conclude(processed, &tables.join("\n"))
}
