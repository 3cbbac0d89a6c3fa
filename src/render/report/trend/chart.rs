//! The data from which the page's script draws a metric over the runs.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::changes::{Changes, Marked, RETURNED};
use crate::judge::history::index::Index;
use crate::judge::history::summary::Movement;
use crate::judge::history::{Course, History, Judged};
use crate::model::Metric;
use crate::render::charts::{CROSS_KEY, LEVEL_KEY, bounds_key, marks_key};
use crate::render::report::address::CommitUrl;
use crate::support::{figure, percent, quantile, scaled_unit};

/// What all charts share.
#[derive(Serialize)]
pub(super) struct Timeline<'a> {
    /// Of each run: its place on the axis and its time, in milliseconds since 1970, its id and its commit.
    runs: Vec<(i64, i64, &'a str, Option<&'a str>)>,
    /// The title of the axis.
    axis: &'static str,
    commit_url: Option<&'a CommitUrl>,
    /// For each context, its index in `runs`.
    #[serde(skip)]
    of_contexts: Vec<u32>,
    /// A machine has the same colour in every chart.
    #[serde(skip)]
    places: IndexSet<String>,
}

impl<'a> Timeline<'a> {
    pub(super) fn of(history: &'a History, commit_url: Option<&'a CommitUrl>) -> Self {
        let (dates, mut runs, mut of_contexts) = (history.dates(), Vec::new(), Vec::new());
        for (context, date) in history.contexts().iter().zip(dates.of_contexts) {
            let run =
                (date / 1000, context.time / 1000, &*context.run_id, context.commit.as_deref());
            if runs.last() != Some(&run) {
                runs.push(run);
            }
            of_contexts.push(runs.len() as u32 - 1);
        }
        let mut places =
            IndexSet::from_iter(history.contexts().iter().map(|context| context.setup()));
        places.sort();
        Self { runs, axis: dates.title, commit_url, of_contexts, places }
    }

    pub(super) fn json(&self) -> String {
        serde_json::to_string(self).expect("it has only text for keys")
    }

    /// How many runs each of these contexts lies after the one before it.
    fn steps(&self, contexts: impl Iterator<Item = u32>) -> Vec<u32> {
        let runs = contexts.map(|context| self.of_contexts[context as usize]);
        runs.scan(0, |last, run| Some(run - std::mem::replace(last, run))).collect()
    }
}

/// A chart as the page holds it.
pub(super) struct Figure {
    pub(super) metric: String,
    pub(super) caption: String,
    pub(super) json: String,
    pub(super) is_headline: bool,
}

#[derive(Serialize)]
pub(super) struct Chart {
    pub(super) metric: String,
    unit: String,
    better: &'static str,
    lines: Vec<Line>,
}

/// One series. Its parts refer to its values by their index.
#[derive(Default, Serialize)]
struct Line {
    /// Empty if the history has one machine.
    name: String,
    /// `None` for the line of all machines.
    pen: Option<usize>,
    /// How many runs of the timeline each value lies after the one before it, which compresses well.
    steps: Vec<u32>,
    values: Vec<f64>,
    /// The first and the last value of each, its centre, and the two edges of its shade.
    levels: Vec<(usize, usize, f64, [f64; 2])>,
    changes: Vec<Step>,
    /// The run of each in the timeline, and the test's state.
    failures: Vec<(u32, String)>,
    marks: Vec<(usize, String)>,
    bounds: Vec<f64>,
    /// For each value of an index, how many series are slower since, how many faster, and how many count.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    counts: Vec<[usize; 3]>,
}

#[derive(Serialize)]
struct Step {
    at: usize,
    before: f64,
    after: f64,
    /// What stands above its arrow.
    label: String,
    word: &'static str,
    /// Its size, and what has become of it.
    text: String,
    notes: String,
}

/// Six significant digits, which halves the page.
fn rounded(value: f64) -> f64 {
    let power = (5.0 - value.abs().log10().floor()) as i32;
    let scale = 10_f64.powi(power.saturating_abs());
    let rounded =
        if power < 0 { (value / scale).round() * scale } else { (value * scale).round() / scale };
    if rounded.is_finite() { rounded } else { value }
}

impl Chart {
    /// A chart for each metric, with a line for each machine.
    pub(super) fn all(courses: &[Course], changes: &Changes, timeline: &Timeline) -> Vec<Self> {
        let mut metrics = IndexMap::<_, Vec<(&Course, &Judged, Metric)>>::new();
        for (course, judged) in
            courses.iter().flat_map(|it| it.series.iter().map(move |judged| (it, judged)))
        {
            let metric = judged.trend.measure.with_value(f64::NAN);
            let unit = metric.unit.clone().filter(|_| metric.units_per_second().is_none());
            metrics.entry((metric.identity(), unit)).or_default().push((course, judged, metric));
        }
        let chart = |series: Vec<(&Course, &Judged, Metric)>| {
            let (_, first, metric) = &series[0];
            let typical = quantile(&mut first.trend.values.clone(), 0.5);
            let (unit, scale) = scaled_unit(typical, metric.unit.as_deref().unwrap_or_default());
            let line = |(course, judged, own): &(&Course, &Judged, Metric)| {
                Line::of(
                    course,
                    judged,
                    own.factor_to(metric).unwrap_or(1.0) * scale,
                    changes,
                    timeline,
                )
            };
            let lines = series.iter().map(line).collect();
            Self { metric: metric.name.clone(), unit, better: first.policy.better.as_str(), lines }
        };
        metrics.into_values().map(chart).collect()
    }

    /// The index of all tests, and that of each machine if there are several. `None` without two points.
    pub(super) fn of_index(index: &Index, timeline: &Timeline) -> Option<Self> {
        let overall = index.overall();
        if overall.len() < 2 {
            return None;
        }
        let mut lines = Vec::new();
        for (setup, movements) in index.by_setup() {
            lines.push(Line::of_index(&movements, timeline).on(setup.to_owned(), timeline));
        }
        if lines.len() > 1 {
            lines.insert(
                0,
                Line { name: "all machines".to_owned(), ..Line::of_index(&overall, timeline) },
            );
        }
        Some(Self { metric: "index".to_owned(), unit: String::new(), better: "lower", lines })
    }

    pub(super) fn figure(&self, is_headline: bool) -> Figure {
        let Self { metric, unit, better, .. } = self;
        let unit = if unit.is_empty() { String::new() } else { format!("{unit}, ") };
        let caption = format!("{metric} ({unit}{better} is better)");
        Figure { metric: metric.clone(), caption, json: self.json(), is_headline }
    }

    /// Explains the signs that these charts have, and no others.
    pub(super) fn key(charts: &[Self]) -> String {
        let lines = || charts.iter().flat_map(|chart| &chart.lines);
        let mut sentences = vec![LEVEL_KEY.to_owned()];
        if lines().any(|line| !line.changes.is_empty()) {
            sentences.push("An arrow is a change.".to_owned());
        }
        if lines().any(|line| !line.failures.is_empty()) {
            sentences.push(CROSS_KEY.to_owned());
        }
        let mut bounds = Vec::new();
        for Self { unit, lines, .. } in charts {
            let own = lines.iter().flat_map(|line| &line.bounds);
            bounds.extend(own.map(|it| format!("{} {unit}", figure(*it)).trim_end().to_owned()));
        }
        sentences.extend(bounds_key(bounds));
        sentences.extend(marks_key(lines().flat_map(|line| &line.marks).map(|(_, note)| &**note)));
        sentences.join(" ")
    }

    pub(super) fn json(&self) -> String {
        serde_json::to_string(self).expect("it has only text for keys")
    }
}

impl Line {
    fn of(
        course: &Course,
        judged: &Judged,
        factor: f64,
        changes: &Changes,
        timeline: &Timeline,
    ) -> Self {
        let scaled = |value: f64| rounded(value * factor);
        let step = |marked: &Marked| {
            let Marked { change, word, .. } = *marked;
            let size = percent(change.change);
            let (_, present) = change.present();
            let mut text = format!("{size}, {word}");
            if let Some(duration) = change.duration() {
                text += &format!(" after {duration}");
            } else if present != change.change {
                text += &format!(", now {}", percent(present));
            }
            Step {
                at: change.between.start,
                before: scaled(change.before),
                after: scaled(change.after),
                label: if word == RETURNED { "fixed".to_owned() } else { size },
                word,
                text,
                notes: change.notes.join("; "),
            }
        };
        let failure = |(context, state): &(u32, &str)| {
            (timeline.of_contexts[*context as usize], (*state).to_owned())
        };
        let mut failures: Vec<_> = course.failures.iter().map(failure).collect();
        failures.dedup();
        let levels = judged.levels().into_iter();
        let line = Self {
            steps: timeline.steps(judged.trend.contexts.iter().copied()),
            values: judged.trend.values.iter().copied().map(scaled).collect(),
            levels: levels
                .map(|it| {
                    (it.values.start, it.values.end - 1, scaled(it.centre), it.band.map(scaled))
                })
                .collect(),
            changes: changes.of_series(judged.series).iter().map(step).collect(),
            failures,
            marks: judged.marks(),
            bounds: judged.policy.bounds.finite().map(scaled).collect(),
            ..Self::default()
        };
        line.on(course.context.setup(), timeline)
    }

    /// The present is 100, and a point at which the tests were better lies below it.
    fn of_index(movements: &[(u32, Movement)], timeline: &Timeline) -> Self {
        let since = || movements.iter().map(|(_, movement)| movement);
        Self {
            steps: timeline.steps(movements.iter().map(|(context, _)| *context)),
            values: since().map(|it| rounded(100.0 / (1.0 + it.change))).collect(),
            counts: since().map(|it| [it.slower, it.faster, it.series]).collect(),
            ..Self::default()
        }
    }

    /// Gives it the name and the colour of a setup.
    fn on(self, setup: String, timeline: &Timeline) -> Self {
        Self {
            pen: Some(timeline.places.get_index_of(&setup).unwrap_or(0)),
            name: if timeline.places.len() > 1 { setup } else { String::new() },
            ..self
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn values_keep_six_digits_at_any_size() {
        let values = [1.234_567_89, -123_456_789.0, 1.234_567_89e-9, 0.0, 5e-324, f64::MAX];
        assert_eq!(
            values.map(super::rounded)[..5],
            [1.234_57, -123_457_000.0, 1.234_57e-9, 0.0, 5e-324]
        );
        assert!(super::rounded(f64::MAX).is_finite());
    }
}
