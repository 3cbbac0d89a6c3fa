//! Runs commands and records them: alone, in sweeps, in pairs, and over a range of commits.
//!
//! Nothing here prints. Progress and warnings go to a callback as events, and a command's output
//! goes to the writers that the caller gives.

pub(crate) mod assignments;
pub(crate) mod backfill;
pub(crate) mod bisect;
pub(crate) mod command;
mod harvest;
pub(crate) mod paired;
pub(crate) mod revisions;
pub(crate) mod suite;
pub(crate) mod sweep;
mod temporary;
mod warning;

pub(crate) use self::warning::Warning;
