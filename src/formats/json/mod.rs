//! JSON as other programs write it.

mod lines;
pub(crate) mod loose;
mod python;
mod record_line;

pub(crate) use lines::JsonLines;
pub(crate) use record_line::RecordLine;
