//! A history as the base of a comparison: each series' current level, and what is amiss on the branch.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};

use super::Change;
use super::health::Health;
use super::series::History;
use crate::analysis::gate::Gate;
use crate::analysis::load::parts::labelled;
use crate::formats::table::{Context, VALID};
use crate::model::{Metric, PerfResult, Run};
use crate::support::{counted, parallel, percent, some_of};

/// What the branch itself does with one metric.
#[derive(Debug, Default)]
pub(crate) struct OnMain {
    /// Its open regression or suspect there, in words.
    pub(crate) note: Option<String>,
    /// The level of its latest runs, if they are worse but too few to confirm that.
    pub(crate) suspected: Option<f64>,
    /// The values of its current level.
    pub(crate) values: Vec<f64>,
    /// Their unit.
    pub(crate) metric: Metric,
    pub(crate) is_failing: bool,
    pub(crate) limit: f64,
}

#[derive(Default)]
pub(crate) struct Base {
    /// Oldest first.
    pub(crate) runs: Vec<Run>,
    /// By the test's name, its rank, its machine, and the metric in lower case.
    pub(crate) metrics: HashMap<(String, u32, Option<String>, String), OnMain>,
    pub(crate) quarantined: Vec<String>,
    pub(crate) notes: Vec<String>,
}

fn describe(change: &Change) -> String {
    format!("{} since {}", percent(change.change), change.time.naive().date())
}

impl History {
    /// Takes the series of `machines`. With `is_any_machine` its results name none, and so fit every GPU.
    ///
    /// A test that has stopped counts only if it is among the names that are `running` again.
    pub(crate) fn as_base(
        &self,
        gate: &Gate,
        machines: &BTreeSet<Option<&str>>,
        is_any_machine: bool,
        running: &HashSet<&str>,
    ) -> Base {
        let branch = self.branch.as_deref().unwrap_or("the history");
        let is_wanted = |context: &&Context| machines.contains(&context.machine.as_deref());
        let has_several_environments = BTreeSet::from_iter(
            self.contexts.iter().filter(is_wanted).map(|context| &context.environment),
        )
        .len()
            > 1;
        let mut tests = self.tests();
        tests.retain(|test| {
            is_wanted(&&self.contexts[self.series[test.start].rows[0].context as usize])
        });
        // The comparison leaves metrics out by itself, and counts them.
        let mut gate = Gate { only: vec!["*".to_owned()], ignore: Vec::new(), ..gate.clone() };
        gate.rules.iter_mut().for_each(|rule| rule.ignore = None);
        let tests = parallel::map(tests, |test| {
            let (all, mut results, mut metrics) =
                (&self.series[test.clone()], BTreeMap::<u32, PerfResult>::new(), Vec::new());
            let (health, _) = self.health(all);
            let first = &all[0].rows[0];
            let environment = self.contexts[first.context as usize].environment.as_deref();
            let label = environment.filter(|_| has_several_environments).unwrap_or_default();
            let name = labelled(&self.subject(first).name, label);
            let is_stopped = matches!(health, Health::Stopped(_)) && !running.contains(&*name);
            for judged in
                test.filter(|_| !is_stopped).filter_map(|number| self.judge(number, all, &gate))
            {
                let (trend, level, metric) =
                    (&judged.trend, judged.detection.level.clone(), judged.trend.metric());
                let machine = trend.context(0).machine.clone().filter(|_| !is_any_machine);
                for index in level.clone() {
                    let blank = || PerfResult {
                        device_subtype: machine.clone(),
                        ..trend.context(index).result(name.clone(), trend.subject.rank, VALID)
                    };
                    results
                        .entry(trend.places[index])
                        .or_insert_with(blank)
                        .metrics
                        .push(Metric { value: trend.values[index].into(), ..metric.clone() });
                }
                let (open, suspect) = (
                    judged.changes().into_iter().rfind(Change::is_open_regression),
                    judged.suspect(),
                );
                let note = suspect.as_ref().map(|suspect| {
                    format!("{branch} itself may have regressed: {}", describe(suspect))
                });
                let on_main = OnMain {
                    note: note.or(open.map(|open| {
                        format!("{branch} itself has an open regression: {}", describe(&open))
                    })),
                    suspected: suspect.map(|suspect| suspect.after),
                    values: trend.values[level].to_vec(),
                    is_failing: matches!(health, Health::Failing(_)),
                    limit: judged.limit,
                    metric,
                };
                metrics.push((
                    (
                        name.clone(),
                        trend.subject.rank.unwrap_or(0),
                        machine,
                        on_main.metric.identity(),
                    ),
                    on_main,
                ));
            }
            (results, metrics, is_stopped)
        });
        let (mut base, mut runs, mut stopped) = (Base::default(), BTreeMap::<u32, Run>::new(), 0);
        for (results, metrics, is_stopped) in tests {
            for (place, result) in results {
                runs.entry(self.runs[place as usize])
                    .or_insert_with(|| self.contexts[place as usize].run())
                    .results
                    .push(result.into());
            }
            base.metrics.extend(metrics);
            stopped += u64::from(is_stopped);
        }
        base.runs = runs.into_values().collect();
        base.quarantined =
            self.decisions.quarantined.iter().map(|quarantine| quarantine.test.clone()).collect();
        base.notes.push(format!("The base is each series' current level in {branch}."));
        base.notes.extend(
            (!base.quarantined.is_empty()).then(|| {
                format!("Quarantined, and not judged: {}.", some_of(&base.quarantined, 5))
            }),
        );
        base.notes.extend(self.notes.iter().cloned().chain((stopped > 0).then(|| {
            format!("The base leaves out {} that stopped running.", counted(stopped, "test"))
        })));
        base
    }
}
