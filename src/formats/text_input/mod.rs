//! Files as people and spreadsheets save them: encodings, numbers and dates.

#[cfg(feature = "analysis")]
mod bare_time;
mod dates;
#[cfg(feature = "read")]
mod file;
#[cfg(feature = "read")]
mod numbers;

#[cfg(feature = "analysis")]
pub(crate) use bare_time::{bare_time, counted_time};
pub(crate) use dates::date_readings;
#[cfg(feature = "read")]
pub(crate) use file::{TextFile, UTF_16_WITHOUT_BOM};
#[cfg(feature = "read")]
pub(crate) use numbers::{number_readings, plain_number, small_integer};

/// The most bytes of TOML that are parsed at once, which takes up to a hundred times as many.
#[cfg(feature = "compare")]
pub(crate) const LARGEST_TOML: u64 = 4 << 20;

/// The value of a text under each of two conventions, such as a decimal point and a decimal comma.
pub(crate) type Readings<T> = [Option<T>; 2];
