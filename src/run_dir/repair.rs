//! Makes every view whole and complete from the journals. Doing it twice changes nothing.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use super::diff::{Multiset, Records};
use super::directory::file_names;
use super::intact::intact_views;
use super::ledger::Ledger;
use super::names::NamesInMemory;
use super::plan::{Due, EntryRef, Plan};
use super::reconcile::{Changes, Reconciler};
use super::recovery::{recover, recovery_name};
use super::views::{Refusals, Views, describe_refusal};
use super::{RunDirectory, copied, session_views};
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
            ledger.mark_clean(Views::new(self).measure())?;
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

    /// The caller must mark the ledger clean afterwards.
    pub(super) fn run(&mut self, ledger: &mut Ledger) -> Result<()> {
        let interrupted = Some(ledger.state()).filter(|state| !state.is_clean());
        ledger.mark_changing()?;
        // A writer that was killed before renaming a file has left it under its temporary name.
        let files = file_names(self.dir.path())?;
        for name in files.iter().filter(|name| name.starts_with(TEMPORARY_PREFIX)) {
            let _ = fs::remove_file(self.dir.path().join(name));
        }
        let journals = self.read_journals()?;
        // What an append carried is redone even if its writer cannot yet be seen to have died.
        let append = interrupted.as_ref().and_then(|state| state.append.as_ref());
        let carried = append.map(|append| (&*append.journal, append.entries.end));
        let due = Due::of(&journals, &Vec::from_iter(self.own.into_iter().chain(carried)));

        let (mut names, mut are_all_ours) = (NamesInMemory::default(), true);
        let plans = View::ALL.map(|view| Plan::new(view, self.dir, due.shown_in(view)));
        for (plan, intact) in plans.iter().zip(intact_views(&plans, &due.tests)) {
            if let Some(keys) = intact {
                names.extend(keys);
                continue;
            }
            let began = interrupted.as_ref().map(|state| state.lengths[plan.view as usize]);
            match self.repair_view(plan, began, &due.retracted, &mut names) {
                Ok(changes) => {
                    are_all_ours &= !changes.has_foreign;
                    self.note(plan, changes);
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
        let _ = set_flag(&self.dir.cannot_widen(), self.refusals.contains_key(&View::ResultsCsv));
        set_flag(&self.dir.all_ours(), are_all_ours)?;
        ledger.names.replace_with(names)?;
        for format in [Format::Csv, Format::Yaml] {
            let changed =
                session_views::repair(self.dir, format, &due.sessions, &mut self.report.warnings)?;
            let written = changed.map(|path| format!("{}: written", file_name(&path)));
            self.report.changes.extend(written);
        }

        // Damage is collected last, because samples are decoded only when a view needs them.
        for journal in &journals {
            let damage = journal.file.take_damage();
            self.report.has_unread |= !damage.is_empty();
            self.report.warnings.extend(journal.unknown_events().chain(damage));
        }

        let liveness: HashMap<_, _> =
            journals.iter().map(|own| (&own.name, own.liveness)).collect();
        for name in file_names(&self.dir.markers())? {
            // A journal that is not known yet may have been begun a moment ago.
            let is_gone = || !self.dir.journal(&name).exists();
            if liveness.get(&name).map_or_else(is_gone, |known| *known != Liveness::Alive) {
                let _ = fs::remove_file(self.dir.markers().join(name));
            }
        }
        Ok(())
    }

    fn read_journals(&mut self) -> Result<Vec<JournalIndex>> {
        let mut journals = self.dir.index_all(&mut self.report.warnings)?;
        self.report.has_unread = !self.report.warnings.is_empty();
        copied::close_finished(self.dir, &mut journals)?;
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
        &self,
        plan: &Plan,
        began: Option<u64>,
        retracted: &[EntryRef],
        names: &mut NamesInMemory,
    ) -> Result<Changes> {
        let (view, path) = (plan.view, &plan.path);
        let (file, has_tests) = plan.render()?;
        if !has_tests && path.symlink_metadata().is_err() {
            return Ok(Changes::default());
        }
        let mut hashes = Multiset::default();
        // The samples of a recovered result are those of the real one too.
        if !retracted.is_empty() && view != View::SamplesCsv {
            let (file, _) = Plan::new(view, self.dir, retracted.to_vec()).render()?;
            let mut records = Records::new(&file, view.format()).cannot("read", path)?;
            while let Some(record) = records.next().cannot("read", path)? {
                hashes.add(record.identity);
            }
        }
        Reconciler { plan, expected: file, began, names, changes: Changes::default() }.run(hashes)
    }

    fn note(&mut self, Plan { view, path, .. }: &Plan, changes: Changes) {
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
                let message =
                    format!("{} {what} of earlier runs restored from the journal", changes.added);
                let advice = "if the file was edited, look for doubles";
                self.report.warnings.push(format!("{}: {message}; {advice}", path.display()));
            }
        }
        if let Some(backup) = changes.backup {
            let (path, backup) = (path.display(), file_name(&backup));
            let message = "removed damaged text that is not in the journal; the file as it was is";
            self.report.warnings.push(format!("{path}: {message} {backup}"));
        }
        if changes.refusal.any() {
            self.refusals.insert(*view, describe_refusal(path, &changes.refusal.cause()));
        }
    }
}

/// Creates or removes an empty file. Only a failure to remove it is an error.
fn set_flag(path: &Path, is_set: bool) -> Result<()> {
    if is_set {
        let _ = crate::support::create_new(path);
    } else {
        if_present(fs::remove_file(path)).cannot("remove", path)?;
    }
    Ok(())
}

fn file_name(path: &Path) -> std::ffi::os_str::Display<'_> {
    path.file_name().unwrap_or_default().display()
}
