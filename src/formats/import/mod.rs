//! The results of other harnesses, recognised by their content.

mod criterion;
mod google_benchmark;
mod hyperfine;
mod junit;
mod pytest_benchmark;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::Value as Json;

use crate::formats::json::lenient;
use crate::formats::json::lenient::LenientJson;
use crate::formats::nvbench;
use crate::formats::text_input::TextFile;
use crate::model::{Better, Metric, Outcome, PerfResult, SessionProperties};
use crate::support::Result;

pub(crate) const FORMATS: &str =
    "pytest-benchmark, JUnit XML, criterion, Google Benchmark, hyperfine or NVBench";
/// The JSON of each of these harnesses has one of these keys near its start.
const JSON_KEYS: [&str; 5] = ["benchmarks", "results", "context", "devices", "machine_info"];

/// One run of another harness.
#[derive(Default)]
pub(crate) struct Imported {
    pub(crate) path: PathBuf,
    pub(crate) format: &'static str,
    /// What the file says of its machine, if anything.
    pub(crate) session: Option<SessionProperties>,
    pub(crate) results: Vec<(PerfResult, CapturedOutput)>,
}

/// A test's standard output and error.
#[derive(Default)]
pub(crate) struct CapturedOutput([String; 2]);

impl CapturedOutput {
    /// The streams that are not empty, with the names of their sections in a log.
    pub(crate) fn sections(self) -> impl Iterator<Item = (&'static str, String)> {
        ["stdout", "stderr"].into_iter().zip(self.0).filter(|(_, text)| !text.is_empty())
    }
}

impl Imported {
    fn of(
        format: &'static str,
        session: SessionProperties,
        results: impl IntoIterator<Item = PerfResult>,
    ) -> Self {
        let results = results.into_iter().map(|result| (result, Default::default())).collect();
        let session = Some(session).filter(|session| *session != SessionProperties::default());
        Self { format, session, results, path: PathBuf::new() }
    }

    /// Fills in the fields that all results share, and replaces or drops unusable names.
    fn completed(mut self, path: &Path) -> Self {
        self.path = path.to_owned();
        for (result, _) in &mut self.results {
            result.hostname =
                result.hostname.take().or_else(|| self.session.as_ref()?.hostname.clone());
            result.framework.get_or_insert_with(|| self.format.to_owned());
            if result.perf_case_name.is_empty() {
                result.perf_case_name = "unnamed".to_owned();
            }
            let (metrics, mut seen) = (&mut result.metrics, HashSet::new());
            metrics.retain(|metric| !metric.name.is_empty() && seen.insert(metric.identity()));
            if result.outcome.is_none() {
                result.conclude(Outcome::Passed, None);
            }
        }
        self
    }
}

/// `None` if it is no file of these harnesses.
pub(crate) fn file(path: &Path, warnings: &mut Vec<String>) -> Result<Option<Imported>> {
    let file = TextFile::open(path)?;
    let head = file.head()?;
    let has = |text: &str| memchr::memmem::find(&head, text.as_bytes()).is_some();
    let imported = match head.trim_ascii_start().first() {
        Some(b'<') if has("<testsuite") => Some(junit::read(&file, warnings)?),
        Some(b'{') if JSON_KEYS.iter().any(|key| has(&format!("\"{key}\""))) => {
            from_json(&lenient::read(&file, warnings)?, path, warnings)
        }
        _ => None,
    };
    Ok(imported.map(|imported| imported.completed(path)))
}

fn from_json(root: &Json, path: &Path, warnings: &mut Vec<String>) -> Option<Imported> {
    let has = |list: &str, key: &str| root[list][0].get(key).is_some();
    if nvbench::is_nvbench(root) {
        let result = |state: nvbench::State| {
            let samples =
                state.samples().map_err(|error| warnings.push(state.fallback_warning(&error)));
            let samples = samples.unwrap_or_default();
            warnings.extend(state.mean_warning(crate::support::mean_and_deviation(&samples).0));
            state.result(nvbench::metric_of(&samples))
        };
        let results = nvbench::states(root, path).into_iter().map(result);
        Some(Imported::of("nvbench", SessionProperties::default(), results))
    } else if root.get("machine_info").is_some() || has("benchmarks", "stats") {
        Some(pytest_benchmark::read(root))
    } else if root["context"].get("num_cpus").is_some() || has("benchmarks", "real_time") {
        Some(google_benchmark::read(root, path, warnings))
    } else {
        has("results", "command").then(|| hyperfine::read(root))
    }
}

/// The results of criterion below a directory, if there are any.
pub(crate) fn criterion(dir: &Path, warnings: &mut Vec<String>) -> Option<Imported> {
    Some(criterion::read(dir, warnings).completed(dir))
        .filter(|imported| !imported.results.is_empty())
}

fn whole_items(list: &Json) -> impl Iterator<Item = &Json> {
    list.items().iter().filter(|item| item.is_whole())
}

fn numbers(list: &Json) -> Vec<f64> {
    list.items().iter().filter_map(LenientJson::number).collect()
}

/// A metric of the samples or, if there are none, of the harness's own summary.
fn sampled(name: &str, samples: Vec<f64>, summary: Option<f64>) -> Option<Metric> {
    if samples.is_empty() {
        summary.map(|value| Metric::new(name, value))
    } else {
        Some(Metric::from_samples(name, samples))
    }
}

fn in_seconds(metric: Metric) -> Metric {
    metric.unit("s").better(Better::Lower)
}
