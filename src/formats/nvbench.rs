//! NVBench's JSON, of any version, and its sample files.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use crate::formats::json::Json;
use crate::formats::rabbit::numbered;
use crate::formats::timings::{Zero, as_median, central, check_times, in_seconds};
use crate::model::{Better, Map, Metric, Outcome, PerfResult, Value, device_subtype};
use crate::support::{Error, IoContext, Result, in_time, mean, open_regular};

/// What files before 2022 have in the place of a tag.
const TITLES: [(&str, &str); 8] = [
    ("Number of Samples (Cold)", "nv/cold/sample_size"),
    ("Average GPU Time (Cold)", "nv/cold/time/gpu/mean"),
    ("Average CPU Time (Cold)", "nv/cold/time/cpu/mean"),
    ("GPU Relative Standard Deviation (Cold)", "nv/cold/time/gpu/stdev/relative"),
    ("CPU Relative Standard Deviation (Cold)", "nv/cold/time/cpu/stdev/relative"),
    ("Average GPU Time (Batch)", "nv/batch/time/gpu/mean"),
    ("Element Throughput", "nv/cold/bw/item_rate"),
    ("Average Global Memory Throughput", "nv/cold/bw/global/bytes_per_second"),
];
/// Each rate's metric, the end of its tag, and its unit.
const RATES: [(&str, &str, &str); 2] =
    [("throughput", "bw/item_rate", "items/s"), ("bandwidth", "bw/global/bytes_per_second", "B/s")];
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
    pub(crate) axes: Map,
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
    let name = |item: &'a Json| keys.iter().find_map(|key| item[*key].as_str()).unwrap_or_default();
    match collection {
        Json::Object(map) => map.iter().map(|(name, member)| (name.as_str(), member)).collect(),
        list => list.items().iter().map(|item| (name(item), item)).collect(),
    }
}

/// Finds a value of a summary, which each version of the format keeps in another place.
fn field<'a>(summary: &'a Json, name: &str) -> &'a Json {
    let mut listed = summary["data"].items().iter().chain(summary["values"].items());
    &listed.find(|item| item["name"] == name).unwrap_or(&summary[name])["value"]
}

fn figure((key, summary): &(&str, &Json)) -> Option<(String, f64)> {
    let tag = TITLES.iter().find(|(title, _)| title == key).map_or(*key, |(_, tag)| tag);
    Some((tag.to_owned(), field(summary, "value").number()?))
}

/// An axis and its value. Later versions put numbers in quotes, and `type` tells them from text.
fn axis((name, axis): &(&str, &Json)) -> Option<(String, Value)> {
    let value = &axis["value"];
    let number = match axis["type"].as_str() {
        Some("int64") => value.as_i64().or_else(|| value.as_str()?.parse().ok()).map(Value::from),
        Some("float64") => value.number().map(Value::from),
        _ => value.as_i64().map(Value::from).or(value.as_f64().map(Value::from)),
    };
    Some(((*name).to_owned(), number.or(value.as_str().map(Value::from))?))
        .filter(|_| !name.is_empty())
}

fn sample_file((tag, summary): &(&str, &Json)) -> Option<(String, u64)> {
    let count = field(summary, "size").number()? as u64;
    field(summary, "filename").text().zip((count > 0 && SAMPLE_TAGS.contains(tag)).then_some(count))
}

pub(crate) fn is_nvbench(root: &Json) -> bool {
    root["benchmarks"].items().iter().any(|benchmark| benchmark.get("states").is_some())
        || root["meta"]["version"].get("nvbench").is_some()
}

pub(crate) fn states(root: &Json, file: &Path) -> Vec<State> {
    let (mut states, mut seen) = (Vec::new(), HashMap::new());
    for benchmark in root["benchmarks"].items() {
        let title = benchmark["name"].as_str().unwrap_or("unnamed");
        let all = named(&benchmark["states"], &["name", "description"]);
        for (name, state) in all.into_iter().filter(|(_, state)| state.is_whole()) {
            let summaries = named(&state["summaries"], &["tag", "name"]);
            let is_cpu_only = summaries.iter().any(|(tag, _)| tag.contains("nv/cpu_only/"));
            let mut devices = root["devices"].items().iter();
            let device = devices.find(|device| !is_cpu_only && device["id"] == state["device"]);
            states.push(State {
                file: file.to_owned(),
                benchmark: title.to_owned(),
                name: name.to_owned(),
                occurrence: *seen.entry((title, name)).and_modify(|count| *count += 1).or_insert(1),
                skip_reason: (state["is_skipped"] == Json::Bool(true))
                    .then(|| state["skip_reason"].text().unwrap_or_default()),
                axes: named(&state["axis_values"], &["name"]).iter().filter_map(axis).collect(),
                device: device.and_then(|device| device["name"].text()),
                is_cpu_only,
                figures: summaries.iter().filter_map(figure).collect(),
                // The default limit was 0.5 until ratios came, and 0.005 from then on.
                has_percentages: state.get("description").is_some()
                    && state["max_noise"].number() >= Some(0.1),
                sample_file: summaries.iter().find_map(sample_file),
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
    #[cfg_attr(
        not(feature = "analysis"),
        expect(dead_code, reason = "only plots and tables show it")
    )]
    pub(crate) fn noise(&self) -> Option<f64> {
        self.summary("stdev/relative")
            .map(|noise| if self.has_percentages { noise / 100.0 } else { noise })
    }

    /// Its items and its bytes a second, by its mean time.
    pub(crate) fn rates(&self) -> [Option<Metric>; 2] {
        RATES.map(|(name, tag, unit)| {
            let rate =
                self.figure(if self.is_cpu_only { "nv/cpu_only" } else { "nv/cold" }, tag)?;
            Some(Metric::new(name, rate).unit(unit).better(Better::Higher))
        })
    }

    pub(crate) fn sample_count(&self) -> Option<u64> {
        self.figure(if self.is_cpu_only { "nv/cpu_only" } else { "nv/cold" }, "sample_size")
            .map(|count| count as u64)
    }

    /// Where the sample file may be. The recorded path comes late, as it may lead to a stale file.
    fn candidate_paths(&self, recorded: &str) -> Vec<PathBuf> {
        let dir = self.file.parent().unwrap_or(Path::new(""));
        let recorded = PathBuf::from(recorded.replace('\\', "/"));
        let parts = Vec::from_iter(&recorded);
        let ending = |count: usize| PathBuf::from_iter(&parts[parts.len().saturating_sub(count)..]);
        let (given, moved) = (dir.join(&recorded), dir.join(ending(2)));
        let above = dir.join("..").join(&recorded);
        if !recorded.parent().is_some_and(|folder| folder.to_string_lossy().ends_with("-bin")) {
            return vec![given, moved, above, recorded.clone(), dir.join(ending(1))];
        }
        let is_gzip = self.file.extension().is_some_and(|end| end == "gz");
        let mut folder = if is_gzip { self.file.with_extension("") } else { self.file.clone() };
        folder.as_mut_os_string().push("-bin");
        vec![folder.join(ending(1)), moved, given, above, recorded]
    }

    /// In seconds, in the order in which they were measured. Empty if none were written.
    pub(crate) fn samples(&self) -> Result<Vec<f32>> {
        let Some((recorded, count)) = &self.sample_file else { return Ok(Vec::new()) };
        let (paths, json) = (self.candidate_paths(recorded), self.file.display());
        let Some(path) = paths.iter().find(|path| path.is_file()) else {
            let reason =
                format!("this sample file of {json} is missing, also as {}", paths[0].display());
            return Err(Error::unusable(Path::new(recorded), reason));
        };
        let length = path.metadata().cannot("read", path)?.len();
        if count.checked_mul(4) != Some(length) {
            let reason = format!("it has {length} bytes, but {json} gives it {count} samples of 4");
            return Err(Error::unusable(path, reason));
        }
        let mut file = BufReader::with_capacity(64 << 10, open_regular(path).cannot("read", path)?);
        let mut samples = Vec::new();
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
    pub(crate) fn mean_warning(&self, mean: f64) -> Option<String> {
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
    pub(crate) fn fallback_warning(&self, error: &Error) -> String {
        format!("{error}. {} {} falls back to its summaries", self.benchmark, self.distinct_name())
    }

    /// Each time is its median, or its mean where neither samples nor summaries give that.
    pub(crate) fn result(&self, sampled: Option<Metric>) -> PerfResult {
        let label = Some(self.distinct_name()).filter(|name| !name.is_empty());
        let label = label.map_or(String::new(), |name| format!("[{name}]"));
        let mut result = PerfResult::new(format!("{}{label}", self.benchmark));
        let summarised = |(name, tags): (&str, &str)| {
            let mean = self.figures.get(&format!("{tags}/mean")).copied();
            central(name, Vec::new(), self.figure(tags, "median"), mean)
        };
        let sampled = sampled.map(|metric| {
            let samples = Vec::from_iter(metric.samples.iter().map(|sample| sample.as_f64()));
            let mean = self.summary("mean").unwrap_or_else(|| mean(&samples));
            as_median(Metric { name: self.main_time().0.to_owned(), ..metric }, Some(mean))
        });
        for metric in TIMES.into_iter().filter_map(summarised).chain(sampled) {
            result.put_metric(in_seconds(metric));
        }
        result.framework = Some("nvbench".to_owned());
        result.parameters = self.axes.clone();
        result.device_subtype = self.device.as_deref().and_then(device_subtype);
        let main = result.metrics.first().map(|metric| metric.name.clone());
        check_times(&mut result, &main.unwrap_or_default(), Zero::MeasuredNothing);
        let fault = result.reason.take();
        let (outcome, reason) = match self.skip_reason.as_deref() {
            Some(why) if why.starts_with("Unexpected error") => (Outcome::Failed, Some(why)),
            Some(why) => (Outcome::Skipped, Some(why)),
            None if result.metrics.is_empty() => (Outcome::Invalid, Some("it has no timings")),
            None if self.sample_count() == Some(0) => (Outcome::Invalid, Some("it has no samples")),
            None if fault.is_some() => (Outcome::Invalid, fault.as_deref()),
            None => (Outcome::Passed, None),
        };
        result.metrics.extend(self.rates().into_iter().flatten());
        result.conclude(outcome, reason.map(str::to_owned));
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
