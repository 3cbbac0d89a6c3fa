//! What the post-processors' subcommands share: progress, `--record` and the closing lines.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::console;
use super::console::{counted, printable};
use crate::journal::Settings;
use crate::post::{Processed, Progress};
use crate::support::{Result, Ticker};

const REDRAW: Duration = Duration::from_millis(100);
const MOST_OUTPUTS_LISTED: usize = 12;

/// Shows a bar on standard error, if that is a terminal and the work takes a while.
pub(super) fn with_progress<T>(work: impl FnOnce(&Progress) -> T) -> T {
    let (progress, bar) = (Arc::new(Progress::default()), ProgressBar::new(0));
    if bar.is_hidden() {
        return work(&progress);
    }
    if let Ok(style) = ProgressStyle::with_template(
        "{wide_bar} {decimal_bytes} of {decimal_total_bytes}, {eta} left",
    ) {
        bar.set_style(style);
    }
    let (watched, shown, began) = (Arc::clone(&progress), bar.clone(), Instant::now());
    let ticker = Ticker::start("progress", REDRAW, move || {
        let (done, total) = watched.bytes();
        if began.elapsed() > REDRAW && !shown.is_finished() {
            shown.update(|state| state.set_len(total.max(done)));
            shown.set_position(done);
        }
    });
    let outcome = work(&progress);
    drop(ticker);
    bar.finish_and_clear();
    outcome
}

#[derive(clap::Args)]
#[command(next_help_heading = "Recording")]
pub(super) struct Recording {
    /// Add the findings to this run directory
    #[arg(long, value_name = "DIR")]
    pub(super) record: Option<PathBuf>,
    /// Put NAME:: before each result's name
    #[arg(long, requires = "record")]
    name: Option<String>,
    /// Join the run with this id
    #[arg(long, value_name = "ID", env = "PERFSCRIBE_RUN_ID")]
    run_id: Option<String>,
}

impl Recording {
    /// Prints the warnings, the summary and what was written, and records the results if asked to.
    pub(super) fn conclude(&self, mut processed: Processed, summary: &str) -> Result<u8> {
        console::warn(std::mem::take(&mut processed.warnings));
        for result in &mut processed.results {
            result.perf_case_name.insert_str(
                0,
                &self.name.as_ref().map_or(String::new(), |name| format!("{name}::")),
            );
        }
        let settings = Settings {
            run_id: self.run_id.clone().filter(|id| !id.is_empty()),
            ..Settings::default()
        };
        let recorded = self
            .record
            .as_ref()
            .map(|dir| processed.record_with(dir, &settings).map(|warnings| (dir, warnings)));
        // The last outputs are the summaries and plots.
        let (others, listed) =
            processed.outputs.split_at(if processed.outputs.len() > MOST_OUTPUTS_LISTED {
                processed.outputs.len() - 2
            } else {
                0
            });
        if !others.is_empty() {
            console::tell(&format!(
                "Wrote {}, such as {}\n",
                counted(others.len() as u64, "file"),
                printable(&others[0].to_string_lossy())
            ));
        }
        listed.iter().for_each(|path| {
            console::tell(&format!("Wrote {}\n", printable(&path.to_string_lossy())))
        });
        console::print(summary)?;
        if let Some((dir, warnings)) = recorded.transpose()? {
            console::warn(warnings);
            console::tell(&format!(
                "Recorded {} in {}\n",
                counted(processed.results.len() as u64, "result"),
                printable(&dir.to_string_lossy())
            ));
        }
        Ok(0)
    }
}
