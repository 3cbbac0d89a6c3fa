//! Gathers the results that a command itself gives, over its repeats.

use indexmap::IndexMap;

use super::Warning;
use super::command::{Job, JobResult, Signals, command_line};
use super::suite::Suite;
use crate::formats::import::serving;
use crate::model::{Map, Metric, Outcome, PerfResult};
use crate::session::Test;
use crate::support::Result;

#[derive(Default)]
pub(super) struct Harvest {
    /// The results of each measured run.
    runs: Vec<Vec<PerfResult>>,
    /// The versions that they state.
    pub(super) software: Map,
}

impl Harvest {
    /// Runs a job. The results are those in the `suite`, or without one those that it prints.
    pub(super) fn of(
        job: &Job,
        suite: Option<&Suite>,
        test: &mut Test,
        signals: &mut Signals,
    ) -> Result<(Self, JobResult)> {
        let mut harvest = Self::default();
        let command = command_line(&job.command.argv);
        let ended = job.run_observed(
            Some(test),
            signals,
            || (),
            |is_measured, ended| {
                let mut warnings = Vec::new();
                let read = match suite {
                    Some(suite) => suite.take(&mut warnings),
                    None => printed(&ended.printed, &command, &mut warnings),
                };
                match read {
                    _ if !is_measured => return,
                    Ok((results, software)) => {
                        harvest.runs.push(results);
                        harvest.software.extend(software);
                    }
                    Err(reason) if ended.outcome == Outcome::Passed => {
                        ended.outcome = Outcome::Invalid;
                        ended.reason = reason;
                    }
                    // The command's own failure says more.
                    Err(_) => {}
                }
                for warning in warnings {
                    ended.warn(warning);
                }
            },
        )?;
        Ok((harvest, ended))
    }

    /// One result for each test. After several runs, a metric is their median and has them as samples.
    pub(super) fn results(mut self) -> Vec<PerfResult> {
        let count = self.runs.len();
        if count == 1 {
            return self.runs.remove(0);
        }
        let mut tests = IndexMap::<_, Vec<PerfResult>>::new();
        for run in self.runs {
            // Of a test's attempts in one run, the last counts.
            let key = |it: &PerfResult| (it.perf_case_name.clone(), it.rank);
            let last: IndexMap<_, _> = run.into_iter().map(|it| (key(&it), it)).collect();
            for (key, result) in last {
                tests.entry(key).or_default().push(result);
            }
        }
        tests.into_values().map(|repeats| joined(repeats, count)).collect()
    }
}

fn printed(
    output: &[u8],
    command: &str,
    warnings: &mut Vec<Warning>,
) -> Result<(Vec<PerfResult>, Map), String> {
    let mut texts = Vec::new();
    let Some(imported) = serving::from_output(output, command, &mut texts) else {
        return Ok(Default::default());
    };
    let session = imported.session.unwrap_or_default();
    if session.incomplete.is_some() {
        return Err("the results that it printed are cut off".to_owned());
    }
    warnings.extend(texts.into_iter().map(Warning::Forwarded));
    Ok((imported.results.into_iter().map(|(result, _)| result).collect(), session.software))
}

fn joined(mut repeats: Vec<PerfResult>, runs: usize) -> PerfResult {
    if let Some(faulty) = repeats.iter().position(|result| !result.is_valid()) {
        return repeats.swap_remove(faulty);
    }
    let mut result = repeats[0].clone();
    for metric in &mut result.metrics {
        let all = repeats.iter().flat_map(|repeat| &repeat.metrics);
        let values = all.filter(|it| it.name == metric.name).map(|it| it.value.as_f64());
        let Metric { value, samples, .. } = Metric::from_samples("", values);
        metric.value = value;
        metric.samples = samples;
        // These described the samples of one run.
        metric.extra.retain(|key, _| key != "statistic" && key != "mean");
    }
    if repeats.len() < runs {
        let reason = format!("only {} of {runs} runs gave this test", repeats.len());
        result.conclude(Outcome::Invalid, Some(reason));
    }
    result
}
