//! NVML as a sensor, whose sources are the cards.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use nvml_wrapper::Nvml;

use super::card::{self, Lost};
use super::faults::{Fault, explain_start_failure};
use super::meter::{Meter, Reading};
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
    /// The MIG instances that tests use, if not all of them.
    pub(super) watched_instances: Mutex<Vec<usize>>,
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
}

impl Driver {
    /// Loads NVML and describes the cards. The error says why there is nothing to sample.
    pub(super) fn start(timing: Timing, sink: Sink) -> Result<Self, String> {
        let hung = "the NVIDIA driver hung while it started; check nvidia-smi";
        let started = within(START_TIMEOUT, Self::THREAD_NAME, [load]).remove(0);
        let (nvml, system) = started.ok_or(hung)??;
        let cards = Vec::from_iter((0..system.device_count.unwrap_or(0)).map(|_| Arc::default()));
        let describe = |(card, index): (Arc<Card>, u32)| {
            move || _ = card.description.set(properties::describe(nvml, index))
        };
        within(EDGE_TIMEOUT, Self::THREAD_NAME, cards.iter().cloned().zip(0..).map(describe));
        let (epoch, last_second) = (Instant::now(), Mutex::default());
        Ok(Self { nvml, system, cards, timing, sink, epoch, last_second })
    }

    pub(super) fn description(&self, card: usize) -> Option<&Description> {
        self.cards[card].description.get()
    }

    fn read_card(&self, card: usize, at_edge: bool) -> Result<Reading, Fault> {
        let slots = self.description(card).ok_or(Fault::Hung)?.mig_slots.iter().enumerate();
        let watched = lock(&self.cards[card].watched_instances).clone();
        let slots = slots.filter(|(index, _)| watched.is_empty() || watched.contains(index));
        let slots = Vec::from_iter(slots.map(|(_, slot)| *slot));
        let lost = |Lost| Fault::Lost;
        let device = card::open(self.nvml, card as u32).map_err(lost)?.ok_or(Fault::Refused)?;
        let (sample, instant_watts) = card::sample(&device, card as u32, &slots).map_err(lost)?;
        let version = self.system.driver_version.as_deref();
        let counters = at_edge.then(|| card::counters(&device, version));
        Ok(Reading { at: Instant::now(), sample, instant_watts, counters })
    }
}

fn load() -> Result<(&'static Nvml, Inventory), String> {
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
        readings: Vec<Self::Reading>,
        windows: &mut [(Phase, &mut Window<Meter>)],
        tick: Option<Instant>,
    ) {
        // Long tests keep the first round of each second.
        let second = tick.map(|tick| tick.duration_since(self.epoch).as_secs());
        let opens_second = second.is_some_and(|it| lock(&self.last_second).replace(it) != second);
        let thin_after = self.timing.thin_after.filter(|_| !opens_second);
        let mut batches: BTreeMap<(Vec<u64>, Vec<u64>), Vec<GpuSample>> = BTreeMap::new();
        for (card, reading) in readings {
            let (mut tests, mut thinned) = (Vec::new(), Vec::new());
            for (phase, Window { id, began, meter, .. }) in windows.iter_mut() {
                match &reading {
                    Err(fault) => meter.flag(card, *fault),
                    Ok(reading) if meter.add(card, *phase, *began, reading) => {
                        tests.push(*id);
                        let is_long = thin_after.is_some_and(|after| began.elapsed() > after);
                        thinned.extend((is_long && *phase == Phase::Running).then_some(*id));
                    }
                    Ok(_) => {}
                }
            }
            if let Some(reading) = reading.ok().filter(|_| !tests.is_empty()) {
                batches.entry((tests, thinned)).or_default().push(reading.sample);
            }
        }
        for ((tests, thinned), samples) in &batches {
            (self.sink)(tests, thinned, samples);
        }
    }

    fn note_hang(meter: &mut Meter, card: usize) {
        meter.flag(card, Fault::Hung);
    }
}
