//! Finds the commit at which a command got slower, by paired runs against a good commit.

mod outcome;
mod outside;
mod search;

pub(crate) use self::outcome::{Finding, Note, Outcome, Skip, Step};
pub(crate) use self::search::{Bisection, Event};
