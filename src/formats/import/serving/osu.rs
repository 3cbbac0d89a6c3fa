//! The tables that the OSU micro-benchmarks print.

use std::sync::LazyLock;

use regex::Regex;

use super::draft::{Draft, Found};
use crate::formats::import::cargo_bench::pattern;

static TITLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(.*?)(?: Test)?(?: v([0-9][0-9.]*))?$"));
/// Titles may be only one space apart, and have spaces themselves.
static COLUMN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"Size|Iterations|Validation|MB/s|Messages/s|([A-Za-z][A-Za-z0-9_. ]*?) ?\(([^)]+)\)")
});
/// The lines above a table that say what it measures, each with the name of its parameter.
static SETTINGS: LazyLock<[(&str, Regex); 5]> = LazyLock::new(|| {
    [
        ("type", r"Datatype: (\w+)"),
        ("send", r"Send Buffer on \w+ \((\w+)\)"),
        ("receive", r"Receive Buffer on \w+ \((\w+)\)"),
        ("pairs", r"pairs: ([0-9]+)"),
        ("window", r"window size: ([0-9]+)"),
    ]
    .map(|(name, text)| (name, pattern(text)))
});

/// A column's title and unit.
type Column<'a> = (&'a str, &'a str);

pub(super) fn read(text: &str, found: &mut Found) {
    for table in text.split("# OSU ").skip(1) {
        let Some(title) = table.lines().next().and_then(|line| TITLE.captures(line.trim())) else {
            continue;
        };
        found.format = "OSU micro-benchmarks";
        found.version("osu-micro-benchmarks", title.get(2).map(|it| it.as_str().to_owned()));
        let words = title[1].split_whitespace().filter(|word| *word != "MPI");
        let kind = format!("osu/{}", Vec::from_iter(words).join("_").to_lowercase());
        read_table(table, &kind, found);
    }
}

fn read_table(table: &str, kind: &str, found: &mut Found) {
    let earlier = found.drafts.len();
    let mut columns: Vec<Column> = Vec::new();
    let mut settings = [None; 5];
    for line in table.split_inclusive('\n').skip(1) {
        let cells: Vec<&str> = line.split_whitespace().collect();
        if cells.starts_with(&["#", "Size"]) || (line.starts_with('#') && line.contains("(us)")) {
            columns = COLUMN.captures_iter(line).map(column).collect();
        } else if line.starts_with('#') {
            for (setting, (_, pattern)) in settings.iter_mut().zip(SETTINGS.iter()) {
                let stated = pattern.captures(line).and_then(|it| it.get(1));
                *setting = stated.map(|it| it.as_str()).or(*setting);
            }
        } else if !columns.is_empty() && cells.first().is_some_and(|it| it.parse::<f64>().is_ok()) {
            // Every figure has two decimals, so a last line without them was cut.
            let is_ended = |cell: &str| cell.rsplit_once('.').is_some_and(|(_, it)| it.len() >= 2);
            if !line.ends_with('\n') && !cells.last().is_some_and(|cell| is_ended(cell)) {
                found.is_cut_off = true;
                continue;
            }
            let mut draft = Draft::new(kind);
            for (setting, (name, _)) in settings.iter().zip(SETTINGS.iter()) {
                draft.text_parameter(name, *setting);
            }
            add_cells(&mut draft, &columns, &cells);
            found.drafts.push(draft);
        }
    }
    if found.drafts.len() == earlier {
        let mut whole = Draft::new(kind);
        whole.lacks("Size");
        found.drafts.push(whole);
    }
}

fn column(found: regex::Captures<'_>) -> Column<'_> {
    match (found.get(1), found.get(2)) {
        (Some(title), Some(unit)) => (title.as_str().trim(), unit.as_str()),
        _ => (found.get_match().as_str(), found.get_match().as_str()),
    }
}

fn add_cells(draft: &mut Draft, columns: &[Column], cells: &[&str]) {
    for (index, (title, unit)) in columns.iter().copied().enumerate() {
        let cell = cells.get(index).copied().unwrap_or_default();
        let number = cell.parse::<f64>().ok();
        match (title, unit) {
            ("Validation", _) if cell == "Pass" => {}
            ("Validation", _) => draft.fail("its values did not pass the validation".to_owned()),
            _ if number.is_none() => draft.lacks(title),
            ("Size", _) => draft.parameter("size", number),
            ("Latency" | "Avg Latency" | "Overall", "us") => draft.time("latency", unit, number),
            (_, "MB/s") => draft.rate("bandwidth", "GB/s", number.map(|rate| rate / 1e3)),
            (_, "Messages/s") => draft.rate("message_rate", "messages/s", number),
            // The least time of a rank, or a share of the overall one, may round to 0.
            (_, "us") if number != Some(0.0) => {
                draft.time(&title.to_lowercase().replace('.', "").replace(' ', "_"), unit, number);
            }
            _ => {}
        }
    }
    if draft.metrics.is_empty() {
        draft.invalidate("it has no latency or bandwidth".to_owned());
    }
}
