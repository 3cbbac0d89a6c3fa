//! One writer's dealings with the views: appending its entries, and clearing up after others.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::PathBuf;
use std::time::Duration;

use super::RunDirectory;
use super::directory::file_names;
use super::ledger::Ledger;
use super::recovery::recover;
use super::repair::Repair;
use super::views::{Refusals, Views};
use crate::formats::rabbit::View;
use crate::journal::{Entry, JournalIndex, JournalWriter, Liveness, Overwrite, written_length};
use crate::support::{IoContext, Result, if_present};

const PATIENCE: Duration = Duration::from_secs(60);
/// Once the views have fallen behind, tests are not held up again for long.
const PATIENCE_WHEN_BEHIND: Duration = Duration::from_secs(1);

pub(crate) struct Publisher {
    ledger: Option<Ledger>,
    state: State,
}

/// What a publisher works with while it holds the lock.
struct State {
    dir: RunDirectory,
    marker: PathBuf,
    views: Views,
    /// How many of the journal's entries have been handed over.
    count: usize,
    /// An attempt failed, so only a repair can tell what the views lack.
    behind: bool,
    refusals: Refusals,
    warnings: Vec<String>,
}

impl Publisher {
    pub(crate) fn new(dir: &RunDirectory, journal: &JournalWriter) -> Self {
        let state = State {
            dir: dir.clone(),
            marker: dir.markers().join(&journal.name),
            views: Views::new(dir),
            count: 0,
            behind: false,
            refusals: Refusals::new(),
            warnings: Vec::new(),
        };
        Self { ledger: None, state }
    }

    /// Whether the views hold every entry so far.
    pub(crate) fn is_current(&self) -> bool {
        !self.state.behind && self.state.refusals.is_empty()
    }

    pub(crate) fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.state.warnings)
    }

    /// Adds the journal's next entries to the views. A failure is a warning: they are safe already.
    pub(crate) fn publish(&mut self, journal: &JournalWriter, entries: &[Entry]) {
        self.state.count += entries.len();
        self.attempt(journal, |state, ledger| state.publish(ledger, journal, entries));
    }

    /// Records what dead writers left open, and adds what they had not published.
    pub(crate) fn clear_up(&mut self, journal: &JournalWriter) {
        self.attempt(journal, |state, ledger| state.clear_up(ledger, journal));
    }

    /// Empties the views that this writer keeps.
    pub(crate) fn overwrite(&mut self, journal: &JournalWriter) -> Result<()> {
        self.locked(journal, |state, ledger| state.overwrite(ledger, journal))
    }

    /// Tells later writers that this journal needs nothing more, if that is so.
    pub(crate) fn retire(&mut self) {
        if !self.state.behind {
            let _ = fs::remove_file(&self.state.marker);
        }
    }

    fn attempt(
        &mut self,
        journal: &JournalWriter,
        work: impl FnOnce(&mut State, &mut Ledger) -> Result<()>,
    ) {
        let was_behind = self.state.behind;
        let outcome = self.locked(journal, work);
        self.state.behind = outcome.is_err();
        if let Some(error) = outcome.err().filter(|_| !was_behind) {
            let dir = self.state.dir.path().display();
            self.state.warnings.push(format!(
                "{error}. The RABBIT files lag behind the journal, which has every result; \
                 the next run or `perfscribe export {dir}` completes them"
            ));
        }
    }

    fn locked(
        &mut self,
        journal: &JournalWriter,
        work: impl FnOnce(&mut State, &mut Ledger) -> Result<()>,
    ) -> Result<()> {
        let state = &mut self.state;
        let patience = if state.behind { PATIENCE_WHEN_BEHIND } else { PATIENCE };
        let mut ledger = match self.ledger.take() {
            Some(ledger) if state.marker.exists() => ledger,
            earlier => {
                // A marker goes when its writer is taken for dead, or the directory is cleared.
                state.behind |= earlier.is_some();
                if journal.restore_if_deleted()? {
                    let dir = state.dir.path().display();
                    state.warnings.push(format!(
                        "{dir} was deleted during the run; its results are restored"
                    ));
                }
                let ledger = Ledger::open(&state.dir)?;
                File::create(&state.marker).cannot("write", &state.marker)?;
                ledger
            }
        };
        let outcome = ledger.locked(patience, |ledger| work(state, ledger));
        self.ledger = Some(ledger);
        outcome
    }
}

impl State {
    fn is_settled(&mut self, ledger: &mut Ledger) -> bool {
        !self.behind && ledger.settled_lengths() == Some(self.views.measure())
    }

    fn publish(
        &mut self,
        ledger: &mut Ledger,
        journal: &JournalWriter,
        entries: &[Entry],
    ) -> Result<()> {
        if !self.is_settled(ledger) {
            return self.repair(ledger, journal);
        }
        ledger.unsettle()?;
        let before = self.views.lengths();
        let mut refusals = Refusals::new();
        let appended = (self.views)
            .append(entries, journal.header.layout(), &mut ledger.names, &mut refusals)
            .and_then(|()| journal.append("published", &self.count));
        if appended.is_err() {
            self.views.roll_back(before);
            return appended;
        }
        // A repair can add the columns of `extra` values, if the file is all ours.
        if refusals.contains_key(&View::ResultsCsv) && !self.dir.cannot_widen().exists() {
            return self.repair(ledger, journal);
        }
        self.note_refusals(refusals);
        ledger.settle(self.views.lengths())
    }

    fn repair(&mut self, ledger: &mut Ledger, journal: &JournalWriter) -> Result<()> {
        let dir = self.dir.clone();
        let mut repair = Repair::new(&dir, Some((&journal.name, self.count)));
        repair.run(ledger)?;
        self.note_crashes(repair.report.crashed_tests);
        self.warnings.extend(repair.report.warnings);
        // Rows of earlier runs that a file refuses are no news to a writer that has none yet.
        if self.count > 0 {
            journal.append("published", &self.count)?;
            self.note_refusals(repair.refusals);
        }
        ledger.settle(self.views.measure())
    }

    fn clear_up(&mut self, ledger: &mut Ledger, journal: &JournalWriter) -> Result<()> {
        if !self.is_settled(ledger) {
            return self.repair(ledger, journal);
        }
        for name in file_names(&self.dir.markers())? {
            if File::open(self.dir.journal(&name))
                .is_ok_and(|file| crate::journal::is_locked(&file))
            {
                continue;
            }
            let dead = match self.dir.index(&name, None) {
                Ok(Some(other)) if other.liveness == Liveness::Alive => continue,
                Ok(Some(other)) if other.liveness == Liveness::Dead => other,
                // After a power cut, or from afar, what a journal says of the views proves nothing.
                _ => return self.repair(ledger, journal),
            };
            if !self.take_over(ledger, &dead)? {
                return self.repair(ledger, journal);
            }
        }
        Ok(())
    }

    /// Finishes a dead writer's work without reading the other journals. False if a view refused.
    fn take_over(&mut self, ledger: &mut Ledger, dead: &JournalIndex) -> Result<bool> {
        ledger.unsettle()?;
        let crashed = recover(&self.dir, dead)?;
        self.note_crashes(
            crashed.iter().map(|test| test.finish.result.perf_case_name.clone()).collect(),
        );
        let file = dead.file.open()?;
        let unpublished =
            dead.entries.iter().skip(dead.published).map(|place| place.load(&dead.file, &file));
        let mut refusals = Refusals::new();
        for entry in unpublished.chain(crashed.into_iter().map(|test| Ok(Entry::Test(test)))) {
            self.views.append(&[entry?], dead.header.layout(), &mut ledger.names, &mut refusals)?;
        }
        self.warnings.extend(dead.unknown_events().chain(dead.file.take_damage()));
        let marker = self.dir.markers().join(&dead.name);
        if_present(fs::remove_file(&marker)).cannot("remove", &marker)?;
        ledger.settle(self.views.measure())?;
        Ok(refusals.is_empty())
    }

    fn overwrite(&mut self, ledger: &mut Ledger, journal: &JournalWriter) -> Result<()> {
        let formats = &journal.header.layout().formats;
        let views: Vec<View> =
            View::ALL.into_iter().filter(|view| formats.contains(&view.format())).collect();
        ledger.unsettle()?;
        for view in &views {
            let path = self.dir.path().join(view.file_name());
            if_present(fs::remove_file(&path)).cannot("replace", &path)?;
        }
        let mut journal_lengths = BTreeMap::new();
        for name in self.dir.journal_names()? {
            let length = written_length(&self.dir.journal(&name))?;
            journal_lengths.insert(name, length);
        }
        journal.append("overwrite", &Overwrite { views, journal_lengths })?;
        self.refusals.clear();
        self.repair(ledger, journal)
    }

    fn note_crashes(&mut self, names: Vec<String>) {
        let warning = |name| {
            format!("{name} was running when its recorder died, and is now recorded as failed")
        };
        self.warnings.extend(names.into_iter().map(warning));
    }

    /// Warns once for each view.
    fn note_refusals(&mut self, refusals: Refusals) {
        for (view, warning) in refusals {
            if self.refusals.insert(view, warning.clone()).is_none() {
                self.warnings.push(warning);
            }
        }
    }
}
