//! What a harness links: open a session, start a test, add metrics, finish.

mod block;
mod builder;
mod claims;
mod launches;
mod machine;
mod presence;
mod recorder;
mod running_median;
pub(crate) mod sampling;
mod shared;
mod span;
mod test;

pub use builder::SessionBuilder;
pub use shared::Session;
pub use test::Test;

pub(crate) use block::Block;
#[cfg(feature = "cli")]
pub(crate) use machine::Machine;
pub(crate) use recorder::{Recorder, Started};
