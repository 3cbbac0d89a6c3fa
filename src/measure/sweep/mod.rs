//! Runs a command as one test for each combination of some values.

mod axes;
mod best;
mod cases;
mod given;

pub(crate) use self::axes::{Axis, check_names, combinations, labelled, parameters};
pub(crate) use self::best::Bound;
pub(crate) use self::cases::{Case, Ending, Event, Sweep};
