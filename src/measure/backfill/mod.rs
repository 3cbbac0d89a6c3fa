//! Measures earlier commits in interleaved rounds, so that a history has a trend from its first day.

mod drift;
mod measurements;
mod rounds;

pub(crate) use self::rounds::{Backfill, Event};
