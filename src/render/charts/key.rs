//! What the signs in a chart of runs mean. Pages and saved plots say it alike.

use indexmap::IndexSet;

use crate::support::some_of;

pub(crate) const LEVEL_KEY: &str =
    "A thick line is a level, and its shade holds nine in ten of its runs.";
pub(crate) const CROSS_KEY: &str = "A cross is a failure.";

/// Takes each bound with its unit.
pub(crate) fn bounds_key(bounds: impl IntoIterator<Item = String>) -> Option<String> {
    let bounds: IndexSet<String> = bounds.into_iter().collect();
    let bounds = some_of(&Vec::from_iter(bounds), 3);
    (!bounds.is_empty()).then(|| format!("A red dashed line across is a bound: {bounds}."))
}

/// Takes what each mark says, and names the first few.
pub(crate) fn marks_key<'a>(notes: impl Iterator<Item = &'a str>) -> Option<String> {
    let notes: IndexSet<&str> = notes.map(|note| note.trim_end_matches(" at this run")).collect();
    let notes = some_of(&Vec::from_iter(notes), 2);
    (!notes.is_empty())
        .then(|| format!("A grey dashed line marks a change besides the code: {notes}."))
}
