//! Finds the runs in a path, and judges them.

#[cfg(feature = "compare")]
pub mod compare;
#[cfg(feature = "compare")]
pub(crate) mod gate;
#[cfg(feature = "analysis")]
pub mod history;
#[cfg(feature = "analysis")]
pub(crate) mod jobs;
pub(crate) mod load;
pub(crate) mod schema;
#[cfg(feature = "compare")]
pub(crate) mod stats;
pub(crate) mod validate;
