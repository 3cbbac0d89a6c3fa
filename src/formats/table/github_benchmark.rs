//! The `data.js` in which github-action-benchmark keeps its history.

use std::collections::BTreeSet;

use super::{Context, Subject, Table};
use crate::formats::json::{Json, lenient};
use crate::formats::names::number_repeats;
use crate::formats::text_input::{TextFile, counted_time};
use crate::model::{Better, Metric, Timestamp};
use crate::support::{Error, Result, counted, some_of};

const BIGGER_IS_BETTER: [&str; 3] = ["benchmarkjs", "pytest", "customBiggerIsBetter"];

/// The action also keeps the same JSON without the assignment.
pub(crate) fn recognise(head: &str) -> bool {
    let head = head.trim_start();
    head.starts_with("window.BENCHMARK_DATA")
        || (head.starts_with('{')
            && ["\"entries\"", "\"benches\"", "\"commit\""].iter().all(|key| head.contains(key)))
}

/// Each suite becomes an environment, since suites often run the same benchmarks on other machines.
pub(crate) fn read(file: &TextFile, warnings: &mut Vec<String>) -> Result<Table> {
    let text = file.read_all(warnings)?;
    let json = text[text.find('{').unwrap_or(0)..].trim_end().trim_end_matches(';');
    let root = lenient::parse(json, &file.path, warnings)?;
    let suites = root["entries"]
        .as_object()
        .ok_or_else(|| Error::unusable(&file.path, "it has no `entries`"))?;
    let (mut table, mut unread, mut overruled) = (Table::default(), 0, BTreeSet::new());
    for (suite, runs) in suites {
        for run in runs.items().iter().filter(|run| run.is_whole()) {
            match context(run, suite) {
                Some(context) => add_run(&mut table, context, run, &mut overruled),
                None => unread += 1,
            }
        }
    }
    warnings.extend((unread > 0).then(|| {
        format!("{}: {} without a date left out", file.path.display(), counted(unread, "run"))
    }));
    warnings.extend((!overruled.is_empty()).then(|| {
        format!(
            "{}: a time is assumed to be better lower and a rate higher, although the suite's tool says otherwise for {}; `better` in --config changes that",
            file.path.display(),
            some_of(&Vec::from_iter(overruled), 3)
        )
    }));
    Ok(table)
}

fn context(run: &Json, suite: &str) -> Option<Context> {
    let date = run["date"].number()?;
    let commit = run["commit"]["id"].text();
    let short =
        String::from_iter(commit.iter().flat_map(|commit| commit.chars().take(8).chain(['-'])));
    Some(Context {
        run_id: format!("{short}{}", date as i64),
        time: counted_time(date.trunc())?,
        commit,
        commit_time: run["commit"]["timestamp"]
            .text()
            .and_then(|time| time.parse().ok())
            .map(Timestamp::unix_micros),
        environment: Some(suite.to_owned()),
        ..Context::default()
    })
}

/// `overruled` gets the units whose direction is not the one that the user chose for their suite.
fn add_run(table: &mut Table, context: Context, run: &Json, overruled: &mut BTreeSet<String>) {
    let (context, tool) = (table.add_context(context), run["tool"].as_str().unwrap_or_default());
    let benches = run["benches"].items();
    let mut names = Vec::from_iter(
        benches.iter().map(|bench| bench["name"].text().unwrap_or("unnamed".to_owned())),
    );
    number_repeats(names.iter_mut(), str::to_owned);
    for (bench, name) in benches.iter().zip(names) {
        let unit = bench["unit"].text().unwrap_or_default();
        let unit =
            ["/iter", "/op"].iter().find_map(|each| unit.strip_suffix(each)).unwrap_or(&unit);
        let metric = Metric::new("value", f64::NAN).unit(unit);
        // The action has one direction for a whole suite, which may hold both times and rates.
        let of_tool = if BIGGER_IS_BETTER.contains(&tool) { Better::Higher } else { Better::Lower };
        let better = match () {
            () if metric.units_per_second().is_some() => Better::Lower,
            () if unit.starts_with("ops/") || unit.ends_with("/s") || unit.ends_with("/sec") => {
                Better::Higher
            }
            () => of_tool,
        };
        let unit = metric.unit.filter(|unit| !unit.is_empty());
        overruled.extend(unit.clone().filter(|_| better != of_tool && tool.starts_with("custom")));
        table.add(
            context,
            Subject { unit, better: Some(better), ..Subject::new(name, "value") },
            bench["value"].number().unwrap_or(f64::NAN),
        );
    }
}
