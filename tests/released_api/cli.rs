//! `perfscribe::cli`.

use std::ffi::OsString;
use std::process::ExitCode;

use clap::ValueEnum;
use perfscribe::post::{Clock, SteadyState};

const _: fn() -> ExitCode = perfscribe::cli::main;

fn run_with(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    perfscribe::cli::run_with(arguments)
}

implements! { Clock: ValueEnum }
implements! { SteadyState: ValueEnum }
