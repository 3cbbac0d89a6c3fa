//! Runs two commands in pairs until their difference is settled.

mod ab;
mod build;
mod contender;
mod event;
mod own_code;
mod pairing;
mod profiler;
mod profiling;
mod rounds;
mod stop;
mod suite;

pub(crate) use self::ab::Revisions;
pub(super) use self::contender::Contender;
pub(crate) use self::event::Event;
pub(crate) use self::pairing::{Pairing, RoundLimits, foremost};
pub(crate) use self::profiler::Profiler;
pub(crate) use self::profiling::{Profiling, profiles_folder};
pub(crate) use self::rounds::Measured;
pub(crate) use self::stop::{Failure, Stop};
