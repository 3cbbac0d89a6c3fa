//! All the changes that one range of commits explains.

use std::collections::BTreeSet;

use serde::Serialize;

use super::candidates::{Candidate, Setting};
use super::change::{Direction, Kind, Status, spelled};
use crate::judge::explain::PartChange;
use crate::judge::remark::Remark;
use crate::judge::stats::together::{Group, Step};
use crate::model::Timestamp;
use crate::support::{Coded, CodedNote, DAY};

/// A finding is old if it was confirmed so long ago, and so many batches.
const OLD: (i64, u32) = (90 * DAY, 30);
/// The codes of the notes that name something besides the code.
pub(super) const OF_SOFTWARE: [&str; 3] =
    ["software_changed", "driver_changed", "host_setting_changed"];
const OF_HARDWARE: [&str; 3] = ["hardware_changed", "clock_changed", "busy_machine"];

/// Where to look for the reason of a finding.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Source {
    /// The commits differ, and nothing else that was recorded does.
    Code,
    /// A package, a driver or a setting changed at the same run.
    Software,
    /// One machine moved and its peers did not, or the machine itself changed.
    Machine,
    /// The commit is the same or not known, and nothing else that was recorded differs.
    Unknown,
}

/// All the changes that one range of commits explains, on every machine.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// It stays the same as later runs and series join it.
    pub id: String,
    /// Such as "test_decode and 2 others are up to 2.9 times slower".
    pub title: String,
    /// Whether it is to the worse.
    pub direction: Direction,
    /// It is open while one of its changes is, in a test that still runs.
    pub status: Status,
    /// The last commit before it and the first after it, as narrowly as all its series tell.
    pub commits: (Option<String>, Option<String>),
    /// The range that the noise leaves open, which a bisection should cover.
    pub possible_commits: (Option<String>, Option<String>),
    /// When its first commit was made, or else when its first run began.
    #[serde(serialize_with = "spelled")]
    pub time: Timestamp,
    /// Whether it is news, which it is only once.
    pub new: bool,
    /// Whether it has been open for so long that it is only counted.
    pub old: bool,
    /// Where to look for its reason.
    pub cause: Source,
    /// The indices of its changes. Open ones come first, and of those the largest.
    pub changes: Vec<usize>,
    /// The command that would find its commit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bisect: Option<String>,
    /// For a regression, the parts that added most to the worst of its changes that has any.
    pub parts: Vec<PartChange>,
    /// What else changed, and which machines moved.
    pub notes: Vec<String>,
    /// The same with their codes.
    pub coded_notes: Vec<CodedNote>,
    /// The time of the run that confirmed the first of its open changes.
    #[serde(skip)]
    pub(super) confirmed: i64,
    /// How much it asks for attention.
    #[serde(skip)]
    pub(super) weight: f64,
}

impl Finding {
    /// Whether it is to the worse, and neither fixed, accepted nor stopped.
    pub fn is_open_regression(&self) -> bool {
        self.direction == Direction::Worse && self.status == Status::Open
    }

    fn note(&mut self, note: CodedNote) {
        if !self.coded_notes.contains(&note) {
            self.notes.push(note.text.clone());
            self.coded_notes.push(note);
        }
    }
}

impl Setting<'_> {
    /// The group's indices are those of `candidates` and `steps`.
    pub(super) fn finding(
        &self,
        group: &Group,
        candidates: &[Candidate],
        steps: &[Step],
    ) -> Finding {
        let change = |index: &usize| &candidates[*index].change;
        let mut members = group.steps.clone();
        members.sort_by(|left, right| {
            change(left)
                .standing()
                .cmp(&change(right).standing())
                .then(change(right).size().total_cmp(&change(left).size()))
        });
        let status = change(&members[0]).standing();
        let current: Vec<&Candidate> = members
            .iter()
            .map(|index| &candidates[*index])
            .filter(|own| own.change.standing() == status)
            .collect();
        let confirmed = members[..current.len()]
            .iter()
            .filter_map(|index| steps[*index].confirmed)
            .min()
            .unwrap_or(i64::MAX);
        let anchor = group
            .steps
            .iter()
            .min_by_key(|index| (steps[**index].confirmed, **index))
            .unwrap_or(&members[0]);

        let commits = |gaps| {
            self.occasions
                .around(gaps)
                .map(|context| context.measured_commit().map(str::to_owned))
                .into()
        };
        let [_, first] = self.occasions.around(&group.gaps);
        let age = self.history.latest_time.saturating_sub(confirmed).max(0);
        let mut finding = Finding {
            id: change(anchor).id.clone(),
            title: super::wording::title(
                &current.iter().map(|own| &own.change).collect::<Vec<_>>(),
            ),
            direction: current[0].change.direction,
            status,
            commits: commits(&group.gaps),
            possible_commits: commits(&group.possible_gaps),
            time: Timestamp::from_unix_micros(first.believable_commit_time().unwrap_or(first.time)),
            new: confirmed >= self.history.latest_batch_began && confirmed != i64::MAX,
            old: status == Status::Open
                && age > OLD.0
                && self.history.batches_since(confirmed) > OLD.1,
            cause: Source::Unknown,
            changes: members,
            bisect: None,
            parts: Vec::new(),
            notes: Vec::new(),
            coded_notes: Vec::new(),
            confirmed,
            weight: 0.0,
        };
        explain(&mut finding, &current);
        if finding.direction == Direction::Worse {
            finding.parts = self.parts_of(&current);
        }
        finding.weight = weight(&finding, &current, age);
        if finding.is_open_regression() {
            finding.bisect =
                super::wording::bisect_command(&finding.possible_commits, &current[0].change);
        }
        finding
    }
}

/// Says whether it is the code, the software or one machine.
fn explain(finding: &mut Finding, members: &[&Candidate]) {
    let setups: BTreeSet<String> = members.iter().map(|own| own.change.setup()).collect();
    // What changed on one setup alone does not explain the others.
    let mut holds_everywhere = |codes: &[&str]| {
        let notes = |own: &&'_ Candidate| {
            own.change
                .coded_notes
                .iter()
                .filter(|note| codes.contains(&note.code))
                .cloned()
                .collect::<Vec<_>>()
        };
        let explained: BTreeSet<String> = members
            .iter()
            .filter(|own| !notes(own).is_empty())
            .map(|own| own.change.setup())
            .collect();
        if explained == setups {
            members.iter().flat_map(notes).take(32).for_each(|note| finding.note(note));
        }
        explained == setups
    };
    let (is_software, is_hardware) =
        (holds_everywhere(&OF_SOFTWARE), holds_everywhere(&OF_HARDWARE));

    let moved: BTreeSet<&String> =
        members.iter().flat_map(|own| &own.peers.moved).chain(&setups).collect();
    let stayed: BTreeSet<&String> = members
        .iter()
        .flat_map(|own| &own.peers.stayed)
        .filter(|setup| !moved.contains(setup))
        .collect();
    if !stayed.is_empty() {
        let [moved, others] =
            [&moved, &stayed].map(|setups| setups.iter().map(ToString::to_string).collect());
        finding.note(Remark::OnlySomeMoved { moved, others }.coded());
    }
    let machines: BTreeSet<_> = members.iter().map(|own| &own.change.machine).collect();
    let is_alone = machines.len() == 1
        && !stayed.is_empty()
        && 2 * members.iter().filter(|own| own.peers.alone_since.is_some()).count() > members.len();

    let (good, bad) = &finding.possible_commits;
    let is_same_commit = good.is_some() && good == bad;
    finding.cause = if is_software {
        Source::Software
    } else if is_hardware || is_alone {
        Source::Machine
    } else if good.is_some() && bad.is_some() && !is_same_commit {
        Source::Code
    } else {
        Source::Unknown
    };
    if is_same_commit {
        finding.note(Remark::SameCommit.coded());
    }
}

/// Its size today, times its breadth and its certainty. It fades with age.
fn weight(finding: &Finding, members: &[&Candidate], age: i64) -> f64 {
    /// A test that fails weighs as much as one that takes twice as long.
    const OF_FAILURE: f64 = std::f64::consts::LN_2;
    const GREATEST_SIZE: f64 = 3.0;
    let size = |own: &&Candidate| {
        if own.change.kind == Kind::Failure {
            OF_FAILURE
        } else {
            own.change.size().min(GREATEST_SIZE)
        }
    };
    let size = members.iter().map(size).fold(0.0, f64::max);
    let tests: BTreeSet<_> = members.iter().map(|own| &own.change.name).collect();
    let machines: BTreeSet<_> = members.iter().map(|own| &own.change.machine).collect();
    let breadth = 1.0 + ((tests.len() * machines.len()) as f64).log2() / 4.0;
    let certainty = if finding.cause == Source::Machine || members[0].change.kind == Kind::Drift {
        0.6
    } else {
        1.0
    };
    size * breadth * certainty / (1.0 + age as f64 / (30 * DAY) as f64).sqrt()
}
