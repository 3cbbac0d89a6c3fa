//! The sampler's thread, which reads the sources when they are due.

use std::sync::{Arc, MutexGuard, PoisonError};
use std::time::Instant;

use super::{Phase, Sensor, Shared, State, add_sources};
use crate::support::lock;

/// This thread has been replaced, or the sampler has stopped.
struct Stopped;

pub(super) struct Worker<S: Sensor> {
    shared: Arc<Shared<S>>,
    generation: u64,
}

/// One pass over the sources. Its lists have room for them all, and are used again for the next.
struct Round<S: Sensor> {
    sources: Vec<usize>,
    readings: Vec<S::Reading>,
    /// Whether a test starts or ends with it.
    at_edge: bool,
    tick: Option<Instant>,
}

impl<S: Sensor> Worker<S> {
    /// Returns the work of a thread, with all the memory that it needs.
    pub(super) fn task(shared: Arc<Shared<S>>, generation: u64) -> impl FnOnce() + Send {
        let count = shared.sensor.source_count();
        let mut round = Round {
            sources: Vec::with_capacity(count),
            readings: Vec::with_capacity(count),
            at_edge: false,
            tick: None,
        };
        let worker = Self { shared, generation };
        move || while worker.step(&mut round).is_ok() {}
    }

    fn state(&self) -> Result<MutexGuard<'_, State<S>>, Stopped> {
        Some(lock(&self.shared.state))
            .filter(|state| state.generation == self.generation)
            .ok_or(Stopped)
    }

    /// Reads a round, or sleeps until one may be due.
    fn step(&self, round: &mut Round<S>) -> Result<(), Stopped> {
        let (mut state, now) = (self.state()?, Instant::now());
        if self.plan(round, &mut state, now) {
            drop(state);
            return self.read(round);
        }
        state.stalled = false;
        let opening = state.windows.iter().filter(|window| window.phase == Phase::Opening);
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

    /// Says whether a round is due, and sets it up.
    ///
    /// Ticks fall on a fixed grid, so the time that reading takes does not add up to a drift.
    fn plan(&self, round: &mut Round<S>, state: &mut State<S>, now: Instant) -> bool {
        if state.windows.is_empty() && state.unread.is_empty() {
            state.next_tick = None;
            return false;
        }
        let interval = self.shared.sensor.interval();
        let next_tick = state.next_tick.get_or_insert(now + interval);
        round.tick = Some(*next_tick).filter(|tick| *tick <= now);
        round.at_edge = false;
        round.sources.clear();
        if let Some(tick) = round.tick {
            let missed = (now - tick).as_nanos() / interval.as_nanos();
            *next_tick += interval.saturating_mul(u32::try_from(missed + 1).unwrap_or(u32::MAX));
            round.sources.append(&mut state.unread);
        }
        for window in &mut state.windows {
            let asks = match window.phase {
                Phase::Opening => window.began + S::DELAY <= now,
                Phase::Running => round.tick.is_some(),
                Phase::Closing => true,
                Phase::Closed => false,
            };
            window.asked_in = asks.then_some(window.phase);
            if asks {
                round.at_edge |= window.phase != Phase::Running;
                add_sources(&mut round.sources, &window.sources);
            }
        }
        round.at_edge || !round.sources.is_empty()
    }

    fn read(&self, round: &mut Round<S>) -> Result<(), Stopped> {
        round.readings.clear();
        for &source in &round.sources {
            let mut state = self.state()?;
            if state.hung.contains(&source) {
                state.note_hang(source);
                continue;
            }
            state.call = Some((source, Instant::now()));
            drop(state);
            round.readings.push(self.shared.sensor.read(source, round.at_edge));
            let mut state = lock(&self.shared.state);
            state.hung.remove(&source);
            if state.generation == self.generation {
                state.call = None;
            }
        }
        self.deliver(round)
    }

    /// Delivers the readings while holding the lock, so that none arrives after its test has ended.
    fn deliver(&self, round: &Round<S>) -> Result<(), Stopped> {
        let mut state = self.state()?;
        self.shared.sensor.deliver(&round.readings, &mut state.windows, round.tick);
        for window in &mut state.windows {
            let Some(asked_in) = window.asked_in.take() else { continue };
            window.phase = match (asked_in, window.phase) {
                (Phase::Opening, Phase::Opening) => Phase::Running,
                (Phase::Closing, Phase::Closing) => Phase::Closed,
                (_, unchanged) => unchanged,
            };
        }
        state.stalled = false;
        if round.at_edge {
            self.shared.changed.notify_all();
        }
        Ok(())
    }
}
