//! What any module may need: errors, atomic files, locks, threads, and numbers and text for people.

#[cfg(feature = "read")]
mod allowance;
#[cfg(feature = "read")]
mod coded;
mod display;
mod error;
pub(crate) mod files;
#[cfg(feature = "read")]
mod findings;
#[cfg(feature = "read")]
mod numbers;
#[cfg(feature = "analysis")]
mod own_files;
pub(crate) mod parallel;
mod pattern;
#[cfg(feature = "compare")]
mod progress;
mod sync;

#[cfg(feature = "read")]
pub(crate) use allowance::{Allowance, ResultLimit};
#[cfg(feature = "read")]
pub use coded::CodedNote;
#[cfg(feature = "read")]
pub(crate) use coded::{Coded, coded_enum, texts_and_codes};
pub(crate) use display::*;
pub use error::*;
pub(crate) use files::*;
#[cfg(feature = "read")]
pub use findings::*;
#[cfg(feature = "read")]
pub(crate) use numbers::*;
#[cfg(feature = "analysis")]
pub(crate) use own_files::OwnFile;
pub(crate) use pattern::is_match;
#[cfg(feature = "compare")]
pub use progress::Progress;
pub(crate) use sync::*;

/// In microseconds.
pub(crate) const DAY: i64 = 86_400_000_000;
