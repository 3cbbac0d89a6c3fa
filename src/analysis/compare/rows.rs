//! A row for each metric of one pair of tests.

use super::catalog::Name;
use super::circumstances::{self, Disturbance};
use super::evidence::Pending;
use super::pairing::Pairs;
use super::series::{Test, conversion, metric_keys};
use super::sides::Sides;
use super::{Evidence, Gate, Row, Verdict};
use crate::model::{Better, Conditions};
use crate::support::{Result, quantile};

/// How long a whole test took is no measurement to the millisecond, unless its author says so.
const TIMER_NOISE_SECONDS: f64 = 0.02;
/// pytest-benchmark's other statistics of the samples that `benchmark_median` has.
const REDUNDANT: [&str; 5] =
    ["benchmark_mean", "benchmark_min", "benchmark_max", "benchmark_stddev", "benchmark_ops"];
/// The metric of the row that a failed test gets if it has no other.
const STATE: &str = "state";

pub(super) struct Pair<'a> {
    gate: &'a Gate,
    sides: &'a Sides,
    base: Option<Test<'a>>,
    new: Option<Test<'a>>,
    /// The new test, or else the base's.
    pub(super) test: Test<'a>,
    ambiguity: Option<&'a String>,
    failure: Option<&'a Conditions>,
    pub(super) disturbances: Vec<(Disturbance, String)>,
}

impl<'a> Pair<'a> {
    pub(super) fn new(gate: &'a Gate, sides: &'a Sides, pairs: &'a Pairs, index: usize) -> Self {
        let [base, new] = &pairs.tests[index];
        let both = [sides.base_test(base), sides.new_test(new)];
        let [base, new] = both.map(|test| (!test.attempts.is_empty()).then_some(test));
        let (test, failure) = (new.unwrap_or(both[0]), new.and_then(Test::failure));
        let disturbances = base.zip(new).map(circumstances::of_test).unwrap_or_default();
        let ambiguity = pairs.ambiguous.get(&index);
        Self { gate, sides, base, new, test, ambiguity, failure, disturbances }
    }

    /// The metrics of either side, ignored ones too.
    pub(super) fn all_keys(&self) -> Vec<Name> {
        metric_keys(self.base.into_iter().chain(self.new))
    }

    /// The metrics that get a row. `None` stands for the state of a failed test without any.
    pub(super) fn keys(&self) -> Vec<Option<Name>> {
        let (keys, text) = (self.all_keys(), |key: &Name| self.sides.catalog.text(*key));
        let has_median = keys.iter().any(|key| text(key) == "benchmark_median");
        let is_redundant = |metric| has_median && REDUNDANT.contains(&metric);
        let rule = |metric| self.gate.rule(self.test.name(), metric);
        let is_ignored = |metric| rule(metric).ignore.unwrap_or(is_redundant(metric));
        let mut keys =
            Vec::from_iter(keys.iter().filter(|key| !is_ignored(text(key))).copied().map(Some));
        if keys.is_empty() && self.failure.is_some() && !is_ignored(STATE) {
            keys.push(None);
        }
        keys
    }

    /// `keeps_samples` also fetches the base's samples, for a chart.
    pub(super) fn row(&self, key: Option<Name>, keeps_samples: bool) -> Result<Pending> {
        let [old, now] = [self.base, self.new].map(|test| test?.series(key?));
        let mut pending = Pending::new(self.blank_row(), self.gate.limit);
        if let Some(definition) = now.as_ref().or(old.as_ref()).map(|series| series.definition()) {
            let (row, metric) = (&mut pending.row, &definition.metric);
            let mut rule = self.gate.rule(&row.name, &metric.name);
            let per_second = metric.units_per_second().filter(|_| definition.is_test_duration);
            rule.absolute = rule.absolute.or(per_second.map(|count| TIMER_NOISE_SECONDS * count));
            let of_base = old.as_ref().and_then(|old| old.metric().stated_direction());
            let stated = rule.better.or(metric.better).or(of_base).or(metric.stated_direction());
            row.better = stated.unwrap_or_else(|| metric.likely_direction());
            (row.metric, row.unit) = (metric.name.clone(), metric.unit.clone());
            row.verdict = if old.is_some() { Verdict::Missing } else { Verdict::New };
            [row.base, row.new] = [&old, &now]
                .map(|series| Some(quantile(&mut series.as_ref()?.values.clone(), 0.5)));
            row.runs = [&old, &now]
                .map(|series| series.as_ref().map_or(0, |series| series.values.len()))
                .into();
            if let (Some(old), Some(now), None) = (&old, &now, self.failure) {
                if keeps_samples && let Some(factor) = conversion(old.metric(), metric) {
                    row.base_samples = old.samples(factor)?;
                }
                pending.measure(old, now, &rule)?;
            }
            pending.row.notes.extend(self.disturbances.iter().map(|(_, note)| note.clone()));
        }
        self.override_verdict(&mut pending.row);
        Ok(pending)
    }

    fn blank_row(&self) -> Row {
        let as_listed = |base: Test| (base.join_name().to_owned(), base.latest().machine.clone());
        Row {
            name: self.test.name().to_owned(),
            rank: self.test.latest().rank,
            metric: STATE.to_owned(),
            verdict: if self.base.is_some() { Verdict::Unchanged } else { Verdict::New },
            evidence: None,
            unit: None,
            better: Better::Lower,
            base: None,
            new: None,
            change: None,
            interval: None,
            p_value: None,
            q_value: None,
            runs: (0, 0),
            notes: Vec::new(),
            base_test: self.base.map(as_listed),
            base_samples: Vec::new(),
        }
    }

    /// A failure, or a base that is ambiguous, counts for more than any value.
    fn override_verdict(&self, row: &mut Row) {
        if let Some(note) = self.ambiguity {
            (row.verdict, row.notes) = (Verdict::Inconclusive, vec![note.clone()]);
        }
        if let Some(Conditions { state: Some(state), reason, .. }) = self.failure {
            let reason = reason.as_ref().map_or(String::new(), |reason| format!(": {reason}"));
            row.notes.insert(0, format!("the test is {state}{reason}"));
            if self.base.is_some_and(|base| base.conditions().any(Conditions::is_valid)) {
                (row.verdict, row.evidence) = (Verdict::Regressed, Some(Evidence::Failure));
            }
        }
    }
}
