//! What a view should hold, by the journals.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexSet;

use crate::formats::rabbit::{ClaimKey, CsvHeader, Format, Layout, Output, Refusal, View};
use crate::journal::{Entry, EntryPlace, JournalIndex, TestEntry};
use crate::support::{IoContext, Result};

/// An entry and the journal that holds it.
pub(super) type Placed<'a> = (&'a JournalIndex, &'a EntryPlace);

pub(super) struct Plan<'a> {
    pub(super) view: View,
    pub(super) path: PathBuf,
    pub(super) shown: Vec<Placed<'a>>,
    pub(super) header: CsvHeader,
    /// The columns that come from results' `extra` maps.
    pub(super) extra_columns: IndexSet<&'a str>,
    pub(super) guard: bool,
}

impl<'a> Plan<'a> {
    pub(super) fn new(view: View, path: PathBuf, shown: Vec<Placed<'a>>) -> Self {
        let (header, extra_columns) = widest_header(view, &shown);
        let guard = shown.first().is_none_or(|(journal, _)| journal.header.layout().guard_formulas);
        Self { view, path, shown, header, extra_columns, guard }
    }

    pub(super) fn output<'o>(&'o self, target: &'o mut dyn Write) -> Output<'o> {
        let is_csv = self.view.format() == Format::Csv;
        Output::new(
            target,
            &self.path,
            if is_csv { self.header.line(self.guard) } else { Vec::new() },
        )
    }

    pub(super) fn write(
        &self,
        layout: &Layout,
        test: &TestEntry,
        claim: ClaimKey,
        out: &mut Output,
    ) -> Result<()> {
        if !self.view.shows(&test.finish.result, layout) {
            return Ok(());
        }
        // A file gets its header even if the test has no rows for it.
        out.bytes();
        test.with_view(layout, |test| match self.view.format() {
            Format::Csv => test.write_csv(self.view, &self.header, out, &mut Refusal::default()),
            Format::Yaml => test.write_yaml(self.view, claim, out),
        })
    }

    /// Writes the view, with bare names in YAML, to an unnamed file. Also says if any test is in it.
    pub(super) fn render(&self) -> Result<(File, bool)> {
        let dir = self.path.parent().unwrap_or(Path::new("."));
        let file = tempfile::tempfile_in(dir).cannot("write", &self.path)?;
        let mut target = &file;
        let mut out = self.output(&mut target);
        each_test(&self.shown, |(journal, _), test| {
            self.write(journal.header.layout(), test, &mut |name| Ok(name.to_owned()), &mut out)
        })?;
        out.flush()?;
        let has_tests = out.is_used();
        Ok((file, has_tests))
    }
}

/// The entries that the views should hold, and the recovered results that a real one has overridden.
///
/// `own` is the caller's own journal, and how many of its entries are due.
pub(super) fn sort_entries<'o>(
    journals: &'o [JournalIndex],
    own: Option<(&str, usize)>,
) -> (Vec<Placed<'o>>, Vec<Placed<'o>>) {
    let due_in = |journal: &'o JournalIndex| {
        let own = own.filter(|(name, _)| *name == journal.name);
        &journal.entries[..own.map_or(journal.due(), |(_, count)| count.min(journal.entries.len()))]
    };
    let (mut due, mut retracted) = (Vec::new(), Vec::new());
    for journal in journals {
        let original = journal.original(journals).map_or(&[][..], due_in);
        for place in due_in(journal) {
            let is_overridden = original.iter().any(|real| real.test == place.test);
            if is_overridden { &mut retracted } else { &mut due }.push((journal, place));
        }
    }
    (due, retracted)
}

/// The tests whose writers keep this view, less those that an overwrite has cleared from it.
pub(super) fn shown_in<'o>(
    view: View,
    tests: &[Placed<'o>],
    journals: &[JournalIndex],
) -> Vec<Placed<'o>> {
    let mut cleared: HashMap<&str, u64> = HashMap::new();
    let overwrites = journals.iter().flat_map(|journal| &journal.overwrites);
    for overwrite in overwrites.filter(|overwrite| overwrite.views.contains(&view)) {
        for (journal, length) in &overwrite.journal_lengths {
            let known = cleared.entry(journal).or_default();
            *known = (*known).max(*length);
        }
    }
    let is_shown = |(journal, place): &&Placed| {
        journal.header.layout().formats.contains(&view.format())
            && cleared.get(journal.name.as_str()).is_none_or(|length| place.written >= *length)
    };
    tests.iter().filter(is_shown).copied().collect()
}

/// A header that holds every one of the tests, and those of its columns that are `extra`.
fn widest_header<'o>(view: View, tests: &[Placed<'o>]) -> (CsvHeader, IndexSet<&'o str>) {
    let mut seen = HashSet::new();
    let writers: Vec<&JournalIndex> = tests
        .iter()
        .map(|(journal, _)| *journal)
        .filter(|journal| seen.insert(&journal.name))
        .collect();
    let mut layouts: Vec<&Layout> = writers.iter().map(|journal| journal.header.layout()).collect();
    layouts.dedup_by(|left, right| std::ptr::eq(*left, *right));
    let mut tables: Vec<Vec<&str>> =
        layouts.into_iter().map(|layout| view.columns(layout)).collect();
    tables.sort_by_key(|columns| std::cmp::Reverse(columns.len()));
    let mut columns: IndexSet<&str> = tables.into_iter().flatten().collect();
    let mut extra = IndexSet::new();
    if view == View::ResultsCsv {
        extra.extend(tests.iter().flat_map(|(_, place)| &place.extra_columns).map(String::as_str));
    }
    columns.extend(&extra);
    (CsvHeader::new(columns), extra)
}

pub(super) fn each_test(
    tests: &[Placed],
    mut visit: impl FnMut(Placed, &TestEntry) -> Result<()>,
) -> Result<()> {
    let mut current: Option<(&str, Arc<File>)> = None;
    for (journal, place) in tests {
        let file = match current.take() {
            Some((name, file)) if name == journal.name => file,
            _ => journal.file.open()?,
        };
        if let Entry::Test(test) = place.load(&journal.file, &file)? {
            visit((journal, place), &test)?;
        }
        current = Some((&journal.name, file));
    }
    Ok(())
}
