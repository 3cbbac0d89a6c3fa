//! The sampler's thread, which reads the sources when they are due.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, MutexGuard, PoisonError};
use std::time::Instant;

use super::{Phase, Sensor, Shared, State, Window};
use crate::support::lock;

/// This thread has been replaced, or the sampler has stopped.
struct Stopped;

/// One pass over the sources.
struct Round {
    /// The windows that want it, in the phase in which they asked.
    windows: BTreeMap<u64, Phase>,
    sources: BTreeSet<usize>,
    tick: Option<Instant>,
}

pub(super) struct Worker<S: Sensor> {
    pub(super) shared: Arc<Shared<S>>,
    pub(super) generation: u64,
}

impl<S: Sensor> Worker<S> {
    pub(super) fn run(self) {
        while self.step().is_ok() {}
    }

    fn state(&self) -> Result<MutexGuard<'_, State<S>>, Stopped> {
        Some(lock(&self.shared.state))
            .filter(|state| state.generation == self.generation)
            .ok_or(Stopped)
    }

    /// Reads a round, or sleeps until one may be due.
    fn step(&self) -> Result<(), Stopped> {
        let (mut state, now) = (self.state()?, Instant::now());
        if let Some(round) = self.due_round(&mut state, now) {
            drop(state);
            return self.read_round(&round);
        }
        state.stalled = false;
        let opening = state.windows.values().filter(|window| window.phase == Phase::Opening);
        let look = Some(state.next_look).filter(|look| *look > now);
        let due = opening.map(|window| window.began + S::DELAY).chain(look).chain(state.next_tick);
        let work = &self.shared.work;
        drop(match due.min() {
            None => work.wait(state).unwrap_or_else(PoisonError::into_inner),
            Some(due) => {
                let pause = due.saturating_duration_since(Instant::now());
                work.wait_timeout(state, pause).unwrap_or_else(PoisonError::into_inner).0
            }
        });
        Ok(())
    }

    /// Ticks fall on a fixed grid, so the time that reading takes does not add up to a drift.
    fn due_round(&self, state: &mut State<S>, now: Instant) -> Option<Round> {
        if state.windows.is_empty() && state.unread.is_empty() {
            state.next_tick = None;
            return None;
        }
        let interval = self.shared.sensor.interval();
        let next_tick = state.next_tick.get_or_insert(now + interval);
        let tick = Some(*next_tick).filter(|tick| *tick <= now);
        let mut sources = BTreeSet::new();
        if let Some(tick) = tick {
            let missed = (now - tick).as_nanos() / interval.as_nanos();
            *next_tick += interval.saturating_mul(u32::try_from(missed + 1).unwrap_or(u32::MAX));
            sources = std::mem::take(&mut state.unread);
        }
        let wants = |window: &&Window<_>| match window.phase {
            Phase::Opening => window.began + S::DELAY <= now,
            Phase::Running => tick.is_some(),
            Phase::Closing => true,
            Phase::Closed => false,
        };
        let mut windows = BTreeMap::new();
        for window in state.windows.values().filter(wants) {
            windows.insert(window.id, window.phase);
            sources.extend(&window.sources);
        }
        (!windows.is_empty() || !sources.is_empty()).then_some(Round { windows, sources, tick })
    }

    fn read_round(&self, round: &Round) -> Result<(), Stopped> {
        let at_edge = round.windows.values().any(|phase| *phase != Phase::Running);
        let mut readings = Vec::with_capacity(round.sources.len());
        for &source in &round.sources {
            let mut state = self.state()?;
            if state.hung.contains(&source) {
                state.note_hang(source);
                continue;
            }
            state.call = Some((source, Instant::now()));
            drop(state);
            readings.push(self.shared.sensor.read(source, at_edge));
            let mut state = lock(&self.shared.state);
            state.hung.remove(&source);
            if state.generation == self.generation {
                state.call = None;
            }
        }
        self.deliver(round, readings)
    }

    /// Delivers the readings while holding the lock, so that none arrives after its test has ended.
    fn deliver(&self, round: &Round, readings: Vec<S::Reading>) -> Result<(), Stopped> {
        let mut state = self.state()?;
        let open = state.windows.values_mut();
        let mut windows =
            Vec::from_iter(open.filter_map(|it| Some((*round.windows.get(&it.id)?, it))));
        self.shared.sensor.deliver(readings, &mut windows, round.tick);
        let mut is_awaited = false;
        for (asked_in, window) in windows {
            is_awaited |= asked_in != Phase::Running;
            window.phase = match (asked_in, window.phase) {
                (Phase::Opening, Phase::Opening) => Phase::Running,
                (Phase::Closing, Phase::Closing) => Phase::Closed,
                (_, unchanged) => unchanged,
            };
        }
        state.stalled = false;
        if is_awaited {
            self.shared.changed.notify_all();
        }
        Ok(())
    }
}
