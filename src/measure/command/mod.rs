//! Runs a command as a test: its output, its signals, its time limit and what it measured.

mod capture;
mod child;
mod extract;
mod group_usage;
mod invocation;
mod job;
mod job_result;
mod measurements;
mod named_log;
mod orphan_guard;
mod placeholders;
mod ports;
mod presets;
mod rereading;
mod server;
mod server_slot;
mod shell_words;
mod signals;
mod terminal;
mod timing_pipe;
mod words;

pub(crate) use child::Limit;
pub(crate) use extract::{Extractor, Reduce, Rule, definition};
pub(crate) use invocation::{Invocation, Place, SHELL};
pub(crate) use job::{Job, Output, Writers};
pub(crate) use job_result::JobResult;
pub(crate) use measurements::{RESOURCES, Threshold};
pub(crate) use named_log::NamedLog;
pub(crate) use placeholders::{Placeholders, mentions};
pub(crate) use presets::Preset;
pub(crate) use server::{SERVER_LOG_HEADING, ServerPlan};
pub(crate) use server_slot::ServerSlot;
pub(crate) use signals::{Signals, survive_file_size_limit};
pub(crate) use timing_pipe::TimingPipe;
pub(crate) use words::{command_line, default_name};
