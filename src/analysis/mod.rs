//! Finds the runs in a path, and judges them.

#[cfg(feature = "compare")]
pub mod compare;
pub(crate) mod load;
#[cfg(feature = "validate")]
pub(crate) mod schema;
#[cfg(feature = "compare")]
pub(crate) mod stats;
#[cfg(feature = "validate")]
pub(crate) mod validate;
