//! Notices when a locked clock does not hold.

use crate::model::{GpuSample, Number};

const TOLERANCE: f64 = 0.07;
const SAMPLES_IN_A_ROW: u32 = 3;
const BUSY_PERCENT: f64 = 10.0;
const IDLE_REASON: u64 = 0x1;

#[derive(Debug, Clone, Default)]
pub(super) struct Drift {
    target_mhz: Option<u32>,
    streak: u32,
    /// The clock at which the first long enough streak ended.
    fell_to: Option<f64>,
}

impl Drift {
    /// Without a target, nothing counts as a drift.
    pub(super) fn from(target_mhz: Option<u32>) -> Self {
        Self { target_mhz, ..Self::default() }
    }

    pub(super) fn add(&mut self, sample: &GpuSample) {
        let (Some(target), Some(clock)) =
            (self.target_mhz, sample.gpu_clock_mhz.map(Number::as_f64))
        else {
            return;
        };
        let is_low = clock < f64::from(target) * (1.0 - TOLERANCE);
        self.streak = if is_low && is_busy(sample) { self.streak.saturating_add(1) } else { 0 };
        if self.streak == SAMPLES_IN_A_ROW {
            self.fell_to.get_or_insert(clock);
        }
    }

    pub(super) fn reason(&self, card: usize) -> Option<String> {
        let (clock, target) = (self.fell_to?, self.target_mhz?);
        Some(format!("GPU {card} ran at {clock} MHz, more than 7% below its locked {target} MHz"))
    }
}

/// An idle GPU may slow down whatever its lock. Under MIG there is no utilisation to tell by.
fn is_busy(sample: &GpuSample) -> bool {
    match sample.gpu_utilization_pct {
        Some(percent) => percent.as_f64() >= BUSY_PERCENT,
        None => sample.throttle_reasons.is_some_and(|reasons| reasons & IDLE_REASON == 0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drifts(samples: &[(u32, u32)]) -> bool {
        let mut drift = Drift::from(Some(1000));
        for (mhz, busy) in samples {
            let (gpu_clock_mhz, gpu_utilization_pct) = (Some((*mhz).into()), Some((*busy).into()));
            drift.add(&GpuSample { gpu_clock_mhz, gpu_utilization_pct, ..GpuSample::default() });
        }
        drift.reason(0).is_some()
    }

    #[test]
    fn it_takes_three_busy_samples_in_a_row_below_the_tolerance() {
        assert!(drifts(&[(929, 90), (929, 90), (929, 90), (1000, 90)]));
        assert!(!drifts(&[(930, 90); 5]));
        assert!(!drifts(&[(200, 0); 5]));
        assert!(!drifts(&[(500, 90), (500, 90), (1000, 90), (500, 90), (500, 90)]));
    }
}
