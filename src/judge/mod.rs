//! What got slower, since when, and why. docs/architecture.md follows a path to its verdict.
//!
//! [`compare`] and [`history`] ask different questions of the same series. Both take a series' limit
//! and direction from [`policy`], its current level from [`level`], and what else changed from [`causes`].

pub(crate) mod bounds;
mod cause;
mod causes;
pub mod compare;
pub(crate) mod explain;
pub(crate) mod gate;
pub mod history;
pub(crate) mod jobs;
mod level;
pub(crate) mod mirrors;
pub(crate) mod note;
mod policy;
pub(crate) mod remark;
mod renames;
pub(crate) mod stats;
#[cfg(all(test, feature = "analysis"))]
mod tests;
