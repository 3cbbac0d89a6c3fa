//! Random suites, and the containers that can hold their runs.

use std::fs::File;
use std::path::{Path, PathBuf};

use proptest::prelude::*;

use crate::dataset::files::{csv_out, parquet_out};
use crate::dataset::store::Store;
use crate::dataset::{Labels, Table};
use crate::ingest::{Reading, Tables};
use crate::journal::Settings;
use crate::judge::compare::{Comparison, Gate};
use crate::judge::history::History;
use crate::model::{Metric, Outcome, PerfResult, SessionProperties, Timestamp};
use crate::session::Recorder;
use crate::support::{DAY, Progress};

const FIRST_NIGHT: i64 = 20_500 * DAY;
pub(super) const HOUR: i64 = DAY / 24;

/// One run before it is recorded.
#[derive(Debug, Clone)]
pub(super) struct PlannedRun {
    pub(super) night: usize,
    /// What tells it from the other runs of its night, in its id and its folder.
    pub(super) name: &'static str,
    pub(super) session: SessionProperties,
    /// Each test with its metric, or with none if it fails.
    pub(super) tests: Vec<(String, Option<Metric>)>,
}

impl PlannedRun {
    pub(super) fn new(night: usize, tests: Vec<(String, Option<Metric>)>) -> Self {
        let session = SessionProperties {
            start_timestamp: Some(Timestamp::from_unix_micros(
                FIRST_NIGHT + night as i64 * DAY + 123_456,
            )),
            trt_change_id: format!("commit{night}").into(),
            trt_branch: Some("main".to_owned()),
            hostname: Some("host".to_owned()),
            ..SessionProperties::default()
        };
        Self { night, name: "run", session, tests }
    }

    pub(super) fn delay(&mut self, microseconds: i64) {
        let start = self.session.start_timestamp.map_or(0, Timestamp::unix_micros);
        self.session.start_timestamp = Some(Timestamp::from_unix_micros(start + microseconds));
    }

    pub(super) fn record(&self, folder: &Path) {
        let run_id = Some(format!("{}-{}", self.name, self.night));
        let recorder = Recorder::open(
            folder,
            &Settings { run_id, journal_only: Some(true), ..Settings::default() },
        )
        .unwrap();
        recorder.session(self.session.clone(), Vec::new()).unwrap();
        for (name, metric) in &self.tests {
            let mut result =
                PerfResult { metrics: Vec::from_iter(metric.clone()), ..PerfResult::new(name) };
            result.conclude(if metric.is_some() { Outcome::Passed } else { Outcome::Failed }, None);
            recorder.finish(recorder.number(), result, Vec::new(), Some(Vec::new())).unwrap();
        }
        recorder.close().unwrap();
    }
}

pub(super) fn latency(milliseconds: f64) -> Option<Metric> {
    Some(Metric::new("latency", milliseconds).unit("ms"))
}

/// One test over the nights.
#[derive(Debug, Clone)]
struct Course {
    metric: Metric,
    /// From this night on, its values are so many times as high.
    step: (usize, f64),
    fails_on: usize,
    noise: Vec<f64>,
}

fn course(nights: usize) -> impl Strategy<Value = Course> {
    let metrics = vec![
        Metric::new("latency", 10).unit("ms"),
        Metric::new("DECODE_TIME", 10).unit("ms").absolute_threshold(3),
        Metric::new("throughput", 10).unit("tok/s").threshold(0.3),
        Metric::new("score", 10),
    ];
    let factors = vec![1.0, 0.5, 1.2, 1.48, 2.0];
    let noise = prop::collection::vec(0.99..1.01, nights);
    (
        prop::sample::select(metrics),
        (1..nights, prop::sample::select(factors)),
        0..3 * nights,
        noise,
    )
        .prop_map(|(metric, step, fails_on, noise)| Course { metric, step, fails_on, noise })
}

/// The runs of some nights, each with three tests in the environments `gcc` and `clang`.
pub(super) fn nights() -> impl Strategy<Value = Vec<PlannedRun>> {
    let runs = |courses: Vec<Course>| {
        let mut runs = Vec::new();
        for night in 0..courses[0].noise.len() {
            for (environment, courses) in ["gcc", "clang"].into_iter().zip(courses.chunks(3)) {
                let test = |(index, course): (usize, &Course)| {
                    let factor = if night >= course.step.0 { course.step.1 } else { 1.0 };
                    let value = (10.0 * factor * course.noise[night]).into();
                    let metric = (night != course.fails_on)
                        .then(|| Metric { value, ..course.metric.clone() });
                    (format!("test{index}"), metric)
                };
                let mut run =
                    PlannedRun::new(night, courses.iter().enumerate().map(test).collect());
                run.name = environment;
                run.session.environment = Some(environment.to_owned());
                run.session.batch = Some(format!("night{night}"));
                runs.push(run);
            }
        }
        runs
    };
    (3..14_usize).prop_flat_map(|nights| prop::collection::vec(course(nights), 6)).prop_map(runs)
}

/// Writes what some paths hold as a table, in CSV or Parquet by the file's name.
pub(super) fn export(paths: &[PathBuf], file: PathBuf) -> PathBuf {
    let table = Table::joined(
        Tables::of(paths, &Reading::of_rows(&[], &Progress::default())).unwrap().tables,
    );
    let out = File::create(&file).unwrap();
    let is_csv = file.extension().is_some_and(|ending| ending == "csv");
    if is_csv { csv_out::write(&table, out) } else { parquet_out::write(&table, None, out) }
        .unwrap();
    file
}

/// Adds each path by itself.
pub(super) fn history_of<'a>(
    paths: impl IntoIterator<Item = &'a PathBuf>,
    folder: PathBuf,
) -> PathBuf {
    let store = Store::create(&folder).unwrap();
    for path in paths {
        store.add(std::slice::from_ref(path), &Labels::default()).unwrap();
    }
    folder
}

pub(super) fn compare(base: &[PathBuf], new: &[PathBuf]) -> Comparison {
    Gate::default().compare(base, new).unwrap()
}

/// All that the two commands say of each series, but for the notes.
pub(super) fn verdicts(base: &[PathBuf], new: &[PathBuf]) -> Vec<String> {
    let comparison = compare(base, new);
    let rows = comparison.rows.iter().map(|row| {
        let figures = (row.base, row.new, row.interval, row.runs);
        format!("{} {:?} {} {:?} {figures:?}", row.name, row.environment, row.metric, row.verdict)
    });
    let findings = History::load(base, None).unwrap().changes(&Gate::default());
    let changes = findings.changes.iter().chain(&findings.suspects).map(|change| {
        let figures = (
            &change.commits,
            change.before,
            change.after,
            change.direction,
            change.status,
            change.new,
        );
        format!("{} {:?} {} {figures:?}", change.name, change.environment, change.metric)
    });
    let mut all: Vec<String> = rows.chain(changes).chain([comparison.conclusion()]).collect();
    all.sort();
    all
}
