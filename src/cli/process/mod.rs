//! Runs a command as a test: its output, its signals, its time limit and what it measured.

mod capture;
mod child;
mod extract;
mod job;
mod named_log;
mod presets;
mod signals;
mod tally;
mod terminal;
mod verdict;
mod warden;

pub(crate) use extract::{Extractor, Reduce, Rule};
pub(crate) use job::{Job, command_line};
pub(crate) use named_log::NamedLog;
pub(crate) use presets::Preset;
pub(crate) use signals::{Signals, survive_file_size_limit};
pub(crate) use tally::{RESOURCES, Threshold};
