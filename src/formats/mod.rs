//! The files of other programs, read into the model and written from it.

pub(crate) mod csv_reader;
#[cfg(feature = "cli")]
pub(crate) mod export;
#[cfg(feature = "read")]
pub(crate) mod import;
#[cfg(feature = "read")]
pub(crate) mod json;
#[cfg(feature = "read")]
pub(crate) mod names;
#[cfg(feature = "read")]
pub(crate) mod nvbench;
#[cfg(feature = "analysis")]
pub mod otf2;
pub mod rabbit;
pub(crate) mod text_input;
#[cfg(feature = "read")]
pub(crate) mod timings;
