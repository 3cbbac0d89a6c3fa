//! `perfscribe profile`.

use std::path::PathBuf;

use crate::cli::console::printable;
use crate::cli::post::{Recording, with_progress};
use crate::post::{PostProcessor, Profiles};
use crate::render::parts::{profile_as_json, profile_as_text};
use crate::support::Result;

/// List where the time of a profile went
///
/// Reads PyTorch's traces, Nsight Systems' SQLite, the text of `perf script`, folded stacks, the files
/// of cachegrind and callgrind, OTF2 traces and vacc logs. Several files, such as a job's ranks, are summed.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  perfscribe profile trace.json.gz
  perfscribe profile rank-0.json rank-1.json --record perf-results --name decode")]
pub(crate) struct Arguments {
    /// Profiles, which may be gzipped, or folders of them
    #[arg(required = true, value_name = "FILE")]
    inputs: Vec<PathBuf>,
    /// How many parts to list
    #[arg(long, value_name = "N", default_value_t = 15)]
    top: usize,
    /// Print every part as JSON, with its full names
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    recording: Recording,
}

#[derive(clap::Args)]
pub(super) struct Reading {
    /// How often a second folded stacks were sampled [default: 100]
    #[arg(long, value_name = "HZ", value_parser = rate)]
    rate: Option<f64>,
}

fn rate(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|rate| (1e-3..=1e12).contains(rate))
        .ok_or("write a number of samples, such as 99")
}

impl Reading {
    pub(super) fn reader(&self) -> Profiles {
        Profiles { rate: self.rate }
    }
}

pub(crate) fn run(arguments: &Arguments) -> Result<u8> {
    let reader = arguments.reading.reader();
    let processed = with_progress(|progress| reader.process_with(&arguments.inputs, progress))?;
    let mut summary = String::new();
    if let Some(profile) = &processed.profile {
        if arguments.json {
            summary = profile_as_json(profile) + "\n";
        } else {
            summary = profile_as_text(profile, arguments.top);
            for note in profile.notes.iter().filter(|note| !processed.warnings.contains(&note.text))
            {
                summary += &format!("{}\n", printable(&note.text));
            }
        }
    }
    arguments.recording.conclude(processed, &summary)
}
