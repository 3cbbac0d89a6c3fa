//! The run directory: journals, logs, and the RABBIT files that are kept current from them.
//!
//! A *view* is a RABBIT file that grows with each test. A writer appends each result to its own
//! journal first, and then, under the directory's lock, to the views. The *ledger* says where that
//! append begins and which entries it carries, and afterwards how long each view is. Whenever it
//! disagrees with the files, one repair puts everything right from the journals.

#[cfg(feature = "analysis")]
mod attached;
mod copied;
mod damage;
mod diff;
mod directory;
#[cfg(feature = "read")]
mod inspect;
mod intact;
mod ledger;
mod load;
mod log_writer;
mod logs;
mod masked_copy;
#[cfg(feature = "analysis")]
mod masked_database;
mod merge;
mod names;
mod overlaps;
mod plan;
mod publisher;
mod reconcile;
mod recovery;
mod repair;
mod session_views;
#[cfg(feature = "read")]
mod snapshot;
mod views;

pub use directory::RunDirectory;
pub(crate) use log_writer::LogOpener;
pub use log_writer::LogWriter;
#[cfg(feature = "analysis")]
pub(crate) use logs::shown_path;
pub(crate) use logs::{Stream, TestLog, log_stem};
pub(crate) use publisher::Publisher;
pub use repair::RepairReport;
pub(crate) use session_views::foreign_file;
#[cfg(feature = "analysis")]
pub(crate) use {attached::copy_without_secrets, masked_database::SQLITE_MAGIC};
#[cfg(feature = "read")]
pub(crate) use {
    diff::Multiset,
    inspect::Journals,
    load::{Keep, ReadOptions},
    snapshot::Snapshot,
};
