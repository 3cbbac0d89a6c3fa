//! A block within a test, with its own time and energy.

use std::sync::Arc;
use std::time::Instant;

use super::shared::Core;

/// The energy counter does not move more often, so a shorter block would get somebody else's joules.
const SHORTEST_WITH_ENERGY: f64 = 0.02;

/// Samples the test's GPUs at the block's edges. Those samples are no part of the test's.
pub(crate) struct Block {
    core: Arc<Core>,
    window: u64,
    began: Instant,
}

impl Block {
    pub(super) fn begin(core: &Arc<Core>, cards: &[usize]) -> Self {
        let window = core.recorder.number().id;
        core.start_sampling(window, cards);
        Self { core: Arc::clone(core), window, began: Instant::now() }
    }

    /// Its seconds, and the joules of all its GPUs unless one of them gave none.
    pub(crate) fn end(self) -> (f64, Option<f64>) {
        let seconds = self.began.elapsed().as_secs_f64();
        let usage = self.core.stop_sampling(self.window).usage;
        let each = usage.iter().map(|gpu| gpu.energy_j.filter(|_| gpu.fault.is_none()));
        let is_measurable = !usage.is_empty() && seconds >= SHORTEST_WITH_ENERGY;
        (seconds, if is_measurable { each.sum() } else { None })
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        self.core.stop_sampling(self.window);
    }
}
