//! `perfscribe history summary`.

use std::path::PathBuf;

use super::{DEFAULT_FOLDER, Detection};
use crate::cli::console::{self, printable};
use crate::dataset::setup_name;
use crate::judge::history::summary::{Movement, Summary};
use crate::render::table::Align::{Left, Right};
use crate::render::table::Table;
use crate::support::{Result, percent};

/// Say whether the tests as a whole are faster than they were
#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A history, run directories, or anything else that `add` takes
    #[arg(value_name = "PATH", default_value = DEFAULT_FOLDER)]
    paths: Vec<PathBuf>,
    /// The day, such as 2026-06-01, or the commit to compare with
    #[arg(long, value_name = "DATE|COMMIT")]
    since: String,
    #[command(flatten)]
    detection: Detection,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(Arguments { paths, since, detection, json }: &Arguments) -> Result<u8> {
    let gate = detection.metrics.gate()?;
    let summary = detection.load(paths, &gate)?.summary(since, &gate)?;
    let text = if *json {
        serde_json::to_string(&summary).expect("a summary has only text for keys") + "\n"
    } else {
        as_text(&summary, since)
    };
    console::print(&text).map(|()| 0)
}

fn as_text(summary: &Summary, since: &str) -> String {
    let Movement { change, slower, faster, series } = summary.movement;
    let overall = match format!("{:.1}%", 100.0 * change.abs()) {
        size if size == "0.0%" => "no different".to_owned(),
        size if change > 0.0 => format!("{size} worse"),
        size => format!("{size} better"),
    };
    let mut text = printable(&format!(
        "Since {since}: {overall}, as the geometric mean of {series} series; {slower} slower, {faster} faster"
    )) + "\n";
    if summary.machines.len() > 1 {
        let columns = [
            ("machine", Left),
            ("change", Right),
            ("slower", Right),
            ("faster", Right),
            ("series", Right),
        ];
        let mut table = Table::new(&columns);
        for own in &summary.machines {
            let Movement { change, slower, faster, series } = own.movement;
            let name = setup_name(own.machine.as_deref(), own.environment.as_deref());
            table.add([
                name,
                percent(change),
                slower.to_string(),
                faster.to_string(),
                series.to_string(),
            ]);
        }
        text += &table.render(2);
    }
    text.extend(summary.notes.iter().map(|note| printable(note) + "\n"));
    text
}
