//! What went wrong in a measurement without ending it.

use std::path::PathBuf;

/// Times are in seconds, and each `cause` is the text of an error.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Warning {
    /// A warning of the session, of a reader of results or of a post-processor.
    Forwarded(String),
    /// A result lacks something that was asked for.
    Omission(String),

    SlowFirstRun {
        time: f64,
        usual: f64,
    },
    Outliers {
        count: usize,
        runs: usize,
        slowest: f64,
        usual: f64,
    },
    /// Each rank repeats the command on its own.
    RepeatUnderLauncher,
    CleanupFailed {
        reason: String,
    },

    /// The command had to wait for its output to be read.
    OutputBlocked,
    /// Nobody read the end of the output that was passed through.
    OutputNotRead,
    OutputNotSaved {
        cause: String,
    },
    LogCutShort {
        cause: String,
    },
    /// A file in which metrics were to be found.
    LogNotSearched {
        cause: String,
    },

    NotProfiled {
        cause: String,
    },
    PostProcessorFailed {
        input: PathBuf,
        cause: String,
    },
    PostProcessorInterrupted {
        input: PathBuf,
    },

    /// `--ready` succeeded before the server was started.
    ReadyBeforeServer,
    /// The GPUs have this much more in use than before the server started.
    GpuMemoryStillUsed {
        mebibytes: u64,
    },

    /// The rounds must end before anything can be settled.
    TooFewRoundsAllowed,
    /// Both sides search all of one log, so each may find the other's values.
    SharedWholeLog,
    /// The command names a file of the checkout, although each worktree has its own.
    FileOfCheckout {
        path: PathBuf,
    },
    UncommittedChangesLeftOut,
    WorktreeNotRemoved {
        path: PathBuf,
        cause: String,
    },
}
