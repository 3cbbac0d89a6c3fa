//! `perfscribe run`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::cli::given::given_results;
use crate::cli::job_options::{Extraction, Running};
use crate::cli::options::{Files, Sampling, seconds};
use crate::cli::ranking::ranking;
use crate::cli::server_options::Serving;
use crate::cli::{NEGATIVE_VERDICT, UNUSABLE, console, summary, warnings};
use crate::measure::assignments;
use crate::measure::command::{
    Invocation, Output, Place, Placeholders, SHELL, Signals, TimingPipe, command_line,
    default_name, mentions,
};
use crate::measure::suite::Suite;
use crate::measure::sweep::{self, Axis, Bound, Case, Ending, Event, Sweep};
use crate::model::{PerfResult, State};
use crate::post::Request;
use crate::session::Session;
use crate::support::{Error, IoContext, Result};

/// Run a command and record it as one test, or sweep it over parameters
///
/// The command's output passes through and is saved. The summary goes to standard error. Exits as
/// the command did: 124 for a timeout, 127 if it was not found, 128 + N for signal N.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  perfscribe run --repeat 5 --metric 'latency:ms=took ([0-9.]+) ms' -- ./benchmark --size 1k
  perfscribe run -L level 1,6,9 --warmup 1 --min-time 2 --shell -- 'gzip -{level} < data | wc -c'
  perfscribe run --preset trtllm-bench --name 'test_perf.py::test_perf[llama]' -- trtllm-bench ...")]
pub(crate) struct Arguments {
    #[command(flatten)]
    running: Running,
    /// Measure this many runs; each metric is their median and keeps them as its samples
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    repeat: u32,
    /// Repeat until the measured runs have taken this long in all
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    min_time: Option<Duration>,
    /// Run a test for each value, which takes the place of {NAME}; several give every combination
    #[arg(short = 'L', long, num_args = 2, value_names = ["NAME", "A,B,C"], allow_hyphen_values = true, conflicts_with = "report_to")]
    parameter_list: Vec<String>,
    /// Also record the sweep's best throughput among the loads at which this metric is at most MAX
    #[arg(long, value_name = "METRIC=MAX", requires = "parameter_list")]
    within: Vec<Bound>,
    /// Give the command to a shell, whose start is measured too [default: /bin/sh]
    #[arg(long, value_name = "SHELL", num_args = 0..=1, require_equals = true, default_missing_value = SHELL)]
    shell: Option<OsString>,
    /// Afterwards add the findings of profile, iterlog, vacc, otf2 or nvbench on PATH to the result
    #[arg(long, value_name = "KIND:PATH", conflicts_with = "report_to")]
    post: Vec<Request>,
    /// Exit 1 when the command exits 0 but its result is not valid
    #[arg(long)]
    fail_on_invalid: bool,
    /// Save the command's output without passing it through
    #[arg(short, long)]
    quiet: bool,
    /// Record nothing, and write the result to this file as JSON
    #[arg(long, value_name = "FILE", hide = true)]
    report_to: Option<PathBuf>,
    /// Write a byte to this descriptor when the measured runs begin, and close it when they end
    #[arg(long, value_name = "FD", hide = true, requires = "report_to")]
    timing_to: Option<i32>,
    /// The command and its arguments, after --
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    extraction: Extraction,
    #[command(flatten)]
    serving: Serving,
    #[command(flatten)]
    sampling: Sampling,
    #[command(flatten)]
    files: Files,
}

impl Arguments {
    fn invocation(&self) -> Invocation {
        let (shell, words) = match (&self.shell, &self.command[..]) {
            (Some(_), [shell, dashes, words @ ..]) if dashes == "--" && !words.is_empty() => {
                (Some(shell), words)
            }
            (shell, words) => (shell.as_ref(), words),
        };
        let argv = match shell.filter(|shell| *shell != "none") {
            Some(shell) => vec![shell.clone(), "-c".into(), words.join(" ".as_ref())],
            None => words.to_vec(),
        };
        Invocation { argv, place: Place::default() }
    }

    /// A parameter that is no part of the name is added to it.
    fn name(&self, command: &Invocation, values: &Placeholders) -> String {
        let pattern = match (&self.running.name, &command.argv[..]) {
            (Some(name), _) => name.clone(),
            (None, [_, _, script]) if self.shell.is_some() => script.to_string_lossy().into_owned(),
            (None, argv) => command_line(argv),
        };
        let name = match self.running.name.is_some() || self.shell.is_some() {
            true => values.text(&pattern),
            false => default_name(&values.words(&command.argv)),
        };
        sweep::labelled(name, values.0.iter().filter(|(name, _)| !mentions(pattern.as_ref(), name)))
    }

    /// `None` unless the command has `{results}`, and that is no value of the sweep.
    fn suite(&self) -> Result<Option<Suite>> {
        let is_axis = self.parameter_list.iter().step_by(2).any(|name| name == "results");
        if is_axis || self.report_to.is_some() { Ok(None) } else { Suite::of(&self.command) }
    }

    fn cases(&self, suite: Option<&Suite>) -> Result<Vec<Case>> {
        let (command, axes) = (self.invocation(), Axis::all(&self.parameter_list)?);
        // One value may state a parameter that the file at {results} lacks.
        for Axis { name, .. } in axes.iter().filter(|axis| axis.varies() || suite.is_none()) {
            let steps = self.running.steps().chain(&self.serving.server);
            if !command.argv.iter().chain(steps).any(|word| mentions(word, name)) {
                return Err(Error::Usage(format!(
                    "-L {name}: the command has no {{{name}}}, so every value would run the same; put it there, or in --prepare"
                )));
            }
        }
        let mut template = self.running.job(command.clone(), &self.extraction)?;
        template.server_plan = self.serving.plan(&self.files.output);
        template.measures_resources = suite.is_none();
        template.repeat = self.repeat;
        template.min_time = self.min_time.unwrap_or_default();
        if template.output == Output::Saved && !self.quiet {
            template.output = Output::SavedAndShown;
        }
        let mut cases = Vec::new();
        for values in sweep::combinations(&axes) {
            let mut with_results = values.clone();
            with_results.0.extend(suite.into_iter().flat_map(|suite| suite.placeholders().0));
            let job = template.with(&command, &with_results)?;
            let mut description = PerfResult::new(self.name(&command, &values));
            description.command_str = Some(command_line(&values.invocation(&command)?.argv));
            description.parameters = sweep::parameters(&values);
            let is_of_server =
                |name: &str| self.serving.server.iter().any(|line| mentions(line, name));
            let of_server = values.0.iter().filter(|(name, _)| is_of_server(name));
            let server_name = sweep::labelled("server".to_owned(), of_server);
            cases.push(Case { description, job, values, server_name });
        }
        sweep::check_names(cases.iter().map(|case| &case.description))?;
        Ok(cases)
    }

    /// Also gives each case the fields that `--set` names.
    fn open_session(&self, cases: &mut [Case]) -> Result<Session> {
        let command = cases[0].job.command.argv.clone();
        let without_fields =
            self.sampling.session(&self.files)?.workload(|it| it.command = command);
        let mut builder = without_fields.clone();
        for Case { description, .. } in cases.iter_mut() {
            builder = assignments::apply(&self.running.set, without_fields.clone(), description)?;
            self.files.settings().layout.check_result(description)?;
        }
        console::warn(self.files.unknown_keys(cases[0].description.extra.keys()));
        builder.open()
    }

    fn exit_code_of(&self, ending: &Ending) -> u8 {
        let is_faulty = |result: &PerfResult| result.belongs_in_views() && !result.is_valid();
        match &ending.recorded {
            _ if ending.exit_code != 0 => ending.exit_code,
            Err(_) => UNUSABLE,
            Ok(result) if self.fail_on_invalid && result.state != Some(State::Valid) => {
                NEGATIVE_VERDICT
            }
            Ok(_)
                if self.fail_on_invalid
                    && ending.given.iter().chain(&ending.best).any(is_faulty) =>
            {
                NEGATIVE_VERDICT
            }
            Ok(_) => 0,
        }
    }

    /// That of an interrupt which left some of the `cases` out, or else the first that is not 0.
    fn exit_code(&self, endings: &[Ending], cases: usize) -> u8 {
        match endings.last() {
            Some(last) if last.is_interrupted && endings.len() < cases => self.exit_code_of(last),
            _ => endings
                .iter()
                .map(|ending| self.exit_code_of(ending))
                .find(|code| *code != 0)
                .unwrap_or(0),
        }
    }
}

pub(crate) fn run(arguments: Arguments) -> Result<u8> {
    let files = &arguments.files;
    let suite = arguments.suite()?;
    let mut cases = arguments.cases(suite.as_ref())?;
    let derived = arguments.extraction.derived(!arguments.post.is_empty() || suite.is_some())?;
    let sweep = Sweep {
        derived,
        suite: suite.as_ref(),
        bounds: &arguments.within,
        post: &arguments.post,
        report: &show,
    };
    // Signals are caught before the clocks are locked, so that none can leave them locked.
    let mut signals = Signals::for_a_child().cannot("catch signals to record in", &files.output)?;
    if let Some(report) = &arguments.report_to {
        let timing = TimingPipe::inherited(arguments.timing_to);
        return run_for_parent(&sweep, cases.remove(0), &mut signals, report, timing);
    }
    let session = arguments.open_session(&mut cases)?;
    let closing_line = files.closing_line(session.is_journal_only());
    let count = cases.len();
    let endings = sweep.run(cases, session, &mut signals)?;
    let exit_code = arguments.exit_code(&endings, count);
    let given = given_results(endings.iter().flat_map(|ending| &ending.given));
    let best = given_results(endings.iter().flat_map(|ending| &ending.best));
    let results: Result<Vec<PerfResult>> =
        endings.into_iter().map(|ending| ending.recorded).collect();
    match results {
        Ok(results) => console::tell(&(ranking(&results) + &given + &best + &closing_line)),
        Err(error) => console::error(&error.to_string()),
    }
    Ok(exit_code)
}

fn show(event: Event) {
    match event {
        Event::Warning(warning) => console::warn([warnings::text(warning)]),
        Event::Recorded(result) => console::tell(&format!("\n{}", summary::of_result(result, &[]))),
    }
}

/// Writes the result to `report`, for the parent process to record.
fn run_for_parent(
    sweep: &Sweep,
    case: Case,
    signals: &mut Signals,
    report: &Path,
    timing: TimingPipe,
) -> Result<u8> {
    let _ = rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::TERM));
    let (result, exit_code) = sweep.run_unrecorded(case, timing, signals)?;
    let json = serde_json::to_vec(&result).expect("results have only text for keys");
    std::fs::write(report, json).cannot("write", report)?;
    Ok(exit_code)
}
