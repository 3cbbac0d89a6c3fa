//! The command line. Not part of the library's API.

mod by_machine;
mod commands;
mod console;
mod given;
mod job_options;
mod jobs;
mod noise;
mod options;
mod overview;
mod paired;
mod post;
mod project;
mod protocol;
mod ranking;
mod record_input;
mod server_options;
mod summary;
mod verdicts;
mod warnings;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::commands::*;
use crate::measure::command::survive_file_size_limit;

const NEGATIVE_VERDICT: u8 = 1;
const UNUSABLE: u8 = 2;

/// Records performance tests, the machine and its GPUs as RABBIT files.
#[derive(Parser)]
#[command(
    name = "perfscribe",
    version,
    max_term_width = 100,
    after_help = "\
Example:
  perfscribe run --metric 'latency:ms=took ([0-9.]+) ms' -- ./benchmark
  perfscribe show perf-results"
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

// A command's options are built only when it is chosen, since building all of them slows every start.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    Run(Box<run::Arguments>),
    Record(record::Arguments),
    Monitor(monitor::Arguments),
    Show(show::Arguments),
    Export(export::Arguments),
    Validate(validate::Arguments),
    Schema(schema::Arguments),
    Iterlog(iterlog::Arguments),
    Vacc(vacc::Arguments),
    Otf2(otf2::Arguments),
    Nvbench(nvbench::Arguments),
    Profile(profile::Arguments),
    Import(import::Arguments),
    Compare(compare::Arguments),
    Ab(Box<ab::Arguments>),
    Bisect(Box<bisect::Arguments>),
    Explain(explain::Arguments),
    History(history::Arguments),
    Report(report::Arguments),
    Plot(plot::Arguments),
    Doctor(doctor::Arguments),
    Serve(serve::Arguments),
    Completions(manual::Completions),
    Man(manual::Man),
}

/// Parses the arguments, runs the subcommand and prints its error.
pub fn main() -> ExitCode {
    survive_file_size_limit();
    run_with(std::env::args_os())
}

/// As [`main`], with these arguments after a first one that names the program.
pub fn run_with(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let arguments: Vec<OsString> = arguments.into_iter().collect();
    let (mut command, fault) = match project::apply(Arguments::command()) {
        Ok(command) => (command, None),
        Err(error) => (Arguments::command(), Some(error)),
    };
    if arguments.get(1).is_none_or(|name| command.find_subcommand(name).is_none()) {
        // The list of commands in the help needs their descriptions, which are deferred too.
        command.build();
    }
    let matches = command.get_matches_from(arguments);
    let parsed = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    // A command that needs the other settings reads them itself.
    let fault = fault.filter(|_| project::takes_a_usual_folder(&matches));
    let outcome = fault.map_or_else(|| dispatch(parsed.command), Err);
    ExitCode::from(outcome.unwrap_or_else(|error| {
        console::error(&error.to_string());
        if wants_json(&matches) {
            console::print_error_as_json(&error);
        }
        UNUSABLE
    }))
}

/// Whether a command that judges was given `--json`.
fn wants_json(matches: &clap::ArgMatches) -> bool {
    let own = match matches.subcommand() {
        Some(("compare" | "ab" | "bisect" | "profile" | "explain", own)) => Some(own),
        Some(("history", history)) => history.subcommand().map(|(_, own)| own),
        _ => None,
    };
    own.is_some_and(|own| matches!(own.try_get_one::<bool>("json"), Ok(Some(true))))
}

fn dispatch(command: Command) -> crate::support::Result<u8> {
    match command {
        Command::Run(arguments) => run::run(*arguments),
        Command::Record(arguments) => record::run(arguments),
        Command::Monitor(arguments) => monitor::run(arguments),
        Command::Show(arguments) => show::run(&arguments),
        Command::Export(arguments) => export::run(&arguments),
        Command::Validate(arguments) => validate::run(&arguments),
        Command::Schema(arguments) => schema::run(&arguments),
        Command::Iterlog(arguments) => iterlog::run(arguments),
        Command::Vacc(arguments) => vacc::run(arguments),
        Command::Otf2(arguments) => otf2::run(arguments),
        Command::Nvbench(arguments) => nvbench::run(arguments),
        Command::Profile(arguments) => profile::run(&arguments),
        Command::Explain(arguments) => explain::run(&arguments),
        Command::Import(arguments) => import::run(&arguments),
        Command::Compare(arguments) => compare::run(&arguments),
        Command::Ab(arguments) => ab::run(&arguments),
        Command::Bisect(arguments) => bisect::run(&arguments),
        Command::History(arguments) => history::run(&arguments),
        Command::Report(arguments) => report::run(&arguments),
        Command::Plot(arguments) => plot::run(&arguments),
        Command::Completions(arguments) => manual::completions(&arguments, Arguments::command()),
        Command::Man(arguments) => manual::man(&arguments, Arguments::command()),
        Command::Doctor(arguments) => doctor::run(&arguments),
        Command::Serve(arguments) => serve::run(&arguments),
    }
}
