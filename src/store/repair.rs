//! Makes every view whole and complete from the journals. Doing it twice changes nothing.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexSet;

use super::compare::{Records, Tally};
use super::directory::file_names;
use super::ledger::Ledger;
use super::liveness::Liveness;
use super::names::NamesInMemory;
use super::reconcile::{Changes, Expected, Reconciler};
use super::recover::{recover, recovery_name};
use super::scan::{Entry, EntryPlace, Outline, Purpose, TestEntry};
use super::views::{Refusals, Views, describe_refusal};
use super::{RunDirectory, session_views};
use crate::error::{Error, IoContext, Result};
use crate::files::{TEMPORARY_PREFIX, if_present};
use crate::rabbit::{CsvHeader, Format, Layout, Output, Refusal, View};

/// An entry and the journal that holds it.
pub(super) type Placed<'a> = (&'a Outline, &'a EntryPlace);

/// What a repair found and did.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct RepairReport {
    /// The names of the tests that dead writers had left open, now recorded as failed.
    pub crashed_tests: Vec<String>,
    /// One line for each file that changed.
    pub changes: Vec<String>,
    /// Damage that was worked around.
    pub warnings: Vec<String>,
    /// One line for each file that could not take its rows, and was left as it was.
    pub refusals: Vec<String>,
}

impl RunDirectory {
    /// Records what dead writers left open and makes the RABBIT files agree with the journals.
    ///
    /// Rows that other programs wrote are kept. It is safe while tests are being recorded.
    pub fn repair(&self) -> Result<RepairReport> {
        Ledger::open(self)?.locked(Duration::from_secs(600), |ledger| {
            let mut repair = Repair::new(self, None);
            repair.run(ledger)?;
            ledger.settle(Views::new(self).measure())?;
            repair.report.refusals = repair.refusals.into_values().collect();
            Ok(repair.report)
        })
    }
}

pub(super) struct Repair<'a> {
    dir: &'a RunDirectory,
    /// The caller's own journal, and how many of its entries are due.
    own: Option<(&'a str, usize)>,
    pub(super) report: RepairReport,
    pub(super) refusals: Refusals,
}

impl<'a> Repair<'a> {
    pub(super) fn new(dir: &'a RunDirectory, own: Option<(&'a str, usize)>) -> Self {
        Self { dir, own, report: RepairReport::default(), refusals: Refusals::new() }
    }

    /// Leaves the ledger for the caller to settle.
    pub(super) fn run(&mut self, ledger: &mut Ledger) -> Result<()> {
        ledger.unsettle()?;
        self.remove_leftovers()?;
        let outlines = self.read_journals()?;
        let (mut due, retracted) = self.sort_entries(&outlines);
        due.sort_by_key(|(_, place)| place.at);
        let (tests, sessions): (Vec<_>, Vec<_>) =
            due.into_iter().partition(|(_, place)| place.test.is_some());

        let (mut names, mut are_all_ours) = (NamesInMemory::default(), true);
        for view in View::ALL {
            let path = self.dir.path().join(view.file_name());
            let shown = shown_in(view, &tests, &outlines);
            match self.repair_view(view, &path, &shown, &retracted, &mut names) {
                Ok(changes) => {
                    are_all_ours &= !changes.has_foreign;
                    self.note(view, &path, changes);
                }
                Err(Error::Unusable { path: about, reason }) if about == path => {
                    are_all_ours = false;
                    if !shown.is_empty() {
                        self.refusals.insert(view, describe_refusal(&path, &reason));
                    }
                }
                Err(error) => return Err(error),
            }
        }
        let _ = match self.refusals.contains_key(&View::ResultsCsv) {
            true => fs::write(self.dir.cannot_widen(), ""),
            false => fs::remove_file(self.dir.cannot_widen()),
        };
        match are_all_ours {
            true => drop(fs::write(self.dir.all_ours(), "")),
            false => drop(
                if_present(fs::remove_file(self.dir.all_ours()))
                    .cannot("remove", &self.dir.all_ours())?,
            ),
        }
        ledger.names.replace_with(names)?;
        for format in [Format::Csv, Format::Yaml] {
            let changed = session_views::repair(self.dir, format, &sessions)?;
            self.report
                .changes
                .extend(changed.map(|path| format!("{}: written", file_name(&path))));
        }

        let alive = outlines.iter().filter(|outline| outline.liveness == Liveness::Alive);
        let alive: HashSet<&str> = alive.map(|outline| outline.name.as_str()).collect();
        let known: HashSet<&str> = outlines.iter().map(|outline| outline.name.as_str()).collect();
        for name in file_names(&self.dir.markers())? {
            // A journal that is not known yet may have been begun a moment ago.
            let gone = !known.contains(name.as_str()) && !self.dir.journal(&name).exists();
            if gone || (known.contains(name.as_str()) && !alive.contains(name.as_str())) {
                let _ = fs::remove_file(self.dir.markers().join(name));
            }
        }
        Ok(())
    }

    /// Removes the files that a writer was killed before renaming.
    fn remove_leftovers(&self) -> Result<()> {
        for name in file_names(self.dir.path())? {
            if name.starts_with(TEMPORARY_PREFIX) {
                let _ = fs::remove_file(self.dir.path().join(name));
            }
        }
        Ok(())
    }

    fn read_journals(&mut self) -> Result<Vec<Outline>> {
        let mut outlines =
            Outline::read_all(self.dir, None, Purpose::Views, &mut self.report.warnings)?;
        let mut fresh = HashMap::new();
        for dead in &outlines {
            let crashed = recover(self.dir, dead)?;
            if !crashed.is_empty() {
                let name = recovery_name(&dead.name);
                fresh.extend(Outline::read(self.dir, &name)?.map(|outline| (name, outline)));
            }
            let names = crashed.into_iter().map(|entry| entry.finish.result.perf_case_name);
            self.report.crashed_tests.extend(names);
        }
        outlines.retain(|outline| !fresh.contains_key(&outline.name));
        outlines.extend(fresh.into_values());
        outlines.sort_by(|left, right| left.name.cmp(&right.name));
        Ok(outlines)
    }

    /// The entries that the views should hold, and the verdicts that a real finish has overturned.
    pub(super) fn sort_entries<'o>(
        &self,
        outlines: &'o [Outline],
    ) -> (Vec<Placed<'o>>, Vec<Placed<'o>>) {
        let due_in = |outline: &'o Outline| {
            let own = self.own.filter(|(name, _)| *name == outline.name);
            let count = own.map_or(outline.due(), |(_, count)| count.min(outline.entries.len()));
            &outline.entries[..count]
        };
        let (mut due, mut retracted) = (Vec::new(), Vec::new());
        for outline in outlines {
            let original = outline.original(outlines).map_or(&[][..], due_in);
            for place in due_in(outline) {
                let overturned = original.iter().any(|real| real.test == place.test);
                if overturned { &mut retracted } else { &mut due }.push((outline, place));
            }
        }
        (due, retracted)
    }

    fn repair_view(
        &self,
        view: View,
        path: &Path,
        shown: &[Placed],
        retracted: &[Placed],
        names: &mut NamesInMemory,
    ) -> Result<Changes> {
        let exists = path.symlink_metadata().is_ok();
        if shown.is_empty() && !exists {
            return Ok(Changes::default());
        }
        let (header, extra_columns) = widest_header(view, shown);
        let guard = shown.first().is_none_or(|(outline, _)| outline.header.layout().guard_formulas);
        let (file, has_tests) = self.render(view, path, &header, guard, shown)?;
        if !has_tests && !exists {
            return Ok(Changes::default());
        }
        let mut tally = Tally::default();
        if !retracted.is_empty() {
            let (file, _) =
                self.render(view, path, &widest_header(view, retracted).0, guard, retracted)?;
            let mut records = Records::new(&file, view.format()).cannot("read", path)?;
            while let Some(record) = records.next().cannot("read", path)? {
                tally.add(record.identity);
            }
        }
        let expected =
            Expected { file, header, extra_columns: &extra_columns, guard, retracted: tally };
        Reconciler { view, path, expected, names, changes: Changes::default() }.run()
    }

    /// Writes what `tests` add to a view into an unnamed file, and says whether any belongs there.
    fn render(
        &self,
        view: View,
        path: &Path,
        header: &CsvHeader,
        guard: bool,
        tests: &[Placed],
    ) -> Result<(File, bool)> {
        let file = tempfile::tempfile_in(self.dir.path()).cannot("write", path)?;
        let mut target = &file;
        let is_csv = view.format() == Format::Csv;
        let mut out =
            Output::new(&mut target, path, if is_csv { header.line(guard) } else { Vec::new() });
        each_test(tests, |layout, test| {
            if !view.shows(&test.finish.result, layout) {
                return Ok(());
            }
            out.bytes();
            test.with_view(layout, |test| match view.format() {
                Format::Csv => test.write_csv(view, header, &mut out, &mut Refusal::default()),
                Format::Yaml => test.write_yaml(view, &mut |name| Ok(name.to_owned()), &mut out),
            })
        })?;
        out.flush()?;
        let has_tests = out.is_used();
        Ok((file, has_tests))
    }

    fn note(&mut self, view: View, path: &Path, changes: Changes) {
        let name = file_name(path);
        if changes.removed_bytes > 0 {
            self.report.changes.push(format!("{name}: {} bytes removed", changes.removed_bytes));
        }
        if changes.added > 0 {
            let what = match (view.format(), changes.added) {
                (Format::Csv, 1) => "row",
                (Format::Csv, _) => "rows",
                (_, 1) => "entry",
                _ => "entries",
            };
            self.report.changes.push(format!("{name}: {} {what} added", changes.added));
            if changes.has_foreign && self.own.is_some_and(|(_, count)| count == 0) {
                self.report.warnings.push(format!(
                    "{}: {} {what} of earlier runs restored from the journal; if the file was edited, look for doubles",
                    path.display(), changes.added
                ));
            }
        }
        if let Some(backup) = changes.backup {
            self.report.warnings.push(format!(
                "{}: removed damaged text that is not in the journal; the file as it was is {}",
                path.display(),
                file_name(&backup)
            ));
        }
        if changes.refusal.any() {
            self.refusals.insert(view, describe_refusal(path, &changes.refusal.cause()));
        }
    }
}

fn file_name(path: &Path) -> std::ffi::os_str::Display<'_> {
    path.file_name().unwrap_or_default().display()
}

/// The tests whose writers keep this view, less those that an overwrite has cleared from it.
pub(super) fn shown_in<'o>(
    view: View,
    tests: &[Placed<'o>],
    outlines: &[Outline],
) -> Vec<Placed<'o>> {
    let mut cleared: HashMap<&str, u64> = HashMap::new();
    let overwrites = outlines.iter().flat_map(|outline| &outline.overwrites);
    for overwrite in overwrites.filter(|overwrite| overwrite.views.contains(&view)) {
        for (journal, length) in &overwrite.journal_lengths {
            let known = cleared.entry(journal).or_default();
            *known = (*known).max(*length);
        }
    }
    let is_shown = |(outline, place): &&Placed| {
        outline.header.layout().formats.contains(&view.format())
            && cleared.get(outline.name.as_str()).is_none_or(|length| place.line.start >= *length)
    };
    tests.iter().filter(is_shown).copied().collect()
}

/// A header that holds every one of the tests, and those of its columns that are `extra`.
fn widest_header<'o>(view: View, tests: &[Placed<'o>]) -> (CsvHeader, IndexSet<&'o str>) {
    let mut seen = HashSet::new();
    let writers: Vec<&Outline> = tests
        .iter()
        .map(|(outline, _)| *outline)
        .filter(|outline| seen.insert(&outline.name))
        .collect();
    let mut layouts: Vec<&Layout> = writers.iter().map(|outline| outline.header.layout()).collect();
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
    mut visit: impl FnMut(&Layout, &TestEntry) -> Result<()>,
) -> Result<()> {
    let mut current: Option<(&str, Arc<File>)> = None;
    for (outline, place) in tests {
        let file = match current.take() {
            Some((name, file)) if name == outline.name => file,
            _ => outline.open_file()?,
        };
        if let Entry::Test(test) = outline.load(&file, place)? {
            visit(outline.header.layout(), &test)?;
        }
        current = Some((&outline.name, file));
    }
    Ok(())
}
