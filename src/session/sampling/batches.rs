//! Times calls in batches, each long enough for the clock's own cost not to matter.

use std::hint::black_box;
use std::mem::needs_drop;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use super::clock::Clock;

/// Longer batches would push their inputs out of the cache, and be interrupted more often.
const SHORTEST_BATCH: Duration = Duration::from_micros(4);
/// A batch lasts this many steps of the clock, so that reading it adds under 1%.
const CLOCK_STEPS: u32 = 128;
/// A batch stops growing once its set-up takes this many times its target, to bound its memory.
const MOST_SET_UP: u32 = 256;
const MOST_CALLS: usize = 1 << 20;
const MOST_BATCHES: u128 = 1 << 20;

/// Makes a function that times a given number of calls. It makes and drops their inputs, and drops
/// their outputs, while the clock is stopped.
pub(crate) fn timer<I, O>(
    clock: Clock,
    mut set_up: impl FnMut() -> I,
    mut work: impl FnMut(&mut I) -> O,
) -> impl FnMut(usize) -> Duration {
    let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
    move |calls| {
        inputs.extend((0..calls).map(|_| set_up()));
        outputs.reserve(if needs_drop::<O>() { calls } else { 0 });
        // The compiler must assume that anything may change these, so it cannot reuse a result.
        black_box((&mut work, &mut inputs, &mut outputs));
        let began = clock.now();
        for input in &mut inputs {
            let output = black_box(work(input));
            if needs_drop::<O>() {
                outputs.push(output);
            }
        }
        let elapsed = clock.now().saturating_sub(began);
        outputs.clear();
        inputs.clear();
        elapsed
    }
}

/// Batches of one function, which double in size until they are long enough.
pub(crate) struct Batches<'a> {
    timer: &'a mut dyn FnMut(usize) -> Duration,
    target: Duration,
    calls: usize,
    /// How long a batch of this size last took, with its set-up.
    pace: Option<Duration>,
    times: Vec<Duration>,
}

impl<'a> Batches<'a> {
    pub(crate) fn new(clock: Clock, timer: &'a mut dyn FnMut(usize) -> Duration) -> Self {
        static STEPS: [OnceLock<Duration>; 2] = [const { OnceLock::new() }; 2];
        let step = *STEPS[clock as usize].get_or_init(|| clock.step());
        Self {
            timer,
            target: SHORTEST_BATCH.max(step * CLOCK_STEPS),
            calls: 1,
            pace: None,
            times: Vec::new(),
        }
    }

    /// Runs batches for about `span`, and at least one. Returns the seconds of a call in their median.
    ///
    /// Returns `None` if they were too short, and the next will be longer. That can happen after the
    /// warm-up too, so a slow first call cannot leave the batches too short.
    pub(super) fn sample(&mut self, span: Duration) -> Option<f64> {
        // Stopping by the clock would give a slow batch a sample to itself, and so more weight.
        let fitting = self.pace.map_or(1, |pace| span.as_nanos() / pace.as_nanos().max(1));
        // An odd count has a middle.
        let count = fitting.min(MOST_BATCHES) as usize | 1;
        self.times.clear();
        let began = Instant::now();
        self.times.extend((0..count).map(|_| (self.timer)(self.calls)));
        let pace = began.elapsed().div_f64(count as f64);
        let median = *self.times.select_nth_unstable(count / 2).1;
        if median < self.target && self.calls < MOST_CALLS && pace < self.target * MOST_SET_UP {
            (self.calls, self.pace) = (self.calls * 2, None);
            return None;
        }
        self.pace = Some(pace);
        Some(median.as_secs_f64() / self.calls as f64)
    }

    /// What is left of a call in such a batch if its work is optimised away: the clock, the loop,
    /// and a value that is returned.
    pub(super) fn seconds_of_empty_call(&self, clock: Clock) -> f64 {
        let mut timer = timer(clock, || (), |()| 0_u64);
        let mut times: [Duration; 21] = std::array::from_fn(|_| timer(self.calls));
        times.sort_unstable();
        times[times.len() / 2].as_secs_f64() / self.calls as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Batches that no set-up, and so no load on the machine, can keep from growing.
    fn batches(timer: &mut dyn FnMut(usize) -> Duration) -> Batches<'_> {
        Batches { timer, target: Duration::from_secs(100), calls: 1, pace: None, times: Vec::new() }
    }

    #[test]
    fn batches_grow_until_they_are_long_enough_even_after_a_slow_first_call() {
        let mut delays = [1000].into_iter();
        let mut timer = |calls| Duration::from_secs(3 * calls as u64 + delays.next().unwrap_or(0));
        let mut batches = batches(&mut timer);
        let samples = Vec::from_iter((0..9).filter_map(|_| batches.sample(Duration::ZERO)));
        assert_eq!((samples, batches.calls), (vec![1003.0, 3.0, 3.0], 64));
    }

    #[test]
    fn a_sample_is_the_middle_of_a_count_of_batches_that_is_fixed_beforehand() {
        let mut times = [900, 200, 500, 300, 400, 600].map(Duration::from_secs).into_iter();
        let mut timer = |_| times.next().unwrap();
        let mut batches = Batches { pace: Some(Duration::from_secs(10)), ..batches(&mut timer) };
        assert_eq!(batches.sample(Duration::from_secs(45)), Some(400.0));
        assert_eq!(batches.sample(Duration::ZERO), Some(600.0));
    }

    #[test]
    fn batches_that_take_no_time_stop_growing() {
        let mut timer = |_| Duration::ZERO;
        let mut batches = batches(&mut timer);
        assert_eq!((0..30).find_map(|_| batches.sample(Duration::ZERO)), Some(0.0));
        assert_eq!(batches.calls, MOST_CALLS);
    }

    #[test]
    fn a_slow_set_up_keeps_batches_small() {
        let mut timer = |_| {
            std::thread::sleep(Duration::from_millis(1));
            Duration::from_nanos(1)
        };
        let mut batches = Batches { target: Duration::from_micros(1), ..batches(&mut timer) };
        assert_eq!((batches.sample(Duration::ZERO), batches.calls), (Some(1e-9), 1));
    }
}
