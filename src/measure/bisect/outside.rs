//! What a history says of two commits that do not differ today.

use std::collections::BTreeSet;
use std::path::Path;

use crate::judge::compare::{Gate, Row};
use crate::judge::history::{Change, Direction, History};
use crate::support::Result;

const OF_CAUSES: [&str; 5] = [
    "software_changed",
    "driver_changed",
    "host_setting_changed",
    "hardware_changed",
    "clock_changed",
];

/// If one of the measured metrics moved that way at one of these commits, what else changed there.
pub(super) fn recorded_causes(
    history: &Path,
    commits: &[String],
    rows: &[Row],
    direction: Direction,
    gate: &Gate,
) -> Result<Option<Vec<String>>> {
    let findings = History::load(&[history.to_owned()], None)?.changes(gate);
    let is_between_ends = |change: &&Change| {
        let is_listed = |first: &String| commits.iter().any(|id| id.starts_with(first));
        change.direction == direction
            && change.commits.1.as_ref().is_some_and(is_listed)
            && rows.iter().any(|row| row.metric == change.metric)
    };
    let changes: Vec<&Change> = findings.changes.iter().filter(is_between_ends).collect();
    let notes = changes.iter().flat_map(|change| &change.coded_notes);
    let causes: BTreeSet<&String> =
        notes.filter(|note| OF_CAUSES.contains(&note.code)).map(|note| &note.text).collect();
    Ok(if changes.is_empty() { None } else { Some(causes.into_iter().cloned().collect()) })
}
