//! What the journals say, for checking it and the views against it. Changes nothing.

use super::RunDirectory;
use super::plan::{each_test, shown_in, sort_entries};
use crate::formats::rabbit::{Layout, TestView, View};
use crate::journal::{Entry, JournalIndex};
use crate::model::SessionProperties;
use crate::support::Result;

/// A directory's journals, as they were at one moment.
pub(crate) struct Journals(Vec<JournalIndex>);

impl Journals {
    /// Passes over those that cannot be read; loading and validating both name them.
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
        let (mut due, _) = sort_entries(&self.0, None);
        due.retain(|(_, place)| place.test.is_some());
        due.sort_by_key(|(_, place)| place.at);
        each_test(&shown_in(view, &due, &self.0), |(journal, _), test| {
            let layout = journal.header.layout();
            if view.shows(&test.finish.result, layout) {
                test.with_view(layout, &mut visit)
            } else {
                Ok(())
            }
        })
    }

    /// Visits every session, oldest first within a journal.
    pub(crate) fn each_session(
        &self,
        mut visit: impl FnMut(&Layout, &SessionProperties),
    ) -> Result<()> {
        for journal in &self.0 {
            for place in journal.entries.iter().filter(|place| place.test.is_none()) {
                if let Entry::Session(session) =
                    place.load(&journal.file, &*journal.file.open()?)?
                {
                    visit(journal.header.layout(), &session.properties);
                }
            }
        }
        Ok(())
    }

    /// The tests that dead writers left open, and that no repair has concluded.
    #[cfg(feature = "validate")]
    pub(crate) fn abandoned(&self) -> impl Iterator<Item = &str> {
        let recovered: std::collections::HashSet<_> =
            self.0.iter().filter_map(|journal| journal.header.recovers.as_ref()).collect();
        let dead =
            self.0.iter().filter(|journal| journal.liveness == crate::journal::Liveness::Dead);
        let open = dead
            .filter(move |dead| !recovered.contains(&dead.name))
            .flat_map(|dead| dead.open.values());
        open.map(|open| open.start.result.perf_case_name.as_str())
    }
}
