//! Adds derived metrics to results that are recorded already.

use std::sync::Mutex;

use indexmap::IndexMap;

use crate::model::{Derived, PerfResult};
use crate::support::{counted, lock};

pub(crate) struct Deriver<'a> {
    derived: &'a [Derived],
    /// For each reason that a value was not given, how often, and the first test.
    omissions: Mutex<IndexMap<String, (u64, String)>>,
}

impl<'a> Deriver<'a> {
    pub(crate) fn new(derived: &'a [Derived]) -> Self {
        Self { derived, omissions: Mutex::default() }
    }

    pub(crate) fn add_to(&self, result: &mut PerfResult) {
        for derived in self.derived {
            if let Err(reason) = derived.add_to(result) {
                let mut omissions = lock(&self.omissions);
                omissions.entry(reason).or_insert_with(|| (0, result.perf_case_name.clone())).0 +=
                    1;
            }
        }
    }

    pub(crate) fn notes(self) -> Vec<String> {
        let note = |(reason, (count, first)): (&String, &(u64, String))| {
            format!("{reason}, in {} such as {first}", counted(*count, "result"))
        };
        lock(&self.omissions).iter().map(note).collect()
    }
}

#[cfg(feature = "analysis")]
mod rows {
    use foldhash::fast::RandomState;
    use indexmap::IndexMap;

    use super::Deriver;
    use crate::formats::table::{Subject, Table, VALID};
    use crate::model::{Metric, PerfResult};

    impl Deriver<'_> {
        /// A table has no GPU usage, so here only metrics can be operands.
        pub(crate) fn add_rows(&self, table: &mut Table) {
            if self.derived.is_empty() {
                return;
            }
            let mut tests = IndexMap::<_, Vec<usize>, RandomState>::default();
            for (index, row) in table.rows.iter().enumerate() {
                let Subject { name, parameters, rank, state, metric, .. } = table.subject(row);
                if state == VALID && metric.is_some() {
                    tests.entry((row.context, name, parameters, rank)).or_default().push(index);
                }
            }
            let mut added = Vec::new();
            for ((context, name, ..), rows) in tests {
                let (subject, mut attempts) = (table.subject(&table.rows[rows[0]]), Vec::new());
                for row in rows.into_iter().map(|index| &table.rows[index]) {
                    let metric = table.subject(row).metric.as_deref().unwrap_or_default();
                    // A metric that comes again is another attempt's.
                    let lacks = |it: &PerfResult| it.metrics.iter().all(|it| it.name != metric);
                    let attempt = attempts.iter().position(lacks).unwrap_or(attempts.len());
                    attempts.resize_with(attempts.len().max(attempt + 1), || PerfResult::new(name));
                    attempts[attempt].metrics.push(Metric::new(metric, row.value));
                }
                for mut result in attempts {
                    let known = result.metrics.len();
                    self.add_to(&mut result);
                    for Metric { name, unit, better, value, .. } in result.metrics.drain(known..) {
                        let own = Subject {
                            metric: Some(name),
                            unit,
                            better,
                            resolution: None,
                            ..subject.clone()
                        };
                        added.push((context, own, value.as_f64()));
                    }
                }
            }
            added
                .into_iter()
                .for_each(|(context, subject, value)| table.add(context, subject, value));
        }
    }
}
