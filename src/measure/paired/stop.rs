//! Why a paired run has no verdict.

use std::path::PathBuf;

use crate::measure::command::JobResult;
use crate::measure::revisions::Commit;
use crate::model::Side;
use crate::support::Error;

pub(crate) enum Stop {
    /// With the exit code that a shell would report.
    Interrupted(u8),
    Failed(Box<Failure>),
    Error(Error),
}

/// Why one side could not be built or measured.
pub(crate) enum Failure {
    /// The commit lacks the folder that the user is in.
    NoFolder {
        side: Side,
        commit: Commit,
        folder: PathBuf,
    },
    Build {
        side: Side,
        commit: Commit,
        reason: String,
        log: PathBuf,
    },
    Round {
        side: Side,
        round: u32,
        /// The name and the state of the suite's test that failed, unless the command itself did.
        test: Option<(String, String)>,
        reason: Option<String>,
        log: Option<PathBuf>,
    },
    /// The new side's results cannot be held against the base's.
    NotComparable(Error),
}

impl Failure {
    pub(crate) fn side(&self) -> Side {
        match self {
            Self::NoFolder { side, .. } | Self::Build { side, .. } | Self::Round { side, .. } => {
                *side
            }
            Self::NotComparable(_) => Side::New,
        }
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(Box::new(failure))
    }
}

impl Stop {
    /// A command may catch the signal and exit with 0, which must not pass for a verdict.
    pub(super) fn interrupted(ended: &JobResult) -> Self {
        let as_by_ctrl_c = 128 + libc::SIGINT as u8;
        Self::Interrupted(if ended.exit_code > 128 { ended.exit_code } else { as_by_ctrl_c })
    }
}
