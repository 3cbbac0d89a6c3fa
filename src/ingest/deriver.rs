//! Adds derived metrics to results that are recorded already.

use std::sync::Mutex;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::dataset::{Measure, Row, Table};
use crate::model::{Derived, Metric, PerfResult};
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

    /// A table has no GPU usage, so here only metrics can be operands.
    pub(crate) fn add_rows(&self, table: &mut Table) {
        if self.derived.is_empty() {
            return;
        }
        let mut tests = IndexMap::<_, Vec<Row>, RandomState>::default();
        for row in &table.rows {
            let parts = table.subjects.parts(row.subject);
            if table.subjects.ending(row.subject).is_valid()
                && table.subjects.measure(row.subject).is_some()
            {
                tests
                    .entry((row.context, parts.name, parts.parameters, parts.rank))
                    .or_default()
                    .push(*row);
            }
        }
        for rows in tests.into_values() {
            for mut result in attempts(table, &rows) {
                let recorded = result.metrics.len();
                self.add_to(&mut result);
                for Metric { name, unit, better, value, .. } in result.metrics.drain(recorded..) {
                    let measure = Measure { unit, better, is_derived: true, ..Measure::new(name) };
                    let subject = table.subjects.with_measure(rows[0].subject, &measure);
                    table.rows.push(Row {
                        context: rows[0].context,
                        subject,
                        value: value.as_f64(),
                    });
                }
            }
        }
    }
}

/// The results that the rows of one test came from. A metric that comes again is another attempt's.
fn attempts(table: &Table, rows: &[Row]) -> Vec<PerfResult> {
    let mut attempts = Vec::new();
    let mut counts = foldhash::HashMap::default();
    for row in rows {
        let subject = table.subject(row);
        let metric = subject.metric().unwrap_or_default();
        let attempt = counts.entry(metric).or_insert(0);
        if *attempt == attempts.len() {
            attempts.push(PerfResult::new(subject.name));
        }
        attempts[*attempt].metrics.push(Metric::new(metric, row.value));
        *attempt += 1;
    }
    attempts
}
