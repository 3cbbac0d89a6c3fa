//! What the cards did while one test was sampled.

use std::time::Instant;

use super::card::Counters;
use super::drift::Drift;
use super::faults::Fault;
use super::mig::{InstanceSet, Occupancies};
use crate::model::{EnergyMethod, GpuSample, GpuUsage, Number, UsageMeter};
use crate::sensors::sampler::Phase;

/// How often the driver's energy counter moves.
const COUNTER_STEP_SECONDS: f64 = 0.1;

pub(super) struct Reading {
    pub(super) at: Instant,
    /// Without memory and processes, which depend on a test's MIG instances.
    pub(super) sample: GpuSample,
    /// The sample's own power is a mean over the last second on Ampere and later. This is not.
    pub(super) instant_watts: Option<f64>,
    pub(super) occupancies: Occupancies,
    pub(super) counters: Option<Counters>,
}

impl Reading {
    pub(super) fn sample_of(&self, instances: InstanceSet) -> GpuSample {
        let occupancy = self.occupancies.of(instances);
        GpuSample {
            memory_used_mb: occupancy.memory_mb,
            process_num: occupancy.processes.map(Number::from),
            ..self.sample.clone()
        }
    }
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

pub(super) struct Meter {
    pub(super) tracks: Vec<Track>,
    keeps_samples: bool,
    last_clocks: (Option<Number>, Option<Number>),
}

/// One card within a window.
#[derive(Default)]
pub(super) struct Track {
    pub(super) card: usize,
    pub(super) fault: Option<Fault>,
    instances: InstanceSet,
    meter: UsageMeter,
    has_instant_power: bool,
    drift: Drift,
    first: Option<Counters>,
    last: Option<Counters>,
}

impl Meter {
    pub(super) fn new(tracks: Vec<Track>, keeps_samples: bool) -> Self {
        Self { tracks, keeps_samples, last_clocks: (None, None) }
    }

    fn track(&mut self, card: usize) -> Option<&mut Track> {
        self.tracks.iter_mut().find(|track| track.card == card)
    }

    /// The first fault is the one that explains the rest.
    pub(super) fn flag(&mut self, card: usize, fault: Fault) {
        if let Some(track) = self.track(card) {
            track.fault.get_or_insert(fault);
        }
    }

    /// Takes a reading that was asked for in `phase`. If the test keeps its sample, returns the
    /// MIG instances that the sample is to cover.
    pub(super) fn add(
        &mut self,
        card: usize,
        phase: Phase,
        began: Instant,
        reading: &Reading,
    ) -> Option<InstanceSet> {
        let track = self.track(card)?;
        let Reading { at, instant_watts, counters, .. } = reading;
        let instances = track.instances;
        let sample = &reading.sample_of(instances);
        track.has_instant_power |= instant_watts.is_some();
        let watts = if track.has_instant_power {
            instant_watts.map(Number::from)
        } else {
            sample.power_draw_w
        };
        track.meter.add_at(Some(at.saturating_duration_since(began).as_secs_f64()), sample, watts);
        track.drift.add(sample);
        match phase {
            Phase::Opening => track.first = *counters,
            Phase::Closing => track.last = *counters,
            Phase::Running | Phase::Closed => {}
        }
        self.last_clocks = (sample.gpu_clock_mhz, sample.memory_clock_mhz);
        self.keeps_samples.then_some(instances)
    }

    pub(super) fn measured(self, uuid: impl Fn(usize) -> Option<String>) -> Measured {
        let usage = self.tracks.iter().map(|track| track.usage(uuid(track.card))).collect();
        let drifts =
            self.tracks.iter().filter_map(|track| track.drift.reason(track.card)).collect();
        Measured { usage, last_clocks: self.last_clocks, drifts }
    }
}

impl Track {
    /// `locked_at` is the SM clock that the card must hold.
    pub(super) fn new(card: usize, instances: InstanceSet, locked_at: Option<u32>) -> Self {
        Self { card, instances, drift: Drift::from(locked_at), ..Self::default() }
    }

    fn usage(&self, uuid: Option<String>) -> GpuUsage {
        let mut usage = self.meter.usage(Some(self.card as u32), uuid);
        usage.fault = self.fault.map(|fault| fault.label().to_owned());
        let (first, last) = (self.first.unwrap_or_default(), self.last.unwrap_or_default());
        // A counter that went down was reset.
        let rise = |read: fn(Counters) -> Option<u64>| read(last)?.checked_sub(read(first)?);
        // The counter moves about every 100 ms, so over less than a second it is off by over a tenth.
        if let Some(millijoules) = rise(|it| it.energy_millijoules).filter(|rise| *rise > 0)
            && let Some(seconds) = usage.sampled_seconds.filter(|_| !usage.too_short)
        {
            use_counter(&mut usage, millijoules as f64 / 1e3, seconds);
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

/// Takes the energy and the mean power from the counter, so that they agree with the peak.
fn use_counter(usage: &mut GpuUsage, joules: f64, seconds: f64) {
    usage.energy_method = Some(EnergyMethod::Counter);
    usage.energy_j = Some(joules);
    let watts = (joules / seconds * 1e3).round() / 1e3;
    usage.mean_power_w = Some(watts);
    let Some(peak) = usage.peak_power_w.filter(|peak| watts > *peak) else { return };
    if joules <= peak * (seconds + COUNTER_STEP_SECONDS) {
        // The counter's first step began before the test, and the excess is from then.
        usage.energy_j = Some((peak * seconds * 1e3).round() / 1e3);
        usage.mean_power_w = Some(peak);
    } else {
        // The samples missed the peak.
        usage.peak_power_w = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mean_power_is_never_above_the_peak() {
        let with_peak_of_300 = |joules| {
            let mut usage = GpuUsage { peak_power_w: Some(300.0), ..GpuUsage::default() };
            use_counter(&mut usage, joules, 2.0);
            [usage.energy_j, usage.mean_power_w, usage.peak_power_w]
        };
        assert_eq!(with_peak_of_300(500.0), [Some(500.0), Some(250.0), Some(300.0)]);
        assert_eq!(with_peak_of_300(625.0), [Some(600.0), Some(300.0), Some(300.0)]);
        assert_eq!(with_peak_of_300(900.0), [Some(900.0), Some(450.0), None]);
    }
}
