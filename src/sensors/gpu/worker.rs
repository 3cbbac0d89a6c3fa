//! The sampler's thread: it starts NVML, describes the cards, and then reads them when due.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, MutexGuard, PoisonError};
use std::time::Instant;

use nvml_wrapper::Nvml;

use super::card::Lost;
use super::faults::{Fault, explain_start_failure};
use super::properties::Description;
use super::sampler::Shared;
use super::state::{Card, Inventory, State};
use super::window::{Phase, Reading};
use super::{card, properties};
use crate::model::GpuSample;
use crate::support::lock;

/// This thread has been replaced, or the sampler has stopped.
struct Stopped;

/// One pass over the cards.
struct Round {
    /// The windows that want it, in the phase in which they asked.
    windows: Vec<(u64, Phase)>,
    /// It is the first round of its second, which is the one that long tests keep.
    opens_second: bool,
}

pub(super) struct Worker {
    pub(super) shared: Arc<Shared>,
    pub(super) generation: u64,
}

impl Worker {
    pub(super) fn run(self) {
        let known = lock(&self.shared.state).driver.clone();
        if let Ok(nvml) = known.unwrap_or_else(|| self.start_driver()) {
            let _: Result<(), Stopped> = self.serve(nvml);
        }
    }

    fn start_driver(&self) -> Result<&'static Nvml, String> {
        // Never shut down: that could hang too, or race with the end of the process.
        let started = Nvml::init().map(|nvml| &*Box::leak(Box::new(nvml)));
        let system = started.as_ref().map(|nvml| describe_system(nvml)).unwrap_or_default();
        let driver = started.map_err(|error| explain_start_failure(&error));
        let mut state = lock(&self.shared.state);
        state.cards.resize_with(system.device_count.unwrap_or(0) as usize, Card::default);
        (state.driver, state.system) = (Some(driver.clone()), system);
        self.shared.changed.notify_all();
        driver
    }

    fn state(&self) -> Result<MutexGuard<'_, State>, Stopped> {
        Some(lock(&self.shared.state))
            .filter(|state| state.generation == self.generation)
            .ok_or(Stopped)
    }

    fn serve(&self, nvml: &Nvml) -> Result<(), Stopped> {
        loop {
            let mut state = self.state()?;
            if let Some(card) =
                state.cards.iter().position(|card| card.description.is_none() && !card.hung)
            {
                drop(state);
                self.describe(nvml, card)?;
            } else if let Some(round) = self.due_round(&mut state) {
                let tracks = round.windows.iter().flat_map(|(id, _)| &state.windows[id].tracks);
                let cards: BTreeSet<usize> = tracks.map(|track| track.card).collect();
                drop(state);
                self.read_round(nvml, &round, cards)?;
            } else {
                state.stalled = false;
                self.shared.changed.notify_all();
                let work = &self.shared.work;
                drop(match state.next_tick {
                    None => work.wait(state).unwrap_or_else(PoisonError::into_inner),
                    Some(due) => {
                        let pause = due.saturating_duration_since(Instant::now());
                        work.wait_timeout(state, pause).unwrap_or_else(PoisonError::into_inner).0
                    }
                });
            }
        }
    }

    /// Calls the driver under the hang timeout. `keep` stores the answer, even if it comes too late.
    fn call_driver<T, R>(
        &self,
        card: usize,
        call: impl FnOnce() -> T,
        keep: impl FnOnce(&mut State, T) -> R,
    ) -> Result<R, Stopped> {
        self.state()?.call = Some((card, Instant::now()));
        let answer = call();
        let mut state = lock(&self.shared.state);
        state.cards[card].hung = false;
        let kept = keep(&mut state, answer);
        if state.generation != self.generation {
            return Err(Stopped);
        }
        state.call = None;
        Ok(kept)
    }

    fn describe(&self, nvml: &Nvml, card: usize) -> Result<(), Stopped> {
        let call = || {
            let Some(device) = card::open(nvml, card as u32).ok()? else {
                return Some((Description { refused: true, ..Description::default() }, Vec::new()));
            };
            let description = properties::describe(&device, card as u32);
            let slots = description.mig_slots.iter();
            let sizes = slots.map(|slot| properties::instance_size(&device, *slot)).collect();
            Some((description, sizes))
        };
        self.call_driver(card, call, |state, answer| {
            let (description, sizes): (Description, _) = answer.unwrap_or_default();
            (state.cards[card].description, state.cards[card].instance_sizes) =
                (Some(description), sizes);
        })
    }

    /// Ticks fall on a fixed grid, so the time that reading takes does not add up to a drift.
    fn due_round(&self, state: &mut State) -> Option<Round> {
        let now = Instant::now();
        let interval = self.shared.timing.interval;
        if state.windows.is_empty() {
            state.next_tick = None;
            return None;
        }
        let next_tick = state.next_tick.get_or_insert(now + interval);
        let is_tick = *next_tick <= now;
        let mut opens_second = false;
        if is_tick {
            let second = next_tick.duration_since(self.shared.epoch).as_secs();
            let missed = (now - *next_tick).as_nanos() / interval.as_nanos();
            *next_tick += interval.saturating_mul(u32::try_from(missed + 1).unwrap_or(u32::MAX));
            opens_second = state.last_second.replace(second) != Some(second);
        }
        let wants = |phase| {
            matches!(phase, Phase::Opening | Phase::Closing) || (is_tick && phase == Phase::Running)
        };
        let phases = state.windows.iter().map(|(id, window)| (*id, window.phase));
        let windows: Vec<_> = phases.filter(|(_, phase)| wants(*phase)).collect();
        (!windows.is_empty()).then_some(Round { windows, opens_second })
    }

    fn read_round(
        &self,
        nvml: &Nvml,
        round: &Round,
        cards: BTreeSet<usize>,
    ) -> Result<(), Stopped> {
        let at_edge = round.windows.iter().any(|(_, phase)| *phase != Phase::Running);
        let mut readings = Vec::new();
        for card in cards {
            let mut state = self.state()?;
            if state.cards[card].hung {
                state.flag(card, Fault::Hung);
                continue;
            }
            let mig_slots = state.cards[card].watched_slots();
            let driver = state.system.driver_version.clone();
            drop(state);
            let call = || {
                let lost = |Lost| Fault::Lost;
                let device = card::open(nvml, card as u32).map_err(lost)?.ok_or(Fault::Refused)?;
                let sample = card::sample(&device, card as u32, &mig_slots).map_err(lost)?;
                let counters = at_edge.then(|| card::counters(&device, driver.as_deref()));
                Ok(Reading { card, at: Instant::now(), sample, counters })
            };
            readings.extend(self.call_driver(card, call, |state, answer| {
                answer.map_err(|fault| state.flag(card, fault)).ok()
            })?);
        }
        self.deliver(round, readings)
    }

    /// Delivers the readings while holding the lock, so that none arrives after its test has ended.
    fn deliver(&self, round: &Round, readings: Vec<Reading>) -> Result<(), Stopped> {
        let mut state = self.state()?;
        let thin_after = self.shared.timing.thin_after.filter(|_| !round.opens_second);
        let mut batches: BTreeMap<(Vec<u64>, Vec<u64>), Vec<GpuSample>> = BTreeMap::new();
        for reading in readings {
            let (mut tests, mut thinned) = (Vec::new(), Vec::new());
            for (id, phase) in &round.windows {
                let Some(window) = state.windows.get_mut(id) else { continue };
                if window.add(*phase, &reading) {
                    tests.push(*id);
                    let is_long = thin_after.is_some_and(|after| window.began.elapsed() > after);
                    thinned.extend((is_long && *phase == Phase::Running).then_some(*id));
                }
            }
            if !tests.is_empty() {
                batches.entry((tests, thinned)).or_default().push(reading.sample);
            }
        }
        for ((tests, thinned), samples) in &batches {
            (self.shared.sink)(tests, thinned, samples);
        }
        for (id, asked_in) in round.windows.iter().filter(|(_, phase)| *phase != Phase::Running) {
            if let Some(window) =
                state.windows.get_mut(id).filter(|window| window.phase == *asked_in)
            {
                window.phase =
                    if *asked_in == Phase::Opening { Phase::Running } else { Phase::Closed };
            }
        }
        state.stalled = false;
        self.shared.changed.notify_all();
        Ok(())
    }
}

fn describe_system(nvml: &Nvml) -> Inventory {
    let cuda = nvml.sys_cuda_driver_version().ok();
    Inventory {
        driver_version: nvml.sys_driver_version().ok(),
        cuda_version: cuda.map(|version| format!("{}.{}", version / 1000, version % 1000 / 10)),
        device_count: nvml.device_count().ok(),
        cards: Vec::new(),
    }
}
