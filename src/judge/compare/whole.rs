//! The new side's whole results, for pages and exports. They are fetched for that side alone.

use std::path::PathBuf;

use indexmap::IndexMap;

use super::sides::Sides;
use crate::dataset::{Context, DetailKind};
use crate::ingest::{Keep, SourceKind, results_of_rows};
use crate::judge::gate::Gate;
use crate::model::{Metric, RecordedTest, Run, Side};
use crate::support::{Error, Result, parallel};

impl Sides {
    /// Also returns the new side's runs with their whole results, under the names of their rows.
    pub(crate) fn load_whole(
        base: &[PathBuf],
        new: &[PathBuf],
        gate: &Gate,
    ) -> Result<(Self, Vec<Run>)> {
        let (sides, tests) = Self::read(base, new, gate, Keep::Tests)?;
        let dataset = sides.dataset();
        let mut tests: Vec<_> = tests.into_iter().map(Some).collect();
        let mut wanted = Vec::new();
        for detail in
            dataset.details().iter().filter(|detail| detail.row.context >= sides.base.context_count)
        {
            if let DetailKind::Test(number) = detail.kind {
                wanted
                    .extend(tests[number as usize].take().map(|test| (number, (detail.row, test))));
            }
        }
        drop(tests);
        wanted.sort_unstable_by_key(|(number, _)| *number);
        let fetched = parallel::map(wanted, |(_, (row, test))| {
            let context = dataset.context(&row);
            let mut test = test.fetch(&sides.shown_name(&row), context.unstored.shared_gpu)?;
            test.result.device_subtype = sides.shown_machine(context).map(str::to_owned);
            test.result.add_stats();
            test.result.derive(&gate.derived);
            // Other tools would judge a noisy tail without its samples.
            let is_default_tail =
                |metric: &Metric| metric.stat_origin().is_some_and(|it| it.is_default);
            test.result.metrics.retain(|metric| !is_default_tail(metric));
            Ok::<_, Error>((dataset.run(&row), test))
        });

        let mut runs = sides.runs(Side::New);
        for test in fetched {
            let (run, test) = test?;
            runs[&run].results.push(test);
        }
        sides.add_results_of_tables(&mut runs);
        let mut runs: Vec<Run> = runs.into_values().collect();
        if sides.is_paired() {
            runs = joined_rounds(runs).into_iter().collect();
        }
        Ok((sides, runs))
    }

    /// The base's runs without their results, oldest first.
    pub(crate) fn base_runs(&self) -> Vec<Run> {
        self.runs(Side::Base).into_values().collect()
    }

    /// A side's runs by their numbers, without their results.
    fn runs(&self, side: Side) -> IndexMap<u32, Run> {
        let dataset = self.dataset();
        let first = if side == Side::New || self.is_own_base {
            self.base.context_count as usize
        } else {
            0
        };
        let mut runs = IndexMap::new();
        for (context, number) in self.contexts(side).iter().zip(&dataset.runs[first..]) {
            let run = || {
                if self.is_of_table(context) {
                    context.run()
                } else {
                    self.sources[context.unstored.source as usize].run.clone()
                }
            };
            runs.entry(*number).or_insert_with(run);
        }
        runs
    }

    fn is_of_table(&self, context: &Context) -> bool {
        self.sources[context.unstored.source as usize].kind == SourceKind::Table
    }

    /// A table has no more of a result than its rows.
    fn add_results_of_tables(&self, runs: &mut IndexMap<u32, Run>) {
        if !self.contexts(Side::New).iter().any(|context| self.is_of_table(context)) {
            return;
        }
        let dataset = self.dataset();
        let all = dataset.series.iter().flat_map(|series| self.rows(series, Side::New));
        let rows = all.filter(|row| self.is_of_table(dataset.context(row)));
        for (row, mut result) in
            results_of_rows(rows, |row| dataset.context(row), &dataset.subjects)
        {
            result.perf_case_name = self.shown_name(&row);
            result.device_subtype = self.shown_machine(dataset.context(&row)).map(str::to_owned);
            runs[&dataset.run(&row)].results.push(result.into());
        }
    }
}

/// Joins one side's rounds. A test has the log of its last round, and each round's value as a sample.
fn joined_rounds(rounds: Vec<Run>) -> Option<Run> {
    let mut tests = IndexMap::new();
    let mut values = IndexMap::<_, Vec<f64>>::new();
    let mut run = None;
    for mut round in rounds {
        for test in std::mem::take(&mut round.results) {
            let key = (test.result.perf_case_name.clone(), test.result.rank);
            for metric in test.result.figures() {
                values
                    .entry((key.clone(), metric.identity()))
                    .or_default()
                    .push(metric.value.as_f64());
            }
            tests.insert(key, test);
        }
        run = Some(round);
    }
    let with_samples = |(key, mut test): ((String, Option<u32>), RecordedTest)| {
        let join = |metric: &Metric| {
            let Metric { value, samples, .. } =
                Metric::from_samples("", values[&(key.clone(), metric.identity())].iter().copied());
            Metric { value, samples, ..metric.clone() }
        };
        test.result.metrics = test.result.figures().map(|metric| join(&metric)).collect();
        test
    };
    Some(Run { results: tests.into_iter().map(with_samples).collect(), ..run? })
}
