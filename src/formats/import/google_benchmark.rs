//! Google Benchmark's JSON.

use std::collections::HashMap;
use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;

use super::{Imported, check_counts, parameters, whole_items};
use crate::formats::json::Json;
use crate::formats::timings::{Zero, central, check_times, in_seconds};
use crate::model::{Better, Outcome, PerfResult, SessionProperties};

/// Every other number in a row is a time or a counter.
const BOOKKEEPING: [&str; 6] = [
    "family_index",
    "per_family_instance_index",
    "repetitions",
    "repetition_index",
    "threads",
    "iterations",
];
const TIMES: [&str; 2] = ["real_time", "cpu_time"];
const TIME_UNITS: [(&str, f64); 4] = [("ns", 1e9), ("us", 1e6), ("ms", 1e3), ("s", 1.0)];
const AGGREGATES: [&str; 4] = ["mean", "median", "stddev", "cv"];
/// Rows that describe a whole family of benchmarks.
const COMPLEXITY: [&str; 2] = ["BigO", "RMS"];

/// The rows of one benchmark.
#[derive(Default)]
struct Benchmark<'a> {
    name: &'a str,
    /// The indices of its family and its instance, which old files lack.
    place: [Option<u64>; 2],
    repetitions: Vec<&'a Json>,
    aggregates: IndexMap<&'a str, &'a Json>,
}

/// The JSON without what the benchmarks printed between its rows. `None` if there is no such text.
pub(super) fn without_other_output(text: &str) -> Option<String> {
    static ROW: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"\{\r?\n {6}"name": .*(\n {6}.*)*\n {4}\}"#).expect("the pattern is valid")
    });
    const LIST: &str = "\n  \"benchmarks\": [";
    let (start, list) = text.split_once(LIST).filter(|it| it.0.contains("\"num_cpus\""))?;
    let gaps = Vec::from_iter(ROW.split(list));
    let (last, between) = gaps.split_last()?;
    let end = last.split_once("\n  ]");
    let mut gaps = between.iter().copied().chain(end.map(|(gap, _)| gap));
    // A row in another form, or a second document, is not for this function to remove.
    let is_json = |gap: &str| gap.contains("\"name\":") || gap.contains(LIST);
    if gaps.clone().any(is_json) || gaps.all(|gap| matches!(gap.trim(), "" | ",")) {
        return None;
    }
    let rows = Vec::from_iter(ROW.find_iter(list).map(|row| row.as_str())).join(",\n");
    Some(format!("{start}{LIST}\n{rows}{}", end.map_or(String::new(), |it| format!("]{}", it.1))))
}

/// A row's benchmark, and its aggregate if it is one. Old files have both in `name` alone.
fn name_and_aggregate<'a>(
    row: &'a Json,
    counts: &HashMap<&str, usize>,
) -> (&'a str, Option<&'a str>) {
    let name = row["name"].as_str().unwrap_or_default();
    if let Some(run) = row["run_name"].as_str() {
        return (run, row["aggregate_name"].as_str());
    }
    // A benchmark's own name may end in `_mean`, too.
    let was_repeated = |run: &str| {
        row["run_type"] == "aggregate"
            || counts.get(run) > Some(&1)
            || AGGREGATES.iter().filter(|it| counts.contains_key(&*format!("{run}_{it}"))).count()
                > 1
    };
    name.rsplit_once('_')
        .filter(|(run, end)| {
            COMPLEXITY.contains(end) || (AGGREGATES.contains(end) && was_repeated(run))
        })
        .map_or((name, None), |(run, end)| (run, Some(end)))
}

fn units_per_second(row: &Json) -> Option<f64> {
    let unit = row["time_unit"].as_str().unwrap_or("ns").trim();
    TIME_UNITS.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit)).map(|(_, count)| *count)
}

fn benchmarks<'a>(rows: &[&'a Json]) -> Vec<Benchmark<'a>> {
    let (mut counts, mut latest) = (HashMap::new(), HashMap::new());
    for name in rows.iter().filter_map(|row| row["name"].as_str()) {
        *counts.entry(name).or_default() += 1;
    }
    let mut all = Vec::<Benchmark>::new();
    for row in rows {
        let (name, aggregate) = name_and_aggregate(row, &counts);
        if aggregate.is_some_and(|aggregate| COMPLEXITY.contains(&aggregate)) {
            continue;
        }
        let place = [0, 1].map(|key| row[BOOKKEEPING[key]].number().map(|index| index as u64));
        let index = latest.entry((name, place)).or_insert(all.len());
        if all.get(*index).is_none_or(|benchmark| benchmark.ends_before(row, aggregate)) {
            *index = all.len();
            all.push(Benchmark { name, place, ..Benchmark::default() });
        }
        match aggregate {
            Some(aggregate) => _ = all[*index].aggregates.insert(aggregate, row),
            None => all[*index].repetitions.push(row),
        }
    }
    // Random interleaving changes the order of the rows, which must not change who is `#2`.
    all.sort_by_key(|benchmark| benchmark.place);
    all
}

pub(super) fn read(root: &Json, warnings: &mut Vec<String>) -> Imported {
    let (context, rows) = (&root["context"], Vec::from_iter(whole_items(&root["benchmarks"])));
    if let Some(row) = rows.iter().find(|row| units_per_second(row).is_none()) {
        warnings.push(format!("times in {} are left out; use ns, us, ms or s", row["time_unit"]));
    }
    let library = context["library_version"].text();
    let software = library.map(|version| ("google_benchmark".to_owned(), version.into()));
    let session = SessionProperties {
        software: software.into_iter().collect(),
        hostname: context["host_name"].text(),
        start_timestamp: context["date"].as_str().and_then(|time| time.parse().ok()),
        ..SessionProperties::default()
    };
    Imported::of("google-benchmark", session, benchmarks(&rows).iter().map(Benchmark::result))
        .run_by(&context["executable"])
        .of_version(&context["json_schema_version"], &[1.0], warnings)
}

impl Benchmark<'_> {
    /// Whether a row of its name and place begins another benchmark.
    fn ends_before(&self, row: &Json, aggregate: Option<&str>) -> bool {
        let is_full =
            || self.repetitions.len() as f64 >= row["repetitions"].number().unwrap_or(0.0);
        match aggregate {
            Some(aggregate) => self.aggregates.contains_key(aggregate),
            None if row["repetition_index"].number() == Some(0.0) && is_full() => true,
            None => !self.aggregates.is_empty() && !self.repetitions.is_empty(),
        }
    }

    fn result(&self) -> PerfResult {
        let mut result = PerfResult::new(self.name);
        result.parameters = parameters::of_google_benchmark(self.name);
        let [median, mean] = ["median", "mean"].map(|name| self.aggregates.get(name).copied());
        let rows = || self.repetitions.iter().copied().chain(median).chain(mean);
        for (flag, message, outcome) in [
            ("error_occurred", "error_message", Outcome::Failed),
            ("skipped", "skip_message", Outcome::Skipped),
        ] {
            if let Some(row) = rows().find(|row| row[flag] == Json::Bool(true)) {
                result.conclude(outcome, row[message].text());
                return result;
            }
        }
        let value = |row: &Json, key: &str| match TIMES.contains(&key) {
            true => Some(row.get(key)?.number().unwrap_or(f64::NAN) / units_per_second(row)?),
            false => row[key].number(),
        };
        // The times come first, so that no counter takes their names.
        let mut samples = IndexMap::<_, _>::from_iter(TIMES.map(|key| (key, Vec::new())));
        for (key, field) in rows().filter_map(Json::as_object).flatten() {
            if field.as_f64().is_some() && !BOOKKEEPING.contains(&key.as_str()) {
                samples.entry(key).or_default();
            }
        }
        for row in &self.repetitions {
            for (key, _) in row.as_object().into_iter().flatten() {
                samples.get_mut(key.as_str()).into_iter().for_each(|it| it.extend(value(row, key)));
            }
        }
        for (key, samples) in samples {
            let [median, mean] = [median, mean].map(|row| value(row?, key));
            let metric = central(key, samples, median, mean);
            result.metrics.extend(metric.map(|metric| match key.strip_suffix("_per_second") {
                _ if TIMES.contains(&key) => in_seconds(metric),
                // The library defines these two. Any other counter is the user's, and has no direction.
                Some(what @ ("bytes" | "items")) => {
                    metric.unit(format!("{what}/s")).better(Better::Higher)
                }
                Some(what) => metric.unit(format!("{what}/s")),
                None => metric,
            }));
        }
        // Old files give an aggregate the iterations of a repetition, or none.
        check_counts(&mut result, self.repetitions.iter().map(|row| &row["iterations"]));
        check_times(&mut result, "real_time", Zero::MeasuredNothing);
        result
    }
}
