//! Makes every view whole and complete from the journals. Doing it twice changes nothing.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::Path;
use std::time::Duration;

use super::diff::{Records, Tally};
use super::directory::file_names;
use super::intact::intact_views;
use super::ledger::Ledger;
use super::names::NamesInMemory;
use super::plan::{Placed, Plan, shown_in, sort_entries};
use super::reconcile::{Changes, Expected, Reconciler};
use super::recovery::{recover, recovery_name};
use super::views::{Refusals, Views, describe_refusal};
use super::{RunDirectory, session_views};
use crate::formats::rabbit::{Format, View};
use crate::journal::{JournalIndex, Liveness};
use crate::support::{Error, IoContext, Result, TEMPORARY_PREFIX, if_present};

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
    /// Whether a journal, or a line of one, could not be read. The warnings name it.
    pub has_unread: bool,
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
        let journals = self.read_journals()?;
        let (mut due, retracted) = sort_entries(&journals, self.own);
        due.sort_by_key(|(_, place)| place.at);
        let (tests, sessions): (Vec<_>, Vec<_>) =
            due.into_iter().partition(|(_, place)| place.test.is_some());

        let (mut names, mut are_all_ours) = (NamesInMemory::default(), true);
        let plans = View::ALL.map(|view| {
            Plan::new(
                view,
                self.dir.path().join(view.file_name()),
                shown_in(view, &tests, &journals),
            )
        });
        for (plan, intact) in plans.iter().zip(intact_views(&plans, &tests)) {
            if let Some(keys) = intact {
                names.absorb(keys);
                continue;
            }
            match Self::repair_view(plan, &retracted, &mut names) {
                Ok(changes) => {
                    are_all_ours &= !changes.has_foreign;
                    self.note(plan.view, &plan.path, changes);
                }
                Err(Error::Unusable { path, reason }) if path == plan.path => {
                    are_all_ours = false;
                    if !plan.shown.is_empty() {
                        self.refusals.insert(plan.view, describe_refusal(&path, &reason));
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

        // Only now, since lines of samples are decoded when the views need them.
        for journal in &journals {
            let damage = journal.file.take_damage();
            self.report.has_unread |= !damage.is_empty();
            self.report.warnings.extend(journal.unknown_events().chain(damage));
        }

        let alive = journals.iter().filter(|journal| journal.liveness == Liveness::Alive);
        let alive: HashSet<&str> = alive.map(|journal| journal.name.as_str()).collect();
        let known: HashSet<&str> = journals.iter().map(|journal| journal.name.as_str()).collect();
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

    fn read_journals(&mut self) -> Result<Vec<JournalIndex>> {
        let mut journals = self.dir.index_all(&mut self.report.warnings)?;
        self.report.has_unread = !self.report.warnings.is_empty();
        let mut fresh = HashMap::new();
        for dead in &journals {
            let crashed = recover(self.dir, dead)?;
            if !crashed.is_empty() {
                let name = recovery_name(&dead.name);
                fresh.extend(self.dir.index(&name, Some(dead))?.map(|journal| (name, journal)));
            }
            let names = crashed.into_iter().map(|entry| entry.finish.result.perf_case_name);
            self.report.crashed_tests.extend(names);
        }
        journals.retain(|journal| !fresh.contains_key(&journal.name));
        journals.extend(fresh.into_values());
        journals.sort_by(|left, right| left.name.cmp(&right.name));
        Ok(journals)
    }

    fn repair_view(
        plan: &Plan,
        retracted: &[Placed],
        names: &mut NamesInMemory,
    ) -> Result<Changes> {
        let Plan { view, ref path, ref header, ref extra_columns, guard, .. } = *plan;
        let (file, has_tests) = plan.render()?;
        if !has_tests && path.symlink_metadata().is_err() {
            return Ok(Changes::default());
        }
        let mut tally = Tally::default();
        if !retracted.is_empty() {
            let (file, _) = Plan::new(view, path.clone(), retracted.to_vec()).render()?;
            let mut records = Records::new(&file, view.format()).cannot("read", path)?;
            while let Some(record) = records.next().cannot("read", path)? {
                tally.add(record.identity);
            }
        }
        let expected =
            Expected { file, header: header.clone(), extra_columns, guard, retracted: tally };
        Reconciler { view, path, expected, names, changes: Changes::default() }.run()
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
