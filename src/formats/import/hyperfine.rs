//! hyperfine's JSON. Its memory figures are a running maximum over all commands, and are left out.

use serde_json::Value as Json;

use super::{Imported, in_seconds, numbers, sampled, whole_items};
use crate::formats::json::lenient::LenientJson;
use crate::model::{Metric, Outcome, PerfResult, SessionProperties};

pub(super) fn read(root: &Json) -> Imported {
    let results = whole_items(&root["results"]).map(result);
    Imported::of("hyperfine", SessionProperties::default(), results)
}

fn result(entry: &Json) -> PerfResult {
    let number = |key: &str| entry[key].number();
    let mut result = PerfResult::new(entry["command"].text().unwrap_or_default());
    result.command_str = entry["command"].text();
    let wall = sampled("wall_time", numbers(&entry["times"]), number("median").or(number("mean")));
    let cpu = number("user").zip(number("system"));
    let cpu = cpu.map(|(user, system)| Metric::new("cpu_time", user + system));
    result.metrics = wall.into_iter().chain(cpu).map(in_seconds).collect();
    let codes = entry["exit_codes"].items();
    let failures = Vec::from_iter(codes.iter().filter(|code| code.number() != Some(0.0)));
    let code = failures.first().copied().or(codes.first());
    result.return_code = code.and_then(LenientJson::number).map(|code| code as i64);
    if !failures.is_empty() {
        let reason = format!("{} of {} runs failed", failures.len(), codes.len());
        result.conclude(Outcome::Failed, Some(reason));
    }
    result
}
