//! `perfscribe bisect`.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::cli::paired::{
    PairingFlags, bisection_as_json, bisection_as_text, bisection_event, exit_code,
};
use crate::cli::{NEGATIVE_VERDICT, console};
use crate::judge::history::{Direction, Store};
use crate::measure::bisect::Bisection;
use crate::measure::paired::Event;
use crate::support::Result;

/// Find the commit at which a command got slower
///
/// Confirms that the ends differ, and then measures commits against the good end in pairs, as `ab`
/// does, each in a worktree of its own. Exits 0 if it finds one commit, and 1 if the ends do not differ
/// or it can only give a range.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  perfscribe bisect --good v1.2 --bad main --build make --metric 'latency:ms=took (.+)' -- ./gemm
  perfscribe bisect --good v1.2 --bad main --test '*decode*' -- pytest --perfscribe={results}")]
pub(crate) struct Arguments {
    /// A commit that is fast
    #[arg(long, value_name = "REV")]
    good: String,
    /// A later commit that is slow
    #[arg(long, value_name = "REV")]
    bad: String,
    /// A shell command that builds each commit; one that fails is stepped over
    #[arg(long, value_name = "COMMAND")]
    build: Option<OsString>,
    /// Of a suite's tests, follow only those whose name matches; `*` is any text
    #[arg(long, value_name = "PATTERN")]
    test: Option<String>,
    /// Measure only the commits that touch this folder or file
    #[arg(long, value_name = "DIR")]
    path: Vec<PathBuf>,
    /// What to look for; for an improvement, --good is the older commit all the same
    #[arg(long, value_enum, value_name = "WHAT", default_value_t = Find::Regression)]
    find: Find,
    /// The history that is asked, if it is there, when the ends do not differ
    #[arg(long, value_name = "DIR", default_value = "perf-history")]
    history: PathBuf,
    /// Print the outcome and every step as JSON
    #[arg(long)]
    json: bool,
    /// The command and its arguments, or one line for a shell, after --
    #[arg(required = true, last = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    pairing: PairingFlags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Find {
    Regression,
    Improvement,
}

pub(crate) fn run(arguments: &Arguments) -> Result<u8> {
    let flags = &arguments.pairing;
    let mut gate = flags.limits.gate()?;
    gate.ignores_bounds = true;
    let progress = flags.progress();
    let show = |event: Event| progress.show(event);
    let bisection = Bisection {
        good: &arguments.good,
        bad: &arguments.bad,
        build: arguments.build.as_deref(),
        command: &arguments.command,
        test: arguments.test.as_deref(),
        paths: &arguments.path,
        direction: if arguments.find == Find::Regression {
            Direction::Worse
        } else {
            Direction::Better
        },
        history: Some(&*arguments.history).filter(|folder| Store::open(folder).is_ok()),
        pairing: &flags.pairing(&arguments.command, &gate, &show)?,
        report: &|event| progress.say(&bisection_event(event)),
    };
    let outcome = match bisection.run(gate, &mut flags.catch_signals()?) {
        Ok(outcome) => outcome,
        Err(stop) => return exit_code(stop),
    };
    let format = if arguments.json { bisection_as_json } else { bisection_as_text };
    console::print(&format(&outcome))?;
    Ok(if outcome.first_bad.is_some() { 0 } else { NEGATIVE_VERDICT })
}
