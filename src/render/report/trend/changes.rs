//! The changes of each series, with what the page calls them.

use std::collections::HashMap;

use crate::judge::history::{Change, Direction, Finding, Findings, Kind, Status};
use crate::judge::remark::Remark;
use crate::render::report::table::Cell;
use crate::support::Coded;

/// The word for the values' return from a regression, which is no gain.
pub(super) const RETURNED: &str = "returned";
/// The word for an improvement that is gone again.
const UNDONE: &str = "undone";

/// A change, and what it is now.
#[derive(Clone, Copy)]
pub(super) struct Marked<'a> {
    pub(super) change: &'a Change,
    /// Its badge.
    pub(super) word: &'static str,
    /// Whether it is an open regression of a new finding.
    pub(super) is_new: bool,
}

/// By the number of their series, and oldest first.
pub(super) struct Changes<'a>(HashMap<usize, Vec<Marked<'a>>>);

impl<'a> Changes<'a> {
    pub(super) fn of(findings: &'a Findings) -> Self {
        let kinds = [
            (&findings.findings, &findings.changes, false),
            (&findings.suspected, &findings.suspects, true),
        ];
        let mut by_series = HashMap::<usize, Vec<Marked>>::new();
        for (findings, changes, is_suspect) in kinds {
            for finding in findings {
                for change in finding.changes.iter().map(|index| &changes[*index]) {
                    let marked = Marked::new(change, finding, is_suspect);
                    by_series.entry(change.series).or_default().push(marked);
                }
            }
        }
        for own in by_series.values_mut() {
            own.sort_by_key(|marked| marked.change.between.start);
        }
        Self(by_series)
    }

    pub(super) fn of_series(&self, series: usize) -> &[Marked<'a>] {
        self.0.get(&series).map_or(&[], Vec::as_slice)
    }
}

impl<'a> Marked<'a> {
    pub(super) fn new(change: &'a Change, finding: &Finding, is_suspect: bool) -> Self {
        let has_note = |remark: Remark| change.coded_notes.contains(&remark.coded());
        let word = match (change.direction, change.status) {
            (Direction::Better, Status::Fixed) if has_note(Remark::FixedRegression) => RETURNED,
            (Direction::Better, Status::Fixed) => UNDONE,
            (Direction::Better, _) => "improved",
            (_, Status::Open) if has_note(Remark::TestStopped) => "stopped",
            _ => change.word(is_suspect),
        };
        Self { change, word, is_new: finding.new && word == "open" }
    }

    pub(super) fn badges(&self) -> Cell {
        let mut words = vec![self.word];
        if self.change.kind == Kind::Failure && self.word != "stopped" {
            words.push("failing");
        }
        if self.is_new {
            words.push("new");
        }
        Cell::badges(words)
    }

    /// Whether it may stand for its series. An improvement may only while it is a gain.
    pub(super) fn is_telling(&self) -> bool {
        ![RETURNED, UNDONE].contains(&self.word)
    }

    /// Its present size.
    pub(super) fn size(&self) -> Cell {
        if self.change.kind == Kind::Failure {
            return Cell::Empty;
        }
        let (_, size) = self.change.present();
        Cell::Change(size, self.change.direction == Direction::Worse)
    }
}
