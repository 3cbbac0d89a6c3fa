//! What changed, since when, at which commits, and is it still so?
//!
//! ```
//! use perfscribe::compare::Gate;
//! use perfscribe::history::{History, Labels, Store};
//!
//! # let dir = tempfile::tempdir().unwrap();
//! let store = Store::create(&dir)?;
//! let added = store.add(&["tests/fixtures/journal-v1".into()], &Labels::default())?;
//! assert!(added.rows > 0);
//! let findings = History::load(&[dir.path().into()], None)?.changes(&Gate::default());
//! assert!(!findings.changes.iter().any(|change| change.is_open_regression()));
//! # Ok::<(), perfscribe::Error>(())
//! ```

#[cfg(feature = "cli")]
mod accept;
mod base;
mod causes;
mod changes;
mod course;
mod groups;
mod health;
mod judge;
mod latest;
mod machines;
mod scope;
mod series;
#[cfg(feature = "cli")]
pub(crate) mod side_by_side;

use std::path::PathBuf;

use serde::Serialize;

#[cfg(feature = "cli")]
pub(crate) use self::accept::{Request, Shown};
pub(crate) use self::base::{Base, OnMain};
pub(crate) use self::course::Course;
pub(crate) use self::groups::{Group, Section};
pub(crate) use self::health::{Health, LATEST_RUNS};
pub(crate) use self::judge::Judged;
pub(crate) use self::series::Extent;
pub use self::series::History;
#[cfg(feature = "cli")]
pub(crate) use self::{course::Dates, series::Trend};
use crate::analysis::load::tables::Tables;
use crate::formats::table::Table;
pub use crate::history_store::{Added, Compacted, Store};
use crate::model::Timestamp;
use crate::support::{Progress, Result};

/// In microseconds.
const DAY: i64 = 86_400_000_000;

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
    /// The last commit before the change, and the first after it.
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
    /// Whether the latest run confirmed it, which is so only once.
    pub new: bool,
    /// What else happened at that run, and what was assumed.
    pub notes: Vec<String>,
    /// The number of its series.
    #[serde(skip)]
    pub(crate) series: usize,
    /// The indices of its series' values that lie between the two levels. A step has none.
    #[serde(skip)]
    pub(crate) between: std::ops::Range<usize>,
    /// The numbers of the runs around it, by which the changes of other machines are matched.
    #[serde(skip)]
    around: std::ops::RangeInclusive<u32>,
    /// The number of its run, and of those at which it may also have begun.
    #[serde(skip)]
    begins: (u32, std::ops::RangeInclusive<u32>),
    /// How much of it later changes have left, as a share of the old level.
    #[serde(skip)]
    pub(crate) remaining: f64,
}

fn spelled<S: serde::Serializer>(time: &Timestamp, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(time)
}

impl Change {
    /// Whether it is to the worse, and neither fixed nor accepted.
    pub fn is_open_regression(&self) -> bool {
        self.direction == Direction::Worse && self.status == Status::Open
    }

    /// How large it still is, alike for a doubling and a halving.
    pub(crate) fn size(&self) -> f64 {
        if self.remaining > -1.0 { self.remaining.ln_1p().abs() } else { f64::INFINITY }
    }
}

/// All that a history shows.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Findings {
    /// The confirmed changes. Open regressions come first, and of those the worst.
    pub changes: Vec<Change>,
    /// Regressions that are too recent to confirm.
    pub suspects: Vec<Change>,
    /// What was assumed, and the tests that are flaky, noisy, failing or no longer run.
    pub notes: Vec<String>,
    /// The same with only the first few names of each list.
    #[serde(skip)]
    pub(crate) short_notes: Vec<String>,
    /// How many series had a value to judge. With none, the lack of changes means nothing.
    #[serde(skip)]
    pub judged: usize,
}

/// What to store with added runs, in the place of what they say themselves.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Labels {
    /// The name of the machine.
    pub machine: Option<String>,
    /// The branch, which a detached checkout does not tell.
    pub branch: Option<String>,
    /// The commit, which most other harnesses do not record.
    pub commit: Option<String>,
}

impl Store {
    /// Adds whatever [`load`](crate::load()) reads. What the store has already is passed over.
    pub fn add(&self, paths: &[PathBuf], labels: &Labels) -> Result<Added> {
        self.add_read(Tables::of(paths, &[], &Progress::default())?, labels, &Progress::default())
    }

    pub(crate) fn add_read(
        &self,
        read: Tables,
        labels: &Labels,
        progress: &Progress,
    ) -> Result<Added> {
        let (mut table, mut added) = (Table::joined(read.tables), Added::default());
        (added.warnings, added.errors) = (read.warnings, read.errors);
        table.edit_contexts(|context| {
            for (own, given) in [
                (&mut context.machine, &labels.machine),
                (&mut context.branch, &labels.branch),
                (&mut context.commit, &labels.commit),
            ] {
                *own = given.clone().or(own.take());
            }
        });
        self.add_table(table, progress, &mut added).map(|()| added)
    }
}
