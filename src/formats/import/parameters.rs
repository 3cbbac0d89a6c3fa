//! Where each harness keeps a benchmark's parameters.

use std::sync::LazyLock;

use regex::Regex;

use super::cargo_bench::pattern;
use crate::formats::json::Json;
use crate::model::parameters::typed;
use crate::model::{Map, Value};

/// A number or a bool as itself, and anything else as text.
fn plain(json: &Json) -> Value {
    match json {
        Json::Bool(flag) => (*flag).into(),
        Json::Number(number) => number.as_i128().map_or(number.as_f64().into(), Value::Int),
        Json::String(text) => (&**text).into(),
        other => other.to_string().into(),
    }
}

/// Numbers the values that have no name, as `arg0`, `arg1` and so on, by their place among all.
fn numbered<'a>(values: impl Iterator<Item = (Option<&'a str>, Value)>) -> Map {
    let named = |(at, (name, value)): (usize, (Option<&str>, Value))| {
        (name.map_or_else(|| format!("arg{at}"), str::to_owned), value)
    };
    values.enumerate().map(named).collect()
}

/// The first releases had one parameter and did not name it, and 2.0 has an object for each.
pub(super) fn of_hyperfine(entry: &Json) -> Map {
    let named = entry["parameters"].as_object().into_iter().flatten();
    let named = named.map(|(name, value)| (name.as_str(), value.get("value").unwrap_or(value)));
    let all = named.chain([("parameter", &entry["parameter"])]).filter(|(_, it)| !it.is_null());
    all.map(|(name, it)| (name.to_owned(), it.as_str().map_or_else(|| plain(it), typed))).collect()
}

/// What JSON cannot hold is in the file as its `repr`, which may have a memory address.
pub(super) fn of_pytest_benchmark(entry: &Json) -> Map {
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| pattern(" at 0x[0-9a-fA-F]+"));
    let Some(all) = entry["params"].as_object() else { return Map::new() };
    let id = entry["param"].as_str().filter(|_| all.len() == 1);
    let value = |json: &Json| match plain(json) {
        _ if json.is_null() => "None".into(),
        Value::Text(text) if text.contains("UNSERIALIZABLE[") => {
            let repr = text.strip_prefix("UNSERIALIZABLE[").and_then(|it| it.strip_suffix(']'));
            ADDRESS.replace_all(id.or(repr).unwrap_or(&text), "").as_ref().into()
        }
        value => value,
    };
    all.iter().map(|(name, json)| (name.clone(), value(json))).collect()
}

/// The arguments at the end of a name such as `BM_Copy/8/stride:2/real_time/threads:4`.
pub(super) fn of_google_benchmark(name: &str) -> Map {
    const SETTINGS: [&str; 4] = ["min_time", "min_warmup_time", "iterations", "repeats"];
    let is_setting = |part: &&str| match part.split_once(':') {
        Some((name, _)) => SETTINGS.contains(&name),
        None => ["process_time", "real_time", "manual_time"].contains(part),
    };
    fn argument(part: &str) -> Option<(Option<&str>, Value)> {
        let (name, number) = part.rsplit_once(':').map_or((None, part), |it| (Some(it.0), it.1));
        Some((name, number.parse::<i64>().ok()?.into()))
    }
    let Some((_, parts)) = name.split_once('/') else { return Map::new() };
    let parts = parts.rsplit('/').filter(|part| !is_setting(part));
    numbered(Vec::from_iter(parts.map_while(argument)).into_iter().rev())
}

pub(super) fn of_criterion(about: &Json) -> Map {
    about["value_str"].text().map(|text| ("value".to_owned(), typed(&text))).into_iter().collect()
}

/// The end of a path in divan's tree, which begins with the binary and at least a function.
///
/// The tree does not mark arguments, so one that could be a function's or a module's name is left out.
pub(super) fn of_divan(path: &[String]) -> Map {
    fn argument(part: &str) -> Option<(Option<&str>, Value)> {
        if let Some(threads) = part.strip_prefix("t=").and_then(|it| it.parse::<u32>().ok()) {
            return Some((Some("threads"), threads.into()));
        }
        let is_name = part.starts_with(|first: char| first.is_alphabetic() || first == '_')
            && part.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
        Some((None, typed(part))).filter(|(_, value)| !is_name || matches!(value, Value::Bool(_)))
    }
    let parts = path.iter().skip(2).rev().map_while(|part| argument(part));
    numbered(Vec::from_iter(parts).into_iter().rev())
}
