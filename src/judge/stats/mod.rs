//! Statistical tests, and the shape of a distribution.

pub(crate) mod changes;
pub(crate) mod inference;
#[cfg(feature = "analysis")]
mod kde;
pub(crate) mod paired;
#[cfg(feature = "analysis")]
mod shape;
pub(crate) mod spikes;
pub(crate) mod together;

#[cfg(feature = "analysis")]
pub(crate) use {kde::kde, shape::Shape};
