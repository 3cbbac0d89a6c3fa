//! What `history changes` prints: the findings, most pressing first.

mod markdown;
mod terminal;

use std::collections::HashMap;

use crate::judge::history::{Change, Extent, Findings, Group, Section};
use crate::support::counted;

/// How much a page lists of each kind.
#[derive(Clone, Copy)]
struct Room {
    open_findings: usize,
    suspects: usize,
    /// In each section of findings that ask nothing of anybody.
    past_findings: usize,
    rows: usize,
    /// For each finding, as are the rows.
    commits: usize,
    notes_of_finding: usize,
    notes: usize,
}

impl Room {
    const ALL: Self = Self::each(usize::MAX);

    const fn each(most: usize) -> Self {
        Self {
            open_findings: most,
            suspects: most,
            past_findings: most,
            rows: most,
            commits: most,
            notes_of_finding: most,
            notes: most,
        }
    }
}

pub(crate) struct Page<'a> {
    pub(crate) findings: &'a Findings,
    pub(crate) extent: Extent,
    pub(crate) lists_all: bool,
    pub(crate) conclusion: String,
    /// By a finding's id, the commits of its range with their subjects, the latest first.
    pub(crate) commits: HashMap<&'a str, Vec<String>>,
}

/// A section with the findings that there is room for.
struct Listed<'a> {
    section: Section<'a>,
    /// Says how many are left out, if any is.
    rest: Option<String>,
}

impl<'a> Page<'a> {
    fn sections(&self, room: &Room) -> Vec<Listed<'a>> {
        self.findings.sections().into_iter().map(|section| self.listed(section, room)).collect()
    }

    fn listed(&self, mut section: Section<'a>, room: &Room) -> Listed<'a> {
        let count = section.groups.len();
        if !self.lists_all {
            section.groups.retain(|group| section.is_past || !group.finding.old);
        }
        let old = count - section.groups.len();
        section.groups.truncate(if section.is_past {
            room.past_findings
        } else if section.is_suspect {
            room.suspects
        } else {
            room.open_findings
        });
        let more = count - old - section.groups.len();
        let mut parts = Vec::new();
        if more > 0 && section.groups.is_empty() {
            parts.push(counted(more as u64, "finding"));
        } else if more > 0 {
            parts.push(format!("{more} more"));
        }
        if old > 0 {
            parts.push(format!("{} open for over 90 days", counted(old as u64, "finding")));
        }
        let rest = if parts.is_empty() { None } else { Some(parts.join(", and ")) };
        Listed { section, rest }
    }

    fn notes(&self) -> &'a [String] {
        if self.lists_all { &self.findings.notes } else { &self.findings.short_notes }
    }

    fn commits_of(&self, group: &Group) -> &[String] {
        self.commits.get(group.finding.id.as_str()).map_or(&[], Vec::as_slice)
    }

    /// Empty where the history has only one setup.
    fn setup_of(&self, change: &Change) -> String {
        if self.extent.setups > 1 { change.setup() } else { String::new() }
    }
}

/// The first items, and how many are left out. One more is listed rather than counted.
fn first_of<T>(items: &[T], most: usize) -> (&[T], usize) {
    if items.len() <= most.saturating_add(1) {
        (items, 0)
    } else {
        (&items[..most], items.len() - most)
    }
}
