//! Reads how much memory is in use on some GPUs, also when no test is sampled.

use std::time::Duration;

use nvml_wrapper::Nvml;

use super::card;
use crate::support::within;

const READ_TIMEOUT: Duration = Duration::from_secs(2);

/// By default it has no GPU.
#[derive(Clone, Default)]
pub(crate) struct MemoryProbe(pub(super) Option<(&'static Nvml, Vec<usize>)>);

impl MemoryProbe {
    /// The sum over the cards. `None` unless each of them says.
    pub(crate) fn used_mebibytes(&self) -> Option<u64> {
        let (nvml, cards) = self.0.clone()?;
        let used = move |index: &usize| {
            let device = card::open(nvml, *index as u32).ok()??;
            Some(card::memory(&device)?.used_mb)
        };
        within(READ_TIMEOUT, "perfscribe-gpu", [move || cards.iter().map(used).sum()]).remove(0)?
    }
}
