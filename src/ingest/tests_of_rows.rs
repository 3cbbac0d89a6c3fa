//! Puts rows of results and of metrics together as tests, and those into the model.

use std::collections::{HashMap, HashSet, VecDeque};

use super::gather::{Gathered, Record};
use super::samples::SampleList;
use super::spool::Held;
use crate::formats::rabbit::read::parse_literal;
use crate::formats::rabbit::{row_name, split_number, test_of_row};
use crate::model::{
    Better, FieldType, GpuUsage, Map, Metric, PerfResult, RecordedTest, Run, SessionProperties,
    Value,
};
use crate::support::Result;

/// The columns of a metric's row that say nothing new once its test and metric are known.
const DERIVED: [&str; 6] = [
    "perf_case_name",
    "turtle_case_name",
    "test_name",
    "network_hash",
    "original_test_name",
    "metric_type",
];

#[derive(Default)]
pub(super) struct Test {
    name: String,
    rank: Option<u32>,
    pub(super) result: Option<usize>,
    pub(super) metrics: Vec<usize>,
    /// The samples that were matched to the test by their time.
    pub(super) samples: Option<SampleList>,
}

impl Test {
    pub(super) fn rows<'a>(&'a self, all: &'a Gathered) -> impl Iterator<Item = &'a Record> {
        let metrics = self.metrics.iter().map(|index| &all.metrics[*index]);
        self.result.map(|index| &all.results[index]).into_iter().chain(metrics)
    }

    /// The samples under the first of its YAML entries that has any.
    pub(super) fn embedded_samples<'a>(&'a self, all: &'a Gathered) -> Option<&'a [SampleList]> {
        self.rows(all).map(|row| &row.samples[..]).find(|lists| !lists.is_empty())
    }
}

impl Record {
    /// The row's own name, which for a metric is the one that baselines join on.
    pub(super) fn name(&self) -> &str {
        let columns = ["perf_case_name", "turtle_case_name", "test_name", "network_hash"];
        let named = columns.into_iter().find_map(|name| self.text(name));
        let key = self.key.as_deref().map(|key| split_number(key).0);
        named.or(key).or(self.text("network_name")).unwrap_or("unnamed")
    }

    /// A metric row's test, rank and metric.
    fn subject(&self) -> (String, Option<u32>, &str) {
        let metric_type = self.text("metric_type");
        let (test, metric, rank) = test_of_row(self.name(), metric_type.unwrap_or_default());
        let test = self.text("original_test_name").map_or(test, str::to_owned);
        (test, rank, metric_type.or(metric).unwrap_or("perf_metric"))
    }
}

/// A metric's row joins the latest test of its name and machine, unless that has the metric already.
pub(super) fn group(results: &[Record], metrics: &[Record]) -> Vec<Test> {
    let start = |row: &Record| row.time("start_timestamp").map(|time| time.unix_micros());
    let mut tests = Vec::with_capacity(results.len());
    let mut waiting: HashMap<_, VecDeque<usize>> = HashMap::new();
    for (index, row) in results.iter().enumerate() {
        tests.push(Test { name: row.name().to_owned(), result: Some(index), ..Test::default() });
        if row.text("state").is_none_or(|state| state == "valid") {
            waiting.entry((row.name().to_owned(), start(row))).or_default().push_back(index);
        }
    }
    let mut latest: HashMap<_, (usize, HashSet<String>)> = HashMap::new();
    for (index, row) in metrics.iter().enumerate() {
        let (name, rank, metric) = row.subject();
        let setting = ["hostname", "device_subtype", "network_name"].map(|column| row.text(column));
        let key = (name.clone(), rank, setting);
        let own_result = waiting.get_mut(&(name.clone(), start(row)));
        let open = latest.get_mut(&key).and_then(|(test, names)| {
            let is_other_run =
                tests[*test].result.is_some_and(|result| start(&results[result]) != start(row))
                    && own_result.as_ref().is_some_and(|free| !free.is_empty());
            (!is_other_run && names.insert(metric.to_lowercase())).then_some(*test)
        });
        let test = open.unwrap_or_else(|| {
            let test = own_result.and_then(VecDeque::pop_front).unwrap_or_else(|| {
                tests.push(Test { name, ..Test::default() });
                tests.len() - 1
            });
            latest.insert(key, (test, [metric.to_lowercase()].into()));
            test
        });
        tests[test].rank = rank;
        tests[test].metrics.push(index);
    }
    tests
}

impl Gathered {
    pub(super) fn into_run(mut self, run_id: String) -> Result<Run> {
        let sessions = self.sessions.iter().map(session).collect();
        let mut run = Run { run_id, sessions, ..Run::default() };
        let mut spool = std::mem::take(&mut self.store.spool);
        for test in &self.tests {
            let mut result = self.result(test);
            let lists = test.embedded_samples(&self).unwrap_or(test.samples.as_slice());
            result.gpu_usage = lists.iter().flat_map(SampleList::usage).collect();
            let raw_result =
                test.rows(&self).find_map(|row| row.text("raw_result")).unwrap_or_default();
            result.return_code = result.return_code.or_else(|| return_code(raw_result));
            if let [session] = &run.sessions[..] {
                result.inherit_machine(session);
            }
            let samples = lists.iter().map(|list| spool.list(list.id)).collect::<Result<_>>()?;
            let listed_as = listed_name(&result).or_else(|| Some(result.perf_case_name.clone()));
            let held = Held { raw_result: raw_result.to_owned(), samples };
            run.results.push(RecordedTest { listed_as, ..RecordedTest::stored(result, held) });
        }
        if let Some(list) = &self.flat.unassigned {
            // Nothing is known of the time between these samples, so they have no energy or mean.
            let peaks = |usage: GpuUsage| GpuUsage {
                gpu_id: usage.gpu_id,
                sample_count: usage.sample_count,
                peak_power_w: usage.peak_power_w,
                peak_memory_mb: usage.peak_memory_mb,
                throttle_reasons: usage.throttle_reasons,
                ..GpuUsage::default()
            };
            run.unassigned_gpu_usage = list.usage().map(peaks).collect();
            let held = Held { raw_result: String::new(), samples: vec![spool.list(list.id)?] };
            run.unassigned = Some(std::sync::Arc::new(held));
        }
        Ok(run)
    }

    fn result(&self, test: &Test) -> PerfResult {
        let mut result = PerfResult { rank: test.rank, ..PerfResult::new(&test.name) };
        let rows = || test.metrics.iter().map(|index| &self.metrics[*index]);
        // A command runs for its first metric, and the later rows only reuse its output.
        for row in rows().rev() {
            let known = row.filled().filter_map(|(column, value)| Some((column.field?.key, value)));
            for (key, value) in known.filter(|(key, _)| !DERIVED.contains(key)) {
                let _ = result.set(key, value.clone());
            }
        }
        result.metrics = rows().filter_map(|row| metric(row, &result)).collect();
        let own_row = test.result.map(|index| &self.results[index]);
        for (column, value) in own_row.into_iter().flat_map(Record::filled) {
            let key = column.field.map_or(&*column.name, |field| field.key);
            let may_be_field = column.field.is_some()
                || ["hostname", "device_subtype", "return_code", "reason"].contains(&key);
            if !matches!(key, "raw_result" | "perf_case_name")
                && (!may_be_field || result.set(key, value.clone()).is_err())
            {
                result.extra.insert(column.name.clone(), value.clone());
            }
        }
        result
    }
}

/// The test's name as its metrics' rows have it, with any prefix.
fn listed_name(result: &PerfResult) -> Option<String> {
    let metric = result.metrics.first()?;
    Some(test_of_row(metric.extra.get("perf_case_name")?.as_str()?, &metric.name).0)
}

fn unknown_columns(row: &Record) -> Map {
    let unknown = row.filled().filter(|(column, _)| column.field.is_none());
    unknown.map(|(column, value)| (column.name.clone(), value.clone())).collect()
}

fn metric(row: &Record, result: &PerfResult) -> Option<Metric> {
    let number = |name| FieldType::from_value(row.get(name)?.clone()).ok();
    let threshold = row.get("threshold").and_then(Value::as_f64);
    let is_negative = threshold.is_some_and(f64::is_sign_negative);
    let mut metric = Metric {
        threshold: threshold.map(f64::abs),
        better: threshold
            .filter(|threshold| !threshold.is_nan())
            .map(|_| if is_negative { Better::Higher } else { Better::Lower }),
        absolute_threshold: number("absolute_threshold"),
        extra: unknown_columns(row),
        ..Metric::new(row.subject().2, number("perf_metric")?)
    };
    if row_name(result, &metric) != row.name() {
        metric.extra.insert("perf_case_name".to_owned(), row.name().into());
    }
    Some(metric)
}

fn session(row: &Record) -> SessionProperties {
    let mut session = SessionProperties { extra: unknown_columns(row), ..Default::default() };
    for (column, value) in row.filled() {
        if column.field.is_some_and(|field| session.set(field.key, value.clone()).is_err()) {
            session.extra.insert(column.name.clone(), value.clone());
        }
    }
    session
}

fn return_code(raw_result: &str) -> Option<i64> {
    let code = match parse_literal(raw_result).ok()? {
        Value::Map(mut sections) => sections.swap_remove("returncode")?,
        Value::Pairs(pairs) => pairs.into_iter().find(|(key, _)| *key == "returncode".into())?.1,
        _ => return None,
    };
    i64::from_value(code).ok()
}
