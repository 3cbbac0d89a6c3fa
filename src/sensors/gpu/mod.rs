//! GPUs, through NVML. Any call to the driver may hang, so none is made on a caller's thread.

mod card;
mod clocks;
mod drift;
mod driver;
mod faults;
mod lease;
mod locker;
#[cfg(feature = "cli")]
mod memory_probe;
mod meter;
mod mig;
mod presence;
mod properties;
mod sampler;
mod select;

pub use clocks::Clocks;
pub use select::Gpus;

pub(crate) use driver::{Inventory, Sink, Timing};
pub(crate) use faults::StartFailure;
pub(crate) use locker::Locker;
#[cfg(feature = "cli")]
pub(crate) use memory_probe::MemoryProbe;
pub(crate) use meter::Measured;
pub(crate) use presence::expects_a_gpu;
pub(crate) use sampler::{Choice, GpuSampler, Selection};
