//! `perfscribe ab`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::slice;

use crate::cli::console;
use crate::cli::paired::{PairingFlags, exit_code};
use crate::cli::verdicts::Listing;
use crate::judge::note::Note;
use crate::measure::command::{Invocation, Place};
use crate::measure::paired::{Event, Revisions};
use crate::measure::revisions::Repository;
use crate::support::{Error, Result};

/// Settle whether one command or commit is slower than another, even on a noisy machine
///
/// Runs the two in pairs, in random order, until each metric is regressed, improved or unchanged.
/// {results} in a command is a fresh path, from which a whole suite's results are read. Exits 1 on a
/// regression or too few rounds, and 2 if a side fails or both would run the same code.
#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("sides").args(["base_rev", "base_server"]).multiple(true)))]
#[command(after_help = "\
Examples:
  perfscribe ab --base old/gemm --new new/gemm --metric 'latency:ms=took ([0-9.]+)'
  perfscribe ab --base-rev main --new-rev HEAD --build make -- pytest --perfscribe={results}")]
pub(crate) struct Arguments {
    /// The shell command that is known to be good
    #[arg(long, value_name = "COMMAND", conflicts_with = "command")]
    base: Option<OsString>,
    /// The shell command to judge
    #[arg(long, value_name = "COMMAND", conflicts_with = "command")]
    new: Option<OsString>,
    /// Run the base in a worktree of this commit
    #[arg(long, value_name = "REV")]
    base_rev: Option<String>,
    /// Run the new side in a worktree of this commit [default: HEAD with your uncommitted changes]
    #[arg(long, value_name = "REV", requires = "base_rev")]
    new_rev: Option<String>,
    /// A shell command that builds each worktree, once
    #[arg(long, value_name = "COMMAND", requires = "base_rev")]
    build: Option<OsString>,
    /// Measure nothing if the revisions do not differ in this folder or file
    #[arg(long, value_name = "DIR", requires = "base_rev")]
    path: Vec<PathBuf>,
    /// The base's server, where --server is the new side's; they take turns, one at a time
    #[arg(long, value_name = "COMMAND", requires = "server")]
    base_server: Option<OsString>,
    /// With --base-rev or --base-server, the command for both sides, after --
    #[arg(last = true, requires = "sides")]
    command: Vec<OsString>,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    pairing: PairingFlags,
}

impl Arguments {
    fn commands(&self) -> Result<[&[OsString]; 2]> {
        let commands =
            match (&self.base, &self.new, self.base_rev.is_some() || self.base_server.is_some()) {
                (Some(base), Some(new), _) => [base, new].map(slice::from_ref),
                (Some(both), None, true) | (None, Some(both), true) => [slice::from_ref(both); 2],
                _ => [&self.command[..]; 2],
            };
        if commands.iter().any(|words| words.first().is_none_or(|word| word.is_empty())) {
            return Err(Error::usage(
                "give --base and --new a command each, or --base-rev and one command after --",
            ));
        }
        Ok(commands)
    }
}

pub(crate) fn run(arguments: &Arguments) -> Result<u8> {
    let flags = &arguments.pairing;
    let commands = arguments.commands()?;
    let gate = flags.limits.gate()?;
    if let Some(base) = arguments.base_rev.as_deref().filter(|_| !arguments.path.is_empty())
        && !Repository::here()?.differ_in(base, arguments.new_rev.as_deref(), &arguments.path)?
    {
        return arguments.listing.print_untouched(&arguments.path);
    }
    let progress = flags.progress();
    let show = |event: Event| progress.show(event);
    let mut pairing = flags.pairing(commands[0], &gate, &show)?;
    let base_server = arguments.base_server.as_ref();
    pairing.base_server = base_server.map(|line| Invocation::shell(line, &Place::default()));
    let mut signals = flags.catch_signals()?;
    let measured = match &arguments.base_rev {
        Some(base) => {
            let revisions = Revisions {
                base,
                new: arguments.new_rev.as_deref(),
                build: arguments.build.as_deref(),
            };
            pairing.compare_revisions(commands, &revisions, &gate, &mut signals)
        }
        None => pairing.compare_commands(commands, &gate, &mut signals),
    };
    let mut measured = match measured {
        Ok(measured) => measured,
        Err(stop) => return exit_code(stop),
    };
    console::tell(&flags.files.closing_line(measured.is_journal_only));
    let mut judgement = gate.judge(measured.rounds.sides()?)?;
    if !arguments.listing.json && !arguments.listing.markdown {
        // A warning has said so while the rounds ran.
        judgement.notes.retain(|note| !matches!(note, Note::BusyInPairs { .. }));
    }
    judgement.profiled = measured.explanation.as_ref();
    arguments.listing.print(&judgement, false)
}
