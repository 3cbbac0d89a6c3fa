//! `perfscribe run`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::cli::assignments::Assignment;
use crate::cli::options::{Files, Sampling, seconds};
use crate::cli::process::{
    Extractor, Job, NamedLog, Preset, RESOURCES, Reduce, Rule, Signals, Threshold, command_line,
};
use crate::cli::{NEGATIVE_VERDICT, UNUSABLE, assignments, console, summary};
use crate::model::{Number, Outcome, PerfResult, State, nearest};
use crate::post::Request;
use crate::session::Test;
use crate::support::{Error, IoContext, Result};

/// Run a command and record it as one test
///
/// The command's output passes through and is saved. The summary goes to standard error. Exits as
/// the command did: 124 for a timeout, 127 if it was not found, 128 + N for signal N.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  perfscribe run --repeat 5 --metric 'latency:ms=took ([0-9.]+) ms' -- ./benchmark --size 1k
  perfscribe run --preset trtllm-bench --name 'perf/test_perf.py::test_perf[llama]' -- trtllm-bench ...")]
pub(crate) struct Arguments {
    /// The test's name, best as path::function[label] [default: PROGRAM[ARGUMENTS]]
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: Option<String>,
    /// Set a field of the result or the session, or a column of your own as extra.NAME
    #[arg(long, value_name = "FIELD=VALUE")]
    set: Vec<Assignment>,
    /// Measure this many runs; each metric is their median and keeps them as its samples
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    repeat: u32,
    /// Run this many times first, unmeasured
    #[arg(long, value_name = "N", default_value_t = 0)]
    warmup: u32,
    /// End a run's whole process group after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// After a timeout, the time from SIGTERM to SIGKILL
    #[arg(long, value_name = "SECONDS", default_value = "2", value_parser = seconds)]
    kill_after: Duration,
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
    /// The command and its arguments, after --
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    metrics: Metrics,
    #[command(flatten)]
    sampling: Sampling,
    #[command(flatten)]
    files: Files,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Metrics")]
struct Metrics {
    /// A metric whose value is the first group of REGEX; without a match the result is invalid
    #[arg(long, value_name = "NAME[:UNIT[:higher|lower]]=REGEX")]
    metric: Vec<Rule>,
    /// Like --metric, for one that a healthy run may lack
    #[arg(long, value_name = "NAME[:UNIT[:higher|lower]]=REGEX")]
    optional_metric: Vec<Rule>,
    /// The metrics and thresholds of a TensorRT-LLM benchmark
    #[arg(long, value_name = "NAME")]
    preset: Option<Preset>,
    /// A metric's tolerances, such as latency=0.05,2 [default: 0.1,0]
    #[arg(long, value_name = "NAME=RELATIVE[,ABSOLUTE]", value_parser = threshold)]
    threshold: Vec<Threshold>,
    /// Which value counts when several lines of a run match
    #[arg(long, value_enum, default_value_t)]
    reduce: Reduce,
    /// Also search what the command writes to this file
    #[arg(long, value_name = "FILE")]
    log: Vec<PathBuf>,
    /// Also search all of this file, such as the log of a server that started earlier
    #[arg(long, value_name = "FILE")]
    whole_log: Vec<PathBuf>,
}

fn threshold(text: &str) -> Result<Threshold, &'static str> {
    let parse = || {
        let (name, numbers) = text.split_once('=')?;
        let number = |text: &str| {
            let float =
                || text.parse().ok().filter(|float: &f64| float.is_finite()).map(Number::Float);
            text.parse().ok().map(Number::Int).or_else(float)
        };
        let (relative, absolute) = match numbers.split_once(',') {
            Some((relative, absolute)) => (relative, Some(number(absolute)?)),
            None => (numbers, None),
        };
        Some(Threshold { metric: name.to_owned(), relative: number(relative)?.as_f64(), absolute })
    };
    parse().ok_or("write NAME=RELATIVE[,ABSOLUTE], such as latency=0.05,2")
}

impl Metrics {
    fn extractor(&self) -> Result<Extractor> {
        let optional = self.optional_metric.iter().cloned().map(Rule::optional);
        let own: Vec<Rule> = self.metric.iter().cloned().chain(optional).collect();
        let rules = Preset::with_own(self.preset, own)?;
        let names = rules.iter().map(|rule| rule.metric.name.as_str());
        let names: Vec<&str> = names.chain(RESOURCES.map(|(name, _)| name)).collect();
        for Threshold { metric, .. } in &self.threshold {
            if !names.iter().any(|name| name.eq_ignore_ascii_case(metric)) {
                let near = nearest(metric, &names).map(|near| format!("did you mean {near}?"));
                let advice = near.as_deref().unwrap_or("define it with --metric");
                let message = format!("--threshold names no metric with {metric:?}; {advice}");
                return Err(Error::Usage(message));
            }
        }
        Extractor::new(rules, self.preset.map(|_| Preset::FAILURE), self.reduce)
    }

    fn logs(&self) -> Vec<NamedLog> {
        let named = |whole| move |path: &PathBuf| NamedLog { path: path.clone(), whole };
        self.log.iter().map(named(false)).chain(self.whole_log.iter().map(named(true))).collect()
    }
}

/// In pytest's form, so that the arguments become the label of each metric's row.
fn default_name(command: &[OsString]) -> String {
    let program = Path::new(&command[0]).file_name().unwrap_or("command".as_ref()).display();
    match &command[1..] {
        [] => program.to_string(),
        arguments => format!("{program}[{}]", command_line(arguments)),
    }
}

pub(crate) fn run(arguments: Arguments) -> Result<u8> {
    let Arguments { name, command, metrics, sampling, files, .. } = arguments;
    let mut description = PerfResult::new(name.unwrap_or_else(|| default_name(&command)));
    description.command_str = Some(command_line(&command));
    let job = Job {
        argv: command,
        warmup: arguments.warmup,
        repeat: arguments.repeat,
        timeout: arguments.timeout,
        kill_after: arguments.kill_after,
        extractor: metrics.extractor()?,
        logs: metrics.logs(),
        thresholds: metrics.threshold,
        echo: !arguments.quiet,
    };
    // Signals are caught before the clocks are locked, so that none can leave them locked.
    let mut signals = Signals::for_a_child().cannot("catch signals to record in", &files.output)?;
    if let Some(report) = &arguments.report_to {
        return run_and_report(&job, description, &mut signals, report);
    }
    let builder = assignments::apply(&arguments.set, sampling.session(&files), &mut description)?;
    files.settings().layout.check_result(&description)?;
    console::warn(files.unknown_keys(description.extra.keys()));
    let session = builder.open()?;
    console::warn(session.take_warnings());

    let mut test = session.start(description)?;
    let mut ended = job.run(Some(&mut test), &mut signals)?;
    let exit_code = ended.exit_code;
    if !matches!(ended.outcome, Outcome::Interrupted | Outcome::NotStarted) {
        ended.warnings.extend(post_process(&arguments.post, &mut test, &mut signals));
    }
    let recorded = test.finish_as(ended.outcome, ended.reason.clone());
    let closing_line = files.closing_line(session.is_journal_only());
    let mut warnings = session.take_warnings();
    let closed = session.close().map(|last| warnings.extend(last));
    ended.flush_output(&mut signals);
    console::warn(ended.warnings.into_iter().chain(warnings));

    match recorded.and_then(|result| closed.map(|()| result)) {
        Ok(result) => {
            console::tell(&format!("\n{}{closing_line}", summary::of_result(&result, &[])));
            let is_rejected =
                arguments.fail_on_invalid && exit_code == 0 && result.state != Some(State::Valid);
            Ok(if is_rejected { NEGATIVE_VERDICT } else { exit_code })
        }
        Err(error) => {
            console::error(&error.to_string());
            Ok(if exit_code == 0 { UNUSABLE } else { exit_code })
        }
    }
}

/// Returns the warnings. The result is recorded even if this fails or is interrupted.
fn post_process(requests: &[Request], test: &mut Test, signals: &mut Signals) -> Vec<String> {
    test.stop_measuring();
    let mut warnings = Vec::new();
    for request in requests {
        let input = request.input.display();
        match signals.run_interruptibly(request.job(test)) {
            Some(Ok(processed)) => {
                processed.attach(test);
                warnings.extend(processed.warnings);
            }
            Some(Err(error)) => warnings.push(format!("--post {input}: {error}")),
            None => {
                let problem = "interrupted; the result is recorded without it";
                warnings.push(format!("--post {input}: {problem}"));
                break;
            }
        }
    }
    warnings
}

/// Measures the command for a test that another process records, as the pytest fixture's `run` is.
fn run_and_report(
    job: &Job,
    description: PerfResult,
    signals: &mut Signals,
    report: &Path,
) -> Result<u8> {
    let _ = rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::TERM));
    let mut ended = job.run(None, signals)?;
    ended.flush_output(signals);
    console::warn(ended.warnings);
    let PerfResult { perf_case_name, command_str, .. } = description;
    let mut result = PerfResult { perf_case_name, command_str, ..ended.figures };
    result.conclude(ended.outcome, Some(ended.reason).filter(|reason| !reason.is_empty()));
    let json = serde_json::to_vec(&result).expect("results have only text for keys");
    std::fs::write(report, json).cannot("write", report).map(|()| ended.exit_code)
}
