//! What a bisection found, step by step.

use serde::Serialize;

use crate::cli::console::printable;
use crate::cli::paired::Commit;
use crate::judge::compare::Row;
use crate::support::percent;

/// If the first bad commit has less than this share, another is likely to have the rest.
const SHARE_OF_ALL: f64 = 0.75;
/// So many commits of a range are listed.
const MOST_LISTED: usize = 20;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Finding {
    Good,
    Bad,
    Skipped,
}

#[derive(Serialize)]
pub(super) struct Step {
    #[serde(flatten)]
    pub(super) commit: Commit,
    pub(super) verdict: Finding,
    /// Against the good end.
    change: Option<f64>,
    interval: Option<(f64, f64)>,
    run_id: Option<String>,
    /// Why it was skipped.
    reason: Option<String>,
}

#[derive(Default, Serialize)]
pub(super) struct Outcome {
    pub(super) first_bad: Option<String>,
    /// The commits that may be the first bad one, oldest first.
    pub(super) candidates: Vec<Commit>,
    /// The metric that was followed, as the two ends have it.
    pub(super) ends: Option<Row>,
    pub(super) steps: Vec<Step>,
    pub(super) notes: Vec<String>,
}

pub(super) fn describe(row: &Row) -> String {
    let [_, name, metric, base, new, change, interval, _] = row.cells();
    let interval = if interval.is_empty() { interval } else { format!(" ({interval})") };
    let comma = if change.is_empty() { "" } else { ", " };
    format!("{metric} of {name} goes from {base} to {new}{comma}{change}{interval}")
}

impl Step {
    pub(super) fn measured(commit: Commit, verdict: Finding, row: &Row, run_id: String) -> Self {
        let reason = (verdict == Finding::Skipped).then(|| {
            row.notes.first().cloned().unwrap_or(format!("the metric is {}", row.verdict.as_str()))
        });
        Self {
            commit,
            verdict,
            change: row.change,
            interval: row.interval,
            run_id: Some(run_id),
            reason,
        }
    }

    pub(super) fn skipped(commit: Commit, reason: String) -> Self {
        Self {
            commit,
            verdict: Finding::Skipped,
            change: None,
            interval: None,
            run_id: None,
            reason: Some(reason),
        }
    }

    pub(super) fn line(&self) -> String {
        let verdict = ["good", "bad", "skipped"][self.verdict as usize];
        let details = self.change.map(percent).into_iter().chain(self.reason.clone());
        let details = Vec::from_iter(details).join("; ");
        format!(
            "{} is {verdict}{}{details}",
            self.commit,
            if details.is_empty() { "" } else { ": " }
        )
    }
}

/// A share of a change, on the scale on which changes add up.
pub(super) fn share_of(change: f64, share: f64) -> f64 {
    if change > -1.0 { (share * change.ln_1p()).exp_m1() } else { share * change }
}

impl Outcome {
    /// Says so if the commits before or after the first bad one have a part of the change.
    pub(super) fn other_causes(&self, bad: &Commit, last_good: &Commit, ends: &Row) -> Vec<String> {
        let Some(whole) = ends.change else { return Vec::new() };
        let change_at =
            |commit: &Commit| self.steps.iter().find(|step| step.commit == *commit)?.change;
        let earlier =
            change_at(last_good).filter(|own| own / share_of(whole, 1.0 - SHARE_OF_ALL) > 1.0);
        let later = change_at(bad).filter(|own| own / share_of(whole, SHARE_OF_ALL) < 1.0);
        let note = |own: f64, commit: &Commit, end: &str, part: &str| {
            let (whole, own, commit) = (percent(whole), percent(own), commit.short());
            format!(
                "Of the {whole} between the ends, {commit} has {own}; bisect again with --{end} {commit} for {part}."
            )
        };
        let earlier = earlier.map(|own| note(own, last_good, "bad", "that part"));
        earlier.into_iter().chain(later.map(|own| note(own, bad, "good", "the rest"))).collect()
    }

    pub(super) fn text(&self) -> String {
        let mut lines = Vec::from_iter(
            self.ends
                .iter()
                .filter(|_| !self.steps.is_empty())
                .map(|ends| format!("Between the ends, {}.", describe(ends))),
        );
        lines.extend(self.steps.iter().map(|step| format!("  {}", step.line())));
        lines.extend(self.notes.clone());
        match &self.candidates[..] {
            [] => {}
            [first] => {
                lines.push(format!("The first bad commit is {} ({})", first.id, first.subject))
            }
            range => {
                lines.push(format!(
                    "The first bad commit is one of these {}, which could not be told apart:",
                    range.len()
                ));
                lines.extend(range.iter().take(MOST_LISTED).map(|commit| format!("  {commit}")));
                lines.extend(
                    (range.len() > MOST_LISTED)
                        .then(|| format!("  and so on, up to {}", range[range.len() - 1])),
                );
            }
        }
        lines.iter().map(|line| printable(line) + "\n").collect()
    }
}
