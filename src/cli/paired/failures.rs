//! Why a paired run has no verdict, in words.

use crate::cli::console;
use crate::measure::paired::{Failure, Stop};
use crate::support::{Error, Result};

/// That of an interrupt, or else the error to print.
pub(crate) fn exit_code(stop: Stop) -> Result<u8> {
    match stop {
        Stop::Interrupted(code) => {
            console::tell("Interrupted\n");
            Ok(code)
        }
        Stop::Failed(failure) => Err(Error::refusal(code(&failure), describe(&failure))),
        Stop::Error(error) => Err(error),
    }
}

fn code(failure: &Failure) -> &'static str {
    match failure {
        Failure::NoFolder { .. } => "folder_not_in_commit",
        Failure::Build { .. } => "build_failed",
        Failure::Round { .. } => "side_failed",
        Failure::NotComparable(error) => error.code(),
    }
}

pub(crate) fn describe(failure: &Failure) -> String {
    describe_of(&format!("the {} side", failure.side()), failure)
}

/// For a commit that has no other side.
pub(crate) fn describe_alone(failure: &Failure) -> String {
    describe_of("it", failure)
}

fn describe_of(subject: &str, failure: &Failure) -> String {
    match failure {
        Failure::NoFolder { commit, folder, .. } => {
            format!("{commit} has no folder {}; run from the top of the checkout", folder.display())
        }
        Failure::Build { commit, reason, log, .. } => {
            format!("the build of {commit} failed: {reason}; its output is in {}", log.display())
        }
        Failure::Round { round, test, reason, log, .. } => {
            let test = match test {
                Some((name, state)) => format!("{name} is {state}: "),
                None => String::new(),
            };
            let reason = reason.as_deref().unwrap_or("it gives no reason");
            let (reason, details) = reason.split_at(reason.find('\n').unwrap_or(reason.len()));
            // A suite's test may have a long traceback, but the end of a server's log is short.
            let details = if test.is_empty() { details } else { "" };
            let output = match log {
                Some(log) => format!("; its output is in {}", log.display()),
                None => String::new(),
            };
            format!("{subject} failed in round {round}: {test}{reason}{output}{details}")
        }
        Failure::NotComparable(error) => error.to_string(),
    }
}
