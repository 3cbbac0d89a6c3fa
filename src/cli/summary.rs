//! One result, as `run`, `monitor` and `show` print it.

use super::console::printable;
use crate::measure::command::SERVER_LOG_HEADING;
use crate::model::{ClockLock, GpuUsage, Metric, PerfResult, RecordedTest};
use crate::render::table::Align::{Left, Right};
use crate::render::table::Table;
use crate::support::{figure, mean_and_deviation, scaled_unit};

const PARTS_SHOWN: usize = 3;

/// Notes on where a test ran: its rank and host, and whether it shared a GPU.
pub(super) fn notes(test: &RecordedTest) -> Vec<String> {
    let host = test.result.hostname.as_ref().map_or(String::new(), |host| format!(" on {host}"));
    let rank = test.result.rank.map(|rank| format!("rank {rank}{host}"));
    let round = test.result.ab_round.zip(test.result.ab_side);
    let round = round.map(|(round, side)| format!("round {round}, {side}"));
    round
        .into_iter()
        .chain(rank)
        .chain(test.shared_gpu.then(|| "shared its GPU".to_owned()))
        .collect()
}

/// Whether the machine was busy, and which metrics could not be given.
pub(super) fn doubts(result: &PerfResult) -> impl Iterator<Item = String> {
    let busy = result.host_usage.as_ref().and_then(|host| host.disturbance());
    busy.map(|cause| format!("busy: {cause}")).into_iter().chain(result.omissions.clone())
}

pub(super) fn gpu_notes(gpu: &GpuUsage) -> impl Iterator<Item = String> {
    let reasons = Vec::from_iter(gpu.slowdowns());
    let slowed = (!reasons.is_empty()).then(|| format!("throttled: {}", reasons.join(", ")));
    let is_unlocked = gpu.clock_lock == Some(ClockLock::NotLocked);
    let unlocked = is_unlocked.then(|| "clocks not locked".to_owned());
    [gpu.fault.clone(), slowed, unlocked].into_iter().flatten()
}

pub(super) fn of_result(result: &PerfResult, notes: &[String]) -> String {
    let reason = result.reason.as_deref().unwrap_or_default();
    let (reason, server_log) = reason.split_once(SERVER_LOG_HEADING).unwrap_or((reason, ""));
    let mut notes: Vec<&str> = notes.iter().map(String::as_str).collect();
    if !reason.is_empty() {
        notes.insert(0, reason);
    }
    let mut heading = result.perf_case_name.clone();
    heading.extend(result.state_word().map(|state| format!(": {state}")));
    if !notes.is_empty() {
        heading += &format!(" ({})", notes.join("; "));
    }
    let doubts = String::from_iter(doubts(result).map(|note| format!("  {}\n", printable(&note))));
    let server_log: String =
        server_log.lines().map(|line| format!("  | {}\n", printable(line))).collect();
    format!(
        "{}\n{server_log}{}{}{doubts}",
        printable(&heading),
        metrics(result),
        gpus(&result.gpu_usage)
    )
}

fn metrics(result: &PerfResult) -> String {
    let mut table = Table::new(&[
        ("metric", Left),
        ("value", Right),
        ("unit", Left),
        ("deviation", Right),
        ("min", Right),
        ("max", Right),
        ("samples", Right),
    ]);
    let mut fields = Vec::new();
    fields.extend(result.perf_time.map(|time| Metric::new("perf_time", time).unit("ms")));
    fields.extend(result.throughput.map(|rate| Metric::new("throughput", rate).unit("qps")));
    fields.extend(result.total_time.map(|time| Metric::new("total_time", time).unit("s")));
    let (parts, own): (Vec<&Metric>, Vec<&Metric>) =
        result.metrics.iter().partition(|it| it.is_of_profile());
    // A profile's parts come largest first, and its calls have no unit.
    let largest_parts = parts.into_iter().filter(|part| part.unit.is_some()).take(PARTS_SHOWN);
    let own = if own.is_empty() { fields.iter().collect() } else { own };
    for metric in own.into_iter().chain(largest_parts) {
        let (unit, factor) =
            scaled_unit(metric.value.as_f64(), metric.unit.as_deref().unwrap_or_default());
        let figure = |value: f64| figure(value * factor);
        let mut row = vec![metric.name.clone(), figure(metric.value.as_f64()), unit];
        if metric.samples.len() > 1 {
            let samples = metric.samples.iter().map(|sample| sample.as_f64());
            let extreme = |pick: fn(f64, f64) -> f64| figure(samples.clone().fold(f64::NAN, pick));
            let (_, deviation) = mean_and_deviation(&Vec::from_iter(samples.clone()));
            row.extend([
                format!("± {}", figure(deviation)),
                extreme(f64::min),
                extreme(f64::max),
                metric.samples.len().to_string(),
            ]);
        }
        table.add(row);
    }
    table.render(2)
}

pub(super) fn gpus(usage: &[GpuUsage]) -> String {
    let mut table = Table::new(&[
        ("GPU", Left),
        ("samples", Right),
        ("energy J", Right),
        ("mean W", Right),
        ("peak W", Right),
        ("peak MiB", Right),
        ("busy %", Right),
        ("notes", Left),
    ]);
    let reading = |value: Option<f64>| value.map(figure).unwrap_or_default();
    for gpu in usage.iter().map(GpuUsage::credible) {
        let short = gpu.too_short.then(|| "under 1 s: readings lag".to_owned());
        let notes: Vec<String> = gpu_notes(&gpu).chain(short).collect();
        table.add([
            gpu.gpu_id.map_or("?".to_owned(), |id| id.to_string()),
            gpu.sample_count.to_string(),
            reading(gpu.energy_j),
            reading(gpu.mean_power_w),
            reading(gpu.peak_power_w),
            reading(gpu.peak_memory_mb.map(|megabytes| megabytes as f64)),
            reading(gpu.mean_utilization_pct),
            notes.join("; "),
        ]);
    }
    table.render(2)
}
