//! A window is the period in which one test is sampled, with what its cards did in that period.

use std::time::Instant;

use super::card::Counters;
use super::drift::Drift;
use super::faults::Fault;
use crate::model::{EnergyMethod, GpuSample, GpuUsage, Number, UsageMeter};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    /// Waits for the sample at the test's start.
    Opening,
    Running,
    /// Waits for the sample at the test's end.
    Closing,
    Closed,
}

pub(super) struct Reading {
    pub(super) card: usize,
    pub(super) at: Instant,
    pub(super) sample: GpuSample,
    pub(super) counters: Option<Counters>,
}

/// What the GPUs did during a test.
#[derive(Debug, Default)]
pub(crate) struct Measured {
    pub(crate) usage: Vec<GpuUsage>,
    /// The SM and memory clocks of the last sample.
    pub(crate) last_clocks: (Option<Number>, Option<Number>),
    /// One reason for each locked clock that did not hold.
    pub(crate) drifts: Vec<String>,
}

pub(super) struct Window {
    pub(super) phase: Phase,
    pub(super) began: Instant,
    pub(super) tracks: Vec<Track>,
    last_clocks: (Option<Number>, Option<Number>),
}

/// One card within a window.
#[derive(Default)]
pub(super) struct Track {
    pub(super) card: usize,
    pub(super) fault: Option<Fault>,
    meter: UsageMeter,
    drift: Drift,
    first: Option<Counters>,
    last: Option<Counters>,
}

impl Window {
    pub(super) fn new(cards: &[usize], locked_at: impl Fn(usize) -> Option<u32>) -> Self {
        let track = |&card| Track { card, drift: Drift::from(locked_at(card)), ..Track::default() };
        let tracks = cards.iter().map(track).collect();
        Self { phase: Phase::Opening, began: Instant::now(), tracks, last_clocks: (None, None) }
    }

    pub(super) fn track(&mut self, card: usize) -> Option<&mut Track> {
        self.tracks.iter_mut().find(|track| track.card == card)
    }

    /// Takes a reading that was asked for in `phase`; false if the card is not this window's.
    pub(super) fn add(&mut self, phase: Phase, reading: &Reading) -> bool {
        let seconds = reading.at.saturating_duration_since(self.began).as_secs_f64();
        let Some(track) = self.track(reading.card) else { return false };
        track.meter.add_at(Some(seconds), &reading.sample);
        track.drift.add(&reading.sample);
        match phase {
            Phase::Opening => track.first = reading.counters,
            Phase::Closing => track.last = reading.counters,
            Phase::Running | Phase::Closed => {}
        }
        self.last_clocks = (reading.sample.gpu_clock_mhz, reading.sample.memory_clock_mhz);
        true
    }

    pub(super) fn measured(self, uuid: impl Fn(usize) -> Option<String>) -> Measured {
        let usage = self.tracks.iter().map(|track| track.usage(uuid(track.card))).collect();
        let drifts =
            self.tracks.iter().filter_map(|track| track.drift.reason(track.card)).collect();
        Measured { usage, last_clocks: self.last_clocks, drifts }
    }
}

impl Track {
    fn usage(&self, uuid: Option<String>) -> GpuUsage {
        let mut usage = self.meter.usage(Some(self.card as u32), uuid);
        usage.fault = self.fault.map(|fault| fault.label().to_owned());
        let (first, last) = (self.first.unwrap_or_default(), self.last.unwrap_or_default());
        // A counter that went down was reset.
        let rise = |read: fn(Counters) -> Option<u64>| read(last)?.checked_sub(read(first)?);
        // The energy counter moves in steps, so a short test may see none.
        if let Some(millijoules) =
            rise(|counters| counters.energy_millijoules).filter(|rise| *rise > 0)
        {
            usage.energy_j = Some(millijoules as f64 / 1e3);
            usage.energy_method = Some(EnergyMethod::Counter);
        }
        let seconds = |nanos: u64| nanos as f64 / 1e9;
        usage.power_capped_seconds = rise(|counters| counters.power_capped_nanos).map(seconds);
        // The two overlap, since the hardware steps in when the software's slowdown is not enough.
        let software = rise(|counters| counters.software_thermal_nanos);
        let hardware = rise(|counters| counters.hardware_thermal_nanos);
        usage.thermally_limited_seconds = software.max(hardware).map(seconds);
        usage
    }
}
