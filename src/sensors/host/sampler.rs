//! The host as a sensor, and as a session sees it.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

use super::meter::{Meter, shares};
use super::reading::{Reader, Reading};
use crate::model::HostUsage;
use crate::sensors::sampler::{Sampler, Sensor, Window};
use crate::support::lock;

const SHORTEST_INTERVAL: Duration = Duration::from_millis(500);
/// Ticks slow down to this as a test goes on.
const USUAL_INTERVAL: Duration = Duration::from_secs(2);
const LONGEST_INTERVAL: Duration = Duration::from_secs(30);
/// The interval grows with what a reading costs, so that ticks take a thousandth of a core at most.
const INTERVAL_PER_COST: u32 = 1000;
const MOST_RECENT_READINGS: usize = 64;

struct Host {
    reader: Mutex<Reader>,
    busy_limit: f64,
    recent: Mutex<Recent>,
}

struct Recent {
    /// Those of the last few intervals.
    readings: VecDeque<Reading>,
    /// What the latest of them say, for tests that are too short for readings of their own.
    usage: Option<HostUsage>,
    interval: Duration,
}

impl Sensor for Host {
    /// With the CPU time that it took.
    type Reading = (Reading, Duration);
    type Meter = Meter;

    const THREAD_NAME: &str = "perfscribe-host";
    const DELAY: Duration = Duration::from_millis(100);

    fn source_count(&self) -> usize {
        1
    }

    fn interval(&self) -> Duration {
        lock(&self.recent).interval
    }

    fn read(&self, _: usize, _: bool) -> Self::Reading {
        let before = clock_gettime(ClockId::ThreadCPUTime);
        let reading = lock(&self.reader).read();
        (reading, (clock_gettime(ClockId::ThreadCPUTime) - before).try_into().unwrap_or_default())
    }

    fn deliver(
        &self,
        readings: &[Self::Reading],
        windows: &mut [Window<Meter>],
        _: Option<Instant>,
    ) {
        let Some(&(reading, cost)) = readings.first() else { return };
        let mut age = None::<Duration>;
        for window in windows.iter_mut().filter(|window| window.asked_in.is_some()) {
            window.meter.add(reading);
            age = age.into_iter().chain([window.began.elapsed()]).min();
        }
        let recent = &mut *lock(&self.recent);
        recent.readings.retain(|old| reading.at - old.at <= 3 * recent.interval);
        let usage =
            recent.readings.iter().rev().find_map(|old| shares(old, &reading, self.busy_limit));
        recent.usage = usage.map(|usage| HostUsage { too_short: true, ..usage });
        recent.readings.truncate(MOST_RECENT_READINGS - 1);
        recent.readings.push_back(reading);
        let by_age = USUAL_INTERVAL.min(age.unwrap_or_default() / 5);
        recent.interval =
            by_age.max(cost * INTERVAL_PER_COST).clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL);
    }

    /// The counters are totals, so the readings that were taken hold for the time between them.
    fn note_hang(_: &mut Meter, _: usize) {}
}

/// Which work is the test's, and how much of anything else makes the machine busy.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Watch {
    /// All below this process is the test's. `None` if the test's processes are unknown.
    pub(crate) test_process: Option<u32>,
    /// This process works for that one, but is not below it.
    pub(crate) is_detached: bool,
    /// In percent.
    pub(crate) busy_limit: f64,
}

impl Default for Watch {
    fn default() -> Self {
        Self { test_process: Some(std::process::id()), is_detached: false, busy_limit: 20.0 }
    }
}

pub(crate) struct HostSampler(Sampler<Host>);

impl HostSampler {
    pub(crate) fn start(
        Watch { test_process, is_detached, busy_limit }: Watch,
    ) -> std::io::Result<Self> {
        let mut reader = Reader::new(Path::new("/"), test_process);
        reader.helper_process = is_detached.then(std::process::id);
        let mut readings = VecDeque::with_capacity(MOST_RECENT_READINGS);
        readings.push_back(reader.read());
        let recent = Recent { readings, usage: None, interval: SHORTEST_INTERVAL };
        Sampler::start(Host { reader: reader.into(), busy_limit, recent: recent.into() }).map(Self)
    }

    /// Does not wait, and reads nothing for the first 100 ms. The timeline counts from `test_began`.
    pub(crate) fn open(&self, id: u64, test_began: Instant) {
        self.0.open(id, &[0], Meter::new(test_began));
    }

    pub(crate) fn discard(&self, id: u64) {
        self.0.discard(id);
    }

    /// `None` if the test was short, and the host has not been read twice of late.
    pub(crate) fn close(&self, id: u64) -> Option<HostUsage> {
        let (meter, host) = (self.0.close(id)?, self.0.sensor());
        meter.usage(host.busy_limit).or_else(|| {
            let recent = lock(&host.recent);
            let is_fresh = recent.readings.back()?.at.elapsed() <= 3 * recent.interval;
            recent.usage.clone().filter(|_| is_fresh)
        })
    }
}
