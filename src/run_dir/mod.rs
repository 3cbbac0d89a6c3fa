//! The run directory: journals, logs, and the RABBIT files as views of them.
//!
//! A writer appends each result to its own journal first, and then, under the directory's lock, to
//! the views. The ledger says whether the last such append ended well and how long each view was.
//! Whenever it disagrees with the files, one repair puts everything right from the journals.

mod compare;
mod damage;
mod directory;
pub(crate) mod event;
#[cfg(feature = "read")]
mod inspect;
mod intact;
pub(crate) mod journal;
mod ledger;
pub(crate) mod liveness;
mod load;
pub(crate) mod logs;
mod merge;
mod names;
mod plan;
pub(crate) mod publisher;
mod reconcile;
mod recover;
mod repair;
pub(crate) mod samples;
pub(crate) mod scan;
mod session_views;
mod spool;
mod views;

pub use directory::RunDirectory;
pub use load::{Contents, RecordedTest, Run};
pub use logs::LogWriter;
pub use repair::RepairReport;

pub(crate) use compare::Tally;
#[cfg(feature = "read")]
pub(crate) use event::Event;
#[cfg(feature = "read")]
pub(crate) use inspect::{JournalLine, Journals, read_journal};
pub(crate) use journal::Settings;
pub(crate) use logs::{LogOpener, Stream};
pub(crate) use samples::SampleBatch;
pub(crate) use spool::{SampleSpool, Spooled};
