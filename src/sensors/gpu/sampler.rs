//! The caller's side of sampling. Every wait here has a deadline.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{io, thread};

use super::faults::Fault;
use super::select::Pick;
use super::state::{Card, Inventory, State};
use super::window::{Measured, Phase, Window};
use super::worker::Worker;
use super::{Gpus, Locker};
use crate::model::{GpuProperties, GpuSample};
use crate::support::{Result, Ticker, lock};

/// Without persistence mode, starting NVML wakes every card, which takes seconds.
const START_TIMEOUT: Duration = Duration::from_secs(30);
/// The longest that a test's start or end waits for its sample.
const EDGE_TIMEOUT: Duration = Duration::from_secs(2);
/// A card that takes longer than this over one sample counts as hung until it answers.
const HANG: Duration = Duration::from_secs(1);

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

pub(super) struct Shared {
    pub(super) state: Mutex<State>,
    /// Wakes the sampler's thread.
    pub(super) work: Condvar,
    /// Wakes those who wait for it.
    pub(super) changed: Condvar,
    pub(super) sink: Sink,
    pub(super) timing: Timing,
    pub(super) epoch: Instant,
}

impl Shared {
    fn spawn_worker(self: &Arc<Self>, generation: u64) -> io::Result<()> {
        let worker = Worker { shared: Arc::clone(self), generation };
        thread::Builder::new().name("perfscribe-gpu".to_owned()).spawn(|| worker.run()).map(drop)
    }

    /// Abandons a thread that hangs in the driver, and samples the other cards on a new one.
    fn replace_if_hung(self: &Arc<Self>, state: &mut State) {
        if let Some((card, _)) = state.call.filter(|(_, since)| since.elapsed() >= HANG)
            && self.spawn_worker(state.generation + 1).is_ok()
        {
            (state.generation, state.call) = (state.generation + 1, None);
            state.cards[card].hung = true;
            state.flag(card, Fault::Hung);
        }
    }
}

pub(crate) struct Sampler {
    shared: Arc<Shared>,
    _watchdog: Ticker,
}

impl Sampler {
    /// Loads NVML and describes the cards. The error says why there is nothing to sample.
    pub(crate) fn start(timing: Timing, sink: Sink) -> Result<Self, String> {
        let (work, changed) = (Condvar::new(), Condvar::new());
        let epoch = Instant::now();
        let shared =
            Arc::new(Shared { state: Mutex::default(), work, changed, sink, timing, epoch });
        let no_thread = |error| format!("the sampler's thread did not start ({error})");
        shared.spawn_worker(0).map_err(no_thread)?;
        let (mut state, _) = (shared.changed)
            .wait_timeout_while(lock(&shared.state), START_TIMEOUT, |state| state.driver.is_none())
            .unwrap_or_else(PoisonError::into_inner);
        if let Some(Err(reason)) = &state.driver {
            return Err(reason.clone());
        } else if state.driver.is_none() {
            state.generation += 1;
            return Err("the NVIDIA driver hung while it started; check nvidia-smi".to_owned());
        }
        drop(state);

        let watched = Arc::clone(&shared);
        let watch = move || watched.replace_if_hung(&mut lock(&watched.state));
        let watchdog = Ticker::start("perfscribe-watch", HANG / 2, watch).map_err(no_thread)?;
        let sampler = Self { shared, _watchdog: watchdog };
        let described =
            |state: &State| state.cards.iter().all(|card| card.description.is_some() || card.hung);
        drop(sampler.wait_until(lock(&sampler.shared.state), described));
        Ok(sampler)
    }

    fn wait_until<'a>(
        &self,
        mut state: MutexGuard<'a, State>,
        done: impl Fn(&State) -> bool,
    ) -> MutexGuard<'a, State> {
        let began = Instant::now();
        self.shared.work.notify_all();
        while !done(&state) && !state.stalled {
            let waited = self.shared.changed.wait_timeout(state, HANG / 20);
            state = waited.unwrap_or_else(PoisonError::into_inner).0;
            self.shared.replace_if_hung(&mut state);
            state.stalled |= began.elapsed() > EDGE_TIMEOUT;
        }
        state
    }

    pub(crate) fn inventory(&self) -> Inventory {
        let state = lock(&self.shared.state);
        Inventory { cards: state.properties(), ..state.system.clone() }
    }

    /// Chooses cards, and has MIG cards report the memory and processes of the chosen instances.
    pub(crate) fn choose(&self, gpus: &Gpus) -> Result<Choice> {
        let mut state = lock(&self.shared.state);
        let mut all = state.properties();
        let usable = Vec::from_iter((0..all.len()).filter(|card| !state.cards[*card].is_refused()));
        let (picks, doubt) = gpus.resolve(&all, &usable)?;
        for Pick { card, instance } in &picks {
            state.cards[*card].watched_instances.extend(instance);
        }
        let card = usable.first().copied().unwrap_or(0);
        let first = picks.first().copied().unwrap_or(Pick { card, instance: None });
        if let Some(instance) = first.instance {
            let properties = &mut all[first.card];
            (properties.multiprocessor_count, properties.mem_total_mb) =
                state.cards[first.card].instance_sizes[instance];
        }
        let mut cards: Vec<usize> = picks.iter().map(|pick| pick.card).collect();
        cards.sort_unstable();
        cards.dedup();
        Ok(Choice { cards, first: all.into_iter().nth(first.card), doubt })
    }

    pub(crate) fn uuid(&self, card: usize) -> Option<String> {
        lock(&self.shared.state).uuid(card)
    }

    /// The UUID of the card's MIG instance that tests use, or else its own.
    pub(crate) fn part_in_use(&self, card: usize) -> Option<String> {
        let state = lock(&self.shared.state);
        let Card { description, watched_instances, .. } = &state.cards[card];
        let instances = &description.as_ref()?.properties.mig_instances;
        watched_instances.first().map(|index| instances[*index].clone()).or(state.uuid(card))
    }

    pub(crate) fn locker(&self) -> Option<Locker> {
        let state = lock(&self.shared.state);
        Some(Locker::new(state.driver.clone()?.ok()?, &state.properties()))
    }

    /// Begins to sample `cards` for a test, and returns once the first sample is taken.
    /// `locked_at` gives the SM clock that a card must hold.
    pub(crate) fn open(
        &self,
        test: u64,
        cards: &[usize],
        locked_at: impl Fn(usize) -> Option<u32>,
    ) {
        let mut state = lock(&self.shared.state);
        state.windows.insert(test, Window::new(cards, locked_at));
        drop(self.wait_until(state, |state| state.windows[&test].phase != Phase::Opening));
    }

    /// Takes a last sample and ends the test's sampling. Also returns any new warnings.
    pub(crate) fn close(&self, test: u64) -> (Measured, Vec<String>) {
        let mut state = lock(&self.shared.state);
        let Some(window) = state.windows.get_mut(&test) else { return Default::default() };
        window.phase = Phase::Closing;
        let mut state = self.wait_until(state, |state| state.windows[&test].phase == Phase::Closed);
        let Some(mut window) = state.windows.remove(&test) else { return Default::default() };
        for track in &mut window.tracks {
            if window.phase != Phase::Closed {
                track.fault.get_or_insert(Fault::Hung);
            }
            let description = state.cards[track.card].description.as_ref();
            let old = description.is_some_and(|card| card.old_driver).then_some(Fault::OldDriver);
            let mig = description.is_some_and(|card| card.mig_enabled).then_some(Fault::Mig);
            for fault in [track.fault, old, mig].into_iter().flatten() {
                state.faults.note(fault, track.card);
            }
        }
        let driver = state.system.driver_version.clone().unwrap_or_default();
        (window.measured(|card| state.uuid(card)), state.faults.take_warnings(&driver))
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

impl Drop for Sampler {
    fn drop(&mut self) {
        let mut state = lock(&self.shared.state);
        (state.generation, state.call) = (state.generation + 1, None);
        self.shared.work.notify_all();
    }
}
