//! The journal: each writer's append-only file of events. docs/reference/journal.md has its format.
//!
//! [`JournalWriter`] appends lines, and only [`Reader`] reads them. [`JournalIndex`] follows
//! the reader's events to tell where the results are, and which tests never ended.

mod event;
mod file;
mod index;
mod liveness;
mod mount;
mod reader;
mod released;
mod reserve;
mod samples;
mod writer;

pub(crate) use event::*;
pub(crate) use file::*;
pub(crate) use index::*;
pub(crate) use liveness::*;
pub(crate) use reader::*;
pub(crate) use samples::*;
pub(crate) use writer::*;
