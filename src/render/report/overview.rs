//! The top of the page: the verdict, the machine and the table of results.

use std::collections::HashMap;

use indexmap::IndexSet;

use crate::analysis::compare::{Comparison, Policy, Row, Verdict};
use crate::formats::rabbit::{cell_text, time_as_text};
use crate::model::{Map, Metric, Observation, PerfResult, RecordedTest, Run, SessionProperties};
use crate::support::{quantity, some_of, with_rank};

const MOST_VERDICTS_LISTED: usize = 100;

/// One test of the page.
pub(super) struct Entry<'a> {
    pub(super) number: usize,
    pub(super) name: String,
    pub(super) run: &'a Run,
    pub(super) test: &'a RecordedTest,
    verdicts: Vec<&'a Row>,
}

impl<'a> Entry<'a> {
    pub(super) fn all(runs: &'a [Run], comparison: Option<&'a Comparison>) -> Vec<Self> {
        let mut verdicts = HashMap::<_, Vec<&Row>>::new();
        for row in comparison.iter().flat_map(|comparison| &comparison.rows) {
            verdicts.entry((&row.name, row.rank, &row.machine)).or_default().push(row);
        }
        let tests = runs.iter().flat_map(|run| run.results.iter().map(move |test| (run, test)));
        let machines: IndexSet<_> =
            tests.clone().filter_map(|(_, test)| test.result.device_subtype.as_ref()).collect();
        let entry = |(number, (run, test)): (usize, (&'a Run, &'a RecordedTest))| {
            let PerfResult { perf_case_name: name, rank, device_subtype: machine, .. } =
                &test.result;
            let verdicts = verdicts.get(&(name, *rank, machine)).cloned().unwrap_or_default();
            let mut name = with_rank(name, *rank);
            name.extend(
                machine
                    .iter()
                    .filter(|_| machines.len() > 1)
                    .map(|machine| format!(" on {machine}")),
            );
            Self { number, name, run, test, verdicts }
        };
        tests.enumerate().map(entry).collect()
    }

    pub(super) fn verdict(&self, metric: &Metric) -> Option<&'a Row> {
        self.verdicts.iter().find(|row| row.metric.eq_ignore_ascii_case(&metric.name)).copied()
    }

    pub(super) fn state(&self) -> &'static str {
        let result = &self.test.result;
        result.state_word().unwrap_or(if result.is_valid() { "valid" } else { "failed" })
    }

    /// The joules that all its GPUs used, or `None` if any of them did not report it.
    pub(super) fn energy(&self) -> Option<f64> {
        let usage = &self.test.result.gpu_usage;
        usage.iter().map(|gpu| gpu.energy_j).sum::<Option<f64>>().filter(|_| !usage.is_empty())
    }

    pub(super) fn energy_text(&self) -> String {
        self.energy().map_or(String::new(), |joules| quantity(joules, "J"))
    }

    fn row(&'a self, metric: Option<&Metric>) -> ResultRow<'a> {
        let value =
            |metric: &Metric| quantity(metric.value.as_f64(), metric.unit.as_deref().unwrap_or(""));
        let key =
            |metric: &Metric| metric.value.as_f64() / metric.units_per_second().unwrap_or(1.0);
        ResultRow {
            entry: self,
            metric: metric.map_or(String::new(), |metric| metric.name.clone()),
            value: metric.map_or(String::new(), value),
            sort_key: metric.map(key),
            judged: metric.map_or(self.verdicts.first().copied(), |metric| self.verdict(metric)),
        }
    }
}

/// One metric of a test, or a test that has no metric.
pub(super) struct ResultRow<'a> {
    pub(super) entry: &'a Entry<'a>,
    pub(super) metric: String,
    pub(super) value: String,
    pub(super) sort_key: Option<f64>,
    pub(super) judged: Option<&'a Row>,
}

pub(super) struct Overview<'a> {
    pub(super) runs: &'a [Run],
    pub(super) entries: &'a [Entry<'a>],
    pub(super) comparison: Option<&'a Comparison>,
}

impl Overview<'_> {
    pub(super) fn entry(&self, row: &Row) -> Option<&Entry<'_>> {
        self.entries.iter().find(|entry| entry.verdicts.iter().any(|own| std::ptr::eq(*own, row)))
    }

    pub(super) fn has_energy(&self) -> bool {
        self.entries.iter().any(|entry| entry.energy().is_some())
    }

    pub(super) fn rows(&self) -> impl Iterator<Item = ResultRow<'_>> {
        self.entries.iter().flat_map(|entry| {
            Observation::of(entry.run, entry.test).map(|one| entry.row(one.measurement()))
        })
    }

    pub(super) fn machine(&self) -> Vec<(&'static str, String)> {
        let sessions = || self.runs.iter().rev().flat_map(|run| &run.sessions);
        let results = || self.runs.iter().rev().flat_map(|run| &run.results).map(|it| &it.result);
        let each = |of: &dyn Fn(&SessionProperties) -> Option<String>| list(sessions().map(of));
        let key = |map: &Option<Map>, key: &str| map.as_ref()?.get(key).map(cell_text);
        let hosts = sessions().map(|it| &it.hostname).chain(results().map(|it| &it.hostname));
        let mut gpus = each(&|session| key(&session.gpu_properties, "device_product_name"));
        if gpus.is_empty() {
            gpus = list(results().map(|result| result.device_subtype.clone()));
        }
        let began = sessions().next().and_then(|session| session.start_timestamp);
        let facts = [
            ("Host", list(hosts.cloned())),
            ("GPU", gpus),
            ("GPUs", each(&|session| Some(session.nvidia_device_count?.to_string()))),
            ("Driver", each(&|session| Some(cell_text(&session.nvidia_driver_version)))),
            ("CUDA", each(&|session| Some(cell_text(&session.cuda_version)))),
            ("CPUs", each(&|session| key(&session.cpu_properties, "cpu_count"))),
            ("System", each(&|session| key(&session.os_properties, "platform"))),
            ("Branch", each(&|session| session.trt_branch.clone())),
            ("Commit", each(&|it| Some(cell_text(&it.trt_change_id).chars().take(12).collect()))),
            ("Began", began.map_or(String::new(), |time| cell_text(&time_as_text(time.into())))),
        ];
        facts.into_iter().filter(|(_, value)| !value.is_empty()).collect()
    }
}

/// Names the first few distinct values.
fn list(values: impl Iterator<Item = Option<String>>) -> String {
    let distinct: IndexSet<String> = values.flatten().filter(|value| !value.is_empty()).collect();
    some_of(&Vec::from_iter(distinct), 4)
}

pub(super) fn worst(comparison: &Comparison) -> Verdict {
    match comparison.count(Verdict::Inconclusive) {
        _ if !comparison.tally.passes(Policy::default()) => Verdict::Regressed,
        0 => Verdict::Unchanged,
        _ => Verdict::Inconclusive,
    }
}

/// The changed rows that the page lists, and how many more there are. Unchanged rows come last.
pub(super) fn changes(comparison: &Comparison) -> (&[Row], u64) {
    let changed = comparison.rows.len() - comparison.count(Verdict::Unchanged);
    let listed = changed.min(MOST_VERDICTS_LISTED);
    (&comparison.rows[..listed], (changed - listed) as u64)
}
