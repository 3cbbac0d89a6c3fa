//! The parts that runs or a history keep for one test.

use std::collections::BTreeMap;
use std::ops::Range;

use super::capture::{Capture, Entry};
use super::outcome::{Explanation, Measured, PartChange};
use super::pairs::{BASE, NEW, median};
use super::ranking::Question;
use super::stacks::Stacks;
use crate::dataset::{Dataset, Measure, Row, Series, Trend};
use crate::judge::gate::Gate;
use crate::model::{Better, PartFigure, PartId, PartKind};

/// Of each side, only so many of the runs nearest to the other side count.
const MOST_RUNS: usize = 10;
/// Parts explain another metric than their own only if they slowed by this share of what that did.
const LEAST_PACE: f64 = 0.25;

/// A test's series on one setup, and the contexts that count, for the base and for the new side.
pub(crate) struct RowsOfTest<'a> {
    pub(crate) dataset: &'a Dataset,
    pub(crate) gate: &'a Gate,
    pub(crate) sides: [(&'a [Series], Range<u32>); 2],
}

/// One metric on one side.
struct Metric<'a> {
    rows: &'a [Row],
    measure: &'a Measure,
    /// In lower case, as is its own name.
    whole: Option<String>,
}

/// By their names in lower case.
type Metrics<'a> = BTreeMap<String, Metric<'a>>;

/// The parts that added most to a metric of a test that got worse.
pub(crate) fn top_parts(rows: &RowsOfTest, metric: &str) -> Vec<PartChange> {
    rows.explain(Some(metric)).map(|explanation| explanation.top_causes()).unwrap_or_default()
}

impl<'a> RowsOfTest<'a> {
    /// Explains a metric by its own parts, or a time or a rate by any parts of its test. Without a
    /// metric, it explains the one that the parts are of. `None` unless both sides have parts.
    pub(crate) fn explain(&self, metric: Option<&str>) -> Option<Explanation> {
        let metrics = [BASE, NEW].map(|side| self.metrics(side));
        let test = self.dataset.subject(metrics[NEW].values().next()?.rows.last()?).name;
        let metric = metric.map(str::to_lowercase);
        let wholes = || metrics[NEW].keys().filter_map(|name| outermost(&metrics[NEW], name));
        let is_speed =
            |name: &str| metrics[NEW].get(name).is_some_and(|own| own.measure.is_speed(test));
        let is_of_time = |whole: &&str| {
            metrics[NEW]
                .get(*whole)
                .is_none_or(|own| own.measure.unit.is_none() || own.measure.is_time())
        };
        let whole = match metric.as_deref() {
            Some(metric) if wholes().any(|whole| whole == metric) => metric,
            Some(metric) if !is_speed(metric) => return None,
            Some(_) => wholes().find(is_of_time)?,
            None => wholes().next()?,
        };

        let mut parts =
            metrics[NEW].iter().filter(|(name, _)| outermost(&metrics[NEW], name) == Some(whole));
        let is_time =
            |own: &Metric| !matches!(PartFigure::of(&own.measure.name), Some(PartFigure::Calls(_)));
        let shown = parts.find(|(_, own)| is_time(own))?.1.measure;
        let runs = [BASE, NEW].map(|side| self.runs_with_parts(&metrics[side], whole, side));
        if runs.iter().any(Vec::is_empty) {
            return None;
        }
        let captures = [BASE, NEW].map(|side| {
            runs[side]
                .iter()
                .map(|run| self.capture(&metrics[side], whole, *run, shown))
                .collect::<Vec<_>>()
        });
        if captures.iter().flatten().any(|capture| capture.entries.is_empty()) {
            return None;
        }
        let of_speed =
            metrics[NEW].iter().find(|(name, own)| own.whole.is_none() && is_speed(name));
        let judged = match metric.as_deref() {
            None if !metrics[NEW].contains_key(whole) => of_speed.map(|(name, _)| name.as_str()),
            other => other.or(Some(whole)),
        };
        let question = Question {
            captures,
            stacks: Stacks::default(),
            unit: shown.unit.clone(),
            is_per_step: false,
            measured: judged.and_then(|name| self.measured(&metrics, name, test, &runs)),
        };
        let explanation = question.answer().named(test);
        // The parts of a step say nothing of a build time that doubled while the step hardly moved.
        let is_of_other_metric = judged != Some(whole) && metrics[NEW].contains_key(whole);
        let has_kept_pace = explanation.measured.as_ref().is_none_or(|measured| {
            (explanation.new / explanation.base).ln() >= LEAST_PACE * measured.slowdown().ln()
        });
        (!is_of_other_metric || has_kept_pace).then_some(explanation)
    }

    fn metrics(&self, side: usize) -> Metrics<'a> {
        let (series, contexts) = &self.sides[side];
        let metric = |series: &Series| {
            let rows = self.dataset.rows(series);
            let [start, end] = [contexts.start, contexts.end]
                .map(|context| rows.partition_point(|row| row.context < context));
            let rows = rows.get(start..end).filter(|_| series.key.metric.is_some())?;
            let subject = self.dataset.subject(rows.last()?);
            let measure = subject
                .measure
                .filter(|measure| measure.of_samples.is_none() && !measure.is_default_tail)?;
            let whole = self.gate.whole_of(subject.name, measure).map(|whole| whole.to_lowercase());
            Some((measure.name.to_lowercase(), Metric { rows, measure, whole }))
        };
        series.iter().filter_map(metric).collect()
    }

    fn runs_with_parts(&self, metrics: &Metrics, whole: &str, side: usize) -> Vec<u32> {
        let parts = metrics.iter().filter(|(name, _)| outermost(metrics, name) == Some(whole));
        let mut runs: Vec<u32> =
            parts.flat_map(|(_, own)| own.rows).map(|row| self.dataset.run(row)).collect();
        runs.sort_unstable();
        runs.dedup();
        if side == BASE {
            runs.reverse();
        }
        runs.truncate(MOST_RUNS);
        runs
    }

    /// A metric's value in one run, in the unit of `shown`.
    fn value(&self, metric: &Metric, run: u32, shown: &Measure) -> Option<f64> {
        let start = metric.rows.partition_point(|row| self.dataset.run(row) < run);
        let end = metric.rows.partition_point(|row| self.dataset.run(row) <= run);
        let trend = Trend::new(self.dataset, &metric.rows[start..end])?;
        Some(trend.values.first()? * trend.measure.factor_to(shown)?)
    }

    fn capture(&self, metrics: &Metrics, whole: &str, run: u32, shown: &Measure) -> Capture {
        let mut capture = Capture::default();
        let mut calls = BTreeMap::new();
        let mut timers = BTreeMap::new();
        for (name, metric) in metrics {
            if name != whole && outermost(metrics, name) != Some(whole) {
                continue;
            }
            let value = |unit: &Measure| self.value(metric, run, unit);
            match PartFigure::of(&metric.measure.name) {
                Some(PartFigure::Calls(id)) => {
                    calls.extend(value(metric.measure).map(|count| (id, count)))
                }
                Some(PartFigure::Time(id)) => {
                    capture.entries.extend(value(shown).map(|value| entry(id, value)))
                }
                None => timers.extend(value(shown).map(|value| (name.as_str(), value))),
            }
        }
        if capture.entries.is_empty() {
            capture.entries = own_times(&timers, metrics, whole);
            return capture;
        }
        for entry in &mut capture.entries {
            entry.calls = calls.get(&entry.id).copied();
        }
        let (others, kept): (Vec<&Entry>, Vec<&Entry>) =
            capture.entries.iter().partition(|entry| entry.id == PartId::of_others());
        if let Some(others) = others.first() {
            capture.most_unlisted =
                kept.iter().map(|entry| entry.value).fold(others.value, f64::min);
        }
        capture
    }

    fn measured(
        &self,
        metrics: &[Metrics; 2],
        name: &str,
        test: &str,
        runs: &[Vec<u32>; 2],
    ) -> Option<Measured> {
        let measure = metrics[NEW].get(name)?.measure;
        let [base, new] = [BASE, NEW].map(|side| {
            let metric = metrics[side].get(name)?;
            let values: Vec<f64> =
                runs[side].iter().filter_map(|run| self.value(metric, *run, measure)).collect();
            (!values.is_empty()).then(|| median(&values))
        });
        let policy = self.gate.policy(test, measure, [measure].into_iter());
        Some(Measured {
            metric: measure.name.clone(),
            base: base?,
            new: new?,
            unit: measure.unit.clone(),
            is_rate: policy.better == Better::Higher,
        })
    }
}

fn entry(id: PartId, value: f64) -> Entry {
    Entry { id, value, calls: None, range: None, full_names: Vec::new() }
}

/// The metric that a part is a piece of in the end, through any parts between. `None` for no part.
fn outermost<'m>(metrics: &'m Metrics, name: &str) -> Option<&'m str> {
    let whole_of = |name: &str| metrics.get(name)?.whole.as_deref();
    // Parts that name each other form a circle.
    std::iter::successors(whole_of(name), |whole| whole_of(whole)).take(metrics.len()).last()
}

/// Takes from each of a team's timers the time of those within it. A dotted name lies within its prefix.
fn own_times(timers: &BTreeMap<&str, f64>, metrics: &Metrics, whole: &str) -> Vec<Entry> {
    let mut own = timers.clone();
    for (name, value) in timers.iter().filter(|(name, _)| **name != whole) {
        let mut prefixes = name.rmatch_indices('.').map(|(dot, _)| &name[..dot]);
        let outer =
            prefixes.find(|prefix| timers.contains_key(prefix)).or(metrics[*name].whole.as_deref());
        if let Some(outer) = outer.and_then(|outer| own.get_mut(outer)) {
            *outer -= value;
        }
    }
    let timer = |(name, value): (&str, f64)| {
        entry(PartId::new(PartKind::Phase, &metrics[name].measure.name), value.max(0.0))
    };
    own.into_iter().map(timer).collect()
}
