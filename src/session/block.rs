//! A block within a test, with its own time and energy.

use std::sync::Arc;
use std::time::Instant;

use super::shared::Shared;

/// The energy counter updates no faster, so a shorter block would get energy from outside it.
const SHORTEST_WITH_ENERGY: f64 = 0.02;

/// Samples the test's GPUs at the block's start and end. The test does not keep those samples.
pub(crate) struct Block {
    shared: Arc<Shared>,
    window: u64,
    began: Instant,
}

impl Block {
    pub(super) fn begin(shared: &Arc<Shared>, cards: &[usize]) -> Self {
        let window = shared.recorder.number().id;
        shared.start_sampling(window, cards);
        Self { shared: Arc::clone(shared), window, began: Instant::now() }
    }

    /// Returns its seconds, and the joules of all its GPUs if every one of them reported energy.
    pub(crate) fn end(self) -> (f64, Option<f64>) {
        let seconds = self.began.elapsed().as_secs_f64();
        let usage = self.shared.stop_sampling(self.window).usage;
        let each = usage.iter().map(|gpu| gpu.energy_j.filter(|_| gpu.fault.is_none()));
        let is_measurable = !usage.is_empty() && seconds >= SHORTEST_WITH_ENERGY;
        (seconds, if is_measurable { each.sum() } else { None })
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        self.shared.stop_sampling(self.window);
    }
}
