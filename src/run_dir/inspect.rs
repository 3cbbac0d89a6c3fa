//! Reads the journals, so that they and the views can be checked. It changes nothing.

use super::plan::{Due, load_tests};
use super::{RunDirectory, Snapshot, copied};
use crate::formats::rabbit::{Layout, TestView, View};
use crate::journal::{Entry, JournalIndex};
use crate::model::SessionProperties;
use crate::support::Result;

const MOST_ATTEMPTS: usize = 5;

/// A directory's journals. Those that cannot be read are skipped: loading and validating report them.
pub(crate) struct Journals(Vec<JournalIndex>);

impl Journals {
    /// The files as they were just before, so that the journals have every row of perfscribe's in them.
    pub(crate) fn ahead_of_files(dir: &RunDirectory) -> Result<(Self, Snapshot)> {
        let (mut journals, [before, _]) = Self::between_snapshots(dir)?;
        journals.iter_mut().for_each(|journal| journal.published = journal.entries.len());
        Ok((Self(journals), before))
    }

    /// The files as they were just after, so that they have all that the journals have published.
    pub(crate) fn behind_files(dir: &RunDirectory) -> Result<(Self, Snapshot)> {
        let (mut journals, [_, after]) = Self::between_snapshots(dir)?;
        if let Some(append) = &after.append
            && let Some(journal) = journals.iter_mut().find(|own| own.name == append.journal)
        {
            journal.published = journal.published.min(append.entries.start);
        }
        Ok((Self(journals), after))
    }

    /// Reads them again if an overwrite or a repair has removed rows meanwhile.
    fn between_snapshots(dir: &RunDirectory) -> Result<(Vec<JournalIndex>, [Snapshot; 2])> {
        let mut attempts = 1..MOST_ATTEMPTS;
        loop {
            let before = Snapshot::of(dir);
            let mut journals = dir.index_all(&mut Vec::new())?;
            let after = Snapshot::of(dir);
            if after.continues(&before) || attempts.next().is_none() {
                copied::close_finished(dir, &mut journals)?;
                return Ok((journals, [before, after]));
            }
        }
    }

    /// Visits the tests that a view should hold.
    pub(crate) fn each_in(
        &self,
        view: View,
        mut visit: impl FnMut(&TestView) -> Result<()>,
    ) -> Result<()> {
        for loaded in load_tests(&Due::of(&self.0, &[]).shown_in(view)) {
            let ((journal, _), test) = loaded?;
            if view.shows(&test.finish.result, journal.header.layout()) {
                test.with_view(journal.header.layout(), &mut visit)?;
            }
        }
        Ok(())
    }

    /// Visits every session, oldest first within a journal.
    pub(crate) fn each_session(
        &self,
        mut visit: impl FnMut(&Layout, &SessionProperties),
    ) -> Result<()> {
        for journal in &self.0 {
            for place in journal.entries.iter().filter(|place| place.test.is_none()) {
                if let Entry::Session(session) = place.reload(&journal.file)? {
                    visit(journal.header.layout(), &session.properties);
                }
            }
        }
        Ok(())
    }

    /// The tests that dead writers left open, and that no repair has concluded.
    pub(crate) fn abandoned(&self) -> impl Iterator<Item = &str> {
        let is_recovered =
            |name| self.0.iter().any(|other| other.header.recovers.as_ref() == Some(name));
        let dead = self.0.iter().filter(|own| own.liveness == crate::journal::Liveness::Dead);
        let dead = dead.filter(move |dead| !dead.open.is_empty() && !is_recovered(&dead.name));
        dead.flat_map(|dead| dead.open.values())
            .map(|open| open.start.result.perf_case_name.as_str())
    }
}
