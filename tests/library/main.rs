//! The library as a harness uses it.

mod properties;
mod reading;
mod reporter;
mod sampling;
mod support;
mod writer;
