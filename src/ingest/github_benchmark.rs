//! The `data.js` in which github-action-benchmark keeps its history.

use std::collections::BTreeSet;

use indexmap::IndexSet;

use super::infer::branch::PULL_REQUEST;
use crate::dataset::{Context, Ending, Measure, Subject, Table, VALID};
use crate::formats::json::{Json, lenient};
use crate::formats::names::{label_repeats, number_repeats};
use crate::formats::text_input::{TextFile, counted_time};
use crate::model::{Better, Timestamp};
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
    let pull_request = run["commit"]["url"].as_str().and_then(pull_request_in);
    // For a pull request the action writes when its repository was last updated.
    let made = run["commit"]["timestamp"].text().filter(|_| pull_request.is_none());
    Some(Context {
        run_id: format!("{short}{}", date as i64),
        time: counted_time(date.trunc())?,
        commit,
        commit_time: made.and_then(|time| time.parse().ok()).map(Timestamp::unix_micros),
        branch: pull_request.map(|number| format!("{PULL_REQUEST}{number}")),
        environment: Some(suite.to_owned()),
        ..Context::default()
    })
}

/// The number in an address such as `.../pull/7/commits/ID`.
fn pull_request_in(url: &str) -> Option<u64> {
    url.rsplit_once("/commits/")?.0.rsplit_once("/pull/")?.1.parse().ok()
}

/// A name for each of a run's benchmarks.
///
/// Go and Google Benchmark list the repeats of one benchmark together, and those keep its name.
/// Any other name that comes again is another benchmark's, such as one of another package.
fn names(benches: &[Json], tool: &str) -> Vec<String> {
    let mut names: Vec<String> =
        benches.iter().map(|bench| bench["name"].text().unwrap_or("unnamed".to_owned())).collect();
    if !["go", "googlecpp"].contains(&tool) {
        number_repeats(names.iter_mut(), str::to_owned);
        return names;
    }
    // `go test -cpu 1,4` runs each benchmark with both numbers.
    let procs = |bench: &Json| {
        Some(bench["extra"].as_str()?.lines().find(|line| line.ends_with(" procs"))?.to_owned())
    };
    // The action lists each of a Go benchmark's figures too, as in `BenchmarkSort - B/op`.
    let benchmarks: Vec<String> =
        names.iter().map(|name| name.split(" - ").next().unwrap_or(name).to_owned()).collect();
    label_repeats(names.iter_mut().zip(benches.iter().map(procs)));

    let mut distinct = IndexSet::new();
    let mut numbers = Vec::new();
    let mut stretch = 0;
    for (index, name) in names.iter().enumerate() {
        stretch += usize::from(index > 0 && benchmarks[index] != benchmarks[index - 1]);
        numbers.push(distinct.insert_full((stretch, name, unit_of(&benches[index]))).0);
    }
    let mut distinct: Vec<String> = distinct.into_iter().map(|(_, name, _)| name.clone()).collect();
    number_repeats(distinct.iter_mut(), str::to_owned);
    numbers.into_iter().map(|number| distinct[number].clone()).collect()
}

/// After the unit of `go test -benchmem` comes the rest of the line, with other figures.
fn unit_of(bench: &Json) -> &str {
    let unit =
        bench["unit"].as_str().and_then(|unit| unit.split('\t').next()).unwrap_or_default().trim();
    ["/iter", "/op"].iter().find_map(|each| unit.strip_suffix(each)).unwrap_or(unit)
}

/// `overruled` gets the units whose direction is not the one that the user chose for their suite.
fn add_run(table: &mut Table, context: Context, run: &Json, overruled: &mut BTreeSet<String>) {
    let context = table.add_context(context);
    let tool = run["tool"].as_str().unwrap_or_default();
    // The action has one direction for a whole suite, which may hold both times and rates.
    let of_tool = if BIGGER_IS_BETTER.contains(&tool) { Better::Higher } else { Better::Lower };
    let benches = run["benches"].items();
    let valid = Ending::new(VALID);
    for (bench, name) in benches.iter().zip(names(benches, tool)) {
        let unit = unit_of(bench);
        let mut measure = Measure {
            unit: Some(unit.to_owned()).filter(|unit| !unit.is_empty()),
            ..Measure::new("value")
        };
        let better = if measure.is_time() {
            Better::Lower
        } else if unit.starts_with("ops/") || unit.ends_with("/s") || unit.ends_with("/sec") {
            Better::Higher
        } else {
            of_tool
        };
        if better != of_tool && tool.starts_with("custom") {
            overruled.insert(unit.to_owned());
        }
        measure.better = Some(better);
        table.add(
            context,
            &Subject::new(&name, &valid, Some(&measure)),
            bench["value"].number().unwrap_or(f64::NAN),
        );
    }
}
