//! The MIG instances of a card. A test on one has that instance alone, and not the card.

use nvml_wrapper::Device;

use super::card::{self, Occupancy};
use crate::model::GpuProperties;

/// Today's cards have at most seven instances.
const MOST_INSTANCES: usize = 16;

/// What does not change about an instance.
#[derive(Debug, Clone, Default)]
pub(super) struct Instance {
    slot: u32,
    pub(super) uuid: String,
    /// The ids of its GPU instance and its compute instance.
    pub(super) ids: Option<(u32, u32)>,
    /// The card's name and the profile, such as `NVIDIA H100 80GB HBM3 MIG 1g.10gb`.
    name: Option<String>,
    multiprocessors: Option<u32>,
    memory_mb: Option<u64>,
}

pub(super) fn instances(card: &Device) -> Vec<Instance> {
    let slots = 0..card.mig_device_count().unwrap_or(0);
    slots.filter_map(|slot| describe(card, slot)).take(MOST_INSTANCES).collect()
}

fn describe(card: &Device, slot: u32) -> Option<Instance> {
    let instance = card.mig_device_by_index(slot).ok()?;
    Some(Instance {
        slot,
        uuid: instance.uuid().ok()?,
        ids: ids(&instance),
        name: instance.name().ok().filter(|name| name.contains("MIG")),
        multiprocessors: instance.attributes().ok().map(|found| found.multiprocessor_count),
        memory_mb: card::memory(&instance).map(|memory| memory.total_mb),
    })
}

fn ids(instance: &Device) -> Option<(u32, u32)> {
    let library = instance.nvml().lib();
    let calls = [&library.nvmlDeviceGetGpuInstanceId, &library.nvmlDeviceGetComputeInstanceId];
    let [gpu, compute] = calls.map(|call| {
        let (call, mut id) = (call.as_ref().ok()?, 0);
        // SAFETY: the handle is live, and the call fills one integer.
        (unsafe { call(instance.handle(), &mut id) } == 0).then_some(id)
    });
    gpu.zip(compute)
}

/// A partitioned card as a test on one of its instances has it. If that instance is not known,
/// neither are its size and its profile.
pub(super) fn slice_of(card: GpuProperties, instance: Option<&Instance>) -> GpuProperties {
    let unnamed = || Some(format!("{} MIG", card.device_product_name.as_ref()?));
    GpuProperties {
        device_product_name: instance.and_then(|instance| instance.name.clone()).or_else(unnamed),
        multiprocessor_count: instance.and_then(|instance| instance.multiprocessors),
        mem_total_mb: instance.and_then(|instance| instance.memory_mb),
        ..card
    }
}

/// Some of a card's instances, by their indices.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct InstanceSet(u16);

impl InstanceSet {
    pub(super) fn of(indices: impl IntoIterator<Item = usize>) -> Self {
        Self(indices.into_iter().fold(0, |bits, index| bits | 1 << index))
    }

    pub(super) fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    fn indices(self) -> impl Iterator<Item = usize> {
        (0..MOST_INSTANCES).filter(move |index| self.0 & 1 << index != 0)
    }
}

/// What is in use on a card and on its instances at one moment.
#[derive(Default)]
pub(super) struct Occupancies {
    /// Read only for a card without instances.
    whole: Occupancy,
    instances: [Occupancy; MOST_INSTANCES],
}

impl Occupancies {
    pub(super) fn read(card: &Device, instances: &[Instance], wanted: InstanceSet) -> Self {
        let mut found = Self::default();
        if instances.is_empty() {
            found.whole = card::occupancy(card);
        }
        for index in wanted.indices() {
            if let Ok(instance) = card.mig_device_by_index(instances[index].slot) {
                found.instances[index] = card::occupancy(&instance);
            }
        }
        found
    }

    /// The sum over these instances, or without any the card's own.
    pub(super) fn of(&self, instances: InstanceSet) -> Occupancy {
        let each = || instances.indices().map(|index| self.instances[index]);
        if each().next().is_none() {
            return self.whole;
        }
        Occupancy {
            memory_mb: each().map(|instance| instance.memory_mb).sum(),
            processes: each().map(|instance| instance.processes).sum(),
        }
    }
}
