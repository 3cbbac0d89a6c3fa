//! GPUs, through NVML. Any call to the driver may hang, so none is made on a caller's thread.

mod card;
mod faults;
mod properties;
mod sampler;
mod select;
mod state;
mod window;
mod worker;

pub use select::Gpus;

pub(crate) use sampler::{Choice, Sampler, Sink, Timing};
pub(crate) use window::Measured;
