//! `perfscribe ab`.

use std::ffi::OsString;
use std::slice;

use crate::cli::console;
use crate::cli::paired::{Contender, Pairing, Repository, Stop};
use crate::cli::verdicts::Listing;
use crate::judge::compare::Row;
use crate::model::Side;
use crate::support::{Error, Result};

/// Settle whether one command or commit is slower than another, even on a noisy machine
///
/// Runs the two in pairs, in random order, until each metric is regressed, improved or unchanged.
/// {results} in a command is a fresh path, from which a whole suite's results are read. Exits 1 on a
/// regression, and 2 if a side fails.
#[derive(clap::Args)]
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
    /// Run the new side in a worktree of this commit [default with --base-rev: HEAD]
    #[arg(long, value_name = "REV", requires = "base_rev")]
    new_rev: Option<String>,
    /// A shell command that builds each worktree, once
    #[arg(long, value_name = "COMMAND", requires = "base_rev")]
    build: Option<OsString>,
    /// With --base-rev, the command for both sides, after --
    #[arg(last = true, requires = "base_rev")]
    command: Vec<OsString>,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    pairing: Pairing,
}

impl Arguments {
    fn commands(&self) -> Result<[&[OsString]; 2]> {
        let commands = match (&self.base, &self.new, self.base_rev.is_some()) {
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
    settle(arguments).or_else(Stop::exit_code)
}

fn settle(arguments: &Arguments) -> Result<u8, Stop> {
    let (pairing, commands) = (&arguments.pairing, arguments.commands()?);
    let gate = pairing.limits.gate()?;
    let mut signals = pairing.begin(commands[0], &gate, arguments.base_rev.is_none())?;
    let repository = arguments.base_rev.as_ref().map(|_| Repository::here()).transpose()?;
    let mut worktrees = Vec::new();
    if let Some((repository, base)) = repository.as_ref().zip(arguments.base_rev.as_ref()) {
        let [base, new] = [
            repository.commit(base)?,
            repository.commit(arguments.new_rev.as_deref().unwrap_or("HEAD"))?,
        ];
        pairing.tell(&format!("The base is {base}, and the new side {new}"));
        if base == new && commands[0] == commands[1] {
            console::warn(["both sides are the same commit and command".to_owned()]);
        }
        if repository.commit("HEAD").is_ok_and(|head| head == new)
            && repository.has_uncommitted_changes()
        {
            console::warn([
                "the checkout's uncommitted changes are no part of the new side; commit them first"
                    .to_owned(),
            ]);
        }
        for side in [(Side::Base, &base), (Side::New, &new)] {
            worktrees.push(pairing.build(
                repository,
                side,
                arguments.build.as_deref(),
                &mut signals,
            )?);
        }
    }
    let contenders =
        [0, 1].map(|side| Contender { words: commands[side], worktree: worktrees.get(side) });
    let is_settled = |rows: &[Row]| rows.iter().all(|row| row.more_rounds.is_none());
    let measured = pairing.measure(contenders, &gate, &mut signals, is_settled);
    let mut measured = measured.inspect_err(|stop| {
        if matches!(stop, Stop::Interrupted(_)) {
            pairing.tell(&format!(
                "`perfscribe compare {}` judges the rounds so far",
                pairing.files.quoted_output()
            ));
        }
    })?;
    console::tell(&pairing.files.closing_line(measured.is_journal_only));
    Ok(arguments.listing.print(&gate.judge(measured.rounds.sides()?)?, false)?)
}
