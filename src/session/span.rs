//! A span of a test over which its GPUs and the host are measured: all of it, or its timed part.

use std::sync::Arc;
use std::time::Instant;

use super::presence::{Mark, Presence};
use super::shared::Shared;
use crate::model::HostUsage;
use crate::sensors::gpu::{Measured, Selection};

/// The GPUs of a running test.
#[derive(Default)]
pub(super) struct TestGpus {
    pub(super) selection: Selection,
    presence: Presence,
}

impl TestGpus {
    pub(super) fn occupy(shared: &Shared, selection: Selection) -> Self {
        let uuids = selection.cards().into_iter().map(|card| shared.uuid(card));
        let presence = Presence::announce(&shared.recorder.directory().gpu_users(), uuids);
        Self { selection, presence }
    }

    /// Tells other tests that this one is no longer on its boards.
    pub(super) fn leave(&mut self) {
        self.presence = Presence::default();
    }
}

/// Dropping it ends its readings without a result.
pub(super) struct Span {
    shared: Arc<Shared>,
    window: u64,
    start: Mark,
}

impl Span {
    /// A whole test, whose GPU samples go to the journal under its number.
    pub(super) fn of_test(shared: &Arc<Shared>, gpus: &TestGpus, test: u64) -> Self {
        let span = Self { shared: Arc::clone(shared), window: test, start: gpus.presence.mark() };
        shared.start_sampling(test, &gpus.selection);
        span
    }

    pub(super) fn of_part(shared: &Arc<Shared>, gpus: &TestGpus) -> Self {
        let window = shared.recorder.number().id;
        let span = Self { shared: Arc::clone(shared), window, start: gpus.presence.mark() };
        if let Some(sampler) = shared.sampler_for(&gpus.selection) {
            sampler.open_part(window, &gpus.selection);
        }
        span
    }

    /// Reads the host too.
    pub(super) fn with_host(self, test_began: Instant) -> Self {
        if let Some(host) = &self.shared.machine.host_sampler {
            host.open(self.window, test_began);
        }
        self
    }

    pub(super) fn end_gpus(&self, gpus: &TestGpus) -> Measured {
        let mut measured = self.shared.stop_sampling(self.window);
        let company = gpus.presence.company_since(&self.start);
        for (gpu, is_shared) in measured.usage.iter_mut().zip(company) {
            if let Some(is_shared) = is_shared {
                gpu.set_shared(is_shared);
            }
        }
        measured
    }

    pub(super) fn end_host(&self) -> Option<HostUsage> {
        self.shared.machine.host_sampler.as_ref()?.close(self.window)
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        let machine = &self.shared.machine;
        machine.gpu_sampler.iter().for_each(|sampler| sampler.discard(self.window));
        machine.host_sampler.iter().for_each(|sampler| sampler.discard(self.window));
    }
}

/// What was measured over the part of a test that its `perf_time` times.
pub(super) struct TimedPart {
    pub(super) gpus: Measured,
    pub(super) host: Option<HostUsage>,
}

impl TimedPart {
    /// Its figures in the place of the whole test's. The samples and faults remain those of all of it.
    pub(super) fn within(self, whole: Measured) -> (Measured, Option<HostUsage>) {
        let mut measured = Measured { drifts: whole.drifts, ..self.gpus };
        for (part, whole) in measured.usage.iter_mut().zip(whole.usage) {
            part.timed_part = Some(true);
            part.sample_count = whole.sample_count;
            part.fault = part.fault.take().or(whole.fault);
        }
        (measured, self.host)
    }
}
