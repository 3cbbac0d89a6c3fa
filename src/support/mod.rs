//! What any module may need: errors, atomic files, locks, threads, and numbers and text for people.

#[cfg(feature = "read")]
mod allowance;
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
#[cfg(feature = "analysis")]
mod progress;
mod sync;

#[cfg(feature = "read")]
pub(crate) use allowance::{Allowance, ResultLimit};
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
#[cfg(feature = "analysis")]
pub use progress::Progress;
pub(crate) use sync::*;
