//! Each test on each machine, with its attempts and its verdicts.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};

use super::{gpu, host};
use crate::judge::compare::{Comparison, Evidence, Row};
use crate::model::{Metric, RecordedTest, Run};
use crate::support::with_rank;

/// How many earlier failures of a test a page of trends has the logs of.
const MOST_EARLIER_FAILURES: usize = 3;

#[derive(Clone, Copy)]
pub(in crate::render::report) struct Attempt<'a> {
    pub(super) run: &'a Run,
    pub(super) test: &'a RecordedTest,
}

impl Attempt<'_> {
    pub(super) fn state(&self) -> &'static str {
        let result = &self.test.result;
        result.state_word().unwrap_or(if result.is_valid() { "valid" } else { "failed" })
    }

    pub(super) fn has_failed(&self) -> bool {
        ["failed", "invalid"].contains(&self.state())
    }
}

#[derive(Default)]
pub(in crate::render::report) struct Entry<'a> {
    /// With its rank.
    pub(in crate::render::report) name: String,
    /// Its name alone, and its rank.
    pub(super) job: (&'a str, Option<u32>),
    pub(in crate::render::report) machine: Option<&'a str>,
    /// Whether other entries are on another machine.
    pub(super) shows_machine: bool,
    /// The one that decides comes first, and then the others from the latest. A missing test has none.
    pub(super) attempts: Vec<Attempt<'a>>,
    pub(super) verdicts: Vec<&'a Row>,
}

impl<'a> Entry<'a> {
    /// Those of one name come together.
    pub(super) fn all(runs: &'a [Run], comparison: Option<&'a Comparison>) -> Vec<Self> {
        let mut entries = Self::gathered(runs, comparison.map_or(&[], |it| &it.rows));
        for Self { attempts, .. } in &mut entries {
            // As in the gate, a retry replaces a failure within its run only.
            let is_last_of_run =
                |at: usize| at == 0 || !std::ptr::eq(attempts[at - 1].run, attempts[at].run);
            let failure =
                (0..attempts.len()).find(|at| is_last_of_run(*at) && attempts[*at].has_failed());
            failure.inspect(|at| attempts[..=*at].rotate_right(1));
        }
        entries
    }

    /// Each with its latest attempt, and its latest few failures before that.
    pub(in crate::render::report) fn latest(runs: impl IntoIterator<Item = &'a Run>) -> Vec<Self> {
        let mut entries = Self::gathered(runs, &[]);
        for Self { attempts, .. } in &mut entries {
            let failures = attempts.split_off(1).into_iter().filter(Attempt::has_failed);
            attempts.extend(failures.take(MOST_EARLIER_FAILURES));
        }
        entries
    }

    fn gathered(runs: impl IntoIterator<Item = &'a Run>, rows: &'a [Row]) -> Vec<Self> {
        type Tests<'a> = IndexMap<(&'a str, u32), (String, Vec<Entry<'a>>)>;
        fn entry<'t, 'a>(
            tests: &'t mut Tests<'a>,
            (name, rank, machine): (&'a str, Option<u32>, Option<&'a str>),
        ) -> &'t mut Entry<'a> {
            let job = (name, rank);
            let new = || (with_rank(name, rank), Vec::with_capacity(1));
            let (name, entries) = tests.entry((name, rank.unwrap_or(0))).or_insert_with(new);
            let at =
                entries.iter().position(|entry| entry.machine == machine).unwrap_or_else(|| {
                    entries.push(Entry { name: name.clone(), job, machine, ..Entry::default() });
                    entries.len() - 1
                });
            &mut entries[at]
        }
        let mut tests = Tests::new();
        for (run, test) in
            runs.into_iter().flat_map(|run| run.results.iter().map(move |it| (run, it)))
        {
            let it = &test.result;
            let key = (&*it.perf_case_name, it.rank, it.device_subtype.as_deref());
            entry(&mut tests, key).attempts.push(Attempt { run, test });
        }
        for row in rows {
            entry(&mut tests, (&row.name, row.rank, row.machine.as_deref())).verdicts.push(row);
        }
        let mut entries = Vec::from_iter(tests.into_values().flat_map(|(_, entries)| entries));
        let machines = HashSet::<&str>::from_iter(entries.iter().filter_map(|entry| entry.machine));
        for entry in &mut entries {
            entry.attempts.reverse();
            entry.shows_machine = machines.len() > 1;
        }
        entries
    }

    pub(super) fn verdict(&self, metric: &Metric) -> Option<&'a Row> {
        self.verdicts.iter().find(|row| row.metric.eq_ignore_ascii_case(&metric.name)).copied()
    }

    /// The value that the verdict used, which may be the centre of several attempts.
    pub(super) fn value(&self, metric: &Metric) -> f64 {
        let judged = self.verdict(metric).filter(|row| row.unit == metric.unit);
        judged.and_then(|row| row.new).unwrap_or(metric.value.as_f64())
    }

    /// A test that did not run has failed if what holds it did, such as its file.
    pub(super) fn state(&self) -> Option<&'static str> {
        let has_failed = self.verdicts.iter().any(|row| row.evidence == Some(Evidence::Failure));
        self.attempts.first().map(Attempt::state).or(has_failed.then_some("failed"))
    }

    /// What is wrong with the attempt that decides.
    pub(in crate::render::report) fn latest_badges(&self) -> impl Iterator<Item = &'static str> {
        self.attempts.first().into_iter().flat_map(|it| {
            let gpus = it.test.result.gpu_usage.iter().flat_map(gpu::badges);
            it.has_failed().then(|| it.state()).into_iter().chain(gpus)
        })
    }

    /// Its state, and what may have disturbed it.
    pub(super) fn badges(&self) -> IndexSet<&'static str> {
        let Some((first, others)) = self.attempts.split_first() else {
            return self.state().into_iter().collect();
        };
        let of_run = others.iter().filter(|other| std::ptr::eq(other.run, first.run));
        let again =
            of_run.map(Attempt::has_failed).max().map(|it| if it { "retried" } else { "repeated" });
        let busy = self.attempts.iter().find_map(|it| host::badge(&it.test.result));
        let gpus =
            self.attempts.iter().flat_map(|it| &it.test.result.gpu_usage).flat_map(gpu::badges);
        [first.state()].into_iter().chain(gpus).chain(busy).chain(again).collect()
    }
}
