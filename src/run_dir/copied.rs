//! Finds the tests that a journal leaves open although the views have their results.
//!
//! A copy of a live directory is like that, if it took the journal first. Such a test did not crash,
//! and its rows are all that is left of it.

use super::RunDirectory;
use super::diff::Records;
use super::plan::{Due, load_tests};
use crate::formats::rabbit::{Likeness, Pairing, Subject, View};
use crate::journal::JournalIndex;
use crate::model::Value;
use crate::support::{Result, open_regular};

/// Removes those tests from the open ones. Returns the journal's name and the number of each.
pub(super) fn close_finished(
    dir: &RunDirectory,
    journals: &mut [JournalIndex],
) -> Result<Vec<(String, u64)>> {
    let (mut tests, mut subjects) = (Vec::new(), Vec::new());
    for (index, journal) in journals.iter().enumerate().filter(|(_, own)| !own.is_original) {
        tests.extend(journal.open.keys().map(|test| (index, *test)));
        let rows = journal
            .open
            .values()
            .map(|open| journal.header.layout().result_row(&open.start.result, ""));
        subjects.extend(rows.map(|(row, _)| subject(&row)));
    }
    let mut closed = Vec::new();
    for view in View::ALL.into_iter().filter(|view| *view != View::SamplesCsv && !tests.is_empty())
    {
        let mut rows = ended_rows(dir, view, &subjects);
        if !subjects.iter().any(|open| rows.has(open, Likeness::Edited)) {
            continue;
        }
        // A repeat of a test may have begun in the same second.
        let mut finished = Vec::new();
        for loaded in load_tests(&Due::of(journals, &[]).shown_in(view)) {
            let ((journal, _), test) = loaded?;
            let layout = journal.header.layout();
            test.with_view(layout, |test| {
                finished.extend(test.rows(view).iter().map(|row| subject(row)))
            });
        }
        finished.retain(|own| own.has_end);
        rows.claim_all(&finished);
        for (&(index, test), open) in tests.iter().zip(&subjects) {
            if rows.claim(open, Likeness::Edited).is_some() {
                journals[index].open.remove(&test);
                closed.push((journals[index].name.clone(), test));
            }
        }
    }
    Ok(closed)
}

fn subject(row: &[(&str, Value)]) -> Subject {
    Subject::of(row.iter().map(|(name, value)| (*name, value))).named_by_test()
}

/// The rows that may be the end of an `open` test. Others report what cannot be read.
fn ended_rows(dir: &RunDirectory, view: View, open: &[Subject]) -> Pairing {
    let mut rows = Pairing::default();
    if let Ok(file) = open_regular(&dir.view(view))
        && let Ok(mut records) = Records::new(&file, view.format())
    {
        while let Ok(Some(record)) = records.next() {
            let is_whole = !record.malformed && !record.junk;
            let row = records.subject().named_by_test();
            if is_whole && open.iter().any(|test| test.may_end_as(&row)) {
                rows.push(&row);
            }
        }
    }
    rows
}
