//! One test's facts, distributions, GPU timeline and log, within its share of the page.

use indexmap::IndexMap;

use super::html::Html;
use super::overview::Entry;
use super::plots::Plots;
use crate::analysis::stats::Shape;
use crate::formats::rabbit::cell_text;
use crate::formats::rabbit::read::parse_literal;
use crate::model::{GpuUsage, Metric, RecordedTest, Value};
use crate::render::charts::{Curve, Panel, Ridge, Timeline, Trace, density_chart};
use crate::support::{Result, counted, quantity};

/// What all tests may take together, which keeps the page under 15 MB.
const ALL_POINTS: u64 = 800_000;
const ALL_LOG_BYTES: usize = 3 << 20;
const ALL_DISTRIBUTIONS: usize = 5000;
const PANELS: [&str; 4] = ["power (W)", "SM clock (MHz)", "utilisation (%)", "temperature (°C)"];
const MOST_GPUS: usize = 16;

pub(super) struct Details<'a> {
    plots: &'a Plots,
    /// For one reading of one GPU.
    points: u64,
    log_bytes: usize,
    distributions: usize,
}

fn is_sampled(metric: &&Metric) -> bool {
    metric.samples.len() > 1
}

impl<'a> Details<'a> {
    pub(super) fn new(entries: &[Entry], plots: &'a Plots) -> Self {
        let results = || entries.iter().map(|entry| &entry.test.result);
        let traces = results()
            .map(|result| PANELS.len() * result.gpu_usage.len().min(MOST_GPUS))
            .sum::<usize>()
            .max(1);
        let sampled = results()
            .filter(|result| result.metrics.iter().any(|metric| is_sampled(&metric)))
            .count()
            .max(1);
        Self {
            plots,
            points: (ALL_POINTS / traces as u64).clamp(8, 1400),
            log_bytes: (ALL_LOG_BYTES / entries.len()).max(200),
            distributions: (ALL_DISTRIBUTIONS / sampled).max(1),
        }
    }

    pub(super) fn of(&self, entry: &Entry, warnings: &mut Vec<String>) -> String {
        let (mut page, test) = (Html::default(), entry.test);
        let result = &test.result;
        page.facts([
            ("State", Some(entry.state().to_owned())),
            ("Reason", result.reason.clone()),
            ("Time", result.total_time.map(|seconds| quantity(seconds.as_f64(), "s"))),
            ("Energy", entry.energy().map(|joules| quantity(joules, "J"))),
            ("Host", result.hostname.clone()),
            ("Run", Some(entry.run.run_id.clone())),
            ("GPU", test.shared_gpu.then(|| "shared with another test".to_owned())),
            ("Command", result.command_str.clone()),
        ]);
        let sampled = Vec::from_iter(result.metrics.iter().filter(is_sampled));
        for metric in sampled.iter().take(self.distributions) {
            page.raw(distribution(metric, entry));
        }
        if sampled.len() > self.distributions {
            page.element(
                r#"p class="note""#,
                &format!(
                    "To keep the page small, the samples of {} are not drawn.",
                    counted((sampled.len() - self.distributions) as u64, "more metric")
                ),
            );
        }
        result
            .gpu_usage
            .iter()
            .take(MOST_GPUS)
            .for_each(|gpu| _ = page.element("p", &describe(gpu)));
        let mut warn =
            |error| warnings.push(format!("{error}. The page lacks a part of {}", entry.name));
        page.raw(self.timeline(test).map_err(&mut warn).ok().flatten().unwrap_or_default());
        self.plots.write_own(&mut page, entry);
        self.log(&mut page, &test.raw_result().map_err(warn).unwrap_or_default(), test);
        page.0
    }

    fn timeline(&self, test: &RecordedTest) -> Result<Option<String>> {
        let usage = &test.result.gpu_usage;
        let expected = usage.iter().map(|gpu| gpu.sample_count).max();
        if expected.is_none()
            && test.result.outcome.is_some_and(|outcome| outcome.state().is_some())
            && test.result.gpu_idx.is_null()
        {
            return Ok(None);
        }
        let (mut gpus, mut throttled, mut began) =
            (IndexMap::new(), Vec::<(f64, f64)>::new(), None);
        test.for_each_gpu_sample(|sample| {
            let Some(micros) = sample.timestamp.map(|time| time.unix_micros()) else { return };
            let time = (micros - *began.get_or_insert(micros)) as f64 / 1e6;
            if gpus.len() == MOST_GPUS && !gpus.contains_key(&sample.gpu_id) {
                return;
            }
            let new =
                || (time, std::array::from_fn(|_| Trace::new(expected.unwrap_or(0), self.points)));
            let (last, traces): &mut (f64, [Trace; 4]) =
                gpus.entry(sample.gpu_id).or_insert_with(new);
            let readings = [
                sample.power_draw_w,
                sample.gpu_clock_mhz,
                sample.gpu_utilization_pct,
                sample.gpu_temperature_c,
            ];
            for (trace, reading) in traces.iter_mut().zip(readings) {
                reading
                    .map(|reading| reading.as_f64())
                    .filter(|value| value.is_finite())
                    .into_iter()
                    .for_each(|value| trace.add((time, value)));
            }
            match throttled.last_mut() {
                _ if !sample.is_throttled() => {}
                Some((_, end)) if *end >= *last => *end = end.max(time),
                _ => throttled.push((*last, time)),
            }
            *last = time;
        })?;
        let name = |id: Option<u32>| id.map_or("GPU".to_owned(), |id| format!("GPU {id}"));
        Ok(Timeline {
            gpus: gpus.into_iter().map(|(id, (_, traces))| (name(id), traces)).collect(),
            throttled,
        }
        .chart(PANELS))
    }

    fn log(&self, page: &mut Html, raw_result: &str, test: &RecordedTest) {
        let sections = match parse_literal(raw_result) {
            Ok(Value::Map(sections)) => sections.into_iter().collect(),
            Ok(Value::Pairs(sections)) => {
                sections.into_iter().map(|(name, text)| (cell_text(&name), text)).collect()
            }
            _ => vec![(String::new(), raw_result.into())],
        };
        let sections = Vec::from_iter(sections.iter().filter_map(|(name, text)| {
            Some((name, text.as_str().filter(|text| !text.trim().is_empty())?))
        }));
        let half = self.log_bytes / sections.len().max(1) / 2;
        let whole = test
            .result
            .log_file
            .as_ref()
            .map_or(String::new(), |path| format!("; all is in {}", path.display()));
        for (name, text) in sections {
            page.element("h3", if name.is_empty() { "log" } else { name })
                .raw("<pre tabindex=\"0\">\n");
            if text.len() > 2 * half {
                let (head, tail) =
                    (text.floor_char_boundary(half), text.ceil_char_boundary(text.len() - half));
                page.text(&text[..head])
                    .element(
                        "em",
                        &format!(
                            "\n… {} left out{whole} …\n",
                            counted((tail - head) as u64, "byte")
                        ),
                    )
                    .text(&text[tail..]);
            } else {
                page.text(text);
            }
            page.raw("</pre>");
        }
    }
}

fn distribution(metric: &Metric, entry: &Entry) -> String {
    let samples = Vec::from_iter(
        metric.samples.iter().map(|sample| sample.as_f64()).filter(|sample| sample.is_finite()),
    );
    let base = entry.verdict(metric).and_then(|row| Shape::new(&row.base_samples, None));
    let shapes = [Shape::new(&samples, None), base];
    let curves =
        Vec::from_iter(shapes.iter().enumerate().filter_map(|(source, shape)| {
            Some(Curve { source, shape: shape.as_ref()?, note: None })
        }));
    let sources = ["new".to_owned(), "base".to_owned()];
    let sources = &sources[..if shapes[1].is_some() { 2 } else { 1 }];
    let ridges = vec![Ridge { label: String::new(), curves }];
    let panel = Panel {
        heading: String::new(),
        quantity: (&metric.name, metric.unit.as_deref().unwrap_or_default()),
        ridges,
    };
    if shapes[0].is_some() { density_chart(&[panel], sources, 500.0) } else { String::new() }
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
    format!(
        "GPU {}: {}",
        gpu.gpu_id.map_or("?".to_owned(), |id| id.to_string()),
        Vec::from_iter(facts.into_iter().flatten()).join(", ")
    )
}
