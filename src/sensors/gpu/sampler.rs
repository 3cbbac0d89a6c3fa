//! The GPUs as a session sees them: choosing some, and sampling them for a test.

use std::sync::Mutex;

use super::driver::Driver;
use super::faults::StartFailure;
use super::faults::{Fault, Faults};
use super::meter::{Measured, Meter, Track};
use super::mig::{self, InstanceSet};
use super::properties::Description;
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
    pub(crate) fn start(timing: Timing, sink: Sink) -> Result<Self, StartFailure> {
        let no_thread =
            |error| StartFailure::Other(format!("the sampler's thread did not start ({error})"));
        let sampler = Sampler::start(Driver::start(timing, sink)?).map_err(no_thread)?;
        Ok(Self { sampler, faults: Mutex::default() })
    }

    fn driver(&self) -> &Driver {
        self.sampler.sensor()
    }

    fn descriptions(&self) -> Vec<Description> {
        let describe = |card| {
            let mut description = self.driver().description(card).cloned().unwrap_or_default();
            description.properties.index = Some(card as u32);
            description
        };
        (0..self.driver().cards.len()).map(describe).collect()
    }

    fn properties(&self) -> Vec<GpuProperties> {
        self.descriptions().into_iter().map(|description| description.properties).collect()
    }

    pub(crate) fn inventory(&self) -> Inventory {
        Inventory { cards: self.properties(), ..self.driver().system.clone() }
    }

    pub(crate) fn choose(&self, gpus: &Gpus) -> Result<Choice> {
        let all = self.descriptions();
        let usable = Vec::from_iter((0..all.len()).filter(|card| !all[*card].refused));
        let (picks, doubt) = gpus.resolve(&all, &usable)?;
        let first_card = usable.first().copied().or((!all.is_empty()).then_some(0));
        let first = picks.first().copied().or(first_card.map(|card| Pick::of_card(card, &all)));
        let properties = |Pick { card, instance }| {
            let Description { properties, instances, mig_enabled, .. } = all[card].clone();
            let instance = instance.map(|index| &instances[index]);
            if mig_enabled { mig::slice_of(properties, instance) } else { properties }
        };
        Ok(Choice { selection: Selection(picks), first: first.map(properties), doubt })
    }

    pub(crate) fn uuid(&self, card: usize) -> Option<String> {
        self.driver().description(card)?.properties.uuid.clone()
    }

    /// The UUID of the card's selected MIG instance, or else its own.
    pub(crate) fn part_in_use(&self, selection: &Selection, card: usize) -> Option<String> {
        let instances = &self.driver().description(card)?.instances;
        let instance = selection.instances(card).next();
        instance.map(|index| instances[index].uuid.clone()).or(self.uuid(card))
    }

    #[cfg(feature = "cli")]
    pub(crate) fn memory_probe(&self, selection: &Selection) -> super::MemoryProbe {
        super::MemoryProbe(Some((self.driver().nvml, selection.cards())))
    }

    /// For a process without a session: the GPUs that one would choose by default.
    #[cfg(feature = "cli")]
    pub(crate) fn default_memory_probe() -> Option<super::MemoryProbe> {
        let sampler = Self::start(Timing::default(), Box::new(|_, _, _| ())).ok()?;
        Some(sampler.memory_probe(&sampler.choose(&Gpus::default()).ok()?.selection))
    }

    pub(crate) fn locker(&self) -> Locker {
        Locker::new(self.driver().nvml, &self.properties())
    }

    /// Begins to sample for a test, and returns once the first sample is taken.
    /// `locked_at` gives the SM clock that a card must hold.
    pub(crate) fn open(
        &self,
        id: u64,
        selection: &Selection,
        locked_at: impl Fn(usize) -> Option<u32>,
    ) {
        self.sampler.open(id, &selection.cards(), self.meter(selection, locked_at, true));
    }

    /// The same for a part of a test, whose samples do not go to the sink.
    pub(crate) fn open_part(&self, id: u64, selection: &Selection) {
        self.sampler.open(id, &selection.cards(), self.meter(selection, |_| None, false));
    }

    fn meter(
        &self,
        selection: &Selection,
        locked_at: impl Fn(usize) -> Option<u32>,
        keeps_samples: bool,
    ) -> Meter {
        let track = |card| {
            let instances = InstanceSet::of(selection.instances(card));
            self.driver().watch(card, instances);
            Track::new(card, instances, locked_at(card))
        };
        Meter::new(selection.cards().into_iter().map(track).collect(), keeps_samples)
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

/// The cards that a test uses, with their MIG instances.
#[derive(Debug, Clone, Default)]
pub(crate) struct Selection(Vec<Pick>);

impl Selection {
    /// NVML indices, ascending.
    pub(crate) fn cards(&self) -> Vec<usize> {
        let mut cards = Vec::from_iter(self.0.iter().map(|pick| pick.card));
        cards.sort_unstable();
        cards.dedup();
        cards
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn only(&self, is_kept: impl Fn(usize) -> bool) -> Self {
        Self(self.0.iter().copied().filter(|pick| is_kept(pick.card)).collect())
    }

    fn instances(&self, card: usize) -> impl Iterator<Item = usize> {
        self.0.iter().filter(move |pick| pick.card == card).filter_map(|pick| pick.instance)
    }
}

/// The outcome of choosing GPUs.
#[derive(Debug, Default)]
pub(crate) struct Choice {
    pub(crate) selection: Selection,
    /// The GPU or MIG instance that names the machine: the first one chosen, else the machine's first.
    pub(crate) first: Option<GpuProperties>,
    /// A warning, if the choice may differ from the GPUs that CUDA uses.
    pub(crate) doubt: Option<String>,
}
