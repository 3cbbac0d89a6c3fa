//! JSON as other programs write it.

mod bare_words;
pub(crate) mod lenient;
mod lines;
mod record_line;

pub(crate) use lines::JsonLines;
pub(crate) use record_line::RecordLine;
