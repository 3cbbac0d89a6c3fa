//! What a harness links: open a session, start a test, add metrics, finish.

mod block;
mod builder;
mod claims;
mod machine;
mod session;
mod test;

pub use builder::SessionBuilder;
pub use session::Session;
pub use test::Test;

pub(crate) use block::Block;
pub(crate) use machine::Machine;
