//! The library as a harness uses it.

mod allocations;
mod bench;
mod measure;
mod otf2;
mod parameters;
mod properties;
mod reading;
mod repair;
mod reporter;
mod sampling;
mod support;
mod verdicts;
mod writer;
