//! A history's rows, put into series in the order of their commits.

use std::ops::Range;
use std::path::PathBuf;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::scope::Scope;
use crate::analysis::load::tables::Tables;
use crate::formats::table::{Context, Row, Subject, Table, VALID, places};
use crate::history_store::Store;
use crate::history_store::decisions::Decisions;
use crate::model::{Derived, Metric};
use crate::support::{Error, Progress, Result, parallel, quantile, some_of};

/// The values of many runs of one branch.
#[derive(Debug)]
pub struct History {
    /// In commit order. Rows refer to them by their place here.
    pub(crate) contexts: Vec<Context>,
    /// For each context, the number of its run in that order.
    pub(crate) runs: Vec<u32>,
    /// For each run, whether it counts as the latest, which alone makes a change new.
    is_latest: Vec<bool>,
    pub(super) subjects: Vec<Subject>,
    /// Sorted, so that the series of one test on one machine come together.
    pub(super) series: Vec<Series>,
    pub(super) decisions: Decisions,
    pub(crate) branch: Option<String>,
    pub(crate) notes: Vec<String>,
    /// Damage that was worked around.
    pub warnings: Vec<String>,
}

/// How much a history holds.
pub(crate) struct Extent {
    pub(crate) runs: u64,
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only the command shows it"))]
    pub(crate) series: usize,
    /// How many machines, where each environment counts as one.
    pub(crate) places: usize,
    /// The time of the latest run.
    pub(crate) latest: i64,
}

/// One test's one metric on one machine. A test's rows without a valid value are a series too.
#[derive(Debug)]
pub(super) struct Series {
    /// The numbers of its test and rank, of its metric, and of its machine and environment.
    pub(super) test: u32,
    pub(super) metric: Option<u32>,
    pub(super) machine: u32,
    pub(super) rows: Vec<Row>,
}

/// A series as detection needs it: one finite value for each run, in one unit.
pub(crate) struct Trend<'a> {
    /// The latest row's.
    pub(crate) subject: &'a Subject,
    pub(crate) values: Vec<f64>,
    /// The place of each value's context.
    pub(crate) places: Vec<u32>,
    pub(super) history: &'a History,
    /// Whether values were left out because their unit is of another kind.
    pub(super) has_other_unit: bool,
    /// The greatest ratio between values in one run.
    pub(super) repeat_spread: f64,
}

impl<'a> Trend<'a> {
    pub(crate) fn context(&self, index: usize) -> &'a Context {
        &self.history.contexts[self.places[index] as usize]
    }

    pub(super) fn run(&self, index: usize) -> u32 {
        self.history.runs[self.places[index.min(self.places.len() - 1)] as usize]
    }

    /// Whether a value is of the latest run. It need not be the last, since an older commit may run late.
    pub(super) fn is_latest(&self, index: usize) -> bool {
        self.history.is_latest[self.run(index) as usize]
    }

    pub(crate) fn metric(&self) -> Metric {
        as_metric(self.subject)
    }

    /// At most so many heights from 0 to 1, for a sparkline: medians of some runs, and the latest value.
    ///
    /// Noise of under a tenth does not fill the height.
    pub(crate) fn outline(&self, most: usize) -> Vec<f64> {
        let (earlier, latest) = self.values.split_at(self.values.len() - 1);
        let parts = earlier.chunks(earlier.len().div_ceil(most - 1).max(1)).chain([latest]);
        let medians = Vec::from_iter(parts.map(|runs| quantile(&mut runs.to_vec(), 0.5)));
        let (least, most) = crate::support::range(medians.iter().copied());
        let height = (most - least).max(least.abs() / 10.0).max(f64::MIN_POSITIVE);
        medians.iter().map(|value| (value - least) / height).collect()
    }
}

fn as_metric(subject: &Subject) -> Metric {
    Metric {
        unit: subject.unit.clone(),
        better: subject.better,
        ..Metric::new(subject.metric.clone().unwrap_or_default(), f64::NAN)
    }
}

/// Gives equal things one number.
struct Numbers<T>(IndexSet<T, RandomState>);

impl<T: std::hash::Hash + Eq> Numbers<T> {
    fn new() -> Self {
        Self(IndexSet::default())
    }

    fn of(&mut self, item: T) -> u32 {
        self.0.insert_full(item).0 as u32
    }
}

impl History {
    /// Takes histories, tables, and whatever [`load`](crate::load()) does.
    ///
    /// Without a `branch` it takes `main`, `master`, `trunk` or `develop`, or else the one with most runs.
    pub fn load(paths: &[PathBuf], branch: Option<&str>) -> Result<Self> {
        Self::load_with(paths, branch, &[], &|_| true, &Progress::default())
    }

    pub(crate) fn load_with(
        paths: &[PathBuf],
        branch: Option<&str>,
        derived: &[Derived],
        is_wanted: &dyn Fn(&Context) -> bool,
        progress: &Progress,
    ) -> Result<Self> {
        let read = Tables::of(paths, derived, progress)?;
        // A gate must not pass because the row that regressed could not be read.
        if !read.errors.is_empty() {
            return Err(Error::Usage(some_of(&read.errors, 3)));
        }
        Self::of_tables(read, paths, branch, is_wanted)
    }

    /// Takes what was read of `paths`, whatever its errors.
    pub(crate) fn of_tables(
        Tables { mut tables, mut warnings, .. }: Tables,
        paths: &[PathBuf],
        branch: Option<&str>,
        is_wanted: &dyn Fn(&Context) -> bool,
    ) -> Result<Self> {
        let mut decisions = Decisions::default();
        paths
            .iter()
            .filter(|path| Store::is_at(path))
            .try_for_each(|store| decisions.read(store, &mut warnings))?;
        super::machines::name_by_cpu(&mut tables);
        let mut scope = Scope::new(&tables, branch, &decisions)?;
        let (mut contexts, mut subjects) = (Numbers::new(), Numbers::new());
        let numbers = Vec::from_iter(tables.iter_mut().map(|table| {
            let context = |context: Context| {
                (scope.has(&context) && is_wanted(&context)).then(|| contexts.of(context))
            };
            let own_contexts =
                Vec::from_iter(std::mem::take(&mut table.contexts).into_iter().map(context));
            (
                own_contexts,
                Vec::from_iter(
                    std::mem::take(&mut table.subjects)
                        .into_iter()
                        .map(|subject| subjects.of(subject)),
                ),
            )
        }));
        let mut contexts = Vec::from_iter(contexts.0);
        let order = commit_order(&contexts);
        let mut placed = Vec::from_iter(order.iter().zip(contexts.drain(..)));
        placed.sort_unstable_by_key(|(place, _)| **place);
        contexts.extend(placed.into_iter().map(|(_, context)| context));
        parallel::map(tables.iter_mut().zip(&numbers), |(table, (contexts, subjects))| {
            table.rows.retain_mut(|row| {
                row.subject = subjects[row.subject as usize];
                contexts[row.context as usize]
                    .map(|context| row.context = order[context as usize])
                    .is_some()
            })
        });
        let unknown = decisions.unknown_tests(subjects.0.iter().map(|subject| &subject.name));
        scope.notes.extend((!unknown.is_empty()).then(|| {
            format!(
                "The decisions name tests that this history does not have: {}.",
                some_of(&unknown, 3)
            )
        }));
        let renamed =
            |subject: Subject| Subject { name: decisions.current_name(&subject.name), ..subject };
        let (subjects, mut run) = (Vec::from_iter(subjects.0.into_iter().map(renamed)), 0);
        let runs = Vec::from_iter((0..contexts.len()).map(|at| {
            let id = |at: usize| (&contexts[at].run_id, contexts[at].time);
            run += u32::from(at > 0 && id(at) != id(at - 1));
            run
        }));
        let (series, Scope { branch, notes, .. }) =
            (into_series(tables, &contexts, &subjects), scope);
        let is_latest = Vec::new();
        let history = Self {
            contexts,
            runs,
            is_latest,
            subjects,
            series,
            decisions,
            branch,
            notes,
            warnings,
        };
        Ok(Self { is_latest: history.latest_runs(), ..history })
    }

    /// The series of each test on each machine.
    pub(super) fn tests(&self) -> Vec<Range<usize>> {
        let (tests, mut end) = (
            self.series
                .chunk_by(|left, right| (left.test, left.machine) == (right.test, right.machine)),
            0,
        );
        Vec::from_iter(tests.map(|series| {
            end += series.len();
            end - series.len()..end
        }))
    }

    pub(super) fn subject(&self, row: &Row) -> &Subject {
        &self.subjects[row.subject as usize]
    }

    /// `None` for a series without a metric, or without a finite value.
    pub(super) fn trend(&self, series: &Series) -> Option<Trend<'_>> {
        let rows = series.metric.map(|_| &series.rows)?;
        // A RABBIT file has no units, and may say nothing of the direction.
        let subjects = || rows.iter().rev().map(|row| self.subject(row));
        let subject = subjects().find(|subject| subject.unit.is_some()).or(subjects().next())?;
        let (target, mut factor) = (as_metric(subject), (u32::MAX, None));
        let (values, places) = (Vec::with_capacity(rows.len()), Vec::with_capacity(rows.len()));
        let mut trend = Trend {
            subject,
            values,
            places,
            history: self,
            has_other_unit: false,
            repeat_spread: 1.0,
        };
        let mut repeats = Vec::new();
        for rows in rows.chunk_by(|left, right| {
            self.runs[left.context as usize] == self.runs[right.context as usize]
        }) {
            repeats.clear();
            for row in rows {
                if factor.0 != row.subject {
                    factor = (row.subject, as_metric(self.subject(row)).factor_to(&target));
                    trend.has_other_unit |= factor.1.is_none();
                }
                repeats.extend(
                    factor.1.map(|factor| row.value * factor).filter(|value| value.is_finite()),
                );
            }
            let value = match repeats[..] {
                [] => continue,
                [only] => only,
                _ => {
                    let (least, most) =
                        crate::support::range(repeats.iter().map(|value| value.abs()));
                    trend.repeat_spread = trend.repeat_spread.max(most / least);
                    quantile(&mut repeats, 0.5)
                }
            };
            trend.values.push(value);
            trend.places.push(rows[0].context);
        }
        (!trend.values.is_empty()).then_some(trend)
    }

    pub(crate) fn extent(&self) -> Extent {
        Extent {
            runs: self.runs.last().map_or(0, |last| u64::from(*last) + 1),
            series: self.series.iter().filter(|series| series.metric.is_some()).count(),
            places: self.series.iter().map(|series| series.machine as usize + 1).max().unwrap_or(0),
            latest: self.contexts.iter().map(|context| context.time).max().unwrap_or(0),
        }
    }

    /// Its machines' names.
    pub(crate) fn machines(&self) -> std::collections::BTreeSet<Option<&str>> {
        self.contexts.iter().map(|context| context.machine.as_deref()).collect()
    }
}

/// The place of each context: by its commit's time, or else by when its commit first ran.
fn commit_order(contexts: &[Context]) -> Vec<u32> {
    let mut times = HashMap::<&str, (bool, i64)>::default();
    for (commit, context) in
        contexts.iter().filter_map(|context| Some((context.commit.as_deref()?, context)))
    {
        let own = (context.commit_time.is_none(), context.commit_time.unwrap_or(context.time));
        times.entry(commit).and_modify(|known| *known = own.min(*known)).or_insert(own);
    }
    let of_commit = |context: &Context| {
        context.commit.as_deref().map(|commit| times[commit].1).or(context.commit_time)
    };
    // A table may have only dates, and then the run 9 comes before the run 10.
    places(contexts.iter().map(|context| {
        (of_commit(context).unwrap_or(context.time), context.time, context.run_id.len(), context)
    }))
}

/// Counts each series' rows first, so that none takes more room than it needs.
fn into_series(tables: Vec<Table>, contexts: &[Context], subjects: &[Subject]) -> Vec<Series> {
    let (mut machines, mut tests, mut metrics, mut keys) =
        (Numbers::new(), Numbers::new(), Numbers::new(), Numbers::new());
    let machine_of = Vec::from_iter(
        contexts.iter().map(|context| machines.of((&context.machine, &context.environment))),
    );
    let key_of = Vec::from_iter(subjects.iter().map(|subject| {
        let metric = subject
            .metric
            .as_ref()
            .filter(|_| subject.state == VALID)
            .map(|metric| metrics.of(metric.to_lowercase()));
        keys.of((tests.of((&subject.name, subject.rank.unwrap_or(0))), metric))
    }));
    // A key is nearly always on the machine that it was on last.
    let (mut numbers, mut latest) = (Numbers::new(), vec![(u32::MAX, 0); keys.0.len()]);
    let mut number_of = |row: &Row| {
        let (key, machine) = (key_of[row.subject as usize], machine_of[row.context as usize]);
        let latest = &mut latest[key as usize];
        if latest.0 != machine {
            *latest = (machine, numbers.of((key, machine)));
        }
        latest.1 as usize
    };
    let mut counts = Vec::new();
    for number in tables.iter().flat_map(|table| &table.rows).map(&mut number_of) {
        counts.resize(counts.len().max(number + 1), 0);
        counts[number] += 1;
    }
    let mut rows = Vec::from_iter(counts.into_iter().map(Vec::with_capacity));
    tables.into_iter().flat_map(|table| table.rows).for_each(|row| rows[number_of(&row)].push(row));
    parallel::map(rows.chunks_mut(256), |block| {
        block.iter_mut().for_each(|rows| rows.sort_unstable_by_key(|row| row.context))
    });
    // Numbers in the order of the names make every list independent of the order of the files.
    let (machines, tests, metrics) =
        (places(machines.0.iter()), places(tests.0.iter()), places(metrics.0.iter()));
    let mut series =
        Vec::from_iter(numbers.0.into_iter().zip(rows).map(|((key, machine), rows)| {
            let (test, metric) = keys.0[key as usize];
            Series {
                test: tests[test as usize],
                metric: metric.map(|metric| metrics[metric as usize]),
                machine: machines[machine as usize],
                rows,
            }
        }));
    series.sort_unstable_by_key(|series| (series.test, series.machine, series.metric));
    series
}
