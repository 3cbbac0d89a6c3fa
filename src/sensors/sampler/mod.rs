//! Reads a sensor on a thread of its own. Any read may hang, so every wait here has a deadline.
//!
//! The thread allocates nothing between the edges of tests, since a harness may count allocations.

mod worker;

use std::collections::BTreeSet;
use std::io;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use self::worker::Worker;
use crate::support::{Ticker, lock, start_thread};

/// The longest that a test's start or end waits for its reading.
pub(super) const EDGE_TIMEOUT: Duration = Duration::from_secs(2);
/// A source that takes longer than this over one reading counts as hung until it answers.
const HANG: Duration = Duration::from_secs(1);

/// Something to read while tests run. It has numbered sources, such as cards, that can hang apart.
pub(super) trait Sensor: Send + Sync + 'static {
    type Reading: Send;
    /// What one test keeps of the readings.
    type Meter: Send;

    const THREAD_NAME: &str;
    /// How long after a test's start its first reading is taken. If that is zero, the test waits
    /// for it. Otherwise shorter tests wait for nothing, and only keep the ticks going.
    const DELAY: Duration;

    fn source_count(&self) -> usize;

    /// The time to the next tick.
    fn interval(&self) -> Duration;

    /// `at_edge` is set if a test starts or ends with this reading.
    fn read(&self, source: usize, at_edge: bool) -> Self::Reading;

    /// Hands one round's readings to the windows that [asked](Window::asked_in).
    /// `tick` is the round's time on the grid, if it is on it.
    fn deliver(
        &self,
        readings: &[Self::Reading],
        windows: &mut [Window<Self::Meter>],
        tick: Option<Instant>,
    );

    /// Tells a meter that it misses readings of one of its sources.
    fn note_hang(meter: &mut Self::Meter, source: usize);
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    /// Waits for its first reading.
    Opening,
    Running,
    /// Waits for its last reading.
    Closing,
    Closed,
}

/// The period in which one test is sampled.
pub(super) struct Window<M> {
    pub(super) id: u64,
    pub(super) began: Instant,
    pub(super) meter: M,
    /// The phase in which it asked for the present round, if it did.
    pub(super) asked_in: Option<Phase>,
    phase: Phase,
    sources: Vec<usize>,
}

struct State<S: Sensor> {
    /// In the order of their ids.
    windows: Vec<Window<S::Meter>>,
    /// The sources of tests that were too short for a reading, which the next tick reads.
    unread: Vec<usize>,
    /// The sources in which a thread is stuck.
    hung: BTreeSet<usize>,
    /// Which thread is the sampler. One that hung is replaced, and ends when its call returns.
    generation: u64,
    /// The source that is being read, and since when.
    call: Option<(usize, Instant)>,
    /// A caller gave up waiting, and the sampler has finished no round since.
    stalled: bool,
    next_tick: Option<Instant>,
    /// The thread looks for new windows at this time, so until then none needs to wake it.
    next_look: Instant,
}

impl<S: Sensor> State<S> {
    fn window(&mut self, id: u64) -> Option<&mut Window<S::Meter>> {
        self.windows.iter_mut().find(|window| window.id == id)
    }

    fn remove(&mut self, id: u64) -> Option<Window<S::Meter>> {
        let index = self.windows.iter().position(|window| window.id == id)?;
        Some(self.windows.remove(index))
    }

    fn note_hang(&mut self, source: usize) {
        for window in self.windows.iter_mut().filter(|window| window.sources.contains(&source)) {
            S::note_hang(&mut window.meter, source);
        }
    }
}

/// Keeps `sources` sorted, with each source once.
fn add_sources(sources: &mut Vec<usize>, more: &[usize]) {
    for source in more {
        if let Err(index) = sources.binary_search(source) {
            sources.insert(index, *source);
        }
    }
}

struct Shared<S: Sensor> {
    sensor: S,
    state: Mutex<State<S>>,
    /// Wakes the sampler's thread.
    work: Condvar,
    /// Wakes those who wait for it.
    changed: Condvar,
}

impl<S: Sensor> Shared<S> {
    fn spawn_worker(self: &Arc<Self>, generation: u64) -> io::Result<()> {
        start_thread(S::THREAD_NAME, Worker::task(Arc::clone(self), generation))
    }

    /// Abandons a thread that hangs, and reads the other sources on a new one.
    fn replace_if_hung(self: &Arc<Self>, state: &mut State<S>) {
        if let Some((source, _)) = state.call.filter(|(_, since)| since.elapsed() >= HANG)
            && self.spawn_worker(state.generation + 1).is_ok()
        {
            (state.generation, state.call) = (state.generation + 1, None);
            state.hung.insert(source);
            state.note_hang(source);
        }
    }
}

pub(super) struct Sampler<S: Sensor> {
    shared: Arc<Shared<S>>,
    /// Keeps the other sources going while one hangs. Whoever waits for a reading watches too, and
    /// for one source that is enough.
    _watchdog: Option<Ticker>,
}

impl<S: Sensor> Sampler<S> {
    pub(super) fn start(sensor: S) -> io::Result<Self> {
        let state = Mutex::new(State {
            windows: Vec::new(),
            unread: Vec::new(),
            hung: BTreeSet::new(),
            generation: 0,
            call: None,
            stalled: false,
            next_tick: None,
            next_look: Instant::now(),
        });
        let shared =
            Arc::new(Shared { sensor, state, work: Condvar::new(), changed: Condvar::new() });
        let watched = Arc::clone(&shared);
        let watch = move || watched.replace_if_hung(&mut lock(&watched.state));
        let watchdog = (shared.sensor.source_count() > 1)
            .then(|| Ticker::start("perfscribe-watch", HANG / 2, watch));
        let sampler = Self { _watchdog: watchdog.transpose()?, shared };
        sampler.shared.spawn_worker(0).map(|()| sampler)
    }

    pub(super) fn sensor(&self) -> &S {
        &self.shared.sensor
    }

    pub(super) fn open(&self, id: u64, sources: &[usize], meter: S::Meter) {
        let (mut state, began) = (lock(&self.shared.state), Instant::now());
        let sources = sources.to_vec();
        let window = Window { id, began, meter, asked_in: None, phase: Phase::Opening, sources };
        let index = state.windows.partition_point(|other| other.id < id);
        state.windows.insert(index, window);
        if S::DELAY.is_zero() {
            drop(self.wait_for(state, id, Phase::Running));
        } else if state.next_look <= began {
            state.next_look = began + S::DELAY;
            self.shared.work.notify_all();
        }
    }

    /// Takes a last reading and ends the window. Returns `None` if it is not open.
    pub(super) fn close(&self, id: u64) -> Option<S::Meter> {
        let mut state = lock(&self.shared.state);
        let window = state.window(id)?;
        if window.began.elapsed() < S::DELAY {
            let Window { meter, sources, .. } = state.remove(id)?;
            add_sources(&mut state.unread, &sources);
            return Some(meter);
        }
        window.phase = Phase::Closing;
        let mut window = self.wait_for(state, id, Phase::Closed).remove(id)?;
        if window.phase != Phase::Closed {
            window.sources.iter().for_each(|source| S::note_hang(&mut window.meter, *source));
        }
        Some(window.meter)
    }

    /// Ends the window without a last reading.
    pub(super) fn discard(&self, id: u64) {
        lock(&self.shared.state).remove(id);
    }

    fn wait_for<'a>(
        &self,
        mut state: MutexGuard<'a, State<S>>,
        id: u64,
        phase: Phase,
    ) -> MutexGuard<'a, State<S>> {
        let began = Instant::now();
        self.shared.work.notify_all();
        while state.window(id).is_some_and(|window| window.phase != phase) && !state.stalled {
            let waited = self.shared.changed.wait_timeout(state, HANG / 20);
            state = waited.unwrap_or_else(PoisonError::into_inner).0;
            self.shared.replace_if_hung(&mut state);
            state.stalled |= began.elapsed() > EDGE_TIMEOUT;
        }
        state
    }
}

impl<S: Sensor> Drop for Sampler<S> {
    fn drop(&mut self) {
        let mut state = lock(&self.shared.state);
        (state.generation, state.call) = (state.generation + 1, None);
        self.shared.work.notify_all();
    }
}
