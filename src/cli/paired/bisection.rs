//! A bisection's progress and outcome, in words and as JSON.

use std::slice::from_ref;

use serde::Serialize;
use serde_json::value::RawValue;

use super::failures;
use crate::cli::console::{counted, printable};
use crate::judge::compare::Row;
use crate::judge::explain::{Explanation, PartChange};
use crate::measure::bisect::{Event, Finding, Note, Outcome, Skip, Step};
use crate::measure::revisions::Commit;
use crate::render::parts::Listing;
use crate::support::{Coded, CodedNote, percent};

/// So many commits of a range are listed.
const MOST_LISTED: usize = 20;

pub(crate) fn bisection_event(event: Event) -> String {
    match event {
        Event::EndsDiffer(ends) => format!("The ends differ: {}", describe(ends)),
        Event::Narrowed { suspects, good, bad } => {
            let count = counted(suspects as u64, "commit");
            format!("{count} left, with --good {} --bad {}", good.short(), bad.short())
        }
        Event::Stepped(step) => step_line(step),
    }
}

pub(crate) fn bisection_as_text(outcome: &Outcome) -> String {
    let mut lines = Vec::new();
    if let Some(ends) = &outcome.ends
        && !outcome.steps.is_empty()
    {
        lines.push(format!("Between the ends, {}.", describe(ends)));
    }
    lines.extend(outcome.steps.iter().map(|step| format!("  {}", step_line(step))));
    lines.extend(outcome.notes.iter().map(|note| coded(note).text));
    let first_commit = if outcome.seeks_improvement {
        "The first improved commit"
    } else {
        "The first bad commit"
    };
    match &outcome.candidates[..] {
        [] => {}
        [first] => lines.push(format!("{first_commit} is {} ({})", first.id, first.subject)),
        range @ [.., last] => {
            let count = range.len();
            lines.push(format!(
                "{first_commit} is one of these {count}, which could not be told apart:"
            ));
            lines.extend(range.iter().take(MOST_LISTED).map(|commit| format!("  {commit}")));
            if count > MOST_LISTED {
                lines.push(format!("  and so on, up to {last}"));
            }
        }
    }
    let mut text: String = lines.iter().map(|line| printable(line) + "\n").collect();
    if let Some(explanation) = &outcome.explanation {
        text += &format!(
            "\n{}",
            Listing::default().as_text(from_ref(explanation), &[], crate::cli::console::palette())
        );
    }
    text
}

#[derive(Serialize)]
struct OutcomeJson<'a> {
    first_bad: Option<&'a str>,
    candidates: &'a [Commit],
    ends: &'a Option<Row>,
    steps: Vec<StepJson<'a>>,
    notes: Vec<&'a str>,
    coded_notes: &'a [CodedNote],
    #[serde(skip_serializing_if = "Option::is_none")]
    parts: Option<Vec<PartChange>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    explanation: Option<Box<RawValue>>,
}

#[derive(Serialize)]
struct StepJson<'a> {
    #[serde(flatten)]
    commit: &'a Commit,
    verdict: &'static str,
    change: Option<f64>,
    interval: Option<(f64, f64)>,
    run_id: Option<&'a str>,
    reason: Option<String>,
}

pub(crate) fn bisection_as_json(outcome: &Outcome) -> String {
    let coded_notes: Vec<CodedNote> = outcome.notes.iter().map(coded).collect();
    let steps = outcome.steps.iter().map(|step| StepJson {
        commit: &step.commit,
        verdict: verdict(step),
        change: step.change(),
        interval: step.row.as_ref().and_then(|row| row.interval),
        run_id: step.run_id.as_deref(),
        reason: why_skipped(step),
    });
    let json = OutcomeJson {
        first_bad: outcome.first_bad.as_ref().map(|commit| commit.id.as_str()),
        candidates: &outcome.candidates,
        ends: &outcome.ends,
        steps: steps.collect(),
        notes: coded_notes.iter().map(|note| note.text.as_str()).collect(),
        coded_notes: &coded_notes,
        parts: outcome.explanation.as_ref().map(Explanation::top_causes),
        explanation: outcome.explanation.as_ref().and_then(|explanation| {
            RawValue::from_string(Listing::default().as_json(from_ref(explanation), &[])).ok()
        }),
    };
    serde_json::to_string(&json).expect("steps have only text for keys") + "\n"
}

fn describe(row: &Row) -> String {
    let [_, name, metric, base, new, change, interval, _] = row.cells();
    let mut text = format!("{metric} of {name} goes from {base} to {new}");
    if !change.is_empty() {
        text += &format!(", {change}");
    }
    if !interval.is_empty() {
        text += &format!(" ({interval})");
    }
    text
}

fn verdict(step: &Step) -> &'static str {
    match step.finding {
        Finding::Good => "good",
        Finding::Bad => "bad",
        Finding::Skipped(_) => "skipped",
    }
}

fn why_skipped(step: &Step) -> Option<String> {
    let Finding::Skipped(skip) = &step.finding else { return None };
    Some(match skip {
        Skip::Failed(failure) => failures::describe(failure),
        Skip::LacksMetric(metric) => format!("it has no {metric}"),
        Skip::NotSettled => {
            let row = step.row.as_ref()?;
            row.notes.first().cloned().unwrap_or(format!("the metric is {}", row.verdict.as_str()))
        }
    })
}

fn step_line(step: &Step) -> String {
    let line = format!("{} is {}", step.commit, verdict(step));
    let details: Vec<String> =
        step.change().map(percent).into_iter().chain(why_skipped(step)).collect();
    if details.is_empty() { line } else { format!("{line}: {}", details.join("; ")) }
}

fn coded(note: &Note) -> CodedNote {
    let other_cause = |commit: &Commit, change: f64, whole: f64, flag: &str, part: &str| {
        let commit = commit.short();
        format!(
            "Of the {} between the ends, {commit} has {}; bisect again with {flag} {commit} for {part}.",
            percent(whole),
            percent(change)
        )
    };
    let (code, text) = match note {
        Note::EndsNotSettled(row) => (
            "ends_not_settled",
            format!("The ends do not clearly differ: {}; {}.", describe(row), row.notes.join("; ")),
        ),
        Note::EndsAlike(row) => (
            "ends_alike",
            format!("The ends do not differ that way by the limit: {}.", describe(row)),
        ),
        Note::CauseOutside { causes } => (
            "cause_outside_repository",
            format!(
                "The history shows a change between these commits, so its cause lies outside the repository{}.",
                if causes.is_empty() {
                    ". No recorded software changed there".to_owned()
                } else {
                    format!(": {}", causes.join("; "))
                }
            ),
        ),
        Note::NotInPaths => (
            "not_in_paths",
            "No commit that touches --path has the change; bisect again without it.".to_owned(),
        ),
        Note::UnmeasuredBefore { count } => (
            "unmeasured_before",
            format!(
                "--path left out {} just before it. If the cause may lie elsewhere, bisect again without --path.",
                counted(*count as u64, "commit")
            ),
        ),
        Note::OthersRegressed { count } => (
            "others_regressed",
            format!(
                "{} changed as well; --only and --test choose which is followed.",
                counted(*count as u64, "other metric")
            ),
        ),
        Note::PreferredNotSettled { followed, preferred } => (
            "preferred_metric_not_settled",
            format!(
                "{followed} is followed, since the ends do not clearly differ otherwise: {}.",
                describe(preferred)
            ),
        ),
        Note::EarlierCause { last_good, change, whole } => {
            ("earlier_cause", other_cause(last_good, *change, *whole, "--bad", "that part"))
        }
        Note::LaterCause { first_bad, change, whole } => {
            ("later_cause", other_cause(first_bad, *change, *whole, "--good", "the rest"))
        }
        Note::UnusedSetting(note) => return note.coded(),
    };
    CodedNote { code, text }
}
