//! A summary of one GPU's samples over one test.

use super::{GpuSample, Number};

/// NVML averages power and utilisation over up to this long.
const SENSOR_WINDOW_SECONDS: f64 = 1.0;

/// The bits of NVML's mask that mean a slowdown. Idling and chosen clocks are not among them, nor
/// is 0x400, "reliability", which a healthy card reports at its highest voltage.
const SLOWDOWNS: [(u64, &str); 6] = [
    (0x4, "power_cap"),
    (0x8, "hardware_slowdown"),
    (0x20, "software_thermal"),
    (0x40, "hardware_thermal"),
    (0x80, "power_brake"),
    (0x200, "board_limit"),
];

fn slowdowns(mask: u64) -> impl Iterator<Item = &'static str> {
    SLOWDOWNS.iter().filter(move |(bit, _)| mask & bit != 0).map(|(_, name)| *name)
}

#[cfg(feature = "analysis")]
impl GpuSample {
    pub(crate) fn is_throttled(&self) -> bool {
        slowdowns(self.throttle_reasons.unwrap_or(0)).next().is_some()
    }
}

string_enum! {
    /// How energy was found. Figures from different methods do not compare.
    #[non_exhaustive]
    pub enum EnergyMethod {
        /// The difference of the driver's energy counter between the test's edges.
        Counter = "counter",
        /// The area under the power samples.
        IntegratedPower = "integrated_power",
    }
}

string_enum! {
    /// How a GPU's clocks were held, when that was asked for.
    #[non_exhaustive]
    pub enum ClockLock {
        /// By the driver's locked clocks.
        LockedClocks = "locked_clocks",
        /// By application clocks, on a card that has no locked clocks.
        ApplicationClocks = "application_clocks",
        /// Not at all, as for lack of permission.
        NotLocked = "not_locked",
    }
}

record! {
    /// What one GPU did during one test. What it did not report stays unset.
    pub struct GpuUsage requires [] {
        /// The NVML index.
        gpu_id: Option<u32> = "gpu_id",
        /// The GPU's UUID.
        uuid: Option<String> = "uuid",
        /// How many samples the journal holds.
        sample_count: u64 = "sample_count",
        /// The time from the first sample to the last.
        sampled_seconds: Option<f64> = "sampled__sec",
        /// The energy that the whole board used in that time.
        energy_j: Option<f64> = "energy__J",
        /// How the energy was found.
        energy_method: Option<EnergyMethod> = "energy_method",
        /// Power, averaged over time, by the same method as the energy.
        mean_power_w: Option<f64> = "mean_power__W",
        /// The highest power sampled: the instant power, where the card gives it.
        peak_power_w: Option<f64> = "peak_power__W",
        /// The most memory in use, in MiB, by all processes.
        peak_memory_mb: Option<u64> = "peak_memory__MB",
        /// GPU utilisation, averaged over time.
        mean_utilization_pct: Option<f64> = "mean_utilization__pct",
        /// Every reason for a slowdown that a sample showed.
        throttle_reasons: Vec<String> = "throttle_reasons",
        /// Seconds spent at the power cap, by the driver's counter.
        power_capped_seconds: Option<f64> = "power_capped__sec",
        /// Seconds spent slowed by heat, by the driver's counter.
        thermally_limited_seconds: Option<f64> = "thermally_limited__sec",
        /// Whether the test was shorter than the second over which the sensors average.
        too_short: bool = "too_short",
        /// How its clocks were held. Unset if no lock was asked for.
        clock_lock: Option<ClockLock> = "clock_lock",
        /// The SM clock that was asked for.
        clock_target_mhz: Option<u32> = "clock_target__MHz",
        /// What went wrong with the GPU or its driver, if anything did.
        fault: Option<String> = "fault",
        /// Whether another test used the board meanwhile, so that its energy is not this test's.
        shared: Option<bool> = "shared",
        /// Set if these figures cover the part of the test that `perf_time` times, and not all of it.
        timed_part: Option<bool> = "timed_part",
    }
}

impl GpuUsage {
    /// Whether its energy and mean power cover the whole test, and are within a tenth.
    pub(crate) fn has_whole_energy(&self) -> bool {
        self.energy_j.is_some() && self.fault.is_none() && !self.too_short
    }

    /// Notes whether another test used the board, and if so takes the board's energy away.
    pub(crate) fn set_shared(&mut self, is_shared: bool) {
        self.shared = Some(is_shared);
        if is_shared {
            self.energy_j = None;
            self.energy_method = None;
            self.mean_power_w = None;
        }
    }

    /// The figures that may be shown or judged. Stored results can hold a shared board's energy,
    /// or a peak that their mean power disproves.
    #[cfg(feature = "analysis")]
    pub(crate) fn credible(&self) -> Self {
        let mut usage = self.clone();
        if self.shared == Some(true) {
            usage.set_shared(true);
        }
        if usage.mean_power_w > usage.peak_power_w {
            usage.peak_power_w = None;
        }
        usage
    }

    /// The reasons for throttling, without the one that the first release listed by mistake.
    #[cfg(feature = "compare")]
    pub(crate) fn slowdowns(&self) -> impl Iterator<Item = &str> {
        self.throttle_reasons.iter().map(String::as_str).filter(|reason| *reason != "reliability")
    }
}

/// One reading over time, by the trapezoid rule.
#[derive(Debug, Clone, Default)]
struct Series {
    last: Option<(f64, f64)>,
    peak: Option<f64>,
    area: f64,
    seconds: f64,
    /// A sample came before its predecessor in time, so the area means nothing.
    disordered: bool,
}

impl Series {
    fn add(&mut self, at: Option<f64>, reading: Option<Number>) {
        let finite = reading.map(Number::as_f64).filter(|value| value.is_finite());
        let Some(value) = finite else { return };
        self.peak = Some(self.peak.map_or(value, |peak| peak.max(value)));
        let Some(at) = at else { return };
        if let Some((before, previous)) = self.last.filter(|(before, _)| at > *before) {
            self.area += (at - before) * previous.midpoint(value);
            self.seconds += at - before;
        }
        self.disordered |= self.last.is_some_and(|(before, _)| at < before);
        self.last = Some((at, value));
    }

    fn area(&self) -> Option<f64> {
        (self.seconds > 0.0 && !self.disordered).then_some(self.area)
    }

    fn mean(&self) -> Option<f64> {
        let only = self.last.filter(|_| !self.disordered).map(|(_, value)| value);
        self.area().map(|area| area / self.seconds).or(only)
    }
}

/// Builds a [`GpuUsage`] in constant memory.
#[derive(Debug, Clone, Default)]
pub(crate) struct UsageMeter {
    count: u64,
    origin_micros: Option<i64>,
    span: Option<(f64, f64)>,
    power: Series,
    utilization: Series,
    peak_memory_mb: Option<u64>,
    throttle_mask: u64,
}

impl UsageMeter {
    /// Adds a sample at its own timestamp.
    pub(crate) fn add(&mut self, sample: &GpuSample) {
        let at = sample.timestamp.map(|time| {
            let micros = time.unix_micros();
            (micros - *self.origin_micros.get_or_insert(micros)) as f64 / 1e6
        });
        self.add_at(at, sample, sample.power_draw_w);
    }

    /// Adds a sample taken `at` seconds on a clock of the caller's choice, with the power to count.
    pub(crate) fn add_at(&mut self, at: Option<f64>, sample: &GpuSample, watts: Option<Number>) {
        self.count += 1;
        if let Some(at) = at {
            let (first, last) = self.span.unwrap_or((at, at));
            self.span = Some((first.min(at), last.max(at)));
        }
        self.power.add(at, watts);
        self.utilization.add(at, sample.gpu_utilization_pct);
        self.peak_memory_mb = self.peak_memory_mb.max(sample.memory_used_mb);
        self.throttle_mask |= sample.throttle_reasons.unwrap_or(0);
    }

    pub(crate) fn usage(&self, gpu_id: Option<u32>, uuid: Option<String>) -> GpuUsage {
        // Digits past the millionth come from the arithmetic, not from a sensor.
        let tidy = |value: f64| (value * 1e6).round() / 1e6;
        let seconds = self.span.map(|(first, last)| last - first);
        GpuUsage {
            gpu_id,
            uuid,
            sample_count: self.count,
            sampled_seconds: seconds.map(tidy),
            energy_j: self.power.area().map(tidy),
            energy_method: self.power.area().map(|_| EnergyMethod::IntegratedPower),
            mean_power_w: self
                .power
                .mean()
                .map(|mean| tidy(mean).min(self.power.peak.unwrap_or(mean))),
            peak_power_w: self.power.peak,
            peak_memory_mb: self.peak_memory_mb,
            mean_utilization_pct: self.utilization.mean().map(tidy),
            throttle_reasons: slowdowns(self.throttle_mask).map(str::to_owned).collect(),
            too_short: seconds.is_some_and(|seconds| seconds < SENSOR_WINDOW_SECONDS),
            ..GpuUsage::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weighs_uneven_samples_by_time_and_skips_missing_ones() {
        let mut meter = UsageMeter::default();
        for (at, watts) in [(0.0, Some(100)), (1.0, Some(300)), (2.0, None), (4.0, Some(300))] {
            let sample = GpuSample { throttle_reasons: Some(0x407), ..Default::default() };
            meter.add_at(Some(at), &sample, watts.map(Number::from));
        }
        let usage = meter.usage(None, None);
        assert_eq!(usage.energy_j, Some(1100.0));
        assert_eq!((usage.mean_power_w, usage.peak_power_w), (Some(275.0), Some(300.0)));
        assert_eq!(usage.mean_utilization_pct, None);
        assert_eq!(usage.throttle_reasons, ["power_cap"]);
    }

    #[test]
    fn samples_out_of_order_give_no_energy() {
        let mut meter = UsageMeter::default();
        for at in [10.0, 0.0, 11.0] {
            meter.add_at(Some(at), &GpuSample::default(), Some(90.into()));
        }
        let usage = meter.usage(None, None);
        assert_eq!((usage.energy_j, usage.mean_power_w), (None, None));
        assert_eq!(usage.peak_power_w, Some(90.0));
    }

    #[test]
    fn one_sample_gives_no_energy() {
        let mut meter = UsageMeter::default();
        meter.add_at(Some(0.0), &GpuSample::default(), Some(90.into()));
        assert_eq!(meter.usage(None, None).energy_j, None);
    }
}
