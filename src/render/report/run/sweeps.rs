//! The sweeps of a run over a load: each as a curve, and as a table of load by metric.

use askama::Template;
use indexmap::IndexMap;

use super::entries::Entry;
use crate::judge::compare::Verdict;
use crate::model::load::{LOAD_PARAMETERS, latency_of, throughput_of};
use crate::model::{Metric, PerfResult};
use crate::render::charts::PlotOptions;
use crate::render::curve::{Load, curve_chart, load_parameter, titled, workload};
use crate::render::report::address::address;
use crate::render::scaling::Position;
use crate::support::{figure, percent};

/// The other sweeps of a run have only their rows and their scaling charts.
const MOST_SWEEPS: usize = 12;

#[derive(Template)]
#[template(path = "run/sweep.html")]
pub(super) struct Sweep {
    chart: String,
    /// The name of the load.
    parameter: String,
    metrics: Vec<String>,
    rows: Vec<Row>,
}

struct Row {
    load: String,
    address: String,
    /// Each value with its change, and whether it fails the gate. A test that is not valid has none.
    cells: Vec<(String, bool)>,
    state: &'static str,
}

/// One load of a sweep.
struct Step<'a> {
    entry: &'a Entry<'a>,
    result: &'a PerfResult,
    position: Position,
}

pub(super) fn all<'a>(entries: &'a [Entry<'a>]) -> Vec<Sweep> {
    let step = |entry: &'a Entry<'a>| {
        let result = &entry.attempts.first()?.test.result;
        let has_load = LOAD_PARAMETERS.iter().any(|name| result.parameters.contains_key(*name));
        has_load.then(|| Step {
            entry,
            result,
            position: Position::of(&result.perf_case_name, &result.parameters),
        })
    };
    let steps: Vec<Step> = entries.iter().filter_map(step).collect();
    let positions: Vec<&Position> = steps.iter().map(|step| &step.position).collect();
    let Some(parameter) = load_parameter(&positions) else { return Vec::new() };
    let mut sweeps = IndexMap::<_, Vec<&Step>>::new();
    for step in steps.iter().filter(|step| step.position.number(parameter).is_some()) {
        let key = (workload(&step.position, parameter), step.entry.machine, step.result.rank);
        sweeps.entry(key).or_default().push(step);
    }
    let sweeps = sweeps.into_values().filter(|steps| steps.len() > 1);
    sweeps.filter_map(|steps| Sweep::of(steps, parameter)).take(MOST_SWEEPS).collect()
}

impl Sweep {
    /// `None` unless its tests have a throughput and a latency.
    fn of(mut steps: Vec<&Step>, parameter: &str) -> Option<Self> {
        let amount = |step: &Step| step.position.number(parameter).unwrap_or_default();
        steps.sort_by(|left, right| amount(left).total_cmp(&amount(right)));
        let valid = || steps.iter().filter(|step| step.result.is_valid());
        let metrics = &valid().next()?.result.metrics;
        let axes = [latency_of(metrics)?, throughput_of(metrics)?];
        let mut loads: Vec<Load> = valid().filter_map(|step| step.load(axes, false)).collect();
        loads.extend(valid().filter_map(|step| step.load(axes, true)));
        let shown: Vec<&Metric> =
            metrics.iter().filter(|metric| metric.part_of.is_none()).collect();
        let row = |step: &&Step| Row {
            load: amount(step).to_string(),
            address: address("test", &step.entry.name),
            cells: shown
                .iter()
                .filter(|_| step.result.is_valid())
                .map(|it| step.cell(it))
                .collect(),
            state: step.entry.state().unwrap_or_default(),
        };
        Some(Self {
            chart: curve_chart(&loads, parameter, &PlotOptions::default())?,
            parameter: parameter.to_owned(),
            metrics: shown.iter().map(|metric| titled(metric).replace('_', " ")).collect(),
            rows: steps.iter().map(row).collect(),
        })
    }
}

impl Step<'_> {
    /// Its metric of the same name, with the value that was judged or with the base's.
    fn metric(&self, like: &Metric, is_base: bool) -> Option<Metric> {
        let own = self.result.metrics.iter().find(|metric| metric.name == like.name)?;
        let (value, unit) = if is_base {
            let row = self.entry.verdict(own)?;
            (row.base?, row.unit.clone())
        } else {
            (self.entry.value(own), own.unit.clone())
        };
        Some(Metric { unit, better: own.better, ..Metric::new(&own.name, value) })
    }

    fn load(&self, [x, y]: [&Metric; 2], is_base: bool) -> Option<Load<'_>> {
        let own = self.entry.machine.filter(|_| self.entry.shows_machine).unwrap_or("this run");
        Some(Load {
            position: &self.position,
            setup: if is_base { "base" } else { own }.to_owned(),
            x: self.metric(x, is_base)?,
            y: self.metric(y, is_base)?,
        })
    }

    fn cell(&self, like: &Metric) -> (String, bool) {
        let own = self.metric(like, false);
        let value = own.and_then(|own| Some(own.value.as_f64() * own.factor_to(like)?));
        let mut text = value.map(figure).unwrap_or_default();
        let row = self.entry.verdict(like);
        if let Some(change) = row.and_then(|row| row.change) {
            text += &format!(" ({})", percent(change));
        }
        (text, row.is_some_and(|row| row.verdict <= Verdict::Regressed))
    }
}
