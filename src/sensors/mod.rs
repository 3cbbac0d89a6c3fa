//! What the machine and its GPUs report.

pub(crate) mod gpu;
pub(crate) mod host;
mod sampler;
