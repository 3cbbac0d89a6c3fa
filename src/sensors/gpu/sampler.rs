//! The GPUs as a session sees them: choosing some, and sampling them for a test.

use std::sync::Mutex;

use super::driver::Driver;
use super::faults::{Fault, Faults};
use super::meter::{Measured, Meter};
use super::select::Pick;
use super::{Gpus, Inventory, Locker, Sink, Timing};
use crate::model::GpuProperties;
use crate::sensors::sampler::Sampler;
use crate::support::{Result, lock};

pub(crate) struct GpuSampler {
    sampler: Sampler<Driver>,
    faults: Mutex<Faults>,
}

impl GpuSampler {
    /// The error says why there is nothing to sample.
    pub(crate) fn start(timing: Timing, sink: Sink) -> Result<Self, String> {
        let no_thread = |error| format!("the sampler's thread did not start ({error})");
        let sampler = Sampler::start(Driver::start(timing, sink)?).map_err(no_thread)?;
        Ok(Self { sampler, faults: Mutex::default() })
    }

    fn driver(&self) -> &Driver {
        self.sampler.sensor()
    }

    fn properties(&self) -> Vec<GpuProperties> {
        let properties = |card| {
            let known = self.driver().description(card).map(|known| known.properties.clone());
            GpuProperties { index: Some(card as u32), ..known.unwrap_or_default() }
        };
        (0..self.driver().cards.len()).map(properties).collect()
    }

    pub(crate) fn inventory(&self) -> Inventory {
        Inventory { cards: self.properties(), ..self.driver().system.clone() }
    }

    /// Chooses cards, and has MIG cards report the memory and processes of the chosen instances.
    pub(crate) fn choose(&self, gpus: &Gpus) -> Result<Choice> {
        let (driver, mut all) = (self.driver(), self.properties());
        let is_usable = |card: &usize| driver.description(*card).is_none_or(|it| !it.refused);
        let usable = Vec::from_iter((0..all.len()).filter(is_usable));
        let (picks, doubt) = gpus.resolve(&all, &usable)?;
        for Pick { card, instance } in &picks {
            lock(&driver.cards[*card].watched_instances).extend(instance);
        }
        let card = usable.first().copied().unwrap_or(0);
        let first = picks.first().copied().unwrap_or(Pick { card, instance: None });
        if let Some(instance) = first.instance
            && let Some(description) = driver.description(first.card)
        {
            let properties = &mut all[first.card];
            (properties.multiprocessor_count, properties.mem_total_mb) =
                description.instance_sizes[instance];
        }
        let mut cards: Vec<usize> = picks.iter().map(|pick| pick.card).collect();
        cards.sort_unstable();
        cards.dedup();
        Ok(Choice { cards, first: all.into_iter().nth(first.card), doubt })
    }

    pub(crate) fn uuid(&self, card: usize) -> Option<String> {
        self.driver().description(card)?.properties.uuid.clone()
    }

    /// The UUID of the card's MIG instance that tests use, or else its own.
    pub(crate) fn part_in_use(&self, card: usize) -> Option<String> {
        let instances = &self.driver().description(card)?.properties.mig_instances;
        let watched = lock(&self.driver().cards[card].watched_instances).first().copied();
        watched.map(|index| instances[index].clone()).or(self.uuid(card))
    }

    pub(crate) fn locker(&self) -> Locker {
        Locker::new(self.driver().nvml, &self.properties())
    }

    /// Begins to sample `cards` for a test, and returns once the first sample is taken.
    /// `locked_at` gives the SM clock that a card must hold.
    pub(crate) fn open(&self, id: u64, cards: &[usize], locked_at: impl Fn(usize) -> Option<u32>) {
        self.sampler.open(id, cards, Meter::new(cards, locked_at, true));
    }

    /// The same for a part of a test, whose samples do not go to the sink.
    pub(crate) fn open_part(&self, id: u64, cards: &[usize]) {
        self.sampler.open(id, cards, Meter::new(cards, |_| None, false));
    }

    pub(crate) fn discard(&self, id: u64) {
        self.sampler.discard(id);
    }

    /// Takes a last sample and ends the sampling. Also returns any new warnings.
    pub(crate) fn close(&self, id: u64) -> (Measured, Vec<String>) {
        let Some(meter) = self.sampler.close(id) else { return Default::default() };
        let mut faults = lock(&self.faults);
        for track in &meter.tracks {
            let description = self.driver().description(track.card);
            let old = description.is_some_and(|card| card.old_driver).then_some(Fault::OldDriver);
            let mig = description.is_some_and(|card| card.mig_enabled).then_some(Fault::Mig);
            for fault in [track.fault, old, mig].into_iter().flatten() {
                faults.note(fault, track.card);
            }
        }
        let version = self.driver().system.driver_version.as_deref().unwrap_or_default();
        (meter.measured(|card| self.uuid(card)), faults.take_warnings(version))
    }
}

/// The outcome of choosing GPUs.
#[derive(Debug, Default)]
pub(crate) struct Choice {
    /// NVML indices, ascending.
    pub(crate) cards: Vec<usize>,
    /// The GPU that stands for the session: the first one chosen, else the machine's first.
    pub(crate) first: Option<GpuProperties>,
    /// A warning, if the choice may differ from the GPUs that CUDA uses.
    pub(crate) doubt: Option<String>,
}
