//! GPUs, through NVML. Any call to the driver may hang, so none is made on a caller's thread.

mod card;
mod clocks;
mod drift;
mod faults;
mod lease;
mod locker;
mod properties;
mod sampler;
mod select;
mod state;
mod window;
mod worker;

pub use clocks::Clocks;
pub use select::Gpus;

pub(crate) use locker::Locker;
pub(crate) use sampler::{Choice, Sampler, Sink, Timing};
pub(crate) use window::Measured;
