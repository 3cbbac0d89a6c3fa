//! Works out from the journals what a view should hold.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexSet;

use super::RunDirectory;
use crate::formats::rabbit::{ClaimKey, CsvHeader, Format, Layout, Output, Refusal, View};
use crate::journal::{EntryPlace, JournalIndex, TestEntry};
use crate::support::{IoContext, Result};

/// An entry and the journal that holds it.
pub(super) type EntryRef<'a> = (&'a JournalIndex, &'a EntryPlace);

pub(super) struct Plan<'a> {
    pub(super) view: View,
    pub(super) path: PathBuf,
    pub(super) shown: Vec<EntryRef<'a>>,
    pub(super) header: CsvHeader,
    /// The columns that come from results' `extra` maps.
    pub(super) extra_columns: IndexSet<&'a str>,
    pub(super) guard: bool,
}

impl<'a> Plan<'a> {
    pub(super) fn new(view: View, dir: &RunDirectory, shown: Vec<EntryRef<'a>>) -> Self {
        let (header, extra_columns) = widest_header(view, &shown);
        let guard = shown.first().is_none_or(|(journal, _)| journal.header.layout().guard_formulas);
        Self { view, path: dir.view(view), shown, header, extra_columns, guard }
    }

    pub(super) fn output<'o>(&'o self, target: &'o mut dyn Write) -> Output<'o> {
        let header = (self.view.format() == Format::Csv).then(|| self.header.line(self.guard));
        Output::new(target, &self.path, header.unwrap_or_default())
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

    /// Writes the view to a temporary file, with unnumbered YAML keys. Also says if it has a test.
    pub(super) fn render(&self) -> Result<(File, bool)> {
        let dir = self.path.parent().unwrap_or(Path::new("."));
        let file = tempfile::tempfile_in(dir).cannot("write", &self.path)?;
        let mut target = &file;
        let mut out = self.output(&mut target);
        for loaded in load_tests(&self.shown) {
            let ((journal, _), test) = loaded?;
            self.write(journal.header.layout(), &test, &mut |name| Ok(name.to_owned()), &mut out)?;
        }
        out.flush()?;
        let has_tests = out.is_used();
        Ok((file, has_tests))
    }
}

/// The entries that the RABBIT files should hold, oldest first.
#[derive(Default)]
pub(super) struct Due<'a> {
    journals: &'a [JournalIndex],
    pub(super) tests: Vec<EntryRef<'a>>,
    pub(super) sessions: Vec<EntryRef<'a>>,
    /// The recovered results that a real one has overridden, which the files must not hold.
    pub(super) retracted: Vec<EntryRef<'a>>,
}

impl<'a> Due<'a> {
    /// `ahead` names journals of which at least so many entries are due, whatever they have published.
    pub(super) fn of(journals: &'a [JournalIndex], ahead: &[(&str, usize)]) -> Self {
        let split = |journal: &'a JournalIndex| {
            let counts = ahead.iter().filter(|(name, _)| *name == journal.name);
            let count = counts.map(|(_, count)| *count).fold(journal.due(), usize::max);
            journal.entries.split_at(count.min(journal.entries.len()))
        };
        let mut due = Self { journals, ..Self::default() };
        for journal in journals {
            let original = journal.original(journals);
            let has_ended = |test| {
                let is_waiting = |real: &EntryPlace| real.test == Some(test);
                original.is_some_and(|dead| {
                    !dead.open.contains_key(&test) && !split(dead).1.iter().any(is_waiting)
                })
            };
            for place in split(journal).0 {
                let list = match place.test {
                    Some(test) if has_ended(test) => &mut due.retracted,
                    Some(_) => &mut due.tests,
                    None => &mut due.sessions,
                };
                list.push((journal, place));
            }
        }
        due.tests.sort_by_key(|(_, place)| place.at);
        due.sessions.sort_by_key(|(_, place)| place.at);
        due
    }

    /// The tests whose writers keep this view, without those that an overwrite has removed from it.
    pub(super) fn shown_in(&self, view: View) -> Vec<EntryRef<'a>> {
        let mut cleared: HashMap<&str, u64> = HashMap::new();
        let overwrites = self.journals.iter().flat_map(|journal| &journal.overwrites);
        for overwrite in overwrites.filter(|overwrite| overwrite.views.contains(&view)) {
            for (journal, length) in &overwrite.journal_lengths {
                let known = cleared.entry(journal).or_default();
                *known = (*known).max(*length);
            }
        }
        let is_shown = |(journal, place): &&EntryRef| {
            journal.header.layout().formats.contains(&view.format())
                && cleared.get(journal.name.as_str()).is_none_or(|length| place.written >= *length)
        };
        self.tests.iter().filter(is_shown).copied().collect()
    }
}

/// A header that holds every one of the tests, and those of its columns that are `extra`.
fn widest_header<'o>(view: View, tests: &[EntryRef<'o>]) -> (CsvHeader, IndexSet<&'o str>) {
    let mut seen = HashSet::new();
    let writers = tests.iter().map(|(journal, _)| journal).filter(|own| seen.insert(&own.name));
    let mut layouts = Vec::from_iter(writers.map(|journal| journal.header.layout()));
    layouts.dedup_by(|left, right| std::ptr::eq(*left, *right));
    let mut tables = Vec::from_iter(layouts.into_iter().map(|layout| view.columns(layout)));
    tables.sort_by_key(|columns| std::cmp::Reverse(columns.len()));
    let mut columns: IndexSet<&str> = tables.into_iter().flatten().collect();
    let mut extra = IndexSet::new();
    if view == View::ResultsCsv {
        extra.extend(tests.iter().flat_map(|(_, place)| &place.extra_columns).map(String::as_str));
    }
    columns.extend(&extra);
    (CsvHeader::new(columns), extra)
}

/// Reads the tests from their journals, one at a time.
pub(super) fn load_tests<'a>(
    tests: &[EntryRef<'a>],
) -> impl Iterator<Item = Result<(EntryRef<'a>, TestEntry)>> {
    let mut current: Option<(&str, Arc<File>)> = None;
    let mut load = move |(journal, place): EntryRef<'a>| {
        let open = current.take().filter(|(name, _)| *name == journal.name);
        let file = open.map_or_else(|| journal.file.open(), |(_, file)| Ok(file))?;
        let test = place.load(&journal.file, &file)?.into_test();
        current = Some((&journal.name, file));
        Ok(test.map(|test| ((journal, place), test)))
    };
    tests.iter().filter_map(move |test| load(*test).transpose())
}
