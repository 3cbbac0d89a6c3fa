//! All that is known of one test on one machine, within its share of the page.

use askama::Template;

use super::attachments::{Attachment, Attachments};
use super::entries::{Attempt, Entry};
use super::gpu::{self, Energy, MOST_GPUS, READINGS};
use super::{host, log, values};
use crate::judge::compare::{Evidence, Row};
use crate::judge::stats::Shape;
use crate::model::{Metric, parameters};
use crate::render::charts::{
    Curve, Panel, Ridge, bounds_chart, density_chart, timeline_charts, verdict_chart,
};
use crate::render::report::banner::{Facts, minute};
use crate::render::report::gallery::Gallery;
use crate::render::report::table::{Table, tone};
use crate::support::{counted, quantity};

/// These three budgets are shared among all tests, and keep the page under 15 MB.
const ALL_POINTS: u64 = 700_000;
const ALL_LOG_BYTES: usize = 3 << 20;
const ALL_CHARTS: usize = 5000;

pub(in crate::render::report) struct Details {
    attachments: Attachments,
    /// How many points each line of a timeline may have.
    points: u64,
    log_bytes: usize,
    /// How many metrics of an attempt get a chart. Those that changed always do.
    charts: usize,
}

#[derive(Template)]
#[template(path = "run/entry.html")]
struct Part<'a> {
    entry: &'a Entry<'a>,
    deciding: String,
    /// The heading and the HTML of each other attempt.
    others: Vec<(String, String)>,
}

#[derive(Template)]
#[template(path = "run/attempt.html")]
struct Body<'a> {
    attempt: &'a Attempt<'a>,
    /// The end of the log of a test that failed.
    cause: Option<log::Section>,
    log_path: Option<String>,
    values: Table,
    charts: Vec<String>,
    /// How many metrics lack their chart.
    undrawn: u64,
    facts: Facts,
    /// What each GPU and the host did, with the class that colours it.
    usage: Vec<(String, &'static str)>,
    timelines: Vec<String>,
    attachments: Vec<&'a Attachment>,
    log: Vec<log::Section>,
    /// For each section.
    log_bytes: usize,
}

/// What one metric's chart shows.
enum Drawn<'a> {
    Verdict(&'a Row),
    /// With whether the test has a verdict, beside which its samples take the new side's colour.
    Samples(&'a Metric, bool),
}

fn sampled<'a>(attempt: &Attempt<'a>) -> impl Iterator<Item = &'a Metric> {
    attempt.test.result.metrics.iter().filter(|metric| metric.samples.len() > 1)
}

impl Details {
    pub(in crate::render::report) fn new(entries: &[Entry], warnings: &mut Vec<String>) -> Self {
        let attempts = || entries.iter().flat_map(|entry| &entry.attempts);
        let gpus = attempts().map(|attempt| attempt.test.result.gpu_usage.len().min(MOST_GPUS));
        let traces = READINGS.len() * gpus.sum::<usize>();
        let judged = entries.iter().filter(|entry| !entry.verdicts.is_empty()).count();
        let with_charts =
            attempts().filter_map(|attempt| sampled(attempt).next()).count().max(judged);
        Self {
            attachments: Attachments::of(entries, warnings),
            points: (ALL_POINTS / traces.max(1) as u64).clamp(8, 1400),
            log_bytes: (ALL_LOG_BYTES / attempts().count().max(1)).max(200),
            charts: (ALL_CHARTS / with_charts.max(1)).max(1),
        }
    }

    /// The attachments that several tests have.
    pub(in crate::render::report) fn shared(&self) -> Gallery {
        self.attachments.shared()
    }

    pub(in crate::render::report) fn of(
        &self,
        entry: &Entry,
        warnings: &mut Vec<String>,
    ) -> String {
        let Some((deciding, others)) = entry.attempts.split_first() else {
            let deciding = values::of_attempt(entry, None, true).to_string();
            return Part { entry, deciding, others: Vec::new() }.to_string();
        };
        let deciding = self.of_attempt(entry, deciding, true, warnings);
        let other = |attempt| (heading(attempt), self.of_attempt(entry, attempt, false, warnings));
        Part { entry, deciding, others: others.iter().map(other).collect() }.to_string()
    }

    fn of_attempt(
        &self,
        entry: &Entry,
        attempt: &Attempt,
        is_deciding: bool,
        warnings: &mut Vec<String>,
    ) -> String {
        let (test, result) = (attempt.test, &attempt.test.result);
        let timelines = gpu::timelines(test, self.points, warnings);
        let mut warn =
            |error| warnings.push(format!("{error}. The page lacks a part of {}", entry.name));
        let mut timelines = timelines.map_err(&mut warn).unwrap_or_default();
        timelines.extend(host::timeline(result, self.points));
        let seconds = result.total_time.map(|time| time.as_f64()).filter(|it| it.is_finite());
        let timelines = timeline_charts(timelines, seconds.unwrap_or(0.0));
        let mut raw_result = test.raw_result().map_err(warn).unwrap_or_default();
        let log_path = result.log_file.as_ref().map(|path| {
            let shown =
                crate::run_dir::shown_path(path, &result.perf_case_name).display().to_string();
            raw_result = raw_result.replace(&*path.to_string_lossy(), &shown);
            shown
        });
        let log = log::sections(&raw_result);

        let rows = entry.verdicts.iter().copied().filter(|row| is_deciding && row.used.is_some());
        let rows = Vec::from_iter(rows);
        // Samples that a verdict rests on are drawn with it, and a paired run's are its rounds.
        let is_drawn = |metric: &Metric| {
            let evidence =
                entry.verdict(metric).filter(|_| is_deciding).and_then(|row| row.evidence);
            matches!(evidence, Some(Evidence::Samples | Evidence::Pairs))
        };
        let samples = sampled(attempt).filter(|metric| !is_drawn(metric));
        let samples = samples.map(|metric| Drawn::Samples(metric, !rows.is_empty()));
        let all = Vec::from_iter(rows.iter().copied().map(Drawn::Verdict).chain(samples));
        let changed = rows.iter().filter(|row| tone(row.verdict.as_str()) != "faint").count();
        let (drawn, undrawn) = all.split_at(self.charts.max(changed).min(all.len()));
        let bounds =
            entry.verdicts.iter().filter(|_| is_deciding).filter_map(|row| bounds_chart(row));
        let body = Body {
            attempt,
            cause: log::end(&log, self.log_bytes).filter(|_| attempt.has_failed()),
            values: values::of_attempt(entry, Some(attempt), is_deciding),
            charts: bounds.chain(drawn.iter().filter_map(Drawn::chart)).collect(),
            undrawn: undrawn.len() as u64,
            facts: facts(attempt),
            usage: result
                .gpu_usage
                .iter()
                .take(MOST_GPUS)
                .map(|it| gpu::describe(it, result))
                .chain(host::describe(result))
                .collect(),
            timelines,
            attachments: self.attachments.of_test(test),
            log_bytes: self.log_bytes / log.len().max(1),
            log,
            log_path,
        };
        body.to_string()
    }
}

impl Drawn<'_> {
    fn chart(&self) -> Option<String> {
        match *self {
            Self::Verdict(row) => {
                let (used, unit) = (row.used.as_ref()?, row.unit.as_deref().unwrap_or_default());
                let [base, new] = &used.samples;
                match row.evidence {
                    Some(Evidence::Samples) => {
                        distributions(&[base, new], &["base", "new"], (&row.metric, unit))
                    }
                    _ => verdict_chart(row, used),
                }
            }
            Self::Samples(metric, is_new_side) => {
                let samples = metric.samples.iter().map(|sample| sample.as_f64());
                let samples = Vec::from_iter(samples.filter(|sample| sample.is_finite()));
                let sides: &[&str] = if is_new_side { &["base", "new"] } else { &[""] };
                let unit = metric.unit.as_deref().unwrap_or_default();
                distributions(&[&samples], sides, (&metric.name, unit))
            }
        }
    }
}

/// The samples are those of the last `sides`.
fn distributions(samples: &[&Vec<f64>], sides: &[&str], quantity: (&str, &str)) -> Option<String> {
    let shapes = samples.iter().map(|it| Shape::new(it, None)).collect::<Option<Vec<_>>>()?;
    let curves = (sides.len() - samples.len()..).zip(&shapes);
    let curves = curves.map(|(source, shape)| Curve { source, shape, note: None, deviation: None });
    let ridges = vec![Ridge { label: String::new(), curves: curves.collect() }];
    let sources = Vec::from_iter(sides.iter().map(|name| (*name).to_owned()));
    Some(density_chart(&[Panel { heading: String::new(), quantity, ridges }], &sources, None))
}

fn began(attempt: &Attempt) -> String {
    let time =
        attempt.test.result.start_time.map(|time| time.unix_micros()).or(attempt.run.began());
    time.map(minute).unwrap_or_default()
}

fn round(attempt: &Attempt) -> String {
    let round = attempt.test.result.ab_round.zip(attempt.test.result.ab_side);
    round.map_or(String::new(), |(round, side)| format!("round {round}, {side} side"))
}

/// Tells an attempt from the others of its test.
fn heading(attempt: &Attempt) -> String {
    let parts = [
        attempt.state().to_owned(),
        format!("run {}", attempt.run.run_id),
        round(attempt),
        began(attempt),
    ];
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(", ")
}

fn facts(attempt: &Attempt) -> Facts {
    let result = &attempt.test.result;
    Facts::from_iter([
        ("Run", attempt.run.run_id.clone()),
        ("Of the pair", round(attempt)),
        ("Began", began(attempt)),
        (
            "Time",
            result.total_time.map_or(String::new(), |seconds| quantity(seconds.as_f64(), "s")),
        ),
        ("Timed part", gpu::timed_seconds(result).map_or(String::new(), |it| quantity(it, "s"))),
        ("Energy", Energy::of(result).map(|energy| energy.to_string()).unwrap_or_default()),
        ("Host", result.hostname.clone().unwrap_or_default()),
        ("GPU", if attempt.test.shared_gpu { "shared with another test" } else { "" }.to_owned()),
        ("Left out", result.omissions.join("; ")),
        ("Parameters", parameters::label(&result.parameters).unwrap_or_default()),
        ("Command", result.command_str.clone().unwrap_or_default()),
    ])
}
