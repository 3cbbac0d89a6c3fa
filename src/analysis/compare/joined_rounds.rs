//! A paired run as pages and exports show it.

use indexmap::IndexMap;

use crate::model::{Metric, RecordedTest, Run};

/// Joins one side's rounds. A test has the log of its last round, and each round's value as a sample.
pub(super) fn joined(rounds: Vec<Run>) -> Option<Run> {
    let (mut tests, mut run) = (IndexMap::<_, (RecordedTest, IndexMap<_, Vec<f64>>)>::new(), None);
    for mut round in rounds {
        for test in std::mem::take(&mut round.results) {
            let key = (test.result.perf_case_name.clone(), test.result.rank);
            let mut values =
                tests.get_mut(&key).map(|(_, it)| std::mem::take(it)).unwrap_or_default();
            for metric in test.result.figures() {
                values.entry(metric.identity()).or_default().push(metric.value.as_f64());
            }
            tests.insert(key, (test, values));
        }
        run = Some(round);
    }
    let with_samples = |(mut test, values): (RecordedTest, IndexMap<_, Vec<f64>>)| {
        let join = |metric: &Metric| {
            let all = values[&metric.identity()].iter().copied();
            let Metric { value, samples, .. } = Metric::from_samples("", all);
            Metric { value, samples, ..metric.clone() }
        };
        test.result.metrics = test.result.figures().map(|metric| join(&metric)).collect();
        test
    };
    Some(Run { results: tests.into_values().map(with_samples).collect(), ..run? })
}
