//! What a test's GPUs did: in words, and over time.

use std::fmt;

use indexmap::IndexMap;

use crate::model::{GpuUsage, Number, PerfResult, RecordedTest};
use crate::render::charts::{Reading, Timeline, Trace};
use crate::support::{Result, counted, quantity};

pub(super) const MOST_GPUS: usize = 16;
/// Each title, and whether its axis begins at zero.
pub(super) const READINGS: [(&str, bool); 4] = [
    ("power (W)", true),
    ("SM clock (MHz)", false),
    ("utilisation (%)", true),
    ("temperature (°C)", false),
];
/// The faults after which samples are missing, and how to say so.
const OUTAGES: [(&str, &str); 3] = [
    ("lost", "lost during the test, so its samples stop there"),
    ("hung", "its driver hung, so samples are missing"),
    ("refused", "its driver refused access"),
];
/// A pause between samples is a gap if it is longer than this, and than five usual ones.
const SHORTEST_GAP_SECONDS: f64 = 1.0;

fn outage(gpu: &GpuUsage) -> Option<(&'static str, &'static str)> {
    OUTAGES.into_iter().find(|(word, _)| gpu.fault.as_deref() == Some(word))
}

pub(super) fn badges(gpu: &GpuUsage) -> impl Iterator<Item = &'static str> {
    let throttled = gpu.slowdowns().next().map(|_| "throttled");
    outage(gpu).map(|(word, _)| word).into_iter().chain(throttled)
}

#[derive(Clone, Copy)]
pub(super) struct Energy {
    pub(super) joules: f64,
    /// Whether it lacks a GPU, or a part of the test's time.
    is_partial: bool,
}

impl Energy {
    /// That of all its GPUs.
    pub(super) fn of(result: &PerfResult) -> Option<Self> {
        if result.gpu_usage.iter().any(|gpu| gpu.shared == Some(true)) {
            return None;
        }
        let each = || result.gpu_usage.iter().map(|gpu| Self::of_gpu(gpu, result));
        let joules = each().flatten().map(|it| it.joules).reduce(|sum, joules| sum + joules)?;
        Some(Self { joules, is_partial: each().any(|it| it.is_none_or(|it| it.is_partial)) })
    }

    fn of_gpu(gpu: &GpuUsage, result: &PerfResult) -> Option<Self> {
        let times = gpu.sampled_seconds.zip(result.total_time.map(Number::as_f64));
        let is_short = times
            .filter(|_| gpu.timed_part != Some(true))
            .is_some_and(|(sampled, all)| all - sampled > SHORTEST_GAP_SECONDS.max(all / 10.0));
        Some(Self { joules: gpu.energy_j?, is_partial: is_short || outage(gpu).is_some() })
    }
}

impl fmt::Display for Energy {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let start = if self.is_partial { "at least " } else { "" };
        write!(formatter, "{start}{}", quantity(self.joules, "J"))
    }
}

/// The length of the timed part, if that is what the GPUs' usage covers.
pub(super) fn timed_seconds(result: &PerfResult) -> Option<f64> {
    result.gpu_usage.iter().find(|gpu| gpu.timed_part == Some(true))?.sampled_seconds
}

fn name(id: Option<u32>) -> String {
    id.map_or("GPU".to_owned(), |id| format!("GPU {id}"))
}

/// A sentence, and the class that colours it.
pub(super) fn describe(gpu: &GpuUsage, result: &PerfResult) -> (String, &'static str) {
    let gpu = &gpu.credible();
    let figure = |value: Option<f64>, unit: &str, what: &str| {
        value.map(|it| format!("{} {what}", quantity(it, unit)))
    };
    let energy = Energy::of_gpu(gpu, result);
    let slowdowns = Vec::from_iter(gpu.slowdowns()).join(" and ");
    let facts = [
        outage(gpu).map(|(_, words)| words.to_owned()).or(gpu.fault.clone()),
        (!slowdowns.is_empty()).then(|| format!("throttled by {slowdowns}")),
        (gpu.shared == Some(true)).then(|| "shared with another test, so no energy".to_owned()),
        Some(counted(gpu.sample_count, "sample")),
        figure(
            gpu.sampled_seconds.filter(|_| energy.is_some_and(|it| it.is_partial)),
            "s",
            "sampled",
        ),
        energy.map(|energy| energy.to_string()),
        figure(gpu.mean_power_w, "W", "on average"),
        figure(gpu.peak_memory_mb.map(|megabytes| megabytes as f64), "MiB", "at most"),
    ];
    let tone = badges(gpu).next().map_or("", crate::render::report::table::tone);
    (
        format!("{}: {}", name(gpu.gpu_id), Vec::from_iter(facts.into_iter().flatten()).join(", ")),
        tone,
    )
}

/// A timeline for each GPU, whose lines have about so many `points`.
pub(super) fn timelines(
    test: &RecordedTest,
    points: u64,
    warnings: &mut Vec<String>,
) -> Result<Vec<Timeline>> {
    let result = &test.result;
    let busiest = result.gpu_usage.iter().max_by_key(|gpu| gpu.sample_count);
    let has_ended = result.outcome.is_some_and(|outcome| outcome.state().is_some());
    if busiest.is_none() && has_ended && result.gpu_idx.is_null() {
        return Ok(Vec::new());
    }
    let usual = busiest.and_then(|gpu| {
        let whole = result.total_time.filter(|_| gpu.timed_part == Some(true));
        Some(whole.map(Number::as_f64).or(gpu.sampled_seconds)? / gpu.sample_count as f64)
    });
    let gap = usual.map_or(f64::INFINITY, |usual| SHORTEST_GAP_SECONDS.max(5.0 * usual));
    let trace = Trace::new(busiest.map_or(0, |gpu| gpu.sample_count), points);
    let readings = |id| {
        let mut readings =
            READINGS.map(|(title, is_from_zero)| Reading::new(title, is_from_zero, trace.clone()));
        // The samples' power is the driver's mean of the last second, which lags behind the usage.
        if let Some(gpu) = result.gpu_usage.iter().find(|gpu| gpu.gpu_id == id) {
            let [power, ..] = &mut readings;
            power.known_peak = gpu.peak_power_w;
            power.known_mean = gpu.mean_power_w;
        }
        readings.to_vec()
    };
    let (mut gpus, mut began) = (IndexMap::new(), None);
    let damage = test.read_gpu_samples(|sample| {
        let Some(micros) = sample.timestamp.map(|time| time.unix_micros()) else { return };
        let time = (micros - *began.get_or_insert(micros)) as f64 / 1e6;
        if gpus.len() == MOST_GPUS && !gpus.contains_key(&sample.gpu_id) {
            return;
        }
        let (last, timeline) = gpus.entry(sample.gpu_id).or_insert_with(|| {
            (
                time,
                Timeline {
                    name: name(sample.gpu_id),
                    readings: readings(sample.gpu_id),
                    throttled: Vec::new(),
                },
            )
        });
        if time - *last > gap {
            timeline.readings.iter_mut().for_each(|reading| reading.trace.interrupt());
            *last = time;
        }
        let values = [
            sample.power_draw_w,
            sample.gpu_clock_mhz,
            sample.gpu_utilization_pct,
            sample.gpu_temperature_c,
        ];
        for (reading, value) in timeline.readings.iter_mut().zip(values) {
            if let Some(value) = value.map(Number::as_f64).filter(|value| value.is_finite()) {
                reading.trace.add((time, value));
            }
        }
        match timeline.throttled.last_mut() {
            _ if !sample.is_throttled() => {}
            Some((_, end)) if *end >= *last => *end = end.max(time),
            _ => timeline.throttled.push((*last, time)),
        }
        *last = time;
    })?;
    warnings.extend(damage);
    gpus.sort_keys();
    Ok(gpus.into_values().map(|(_, timeline)| timeline).collect())
}
