//! hyperfine's JSON: lists of times in 1.x, and a list of measurements since 2.0.

use super::{Imported, numbers, parameters, settings, whole_items};
use crate::formats::json::Json;
use crate::formats::names::label_repeats;
use crate::formats::timings::{Zero, central, check_times, in_seconds};
use crate::model::{Better, Metric, Outcome, PerfResult, SessionProperties};

const TIMES: [(&str, &str); 2] = [("wall_time", "time_wall_clock"), ("cpu_time", "time_cpu")];

pub(super) fn read(root: &Json, warnings: &mut Vec<String>) -> Imported {
    let entries = Vec::from_iter(whole_items(&root["results"]));
    let primary = root["primary_metric"].as_str();
    let mut results = Vec::from_iter(entries.iter().map(|entry| result(entry, primary)));
    let labels: [fn(&Json) -> Option<String>; 3] = [
        // The first releases had one parameter, and did not name it.
        |entry| settings(&entry["parameters"]).or(entry["parameter"].text()),
        |entry| settings(&entry["environment"]),
        |entry| entry["command"].text(),
    ];
    for label in labels {
        let names = results.iter_mut().map(|result| &mut result.perf_case_name);
        label_repeats(names.zip(entries.iter().map(|entry| label(entry))));
    }
    let start_timestamp = root["metadata"]["start_time"].as_str().and_then(|it| it.parse().ok());
    let session = SessionProperties { start_timestamp, ..SessionProperties::default() };
    let imported = Imported::of("hyperfine", session, results);
    imported.of_version(&root["schema_version"], &[1.0, 2.0], warnings)
}

fn result(entry: &Json, primary: Option<&str>) -> PerfResult {
    let command = entry["command"].text();
    let mut result = PerfResult::new(entry["name"].text().or(command.clone()).unwrap_or_default());
    result.command_str = command;
    result.parameters = parameters::of_hyperfine(entry);
    let codes: Vec<&Json>;
    if entry.get("measurements").is_some() || entry.get("summary").is_some() {
        let times = TIMES.into_iter().filter_map(|(name, key)| measured(entry, name, key));
        // Other figures count only for a user who put one first in `--metrics`.
        let chosen = primary.filter(|key| TIMES.iter().all(|(_, time)| time != key));
        result.metrics = times.chain(chosen.and_then(|key| measured(entry, key, key))).collect();
        codes = entry["measurements"].items().iter().filter_map(|it| it.get("exit_code")).collect();
    } else {
        // Its memory figures are a running maximum over all commands, and are left out.
        let number = |key: &str| entry[key].number();
        let wall = central("wall_time", numbers(&entry["times"]), number("median"), number("mean"));
        let cpu = number("user").zip(number("system")).map(|(user, system)| user + system);
        let cpu = central("cpu_time", Vec::new(), None, cpu);
        result.metrics = wall.into_iter().chain(cpu).map(in_seconds).collect();
        codes = entry["exit_codes"].items().iter().collect();
    }
    let failures = Vec::from_iter(codes.iter().filter(|code| code.number() != Some(0.0)));
    let code = failures.first().copied().or(codes.first());
    result.return_code = code.and_then(|code| code.number()).map(|code| code as i64);
    if !failures.is_empty() {
        let reason = format!("{} of {} runs failed", failures.len(), codes.len());
        result.conclude(Outcome::Failed, Some(reason));
    }
    check_times(&mut result, "wall_time", Zero::IsPossible);
    result
}

/// One quantity of a 2.0 file. `None` if the file lacks it, or gives it in an unknown unit.
fn measured(entry: &Json, name: &str, key: &str) -> Option<Metric> {
    let (runs, summary) = (entry["measurements"].items(), &entry["summary"][key]);
    runs.first().map_or(Some(summary), |run| run.get(key))?;
    let scale =
        |figure: &Json| match figure["unit"].as_str().map(|it| it.trim().to_lowercase()).as_deref()
        {
            Some("second" | "byte") => Some(1.0),
            Some("millisecond") => Some(1e3),
            Some("microsecond") => Some(1e6),
            Some("nanosecond") => Some(1e9),
            Some(_) => None,
            None => (!key.starts_with("time_")).then_some(1.0),
        };
    let sample = |run: &Json| match run[key]["value"].number() {
        Some(value) => Some(value / scale(&run[key])?),
        None => Some(f64::NAN),
    };
    let statistic = |name: &str| Some(summary[name].number()? / scale(summary)?);
    let samples = runs.iter().map(sample).collect::<Option<_>>()?;
    let metric = central(name, samples, statistic("median"), statistic("mean"))?;
    Some(match summary["unit"].as_str() {
        _ if key.starts_with("time_") => in_seconds(metric),
        Some("byte") => metric.unit("B").better(Better::Lower),
        _ => metric.better(Better::Lower),
    })
}
