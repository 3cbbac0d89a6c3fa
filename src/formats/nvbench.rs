//! NVBench's JSON, of any generation, and its sample files.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use serde_json::Value as Json;

use crate::formats::json::loose::Loose;
use crate::formats::rabbit::numbered;
use crate::model::{Better, Metric, Outcome, PerfResult, device_subtype};
use crate::support::{Error, IoContext, Result, in_time};

/// What files before 2022 have in the place of a tag.
const TITLES: [(&str, &str); 6] = [
    ("Number of Samples (Cold)", "nv/cold/sample_size"),
    ("Average GPU Time (Cold)", "nv/cold/time/gpu/mean"),
    ("Average CPU Time (Cold)", "nv/cold/time/cpu/mean"),
    ("GPU Relative Standard Deviation (Cold)", "nv/cold/time/gpu/stdev/relative"),
    ("CPU Relative Standard Deviation (Cold)", "nv/cold/time/cpu/stdev/relative"),
    ("Average GPU Time (Batch)", "nv/batch/time/gpu/mean"),
];
/// Each metric with the start of its tags. Samples belong to the first that a state has.
const TIMES: [(&str, &str); 4] = [
    ("gpu_time", "nv/cold/time/gpu"),
    ("cpu_time", "nv/cold/time/cpu"),
    ("cpu_time", "nv/cpu_only/time/cpu"),
    ("batch_gpu_time", "nv/batch/time/gpu"),
];
const SAMPLE_TAGS: [&str; 2] =
    ["nv/json/bin:nv/cold/sample_times", "nv/json/bin:nv/cpu_only/sample_times"];

/// One benchmark with one value of each axis.
pub(crate) struct State {
    pub(crate) file: PathBuf,
    pub(crate) benchmark: String,
    pub(crate) name: String,
    /// From 1, among the file's states with these names.
    pub(crate) occurrence: u64,
    pub(crate) skip_reason: Option<String>,
    device: Option<String>,
    is_cpu_only: bool,
    figures: HashMap<String, f64>,
    /// Whether its noise is in percent, and not a ratio.
    has_percentages: bool,
    /// The recorded path and count.
    pub(crate) sample_file: Option<(String, u64)>,
}

/// The members of an object, or the items of a list under the first of these keys that each has.
fn named<'a>(collection: &'a Json, keys: &[&str]) -> Vec<(&'a str, &'a Json)> {
    let name = |item: &'a Json| keys.iter().find_map(|key| item[key].as_str()).unwrap_or_default();
    match collection {
        Json::Object(members) => {
            members.iter().map(|(name, member)| (name.as_str(), member)).collect()
        }
        list => list.items().iter().map(|item| (name(item), item)).collect(),
    }
}

/// A summary's typed value, wherever its generation keeps it.
fn field<'a>(summary: &'a Json, name: &str) -> &'a Json {
    let mut listed = summary["data"].items().iter().chain(summary["values"].items());
    &listed.find(|item| item["name"] == name).unwrap_or(&summary[name])["value"]
}

pub(crate) fn is_nvbench(root: &Json) -> bool {
    root["benchmarks"].items().iter().any(|benchmark| benchmark.get("states").is_some())
        || root["meta"]["version"].get("nvbench").is_some()
}

pub(crate) fn states(root: &Json, file: &Path) -> Vec<State> {
    let (mut states, mut seen) = (Vec::new(), HashMap::new());
    for benchmark in root["benchmarks"].items() {
        let title = benchmark["name"].as_str().unwrap_or("unnamed");
        for (name, state) in named(&benchmark["states"], &["name", "description"])
            .into_iter()
            .filter(|(_, state)| state.is_whole())
        {
            let summaries = named(&state["summaries"], &["tag", "name"]);
            let figure = |(key, summary): &(&str, &Json)| {
                let tag =
                    TITLES.iter().find(|(title, _)| title == key).map_or(*key, |(_, tag)| tag);
                Some((tag.to_owned(), field(summary, "value").number()?))
            };
            let sample_file = summaries
                .iter()
                .filter(|(tag, _)| SAMPLE_TAGS.contains(tag))
                .find_map(|(_, summary)| {
                    field(summary, "filename").text().zip(
                        field(summary, "size")
                            .number()
                            .map(|size| size as u64)
                            .filter(|size| *size > 0),
                    )
                });
            let is_cpu_only = summaries.iter().any(|(tag, _)| tag.contains("nv/cpu_only/"));
            let device = root["devices"]
                .items()
                .iter()
                .find(|device| !is_cpu_only && device["id"] == state["device"]);
            states.push(State {
                file: file.to_owned(),
                benchmark: title.to_owned(),
                name: name.to_owned(),
                occurrence: *seen.entry((title, name)).and_modify(|count| *count += 1).or_insert(1),
                skip_reason: (state["is_skipped"] == true)
                    .then(|| state["skip_reason"].text().unwrap_or_default()),
                device: device.and_then(|device| device["name"].text()),
                is_cpu_only,
                figures: summaries.iter().filter_map(figure).collect(),
                // The default limit was 0.5 until ratios came, and 0.005 from then on.
                has_percentages: state.get("description").is_some()
                    && state["max_noise"].number() >= Some(0.1),
                sample_file,
            });
        }
    }
    states
}

impl State {
    /// Its name, numbered if that is needed to tell it from another's.
    pub(crate) fn distinct_name(&self) -> String {
        numbered(&self.name, self.occurrence)
    }

    fn figure(&self, tags: &str, statistic: &str) -> Option<f64> {
        self.figures.get(&format!("{tags}/{statistic}")).copied().filter(|value| value.is_finite())
    }

    fn main_time(&self) -> (&'static str, &'static str) {
        let fallback = TIMES[if self.is_cpu_only { 2 } else { 0 }];
        TIMES
            .into_iter()
            .find(|(_, tags)| self.sample_file.is_none() && self.figure(tags, "mean").is_some())
            .unwrap_or(fallback)
    }

    /// A summary of the time that its samples are of, such as `median`.
    pub(crate) fn summary(&self, statistic: &str) -> Option<f64> {
        self.figure(self.main_time().1, statistic)
    }

    /// The standard deviation over the mean, by its summaries.
    pub(crate) fn noise(&self) -> Option<f64> {
        self.summary("stdev/relative")
            .map(|noise| if self.has_percentages { noise / 100.0 } else { noise })
    }

    pub(crate) fn sample_count(&self) -> Option<u64> {
        self.figure(if self.is_cpu_only { "nv/cpu_only" } else { "nv/cold" }, "sample_size")
            .map(|count| count as u64)
    }

    /// Where the sample file may be, the likeliest first. A stale file may lie where the path leads.
    fn places(&self, recorded: &str) -> Vec<PathBuf> {
        let (dir, recorded) = (
            self.file.parent().unwrap_or(Path::new("")),
            PathBuf::from(recorded.replace('\\', "/")),
        );
        let parts = Vec::from_iter(&recorded);
        let ending = |count: usize| PathBuf::from_iter(&parts[parts.len().saturating_sub(count)..]);
        let mut own_folder = if self.file.extension().is_some_and(|end| end == "gz") {
            self.file.with_extension("")
        } else {
            self.file.clone()
        }
        .into_os_string();
        own_folder.push("-bin");
        let is_usual =
            recorded.parent().is_some_and(|folder| folder.to_string_lossy().ends_with("-bin"));
        let renamed = is_usual.then(|| Path::new(&own_folder).join(ending(1)));
        let moved = is_usual.then(|| dir.join(ending(2)));
        let others = [
            dir.join(&recorded),
            dir.join(ending(2)),
            dir.join("..").join(&recorded),
            recorded.clone(),
        ];
        renamed
            .into_iter()
            .chain(moved)
            .chain(others)
            .chain((!is_usual).then(|| dir.join(ending(1))))
            .collect()
    }

    /// In seconds, in the order in which they were measured. Empty if none were written.
    pub(crate) fn samples(&self) -> Result<Vec<f32>> {
        let Some((recorded, count)) = &self.sample_file else { return Ok(Vec::new()) };
        let places = self.places(recorded);
        let Some((path, length)) = places.iter().find_map(|path| {
            Some((path, path.metadata().ok().filter(|found| found.is_file())?.len()))
        }) else {
            return Err(Error::unusable(
                Path::new(recorded),
                format!(
                    "this sample file of {} is missing, also as {}",
                    self.file.display(),
                    places[0].display()
                ),
            ));
        };
        if count.checked_mul(4) != Some(length) {
            return Err(Error::unusable(
                path,
                format!(
                    "it has {length} bytes, but {} gives it {count} samples of 4",
                    self.file.display()
                ),
            ));
        }
        let (mut file, mut samples) = (
            BufReader::with_capacity(64 << 10, File::open(path).cannot("read", path)?),
            Vec::new(),
        );
        samples
            .try_reserve_exact(*count as usize)
            .map_err(|_| Error::unusable(path, "its samples do not fit in memory"))?;
        while let (whole @ [_, ..], _) = file.fill_buf().cannot("read", path)?.as_chunks() {
            samples.extend(whole.iter().copied().map(f32::from_le_bytes));
            let used = size_of_val(whole);
            file.consume(used);
        }
        Ok(samples)
    }

    /// A warning if the samples have another mean than its summary, as those of a later run would.
    pub(crate) fn doubt(&self, mean: f64) -> Option<String> {
        let own = self.summary("mean").filter(|own| (mean / own - 1.0).abs() > 0.01)?;
        Some(format!(
            "{}: the samples of {} {} have the mean {}, but its summary says {}; a later run may have replaced them",
            self.file.display(),
            self.benchmark,
            self.distinct_name(),
            in_time(mean),
            in_time(own)
        ))
    }

    /// The warning for a sample file that cannot be used.
    pub(crate) fn falls_back(&self, error: &Error) -> String {
        format!("{error}. {} {} falls back to its summaries", self.benchmark, self.distinct_name())
    }

    /// Each time is its median, or its mean where neither samples nor summaries give that.
    pub(crate) fn result(&self, sampled: Option<Metric>) -> PerfResult {
        let label = self.distinct_name();
        let mut result = PerfResult::new(if label.is_empty() {
            self.benchmark.clone()
        } else {
            format!("{}[{label}]", self.benchmark)
        });
        let summarised = |(name, tags): (&str, &str)| {
            Some(Metric::new(name, self.figure(tags, "median").or(self.figure(tags, "mean"))?))
        };
        let sampled =
            sampled.map(|metric| Metric { name: self.main_time().0.to_owned(), ..metric });
        for metric in TIMES.into_iter().filter_map(summarised).chain(sampled) {
            result.put_metric(metric.unit("s").better(Better::Lower));
        }
        (result.framework, result.device_subtype) =
            (Some("nvbench".to_owned()), self.device.as_deref().and_then(device_subtype));
        match self.skip_reason.clone() {
            Some(reason) if reason.starts_with("Unexpected error") => {
                result.conclude(Outcome::Failed, Some(reason))
            }
            Some(reason) => result.conclude(Outcome::Skipped, Some(reason)),
            None if result.metrics.is_empty() => {
                result.conclude(Outcome::Invalid, Some("it has no timings".to_owned()))
            }
            None => result.conclude(Outcome::Passed, None),
        }
        result
    }
}

/// A metric of the samples that are finite, each as its shortest decimal.
pub(crate) fn metric_of(samples: &[f32]) -> Option<Metric> {
    let widen = |sample: &f32| {
        zmij::Buffer::new().format_finite(*sample).parse().unwrap_or(f64::from(*sample))
    };
    Some(Metric::from_samples("", samples.iter().filter(|sample| sample.is_finite()).map(widen)))
        .filter(|metric| !metric.samples.is_empty())
}
