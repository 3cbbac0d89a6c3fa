//! A move of one series from one level to another.

use std::ops::{Range, RangeInclusive};

use serde::Serialize;

use crate::dataset::decisions::Acceptance;
use crate::dataset::{Context, Subject, setup_name};
use crate::judge::remark::Remark;
use crate::model::Timestamp;
use crate::support::{Coded, CodedNote};

/// Whether a change is to the worse.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    /// A regression.
    Worse,
    /// An improvement.
    Better,
}

/// What has become of a change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Status {
    /// It is still so.
    Open,
    /// Somebody has accepted it.
    Accepted,
    /// The values have returned. The improvement that brought them back is `Fixed` too.
    Fixed,
    /// Its tests or machines no longer run. Only a finding has this status.
    Stopped,
}

/// Whether a change came at once.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Kind {
    /// From one run to the next.
    Step,
    /// Over many runs.
    Drift,
    /// The test passed, and now fails run after run. It has no levels, so those are NaN.
    Failure,
}

/// A move of one series from one level to another.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// The test's name.
    pub name: String,
    /// Its rank in a parallel job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<u32>,
    /// The metric's name.
    pub metric: String,
    /// The GPU model, or else the CPU model, or the name that the machine was given.
    pub machine: Option<String>,
    /// What else keeps its series apart, such as asv's environment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub environment: Option<String>,
    /// The first run at the new level, or the first of a drift.
    pub run_id: String,
    /// When that run began.
    #[serde(serialize_with = "spelled")]
    pub time: Timestamp,
    /// When the first commit after the change was made.
    #[serde(serialize_with = "spelled_if_known", skip_serializing_if = "Option::is_none")]
    pub commit_time: Option<Timestamp>,
    /// The last commit before the change, and the first after it. A checkout with uncommitted changes is none.
    pub commits: (Option<String>, Option<String>),
    /// The old level.
    pub before: f64,
    /// The new level.
    pub after: f64,
    /// Their unit.
    pub unit: Option<String>,
    /// The change as a share of the old level: 0.1 is 10% more. From 0 it is infinite.
    pub change: f64,
    /// Whether it is to the worse.
    pub direction: Direction,
    /// Whether it came at once.
    pub kind: Kind,
    /// What has become of it.
    pub status: Status,
    /// Whether the latest batch confirmed it, which is so only once.
    pub new: bool,
    /// What else happened at that run, and what was assumed.
    pub notes: Vec<String>,
    /// The same with their codes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub coded_notes: Vec<CodedNote>,
    /// What its finding is called, if it was confirmed first.
    #[serde(skip)]
    pub(super) id: String,
    /// The number of its series.
    #[serde(skip)]
    pub(crate) series: usize,
    /// The indices of its series' values that lie between the two levels. A step has none.
    #[serde(skip)]
    pub(crate) between: Range<usize>,
    /// The numbers of the runs at or near which it may have begun.
    #[serde(skip)]
    pub(super) around: RangeInclusive<u32>,
    /// How much of it later changes have left, as a share of the old level.
    #[serde(skip)]
    pub(crate) remaining: f64,
    /// The times of the runs at which it may have begun.
    #[serde(skip)]
    pub(super) start_times: RangeInclusive<i64>,
    /// The time of its series' latest run.
    #[serde(skip)]
    pub(super) seen_until: i64,
    /// The time of the run at which the values returned.
    #[serde(skip)]
    pub(super) ended: Option<i64>,
    #[serde(skip)]
    pub(super) has_stopped: bool,
    /// Whether it is of a time or a rate.
    #[serde(skip)]
    pub(super) is_speed: bool,
    /// The command that its test ran.
    #[serde(skip)]
    pub(super) command: Option<String>,
    /// If its finding was accepted as a whole: the id of that, and what to say of its other changes.
    #[serde(skip)]
    pub(super) accepted_as_finding: Option<(String, Remark)>,
}

pub(super) fn spelled<S: serde::Serializer>(
    time: &Timestamp,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_str(time)
}

fn spelled_if_known<S: serde::Serializer>(
    time: &Option<Timestamp>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    time.map(|time| time.to_string()).serialize(serializer)
}

impl Change {
    /// An open step without figures, between two contexts of a series.
    pub(super) fn new(
        series: usize,
        subject: &Subject,
        [before, first, after]: [&Context; 3],
    ) -> Self {
        let commit = |context: &Context| context.measured_commit().map(str::to_owned);
        Self {
            name: subject.name.to_owned(),
            rank: subject.rank,
            metric: String::new(),
            machine: first.machine.clone(),
            environment: first.environment.clone(),
            run_id: first.run_id.clone(),
            time: Timestamp::from_unix_micros(first.time),
            commit_time: first.believable_commit_time().map(Timestamp::from_unix_micros),
            commits: (commit(before), commit(after)),
            before: f64::NAN,
            after: f64::NAN,
            unit: None,
            change: f64::NAN,
            direction: Direction::Worse,
            kind: Kind::Step,
            status: Status::Open,
            new: false,
            notes: Vec::new(),
            coded_notes: Vec::new(),
            id: String::new(),
            series,
            between: 0..0,
            around: 0..=0,
            remaining: f64::INFINITY,
            start_times: first.time..=first.time,
            seen_until: after.time,
            ended: None,
            has_stopped: false,
            is_speed: false,
            command: subject.command.map(str::to_owned),
            accepted_as_finding: None,
        }
    }

    pub(super) fn note_first(&mut self, remark: &Remark) {
        self.notes.insert(0, remark.to_string());
        self.coded_notes.insert(0, remark.coded());
    }

    pub(super) fn close(&mut self, why: &Remark) {
        self.note(why);
        self.status = Status::Fixed;
    }

    pub(super) fn accept(&mut self, accepted: &Acceptance) {
        let remark = Remark::Accepted {
            on: accepted.date.map(Timestamp::unix_micros),
            reason: accepted.reason.clone(),
        };
        self.note(&remark);
        self.status = Status::Accepted;
        self.accepted_as_finding = accepted.finding.clone().map(|id| (id, remark));
    }

    /// Notes that its series no longer gets values.
    pub(super) fn stop(&mut self) {
        if self.is_open_regression() {
            self.has_stopped = true;
            self.note(&Remark::TestStopped);
        }
    }

    /// Its size when it came, alike for a doubling and a halving. That of a failure is NaN.
    pub(super) fn first_size(&self) -> f64 {
        if self.change < -1.0 { f64::INFINITY } else { self.change.ln_1p().abs() }
    }

    /// Its status as it counts for its finding.
    pub(super) fn standing(&self) -> Status {
        if self.has_stopped && self.status == Status::Open { Status::Stopped } else { self.status }
    }

    /// The level and the size that later runs have left of it.
    pub(crate) fn present(&self) -> (f64, f64) {
        let has_shrunk = self.remaining.abs() < self.change.abs();
        if has_shrunk {
            (self.before + self.remaining * self.before.abs(), self.remaining)
        } else {
            (self.after, self.change)
        }
    }

    pub(super) fn note(&mut self, remark: &Remark) {
        self.notes.push(remark.to_string());
        self.coded_notes.push(remark.coded());
    }

    /// Since when it is so: the time of its commit, or else of its run.
    pub(crate) fn since(&self) -> Timestamp {
        self.commit_time.unwrap_or(self.time)
    }

    /// Its machine and environment, as people read them.
    pub(crate) fn setup(&self) -> String {
        setup_name(self.machine.as_deref(), self.environment.as_deref())
    }

    /// Whether it is to the worse, and neither fixed nor accepted.
    pub fn is_open_regression(&self) -> bool {
        self.direction == Direction::Worse && self.status == Status::Open
    }

    /// How large it still is, alike for a doubling and a halving.
    pub(crate) fn size(&self) -> f64 {
        if self.remaining > -1.0 { self.remaining.ln_1p().abs() } else { f64::INFINITY }
    }
}
