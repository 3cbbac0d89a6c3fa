//! NVML as a sensor, whose sources are the cards.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use chrono::{FixedOffset, Local};
use nvml_wrapper::Nvml;

use super::card::{self, Lost};
use super::faults::{Fault, StartFailure, explain_start_failure};
use super::meter::{Meter, Reading};
use super::mig::{InstanceSet, Occupancies};
use super::properties::{self, Description};
use crate::model::{GpuProperties, GpuSample};
use crate::sensors::sampler::{EDGE_TIMEOUT, Phase, Sensor, Window};
use crate::support::{lock, within};

/// Without persistence mode, starting NVML wakes every card, which takes seconds.
const START_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Copy)]
pub(crate) struct Timing {
    pub(crate) interval: Duration,
    /// Once a test has run this long, the RABBIT files keep only one of its samples a second.
    pub(crate) thin_after: Option<Duration>,
}

impl Default for Timing {
    fn default() -> Self {
        Self { interval: Duration::from_millis(100), thin_after: Some(Duration::from_secs(60)) }
    }
}

/// Receives the tests that samples belong to, those that thin them out, and the samples.
pub(crate) type Sink = Box<dyn Fn(&[u64], &[u64], &[GpuSample]) + Send + Sync>;

/// What the driver says about the machine.
#[derive(Debug, Clone, Default)]
pub(crate) struct Inventory {
    pub(crate) driver_version: Option<String>,
    /// The newest CUDA that the driver supports.
    pub(crate) cuda_version: Option<String>,
    pub(crate) device_count: Option<u32>,
    pub(crate) cards: Vec<GpuProperties>,
}

#[derive(Default)]
pub(super) struct Card {
    /// Unset while the card hangs over it.
    pub(super) description: OnceLock<Description>,
    /// The MIG instances that tests have used, and that are read therefore.
    watched_instances: Mutex<InstanceSet>,
}

/// The tests that a sample belongs to.
#[derive(Default, PartialEq)]
struct Owners {
    tests: Vec<u64>,
    /// Those of them whose RABBIT files leave it out.
    thinned: Vec<u64>,
}

impl Owners {
    fn clear_with_room_for(&mut self, count: usize) {
        for list in [&mut self.tests, &mut self.thinned] {
            list.clear();
            list.reserve(count);
        }
    }
}

/// Samples on their way to the sink. It is kept between rounds, so that they allocate nothing.
#[derive(Default)]
struct Batch {
    samples: Vec<GpuSample>,
    owners: Owners,
    owners_of_next: Owners,
}

impl Batch {
    fn send(&mut self, sink: &Sink) {
        if !self.samples.is_empty() {
            sink(&self.owners.tests, &self.owners.thinned, &self.samples);
            self.samples.clear();
        }
    }
}

pub(super) struct Driver {
    pub(super) nvml: &'static Nvml,
    /// Without the cards.
    pub(super) system: Inventory,
    pub(super) cards: Vec<Arc<Card>>,
    timing: Timing,
    sink: Sink,
    epoch: Instant,
    /// The whole second in which the last tick fell.
    last_second: Mutex<Option<u64>>,
    /// Looking it up allocates, so it is that of the last edge of a test.
    time_zone: Mutex<FixedOffset>,
    batch: Mutex<Batch>,
}

impl Driver {
    /// Loads NVML and describes the cards.
    pub(super) fn start(timing: Timing, sink: Sink) -> Result<Self, StartFailure> {
        let hung = "the NVIDIA driver hung while it started; check nvidia-smi";
        let started = within(START_TIMEOUT, Self::THREAD_NAME, [load]).remove(0);
        let (nvml, system) = started.ok_or_else(|| StartFailure::Other(hung.to_owned()))??;
        let cards = Vec::from_iter((0..system.device_count.unwrap_or(0)).map(|_| Arc::default()));
        let describe = |(card, index): (Arc<Card>, u32)| {
            move || _ = card.description.set(properties::describe(nvml, index))
        };
        within(EDGE_TIMEOUT, Self::THREAD_NAME, cards.iter().cloned().zip(0..).map(describe));
        let batch = Batch { samples: Vec::with_capacity(cards.len()), ..Batch::default() };
        Ok(Self {
            nvml,
            system,
            cards,
            timing,
            sink,
            epoch: Instant::now(),
            last_second: Mutex::default(),
            time_zone: Mutex::new(*Local::now().offset()),
            batch: Mutex::new(batch),
        })
    }

    pub(super) fn watch(&self, card: usize, instances: InstanceSet) {
        let mut watched = lock(&self.cards[card].watched_instances);
        *watched = watched.with(instances);
    }

    pub(super) fn description(&self, card: usize) -> Option<&Description> {
        self.cards[card].description.get()
    }

    fn read_card(&self, card: usize, at_edge: bool) -> Result<Reading, Fault> {
        let instances = &self.description(card).ok_or(Fault::Hung)?.instances;
        let watched = *lock(&self.cards[card].watched_instances);
        if at_edge {
            *lock(&self.time_zone) = *Local::now().offset();
        }
        let time_zone = *lock(&self.time_zone);
        let lost = |Lost| Fault::Lost;
        let device = card::open(self.nvml, card as u32).map_err(lost)?.ok_or(Fault::Refused)?;
        let (sample, instant_watts) =
            card::sample(&device, card as u32, time_zone).map_err(lost)?;
        let occupancies = Occupancies::read(&device, instances, watched);
        let version = self.system.driver_version.as_deref();
        let counters = at_edge.then(|| card::counters(&device, version));
        Ok(Reading { at: Instant::now(), sample, instant_watts, occupancies, counters })
    }
}

fn load() -> Result<(&'static Nvml, Inventory), StartFailure> {
    // Never shut down: that could hang too, or race with the end of the process.
    let nvml = Box::leak(Box::new(Nvml::init().map_err(|error| explain_start_failure(&error))?));
    let cuda = nvml.sys_cuda_driver_version().ok();
    let system = Inventory {
        driver_version: nvml.sys_driver_version().ok(),
        cuda_version: cuda.map(|version| format!("{}.{}", version / 1000, version % 1000 / 10)),
        device_count: nvml.device_count().ok(),
        cards: Vec::new(),
    };
    Ok((nvml, system))
}

impl Sensor for Driver {
    type Reading = (usize, Result<Reading, Fault>);
    type Meter = Meter;

    const THREAD_NAME: &str = "perfscribe-gpu";
    const DELAY: Duration = Duration::ZERO;

    fn source_count(&self) -> usize {
        self.cards.len()
    }

    fn interval(&self) -> Duration {
        self.timing.interval
    }

    fn read(&self, card: usize, at_edge: bool) -> Self::Reading {
        (card, self.read_card(card, at_edge))
    }

    fn deliver(
        &self,
        readings: &[Self::Reading],
        windows: &mut [Window<Meter>],
        tick: Option<Instant>,
    ) {
        // Long tests keep the first round of each second.
        let second = tick.map(|tick| tick.duration_since(self.epoch).as_secs());
        let opens_second = second.is_some_and(|it| lock(&self.last_second).replace(it) != second);
        let thin_after = self.timing.thin_after.filter(|_| !opens_second);
        let batch = &mut *lock(&self.batch);
        batch.owners.clear_with_room_for(windows.len());
        for (card, reading) in readings {
            let owners = &mut batch.owners_of_next;
            owners.clear_with_room_for(windows.len());
            let mut instances = InstanceSet::default();
            for Window { id, began, meter, asked_in, .. } in windows.iter_mut() {
                let Some(phase) = *asked_in else { continue };
                match reading {
                    Err(fault) => meter.flag(*card, *fault),
                    Ok(reading) => {
                        let Some(own) = meter.add(*card, phase, *began, reading) else { continue };
                        instances = instances.with(own);
                        owners.tests.push(*id);
                        let is_long = thin_after.is_some_and(|after| began.elapsed() > after);
                        if is_long && phase == Phase::Running {
                            owners.thinned.push(*id);
                        }
                    }
                }
            }
            let Some(reading) = reading.as_ref().ok().filter(|_| !owners.tests.is_empty()) else {
                continue;
            };
            if batch.owners != batch.owners_of_next {
                batch.send(&self.sink);
                std::mem::swap(&mut batch.owners, &mut batch.owners_of_next);
            }
            batch.samples.push(reading.sample_of(instances));
        }
        batch.send(&self.sink);
    }

    fn note_hang(meter: &mut Meter, card: usize) {
        meter.flag(card, Fault::Hung);
    }
}
