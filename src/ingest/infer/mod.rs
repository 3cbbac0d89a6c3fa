//! Every guess about runs whose files lack the facts. docs/reference/runs.md states the rules.
//!
//! What a file's place says is inferred as it is read, and stored with its rows. What only all runs
//! together say is inferred from the table, so that it does not depend on how they were added.

pub(crate) mod batches;
pub(crate) mod branch;
pub(crate) mod commit_order;
mod inference;
pub(crate) mod labels;
pub(crate) mod machines;
pub(crate) mod namesakes;
pub(super) mod places;
pub(crate) mod times;

pub(crate) use self::inference::Inference;
