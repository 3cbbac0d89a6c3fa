//! Prints machines side by side.

use std::path::PathBuf;

use super::console::{self, counted, printable};
use super::markdown::{self, inert};
use super::post::with_progress;
use super::table::Align::{Left, Right};
use super::table::Table;
use super::verdicts::Listing;
use crate::judge::gate::Gate;
use crate::judge::history::History;
use crate::judge::history::side_by_side::{MachineRow, SideBySide};
use crate::support::{Result, figure, quantity, with_rank};

pub(super) fn run(paths: &[PathBuf], gate: &Gate, listing: &Listing) -> Result<u8> {
    let mut history = with_progress(|progress| {
        History::load_with(paths, gate.branch.as_deref(), &gate.derived, progress)
    })?;
    console::warn(std::mem::take(&mut history.warnings));
    let found = history.side_by_side(gate)?;
    console::print(&match listing {
        Listing { json: true, .. } => {
            serde_json::to_string(&found).expect("its keys are text") + "\n"
        }
        Listing { markdown: true, .. } => as_markdown(&found),
        _ => as_table(&found),
    })?;
    Ok(0)
}

fn titles(found: &SideBySide) -> impl Iterator<Item = &str> {
    let others = found.machines[1..].iter().flat_map(|machine| [machine, "ratio"]);
    ["test", "metric", "better", &found.machines[0]].into_iter().chain(others)
}

fn cells(row: &MachineRow) -> impl Iterator<Item = String> {
    let value = |value: &Option<f64>| {
        value.map_or("-".to_owned(), |value| {
            quantity(value, row.unit.as_deref().unwrap_or_default())
        })
    };
    let others = row.values.iter().zip(&row.ratios).skip(1).flat_map(move |(own, ratio)| {
        [value(own), ratio.map_or("-".to_owned(), |ratio| format!("{}×", figure(ratio)))]
    });
    let better = row.better.unwrap_or_default().to_owned();
    [with_rank(&row.name, row.rank), row.metric.clone(), better, value(&row.values[0])]
        .into_iter()
        .chain(others)
}

fn as_table(found: &SideBySide) -> String {
    let align = |(index, _)| ("", if index < 3 { Left } else { Right });
    let mut table = Table::new(&Vec::from_iter(titles(found).enumerate().map(align)));
    table.add(titles(found).map(str::to_owned));
    found.rows.iter().for_each(|row| table.add(cells(row)));
    table.render(0)
        + "\n"
        + &String::from_iter(found.notes.iter().map(|note| printable(note) + "\n"))
}

fn as_markdown(found: &SideBySide) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let mut text =
        String::from_iter(found.notes.iter().map(|note| format!("> {}\n\n", inert(note))));
    text += &line(titles(found).map(inert).collect());
    text += &format!("|---|---|---|{}\n", "--:|".repeat(2 * found.machines.len() - 1));
    for (index, row) in found.rows.iter().enumerate() {
        let line = line(cells(row).map(|cell| inert(&cell)).collect());
        if text.len() + line.len() > markdown::MOST_BYTES {
            return text
                + &format!(
                    "\n… and {}.\n",
                    counted((found.rows.len() - index) as u64, "more row")
                );
        }
        text += &line;
    }
    text
}
