//! How a command is run and measured, as `run`, `ab` and `bisect` take it.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::console;
use super::options::seconds;
use crate::measure::assignments::Assignment;
use crate::measure::command::{
    Extractor, Invocation, Job, Limit, NamedLog, Output, Preset, RESOURCES, Reduce, Rule,
    Threshold, definition,
};
use crate::model::{Derived, Number, Stat, nearest};
use crate::support::{Error, Result};

const PRESETS: &[(&str, Preset)] =
    &[("trtllm-bench", Preset::TrtllmBench), ("trtllm-serve", Preset::TrtllmServe)];
const REDUCTIONS: &[(&str, Reduce)] = &[
    ("max", Reduce::Max),
    ("min", Reduce::Min),
    ("first", Reduce::First),
    ("last", Reduce::Last),
    ("mean", Reduce::Mean),
    ("sum", Reduce::Sum),
];

#[derive(clap::Args)]
pub(super) struct Running {
    /// The test's name, best as path::function[label] [default: PROGRAM[ARGUMENTS]]
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub(super) name: Option<String>,
    /// Set a field of the result or the session, or a column of your own as extra.NAME
    #[arg(long, value_name = "FIELD=VALUE", help_heading = "Running the command")]
    pub(super) set: Vec<Assignment>,
    /// Run this many times first, unmeasured
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = "Running the command")]
    warmup: u32,
    /// A shell command to run before each run, unmeasured
    #[arg(long, value_name = "COMMAND", help_heading = "Running the command")]
    prepare: Option<OsString>,
    /// A shell command to run after the last run, unmeasured
    #[arg(long, value_name = "COMMAND", help_heading = "Running the command")]
    cleanup: Option<OsString>,
    /// End a run's whole process group after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = "Running the command")]
    timeout: Option<Duration>,
    /// After a timeout, the time from SIGTERM to SIGKILL
    #[arg(long, value_name = "SECONDS", default_value = "2", value_parser = seconds, help_heading = "Running the command")]
    kill_after: Duration,
    /// Send the command's output to /dev/null, so that reading it costs nothing
    #[arg(long, help_heading = "Running the command")]
    discard_output: bool,
}

impl Running {
    /// A job of one run whose output is saved. Its placeholders are still to be filled in.
    pub(super) fn job(&self, command: Invocation, extraction: &Extraction) -> Result<Job> {
        let step = |script: &OsString| Invocation::shell(script, &command.place);
        let extractor = extraction.extractor()?;
        let logs = extraction.logs();
        if self.discard_output && logs.is_empty() && !extractor.rules().is_empty() {
            return Err(Error::usage(
                "--discard-output leaves no output to find a metric in; drop it, or give --log",
            ));
        }
        Ok(Job {
            prepare: self.prepare.as_ref().map(step),
            cleanup: self.cleanup.as_ref().map(step),
            server_plan: None,
            server: None,
            command,
            warmup: self.warmup,
            repeat: 1,
            min_time: Duration::ZERO,
            limit: Limit { timeout: self.timeout, grace: self.kill_after },
            extractor,
            thresholds: extraction.threshold.clone(),
            stats: extraction.stats.clone().map(|chosen| chosen.0),
            logs,
            output: if self.discard_output { Output::Discarded } else { Output::Saved },
            writers: console::writers(),
            measures_resources: true,
        })
    }

    /// The commands that run beside the measured one.
    pub(super) fn steps(&self) -> impl Iterator<Item = &OsString> {
        self.prepare.iter().chain(&self.cleanup)
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Metrics")]
pub(super) struct Extraction {
    /// A metric whose value is the first group of REGEX; without a match the result is invalid
    #[arg(long, value_name = "NAME[:UNIT[:higher|lower]]=REGEX")]
    metric: Vec<Rule>,
    /// Like --metric, for one that a healthy run may lack
    #[arg(long, value_name = "NAME[:UNIT[:higher|lower]]=REGEX")]
    optional_metric: Vec<Rule>,
    /// A metric from others, gpu_energy, gpu_mean_power or gpu_peak_memory, by + - * / ( )
    #[arg(long, value_name = "NAME[:UNIT[:higher|lower]]=EXPRESSION", value_parser = derived)]
    derive: Vec<Derived>,
    /// The metrics and thresholds of a TensorRT-LLM benchmark
    #[arg(long, value_name = "NAME", value_parser = one_of(PRESETS))]
    preset: Option<Preset>,
    /// A metric's tolerances in RABBIT's rows, such as latency=0.05,2; if given, they are also its limit in a gate [default: 0.1,0]
    #[arg(long, value_name = "NAME=RELATIVE[,ABSOLUTE]", value_parser = threshold)]
    threshold: Vec<Threshold>,
    /// The statistics of each metric's repeats to judge too, such as p50,p99,mean, or none [default: p99 of 100 or more]
    #[arg(long, value_name = "LIST", value_parser = stats)]
    stats: Option<Stats>,
    /// Which value counts when several lines of a run match
    #[arg(long, default_value = "max", value_parser = one_of(REDUCTIONS))]
    reduce: Reduce,
    /// Also search what the command writes to this file
    #[arg(long, value_name = "FILE")]
    log: Vec<PathBuf>,
    /// Also search all of this file, such as the log of a server that started earlier
    #[arg(long, value_name = "FILE")]
    whole_log: Vec<PathBuf>,
}

/// Takes one of these names, and gives its value.
fn one_of<T: Copy + Send + Sync>(
    choices: &'static [(&str, T)],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.iter().map(|(name, _)| *name)).map(|given| {
        let found = choices.iter().find(|(name, _)| *name == given);
        found.expect("the parser takes only these names").1
    })
}

#[derive(Clone)]
struct Stats(Box<[Stat]>);

fn stats(text: &str) -> Result<Stats> {
    if ["", "none"].contains(&text) {
        return Ok(Stats(Box::default()));
    }
    Ok(Stats(text.split(',').map(|word| word.trim().parse()).collect::<Result<_, _>>()?))
}

fn derived(text: &str) -> Result<Derived> {
    let example = "EXPRESSION, such as 'tokens_per_joule:tok/J:higher=tokens/gpu_energy'";
    let (metric, expression) = definition(text, example)?;
    Derived::new(metric, expression).map_err(Error::Usage)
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

impl Extraction {
    fn extractor(&self) -> Result<Extractor> {
        let optional = self.optional_metric.iter().cloned().map(Rule::optional);
        let own: Vec<Rule> = self.metric.iter().cloned().chain(optional).collect();
        let rules = Preset::with_own(self.preset, own)?;
        let names = rules.iter().map(|rule| rule.metric.name.as_str());
        let names = names.chain(self.derive.iter().map(|derived| derived.metric.name.as_str()));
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

    /// The derived metrics, with their thresholds. Unless the test may get metrics `from_elsewhere`,
    /// an operand that it cannot have is refused before anything runs.
    pub(super) fn derived(&self, from_elsewhere: bool) -> Result<Vec<Derived>> {
        let (extractor, mut all) = (self.extractor()?, self.derive.clone());
        let names = extractor.rules().iter().map(|rule| rule.metric.name.as_str());
        let mut names = Vec::from_iter(names.chain(RESOURCES.map(|(name, _)| name)));
        for (given, derived) in self.derive.iter().zip(&mut all) {
            let name = &given.metric.name;
            let is_in = |names: &[&str], name: &str| {
                names.iter().any(|it| it.to_lowercase() == name.to_lowercase())
            };
            let operands = [&names[..], &Derived::OF_GPUS, &["throughput"]].concat();
            let unknown = given.operands().iter().find(|operand| !is_in(&operands, operand));
            if is_in(&names, name) {
                return Err(Error::Usage(format!(
                    "--derive: there is a metric {name} already; rename one"
                )));
            } else if let Some(unknown) = unknown.filter(|_| !from_elsewhere) {
                let near = nearest(unknown, &operands).map(|near| format!("did you mean {near}?"));
                let advice = near.as_deref().unwrap_or("define it with --metric");
                return Err(Error::Usage(format!(
                    "--derive {name}: there is no metric {unknown}; {advice}"
                )));
            }
            names.push(name);
            derived.metric.stats = self.stats.clone().map(|chosen| chosen.0);
            if let Some(own) =
                self.threshold.iter().rfind(|it| it.metric.eq_ignore_ascii_case(name))
            {
                (derived.metric.threshold, derived.metric.absolute_threshold) =
                    (Some(own.relative), own.absolute);
            }
        }
        Ok(all)
    }

    fn logs(&self) -> Vec<NamedLog> {
        let named = |whole| move |path: &PathBuf| NamedLog { path: path.clone(), whole };
        self.log.iter().map(named(false)).chain(self.whole_log.iter().map(named(true))).collect()
    }
}
