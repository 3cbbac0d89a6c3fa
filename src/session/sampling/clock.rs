//! The clocks that a function can be timed by.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// What counts as the time of a call.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Clock {
    /// The time that passes. The metric is `time`.
    #[default]
    Wall,
    /// The time in which the calling thread runs on a CPU. The metric is `cpu_time`.
    ///
    /// Other programs disturb it less. It leaves out waiting, and the work of other threads.
    ThreadCpu,
}

impl Clock {
    #[inline]
    pub(super) fn now(self) -> Duration {
        let time = clock_gettime(match self {
            Self::Wall => ClockId::Monotonic,
            Self::ThreadCpu => ClockId::ThreadCPUTime,
        });
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    }

    /// The least time between two readings that differ.
    pub(super) fn step(self) -> Duration {
        let mut last = self.now();
        let steps = (0..1_000_000).map(|_| {
            let now = self.now();
            now.saturating_sub(std::mem::replace(&mut last, now))
        });
        steps.filter(|step| !step.is_zero()).take(100).min().unwrap_or_default()
    }

    /// The clocks' metrics have names of their own, so that no series mixes the two.
    pub(crate) fn metric(self) -> &'static str {
        match self {
            Self::Wall => "time",
            Self::ThreadCpu => "cpu_time",
        }
    }

    pub(super) fn rate(self, what: &str) -> String {
        match self {
            Self::Wall => format!("{what}_per_second"),
            Self::ThreadCpu => format!("{what}_per_cpu_second"),
        }
    }
}
