//! How long to sample a function, and the metrics that come of it.

mod batches;
mod clock;

use std::time::{Duration, Instant};

pub(crate) use self::batches::{Batches, timer};
pub use self::clock::Clock;
use crate::model::{Better, Metric};
use crate::session::Test;

/// The sampling time is divided among about this many samples.
const USUAL_SAMPLES: usize = 100;
/// A call that takes at most this many empty ones shows no work. The same empty loop can take
/// twice as long, depending on where its code lies.
const EMPTY_CALLS: f64 = 2.5;

/// How long [`Test::sample`] warms up and samples, and how much one call processes.
#[derive(Debug, Clone)]
#[must_use]
#[non_exhaustive]
pub struct Sampling {
    warm_up: Duration,
    time: Duration,
    min_samples: usize,
    pub(crate) clock: Clock,
    pub(crate) items: Option<usize>,
    pub(crate) bytes: Option<usize>,
}

impl Default for Sampling {
    fn default() -> Self {
        Self {
            warm_up: Duration::from_millis(50),
            time: Duration::from_millis(250),
            min_samples: 10,
            clock: Clock::Wall,
            items: None,
            bytes: None,
        }
    }
}

impl Sampling {
    /// Sets how long the function runs before the first sample. By default, 50 ms.
    pub fn warm_up(self, warm_up: Duration) -> Self {
        Self { warm_up, ..self }
    }

    /// Sets how long samples are taken, set-up included. By default, 250 ms.
    pub fn time(self, time: Duration) -> Self {
        Self { time, ..self }
    }

    /// Sets how many samples are taken even if that takes longer. By default 10, and at least 1.
    pub fn min_samples(self, count: usize) -> Self {
        Self { min_samples: count.max(1), ..self }
    }

    /// Sets what counts as the time of a call. By default, the time that passes.
    pub fn clock(self, clock: Clock) -> Self {
        Self { clock, ..self }
    }

    /// Says how many items one call processes, which adds the metric `items_per_second`.
    pub fn items(self, count: usize) -> Self {
        Self { items: Some(count), ..self }
    }

    /// Says how many bytes one call processes, which adds the metric `bytes_per_second`.
    pub fn bytes(self, count: usize) -> Self {
        Self { bytes: Some(count), ..self }
    }

    pub(crate) fn warm(&self, batches: &mut Batches) {
        let began = Instant::now();
        while began.elapsed() < self.warm_up {
            batches.sample(Duration::ZERO);
        }
    }

    /// Takes the samples, and adds their metrics to the test.
    pub(crate) fn collect(&self, batches: &mut Batches, test: &mut Test) {
        let span = self.time.div_f64(USUAL_SAMPLES.max(self.min_samples) as f64);
        let (began, mut seconds) = (Instant::now(), Vec::new());
        while seconds.len() < self.min_samples || began.elapsed() < self.time {
            seconds.extend(batches.sample(span));
        }
        let time = Metric::from_samples(self.clock.metric(), seconds.clone())
            .unit("s")
            .better(Better::Lower);
        let median = time.value.as_f64();
        let is_empty = median <= EMPTY_CALLS * batches.seconds_of_empty_call(self.clock);
        test.note_empty_work(is_empty.then_some(median));
        let mut metrics = vec![time];
        // A call that is too quick for the clock has no rate.
        let has_rate = seconds.iter().all(|seconds| *seconds > 0.0);
        for (count, what) in [(self.items, "items"), (self.bytes, "bytes")] {
            let Some(count) = count.filter(|_| has_rate) else { continue };
            let rates = seconds.iter().map(|seconds| count as f64 / seconds);
            let mut rate = Metric::from_samples(self.clock.rate(what), rates);
            rate.value = (count as f64 / median).into();
            // The time has the tail already.
            metrics.push(rate.unit(format!("{what}/s")).better(Better::Higher).stats([]));
        }
        test.replace_sampled(metrics);
    }
}

impl Test {
    /// Warms `work` up, calls it many times, and records the seconds of one call as the metric `time`.
    ///
    /// Quick calls are timed in batches. What `work` returns is dropped outside the timing.
    /// A second call replaces the first one's metrics. Work that takes about as long as an empty
    /// call, as when it was optimised away, gives a warning.
    ///
    /// ```
    /// use perfscribe::{Session, bench::Sampling};
    ///
    /// # let dir = tempfile::tempdir()?;
    /// let session = Session::open(&dir)?;
    /// let numbers = Vec::from_iter(0..1000_u64);
    /// let mut test = session.start("bench.rs::sum")?;
    /// test.sample(&Sampling::default().items(1000), || numbers.iter().sum::<u64>());
    /// assert_eq!(test.finish()?.metrics[1].name, "items_per_second");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn sample<O>(&mut self, sampling: &Sampling, mut work: impl FnMut() -> O) -> &mut Self {
        self.sample_with(sampling, || (), move |()| work())
    }

    /// Like [`sample`](Self::sample), with a fresh input from `set_up` for each call.
    ///
    /// Making and dropping the input is not timed. A whole batch's inputs exist at the same time.
    pub fn sample_with<I, O>(
        &mut self,
        sampling: &Sampling,
        set_up: impl FnMut() -> I,
        work: impl FnMut(&mut I) -> O,
    ) -> &mut Self {
        let mut timer = timer(sampling.clock, set_up, work);
        let mut batches = Batches::new(sampling.clock, &mut timer);
        sampling.warm(&mut batches);
        sampling.collect(&mut batches, self);
        self
    }
}
