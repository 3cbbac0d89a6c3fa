//! What the host did between readings.

use std::time::{Duration, Instant};

use super::reading::{CpuTicks, Reading};
use crate::model::HostUsage;

/// CPU times come in hundredths of a second, so shares of less than this are mostly rounding.
pub(super) const SHORTEST_SPAN: Duration = Duration::from_millis(200);
const TICKS_A_SECOND: f64 = 100.0;
/// By how many ticks rounding may overstate the time of other processes.
const ROUNDING_TICKS: f64 = 3.0;
const MOST_POINTS: usize = 120;
const MIB: u64 = 1 << 20;

/// One test's readings, in bounded memory.
pub(super) struct Meter {
    /// The first reading, and later ones at least `spacing` apart.
    points: Vec<Reading>,
    spacing: Duration,
    last: Option<Reading>,
    /// The timeline counts from here.
    began: Instant,
    peak_memory_bytes: Option<u64>,
    /// The sum and the count.
    cpu_mhz: (f64, u32),
}

impl Meter {
    pub(super) fn new(began: Instant) -> Self {
        Self {
            points: Vec::with_capacity(MOST_POINTS + 1),
            spacing: Duration::ZERO,
            last: None,
            began,
            peak_memory_bytes: None,
            cpu_mhz: (0.0, 0),
        }
    }

    pub(super) fn add(&mut self, reading: Reading) {
        let spacing = self.spacing.max(SHORTEST_SPAN);
        if self.points.last().is_none_or(|last| reading.at - last.at >= spacing) {
            self.points.push(reading);
        }
        if self.points.len() > MOST_POINTS {
            let mut every_other = [true, false].into_iter().cycle();
            self.points.retain(|_| every_other.next() == Some(true));
            self.spacing = (reading.at - self.points[0].at) / self.points.len() as u32;
        }
        self.peak_memory_bytes = self.peak_memory_bytes.max(reading.used_memory_bytes);
        if let Some(mhz) = reading.cpu_mhz {
            self.cpu_mhz = (self.cpu_mhz.0 + mhz, self.cpu_mhz.1 + 1);
        }
        self.last = Some(reading);
    }

    /// `None` if the readings are too close together.
    pub(super) fn usage(&self, busy_limit: f64) -> Option<HostUsage> {
        let (first, last) = (self.points.first()?, self.last.as_ref()?);
        let point = |[from, to]: &[Reading; 2]| {
            let seconds = (to.at - self.began).as_millis() as f64 / 1e3;
            Some(vec![seconds, other_cpu(from, to, 0.0)?])
        };
        let timeline = Vec::from_iter(self.points.array_windows().filter_map(point));
        let (sum, count) = self.cpu_mhz;
        let energy = rise(first.energy_microjoules, last.energy_microjoules);
        Some(HostUsage {
            swapped_mb: rise(first.swapped_bytes, last.swapped_bytes)
                .map(|it| tenths(it / MIB as f64)),
            peak_memory_mb: self.peak_memory_bytes.map(|bytes| bytes / MIB),
            cpu_clock_mhz: (count > 0).then(|| (sum / f64::from(count)).round()),
            // A virtual machine may have a counter that never moves.
            cpu_energy_j: energy.filter(|rise| *rise > 0.0).map(|rise| rise / 1e6),
            other_cpu_timeline: if timeline.len() > 1 { timeline } else { Vec::new() },
            ..shares(first, last, busy_limit)?
        })
    }
}

/// The part of a usage that holds for any moment between the readings, and not for one test alone.
pub(super) fn shares(from: &Reading, to: &Reading, busy_limit: f64) -> Option<HostUsage> {
    let span = Some(to.at.saturating_duration_since(from.at)).filter(|it| *it >= SHORTEST_SPAN)?;
    let [cpu_pressure_pct, memory_pressure_pct, io_pressure_pct] = [0, 1, 2].map(|index| {
        percent(
            rise(from.stalled_micros[index], to.stalled_micros[index])?,
            span.as_micros() as f64,
        )
    });
    let throttled = from.quota.zip(to.quota).and_then(|((_, from), (_, to))| {
        let periods = to.periods.checked_sub(from.periods)?.max(1);
        percent(to.throttled_periods.checked_sub(from.throttled_periods)? as f64, periods as f64)
    });
    let ticks = |of: fn(CpuTicks) -> u64| of(to.allowed).saturating_sub(of(from.allowed)) as f64;
    let mut usage = HostUsage {
        sampled_seconds: Some(span.as_millis() as f64 / 1e3),
        other_cpu_pct: other_cpu(from, to, ROUNDING_TICKS),
        steal_pct: percent(ticks(|it| it.stolen), ticks(|it| it.all)),
        cpu_pressure_pct,
        memory_pressure_pct,
        io_pressure_pct,
        quota_throttled_pct: throttled,
        ..HostUsage::default()
    };
    usage.busy = usage.is_busier_than(busy_limit);
    usage.other_cpu_pct = other_cpu(from, to, 0.0);
    Some(usage)
}

/// The greatest share that others took of the machine, of the allowed CPUs, or of the quota.
fn other_cpu(from: &Reading, to: &Reading, spared_ticks: f64) -> Option<f64> {
    let own = rise(from.own_ticks, to.own_ticks)? + spared_ticks;
    let of_cpus = |from: CpuTicks, to: CpuTicks| {
        percent(to.busy.checked_sub(from.busy)? as f64 - own, to.all.checked_sub(from.all)? as f64)
    };
    let of_quota = from.quota.zip(to.quota).and_then(|((cpus, before), (_, after))| {
        let seconds = rise(before.micros, after.micros)? / 1e6 - own / TICKS_A_SECOND;
        percent(seconds, cpus * (to.at - from.at).as_secs_f64())
    });
    let all = [of_cpus(from.machine, to.machine), of_cpus(from.allowed, to.allowed), of_quota];
    all.into_iter().flatten().reduce(f64::max)
}

/// `None` if the counter went down.
fn rise(from: Option<u64>, to: Option<u64>) -> Option<f64> {
    Some(to?.checked_sub(from?)? as f64)
}

fn percent(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| tenths((100.0 * part / whole).clamp(0.0, 100.0)))
}

fn tenths(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}
