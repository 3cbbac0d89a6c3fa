//! hyperfine's JSON. Its memory figures are a running maximum over all commands, and are left out.

use serde_json::Value as Json;

use super::{Imported, in_seconds, numbers, sampled, whole_items};
use crate::formats::json::loose::Loose;
use crate::model::{Metric, Outcome, PerfResult, SessionProperties};

pub(super) fn read(root: &Json) -> Imported {
    Imported::of(
        "hyperfine",
        SessionProperties::default(),
        whole_items(&root["results"]).map(result),
    )
}

fn result(entry: &Json) -> PerfResult {
    let mut result = PerfResult {
        command_str: entry["command"].text(),
        ..PerfResult::new(entry["command"].text().unwrap_or_default())
    };
    let wall = sampled(
        "wall_time",
        numbers(&entry["times"]),
        entry["median"].number().or(entry["mean"].number()),
    );
    let cpu = entry["user"]
        .number()
        .zip(entry["system"].number())
        .map(|(user, system)| Metric::new("cpu_time", user + system));
    result.metrics = wall.into_iter().chain(cpu).map(in_seconds).collect();
    let codes = entry["exit_codes"].items();
    let failures = Vec::from_iter(codes.iter().filter(|code| code.number() != Some(0.0)));
    result.return_code =
        failures.first().copied().or(codes.first()).and_then(Loose::number).map(|code| code as i64);
    if !failures.is_empty() {
        result.conclude(
            Outcome::Failed,
            Some(format!("{} of {} runs failed", failures.len(), codes.len())),
        );
    }
    result
}
