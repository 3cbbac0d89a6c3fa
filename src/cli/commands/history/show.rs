//! `perfscribe history show`.

use std::collections::HashMap;

use serde_json::json;

use super::{Choice, Detection};
use crate::cli::console::{Printer, counted, printable};
use crate::dataset::Trend;
use crate::judge::history::{Change, Findings, Kind, Shown};
use crate::model::Timestamp;
use crate::render::table::Align::{Left, Right};
use crate::render::table::Table;
use crate::support::{Result, percent, quantity, spread, with_rank};

/// Without `--all`, so many of the latest runs are listed, and of the earlier ones only the changes.
const LATEST_RUNS: usize = 10;
const SPARKLINE_WIDTH: usize = 60;

/// Show the values, levels and changes of some tests
#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    detection: Detection,
    /// List every run, and not only the latest and those at a change
    #[arg(long)]
    all: bool,
    /// Print every value as JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(Arguments { choice, detection, all, json }: &Arguments) -> Result<u8> {
    let gate = detection.metrics.gate()?;
    let history = detection.load(std::slice::from_ref(&choice.history), &gate)?;
    let (found, mut out) = (history.find(&choice.request(), &gate)?, Printer::default());
    let findings = history.changes(&gate);
    let events = events_by_series(&findings);
    let shows_machine = history.extent().setups > 1;
    out.add(if *json { r#"{"series":["# } else { "" })?;
    for (index, shown) in found.iter().enumerate() {
        out.add(match (index, json) {
            (0, _) => "",
            (_, true) => ",",
            _ => "\n",
        })?;
        let events = events.get(&shown.judged.series).map_or(&[][..], Vec::as_slice);
        out.add(&if *json {
            as_json(shown, events)
        } else {
            as_text(shown, events, *all, shows_machine)
        })?;
    }
    out.end(if *json { "]}\n" } else { "" }).map(|()| 0)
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

fn as_json(shown: &Shown, events: &[Event]) -> String {
    let [changes, suspects] = [false, true].map(|kind| {
        events
            .iter()
            .filter(|(_, is_suspect)| *is_suspect == kind)
            .map(|(change, _)| *change)
            .collect::<Vec<_>>()
    });
    let (judged, first) = (&shown.judged, shown.judged.trend.context(0));
    let runs = shown.runs().into_iter().map(|(context, value, state)| {
        json!({"run_id": context.run_id, "time": Timestamp::from_unix_micros(context.time).to_string(), "commit": context.commit, "state": state, "value": value})
    });
    let subject = judged.trend.subject();
    let series = json!({
        "name": subject.name, "rank": subject.rank, "metric": subject.metric(), "machine": first.machine, "environment": first.environment,
        "unit": judged.trend.measure.unit, "better": judged.policy.better.as_str(), "level": judged.now(), "noise": judged.detection.noise,
        "changes": changes, "suspects": suspects, "runs": Vec::from_iter(runs),
    });
    series.to_string()
}

fn as_text(shown: &Shown, events: &[Event], lists_all: bool, shows_machine: bool) -> String {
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
        if lists_all || event.is_some() || index + LATEST_RUNS >= runs.len() {
            let commit = context.commit.iter().flat_map(|commit| commit.chars().take(8)).collect();
            let value = value.map_or((*state).to_owned(), spelled);
            table.add([
                time.naive().format("%Y-%m-%d %H:%M").to_string(),
                context.run_id.clone(),
                commit,
                value,
                event.map(|(text, _)| text.clone()).unwrap_or_default(),
            ]);
        }
    }
    format!("{}\n  {}\n{}", printable(&heading), sparkline(trend), table.render(2))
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

fn sparkline(trend: &Trend) -> String {
    const MARKS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let heights = trend.outline(SPARKLINE_WIDTH).into_iter();
    heights.map(|height| MARKS[((height * 8.0) as usize).min(7)]).collect()
}
