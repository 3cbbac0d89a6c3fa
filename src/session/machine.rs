//! Collects the properties of the host and its GPUs when a session opens.

use crate::model::{GpuProperties, SessionProperties};
use crate::sensors::gpu::{
    Choice, GpuSampler, Gpus, Locker, Selection, Sink, StartFailure, Timing, expects_a_gpu,
};
use crate::sensors::host::{self, HostSampler, Watch, Workload};
use crate::support::Result;

pub(crate) struct Machine {
    pub(crate) properties: SessionProperties,
    /// Every GPU of the machine, whether or not the session uses it.
    pub(crate) gpus: Vec<GpuProperties>,
    /// The GPUs that the session uses.
    pub(crate) chosen: Selection,
    pub(crate) gpu_sampler: Option<GpuSampler>,
    pub(crate) host_sampler: Option<HostSampler>,
    pub(crate) locker: Option<Locker>,
    pub(crate) warnings: Vec<String>,
}

impl Machine {
    pub(crate) fn probe(
        gpus: &Gpus,
        timing: Timing,
        sink: Sink,
        watch: Watch,
        workload: &Workload,
    ) -> Result<Self> {
        let checkout = workload.ask_about_checkout();
        let mut warnings = Vec::new();
        let mut no_gpu = |reason: &str| warnings.push(format!("no GPU data: {reason}"));
        let started = (*gpus != Gpus::None).then(|| GpuSampler::start(timing, sink));
        let sampler = match started.transpose() {
            Ok(sampler) => sampler,
            Err(StartFailure::NoLibrary) if *gpus == Gpus::Visible && !expects_a_gpu() => None,
            Err(failure) => {
                no_gpu(&failure.to_string());
                None
            }
        };
        let inventory = sampler.as_ref().map(GpuSampler::inventory).unwrap_or_default();
        if sampler.is_some() && inventory.cards.is_empty() {
            no_gpu("the NVIDIA driver knows no GPU; check nvidia-smi");
        }
        let choice = sampler.as_ref().map(|sampler| sampler.choose(gpus)).transpose()?;
        let Choice { selection, first, doubt } = choice.unwrap_or_default();
        warnings.extend(doubt);
        let locker = sampler.as_ref().map(GpuSampler::locker);
        warnings.extend(locker.iter().flat_map(Locker::free_abandoned));
        let properties = SessionProperties {
            nvidia_driver_version: inventory.driver_version.into(),
            nvidia_device_count: inventory.device_count,
            cuda_version: inventory.cuda_version.into(),
            gpu_properties: first.as_ref().map(GpuProperties::to_map),
            ..host::properties(workload, checkout)
        };
        let no_thread =
            |error| warnings.push(format!("no host usage: no thread started ({error})"));
        let host_sampler = HostSampler::start(watch).map_err(no_thread).ok();
        Ok(Self {
            properties,
            gpus: inventory.cards,
            chosen: selection,
            gpu_sampler: sampler,
            host_sampler,
            locker,
            warnings,
        })
    }
}
