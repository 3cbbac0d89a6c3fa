//! Collects the measurements of a command's runs, and turns them into metrics.

use std::time::{Duration, Instant};

use super::child::Exit;
use super::extract::{Extractor, Found, Zero};
use crate::measure::Warning;
use crate::model::{Better, Metric, Number, Stat};
use crate::session::Test;
use crate::support::quantile;

/// The name and unit of each metric that every run has.
pub(crate) const RESOURCES: [(&str, &str); 3] =
    [("wall_time", "s"), ("cpu_time", "s"), ("peak_memory", "MiB")];

/// A run is an outlier if it is slower than the median by so many median deviations, by a quarter,
/// and by more than the start of a process varies.
const OUTLYING: f64 = 10.0;
const LEAST_OUTLYING_SECONDS: f64 = 0.005;

/// A metric's tolerances.
#[derive(Debug, Clone)]
pub(crate) struct Threshold {
    pub(crate) metric: String,
    pub(crate) relative: f64,
    pub(crate) absolute: Option<Number>,
}

pub(super) struct Measurements {
    thresholds: Vec<Threshold>,
    stats: Option<Box<[Stat]>>,
    extractor: Extractor,
    runs: usize,
    by_rule: Vec<Vec<f64>>,
    not_numbers: Vec<Option<String>>,
    excused: Vec<bool>,
    resources: [Vec<f64>; RESOURCES.len()],
    measures_resources: bool,
    total_time: Duration,
    suspended: bool,
    last_checkpoint: Instant,
}

impl Measurements {
    pub(super) fn new(
        extractor: &Extractor,
        thresholds: &[Threshold],
        stats: Option<Box<[Stat]>>,
        measures_resources: bool,
    ) -> Self {
        let rules = extractor.rules().len();
        Self {
            extractor: extractor.clone(),
            thresholds: thresholds.to_vec(),
            stats,
            runs: 0,
            by_rule: vec![Vec::new(); rules],
            not_numbers: vec![None; rules],
            excused: vec![false; rules],
            resources: Default::default(),
            measures_resources,
            total_time: Duration::ZERO,
            suspended: false,
            last_checkpoint: Instant::now(),
        }
    }

    pub(super) fn add(&mut self, exit: &Exit, values: &[Option<f64>], found: Vec<Found>) {
        self.runs += 1;
        self.suspended |= exit.suspended;
        self.by_rule.iter_mut().zip(values).for_each(|(samples, value)| samples.extend(value));
        self.excused.iter_mut().zip(&found).for_each(|(known, found)| *known |= found.is_excused);
        for (known, found) in self.not_numbers.iter_mut().zip(found) {
            *known = found.not_a_number.or(known.take());
        }
        self.total_time += exit.wall;
        if !self.measures_resources {
            return;
        }
        let seconds = |time: Duration| time.as_micros() as f64 / 1e6;
        let [wall, cpu, memory] = &mut self.resources;
        wall.push(seconds(exit.wall));
        cpu.extend(exit.cpu.map(seconds));
        memory.extend(exit.peak_kibibytes.map(|peak| peak as f64 / 1024.0));
    }

    /// Saves the metrics in case of a crash. It saves less often as the samples grow.
    pub(super) fn checkpoint(&mut self, test: Option<&mut Test>) {
        if let Some(test) = test
            && self.last_checkpoint.elapsed() >= Duration::from_millis(900 + self.runs as u64)
        {
            self.last_checkpoint = Instant::now();
            test.put_metrics(&self.metrics());
        }
    }

    /// The metrics so far, counting what a run under way has printed.
    pub(super) fn metrics(&self) -> Vec<Metric> {
        let rules = self.extractor.rules();
        let extracted = rules.iter().zip(&self.by_rule).zip(self.extractor.values()).map(
            |((rule, done), running)| {
                let all = done.iter().copied().chain(running);
                let Metric { value, samples, .. } = Metric::from_samples(
                    "",
                    all.filter(|value| *value != 0.0 || rule.zero != Zero::NoReading),
                );
                Metric { value, samples, ..rule.metric.clone() }
            },
        );
        let resources = RESOURCES.iter().zip(&self.resources).map(|((name, unit), samples)| {
            Metric::from_samples(*name, samples.iter().copied()).unit(*unit).better(Better::Lower)
        });
        let is_free =
            |metric: &Metric| rules.iter().all(|rule| rule.metric.identity() != metric.identity());
        let mut metrics: Vec<Metric> = extracted.chain(resources.filter(is_free)).collect();
        metrics.retain(|metric| !metric.samples.is_empty());
        metrics.iter_mut().for_each(|metric| metric.stats.clone_from(&self.stats));
        for Threshold { metric: name, relative, absolute } in &self.thresholds {
            if let Some(metric) =
                metrics.iter_mut().find(|metric| metric.name.eq_ignore_ascii_case(name))
            {
                metric.threshold = Some(*relative);
                metric.threshold_from_preset = None;
                if absolute.is_some() {
                    metric.absolute_threshold = *absolute;
                    metric.absolute_threshold_from_preset = None;
                }
            }
        }
        metrics
    }

    pub(super) fn total_time(&self) -> Duration {
        self.total_time
    }

    /// Warnings of runs that took far longer than the others. After a warm-up, no run is a cold one.
    pub(super) fn disturbances(&self, warmed_up: bool) -> Vec<Warning> {
        let [wall, ..] = &self.resources;
        if wall.len() < 3 {
            return Vec::new();
        }
        let (cold, rest) = wall.split_at(usize::from(!warmed_up));
        let median = quantile(&mut rest.to_vec(), 0.5);
        let spread = quantile(&mut Vec::from_iter(rest.iter().map(|it| (it - median).abs())), 0.5);
        let far = median + (OUTLYING * spread).max(median / 4.0).max(LEAST_OUTLYING_SECONDS);
        let outliers = Vec::from_iter(rest.iter().copied().filter(|time| *time > far));
        let mut warnings = Vec::new();
        if let Some(time) = cold.first().copied().filter(|time| *time > far) {
            warnings.push(Warning::SlowFirstRun { time, usual: median });
        }
        if let Some(slowest) = outliers.iter().copied().reduce(f64::max) {
            let count = outliers.len();
            warnings.push(Warning::Outliers { count, runs: wall.len(), slowest, usual: median });
        }
        warnings
    }

    /// The median wall time.
    pub(super) fn milliseconds(&self) -> Option<Number> {
        let [wall, ..] = &self.resources;
        let median = Metric::from_samples("", wall.iter().copied()).value.as_f64();
        (!wall.is_empty()).then(|| ((median * 1e6).round() / 1e3).into())
    }

    /// Why the result is invalid, if it is. Ranks above 0 may lack a metric, since most print none.
    pub(super) fn invalid_reason(&self, rank: Option<u32>) -> Option<String> {
        let mut problems = Vec::new();
        for (index, rule) in self.extractor.rules().iter().enumerate() {
            let (name, samples, runs) = (&rule.metric.name, &self.by_rule[index], self.runs);
            let is_positive = rule.zero == Zero::Invalid;
            let is_impossible = |value: &&f64| {
                (rule.from_preset && **value < 0.0) || (is_positive && **value == 0.0)
            };
            if let Some(value) = samples.iter().find(is_impossible) {
                problems.push(format!("metric {name} is {value}, so nothing was measured"));
                continue;
            }
            let text = &self.not_numbers[index];
            let is_required =
                (rule.required && !self.excused[index]) || (is_positive && text.is_some());
            problems.push(match (samples.len(), text) {
                (count, _) if count == runs || !is_required => continue,
                (_, Some(text)) => format!("metric {name} matched {text:?}, which is not a number"),
                (0, None) if rank.is_some_and(|rank| rank > 0) => continue,
                (0, None) => format!("metric {name} never matched"),
                (count, None) => format!("metric {name} matched in only {count} of {runs} runs"),
            });
        }
        if self.suspended {
            problems.push("the command was suspended, so its times are too long".to_owned());
        }
        (!problems.is_empty()).then(|| problems.join("; "))
    }
}
