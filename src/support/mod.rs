//! What any module may need: errors, atomic files, locks, threads, and numbers and text for people.

mod display;
mod error;
pub(crate) mod files;
#[cfg(feature = "read")]
mod findings;
#[cfg(feature = "read")]
mod numbers;
#[cfg(feature = "read")]
pub(crate) mod parallel;
mod sync;

pub(crate) use display::*;
pub use error::*;
pub(crate) use files::*;
#[cfg(feature = "read")]
pub use findings::*;
#[cfg(feature = "read")]
pub(crate) use numbers::*;
pub(crate) use sync::*;
