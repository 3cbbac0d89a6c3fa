//! What a bisection found, step by step.

use crate::judge;
use crate::judge::compare::Row;
use crate::judge::explain::Explanation;
use crate::measure::paired::Failure;
use crate::measure::revisions::Commit;

/// If the first bad commit has less than this share, another is likely to have the rest.
const SHARE_OF_ALL: f64 = 0.75;

pub(crate) enum Finding {
    Good,
    Bad,
    Skipped(Skip),
}

/// Why a commit is neither good nor bad.
pub(crate) enum Skip {
    Failed(Box<Failure>),
    LacksMetric(String),
    /// The step's row says why.
    NotSettled,
}

pub(crate) struct Step {
    pub(crate) commit: Commit,
    pub(crate) finding: Finding,
    /// The followed metric against the good end, if the commit could be measured.
    pub(crate) row: Option<Row>,
    pub(crate) run_id: Option<String>,
}

pub(crate) enum Note {
    /// The worst row of the ends is not settled.
    EndsNotSettled(Row),
    /// The worst row of the ends is no regression.
    EndsAlike(Row),
    /// The history has a change between the ends, with these things that changed beside the code.
    CauseOutside {
        causes: Vec<String>,
    },
    /// So many commits between the last good one and the first bad one do not touch the given paths.
    UnmeasuredBefore {
        count: usize,
    },
    /// No commit that touches the given paths has the change.
    NotInPaths,
    OthersRegressed {
        count: usize,
    },
    /// A metric that would be followed in preference is not settled between the ends.
    PreferredNotSettled {
        followed: String,
        preferred: Row,
    },
    /// The last good commit has a good part of the `whole` change between the ends.
    EarlierCause {
        last_good: Commit,
        change: f64,
        whole: f64,
    },
    /// The first bad commit lacks a good part of it.
    LaterCause {
        first_bad: Commit,
        change: f64,
        whole: f64,
    },
    /// A rule or a pattern matches nothing.
    UnusedSetting(judge::note::Note),
}

#[derive(Default)]
pub(crate) struct Outcome {
    /// Then a commit counts as bad if it has the improvement.
    pub(crate) seeks_improvement: bool,
    pub(crate) first_bad: Option<Commit>,
    /// The commits that may be the first bad one, oldest first.
    pub(crate) candidates: Vec<Commit>,
    /// The metric that was followed, as the two ends have it.
    pub(crate) ends: Option<Row>,
    pub(crate) steps: Vec<Step>,
    pub(crate) notes: Vec<Note>,
    /// What profiles of the first bad commit and of its parent showed.
    pub(crate) explanation: Option<Explanation>,
}

impl Step {
    pub(super) fn skipped(commit: Commit, why: Skip) -> Self {
        Self { commit, finding: Finding::Skipped(why), row: None, run_id: None }
    }

    /// Against the good end.
    pub(crate) fn change(&self) -> Option<f64> {
        self.row.as_ref()?.change
    }
}

/// A share of a change, on the scale on which changes add up.
pub(super) fn share_of(change: f64, share: f64) -> f64 {
    if change > -1.0 { (share * change.ln_1p()).exp_m1() } else { share * change }
}

impl Outcome {
    /// Notes it if the commits before or after the first bad one have a part of the `whole` change.
    pub(super) fn note_other_causes(&mut self, first_bad: &Commit, last_good: &Commit, whole: f64) {
        let change_at =
            |commit: &Commit| self.steps.iter().find(|step| step.commit == *commit)?.change();
        if let Some(change) = change_at(last_good)
            && change / share_of(whole, 1.0 - SHARE_OF_ALL) > 1.0
        {
            self.notes.push(Note::EarlierCause { last_good: last_good.clone(), change, whole });
        }
        if let Some(change) = change_at(first_bad)
            && change / share_of(whole, SHARE_OF_ALL) < 1.0
        {
            self.notes.push(Note::LaterCause { first_bad: first_bad.clone(), change, whole });
        }
    }
}
