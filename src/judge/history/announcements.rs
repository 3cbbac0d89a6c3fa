//! Lets a finding fail one gate and keep its id, however adding and judging take turns.
//!
//! A gate notes in the history's folder which regressions it has seen. git ignores those notes, so
//! in a fresh clone the runs that were added there take their place.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::branch_runs::History;
use super::change::{Change, Direction};
use super::findings::Findings;
use super::ids;

/// A regression that a gate has seen.
#[derive(Serialize, Deserialize)]
struct Seen {
    finding: String,
    branch: Option<String>,
    test: String,
    rank: Option<u32>,
    metric: String,
    machine: Option<String>,
    environment: Option<String>,
    /// The times of the runs at which it may have begun.
    began: RangeInclusive<i64>,
    commits: (Option<String>, Option<String>),
}

struct Known<'a> {
    branch: &'a Option<String>,
    /// By a test's present name, each with the number of its line.
    seen: HashMap<String, Vec<(usize, Seen)>>,
    /// For each commit, the index of its first context.
    positions: HashMap<&'a str, usize>,
}

impl<'a> Known<'a> {
    fn of(history: &'a History, notes: &str) -> Self {
        let mut seen = HashMap::<_, Vec<_>>::new();
        for (number, line) in notes.lines().enumerate() {
            if let Ok(one) = serde_json::from_str::<Seen>(line) {
                seen.entry(history.decisions.current_name(&one.test))
                    .or_default()
                    .push((number, one));
            }
        }
        let contexts = history.contexts().iter().enumerate().rev();
        let positions =
            contexts.filter_map(|(index, context)| Some((context.commit.as_deref()?, index)));
        Self { branch: &history.branch, seen, positions: positions.collect() }
    }

    /// A range whose first bad run was excluded still begins after its last good one.
    fn range(
        &self,
        (good, bad): &(Option<String>, Option<String>),
    ) -> Option<RangeInclusive<usize>> {
        let first = self.positions.get(good.as_deref()?)? + 1;
        let last = self.positions.get(bad.as_deref()?).copied().unwrap_or(first);
        Some(first..=last).filter(|range| !range.is_empty())
    }

    /// Later runs may move the start of a change a little, or narrow its range of commits.
    fn find(&self, change: &Change) -> Option<&(usize, Seen)> {
        let own = (self.branch, change.rank, &change.metric, &change.machine, &change.environment);
        self.seen.get(&change.name)?.iter().find(|(_, seen)| {
            let ranges = self.range(&seen.commits).zip(self.range(&change.commits));
            own == (&seen.branch, seen.rank, &seen.metric, &seen.machine, &seen.environment)
                && (overlap(&seen.began, &change.start_times)
                    || ranges.is_some_and(|(old, new)| overlap(&old, &new)))
        })
    }
}

fn overlap<T: Ord>(left: &RangeInclusive<T>, right: &RangeInclusive<T>) -> bool {
    left.start() <= right.end() && right.start() <= left.end()
}

impl History {
    /// Gives findings the ids under which they were accepted, or else seen by a gate.
    pub(super) fn recall_ids(&self, findings: &mut Findings) {
        let known = Known::of(self, &self.decisions.gate_notes);
        let Findings { findings, changes, .. } = findings;
        ids::keep(findings, |finding| {
            let mut ids = Vec::new();
            for change in finding.changes.iter().map(|index| &changes[*index]) {
                ids.extend(change.accepted_as_finding.iter().map(|(id, _)| (0, id.clone())));
                let seen = known.find(change).filter(|_| change.direction == Direction::Worse);
                ids.extend(seen.map(|(line, seen)| (line + 1, seen.finding.clone())));
            }
            ids
        });
    }

    /// Makes those findings new that no gate on this store has seen, and notes that this one has.
    #[cfg(feature = "analysis")]
    pub(crate) fn announce(
        &self,
        findings: &mut Findings,
        store: &super::Store,
    ) -> crate::support::Result<()> {
        store.update_gate_notes(|notes, first_unjudged| {
            let mut text = notes.unwrap_or_default().to_owned();
            let known = Known::of(self, &text);
            let Findings { findings, changes, .. } = findings;
            for finding in findings.iter_mut().filter(|finding| finding.is_open_regression()) {
                let own = finding.changes.iter().map(|index| &changes[*index]);
                let open = own.filter(|change| change.standing() == super::Status::Open);
                let (old, new): (Vec<&Change>, Vec<&Change>) =
                    open.partition(|change| known.find(change).is_some());
                if notes.is_some() {
                    finding.new = old.is_empty();
                } else if let Some(time) = first_unjudged {
                    finding.new = finding.confirmed >= time;
                }
                finding.old &= !finding.new;
                text.extend(new.iter().map(|change| self.line_for(&finding.id, change)));
            }
            super::joining::rank(findings);
            text
        })
    }

    #[cfg(feature = "analysis")]
    fn line_for(&self, finding: &str, change: &Change) -> String {
        let seen = Seen {
            finding: finding.to_owned(),
            branch: self.branch.clone(),
            test: change.name.clone(),
            rank: change.rank,
            metric: change.metric.clone(),
            machine: change.machine.clone(),
            environment: change.environment.clone(),
            began: change.start_times.clone(),
            commits: change.commits.clone(),
        };
        serde_json::to_string(&seen).expect("it has only text for keys") + "\n"
    }
}
