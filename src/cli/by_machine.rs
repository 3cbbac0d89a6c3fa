//! Prints machines side by side.

use std::path::PathBuf;

use super::console::{self, printable};
use super::post::with_progress;
use super::verdicts::Listing;
use crate::judge::gate::Gate;
use crate::judge::history::History;
use crate::judge::history::side_by_side::{MachineRow, SideBySide};
use crate::render::markdown::quotation;
use crate::render::table::Align::{Left, Right};
use crate::render::table::Table;
use crate::support::{Result, figure, quantity, with_rank};

pub(super) fn run(
    paths: &[PathBuf],
    by_environment: bool,
    gate: &Gate,
    listing: &Listing,
) -> Result<u8> {
    let mut history = with_progress(|progress| {
        History::load_with(paths, gate.branch.as_deref(), &gate.derived, progress)
    })?;
    console::warn(std::mem::take(&mut history.warnings));
    let found = history.side_by_side(gate, by_environment)?;
    console::print(&match listing {
        Listing { json: true, .. } => {
            serde_json::to_string(&found).expect("its keys are text") + "\n"
        }
        Listing { markdown: true, .. } => as_markdown(&found),
        _ => as_table(&found),
    })?;
    Ok(0)
}

fn table(found: &SideBySide) -> Table {
    let mut columns = vec![("test", Left), ("metric", Left), ("better", Left)];
    columns.push((&found.machines[0], Right));
    for machine in &found.machines[1..] {
        columns.extend([(machine.as_str(), Right), ("ratio", Right)]);
    }
    let mut table = Table::new(&columns);
    for row in &found.rows {
        table.add(cells(row));
    }
    table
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
    let notes: String = found.notes.iter().map(|note| printable(note) + "\n").collect();
    format!("{}\n{notes}", table(found).render(0))
}

fn as_markdown(found: &SideBySide) -> String {
    let notes: String = found.notes.iter().map(|note| quotation(note)).collect();
    format!("{notes}{}", table(found).markdown(notes.len()))
}
