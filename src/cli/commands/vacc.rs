//! `perfscribe vacc`.

use std::path::PathBuf;

use crate::cli::post::{Recording, with_progress};
use crate::cli::table::Align::{Left, Right};
use crate::cli::table::{Table, figure};
use crate::post::{PostProcessor, Vacc};
use crate::support::Result;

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
    /// How many operations to list, by their total time
    #[arg(long, value_name = "N", default_value_t = Vacc::default().top)]
    top: usize,
    #[command(flatten)]
    recording: Recording,
}

pub(crate) fn run(Arguments { inputs, output, merge, top, recording }: Arguments) -> Result<u8> {
    let vacc = Vacc { output: output.unwrap_or_default(), merge, top };
    let processed = with_progress(|progress| vacc.process_with(&inputs, progress))?;
    let table = |(prefix, title)| {
        let mut table = Table::new(&[(title, Left), ("slices", Right), ("total ms", Right)]);
        for [count, time] in processed.results.iter().flat_map(|it| it.metrics.as_chunks().0) {
            if let Some(name) = count.name.strip_prefix(prefix) {
                let [count, time] = [count, time].map(|metric| figure(metric.value.as_f64()));
                table.add([name.replace(".count", ""), count, time]);
            }
        }
        table.render(0)
    };
    let summary = [("thread.", "thread"), ("op.", "operation")].map(table).join("\n");
    recording.conclude(processed, &summary)
}
