//! The flags and the texts of paired runs, for `ab` and `bisect`.

mod bisection;
mod failures;
mod flags;
mod progress;

pub(super) use self::bisection::{bisection_as_json, bisection_as_text, bisection_event};
pub(super) use self::failures::exit_code;
pub(super) use self::flags::PairingFlags;
