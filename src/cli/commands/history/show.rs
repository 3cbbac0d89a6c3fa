//! `perfscribe history show`.

use std::collections::{BTreeSet, HashMap};

use serde_json::json;

use super::{Choice, Detection};
use crate::cli::console::{self, Printer, counted, printable};
use crate::dataset::Trend;
use crate::ingest::{CommitNames, names_of_commits};
use crate::judge::history::{Change, Findings, Kind, Shown};
use crate::model::Timestamp;
use crate::render::table::Align::{Left, Right};
use crate::render::table::Table;
use crate::render::terminal::shortened;
use crate::support::{Result, percent, quantity, spread, with_rank};

/// Without `--all`, so many of the latest runs are listed, and of the earlier ones only changes and tags.
const LATEST_RUNS: usize = 10;
/// Without a pattern or `--all`, more series than these get one line each.
const MOST_SERIES_IN_FULL: usize = 12;
const SPARKLINE_WIDTH: usize = 60;
const SHORT_SPARKLINE_WIDTH: usize = 20;
const LONGEST_SUBJECT: usize = 50;

type Commits = foldhash::HashMap<String, CommitNames>;

/// Show the values, levels and changes of all tests, or of some
#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    detection: Detection,
    /// List every run, and not only the latest and those at a change or a tag
    #[arg(long)]
    all: bool,
    /// Print every value as JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(Arguments { choice, detection, all, json }: &Arguments) -> Result<u8> {
    let gate = detection.metrics.gate()?;
    let history = detection.load(std::slice::from_ref(&choice.history), &gate)?;
    let found = history.find(&choice.request(), &gate)?;
    let shows_machine = history.extent().setups > 1;
    if choice.test_pattern.is_none() && !all && !json && found.len() > MOST_SERIES_IN_FULL {
        return console::print(&overview(&found, shows_machine)).map(|()| 0);
    }
    let findings = history.changes(&gate);
    let events = events_by_series(&findings);
    let ids: BTreeSet<&str> =
        history.contexts().iter().filter_map(|context| context.commit.as_deref()).collect();
    let commits = names_of_commits(&ids, &choice.history);
    let mut out = Printer::default();
    out.add(if *json { r#"{"series":["# } else { "" })?;
    for (index, shown) in found.iter().enumerate() {
        out.add(match (index, json) {
            (0, _) => "",
            (_, true) => ",",
            _ => "\n",
        })?;
        let events = events.get(&shown.judged.series).map_or(&[][..], Vec::as_slice);
        out.add(&if *json {
            as_json(shown, events, &commits)
        } else {
            as_text(shown, events, &commits, *all, shows_machine)
        })?;
    }
    out.end(if *json { "]}\n" } else { "" }).map(|()| 0)
}

fn overview(found: &[Shown], shows_machine: bool) -> String {
    let mut table = Table::new(&[
        ("test", Left),
        ("metric", Left),
        ("machine", Left),
        ("now", Right),
        ("runs", Right),
        ("trend", Left),
    ]);
    for shown in found {
        let trend = &shown.judged.trend;
        table.add([
            with_rank(trend.subject().name, trend.subject().rank),
            trend.measure.name.clone(),
            if shows_machine { trend.context(0).setup() } else { String::new() },
            quantity(shown.judged.now(), trend.measure.unit.as_deref().unwrap_or_default()),
            trend.values.len().to_string(),
            sparkline(trend, SHORT_SPARKLINE_WIDTH),
        ]);
    }
    table.render(0) + "\nGive a test's name, in which * is any text, to see its runs and commits.\n"
}

/// A change, and whether it is only a suspect.
type Event<'a> = (&'a Change, bool);

/// Series confirm each other, so one series' changes are taken from those of the whole history.
fn events_by_series(findings: &Findings) -> HashMap<usize, Vec<Event<'_>>> {
    let changes = findings.changes.iter().map(|change| (change, false));
    let suspects = findings.suspects.iter().map(|suspect| (suspect, true));
    let mut all: Vec<Event> =
        changes.chain(suspects).filter(|(change, _)| change.kind != Kind::Failure).collect();
    all.sort_by_key(|(change, _)| change.between.start);
    let mut events = HashMap::<usize, Vec<Event>>::new();
    for event in all {
        events.entry(event.0.series).or_default().push(event);
    }
    events
}

fn as_json(shown: &Shown, events: &[Event], commits: &Commits) -> String {
    let [changes, suspects] = [false, true].map(|kind| {
        events
            .iter()
            .filter(|(_, is_suspect)| *is_suspect == kind)
            .map(|(change, _)| *change)
            .collect::<Vec<_>>()
    });
    let (judged, first) = (&shown.judged, shown.judged.trend.context(0));
    let runs = shown.runs().into_iter().map(|(context, value, state)| {
        let names = context.commit.as_ref().and_then(|commit| commits.get(commit));
        json!({
            "run_id": context.run_id, "time": Timestamp::from_unix_micros(context.time).to_string(),
            "commit": context.commit, "state": state, "value": value,
            "subject": names.map(|names| &names.subject), "tags": names.map_or(&[][..], |names| &names.tags),
        })
    });
    let subject = judged.trend.subject();
    let series = json!({
        "name": subject.name, "rank": subject.rank, "metric": subject.metric(), "machine": first.machine, "environment": first.environment,
        "unit": judged.trend.measure.unit, "better": judged.policy.better.as_str(), "level": judged.now(), "noise": judged.detection.noise,
        "changes": changes, "suspects": suspects, "runs": Vec::from_iter(runs),
    });
    series.to_string()
}

fn as_text(
    shown: &Shown,
    events: &[Event],
    commits: &Commits,
    lists_all: bool,
    shows_machine: bool,
) -> String {
    let (judged, trend) = (&shown.judged, &shown.judged.trend);
    let spelled = |value: f64| quantity(value, trend.measure.unit.as_deref().unwrap_or_default());
    let machine =
        if shows_machine { format!(" on {}", trend.context(0).setup()) } else { String::new() };
    let noise = if trend.values.len() > 2 {
        spread(judged.detection.noise).replace('±', " ± ")
    } else {
        String::new()
    };
    let heading = format!(
        "{} {}{machine}: now {}{noise}, {} is better, {}",
        with_rank(trend.subject().name, trend.subject().rank),
        trend.measure.name,
        spelled(judged.now()),
        judged.policy.better,
        counted(trend.values.len() as u64, "run"),
    );
    let events: Vec<_> =
        events.iter().map(|(change, is_suspect)| (event(change, *is_suspect), change)).collect();
    let (mut table, runs) = (
        Table::new(&[
            ("time", Left),
            ("run", Left),
            ("commit", Left),
            ("tags", Left),
            ("subject", Left),
            ("value", Right),
            ("change", Left),
        ]),
        shown.runs(),
    );
    for (index, (context, value, state)) in runs.iter().enumerate() {
        let time = Timestamp::from_unix_micros(context.time);
        let event = events.iter().find(|(_, change)| {
            value.is_some() && change.run_id == context.run_id && change.time == time
        });
        let names = context.commit.as_ref().and_then(|commit| commits.get(commit));
        let tags = names.map(|names| names.tags.join(", ")).unwrap_or_default();
        if lists_all || event.is_some() || !tags.is_empty() || index + LATEST_RUNS >= runs.len() {
            let commit = context.commit.iter().flat_map(|commit| commit.chars().take(8)).collect();
            let value = value.map_or((*state).to_owned(), spelled);
            table.add([
                time.naive().format("%Y-%m-%d %H:%M").to_string(),
                context.run_id.clone(),
                commit,
                tags,
                names.map(|names| shortened(&names.subject, LONGEST_SUBJECT)).unwrap_or_default(),
                value,
                event.map(|(text, _)| text.clone()).unwrap_or_default(),
            ]);
        }
    }
    format!("{}\n  {}\n{}", printable(&heading), sparkline(trend, SPARKLINE_WIDTH), table.render(2))
}

fn event(change: &Change, is_suspect: bool) -> String {
    let word = change.word(is_suspect);
    let kind = if change.kind == Kind::Drift { " drift" } else { "" };
    String::from_iter(
        [format!("{}{kind}, {word}", percent(change.change))]
            .into_iter()
            .chain(change.notes.iter().map(|note| format!("; {note}"))),
    )
}

fn sparkline(trend: &Trend, width: usize) -> String {
    const MARKS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let heights = trend.outline(width).into_iter();
    heights.map(|height| MARKS[((height * 8.0) as usize).min(7)]).collect()
}
