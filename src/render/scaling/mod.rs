//! Tests that differ only in one number, as lines of a metric against that number.

mod coordinates;

use indexmap::{IndexMap, IndexSet};

pub(crate) use self::coordinates::Position;
use self::coordinates::woven;
use super::charts::{Axis, Graph, Plot};
use crate::model::Metric;
use crate::support::{counted, natural};

pub(crate) const MOST_GRAPHS: usize = 12;
/// More tests than this that differ in one number are numbered, and not scaled.
const MOST_STEPS: usize = 200;

/// One value of one test, or its failure.
pub(crate) struct Point<'a> {
    /// With its rank.
    pub(crate) test: &'a str,
    pub(crate) position: &'a Position,
    pub(crate) rank: Option<u32>,
    pub(crate) machine: &'a str,
    /// `None` if it failed.
    pub(crate) metric: Option<Metric>,
}

/// Tests of one stem.
pub(crate) struct Family<'a> {
    /// Their name, with `*` for each number in which they differ.
    pub(crate) title: String,
    pub(crate) points: Vec<Point<'a>>,
}

/// What else two points of a family may differ in, each with its name.
type Settings = Vec<(String, String)>;

pub(crate) fn families<'a>(points: impl IntoIterator<Item = Point<'a>>) -> Vec<Family<'a>> {
    let mut by_stem = IndexMap::<_, Vec<Point>>::new();
    let is_finite = |metric: &Metric| metric.value.as_f64().is_finite();
    for point in points.into_iter().filter(|point| point.metric.as_ref().is_none_or(is_finite)) {
        by_stem.entry(&point.position.stem).or_default().push(point);
    }
    let family = |(stem, points): (&Vec<String>, Vec<Point<'a>>)| {
        let texts = (0..stem.len() - 1).map(|at| {
            let text = |point: &Point<'a>| point.position.coordinates[at].text.as_str();
            let first = text(&points[0]);
            if points.iter().all(|point| text(point) == first) { first } else { "*" }
        });
        Family { title: woven(stem, texts), points }
    };
    by_stem.into_iter().map(family).collect()
}

/// One metric of tests that differ in one parameter alone.
pub(crate) struct Line {
    pub(crate) settings: Settings,
    /// Gives the name and the unit.
    pub(crate) metric: Metric,
    /// In rising order of the parameter.
    pub(crate) points: Vec<(f64, f64)>,
    /// The parameter of each test that failed.
    failures: Vec<f64>,
}

impl Line {
    fn new(settings: &Settings, metric: &Metric) -> Self {
        let (settings, metric) = (settings.clone(), metric.clone());
        Self { settings, metric, points: Vec::new(), failures: Vec::new() }
    }
}

/// Gives a failure to each line with its settings. Where every test failed, it makes the lines.
fn add_failures(lines: &mut Vec<Line>, failures: IndexMap<Settings, Vec<f64>>) {
    let metrics: IndexMap<_, _> =
        lines.iter().map(|line| (line.metric.identity(), line.metric.clone())).collect();
    let mut unplaced: IndexSet<&Settings> = failures.keys().collect();
    for line in lines.iter_mut() {
        if let Some(own) = failures.get(&line.settings) {
            line.failures.clone_from(own);
            unplaced.swap_remove(&line.settings);
        }
    }
    for settings in unplaced {
        let line =
            |metric| Line { failures: failures[settings].clone(), ..Line::new(settings, metric) };
        lines.extend(metrics.values().map(line));
    }
}

impl Family<'_> {
    /// The names of its numeric coordinates, each with whether it is clearly a setting.
    pub(crate) fn parameters(&self) -> IndexMap<&str, bool> {
        let all = self.points.iter().flat_map(|point| &point.position.coordinates);
        all.filter(|it| it.number.is_some()).map(|it| (it.name.as_str(), it.is_setting)).collect()
    }

    /// Also returns how many lines are left out because two of their tests have the same number.
    pub(crate) fn lines(&self, parameter: &str) -> (Vec<Line>, usize) {
        let mut lines = IndexMap::<_, Line>::new();
        let mut failures = IndexMap::<Settings, Vec<f64>>::new();
        for point in &self.points {
            let Some(x) = point.position.number(parameter) else { continue };
            let mut settings = point.position.settings(point.rank, parameter);
            settings.push(("machine".to_owned(), point.machine.to_owned()));
            let Some(metric) = &point.metric else {
                failures.entry(settings).or_default().push(x);
                continue;
            };
            let unit = metric.unit.as_ref().filter(|_| metric.units_per_second().is_none());
            let line = lines
                .entry((metric.identity(), unit, settings.clone()))
                .or_insert_with(|| Line::new(&settings, metric));
            let factor = metric.factor_to(&line.metric);
            line.points.extend(factor.map(|factor| (x, metric.value.as_f64() * factor)));
        }
        let mut lines = Vec::from_iter(lines.into_values());
        add_failures(&mut lines, failures);
        lines
            .iter_mut()
            .for_each(|line| line.points.sort_by(|left, right| left.0.total_cmp(&right.0)));
        let all = lines.len();
        lines.retain(|line| line.points.array_windows().all(|[left, right]| left.0 < right.0));
        lines.sort_by_cached_key(|line| {
            Vec::from_iter(line.settings.iter().map(|it| natural(&it.1)))
        });
        let ambiguous = all - lines.len();
        (lines, ambiguous)
    }

    /// A plot for each metric and parameter, or several if it has many lines.
    pub(crate) fn plots(&self) -> Vec<Plot> {
        let mut plots = Vec::new();
        for (parameter, is_setting) in self.parameters() {
            // Two tests named `fp16` and `fp32` are no series of sizes.
            let steps = if is_setting { 2 } else { 3 }..=MOST_STEPS;
            let (mut lines, _) = self.lines(parameter);
            lines.retain(|line| steps.contains(&(line.points.len() + line.failures.len())));
            plots.extend(as_plots(&self.title, parameter, lines, None));
        }
        plots.retain(|plot| plot.graphs.iter().any(|graph| !graph.points.is_empty()));
        plots
    }
}

/// Such as `len=128, H100`, of the settings that `is_wanted`.
fn label(settings: &Settings, is_wanted: impl Fn(&(String, String)) -> bool) -> String {
    let spell = |(name, text): &(String, String)| match name.as_str() {
        "machine" | "test" => text.clone(),
        _ => format!("{name}={text}"),
    };
    let wanted = settings.iter().filter(|setting| is_wanted(setting) && !setting.1.is_empty());
    Vec::from_iter(wanted.map(spell)).join(", ")
}

/// With a `series`, only that setting tells the lines of a plot apart, and the others tell the plots apart.
pub(crate) fn as_plots(
    title: &str,
    parameter: &str,
    lines: Vec<Line>,
    series: Option<&str>,
) -> Vec<Plot> {
    let graph = |Line { settings, metric, points, failures }| {
        (settings, metric, Graph { points, failures, ..Graph::default() })
    };
    arranged(
        title,
        &Axis::Parameter(parameter.to_owned()),
        lines.into_iter().map(graph).collect(),
        series,
    )
}

/// Names the graphs by the settings in which they differ, and puts those of one metric and unit together.
pub(crate) fn arranged(
    title: &str,
    x: &Axis,
    graphs: Vec<(Settings, Metric, Graph)>,
    series: Option<&str>,
) -> Vec<Plot> {
    let mut common = graphs.first().map(|(settings, ..)| settings.clone()).unwrap_or_default();
    common.retain(|setting| graphs.iter().all(|(settings, ..)| settings.contains(setting)));
    let mut panels = IndexMap::<_, (Metric, Vec<Graph>)>::new();
    for (settings, metric, mut graph) in graphs {
        let is_series = |name: &str| series.is_none_or(|series| series == name);
        graph.name =
            label(&settings, |it| is_series(&it.0) && (series.is_some() || !common.contains(it)));
        let rest = label(&settings, |it| !is_series(&it.0) && !common.contains(it));
        let unit = metric.unit.clone().filter(|_| metric.units_per_second().is_none());
        let (first, graphs) =
            panels.entry((metric.identity(), unit, rest)).or_insert((metric.clone(), Vec::new()));
        if let Some(factor) = metric.factor_to(first) {
            graph.points.iter_mut().for_each(|(_, y)| *y *= factor);
            graph.levels.iter_mut().for_each(|(_, centre, _)| *centre *= factor);
            graph.bounds.iter_mut().for_each(|bound| *bound *= factor);
            graphs.push(graph);
        }
    }
    let mut plots = Vec::new();
    for ((.., rest), (metric, mut graphs)) in panels {
        let parts = graphs.len().div_ceil(MOST_GRAPHS);
        for part in 1..=parts {
            let number =
                (parts > 1).then(|| format!("{part} of {}", counted(parts as u64, "part")));
            let notes = [title.to_owned(), rest.clone()].into_iter().chain(number);
            plots.push(Plot {
                heading: Vec::from_iter(notes.filter(|note| !note.is_empty())).join(", "),
                x: x.clone(),
                metric: metric.name.clone(),
                unit: metric.unit.clone().unwrap_or_default(),
                graphs: graphs.drain(..graphs.len().min(MOST_GRAPHS)).collect(),
            });
        }
    }
    plots
}
