//! What the host did during a test: in words, and over time.

use crate::model::{HostUsage, PerfResult};
use crate::render::charts::{Reading, Timeline, Trace};
use crate::render::report::table::tone;
use crate::support::quantity;

/// In percent. Other work that never reaches this gets no chart, which keeps the page small.
const VISIBLE: f64 = 5.0;

pub(super) fn badge(result: &PerfResult) -> Option<&'static str> {
    result.ran_on_busy_machine().then_some("busy")
}

/// A sentence, and the class that colours it.
pub(super) fn describe(result: &PerfResult) -> Option<(String, &'static str)> {
    let host: &HostUsage = result.host_usage.as_ref()?;
    let share = |share: Option<f64>, what: &str| {
        share.filter(|share| *share >= 1.0).map(|share| format!("{share:.0}% {what}"))
    };
    let figure = |value: Option<f64>, unit: &str, what: &str| {
        value.filter(|it| *it > 0.0).map(|it| format!("{} {what}", quantity(it, unit)))
    };
    let facts = [
        host.busy.then(|| "busy".to_owned()),
        host.other_cpu_pct.map(|share| format!("{share:.0}% of the CPU went to other processes")),
        share(host.steal_pct, "was stolen"),
        share(host.quota_throttled_pct, "of the time throttled by its quota"),
        share(host.cpu_pressure_pct, "CPU pressure"),
        share(host.memory_pressure_pct, "memory pressure"),
        share(host.io_pressure_pct, "I/O pressure"),
        figure(host.swapped_mb, "MiB", "swapped"),
        figure(host.peak_memory_mb.map(|megabytes| megabytes as f64), "MiB", "in use at most"),
        figure(host.cpu_clock_mhz, "MHz", "on its busiest CPU"),
        figure(host.cpu_energy_j, "J", "in its CPUs"),
    ];
    let facts = Vec::from_iter(facts.into_iter().flatten()).join(", ");
    let name = if host.too_short { "Host, around this short test" } else { "Host" };
    (!facts.is_empty()).then(|| (format!("{name}: {facts}"), badge(result).map_or("", tone)))
}

/// Its line has about so many `points`.
pub(super) fn timeline(result: &PerfResult, points: u64) -> Option<Timeline> {
    let pairs = result.host_usage.as_ref()?.other_cpu_timeline.iter();
    let pairs = pairs.filter_map(|pair| <[f64; 2]>::try_from(&pair[..]).ok());
    let pairs = Vec::from_iter(pairs.filter(|pair| pair.iter().all(|it| it.is_finite())));
    pairs.iter().find(|[_, share]| *share >= VISIBLE)?;
    let mut trace = Trace::new(pairs.len() as u64, points);
    pairs.into_iter().for_each(|pair| trace.add(pair.into()));
    let reading = Reading::new("other processes (% of CPU)", true, trace);
    Some(Timeline { name: "Host".to_owned(), readings: vec![reading], throttled: Vec::new() })
}
