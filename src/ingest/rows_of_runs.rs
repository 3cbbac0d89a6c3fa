//! Turns the tests of a run into rows of the table.

use std::ops::Range;
use std::sync::Mutex;

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::sample_lists::SampleLists;
use crate::dataset::{
    Context, DetailKind, Ending, Exact, Measure, Round, Row, SetBy, Subject, Subjects, Threshold,
    Unstored, likely_number_of,
};
use crate::model::{
    ClockLock, Deferred, GpuUsage, Map, Metric, Number, Observation, Outcome, PerfResult,
    RecordedTest, Run, SessionProperties, Side, Statistic, Timestamp, Value, parameters,
};
use crate::support::{Result, lock};

/// The key in a metric's `extra` of the version of the benchmark's own code.
pub(super) const BENCHMARK_VERSION: &str = "benchmark_version";
/// A longer command is no use in a line to paste, and each run may have another.
const LONGEST_COMMAND: usize = 2000;
/// So many samples a side can show whether one run differs from another.
const FEWEST_SAMPLES: usize = 3;

/// What a comparison keeps of each test beyond its rows.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub(crate) enum Keep {
    #[default]
    Rows,
    Samples,
    /// Also a way to get the new side's whole results.
    Tests,
}

/// What the threads that read share.
#[derive(Default)]
pub(super) struct Catalog {
    /// Those of the paths that have been read.
    pub(super) subjects: Subjects,
    pub(super) samples: SampleLists,
    pub(super) tests: Vec<Deferred>,
}

/// The rows of one path. Their contexts hold only what each test knows of itself, until the
/// sessions of its run have all been read.
#[derive(Default)]
pub(super) struct DraftRows {
    pub(super) contexts: IndexSet<Context, RandomState>,
    /// Its own, so that threads need not wait for each other, until the catalog takes them in.
    pub(super) subjects: Subjects,
    pub(super) rows: Vec<Row>,
    /// By the index of their row, ascending.
    pub(super) details: Vec<(u32, DetailKind)>,
}

impl DraftRows {
    /// Gives its rows the numbers that their subjects have among all.
    pub(super) fn move_subjects_to(&mut self, all: &mut Subjects) {
        let numbers = all.absorb(std::mem::take(&mut self.subjects));
        self.rows.iter_mut().for_each(|row| row.subject = numbers[row.subject as usize]);
    }
}

/// A test, with all that its rows say.
pub(super) struct DescribedTest<'a> {
    observations: Vec<Observation<'a>>,
    /// The indices of the metrics that were added as it was read.
    derived: Range<usize>,
    parameters: Option<String>,
    variant: Option<String>,
    command: Option<&'a str>,
    ending: Ending,
    context: Context,
}

impl<'a> DescribedTest<'a> {
    /// The test's metrics from the index `first_derived` on were added as it was read.
    pub(super) fn of(run: &'a Run, test: &'a RecordedTest, first_derived: usize) -> Self {
        let observations: Vec<_> = Observation::of(run, test).collect();
        let first = &observations[0];
        let result = &test.result;
        let state = first.state().map(|state| state.as_str()).or(result.state_word());
        let ending = Ending {
            reason: result
                .reason
                .as_deref()
                .and_then(|reason| reason.lines().next())
                .map(str::to_owned),
            is_cut_short: matches!(
                result.outcome,
                Some(Outcome::Interrupted | Outcome::Crashed | Outcome::Running)
            ),
            ..Ending::new(state.unwrap_or("unknown"))
        };
        Self {
            parameters: parameters::to_cell(&result.parameters),
            variant: first.variant(),
            command: result
                .command_str
                .as_deref()
                .filter(|command| command.len() <= LONGEST_COMMAND),
            ending,
            context: context_of_test(result, run),
            observations,
            derived: first_derived..result.metrics.len(),
        }
    }

    /// Returns the indices of its rows.
    pub(super) fn add_to(
        &self,
        draft: &mut DraftRows,
        catalog: &Mutex<Catalog>,
        keep: Keep,
    ) -> Result<Range<u32>> {
        // Most tests have the context of the one before.
        let previous = draft.rows.last().map_or(0, |row| row.context);
        let context = likely_number_of(&mut draft.contexts, &self.context, previous);
        let first = draft.rows.len() as u32;
        for (number, observation) in self.observations.iter().enumerate() {
            let is_derived = self.derived.contains(&number);
            let measure =
                observation.measurement().map(|metric| measure_of(metric, observation, is_derived));
            let subject = draft.subjects.add(&Subject {
                name: observation.name(),
                listed_as: observation.listed_as(),
                parameters: self.parameters.as_deref(),
                variant: self.variant.as_deref(),
                command: self.command,
                rank: observation.rank(),
                ending: &self.ending,
                measure: measure.as_ref(),
            });
            let index = draft.rows.len() as u32;
            draft.rows.push(Row {
                context,
                subject,
                value: observation.value().unwrap_or(f64::NAN),
            });
            let Some(metric) = observation.measurement().filter(|_| keep >= Keep::Samples) else {
                continue;
            };
            if let Some(origin) = metric.stat_origin() {
                // A statistic is judged by the samples that it was worked out from.
                let row = first + origin.metric as u32;
                let at = draft.details.partition_point(|(own, _)| *own < row);
                if let Some(&(own, samples @ DetailKind::Samples(_))) = draft.details.get(at)
                    && own == row
                {
                    draft.details.push((index, samples));
                }
            } else if metric.samples.len() >= FEWEST_SAMPLES {
                draft.details.push((
                    index,
                    DetailKind::Samples(lock(catalog).samples.add(&metric.samples)?),
                ));
            }
            if metric.statistic() == Some(Statistic::Median) {
                draft.details.push((index, DetailKind::Mean(metric.mean().unwrap_or(f64::NAN))));
            }
        }
        Ok(first..draft.rows.len() as u32)
    }
}

fn measure_of(metric: &Metric, observation: &Observation, is_derived: bool) -> Measure {
    let threshold = |size: Option<f64>, of_user: Option<f64>| {
        let set_by = if observation.listed_as().is_some() {
            SetBy::Baseline
        } else if of_user.is_some() {
            SetBy::User
        } else {
            SetBy::Preset
        };
        Some(Threshold { size: Exact(size?.abs()), set_by })
    };
    let origin = metric.stat_origin();
    Measure {
        name: metric.name.clone(),
        unit: metric.unit.clone(),
        better: metric.stated_direction(),
        resolution: observation.resolution().map(Exact),
        threshold: threshold(metric.threshold, metric.own_threshold()),
        absolute_threshold: threshold(
            metric.absolute_threshold.map(Number::as_f64),
            metric.own_absolute_threshold(),
        ),
        part_of: metric.part_of.clone(),
        version: metric.extra.get(BENCHMARK_VERSION).and_then(Value::to_label),
        statistic: metric.statistic(),
        max: metric.max.filter(|bound| !bound.is_nan()).map(Exact),
        min: metric.min.filter(|bound| !bound.is_nan()).map(Exact),
        is_default_tail: origin.as_ref().is_some_and(|origin| origin.is_default),
        of_samples: origin.map(|origin| origin.stat.into()),
        is_derived,
        ..Measure::default()
    }
}

fn context_of_test(result: &PerfResult, run: &Run) -> Context {
    // The writers of one run may have different labels, and this is that of the test's writer.
    let session = run.sessions.last();
    let megahertz = |clock: Option<Number>| {
        Some(clock?.as_f64()).filter(|clock| *clock > 0.0).map(|clock| clock.round() as u32)
    };
    let lock = |gpu: &GpuUsage| {
        gpu.clock_target_mhz.filter(|_| gpu.clock_lock != Some(ClockLock::NotLocked))
    };
    let round = |(number, side)| Round { number, is_new_side: side == Side::New };
    let gpus = || result.gpu_usage.iter();
    Context {
        run_id: run.run_id.clone(),
        machine: result.device_subtype.clone(),
        hostname: result.hostname.clone(),
        environment: session.and_then(|session| session.environment.clone()),
        shard: session.and_then(|session| session.shard.clone()),
        clocks: [result.sm_clk, result.mem_clk].map(megahertz),
        is_busy: result.ran_on_busy_machine(),
        unstored: Unstored {
            round: result.ab_round.zip(result.ab_side).map(round),
            clock_locks: gpus().map(lock).collect(),
            throttle_reasons: gpus().flat_map(GpuUsage::slowdowns).map(str::to_owned).collect(),
            ..Unstored::default()
        },
        ..Context::default()
    }
}

/// Adds what a run's sessions say to what one of its tests does. The session of the same host comes first.
pub(super) fn with_sessions(context: Context, sessions: &[SessionProperties]) -> Context {
    let own = sessions
        .iter()
        .rfind(|session| session.hostname.is_some() && session.hostname == context.hostname);
    let sessions: Vec<&SessionProperties> = own.into_iter().chain(sessions.iter().rev()).collect();
    let first = |field: fn(&SessionProperties) -> Option<String>| {
        sessions.iter().find_map(|session| field(session))
    };
    let host = sessions.iter().find_map(|session| session.host_properties.as_deref());
    Context {
        commit: first(SessionProperties::commit),
        commit_time: sessions
            .iter()
            .find_map(|session| session.commit_timestamp)
            .map(Timestamp::unix_micros),
        commit_depth: sessions.iter().find_map(|session| session.commit_depth),
        dirty: host.and_then(|host| host.dirty),
        branch: first(|session| session.branch().map(str::to_owned)),
        batch: first(|session| session.batch.clone()),
        shard: context.shard.clone().or_else(|| first(|session| session.shard.clone())),
        environment: context
            .environment
            .clone()
            .or_else(|| first(|session| session.environment.clone())),
        cpu: first(|session| session.cpu_model().map(str::to_owned)),
        machine: context.machine.clone().or_else(|| first(SessionProperties::device_subtype)),
        hostname: context.hostname.clone().or_else(|| first(|session| session.hostname.clone())),
        driver: first(|session| session.nvidia_driver_version.to_label()),
        cuda: first(|session| session.cuda_version.to_label()),
        software: first(|session| parameters::to_cell(&session.software)),
        host_settings: host.and_then(|host| {
            let settings: [(&str, Value); 5] = [
                ("kernel", host.kernel.clone().into()),
                ("governor", host.governor.clone().into()),
                ("turbo", host.turbo.into()),
                ("smt", host.smt.into()),
                ("cpu_quota", host.cpu_quota.into()),
            ];
            let known = settings.into_iter().filter(|(_, value)| !value.is_null());
            parameters::to_cell(
                &known.map(|(name, value)| (name.to_owned(), value)).collect::<Map>(),
            )
        }),
        ..context
    }
}
