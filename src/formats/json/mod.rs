//! JSON as other programs write it.

mod bare_words;
mod lines;
pub(crate) mod loose;
mod record_line;

pub(crate) use lines::JsonLines;
pub(crate) use record_line::RecordLine;
