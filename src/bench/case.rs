//! One function with one set of parameters.

use super::{Clock, Harness, Sampling};
use crate::model::{Map, Metric, Value, parameters};
use crate::session::sampling::timer;
use crate::support::Result;

/// One function with one set of parameters; made by [`Harness::case`].
#[derive(Debug)]
#[must_use = "a case does nothing until it is run"]
#[non_exhaustive]
pub struct Case<'a> {
    pub(super) harness: &'a mut Harness,
    pub(super) function: String,
    pub(super) parameters: Map,
    pub(super) sampling: Sampling,
    pub(super) metrics: Vec<Metric>,
}

impl Case<'_> {
    /// Adds a parameter to the result, and to its name: `sort[n=100]`.
    pub fn parameter(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.parameters.insert(name.into(), value.into());
        self
    }

    /// Says how many items one call processes, which adds the metric `items_per_second`.
    pub fn items(mut self, count: usize) -> Self {
        self.sampling.items = Some(count);
        self
    }

    /// Says how many bytes one call processes, which adds the metric `bytes_per_second`.
    pub fn bytes(mut self, count: usize) -> Self {
        self.sampling.bytes = Some(count);
        self
    }

    /// Sets what counts as the time of a call, for this case alone.
    pub fn clock(mut self, clock: Clock) -> Self {
        self.sampling.clock = clock;
        self
    }

    /// Adds a metric of your own to the result, such as the size of the output.
    pub fn metric(mut self, metric: Metric) -> Self {
        self.metrics.push(metric);
        self
    }

    /// Samples `work` as [`Test::sample`](crate::Test::sample) does, if the arguments select it.
    pub fn run<O>(self, mut work: impl FnMut() -> O) -> Result<()> {
        self.run_with(|| (), move |()| work())
    }

    /// Like [`run`](Self::run), with a fresh input from `set_up` for each call, which is not timed.
    pub fn run_with<I, O>(
        self,
        set_up: impl FnMut() -> I,
        work: impl FnMut(&mut I) -> O,
    ) -> Result<()> {
        let label = parameters::label(&self.parameters).map(|label| format!("[{label}]"));
        let name = self.function + &label.unwrap_or_default();
        let mut timer = timer(self.sampling.clock, set_up, work);
        self.harness.run(&name, self.parameters, self.metrics, &self.sampling, &mut timer)
    }
}
