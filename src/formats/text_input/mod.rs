//! Files as people and spreadsheets save them: encodings, separators, numbers and dates.

mod dates;
mod file;
mod numbers;
mod splitter;

pub(crate) use dates::date_readings;
pub(crate) use file::{LONGEST_RECORD, SavedFile, text_of};
pub(crate) use numbers::{number_readings, plain_number};
pub(crate) use splitter::{Dialect, Ending, Splitter};

/// What a text means under each of two conventions, if anything.
pub(crate) type Readings<T> = [Option<T>; 2];
