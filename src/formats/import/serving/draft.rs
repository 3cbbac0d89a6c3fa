//! A test while it is read, with the rules that hold for every tool.

use std::collections::HashMap;
use std::path::Path;

use super::note::Note;
use crate::formats::import::{Imported, about};
use crate::formats::json::{Json, lenient};
use crate::model::parameters::{label, typed};
use crate::model::{Better, Map, Metric, Outcome, PerfResult, SessionProperties, Value};
use crate::support::{Coded, some_of};

/// What one file holds.
#[derive(Default)]
pub(super) struct Found {
    /// Empty until something is recognised.
    pub(super) format: &'static str,
    pub(super) drafts: Vec<Draft>,
    pub(super) is_cut_off: bool,
    software: Map,
    notes: Vec<Note>,
}

impl Found {
    pub(super) fn note(&mut self, note: Note) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    pub(super) fn version(&mut self, software: &str, version: Option<String>) {
        if let Some(version) = version {
            self.software.insert(software.to_owned(), version.into());
        }
    }

    pub(super) fn into_imported(mut self, path: &Path, warnings: &mut Vec<String>) -> Imported {
        let mut results: Vec<PerfResult> = self.drafts.drain(..).map(Draft::finish).collect();
        // These tools append to their files, so the last run of a workload is the one to judge.
        let mut later_runs = HashMap::<String, usize>::new();
        for result in results.iter_mut().rev() {
            let later = later_runs.entry(result.perf_case_name.clone()).or_default();
            if *later > 0 {
                result.perf_case_name += &format!(" (earlier run {later})");
                self.note(Note::SeveralRuns);
            }
            *later += 1;
        }
        warnings.extend(about(path, self.notes.iter().map(|note| note.coded().text).collect()));
        if self.is_cut_off {
            warnings.push(lenient::cut_off_warning(path));
        }
        let session = SessionProperties { software: self.software, ..SessionProperties::default() };
        Imported::of(self.format, session, results)
    }
}

#[derive(Default)]
pub(super) struct Draft {
    /// The test's name without its parameters.
    kind: String,
    parameters: Map,
    pub(super) metrics: Vec<Metric>,
    missing: Vec<String>,
    fault: Option<String>,
    failure: Option<String>,
}

/// The value at a path such as `performance.total_latency_ms`.
pub(super) fn at<'a>(root: &'a Json, path: &str) -> &'a Json {
    path.split('.').fold(root, |json, key| match key.parse::<usize>() {
        Ok(index) if json.as_array().is_some() => &json[index],
        _ => &json[key],
    })
}

/// The first of these paths that has a value, since releases keep a figure in different places.
pub(super) fn first<'a>(root: &'a Json, paths: &[&str]) -> &'a Json {
    let mut values = paths.iter().map(|path| at(root, path));
    values.find(|value| !value.is_null()).unwrap_or(&Json::Null)
}

impl Draft {
    pub(super) fn new(kind: &str) -> Self {
        Self { kind: kind.to_owned(), ..Self::default() }
    }

    pub(super) fn text_parameter(&mut self, name: &str, text: Option<&str>) {
        if let Some(text) = text.filter(|text| !text.is_empty()) {
            self.parameters.insert(name.to_owned(), typed(text));
        }
    }

    /// A whole number is spelled alike whether the tool writes `10` or `10.0`. Infinity is no limit.
    pub(super) fn parameter(&mut self, name: &str, number: Option<f64>) {
        let Some(number) = number.filter(|number| number.is_finite()) else { return };
        let value = if number.fract() == 0.0 { Value::Int(number as i128) } else { number.into() };
        self.parameters.insert(name.to_owned(), value);
    }

    /// The number at the first of these paths that has one. Without any, the result is invalid.
    pub(super) fn required(&mut self, root: &Json, paths: &[&str]) -> Option<f64> {
        let number = first(root, paths).number();
        if number.is_none() {
            self.lacks(paths[0]);
        }
        number
    }

    pub(super) fn lacks(&mut self, key: &str) {
        self.missing.push(key.to_owned());
    }

    pub(super) fn invalidate(&mut self, reason: String) {
        self.fault.get_or_insert(reason);
    }

    pub(super) fn fail(&mut self, reason: String) {
        self.failure.get_or_insert(reason);
    }

    pub(super) fn rate(&mut self, name: &str, unit: &str, value: Option<f64>) {
        self.add(name, unit, Better::Higher, value);
    }

    pub(super) fn time(&mut self, name: &str, unit: &str, value: Option<f64>) {
        self.add(name, unit, Better::Lower, value);
    }

    fn add(&mut self, name: &str, unit: &str, better: Better, value: Option<f64>) {
        let Some(value) = value else { return };
        if value > 0.0 && value.is_finite() {
            self.metrics.push(Metric::new(name, value).unit(unit).better(better));
        } else {
            self.invalidate(format!("its {name} is {value}, so nothing was measured"));
        }
    }

    /// Gives samples to a metric that the test has. Returns that metric.
    pub(super) fn samples(&mut self, name: &str, samples: Vec<f64>) -> Option<&mut Metric> {
        let metric = self.metrics.iter_mut().find(|metric| metric.name == name)?;
        if samples.iter().all(|sample| sample.is_finite()) {
            metric.samples = samples.into_iter().map(Into::into).collect();
        }
        Some(metric)
    }

    fn finish(self) -> PerfResult {
        let name = match label(&self.parameters) {
            Some(label) => format!("{}[{label}]", self.kind),
            None => self.kind,
        };
        let mut result = PerfResult::new(name);
        result.parameters = self.parameters;
        result.metrics = self.metrics;
        if self.failure.is_some() {
            result.conclude(Outcome::Failed, self.failure);
        } else if !self.missing.is_empty() {
            let reason = format!("it has no number for {}", some_of(&self.missing, 4));
            result.conclude(Outcome::Invalid, Some(reason));
        } else if self.fault.is_some() {
            result.conclude(Outcome::Invalid, self.fault);
        }
        result
    }
}
