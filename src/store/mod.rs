//! The run directory: journals, logs, and the RABBIT files as views of them.
//!
//! A writer appends each result to its own journal first, and then, under the directory's lock, to
//! the views. The ledger says whether the last such append ended well and how long each view was.
//! Whenever it disagrees with the files, one repair puts everything right from the journals.

mod compare;
mod damage;
mod directory;
mod event;
#[cfg(feature = "analysis")]
mod inspect;
mod intact;
mod journal;
mod ledger;
mod liveness;
mod load;
mod logs;
mod merge;
mod names;
mod plan;
mod publisher;
mod reconcile;
mod recorder;
mod recover;
mod repair;
mod samples;
mod scan;
mod session_views;
mod spool;
mod views;

pub use directory::RunDirectory;
pub use load::{Contents, RecordedTest, Run};
pub use logs::LogWriter;
pub use repair::RepairReport;

pub(crate) use compare::Tally;
#[cfg(feature = "analysis")]
pub(crate) use event::Event;
#[cfg(feature = "analysis")]
pub(crate) use inspect::{JournalLine, Journals, read_journal};
pub(crate) use logs::{LogOpener, Stream};
pub(crate) use recorder::{Recorder, Settings, Started};
pub(crate) use samples::SampleBatch;
pub(crate) use spool::{SampleSpool, Spooled};
