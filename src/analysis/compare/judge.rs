//! A row for each test and metric of the two sides.

use std::collections::HashSet;

use super::evidence::Pending;
use super::pairing::{Partner, is_baseline, partners};
use super::side::{Sides, Subject, subjects};
use super::{Comparison, Evidence, Gate, Row, Verdict, circumstances};
use crate::model::{Better, Metric, PerfResult};
use crate::support::{Error, Result, counted, parallel, quantile, some_of};

const TIMER_NOISE_SECONDS: f64 = 0.02;
/// pytest-benchmark's other statistics of the samples that `benchmark_median` has.
const REDUNDANT: [&str; 5] =
    ["benchmark_mean", "benchmark_min", "benchmark_max", "benchmark_stddev", "benchmark_ops"];

impl Gate {
    pub(crate) fn judge(&self, sides: &Sides) -> Result<Comparison> {
        let mut both = parallel::map([&sides.base, &sides.new], |runs| subjects(runs));
        let (new, base) = (both.remove(1), both.remove(0));
        let partners = partners(&base, &new);
        let mut is_paired = vec![false; base.len()];
        for partner in &partners {
            match partner {
                Partner::One(index) => is_paired[*index] = true,
                Partner::Several(all) => all.iter().for_each(|index| is_paired[*index] = true),
                Partner::None => {}
            }
        }
        let rows_of = |(subject, partner): (&Subject, &Partner)| match partner {
            Partner::One(index) => self.test(Some(&base[*index]), Some(subject)),
            Partner::None => self.test(None, Some(subject)),
            Partner::Several(all) => {
                let name = |index: &usize| {
                    format!(
                        "{} ({})",
                        base[*index].join_name,
                        base[*index].latest().device_subtype.as_deref().unwrap_or("any GPU")
                    )
                };
                let note = format!(
                    "the base has it as {}; keep one, or record with --test-prefix and compare the CSV file",
                    some_of(&Vec::from_iter(all.iter().map(name)), 2)
                );
                if !subject.failures.is_empty() {
                    return self.test(Some(&base[all[0]]), Some(subject));
                }
                let mut rows = self.test(None, Some(subject));
                rows.iter_mut().for_each(|pending| {
                    (pending.row.verdict, pending.row.notes) =
                        (Verdict::Inconclusive, vec![note.clone()])
                });
                rows
            }
        };
        let mut pending =
            Vec::from_iter(parallel::map(new.iter().zip(&partners), rows_of).into_iter().flatten());
        if pending
            .iter()
            .all(|pending| matches!(pending.row.verdict, Verdict::New | Verdict::Missing))
        {
            return Err(nothing_in_common(&base, &new));
        }
        let subtypes = HashSet::<_>::from_iter(
            new.iter().filter_map(|subject| subject.latest().device_subtype.as_ref()),
        );
        let is_for_another_gpu = |subject: &Subject| {
            subject
                .latest()
                .device_subtype
                .as_ref()
                .is_some_and(|own| !subtypes.is_empty() && !subtypes.contains(own))
        };
        let names =
            HashSet::<&str>::from_iter(new.iter().map(|subject| subject.join_name.as_str()));
        let is_missed = |subject: &Subject| {
            !(is_for_another_gpu(subject)
                && (is_baseline(subject) || names.contains(subject.join_name.as_str())))
        };
        pending.extend(
            base.iter()
                .zip(is_paired)
                .filter(|(subject, is_paired)| !is_paired && is_missed(subject))
                .flat_map(|(subject, _)| self.test(Some(subject), None)),
        );
        let mut rows = self.decide(pending);
        let urgency = |row: &Row| {
            if row.verdict == Verdict::Improved { -row.worsening() } else { row.worsening() }
        };
        rows.sort_by(|left, right| {
            left.verdict.cmp(&right.verdict).then(urgency(right).total_cmp(&urgency(left)))
        });
        Ok(Comparison {
            notes: self.notes(sides, &rows, [&base, &new]),
            rows,
            warnings: sides.warnings.clone(),
        })
    }

    /// A row for each metric of either side.
    fn test(&self, base: Option<&Subject>, new: Option<&Subject>) -> Vec<Pending> {
        let Some(result) = new.or(base).map(Subject::latest) else { return Vec::new() };
        let caveats =
            base.zip(new).map(|(base, new)| circumstances::of_test(base, new)).unwrap_or_default();
        let failure = new.and_then(|new| new.failures.values().last()).map(|test| &test.result);
        let keys = indexmap::IndexSet::<_>::from_iter(
            base.into_iter().chain(new).flat_map(|subject| subject.metrics.keys()),
        );
        let has_median = keys.iter().any(|key| *key == "benchmark_median");
        let mut rows = Vec::with_capacity(keys.len());
        let blank = |metric: &Metric, verdict, better| Row {
            name: result.perf_case_name.clone(),
            rank: result.rank,
            metric: metric.name.clone(),
            verdict,
            evidence: None,
            unit: metric.unit.clone(),
            better,
            base: None,
            new: None,
            change: None,
            interval: None,
            p_value: None,
            q_value: None,
            runs: (0, 0),
            notes: Vec::new(),
            base_test: base
                .map(|base| (base.join_name.clone(), base.latest().device_subtype.clone())),
            base_samples: Vec::new(),
        };
        for key in keys {
            let [old, now] = [base, new].map(|subject| subject?.metrics.get(key));
            let Some(metric) = now.or(old).map(|series| &*series.metric) else { continue };
            let mut rule = self.rule(&result.perf_case_name, &metric.name);
            rule.absolute = rule.absolute.or(timer_noise(result, metric));
            if rule.ignore.unwrap_or(has_median && REDUNDANT.contains(&key.as_str())) {
                continue;
            }
            let better = rule
                .better
                .or(metric.better)
                .or(old.and_then(|old| old.metric.stated_direction()))
                .or(metric.stated_direction())
                .unwrap_or(metric.likely_direction());
            let mut row =
                blank(metric, if old.is_some() { Verdict::Missing } else { Verdict::New }, better);
            [row.base, row.new] =
                [old, now].map(|series| Some(quantile(&mut series?.values.clone(), 0.5)));
            row.runs =
                [old, now].map(|series| series.map_or(0, |series| series.values.len())).into();
            let mut pending = Pending::new(row, rule.limit.unwrap_or(self.limit));
            if let Some((old, now)) = old.zip(now).filter(|_| failure.is_none()) {
                pending.measure(old, now, &rule, base.is_some_and(|base| base.is_rows));
            }
            pending.row.notes.extend(caveats.iter().cloned());
            rows.push(pending);
        }
        if let Some(failure) = failure {
            let was_valid =
                base.is_some_and(|base| base.results.iter().any(|test| test.result.is_valid()));
            if rows.is_empty() && self.rule(&result.perf_case_name, "state").ignore != Some(true) {
                let verdict = if base.is_some() { Verdict::Unchanged } else { Verdict::New };
                rows.push(Pending::new(
                    blank(&Metric::new("state", 0), verdict, Better::Lower),
                    0.0,
                ));
            }
            let state = failure.state.map_or("failed", |state| state.as_str());
            for Pending { row, .. } in &mut rows {
                row.notes.insert(
                    0,
                    format!(
                        "the test is {state}{}",
                        failure.reason.as_ref().map_or(String::new(), |reason| format!(
                            ": {}",
                            reason.lines().next().unwrap_or_default()
                        ))
                    ),
                );
                if was_valid {
                    (row.verdict, row.evidence) = (Verdict::Regressed, Some(Evidence::Failure));
                }
            }
        }
        rows
    }
}

/// How long a whole test took is no measurement to the millisecond, unless its author says so.
fn timer_noise(result: &PerfResult, metric: &Metric) -> Option<f64> {
    let is_of_plugin =
        result.metrics.is_empty() && result.outcome.is_some() && metric.name == "perf_time";
    let is_of_junit = result.framework.as_deref() == Some("junit") && metric.name == "duration";
    metric
        .units_per_second()
        .filter(|_| is_of_plugin || is_of_junit)
        .map(|per_second| TIMER_NOISE_SECONDS * per_second)
}

fn nothing_in_common(base: &[Subject], new: &[Subject]) -> Error {
    let describe = |subjects: &[Subject]| match subjects.first() {
        None => "no result".to_owned(),
        Some(first) => {
            let gpu = first
                .latest()
                .device_subtype
                .as_ref()
                .map_or(String::new(), |subtype| format!(" on {subtype}"));
            let metrics = if first.metrics.is_empty() {
                "no metric".to_owned()
            } else {
                some_of(&Vec::from_iter(first.metrics.keys()), 3)
            };
            format!(
                "{}, such as {:?}{gpu} with {metrics}",
                counted(subjects.len() as u64, "test"),
                first.join_name
            )
        }
    };
    Error::Usage(format!(
        "the sides have no test and metric in common: the base has {}, and the new has {}",
        describe(base),
        describe(new)
    ))
}
