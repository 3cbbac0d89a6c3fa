//! The warnings of a measurement, in words.

use crate::judge::compare::FEWEST_ROUNDS;
use crate::measure::Warning;
use crate::support::{counted, in_time};

pub(super) fn text(warning: Warning) -> String {
    match warning {
        Warning::Forwarded(text) => text,
        Warning::Omission(omission) => format!("a result has {omission}"),

        Warning::SlowFirstRun { time, usual } => format!(
            "the first run was slow: {} against the usual {}. Caches were probably cold; \
             give --warmup, or empty them before each run with --prepare",
            in_time(time),
            in_time(usual)
        ),
        Warning::Outliers { count, runs, slowest, usual } => format!(
            "{} among {runs} runs: up to {} against the usual {}. Other work may have disturbed \
             the machine; `perfscribe ab` compares commands in spite of that",
            counted(count as u64, "outlier"),
            in_time(slowest),
            in_time(usual)
        ),
        Warning::RepeatUnderLauncher => {
            "each rank repeats on its own, and an MPI program can start only once in a launch; \
             to repeat the job, wrap the launcher: perfscribe run --repeat N -- mpirun ..."
                .to_owned()
        }
        Warning::CleanupFailed { reason } => reason,

        Warning::OutputBlocked => {
            "the command had to wait for its output to be read, which adds to its times; use --quiet"
                .to_owned()
        }
        Warning::OutputNotRead => "the end of the output was not read; the log has it all".to_owned(),
        Warning::OutputNotSaved { cause } => format!("{cause}. The output is not saved"),
        Warning::LogCutShort { cause } => {
            format!("the log is cut short, though metrics were still read: {cause}")
        }
        Warning::LogNotSearched { cause } => cause,

        Warning::NotProfiled { cause } => format!("--profile gave nothing, and the verdict stands: {cause}"),
        Warning::PostProcessorFailed { input, cause } => format!("--post {}: {cause}", input.display()),
        Warning::PostProcessorInterrupted { input } => {
            format!("--post {}: interrupted; the result is recorded without it", input.display())
        }

        Warning::ReadyBeforeServer => {
            "--ready succeeded before the server was started, so another server may be the one \
             that is measured; stop that, or make --ready ask the new one"
                .to_owned()
        }
        Warning::GpuMemoryStillUsed { mebibytes } => format!(
            "the server is stopped, but the GPUs still have {mebibytes} MiB more in use than before it; \
             a process may have left its group. See nvidia-smi, or raise --stop-timeout"
        ),

        Warning::TooFewRoundsAllowed => format!(
            "it takes {FEWEST_ROUNDS} rounds to settle anything, so with this --max-rounds the run cannot pass"
        ),
        Warning::SharedWholeLog => {
            "both sides search all of --whole-log, so each may find the other's values; \
             empty it with --prepare, or give --log"
                .to_owned()
        }
        Warning::FileOfCheckout { path } => format!(
            "both sides get your checkout's {}; if it is code that is measured, give a relative path",
            path.display()
        ),
        Warning::UncommittedChangesLeftOut => {
            "the checkout's uncommitted changes are no part of the new side; leave out --new-rev to measure them"
                .to_owned()
        }
        Warning::WorktreeNotRemoved { path, cause } => {
            format!("{cause}; remove {} and run `git worktree prune`", path.display())
        }
    }
}
