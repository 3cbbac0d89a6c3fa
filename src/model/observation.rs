//! One value of one test, with all that comparisons need, whichever kind of file it came from.

use std::borrow::Cow;
use std::ops::Deref;

use super::{Better, Metric, PerfResult, RecordedTest, Run, SessionProperties, State, Timestamp};

/// One value of one metric, with the test, run and machine that it belongs to.
///
/// A test without any metric yields one observation without a value, so that its state is known.
#[derive(Debug, Clone)]
pub struct Observation<'a> {
    run: &'a Run,
    test: &'a RecordedTest,
    metric: Option<Figure<'a>>,
}

/// Unlike a `Cow`, it does not take the room of a whole metric.
#[derive(Debug, Clone)]
enum Figure<'a> {
    Recorded(&'a Metric),
    /// It is made from a field of the result.
    Implied(Box<Metric>),
}

impl Deref for Figure<'_> {
    type Target = Metric;

    fn deref(&self) -> &Metric {
        match self {
            Self::Recorded(metric) => metric,
            Self::Implied(metric) => metric,
        }
    }
}

impl<'a> Observation<'a> {
    /// The observations of one test of a run.
    pub fn of(run: &'a Run, test: &'a RecordedTest) -> impl Iterator<Item = Self> {
        let mut metrics = test.result.figures().map(|metric| match metric {
            Cow::Borrowed(metric) => Figure::Recorded(metric),
            Cow::Owned(metric) => Figure::Implied(Box::new(metric)),
        });
        let first = metrics.next();
        [first].into_iter().chain(metrics.map(Some)).map(move |metric| Self { run, test, metric })
    }

    fn result(&self) -> &'a PerfResult {
        &self.test.result
    }

    /// Takes a field from the latest session that has it.
    fn of_session<T>(&self, field: impl FnMut(&'a SessionProperties) -> Option<T>) -> Option<T> {
        self.run.sessions.iter().rev().find_map(field)
    }

    /// The id of its run.
    pub fn run_id(&self) -> &'a str {
        &self.run.run_id
    }

    /// When its run began, or else its test.
    pub fn time(&self) -> Option<Timestamp> {
        let began = self.run.sessions.iter().find_map(|session| session.start_timestamp);
        began.or(self.result().start_time)
    }

    /// The commit under test.
    pub fn commit(&self) -> Option<String> {
        self.of_session(SessionProperties::commit)
    }

    /// When that commit was made.
    pub fn commit_time(&self) -> Option<Timestamp> {
        self.of_session(|session| session.commit_timestamp)
    }

    /// The branch under test.
    pub fn branch(&self) -> Option<&'a str> {
        self.of_session(SessionProperties::branch)
    }

    /// What makes values comparable: the GPU model, such as `H100_PCIe`, or else the CPU model.
    pub fn machine(&self) -> Option<&'a str> {
        self.result()
            .device_subtype
            .as_deref()
            .or_else(|| self.of_session(SessionProperties::cpu_model))
    }

    /// The host that ran the test.
    pub fn hostname(&self) -> Option<&'a str> {
        let own = self.result().hostname.as_deref();
        own.or_else(|| self.of_session(|session| session.hostname.as_deref()))
    }

    /// The NVIDIA driver's version.
    pub fn driver(&self) -> Option<String> {
        self.of_session(|session| session.nvidia_driver_version.to_label())
    }

    /// The test's name.
    pub fn name(&self) -> &'a str {
        &self.result().perf_case_name
    }

    /// The test's parameters. A RABBIT file has none.
    pub fn parameters(&self) -> &'a super::Map {
        &self.result().parameters
    }

    /// The rank that ran the test, in a job of several.
    pub fn rank(&self) -> Option<u32> {
        self.result().rank
    }

    /// The test's state. `None` if it was skipped, failed as expected, or is still running.
    pub fn state(&self) -> Option<State> {
        let result = self.result();
        let implied = if result.is_valid() { State::Valid } else { State::Failed };
        result.belongs_in_views().then(|| result.state.unwrap_or(implied))
    }

    /// The metric's name.
    pub fn metric(&self) -> Option<&str> {
        Some(&self.metric.as_ref()?.name)
    }

    /// The metric's value. Trust it only if the [`state`](Self::state) is valid.
    pub fn value(&self) -> Option<f64> {
        Some(self.metric.as_ref()?.value.as_f64())
    }

    /// The value's unit.
    pub fn unit(&self) -> Option<&str> {
        self.metric.as_ref()?.unit.as_deref()
    }

    /// Which way the metric improves, if anybody said so.
    pub fn better(&self) -> Option<Better> {
        self.metric.as_ref()?.stated_direction()
    }
}

#[cfg(feature = "compare")]
impl<'a> Observation<'a> {
    /// The name under which a baseline lists the test, which may begin with a CI stage's prefix.
    pub(crate) fn listed_as(&self) -> Option<&'a str> {
        self.test.listed_as.as_deref()
    }

    /// What may tell the test from another of the same name.
    pub(crate) fn variant(&self) -> Option<String> {
        let network = self.result().network_name.as_deref();
        if network.is_none() && self.result().flags.is_null() && self.parameters().is_empty() {
            return None;
        }
        let label = super::TestName::parse(self.name()).parameters();
        // A metric's row has the test's label for a network that was not named.
        let named = network
            .filter(|network| Some(*network) != label)
            .map(str::to_owned)
            .or_else(|| self.result().flags.to_label());
        // A label stands for the parameters, which may hold a path that differs between runs.
        let parameters =
            label.map_or_else(|| super::parameters::label(self.parameters()), |_| None);
        named
            .into_iter()
            .chain(parameters)
            .reduce(|named, parameters| format!("{named}, {parameters}"))
    }

    /// The metric with its thresholds and samples.
    pub(crate) fn measurement(&self) -> Option<&Metric> {
        self.metric.as_deref()
    }

    /// The least change that means anything, in the value's unit.
    pub(crate) fn resolution(&self) -> Option<f64> {
        /// How long a whole test took is no measurement to the millisecond.
        const TIMER_NOISE_SECONDS: f64 = 0.02;
        let result = self.result();
        let is_test_duration = match self.metric()? {
            "perf_time" => result.metrics.is_empty() && result.outcome.is_some(),
            "duration" => result.framework.as_deref() == Some("junit"),
            _ => false,
        };
        is_test_duration
            .then(|| Some(TIMER_NOISE_SECONDS * self.measurement()?.units_per_second()?))?
    }
}
