//! criterion's folders. Their names are mangled, so a benchmark's name comes from its file.

use std::path::Path;

use walkdir::WalkDir;

use super::{Imported, in_seconds, numbers, sampled};
use crate::formats::json::lenient;
use crate::formats::json::lenient::LenientJson;
use crate::formats::text_input::TextFile;
use crate::model::{Better, PerfResult, SessionProperties};
use crate::support::{Error, Result};

/// From a project down through `target/criterion`, a name of three parts, and `new`.
const DEEPEST: usize = 7;
const THROUGHPUTS: [(&str, &str); 4] = [
    ("Bytes", "bytes/s"),
    ("BytesDecimal", "bytes/s"),
    ("Bits", "bits/s"),
    ("Elements", "elements/s"),
];

pub(super) fn read(dir: &Path, warnings: &mut Vec<String>) -> Imported {
    let entries = WalkDir::new(dir).max_depth(DEEPEST).sort_by_file_name().into_iter().flatten();
    // A saved baseline counts if it is the very folder that was named.
    let files = entries.filter(|entry| {
        entry.path().ends_with("new/benchmark.json")
            || (entry.depth() == 1
                && entry.file_name() == "benchmark.json"
                && dir.join("estimates.json").exists())
    });
    let results = files.filter_map(|entry| {
        result(entry.path(), warnings).map_err(|error| warnings.push(error.to_string())).ok()
    });
    Imported::of("criterion", SessionProperties::default(), results)
}

fn result(path: &Path, warnings: &mut Vec<String>) -> Result<PerfResult> {
    let mut json = |name: &str| {
        TextFile::open(&path.with_file_name(name)).and_then(|file| lenient::read(&file, warnings))
    };
    let benchmark = json("benchmark.json")?;
    let name =
        benchmark["full_id"].text().ok_or_else(|| Error::unusable(path, "it has no full_id"))?;
    let batches = json("sample.json").unwrap_or_default();
    let batches = numbers(&batches["times"]).into_iter().zip(numbers(&batches["iters"]));
    let samples = batches.map(|(nanoseconds, count)| nanoseconds / count / 1e9);
    let estimates = json("estimates.json").unwrap_or_default();
    let estimate = estimates["median"]["point_estimate"].number().map(|nanos| nanos / 1e9);
    let time = sampled("time", samples.collect(), estimate).ok_or_else(|| {
        Error::unusable(path, "neither sample.json nor estimates.json beside it has a time")
    })?;
    let throughput = &benchmark["throughput"];
    let amount =
        THROUGHPUTS.into_iter().find_map(|(key, unit)| Some((throughput[key].number()?, unit)));
    let amount = amount.or(throughput["ElementsAndBytes"]["bytes"].number().zip(Some("bytes/s")));
    let rate = amount.and_then(|(amount, unit)| {
        let rates = time.samples.iter().map(|seconds| amount / seconds.as_f64()).collect();
        sampled("throughput", rates, Some(amount / time.value.as_f64()))
            .map(|metric| metric.unit(unit).better(Better::Higher))
    });
    let metrics = [in_seconds(time)].into_iter().chain(rate).collect();
    Ok(PerfResult { metrics, ..PerfResult::new(name) })
}
