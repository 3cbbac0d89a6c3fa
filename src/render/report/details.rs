//! One test's facts, distributions, GPU timeline and log, within its share of the page.

use askama::Template;
use indexmap::IndexMap;

use super::overview::Entry;
use super::plots::Plots;
use crate::analysis::stats::Shape;
use crate::formats::rabbit::cell_text;
use crate::formats::rabbit::read::parse_literal;
use crate::model::{GpuUsage, Metric, Number, RecordedTest, Value};
use crate::render::charts::{Curve, Panel, Ridge, Timeline, Trace, density_chart};
use crate::support::{Result, counted, quantity};

/// These three budgets are shared among all tests, and keep the page under 15 MB.
const ALL_POINTS: u64 = 800_000;
const ALL_LOG_BYTES: usize = 3 << 20;
const ALL_DISTRIBUTIONS: usize = 5000;
const PANELS: [&str; 4] = ["power (W)", "SM clock (MHz)", "utilisation (%)", "temperature (°C)"];
const MOST_GPUS: usize = 16;

pub(super) struct Details<'a> {
    plots: &'a Plots,
    /// How many points each line of a timeline may have.
    points: u64,
    log_bytes: usize,
    distributions: usize,
}

#[derive(Template)]
#[template(path = "report/test.html")]
struct Body<'a> {
    entry: &'a Entry<'a>,
    plots: &'a Plots,
    distributions: Vec<String>,
    /// How many metrics have samples but no chart.
    undrawn: u64,
    timeline: String,
    log: Vec<(String, String)>,
    log_bytes: usize,
}

impl Body<'_> {
    /// Cuts the middle out of a log section that is too long, and says how many bytes that was.
    fn shorten<'t>(&self, text: &'t str) -> Option<(&'t str, u64, &'t str)> {
        let half =
            Some(self.log_bytes / self.log.len() / 2).filter(|half| text.len() > 2 * half)?;
        let (head, tail) =
            (text.floor_char_boundary(half), text.ceil_char_boundary(text.len() - half));
        Some((&text[..head], (tail - head) as u64, &text[tail..]))
    }
}

fn sampled<'a>(entry: &Entry<'a>) -> impl Iterator<Item = &'a Metric> {
    entry.test.result.metrics.iter().filter(|metric| metric.samples.len() > 1)
}

impl<'a> Details<'a> {
    pub(super) fn new(entries: &[Entry], plots: &'a Plots) -> Self {
        let gpus = entries.iter().map(|entry| entry.test.result.gpu_usage.len().min(MOST_GPUS));
        let traces = PANELS.len() * gpus.sum::<usize>();
        let with_samples = entries.iter().filter_map(|entry| sampled(entry).next()).count();
        Self {
            plots,
            points: (ALL_POINTS / traces.max(1) as u64).clamp(8, 1400),
            log_bytes: (ALL_LOG_BYTES / entries.len()).max(200),
            distributions: (ALL_DISTRIBUTIONS / with_samples.max(1)).max(1),
        }
    }

    pub(super) fn of(&self, entry: &Entry, warnings: &mut Vec<String>) -> String {
        let timeline = self.timeline(entry.test, warnings);
        let mut warn =
            |error| warnings.push(format!("{error}. The page lacks a part of {}", entry.name));
        let drawn = sampled(entry).take(self.distributions);
        let body = Body {
            entry,
            plots: self.plots,
            distributions: drawn.filter_map(|metric| distribution(metric, entry)).collect(),
            undrawn: sampled(entry).skip(self.distributions).count() as u64,
            timeline: timeline.map_err(&mut warn).ok().flatten().unwrap_or_default(),
            log: log_sections(&entry.test.raw_result().map_err(warn).unwrap_or_default()),
            log_bytes: self.log_bytes,
        };
        body.to_string()
    }

    fn timeline(&self, test: &RecordedTest, warnings: &mut Vec<String>) -> Result<Option<String>> {
        let expected = test.result.gpu_usage.iter().map(|gpu| gpu.sample_count).max();
        let has_ended = test.result.outcome.is_some_and(|outcome| outcome.state().is_some());
        if expected.is_none() && has_ended && test.result.gpu_idx.is_null() {
            return Ok(None);
        }
        let (mut gpus, mut began) = (IndexMap::new(), None);
        let mut throttled: Vec<(f64, f64)> = Vec::new();
        let empty: [Trace; 4] =
            std::array::from_fn(|_| Trace::new(expected.unwrap_or(0), self.points));
        let damage = test.read_gpu_samples(|sample| {
            let Some(micros) = sample.timestamp.map(|time| time.unix_micros()) else { return };
            let time = (micros - *began.get_or_insert(micros)) as f64 / 1e6;
            if gpus.len() == MOST_GPUS && !gpus.contains_key(&sample.gpu_id) {
                return;
            }
            let (last, traces) = gpus.entry(sample.gpu_id).or_insert_with(|| (time, empty.clone()));
            let readings = [
                sample.power_draw_w,
                sample.gpu_clock_mhz,
                sample.gpu_utilization_pct,
                sample.gpu_temperature_c,
            ];
            for (trace, reading) in traces.iter_mut().zip(readings) {
                if let Some(value) = reading.map(Number::as_f64).filter(|value| value.is_finite()) {
                    trace.add((time, value));
                }
            }
            match throttled.last_mut() {
                _ if !sample.is_throttled() => {}
                Some((_, end)) if *end >= *last => *end = end.max(time),
                _ => throttled.push((*last, time)),
            }
            *last = time;
        })?;
        warnings.extend(damage);
        let name = |id: Option<u32>| id.map_or("GPU".to_owned(), |id| format!("GPU {id}"));
        let gpus = gpus.into_iter().map(|(id, (_, traces))| (name(id), traces)).collect();
        Ok(Timeline { gpus, throttled }.chart(PANELS))
    }
}

fn facts(entry: &Entry) -> [(&'static str, String); 8] {
    let result = &entry.test.result;
    [
        ("State", entry.state().to_owned()),
        ("Reason", result.reason.clone().unwrap_or_default()),
        (
            "Time",
            result.total_time.map_or(String::new(), |seconds| quantity(seconds.as_f64(), "s")),
        ),
        ("Energy", entry.energy_text()),
        ("Host", result.hostname.clone().unwrap_or_default()),
        ("Run", entry.run.run_id.clone()),
        ("GPU", if entry.test.shared_gpu { "shared with another test" } else { "" }.to_owned()),
        ("Command", result.command_str.clone().unwrap_or_default()),
    ]
}

/// The name and text of each section that is not blank.
fn log_sections(raw_result: &str) -> Vec<(String, String)> {
    let sections = match parse_literal(raw_result) {
        Ok(Value::Map(map)) => map.into_iter().collect(),
        Ok(Value::Pairs(pairs)) => pairs.into_iter().map(|(k, v)| (cell_text(&k), v)).collect(),
        _ => vec![(String::new(), raw_result.into())],
    };
    let with_text = |(name, text): (String, Value)| Some((name, text.as_str()?.to_owned()));
    sections.into_iter().filter_map(with_text).filter(|(_, text)| !text.trim().is_empty()).collect()
}

fn distribution(metric: &Metric, entry: &Entry) -> Option<String> {
    let samples = metric.samples.iter().map(|sample| sample.as_f64());
    let new = Shape::new(&Vec::from_iter(samples.filter(|sample| sample.is_finite())), None)?;
    let base = entry.verdict(metric).and_then(|row| Shape::new(&row.base_samples, None));
    let shapes = [&new].into_iter().chain(&base).enumerate();
    let curves = Vec::from_iter(shapes.map(|(source, shape)| Curve { source, shape, note: None }));
    let sources = &["new", "base"].map(str::to_owned)[..curves.len()];
    let quantity = (&*metric.name, metric.unit.as_deref().unwrap_or_default());
    let ridges = vec![Ridge { label: String::new(), curves }];
    Some(density_chart(&[Panel { heading: String::new(), quantity, ridges }], sources, 500.0))
}

fn describe(gpu: &GpuUsage) -> String {
    let figure = |value: Option<f64>, unit: &str, what: &str| {
        value.map(|value| format!("{} {what}", quantity(value, unit)).trim_end().to_owned())
    };
    let facts = [
        Some(counted(gpu.sample_count, "sample")),
        figure(gpu.energy_j, "J", ""),
        figure(gpu.mean_power_w, "W", "on average"),
        figure(gpu.peak_memory_mb.map(|megabytes| megabytes as f64), "MiB", "at most"),
        (!gpu.throttle_reasons.is_empty())
            .then(|| format!("throttled by {}", gpu.throttle_reasons.join(" and "))),
        gpu.fault.clone(),
    ];
    let id = gpu.gpu_id.map_or("?".to_owned(), |id| id.to_string());
    format!("GPU {id}: {}", Vec::from_iter(facts.into_iter().flatten()).join(", "))
}
