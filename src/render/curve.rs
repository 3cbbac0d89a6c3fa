//! One metric against another, with a point for each load and a line for each setup.

use indexmap::{IndexMap, IndexSet};

use super::charts::{Line, PlotOptions, line_chart};
use super::scaling::Position;
use crate::model::load::LOAD_PARAMETERS;
use crate::model::{Better, Metric};

/// A load, and the point that it gives.
type AtLoad = (f64, (f64, f64));

/// One test in one setup.
pub(crate) struct Load<'a> {
    pub(crate) position: &'a Position,
    /// The machine and the environment, or the side of a comparison.
    pub(crate) setup: String,
    pub(crate) x: Metric,
    pub(crate) y: Metric,
}

/// A usual parameter of load that the tests differ in, or else the last number that they differ in.
pub(crate) fn load_parameter<'a>(positions: &[&'a Position]) -> Option<&'a str> {
    let coordinates = positions.iter().flat_map(|position| &position.coordinates);
    let mut names: IndexSet<&str> = coordinates.map(|it| it.name.as_str()).collect();
    names.retain(|name| positions.iter().any(|position| position.number(name).is_some()));
    let usual = |name: &&str| LOAD_PARAMETERS.contains(name);
    let varies =
        |name: &&str| positions.iter().any(|it| it.number(name) != positions[0].number(name));
    let varied: Vec<&str> = names.iter().copied().filter(varies).collect();
    let first_usual = varied.iter().copied().find(usual);
    first_usual.or(varied.last().copied()).or(names.iter().copied().find(usual))
}

/// A test's name and its settings but the load.
pub(crate) fn workload(position: &Position, load: &str) -> Vec<String> {
    let settings = position.settings(None, load).into_iter();
    let settings = settings.map(|(name, text)| format!("{name}={text}"));
    [position.title()].into_iter().chain(settings).collect()
}

/// The chart as SVG. Values whose units do not convert to the first one's are left out.
pub(crate) fn curve_chart(
    loads: &[Load],
    parameter: &str,
    options: &PlotOptions,
) -> Option<String> {
    let first = loads.first()?;
    let workloads: Vec<_> = loads.iter().map(|load| workload(load.position, parameter)).collect();
    let mut common = workloads[0].clone();
    common.retain(|part| workloads.iter().all(|workload| workload.contains(part)));

    let mut lines = IndexMap::<String, Vec<_>>::new();
    for (load, mut name) in loads.iter().zip(workloads) {
        let value = |own: &Metric, like: &Metric| {
            Some(own.value.as_f64() * own.factor_to(like)?).filter(|value| value.is_finite())
        };
        let Some(point) = value(&load.x, &first.x).zip(value(&load.y, &first.y)) else { continue };
        name.retain(|part| !common.contains(part));
        name.insert(0, load.setup.clone());
        let amount = load.position.number(parameter).unwrap_or(f64::INFINITY);
        lines.entry(name.join(", ")).or_default().push((amount, point));
    }
    let line = |(name, mut points): (String, Vec<AtLoad>)| {
        points.sort_by(|left, right| left.0.total_cmp(&right.0));
        Line {
            name,
            points: points.into_iter().map(|(amount, point)| (point, amount.to_string())).collect(),
        }
    };
    let lines: Vec<Line> = lines.into_iter().map(line).collect();
    let titles = [&first.x, &first.y].map(titled);
    let better = [&first.x, &first.y].map(|metric| metric.better.unwrap_or(Better::Lower));
    let heading = if common.is_empty() { first.y.name.clone() } else { common.join(", ") };
    (!lines.is_empty()).then(|| {
        line_chart([&heading, parameter], [&titles[0], &titles[1]], better, &lines, options)
    })
}

/// Such as `latency (ms)`.
pub(crate) fn titled(metric: &Metric) -> String {
    match &metric.unit {
        Some(unit) => format!("{} ({unit})", metric.name),
        None => metric.name.clone(),
    }
}
