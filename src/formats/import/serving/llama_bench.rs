//! What llama-bench prints as JSON, as JSON Lines, or as its usual table.

use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::Regex;

use super::Layout;
use super::draft::{Draft, Found};
use super::requests::{ALL_TOKENS, OUTPUT_TOKENS};
use crate::formats::import::cargo_bench::pattern;
use crate::formats::import::numbers;
use crate::formats::json::Json;

pub(super) const LAYOUT: Layout = Layout {
    format: "llama-bench",
    marks: &["model_type", "n_prompt", "n_gen", "avg_ts", "samples_ts"],
    read,
};

/// The keys that are no settings, or that are parameters already.
const NO_SETTINGS: [&str; 16] = [
    "build_commit",
    "build_number",
    "model_type",
    "model_size",
    "model_n_params",
    "size",
    "params",
    "n_prompt",
    "n_gen",
    "n_depth",
    "test",
    "test_time",
    "avg_ns",
    "avg_ts",
    "stddev_ns",
    "stddev_ts",
];

fn read(row: &Json, found: &mut Found) -> Draft {
    found.version("llama.cpp", row["build_number"].number().map(|number| format!("b{number}")));
    let mut draft = Draft::new("llama-bench");
    draft.text_parameter("model", row["model_type"].as_str());
    let prompt = draft.required(row, &["n_prompt"]);
    draft.parameter("input_len", prompt);
    let generated = draft.required(row, &["n_gen"]);
    draft.parameter("output_len", generated);
    draft.parameter("depth", row["n_depth"].number().filter(|depth| *depth > 0.0));
    let name = if prompt == Some(0.0) { OUTPUT_TOKENS } else { ALL_TOKENS };
    let rate = draft.required(row, &["avg_ts"]);
    draft.rate(name, "tok/s", rate);
    // The value stays the mean, which is all that the table has.
    if let Some(metric) = draft.samples(name, numbers(&row["samples_ts"])) {
        metric.extra.insert("statistic".to_owned(), "mean".into());
    }
    draft
}

/// Adds the settings in which the rows of one file differ, such as the number of threads.
pub(super) fn told_apart(rows: Vec<(&Json, Draft)>) -> Vec<Draft> {
    let Some((first, _)) = rows.first() else { return Vec::new() };
    let mut varied = IndexSet::new();
    // A table has a column only for a setting that is not the usual one, so rows may lack keys.
    for (row, _) in &rows {
        let members = [first, row].into_iter().flat_map(|row| row.as_object().unwrap_or_default());
        for (key, value) in members {
            let key = key.as_str();
            let is_setting = !NO_SETTINGS.contains(&key) && value.as_array().is_none();
            if is_setting && row[key] != first[key] {
                varied.insert(key);
            }
        }
    }
    let with_settings = |(row, mut draft): (&Json, Draft)| {
        for key in varied.iter().filter(|key| row.get(key).is_some()) {
            let text = row[*key].text().unwrap_or_else(|| row[*key].to_string());
            draft.text_parameter(key, Some(&text));
        }
        draft
    };
    rows.into_iter().map(with_settings).collect()
}

/// The rows of its table, with the keys of its JSON.
pub(super) fn table_rows(text: &str) -> Vec<Json> {
    static TEST: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(?:pp ?([0-9]+))?\+?(?:tg ?([0-9]+))?(?: @ d([0-9]+))?$"));
    let build = text.lines().find_map(|line| {
        line.strip_prefix("build: ")?.split_once('(')?.1.trim_end().strip_suffix(')')
    });
    let mut titles: Vec<&str> = Vec::new();
    let mut rows = Vec::new();
    for line in text.lines().filter_map(|line| line.trim().strip_prefix('|')) {
        let cells: Vec<&str> = line.trim_end_matches('|').split('|').map(str::trim).collect();
        if cells[0] == "model" && cells.ends_with(&["test", "t/s"]) {
            titles = cells;
            continue;
        } else if titles.is_empty() || cells[0].starts_with("--") {
            continue;
        }
        let mut members = vec![("build_number", build.unwrap_or_default())];
        for (title, cell) in titles.iter().copied().zip(cells) {
            match title {
                "model" => members.push(("model_type", cell)),
                // Without its deviation, the figure may be cut short.
                "t/s" => members.extend(cell.split_once(' ').map(|(mean, _)| ("avg_ts", mean))),
                "test" => {
                    let Some(counts) = TEST.captures(cell) else { continue };
                    for (key, count) in
                        ["n_prompt", "n_gen", "n_depth"].into_iter().zip(counts.iter().skip(1))
                    {
                        members.push((key, count.map_or("0", |count| count.as_str())));
                    }
                }
                _ => members.push((title, cell)),
            }
        }
        let member = |(key, text): (&str, &str)| (key.to_owned(), Json::String(text.into()));
        rows.push(Json::Object(members.into_iter().map(member).collect()));
    }
    rows
}
