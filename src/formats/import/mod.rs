//! The results of other harnesses, recognised by their content.

mod cargo_bench;
mod criterion;
mod divan;
mod google_benchmark;
mod hyperfine;
mod junit;
mod libtest;
mod nvbench;
mod parameters;
mod pytest;
mod pytest_benchmark;
mod pytest_codspeed;
pub(crate) mod serving;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

pub(crate) use self::criterion::is_of_criterion;
use crate::formats::json::{Json, lenient};
use crate::formats::names::number_repeats;
use crate::formats::nvbench::is_nvbench;
use crate::formats::rabbit::read::is_rabbit;
use crate::formats::text_input::TextFile;
use crate::model::{Incomplete, Outcome, PerfResult, SessionProperties};
use crate::support::{Result, line_at, some_of};

pub(crate) const FORMATS: &str = "pytest-benchmark, pytest-codspeed, JUnit XML, criterion, libtest, \
    divan, Google Benchmark, hyperfine, NVBench, or a serving or collective benchmark";
/// The JSON of each of these harnesses has one of these keys near its start.
const JSON_KEYS: [&str; 6] =
    ["benchmarks", "results", "context", "devices", "machine_info", "creator"];
/// How the JSON begins of the harnesses that can write it to standard output, among other lines.
static JSON_START: LazyLock<Regex> = LazyLock::new(|| {
    let start = r#"(?m)\{\s*"context":\s*\{[^{}]*"num_cpus"|^\{\r?\n\s*"(context|results|schema_version|meta|devices|machine_info|creator)":"#;
    Regex::new(start).expect("the pattern is valid")
});

/// One run of another harness.
#[derive(Default)]
pub(crate) struct Imported {
    pub(crate) path: PathBuf,
    pub(crate) format: &'static str,
    /// The file name of the benchmark's executable, if the format states it.
    pub(crate) program: Option<String>,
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
        Self { format, session, results, ..Self::default() }
    }

    /// Stands for a file that was begun, but has nothing that tells its format.
    pub(crate) fn blank(path: &Path) -> Self {
        Self { path: path.to_owned(), ..Self::default() }
    }

    /// Its session keeps the reason, and so do the journal and the history that it goes into.
    fn incomplete(mut self, why: Option<Incomplete>) -> Self {
        if why.is_some() {
            let session = self.session.get_or_insert_default();
            session.incomplete = session.incomplete.max(why);
        }
        self
    }

    /// `warnings` are those that reading it gave.
    fn cut_off_by(self, warnings: &[String]) -> Self {
        self.incomplete(lenient::reports_cut_off(warnings).then_some(Incomplete::CutOff))
    }

    /// Takes the program's name from a path, which may be one of Windows.
    fn run_by(self, executable: &Json) -> Self {
        let name = executable.as_str().and_then(|path| path.rsplit(['/', '\\']).next());
        Self { program: name.filter(|name| !name.is_empty()).map(str::to_owned), ..self }
    }

    /// Makes all results invalid if the file states a version of its layout that is not `known`.
    fn of_version(mut self, version: &Json, known: &[f64], warnings: &mut Vec<String>) -> Self {
        if !version.is_null() && !version.number().is_some_and(|number| known.contains(&number)) {
            let reason = format!("its layout has the unknown version {version}");
            warnings.push(format!("{reason}, so no result is valid; update perfscribe"));
            for (result, _) in &mut self.results {
                result.conclude(Outcome::Invalid, Some(reason.clone()));
            }
        }
        self
    }

    /// Fills in the fields that all results share, and gives each test and metric a name of its own.
    fn completed(mut self, path: &Path, warnings: &mut Vec<String>) -> Self {
        self.path = path.to_owned();
        let mut renamed_metrics = indexmap::IndexSet::new();
        for (result, _) in &mut self.results {
            result.hostname =
                result.hostname.take().or_else(|| self.session.as_ref()?.hostname.clone());
            result.framework.get_or_insert_with(|| self.format.to_owned());
            match result.outcome {
                None if result.perf_case_name.is_empty() => {
                    result.conclude(Outcome::Invalid, Some("the file gives it no name".to_owned()))
                }
                None => result.conclude(Outcome::Passed, None),
                Some(_) => {}
            }
            if result.perf_case_name.is_empty() {
                result.perf_case_name = "unnamed".to_owned();
            }
            result.metrics.retain(|metric| !metric.name.is_empty());
            let names = result.metrics.iter_mut().map(|metric| &mut metric.name);
            renamed_metrics.extend(number_repeats(names, str::to_lowercase));
        }
        let names = self.results.iter_mut().map(|(result, _)| &mut result.perf_case_name);
        let renamed = number_repeats(names, str::to_owned);
        let mut own = Vec::from_iter(numbering_warning("tests share a name", &renamed));
        let renamed = Vec::from_iter(renamed_metrics);
        own.extend(numbering_warning("metrics share a name, ignoring case", &renamed));
        warnings.extend(about(path, own));
        self
    }
}

fn numbering_warning(what: &str, renamed: &[String]) -> Option<String> {
    (!renamed.is_empty()).then(|| {
        let names = some_of(renamed, 3);
        format!("{what}, and are numbered in their order ({names}); give each its own name")
    })
}

fn about(path: &Path, warnings: Vec<String>) -> impl Iterator<Item = String> {
    warnings.into_iter().map(move |warning| format!("{}: {warning}", path.display()))
}

/// `None` if it is no file of these harnesses.
pub(crate) fn file(path: &Path, warnings: &mut Vec<String>) -> Result<Option<Imported>> {
    let file = TextFile::open(path)?;
    let earlier = warnings.len();
    let head = String::from_utf8_lossy(&file.head()?).into_owned();
    let begins_with = |first| head.trim_ascii_start().starts_with(first);
    let json_start = JSON_START.find(&head).map(|found| found.start());
    // The logs in a RABBIT file may hold any harness's output.
    let is_own = || head.contains("perf_case_name") || is_rabbit(path);
    let is_junit = begins_with('<') && head.contains("<testsuite");
    let of_serving = if !is_junit && serving::may_begin(head.as_bytes()) && !is_own() {
        serving::read(&file, warnings)?
    } else {
        None
    };
    let imported = if of_serving.is_some() {
        of_serving
    } else if is_junit {
        Some(junit::read(&file, warnings)?)
    } else if begins_with('{') && JSON_KEYS.iter().any(|key| head.contains(&format!("\"{key}\""))) {
        json_file(&file, warnings)?
    } else if (json_start.is_none() && !cargo_bench::may_begin(&head)) || is_own() {
        None
    } else if json_start.is_some() {
        json_file(&file, warnings)?
    } else {
        cargo_bench::read(&file, warnings)?
    };
    Ok(imported.map(|imported| imported.cut_off_by(&warnings[earlier..]).completed(path, warnings)))
}

/// Whether a file of JSON or XML breaks off before it says what it holds.
pub(crate) fn is_only_begun(path: &Path) -> Result<bool> {
    /// A harness has named itself within so many bytes.
    const LONGEST_BEGINNING: usize = 4096;
    let head = TextFile::open(path)?.head()?;
    let text = head.split(|byte| *byte == 0).next().unwrap_or_default();
    let has = |mark: &[u8]| memchr::memmem::find(text, mark).is_some();
    Ok(match text.trim_ascii_start() {
        _ if text.len() > LONGEST_BEGINNING => false,
        [] => true,
        [b'{', ..] => {
            serde_json::from_slice::<serde::de::IgnoredAny>(text).is_err_and(|error| error.is_eof())
        }
        [b'<', ..] => !has(b"</") && !has(b"/>"),
        _ => false,
    })
}

fn json_file(file: &TextFile, warnings: &mut Vec<String>) -> Result<Option<Imported>> {
    let (mut text, mut own) = (lenient::read_before_hole(file, warnings)?, Vec::new());
    // A line of a log may be JSON too, but does not leave a brace open.
    let is_other_output = |before: &str| {
        !before.trim().is_empty()
            && !before.contains("\"benchmarks\":")
            && (!before.trim_start().starts_with('{')
                || before.matches('{').count() == before.matches('}').count())
    };
    let start = JSON_START.find(&text).map(|found| found.start());
    let start = start.filter(|start| is_other_output(&text[..*start]));
    if let Some(start) = start {
        // Lines keep their numbers.
        text.replace_range(..start, &"\n".repeat(line_at(&text, start) - 1));
    }
    let cleaned = google_benchmark::without_other_output(&text);
    let count = warnings.len();
    let root = lenient::parse(cleaned.as_ref().unwrap_or(&text), &file.path, warnings)?;
    let has_warned = warnings[count..].iter().any(|it| it.ends_with(lenient::OTHER_OUTPUT));
    if (start.is_some() || cleaned.is_some()) && !has_warned {
        own.push(lenient::OTHER_OUTPUT.to_owned());
    }
    drop((text, cleaned));
    let entries = root["benchmarks"].items().iter().chain(root["results"].items());
    // NVBench has a result for each state of a benchmark.
    let results = entries.map(|entry| entry["states"].items().len().max(1));
    file.result_limit()?.check(results.sum(), &file.path)?;
    let has = |list: &str, key: &str| root[list].items().iter().any(|it| it.get(key).is_some());
    let imported = if is_nvbench(&root) {
        nvbench::read(&root, &file.path, warnings).of_version(
            &root["meta"]["version"]["json"]["major"],
            &[0.0, 1.0],
            &mut own,
        )
    } else if pytest_codspeed::is_codspeed(&root) {
        pytest_codspeed::read(&root, &mut own)
    } else if root.get("machine_info").is_some() || has("benchmarks", "stats") {
        pytest_benchmark::read(&root, &mut own)
    } else if root["context"].get("num_cpus").is_some() || has("benchmarks", "real_time") {
        google_benchmark::read(&root, &mut own)
    } else if has("results", "command") || root["metadata"].get("hyperfine_version").is_some() {
        hyperfine::read(&root, &mut own)
    } else {
        return Ok(None);
    };
    warnings.extend(about(&file.path, own));
    Ok(Some(imported))
}

/// The results of criterion below a directory, if there are any.
pub(crate) fn criterion(dir: &Path, warnings: &mut Vec<String>) -> Option<Imported> {
    let earlier = warnings.len();
    let imported = criterion::read(dir, warnings).cut_off_by(&warnings[earlier..]);
    Some(imported.completed(dir, warnings)).filter(|imported| !imported.results.is_empty())
}

fn whole_items(list: &Json) -> impl Iterator<Item = &Json> {
    list.items().iter().filter(|item| item.is_whole())
}

/// Parameters as `batch=8,mode=fast`.
fn settings(object: &Json) -> Option<String> {
    let setting = |(name, value): &(String, Json)| {
        let value = value.get("value").unwrap_or(value);
        format!("{name}={}", value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    };
    let mut settings = Vec::from_iter(object.as_object()?.iter().map(setting));
    settings.sort();
    Some(settings.join(",")).filter(|text| !text.is_empty())
}

/// What is no number counts as NaN, for which many writers put null.
fn numbers(list: &Json) -> Vec<f64> {
    list.items().iter().map(|item| item.number().unwrap_or(f64::NAN)).collect()
}

/// Makes a result invalid if one of these counts of rounds or iterations is not positive.
fn check_counts<'a>(result: &mut PerfResult, counts: impl IntoIterator<Item = &'a Json>) {
    if counts.into_iter().filter_map(Json::number).any(|count| count <= 0.0) {
        result.conclude(Outcome::Invalid, Some("it ran no iteration".to_owned()));
    }
}
