//! The flags and the texts of paired runs, for `ab`, `bisect` and `history backfill`.

mod bisection;
mod failures;
mod flags;
mod progress;

pub(super) use self::bisection::{bisection_as_json, bisection_as_text, bisection_event};
pub(super) use self::failures::{describe_alone, exit_code};
pub(super) use self::flags::PairingFlags;
