//! Changes as people read them: in sections, and grouped by their range of commits.

use std::collections::{BTreeMap, BTreeSet};

use chrono::Datelike;
use indexmap::IndexMap;

use super::branch_runs::Extent;
use super::change::{Change, Direction, Kind, Status};
use super::findings::Findings;
use crate::model::Timestamp;
use crate::support::{counted, percent, quoted, range, short_commit, some_of};

pub(crate) struct Section<'a> {
    pub(crate) title: &'static str,
    /// The worst first or, if they are past, the latest.
    pub(crate) groups: Vec<Group<'a>>,
    /// Whether its changes ask nothing more of anybody.
    pub(crate) is_past: bool,
    pub(crate) is_suspect: bool,
}

/// The changes of one commit range.
pub(crate) struct Group<'a> {
    /// The one whose commits and date stand for all.
    pub(crate) first: &'a Change,
    /// Worst first.
    pub(crate) changes: Vec<&'a Change>,
}

fn test_count<'a>(changes: impl IntoIterator<Item = &'a Change>) -> String {
    let names = BTreeSet::from_iter(changes.into_iter().map(|change| &change.name));
    counted(names.len() as u64, "test")
}

impl Findings {
    /// Those that have a change.
    pub(crate) fn sections(&self) -> Vec<Section<'_>> {
        use Direction::{Better, Worse};
        let Self { changes, suspects, .. } = self;
        let kinds = [
            ("Open regressions", changes, (Worse, Status::Open), false),
            ("Suspects, too recent to confirm", suspects, (Worse, Status::Open), false),
            ("Fixed", changes, (Worse, Status::Fixed), true),
            ("Accepted", changes, (Worse, Status::Accepted), true),
            ("Improvements", changes, (Better, Status::Open), true),
        ];
        let sections = kinds.map(|(title, changes, kind, is_past)| {
            let own = changes.iter().filter(|change| (change.direction, change.status) == kind);
            let mut groups = grouped(own.collect());
            if is_past {
                groups.sort_by_key(|group| -group.first.since().unix_micros());
            }
            Section { title, groups, is_past, is_suspect: std::ptr::eq(changes, suspects) }
        });
        sections.into_iter().filter(|section| !section.groups.is_empty()).collect()
    }

    /// Such as "3 tests with an open regression, new in 1 test; 1 test with a suspect".
    pub(crate) fn conclusion(&self) -> String {
        let [open, suspects] = [&self.changes, &self.suspects]
            .map(|changes| Vec::from_iter(changes.iter().filter(|it| it.is_open_regression())));
        let new = Vec::from_iter(open.iter().copied().filter(|change| change.new));
        let mut text = match (open.is_empty(), new.is_empty()) {
            (true, _) if !self.obstacles.is_empty() => {
                let codes = self.obstacles.iter().map(|note| note.code.replace('_', " "));
                codes.collect::<Vec<_>>().join(", ")
            }
            (true, _) if !self.has_long_series => "Not judged".to_owned(),
            (true, _) => "No open regression".to_owned(),
            (_, true) => format!("{} with an open regression, none new", test_count(open)),
            _ => {
                format!("{} with an open regression, new in {}", test_count(open), test_count(new))
            }
        };
        text.extend(
            (!suspects.is_empty()).then(|| format!("; {} with a suspect", test_count(suspects))),
        );
        text
    }
}

/// A change whose start the noise leaves open joins the largest group that it may belong to.
fn grouped(changes: Vec<&Change>) -> Vec<Group<'_>> {
    let (mut starts, mut groups) = (BTreeMap::<u32, (usize, &Change)>::new(), IndexMap::new());
    for change in changes.iter().filter(|change| change.kind == Kind::Step) {
        starts.entry(change.begins.0).or_insert((0, change)).0 += 1;
    }
    for change in changes {
        let (own, possible) = &change.begins;
        let steps = starts.range(possible.clone()).filter(|_| change.kind == Kind::Step);
        let largest = steps
            .filter(|(_, (_, other))| other.machine == change.machine)
            .max_by_key(|(run, (count, _))| (*count, *run == own));
        let first = largest.map_or(change, |(_, (_, first))| first);
        let run = (first.commits.0 == first.commits.1).then_some(&first.run_id);
        let group = groups
            .entry((&first.commits, run, first.kind))
            .or_insert(Group { first, changes: Vec::new() });
        group.changes.push(change);
    }
    groups.into_values().collect()
}

impl Change {
    /// Such as "a6e6f2a..148a740", or else the commit or the run at which it began.
    pub(crate) fn origin(&self) -> String {
        match &self.commits {
            (Some(before), Some(after)) if before != after => {
                format!("{}..{}", short_commit(before, 7), short_commit(after, 7))
            }
            (_, Some(after)) => format!("at {}", short_commit(after, 7)),
            _ => format!("run {}", self.run_id),
        }
    }

    /// What it is now, in one word.
    pub(crate) fn word(&self, is_suspect: bool) -> &'static str {
        match (self.direction, self.status) {
            (Direction::Better, _) => "better",
            (_, Status::Accepted) => "accepted",
            (_, Status::Fixed) => "fixed",
            _ if is_suspect => "suspect",
            _ => "open",
        }
    }
}

impl<'a> Group<'a> {
    /// Such as "12 tests, -11% to -14%, since 12 Nov, a6e6f2a..148a740, both machines".
    pub(crate) fn headline(&self, history: &Extent) -> String {
        let Self { first, changes } = self;
        let (least, most) = range(changes.iter().map(|change| change.change));
        let mut sizes =
            Vec::from(if most < 0.0 { [most, least] } else { [least, most] }.map(percent));
        sizes.dedup();
        let (began, latest) = (first.since().naive(), Timestamp::from_unix_micros(history.latest));
        let day = began.format(if began.year() == latest.naive().year() {
            "%-d %b"
        } else {
            "%-d %b %Y"
        });
        let setups = Vec::from_iter(BTreeSet::from_iter(changes.iter().map(|it| it.setup())));
        let machines = match (setups.len(), history.setups) {
            (_, 1) => None,
            (2, 2) => Some("both machines".to_owned()),
            (own, all) if own == all => Some(format!("all {all} machines")),
            _ => Some(format!("on {}", some_of(&setups, 2))),
        };
        let since =
            format!("{}since {day}", if first.kind == Kind::Drift { "drifting " } else { "" });
        let is_new = changes.iter().any(|change| change.new && change.is_open_regression());
        let parts =
            [test_count(changes.iter().copied()), sizes.join(" to "), since, first.origin()];
        let parts = parts.into_iter().chain(machines).chain(is_new.then(|| "new".to_owned()));
        Vec::from_iter(parts).join(", ")
    }

    /// The notes that all its changes have, if it has several.
    pub(crate) fn shared_notes(&self) -> Vec<&'a String> {
        let is_shared = |note: &&String| {
            self.changes.len() > 1 && self.changes.iter().all(|change| change.notes.contains(note))
        };
        self.changes[0].notes.iter().filter(is_shared).collect()
    }

    /// The command that would find the commit of an open regression, if its range is known.
    pub(crate) fn bisect_command(&self) -> Option<String> {
        let (worst, (Some(good), Some(bad))) = (self.changes[0], &self.first.commits) else {
            return None;
        };
        let [good, bad] = [good, bad].map(|commit| quoted(&short_commit(commit, 12)));
        let only = quoted(&worst.metric);
        (worst.is_open_regression() && good != bad).then(|| {
            format!(
                "perfscribe bisect --good {good} --bad {bad} --only {only} --build BUILD -- COMMAND"
            )
        })
    }
}
