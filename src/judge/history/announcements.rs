//! Lets a finding fail one gate, however adding and judging take turns.
//!
//! A gate notes in the history's folder which regressions it has seen. git ignores those notes, so
//! in a fresh clone the runs that were added there take their place.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::branch_runs::History;
use super::change::{Change, Status};
use super::findings::{Findings, rank};
use crate::dataset::store::Store;
use crate::support::Result;

/// A regression that a gate has seen.
#[derive(Serialize, Deserialize)]
struct Seen {
    branch: Option<String>,
    test: String,
    rank: Option<u32>,
    metric: String,
    machine: Option<String>,
    environment: Option<String>,
    /// The times of the runs at which it may have begun.
    began: RangeInclusive<i64>,
}

impl Seen {
    fn of(change: &Change, branch: &Option<String>) -> Self {
        Self {
            branch: branch.clone(),
            test: change.name.clone(),
            rank: change.rank,
            metric: change.metric.clone(),
            machine: change.machine.clone(),
            environment: change.environment.clone(),
            began: change.start_times.clone(),
        }
    }

    /// Later runs may move the start of a change a little.
    fn is(&self, other: &Self) -> bool {
        (&self.branch, self.rank, &self.metric, &self.machine, &self.environment)
            == (&other.branch, other.rank, &other.metric, &other.machine, &other.environment)
            && self.began.start() <= other.began.end()
            && other.began.start() <= self.began.end()
    }
}

impl History {
    /// Makes those findings new that no gate on this store has seen, and notes that this one has.
    pub(crate) fn announce(&self, findings: &mut Findings, store: &Store) -> Result<()> {
        store.update_gate_notes(|notes, first_unjudged| {
            let mut known = HashMap::<String, Vec<Seen>>::new();
            for seen in notes
                .iter()
                .flat_map(|text| text.lines())
                .filter_map(|line| serde_json::from_str::<Seen>(line).ok())
            {
                known.entry(self.decisions.current_name(&seen.test)).or_default().push(seen);
            }
            let mut text = notes.unwrap_or_default().to_owned();
            let Findings { findings, changes, .. } = findings;
            for finding in findings.iter_mut().filter(|finding| finding.is_open_regression()) {
                let open = finding
                    .changes
                    .iter()
                    .map(|index| &changes[*index])
                    .filter(|change| change.standing() == Status::Open);
                let is_known = |own: &Seen| {
                    known.get(&own.test).is_some_and(|all| all.iter().any(|seen| seen.is(own)))
                };
                let (old, new): (Vec<Seen>, Vec<Seen>) =
                    open.map(|change| Seen::of(change, &self.branch)).partition(is_known);
                if notes.is_some() {
                    finding.new = old.is_empty();
                } else if let Some(time) = first_unjudged {
                    finding.new |= finding.confirmed >= time;
                }
                finding.old &= !finding.new;
                text.extend(new.iter().map(|seen| {
                    serde_json::to_string(seen).expect("it has only text for keys") + "\n"
                }));
            }
            rank(findings);
            text
        })
    }
}
