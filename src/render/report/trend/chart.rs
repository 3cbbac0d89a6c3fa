//! The data from which the page's script draws a metric over the runs.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::Changes;
use crate::judge::history::{Course, History, Judged};
use crate::model::Metric;
use crate::render::report::address::CommitUrl;
use crate::support::{percent, quantile, scaled_unit};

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
}

#[derive(Serialize)]
pub(super) struct Chart {
    pub(super) metric: String,
    pub(super) unit: String,
    pub(super) better: &'static str,
    lines: Vec<Line>,
}

/// One series. Its parts refer to its values by their index.
#[derive(Serialize)]
struct Line {
    /// Empty if the history has one machine.
    name: String,
    pen: usize,
    /// How many runs of the timeline each value lies after the one before it, which compresses well.
    steps: Vec<u32>,
    values: Vec<f64>,
    /// The first and the last value of each, its centre, and its deviation as a share.
    levels: Vec<(usize, usize, f64, f64)>,
    changes: Vec<Step>,
    /// The run of each in the timeline, and the test's state.
    failures: Vec<(u32, String)>,
    marks: Vec<(usize, String)>,
    bounds: Vec<f64>,
}

#[derive(Serialize)]
struct Step {
    at: usize,
    before: f64,
    after: f64,
    size: String,
    word: &'static str,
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
        let (place, scaled) = (course.context.setup(), |value: f64| rounded(value * factor));
        let run = |place: u32| timeline.of_contexts[place as usize];
        let step =
            |last: &mut u32, place: &u32| Some(run(*place) - std::mem::replace(last, run(*place)));
        let levels = judged.levels().into_iter();
        let steps = changes.get(&judged.series).into_iter().flatten().map(|(change, word)| Step {
            at: change.between.start,
            before: scaled(change.before),
            after: scaled(change.after),
            size: percent(change.change),
            word,
            notes: change.notes.join("; "),
        });
        let mut failures = Vec::from_iter(
            course.failures.iter().map(|(place, state)| (run(*place), (*state).to_owned())),
        );
        failures.dedup();
        Self {
            pen: timeline.places.get_index_of(&place).unwrap_or(0),
            name: if timeline.places.len() > 1 { place } else { String::new() },
            steps: judged.trend.contexts.iter().scan(0, step).collect(),
            values: judged.trend.values.iter().copied().map(scaled).collect(),
            levels: levels
                .map(|it| {
                    (it.values.start, it.values.end - 1, scaled(it.centre), rounded(it.noise))
                })
                .collect(),
            changes: steps.collect(),
            failures,
            marks: judged.marks(),
            bounds: judged.policy.bounds.finite().map(scaled).collect(),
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
