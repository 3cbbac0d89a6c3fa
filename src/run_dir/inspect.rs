//! Reads the journals, so that they and the views can be checked. It changes nothing.

use super::RunDirectory;
use super::plan::{Due, load_tests};
use crate::formats::rabbit::{Layout, TestView, View};
use crate::journal::{Entry, JournalIndex};
use crate::model::SessionProperties;
use crate::support::Result;

/// A directory's journals, as they were at one moment.
pub(crate) struct Journals(Vec<JournalIndex>);

impl Journals {
    /// Skips journals that cannot be read. Loading and validating both report those themselves.
    pub(crate) fn of(dir: &RunDirectory) -> Result<Self> {
        Ok(Self(dir.index_all(&mut Vec::new())?))
    }

    /// Counts what live writers have journaled, and may publish at any moment, as published.
    pub(crate) fn with_unpublished(mut self) -> Self {
        self.0.iter_mut().for_each(|journal| journal.published = journal.entries.len());
        self
    }

    /// Visits the tests that a view should hold.
    pub(crate) fn each_in(
        &self,
        view: View,
        mut visit: impl FnMut(&TestView) -> Result<()>,
    ) -> Result<()> {
        for loaded in load_tests(&Due::of(&self.0, None).shown_in(view)) {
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
