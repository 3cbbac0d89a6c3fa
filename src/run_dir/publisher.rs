//! Appends one writer's entries to the views, and finishes the work of writers that died.

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::RunDirectory;
use super::ledger::{Append, Ledger};
use super::repair::Repair;
use super::views::{Refusals, Views};
use crate::formats::rabbit::View;
use crate::journal::{self, Entry, JournalIndex, JournalWriter, Liveness};
use crate::support::{IoContext, Result, open_regular};

const LOCK_TIMEOUT: Duration = Duration::from_secs(60);
/// After a failure the wait is short, so that not every test is delayed.
const LOCK_TIMEOUT_WHEN_BEHIND: Duration = Duration::from_secs(1);
const MOST_MARKERS_CHECKED: usize = 16;

pub(crate) struct Publisher {
    dir: RunDirectory,
    journal: Arc<JournalWriter>,
    /// `None` until it is first needed, and while it is locked.
    ledger: Option<Ledger>,
    marker: PathBuf,
    views: Views,
    /// How many of the journal's entries have been passed to [`publish`](Self::publish).
    count: usize,
    /// An attempt failed, so only a repair can tell what the views lack.
    behind: bool,
    refusals: Refusals,
    pub(crate) warnings: Vec<String>,
}

impl Publisher {
    pub(crate) fn new(dir: &RunDirectory, journal: &Arc<JournalWriter>) -> Self {
        Self {
            dir: dir.clone(),
            journal: Arc::clone(journal),
            ledger: None,
            marker: dir.markers().join(&journal.name),
            views: Views::new(dir),
            count: 0,
            behind: false,
            refusals: Refusals::new(),
            warnings: Vec::new(),
        }
    }

    /// Whether the views hold every entry so far.
    #[cfg(feature = "cli")]
    pub(crate) fn is_current(&self) -> bool {
        !self.behind && self.refusals.is_empty()
    }

    /// Adds the next entries to the views. A failure only warns, since the journal has them.
    pub(crate) fn publish(&mut self, entries: &[Entry]) {
        self.count += entries.len();
        self.attempt(|this, ledger| this.append(ledger, entries));
    }

    /// Records what dead writers left open, and adds what they had not published.
    pub(crate) fn recover_dead_writers(&mut self) {
        self.attempt(Self::recover_all);
    }

    /// Empties the views that this writer keeps.
    #[cfg(feature = "cli")]
    pub(crate) fn overwrite(&mut self) -> Result<()> {
        self.locked(Self::empty_views)
    }

    /// Removes this writer's marker, unless the views are behind and a later writer must repair.
    pub(crate) fn remove_marker(&mut self) {
        if !self.behind {
            let _ = fs::remove_file(&self.marker);
        }
    }

    /// Runs `work` under the lock, and turns a failure into a warning.
    fn attempt(&mut self, work: impl FnOnce(&mut Self, &mut Ledger) -> Result<()>) {
        let was_behind = self.behind;
        let outcome = self.locked(work);
        self.behind = outcome.is_err();
        if let Some(error) = outcome.err().filter(|_| !was_behind) {
            let dir = self.dir.path().display();
            self.warnings.push(format!(
                "{error}. The RABBIT files lag behind the journal, which has every result; \
                 the next run or `perfscribe export {dir}` completes them"
            ));
        }
    }

    fn locked(&mut self, work: impl FnOnce(&mut Self, &mut Ledger) -> Result<()>) -> Result<()> {
        let timeout = if self.behind { LOCK_TIMEOUT_WHEN_BEHIND } else { LOCK_TIMEOUT };
        // The marker is removed when this writer is presumed dead, or the directory is deleted.
        self.behind |= self.ledger.take_if(|_| !self.marker.exists()).is_some();
        let mut ledger = self.ledger.take().map_or_else(|| self.register(), Ok)?;
        let outcome = ledger.locked(timeout, |ledger| work(self, ledger));
        self.ledger = Some(ledger);
        outcome
    }

    /// Opens the ledger and creates this writer's marker.
    fn register(&mut self) -> Result<Ledger> {
        if self.journal.restore_if_deleted()? {
            let dir = self.dir.path().display();
            self.warnings
                .push(format!("{dir} was deleted during the run; its results are restored"));
        }
        let ledger = Ledger::open(&self.dir)?;
        File::create(&self.marker).cannot("write", &self.marker)?;
        Ok(ledger)
    }

    fn is_clean(&mut self, ledger: &mut Ledger) -> bool {
        !self.behind && ledger.clean_lengths() == Some(self.views.measure())
    }

    fn append(&mut self, ledger: &mut Ledger, entries: &[Entry]) -> Result<()> {
        if !self.is_clean(ledger) {
            return self.repair(ledger);
        }
        let (before, journal) = (self.views.lengths, self.journal.name.clone());
        let carried = Append { journal, entries: self.count - entries.len()..self.count };
        ledger.mark_appending(before, &carried)?;
        let mut refusals = Refusals::new();
        let appended = (self.views)
            .append(entries, self.journal.header.layout(), &mut ledger.names, &mut refusals)
            .and_then(|()| self.journal.append("published", &self.count));
        if appended.is_err() {
            self.views.roll_back(before);
            return appended;
        }
        // A repair can add the columns of `extra` values, if the file is all ours.
        if refusals.contains_key(&View::ResultsCsv) && !self.dir.cannot_widen().exists() {
            return self.repair(ledger);
        }
        self.note_refusals(refusals);
        ledger.mark_clean(self.views.lengths)
    }

    fn repair(&mut self, ledger: &mut Ledger) -> Result<()> {
        let (dir, journal) = (self.dir.clone(), Arc::clone(&self.journal));
        let mut repair = Repair::new(&dir, Some((&journal.name, self.count)));
        repair.run(ledger)?;
        let died = "was running when its recorder died, and is now recorded as failed";
        self.warnings
            .extend(repair.report.crashed_tests.iter().map(|name| format!("{name} {died}")));
        self.warnings.extend(repair.report.warnings);
        // A writer without results does not warn about files that refused the rows of earlier runs.
        if self.count > 0 {
            journal.append("published", &self.count)?;
            self.note_refusals(repair.refusals);
        }
        ledger.mark_clean(self.views.measure())
    }

    fn recover_all(&mut self, ledger: &mut Ledger) -> Result<()> {
        if self.is_clean(ledger) && !self.sees_dead_writer()? {
            Ok(())
        } else {
            self.repair(ledger)
        }
    }

    /// Looks at a few markers only. If all of those writers live, each will look again as it ends.
    fn sees_dead_writer(&self) -> Result<bool> {
        let folder = self.dir.markers();
        for marker in fs::read_dir(&folder).cannot("read", &folder)?.take(MOST_MARKERS_CHECKED) {
            let marker = marker.cannot("read", &folder)?;
            let name = marker.file_name().to_string_lossy().into_owned();
            let is_alive = |other: JournalIndex| other.liveness == Liveness::Alive;
            let lives = open_regular(&self.dir.journal(&name))
                .is_ok_and(|it| journal::is_locked(&it))
                || self.dir.index(&name, None).is_ok_and(|other| other.is_some_and(is_alive));
            // A writer that has just closed has removed its marker.
            if !lives && marker.path().exists() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    #[cfg(feature = "cli")]
    fn empty_views(&mut self, ledger: &mut Ledger) -> Result<()> {
        let mut views = View::ALL.to_vec();
        views.retain(|view| self.journal.header.layout().formats.contains(&view.format()));
        ledger.mark_changing()?;
        for path in views.iter().map(|view| self.dir.view(*view)) {
            crate::support::if_present(fs::remove_file(&path)).cannot("replace", &path)?;
        }
        let mut journal_lengths = std::collections::BTreeMap::new();
        for name in self.dir.journal_names()? {
            journal_lengths
                .insert(name.clone(), journal::written_length(&self.dir.journal(&name))?);
        }
        self.journal.append("overwrite", &journal::Overwrite { views, journal_lengths })?;
        self.refusals.clear();
        self.repair(ledger)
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
