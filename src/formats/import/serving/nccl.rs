//! The tables that nccl-tests prints.

use std::sync::LazyLock;

use regex::Regex;

use super::draft::{Draft, Found};
use super::note::Note;
use crate::formats::import::cargo_bench::pattern;

const START: &str = "# nThread ";
/// Bandwidths are printed with two decimals, so below this many GB/s they are worked out from the time.
const LEAST_PRINTED_BANDWIDTH: f64 = 1.0;

static COLLECTIVE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "(?i)all.?reduce|all.?gather|all.?to.?allv?|reduce.?scatter|send.?recv|broadcast|hypercube|scatter|gather|reduce",
    )
});
static VERSION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"NCCL version ([0-9][0-9.]*)|nccl-library=([0-9]+)([0-9]{2})([0-9]{2})")
});

/// The columns of one table.
struct Columns<'a> {
    /// Those after the size and the count that describe a row, such as `type`.
    settings: Vec<&'a str>,
    /// Those from the first time on.
    figures: Vec<&'a str>,
}

pub(super) fn read(text: &str, origin: &str, found: &mut Found) {
    let parts: Vec<&str> = text.split(START).collect();
    for [before, table] in parts.array_windows() {
        found.format = "nccl-tests";
        let stated = before.rsplit_once("Collective test starting:");
        let stated = stated.and_then(|(_, rest)| collective(rest.lines().next()?));
        let name = stated.unwrap_or_else(|| unstated_collective(origin, found));
        read_table(table, &name, found);
    }
    if let Some(version) = VERSION.captures(text).filter(|_| parts.len() > 1) {
        let numbers = version.iter().skip(1).flatten().map(|part| part.as_str());
        let numbers: Vec<&str> = numbers.map(|it| it.strip_prefix('0').unwrap_or(it)).collect();
        found.version("nccl", Some(numbers.join(".")));
    }
}

/// Such as `allreduce`, however the text spells it.
fn collective(text: &str) -> Option<String> {
    let name = COLLECTIVE.find(text)?.as_str().to_lowercase();
    Some(name.chars().filter(char::is_ascii_alphabetic).collect())
}

fn unstated_collective(origin: &str, found: &mut Found) -> String {
    let Some(name) = collective(origin) else {
        found.note(Note::Unstated { what: "collective" });
        return "collective".to_owned();
    };
    found.note(Note::CollectiveFromName { collective: name.clone() });
    name
}

fn read_table(table: &str, collective: &str, found: &mut Found) {
    let kind = format!("nccl/{collective}");
    let lines: Vec<Vec<&str>> =
        table.lines().map(|line| line.split_whitespace().collect()).collect();
    let ranks = lines.iter().filter(|words| words.starts_with(&["#", "Rank"])).count();
    let columns = lines.iter().find_map(|words| {
        let titles = words.strip_prefix(&["#", "size", "count"])?;
        let first_figure = titles.iter().position(|title| title.ends_with("time"))?;
        let (settings, figures) = titles.split_at(first_figure);
        Some(Columns { settings: settings.to_vec(), figures: figures.to_vec() })
    });
    // A size that is too small for the ranks to share is printed as 0, and moves nothing.
    let is_row = |words: &&Vec<&str>| {
        words.len() > 2 && words[..2].iter().all(|word| word.parse::<u64>().is_ok_and(|it| it > 0))
    };
    let rows: Vec<&Vec<&str>> = lines.iter().filter(is_row).collect();
    let mut drafts = Vec::new();
    if let Some(columns) = &columns {
        let bus_factor = rows.iter().rev().find_map(|row| columns.bus_factor(row));
        drafts.extend(rows.iter().map(|row| columns.draft(&kind, ranks, row, bus_factor)));
    }

    let wrong = table.split_once("Out of bounds values :");
    let wrong = wrong.and_then(|(_, rest)| rest.split_whitespace().next());
    let error = table.lines().find(|line| line.contains("Test ") && line.contains(" failure"));
    let has_wrong_column = columns.as_ref().is_some_and(|it| it.figures.contains(&"#wrong"));
    if let Some(count) = wrong.filter(|count| *count != "0" && !has_wrong_column) {
        for draft in &mut drafts {
            draft.fail(format!("{count} values of the whole table were out of bounds"));
        }
    }
    if error.is_some() || drafts.is_empty() {
        let mut whole = Draft::new(&kind);
        match error {
            Some(line) => whole.fail(line.trim().to_owned()),
            None => whole.lacks("size, count and time"),
        }
        drafts.push(whole);
    }
    found.is_cut_off |= wrong.is_none() && error.is_none();
    found.drafts.append(&mut drafts);
}

impl Columns<'_> {
    /// A row's settings and figures. They are counted from its end, since a setting may be blank.
    fn split<'a>(&self, row: &'a [&'a str]) -> Option<(&'a [&'a str], &'a [&'a str])> {
        // A timestamp is a date and a time.
        let count = self.figures.len() + usize::from(self.figures.contains(&"timestamp"));
        let (settings, figures) = row[2..].split_at((row.len() - 2).checked_sub(count)?);
        let is_whole = (1..=self.settings.len()).contains(&settings.len());
        (is_whole && figures[0].parse::<f64>().is_ok()).then_some((settings, figures))
    }

    /// The figure under a title, out of place (0) or in place (1).
    fn figure(&self, figures: &[&str], title: &str, place: usize) -> Option<f64> {
        let titles = self.figures.iter().zip(figures);
        titles.filter(|(own, _)| own.ends_with(title)).nth(place)?.1.parse().ok()
    }

    /// The ratio of the bus's bandwidth to the algorithm's, which is the same in every row.
    fn bus_factor(&self, row: &[&str]) -> Option<f64> {
        let (_, figures) = self.split(row)?;
        let bandwidth =
            self.figure(figures, "algbw", 0).filter(|it| *it >= LEAST_PRINTED_BANDWIDTH)?;
        Some(self.figure(figures, "busbw", 0)? / bandwidth)
    }

    fn draft(&self, kind: &str, ranks: usize, row: &[&str], bus_factor: Option<f64>) -> Draft {
        let mut draft = Draft::new(kind);
        let size = row[0].parse::<f64>().ok();
        draft.parameter("ranks", Some(ranks as f64).filter(|ranks| *ranks > 0.0));
        let Some((settings, figures)) = self.split(row) else {
            draft.parameter("size", size);
            draft.invalidate("its row is cut short, or broken by other output".to_owned());
            return draft;
        };
        for (name, text) in self.settings.iter().zip(settings) {
            draft.text_parameter(name, Some(*text).filter(|text| !["none", "-1"].contains(text)));
        }
        draft.parameter("size", size);
        for (place, prefix) in ["", "in_place_"].into_iter().enumerate() {
            let figure = |title| self.figure(figures, title, place);
            let printed = |title| figure(title).filter(|it| *it >= LEAST_PRINTED_BANDWIDTH);
            let time = figure("time");
            let from_time = size.zip(time).map(|(bytes, micros)| bytes / micros / 1e3);
            // One rank has no bus, and its factor is 0.
            let on_bus = from_time
                .zip(bus_factor.filter(|it| *it > 0.0))
                .map(|(rate, factor)| rate * factor);
            draft.time(&format!("{prefix}latency"), "us", time);
            draft.rate(&format!("{prefix}bandwidth"), "GB/s", printed("algbw").or(from_time));
            draft.rate(&format!("{prefix}bus_bandwidth"), "GB/s", printed("busbw").or(on_bus));
            if let Some(count) = figure("#wrong").filter(|count| *count != 0.0) {
                draft.fail(format!("{count} values were wrong"));
            }
        }
        draft
    }
}
