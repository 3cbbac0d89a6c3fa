//! What the post-processors' subcommands share: progress, `--record` and the closing lines.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::console::{self, counted, printable_path};
use super::options::Labels;
use crate::journal::Settings;
use crate::post::{PlotOptions, Processed, Progress};
use crate::support::{Result, Ticker};

const REDRAW: Duration = Duration::from_millis(100);
const MOST_OUTPUTS_LISTED: usize = 12;

/// Shows a bar on standard error, if that is a terminal and the work takes a while.
pub(super) fn with_progress<T>(work: impl FnOnce(&Progress) -> T) -> T {
    let (progress, bar) = (Arc::new(Progress::default()), ProgressBar::new(0));
    if bar.is_hidden() {
        return work(&progress);
    }
    let template = "{wide_bar} {decimal_bytes} of {decimal_total_bytes}, {eta} left";
    if let Ok(style) = ProgressStyle::with_template(template) {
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
pub(super) struct Plotting {
    /// The plot's heading
    #[arg(long, value_name = "TEXT", help_heading = "Plot")]
    title: Option<String>,
    /// The plot's width, and the height of each plotting area, in pixels
    #[arg(long, value_name = "WIDTH[xHEIGHT]", value_parser = size, help_heading = "Plot")]
    size: Option<(u32, Option<u32>)>,
}

fn size(text: &str) -> Result<(u32, Option<u32>), &'static str> {
    let pixels = |text: &str, least| {
        let pixels = text.parse().ok().filter(|pixels| (least..=4000).contains(pixels));
        pixels.ok_or(
            "write a width from 400 to 4000, and perhaps a height from 50 to 4000, as in 1200x300",
        )
    };
    let (width, height) =
        text.split_once('x').map_or((text, None), |(width, height)| (width, Some(height)));
    Ok((pixels(width, 400)?, height.map(|height| pixels(height, 50)).transpose()?))
}

impl Plotting {
    pub(super) fn options(&self) -> PlotOptions {
        let (width, height) = self.size.unzip();
        PlotOptions { title: self.title.clone(), width, height: height.flatten() }
    }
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
    #[command(flatten)]
    labels: Labels,
}

impl Recording {
    /// Prints the warnings, the summary and what was written, and records the results if asked to.
    pub(super) fn conclude(&self, mut processed: Processed, summary: &str) -> Result<u8> {
        console::warn(std::mem::take(&mut processed.warnings));
        let prefix = self.name.as_ref().map_or(String::new(), |name| format!("{name}::"));
        for result in &mut processed.results {
            result.perf_case_name.insert_str(0, &prefix);
        }
        let run_id = self.run_id.clone().filter(|id| !id.is_empty());
        let labels = self.labels.given_or_default();
        let settings = Settings { run_id, labels, ..Settings::default() };
        let recorded = self.record.as_ref().map(|dir| (dir, processed.record_with(dir, &settings)));
        let mut listed = &processed.outputs[..];
        if listed.len() > MOST_OUTPUTS_LISTED {
            // The last two outputs are the summaries and plots.
            let (others, last) = listed.split_at(listed.len() - 2);
            let files = counted(others.len() as u64, "file");
            console::tell(&format!("Wrote {files}, such as {}\n", printable_path(&others[0])));
            listed = last;
        }
        listed.iter().for_each(|path| console::wrote(path));
        console::print(summary)?;
        if let Some((dir, warnings)) = recorded {
            console::warn(warnings?);
            let results = counted(processed.results.len() as u64, "result");
            console::tell(&format!("Recorded {results} in {}\n", printable_path(dir)));
        }
        Ok(0)
    }
}
