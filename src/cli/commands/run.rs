//! `perfscribe run`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::cli::job_options::{Extraction, Running, default_name};
use crate::cli::options::{Files, Sampling, seconds};
use crate::cli::process::{
    Invocation, Job, JobResult, Output, Place, Placeholders, SHELL, Signals, TimingPipe,
    command_line, mentions,
};
use crate::cli::sweep::{self, Axis};
use crate::cli::{NEGATIVE_VERDICT, UNUSABLE, assignments, console, summary};
use crate::model::{Derived, Incomplete, Outcome, PerfResult, State};
use crate::post::Request;
use crate::session::{Session, Test};
use crate::support::{Error, IoContext, Result};

const REPEAT_UNDER_LAUNCHER: &str = "each rank repeats on its own, and an MPI program can start only once in a launch; \
    to repeat the job, wrap the launcher: perfscribe run --repeat N -- mpirun ...";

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
    /// Give the command to a shell, whose start is measured too [default: /bin/sh]
    #[arg(long, value_name = "SHELL", num_args = 0..=1, require_equals = true, default_missing_value = SHELL)]
    shell: Option<OsString>,
    /// Afterwards add the findings of iterlog, vacc, otf2 or nvbench on PATH to the result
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
    sampling: Sampling,
    #[command(flatten)]
    files: Files,
}

/// One test of a sweep, or the only one.
struct Case {
    description: PerfResult,
    job: Job,
    values: Placeholders,
    derived: Vec<Derived>,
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

    fn cases(&self) -> Result<Vec<Case>> {
        let (command, axes) = (self.invocation(), Axis::all(&self.parameter_list)?);
        for Axis { name, .. } in &axes {
            if !command.argv.iter().chain(self.running.steps()).any(|word| mentions(word, name)) {
                return Err(Error::Usage(format!(
                    "-L {name}: the command has no {{{name}}}, so every value would run the same; put it there, or in --prepare"
                )));
            }
        }
        let derived = self.extraction.derived(!self.post.is_empty())?;
        let case = |values: Placeholders| {
            let mut job = self.running.job(&command, &self.extraction, &values)?;
            (job.repeat, job.min_time) = (self.repeat, self.min_time.unwrap_or_default());
            if job.output == Output::Saved && !self.quiet {
                job.output = Output::SavedAndShown;
            }
            let mut description = PerfResult::new(self.name(&command, &values));
            description.command_str = Some(command_line(&job.command.argv));
            description.parameters = sweep::parameters(&values);
            Ok(Case { description, job, values, derived: derived.clone() })
        };
        let cases = sweep::combinations(&axes).map(case).collect::<Result<Vec<_>>>()?;
        sweep::check_names(cases.iter().map(|case| &case.description)).map(|()| cases)
    }
}

pub(crate) fn run(arguments: Arguments) -> Result<u8> {
    let (Arguments { running, sampling, files, .. }, mut cases) = (&arguments, arguments.cases()?);
    // Signals are caught before the clocks are locked, so that none can leave them locked.
    let mut signals = Signals::for_a_child().cannot("catch signals to record in", &files.output)?;
    if let Some(report) = &arguments.report_to {
        let timing = TimingPipe::inherited(arguments.timing_to);
        return run_and_report(cases.remove(0), &mut signals, report, timing);
    }
    let command = cases[0].job.command.argv.clone();
    let without_fields = sampling.session(files)?.workload(|it| it.command = command);
    let mut builder = without_fields.clone();
    for Case { description, .. } in &mut cases {
        builder = assignments::apply(&running.set, without_fields.clone(), description)?;
        files.settings().layout.check_result(description)?;
    }
    console::warn(files.unknown_keys(cases[0].description.extra.keys()));
    let session = builder.open()?;
    console::warn(session.take_warnings());
    let closing_line = files.closing_line(session.is_journal_only());

    let (mut session, mut results, mut exit_code) = (Some(session), Vec::new(), 0);
    let count = cases.len();
    for (index, case) in cases.into_iter().enumerate() {
        let (result, code) =
            run_case(case, &arguments, &mut session, index + 1 == count, &mut signals)?;
        let is_rejected = arguments.fail_on_invalid
            && result.as_ref().is_ok_and(|it| it.state != Some(State::Valid));
        let own = match &result {
            _ if code != 0 => code,
            Err(_) => UNUSABLE,
            Ok(_) => {
                if is_rejected {
                    NEGATIVE_VERDICT
                } else {
                    0
                }
            }
        };
        exit_code =
            if exit_code == 0 || session.is_none() && index + 1 < count { own } else { exit_code };
        match result {
            Ok(result) => {
                console::tell(&format!("\n{}", summary::of_result(&result, &[])));
                results.push(result);
            }
            Err(error) => {
                console::error(&error.to_string());
                return Ok(exit_code);
            }
        }
        if session.is_none() {
            break;
        }
    }
    console::tell(&(sweep::ranking(&results) + &closing_line));
    Ok(exit_code)
}

/// Returns the recorded result and the command's exit code. After the last case, or an interrupt, the
/// session is closed, so that a slow reader of the output does not hold it open.
fn run_case(
    Case { description, job, values, derived }: Case,
    arguments: &Arguments,
    open: &mut Option<Session>,
    is_last: bool,
    signals: &mut Signals,
) -> Result<(Result<PerfResult>, u8)> {
    let session = open.take().expect("no case runs once the session is closed");
    let mut test = session.start(description)?;
    let mut ended = job.run(Some(&mut test), signals)?;
    let (outcome, reason, exit_code) = (ended.outcome, ended.reason.clone(), ended.exit_code);
    test.stop_measuring();
    let rank = test.result().rank;
    if rank == Some(0) && (job.repeat > 1 || !job.min_time.is_zero()) {
        ended.warnings.push(REPEAT_UNDER_LAUNCHER.to_owned());
    }
    if !matches!(outcome, Outcome::Interrupted | Outcome::NotStarted) && rank.unwrap_or(0) == 0 {
        let mut requests = arguments.post.clone();
        requests.iter_mut().for_each(|request| request.input = values.path(&request.input));
        post_process(&requests, &mut test, signals, &mut ended);
    }
    if outcome == Outcome::Passed {
        test.derive(&derived);
    }
    let mut recorded = test.finish_as(outcome, reason);
    job.clean_up(&mut ended, signals);
    if !is_last {
        ended.flush_output(signals);
    }
    let (is_stopped, mut warnings) =
        (ended.outcome == Outcome::Interrupted, session.take_warnings());
    let exit_code = if is_stopped && !is_last { ended.exit_code } else { exit_code };
    if is_stopped && !is_last {
        session.mark_incomplete(Incomplete::Interrupted);
    }
    if is_last || is_stopped {
        recorded = session.close().map(|last| warnings.extend(last)).and(recorded);
    } else {
        *open = Some(session);
    }
    ended.flush_output(signals);
    console::warn(ended.warnings.into_iter().chain(warnings));
    Ok((recorded, exit_code))
}

/// The result is recorded even if this fails or is interrupted.
fn post_process(
    requests: &[Request],
    test: &mut Test,
    signals: &mut Signals,
    ended: &mut JobResult,
) {
    for request in requests {
        let input = request.input.display();
        match signals.run_interruptibly(request.job(test)) {
            Some(Ok(processed)) => {
                processed.attach(test);
                ended.warnings.extend(processed.warnings);
            }
            Some(Err(error)) => ended.warnings.push(format!("--post {input}: {error}")),
            None => {
                let problem = "interrupted; the result is recorded without it";
                ended.warnings.push(format!("--post {input}: {problem}"));
                return ended.interrupt(libc::SIGINT);
            }
        }
    }
}

/// Measures the command for a test that another process records, as the pytest fixture's `run` is.
fn run_and_report(
    Case { description, job, derived, .. }: Case,
    signals: &mut Signals,
    report: &Path,
    mut timing: TimingPipe,
) -> Result<u8> {
    let _ = rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::TERM));
    let mut ended = job.run_announcing(None, signals, || timing.begin())?;
    drop(timing);
    ended.flush_output(signals);
    job.clean_up(&mut ended, signals);
    console::warn(ended.warnings);
    let PerfResult { perf_case_name, command_str, .. } = description;
    let mut result = PerfResult { perf_case_name, command_str, ..ended.figures };
    result.conclude(ended.outcome, Some(ended.reason).filter(|reason| !reason.is_empty()));
    result.derive(&derived);
    console::warn(result.omissions.clone());
    let json = serde_json::to_vec(&result).expect("results have only text for keys");
    std::fs::write(report, json).cannot("write", report).map(|()| ended.exit_code)
}
