//! Files as people and spreadsheets save them: encodings, numbers and dates.

mod dates;
#[cfg(feature = "read")]
mod file;
#[cfg(feature = "read")]
mod numbers;

pub(crate) use dates::date_readings;
#[cfg(feature = "read")]
pub(crate) use file::{TextFile, UTF_16_WITHOUT_BOM};
#[cfg(feature = "read")]
pub(crate) use numbers::{number_readings, plain_number, small_integer};

/// The value of a text under each of two conventions, such as a decimal point and a decimal comma.
pub(crate) type Readings<T> = [Option<T>; 2];
