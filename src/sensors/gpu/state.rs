//! What the sampler's thread and its callers share.

use std::collections::BTreeMap;
use std::time::Instant;

use nvml_wrapper::Nvml;

use super::faults::{Fault, Faults};
use super::properties::Description;
use super::window::Window;
use crate::model::GpuProperties;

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
    /// `None` until the card has been asked.
    pub(super) description: Option<Description>,
    /// The SMs and memory of each MIG instance.
    pub(super) instance_sizes: Vec<(Option<u32>, Option<u64>)>,
    /// The MIG instances that tests use, if not all of them.
    pub(super) watched_instances: Vec<usize>,
    /// A thread is stuck in a call to it.
    pub(super) hung: bool,
}

impl Card {
    pub(super) fn is_refused(&self) -> bool {
        self.description.as_ref().is_some_and(|description| description.refused)
    }

    pub(super) fn watched_slots(&self) -> Vec<u32> {
        let slots =
            self.description.iter().flat_map(|description| &description.mig_slots).enumerate();
        let is_watched =
            |index| self.watched_instances.is_empty() || self.watched_instances.contains(&index);
        slots.filter(|(index, _)| is_watched(*index)).map(|(_, slot)| *slot).collect()
    }
}

#[derive(Default)]
pub(super) struct State {
    /// Once NVML has started, or failed to.
    pub(super) driver: Option<Result<&'static Nvml, String>>,
    /// Without the cards.
    pub(super) system: Inventory,
    pub(super) cards: Vec<Card>,
    pub(super) windows: BTreeMap<u64, Window>,
    pub(super) faults: Faults,
    /// Which thread is the sampler. One that hung is replaced, and ends when its call returns.
    pub(super) generation: u64,
    /// The card of the driver call that is in progress, and when the call began.
    pub(super) call: Option<(usize, Instant)>,
    /// A caller gave up waiting, and the sampler has finished no round since.
    pub(super) stalled: bool,
    pub(super) next_tick: Option<Instant>,
    /// The whole second in which the last tick fell.
    pub(super) last_second: Option<u64>,
}

impl State {
    pub(super) fn properties(&self) -> Vec<GpuProperties> {
        let properties = |(index, card): (usize, &Card)| {
            let known = card.description.as_ref().map(|description| description.properties.clone());
            GpuProperties { index: Some(index as u32), ..known.unwrap_or_default() }
        };
        self.cards.iter().enumerate().map(properties).collect()
    }

    pub(super) fn uuid(&self, card: usize) -> Option<String> {
        self.cards[card].description.as_ref()?.properties.uuid.clone()
    }

    /// Flags the tests that are using a card. The first fault is the one that explains the rest.
    pub(super) fn flag(&mut self, card: usize, fault: Fault) {
        for track in self.windows.values_mut().filter_map(|window| window.track(card)) {
            track.fault.get_or_insert(fault);
        }
    }
}
