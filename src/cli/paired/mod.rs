//! Runs two commands in pairs until their difference is settled, for `ab` and `bisect`.

mod git;
mod progress;
mod rounds;
mod suite;
mod worktree;

use std::ffi::OsString;
use std::time::Duration;

pub(super) use self::git::{Commit, Repository};
use self::suite::Suite;
pub(super) use self::worktree::Worktree;
use super::commands::compare::Metrics;
use super::job_options::{Extraction, Running, default_name};
use super::options::{Files, Sampling, seconds};
use super::process::{Invocation, JobResult, Place, Placeholders, RESOURCES, Signals};
use super::{assignments, console};
use crate::judge::compare::{Gate, Row};
use crate::model::{PerfResult, Side};
use crate::support::{Error, IoContext, Result, some_of};

/// The test has no interval before this round.
const FEWEST_ROUNDS: u32 = 7;

#[derive(clap::Args)]
// `--threshold` has `run`'s meaning here.
#[command(mut_arg("name", |name| name.help("The test's name [default: the commands]")))]
pub(super) struct Pairing {
    /// Stop after this many rounds, each of which runs both sides once
    #[arg(long, value_name = "N", default_value_t = 40, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    max_rounds: u32,
    /// Go on for this many rounds even if all is settled, to see what happens only now and then
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    min_rounds: u32,
    /// Begin no round that would end later than this after the first began
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    budget: Option<Duration>,
    /// Draw the order within the pairs from this number [default: a random one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Show no progress
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    running: Running,
    #[command(flatten)]
    pub(super) limits: Metrics,
    #[command(flatten)]
    extraction: Extraction,
    #[command(flatten)]
    sampling: Sampling,
    #[command(flatten)]
    pub(super) files: Files,
}

/// One side: what it runs, and in which worktree.
#[derive(Clone, Copy)]
pub(super) struct Contender<'a> {
    /// One word is a line for a shell, and several are a program and its arguments.
    pub(super) words: &'a [OsString],
    pub(super) worktree: Option<&'a Worktree<'a>>,
}

impl Contender<'_> {
    fn invocation(self) -> Invocation {
        let place =
            Place { lacks_input: true, ..self.worktree.map(Worktree::place).unwrap_or_default() };
        match self.words {
            [script] => Invocation::shell(script, &place),
            argv => Invocation { argv: argv.to_vec(), place },
        }
    }

    fn name(self) -> String {
        match self.words {
            [script] => script.to_string_lossy().into_owned(),
            argv => default_name(argv),
        }
    }
}

/// The first row of a metric of the user's, or else of the wall time, or else of another resource.
pub(super) fn foremost<'a>(rows: impl Iterator<Item = &'a Row>) -> Option<&'a Row> {
    rows.min_by_key(|row| RESOURCES.iter().position(|(name, _)| row.metric == *name))
}

/// Its path is absolute, since commands run in other folders.
fn temporary_folder() -> Result<tempfile::TempDir> {
    let parent = std::env::temp_dir();
    tempfile::Builder::new().prefix("perfscribe-").tempdir_in(&parent).cannot("write in", &parent)
}

/// Why there is no verdict.
pub(super) enum Stop {
    /// With the exit code that a shell would report.
    Interrupted(u8),
    /// A side could not be built or measured. With the cause and the log's path.
    Failed(Side, String),
    Error(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl Stop {
    /// A command may catch the signal and exit with 0, which must not pass for a verdict.
    fn interrupted(ended: &JobResult) -> Self {
        Self::Interrupted(if ended.exit_code > 128 {
            ended.exit_code
        } else {
            128 + libc::SIGINT as u8
        })
    }

    pub(super) fn exit_code(self) -> Result<u8> {
        match self {
            Self::Interrupted(code) => {
                console::tell("Interrupted\n");
                Ok(code)
            }
            Self::Failed(_, cause) => Err(Error::Usage(cause)),
            Self::Error(error) => Err(error),
        }
    }
}

impl Pairing {
    /// Finds the faults in the options before anything is built, and catches the signals.
    pub(super) fn begin(
        &self,
        words: &[OsString],
        gate: &Gate,
        shares_files: bool,
    ) -> Result<Signals> {
        let (contender, mut description) =
            (Contender { words, worktree: None }, PerfResult::new("test"));
        let job = self.running.job(
            &contender.invocation(),
            &self.extraction,
            &Placeholders::default(),
        )?;
        let own = job.extractor.rules().iter().map(|rule| rule.metric.name.as_str());
        let derived = self.extraction.derived(Suite::is_in(words))?;
        let own = own.chain(derived.iter().chain(&gate.derived).map(|it| it.metric.name.as_str()));
        let metrics = Vec::from_iter(own.chain(RESOURCES.map(|(name, _)| name)));
        if !Suite::is_in(words) && !metrics.iter().any(|metric| gate.selects(metric)) {
            return Err(Error::Usage(format!(
                "--only and --ignore leave none of the metrics {}; define yours with --metric or --preset, or put {{results}} into the command",
                some_of(&metrics, 8)
            )));
        }
        if self.min_rounds > self.max_rounds {
            return Err(Error::usage("--min-rounds is above --max-rounds; raise that as well"));
        }
        console::warn((self.max_rounds < FEWEST_ROUNDS).then(|| {
            format!("it takes {FEWEST_ROUNDS} rounds to settle anything, so --max-rounds leaves all inconclusive")
        }));
        console::warn((shares_files && job.logs.iter().any(|log| log.whole)).then(|| {
            "both sides search all of --whole-log, so each may find the other's values; empty it with --prepare, or give --log".to_owned()
        }));
        let _ = assignments::apply(
            &self.running.set,
            self.sampling.session(&self.files)?,
            &mut description,
        )?;
        self.files.settings().layout.check_result(&description)?;
        console::warn(self.files.unknown_keys(description.extra.keys()));
        Signals::for_a_child().cannot("catch signals to record in", &self.files.output)
    }

    pub(super) fn tell(&self, line: &str) {
        if !self.quiet {
            console::tell(&(console::printable(line) + "\n"));
        }
    }
}
