//! The flags of a paired run, and the options that they stand for.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use super::progress::Progress;
use crate::cli::commands::compare::Metrics;
use crate::cli::console;
use crate::cli::job_options::{Extraction, Running};
use crate::cli::options::{Files, Sampling, seconds};
use crate::cli::server_options::Serving;
use crate::judge::compare::{FEWEST_ROUNDS, Gate};
use crate::measure::command::{Invocation, Job, Place, RESOURCES, Signals};
use crate::measure::paired::{Event, Pairing, Profiler, Profiling, RoundLimits};
use crate::measure::suite::runs_a_suite;
use crate::measure::{Warning, assignments};
use crate::model::{Derived, PerfResult};
use crate::support::{Error, IoContext, Result, some_of};

#[derive(clap::Args)]
// `--threshold` has `run`'s meaning here.
#[command(mut_arg("name", |name| name.help("The test's name [default: the commands, or their programs if that is long]")))]
pub(crate) struct PairingFlags {
    #[command(flatten)]
    pub(crate) limits: Metrics,
    /// Stop after this many rounds, each of which runs both sides once
    #[arg(long, value_name = "N", default_value_t = 40, value_parser = clap::value_parser!(u32).range(1..=10_000), help_heading = "Rounds")]
    max_rounds: u32,
    /// Go on for this many rounds even if all is settled, to see what happens only now and then
    #[arg(
        long,
        value_name = "N",
        default_value_t = 0,
        hide_default_value = true,
        help_heading = "Rounds"
    )]
    min_rounds: u32,
    /// Begin no round that would end later than this after the first began
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = "Rounds")]
    budget: Option<Duration>,
    /// Draw the order within the pairs from this number [default: a random one]
    #[arg(long, value_name = "N", help_heading = "Rounds")]
    seed: Option<u64>,
    /// Run each side this many times in a row in each round, and take their median as one value
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..), help_heading = "Rounds")]
    block: u32,
    /// Then profile both sides and say why: with perf, py-spy, or a command that writes to {profile}
    #[arg(long, value_name = "PROFILER", conflicts_with = "server")]
    profile: Option<Profiler>,
    /// How many profiles each side gets
    #[arg(long, value_name = "N", default_value_t = 5, requires = "profile", value_parser = clap::value_parser!(u32).range(1..=100))]
    profile_runs: u32,
    /// Keep each commit's worktree and build in this folder, and use those that are there
    #[arg(long, value_name = "DIR")]
    keep_builds: Option<PathBuf>,
    /// Show no progress
    #[arg(short, long, help_heading = "Output")]
    quiet: bool,
    #[command(flatten)]
    running: Running,
    #[command(flatten)]
    extraction: Extraction,
    #[command(flatten)]
    serving: Serving,
    #[command(flatten)]
    sampling: Sampling,
    #[command(flatten)]
    pub(in crate::cli) files: Files,
}

impl PairingFlags {
    pub(crate) fn progress(&self) -> Progress {
        let others_print = self.running.steps().next().is_some();
        Progress::new(self.quiet, others_print, self.max_rounds, self.files.quoted_output())
    }

    /// Finds the faults in the flags before anything is built. `words` are the base's command.
    pub(crate) fn pairing<'a>(
        &'a self,
        words: &[OsString],
        gate: &Gate,
        report: &'a dyn Fn(Event),
    ) -> Result<Pairing<'a>> {
        let command = Invocation { argv: words.to_vec(), place: Place::default() };
        let mut job = self.running.job(command, &self.extraction)?;
        job.repeat = self.block;
        job.server_plan = self.serving.plan(&self.files.output);
        let derived = self.extraction.derived(runs_a_suite(words))?;
        if !runs_a_suite(words) {
            check_that_a_metric_is_judged(&job, &derived, gate)?;
        }
        if self.min_rounds > self.max_rounds {
            return Err(Error::usage("--min-rounds is above --max-rounds; raise that as well"));
        }
        let may_be_exact = gate.rules.iter().any(|rule| rule.exact == Some(true));
        if self.max_rounds < FEWEST_ROUNDS && !may_be_exact {
            report(Event::Warning(Warning::TooFewRoundsAllowed));
        }
        self.profile.iter().try_for_each(Profiler::check)?;
        let session = self.sampling.session(&self.files)?;
        let settings = self.files.settings();
        let mut description = PerfResult::new("test");
        let _ = assignments::apply(&self.running.set, session.clone(), &mut description)?;
        settings.layout.check_result(&description)?;
        console::warn(self.files.unknown_keys(description.extra.keys()));
        let metrics = job.extractor.rules().iter().map(|rule| &rule.metric);
        let metrics = metrics.chain(derived.iter().map(|derived| &derived.metric));
        let names: Vec<&String> = metrics.map(|metric| &metric.name).collect();
        let setup = (&self.running.name, &self.serving.server, &settings.labels.environment);
        let fingerprint = format!("{names:?} {setup:?}");
        Ok(Pairing {
            kept_builds: self.keep_builds.clone(),
            fingerprint,
            job,
            base_server: None,
            derived,
            rounds: RoundLimits {
                least: self.min_rounds,
                most: self.max_rounds,
                budget: self.budget,
            },
            seed: self.seed,
            profiling: self
                .profile
                .clone()
                .map(|profiler| Profiling { profiler, runs: self.profile_runs }),
            name: self.running.name.clone(),
            assignments: &self.running.set,
            session,
            output: self.files.output.clone(),
            run_id_prefix: settings.run_id.unwrap_or("ab".to_owned()),
            report,
        })
    }

    pub(crate) fn catch_signals(&self) -> Result<Signals> {
        Signals::for_a_child().cannot("catch signals to record in", &self.files.output)
    }
}

fn check_that_a_metric_is_judged(job: &Job, derived: &[Derived], gate: &Gate) -> Result<()> {
    let mut metrics: Vec<&str> = Vec::new();
    metrics.extend(job.extractor.rules().iter().map(|rule| rule.metric.name.as_str()));
    metrics.extend(derived.iter().chain(&gate.derived).map(|derived| derived.metric.name.as_str()));
    metrics.extend(job.server_plan.as_ref().map(|_| "server_startup_time"));
    metrics.extend(RESOURCES.map(|(name, _)| name));
    if metrics.iter().any(|metric| gate.selects(metric)) {
        return Ok(());
    }
    Err(Error::Usage(format!(
        "--only and --ignore leave none of the metrics {}; define yours with --metric or --preset, \
         or put {{results}} into the command",
        some_of(&metrics, 8)
    )))
}
