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
//! assert!(!findings.findings.iter().any(|finding| finding.is_open_regression()));
//! # Ok::<(), perfscribe::Error>(())
//! ```

mod accept;
mod acceptances;
mod announcements;
mod branch_runs;
mod candidates;
mod change;
mod course;
mod failures;
mod finding;
mod findings;
mod health;
mod ids;
#[cfg(feature = "analysis")]
pub(crate) mod index;
mod joining;
mod judged;
mod listed;
mod obstacles;
mod occasions;
mod parts;
mod renamed;
pub(super) mod scope;
pub(crate) mod side_by_side;
pub(crate) mod summary;
mod wording;

pub(crate) use self::accept::{Request, Shown};
pub(crate) use self::branch_runs::Extent;
pub use self::branch_runs::History;
pub use self::change::{Change, Direction, Kind, Status};
pub(crate) use self::course::{Course, Dates};
pub(crate) use self::failures::STATE;
pub use self::finding::{Finding, Source};
pub use self::findings::Findings;
pub(crate) use self::health::{Health, LATEST_RUNS};
pub(crate) use self::judged::Judged;
pub(crate) use self::wording::{Group, Section};
pub use crate::dataset::Labels;
#[cfg(feature = "analysis")]
pub use crate::dataset::store::{Added, Compacted, Store};
pub use crate::support::CodedNote;
