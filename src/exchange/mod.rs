//! The formats in which other programs hand results over.

pub(crate) mod import;
mod json_lines;
pub(crate) mod loose_json;
pub(crate) mod nvbench;
mod python_json;
mod record;
mod record_line;

pub(crate) use json_lines::JsonLines;
pub(crate) use record::Intake;
pub(crate) use record_line::Line as RecordLine;
