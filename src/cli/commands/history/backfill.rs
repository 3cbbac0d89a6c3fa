//! `perfscribe history backfill`.

use std::ffi::OsString;
use std::path::PathBuf;

use super::DEFAULT_FOLDER;
use crate::cli::console::{self, counted, printable_path};
use crate::cli::paired::{PairingFlags, describe_alone, exit_code};
use crate::judge::history::{Labels, Store};
use crate::measure::Warning;
use crate::measure::backfill::{Backfill, Event};
use crate::measure::paired::{self, Stop};
use crate::measure::revisions::{Range, Repository};
use crate::support::{Error, Result};

/// Measure earlier commits, so that the history has a trend from its first day
///
/// Builds each commit in a worktree, and measures all of them in interleaved rounds, so that the
/// machine's drift cancels. After Ctrl-C, the same command goes on where it stopped.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  perfscribe history backfill --last 30 --build make --name gemm -- ./gemm
  perfscribe history backfill --tags 'v2.*' -- pytest --perfscribe={results}")]
#[command(group = clap::ArgGroup::new("commits").required(true))]
#[command(mut_arg("max_rounds", |rounds| rounds.help("Stop after this many rounds, each of which runs every commit once")))]
#[command(mut_arg("profile", |profile| profile.hide(true)), mut_arg("profile_runs", |runs| runs.hide(true)))]
pub(super) struct Arguments {
    /// The latest commits of HEAD, along its first parents
    #[arg(long, value_name = "N", group = "commits", value_parser = clap::value_parser!(u32).range(1..))]
    last: Option<u32>,
    /// The commits from A to B
    #[arg(long, value_name = "A..B", group = "commits")]
    revs: Option<String>,
    /// The tags that match, where `*` is any text
    #[arg(long, value_name = "PATTERN", group = "commits")]
    tags: Option<String>,
    /// Only the commits that touch this folder or file
    #[arg(long, value_name = "DIR")]
    path: Vec<PathBuf>,
    /// A shell command that builds each commit; one that fails is stepped over
    #[arg(long, value_name = "COMMAND")]
    build: Option<OsString>,
    /// The history's folder
    #[arg(long, value_name = "DIR", default_value = DEFAULT_FOLDER)]
    history: PathBuf,
    /// The machine's name [default: its GPU model, or else its CPU model]
    #[arg(long, value_name = "NAME")]
    machine: Option<String>,
    /// The branch that the commits count for [default: the checkout's]
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// The command and its arguments, or one line for a shell, after --
    #[arg(required = true, last = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    pairing: PairingFlags,
}

impl Arguments {
    fn range(&self) -> Range<'_> {
        match (&self.revs, &self.tags) {
            (Some(range), _) => Range::Between(range),
            (_, Some(pattern)) => Range::Tags(pattern),
            _ => Range::Last(self.last.unwrap_or(1)),
        }
    }
}

pub(super) fn run(arguments: &Arguments) -> Result<u8> {
    let flags = &arguments.pairing;
    let gate = flags.limits.gate()?;
    let progress = flags.progress();
    let show = |event: paired::Event| match event {
        // That is about the verdict of a pair.
        paired::Event::Warning(Warning::TooFewRoundsAllowed) => {}
        event => progress.show(event),
    };
    let pairing = flags.pairing(&arguments.command, &gate, &show)?;
    if pairing.profiling.is_some() {
        return Err(Error::usage("--profile is for `ab` and `bisect`"));
    }
    let repository = Repository::here()?;
    let commits = repository.commits_of(&arguments.range(), &arguments.path)?;
    let store = Store::create(&arguments.history)?;
    let most_rounds = pairing.rounds.most;
    let report = |event: Event| match event {
        Event::Resumed { measurements } => {
            progress
                .say(&format!("Going on after {}", counted(measurements.into(), "measurement")));
        }
        Event::Reused(folder) => console::tell(&format!(
            "These commits were measured before. To measure them again, remove {}\n",
            printable_path(folder)
        )),
        Event::SteppedOver(commit, failure) => {
            console::warn([format!(
                "{} is stepped over: {}",
                commit.short(),
                describe_alone(failure)
            )]);
        }
        Event::FailedOnce(commit, failure) => console::warn([format!(
            "{} counts with its other rounds only: {}",
            commit.short(),
            describe_alone(failure)
        )]),
        Event::RoundEnded { round, commits } => {
            progress.say(&format!(
                "Round {round} of at most {most_rounds}: {}",
                counted(commits as u64, "commit")
            ));
        }
    };
    let backfill = Backfill {
        repository: &repository,
        commits: &commits,
        build: arguments.build.as_deref(),
        command: &arguments.command,
        gate: &gate,
        report: &report,
    };
    let runs = match backfill.run(pairing, &mut flags.catch_signals()?) {
        Ok(runs) => runs,
        Err(stop) => {
            if matches!(stop, Stop::Interrupted(_)) {
                progress.say("The same command goes on from here");
            }
            return exit_code(stop);
        }
    };

    let branch = arguments.branch.clone().or_else(|| repository.branch());
    let labels = Labels { machine: arguments.machine.clone(), branch, ..Labels::default() };
    let added = store.add(&[runs], &labels)?;
    console::warn(added.warnings.into_iter().chain(added.errors));
    let all = counted(commits.len() as u64, "commit");
    let mut line =
        format!("Added {} of {all} to {}", added.runs, printable_path(&arguments.history));
    if added.known_runs > 0 {
        line += &format!("; it had {} already", added.known_runs);
    }
    console::print(&(line + "\n")).map(|()| 0)
}
