//! criterion's folders. Their names are mangled, so a benchmark's name comes from its file.

use std::path::Path;

use walkdir::WalkDir;

use super::{Imported, numbers, parameters};
use crate::formats::json::{Json, lenient};
use crate::formats::names::label_repeats;
use crate::formats::text_input::TextFile;
use crate::formats::timings::{Zero, central, check_times, in_seconds};
use crate::model::{Better, Metric, PerfResult, SessionProperties};

/// From a project down through `target/criterion`, a name of three parts, and `new`.
const DEEPEST: usize = 6;
const FILES: [&str; 4] = ["benchmark.json", "sample.json", "estimates.json", "tukey.json"];
const THROUGHPUTS: [(&str, &str); 4] = [
    ("Bytes", "bytes/s"),
    ("BytesDecimal", "bytes/s"),
    ("Bits", "bits/s"),
    ("Elements", "elements/s"),
];

pub(super) fn read(dir: &Path, warnings: &mut Vec<String>) -> Imported {
    let entries = WalkDir::new(dir).max_depth(DEEPEST).sort_by_file_name().into_iter().flatten();
    // A saved baseline counts if it is the very folder that was named.
    let folders = entries.filter(|entry| match entry.depth() {
        0 => dir.ends_with("new") || dir.join("estimates.json").exists(),
        _ => entry.file_name() == "new" && entry.file_type().is_dir(),
    });
    let mut found = Vec::from_iter(folders.filter_map(|it| benchmark(it.path(), dir, warnings)));
    label_repeats(found.iter_mut().map(|(result, home)| (&mut result.perf_case_name, home.take())));
    Imported::of("criterion", SessionProperties::default(), found.into_iter().map(|it| it.0))
}

/// Whether a file is one of those that criterion keeps for a benchmark or a baseline.
pub(crate) fn is_of_criterion(path: &Path) -> bool {
    FILES.iter().chain(&["raw.csv"]).any(|name| path.ends_with(name))
        && path.with_file_name("estimates.json").exists()
}

/// A folder's result, and the path from `top` to its criterion directory. `None` if it is another tool's.
fn benchmark(
    folder: &Path,
    top: &Path,
    warnings: &mut Vec<String>,
) -> Option<(PerfResult, Option<String>)> {
    let mut problems = Vec::new();
    let mut json = |name: &str| {
        let path = Some(folder.join(name)).filter(|path| path.exists());
        let read =
            |path| TextFile::found(path).and_then(|file| lenient::read(&file, &mut problems));
        let read = path.as_deref().map_or(Ok(Json::Null), read);
        read.map_err(|error| problems.push(error.to_string())).unwrap_or_default()
    };
    let mut about = json("benchmark.json");
    if about["full_id"].is_null() {
        about = json("../base/benchmark.json");
    }
    let name = about["full_id"].text();
    if name.is_none() && FILES.iter().filter(|name| folder.join(name).exists()).count() < 2 {
        return None;
    }
    let time = time(&json("sample.json"), &json("estimates.json"));
    warnings.append(&mut problems);

    let parts = folder.strip_prefix(top).ok().and_then(Path::parent).into_iter().flatten();
    let parts = Vec::from_iter(parts.map(|part| part.to_string_lossy()));
    let name = name.unwrap_or_else(|| {
        let start = parts.iter().rposition(|part| part == "criterion").map_or(0, |at| at + 1);
        let (path, name) = (folder.display(), parts[start..].join("/"));
        warnings.push(format!("{path}: no benchmark.json names it, so it goes by its folder"));
        name
    });
    let own_parts = about["directory_name"].as_str().unwrap_or(&name).split('/').count();
    let home = Some(parts[..parts.len().saturating_sub(own_parts)].join("/"));
    let mut result = PerfResult::new(name);
    result.parameters = parameters::of_criterion(&about);
    let rate = time.as_ref().and_then(|time| rate(&about["throughput"], time));
    result.metrics = time.into_iter().chain(rate).collect();
    check_times(&mut result, "time", Zero::MeasuredNothing);
    Some((result, home.filter(|home| !home.is_empty())))
}

/// Before 0.3, the samples were a pair of lists, and the estimates had capitals.
fn time(sample: &Json, estimates: &Json) -> Option<Metric> {
    let list = |key: &str, index: usize| numbers(sample.get(key).unwrap_or(&sample[index]));
    let (counts, batches) = (list("iters", 0), list("times", 1));
    let is_whole = counts.len() == batches.len();
    let samples = batches.iter().zip(counts).filter(|_| is_whole);
    let samples = samples.map(|(nanoseconds, count)| nanoseconds / count / 1e9).collect();
    let [median, mean] = [["median", "Median"], ["mean", "Mean"]].map(|keys| {
        Some(keys.iter().find_map(|key| estimates[*key]["point_estimate"].number())? / 1e9)
    });
    central("time", samples, median, mean).map(in_seconds)
}

fn rate(throughput: &Json, time: &Metric) -> Option<Metric> {
    let amount =
        THROUGHPUTS.into_iter().find_map(|(key, unit)| Some((throughput[key].number()?, unit)));
    let (amount, unit) =
        amount.or(throughput["ElementsAndBytes"]["bytes"].number().zip(Some("bytes/s")))?;
    let rate = match &time.samples[..] {
        [] => Metric::new("throughput", amount / time.value.as_f64()),
        times => Metric::from_samples("throughput", times.iter().map(|it| amount / it.as_f64())),
    };
    Some(rate.unit(unit).better(Better::Higher))
}
