//! What the gates on one copy of a history have seen. It is no part of the history, and git ignores it.

use std::fs;

use super::Store;
use crate::dataset::decisions::SEEN;
use crate::support::{IoContext, Result, if_present};

/// The time of the earliest run that was added to a history which had runs already.
const FIRST_ADDED: &str = ".perfscribe-gate/first-added";

impl Store {
    fn gate_note(&self, name: &str) -> Result<Option<String>> {
        let path = self.root.join(name);
        if_present(fs::read_to_string(&path)).cannot("read", &path)
    }

    fn first_added(&self) -> Result<Option<i64>> {
        Ok(self.gate_note(FIRST_ADDED)?.and_then(|text| text.trim().parse().ok()))
    }

    /// The caller holds the store's lock.
    pub(super) fn note_added(&self, time: i64) -> Result<()> {
        if self.first_added()?.is_some_and(|first| first <= time) {
            return Ok(());
        }
        self.write(&self.root.join(FIRST_ADDED), time.to_string().as_bytes())
    }

    /// `update` takes what earlier gates have noted, and the time from which on runs were added
    /// here. It returns the notes for the next gate. No other gate comes between.
    pub(crate) fn update_gate_notes(
        &self,
        update: impl FnOnce(Option<&str>, Option<i64>) -> String,
    ) -> Result<()> {
        let _held = self.lock();
        let earlier = self.gate_note(SEEN)?;
        let text = update(earlier.as_deref(), self.first_added()?);
        if earlier.as_ref() == Some(&text) {
            return Ok(());
        }
        self.write(&self.root.join(SEEN), text.as_bytes())
    }
}
