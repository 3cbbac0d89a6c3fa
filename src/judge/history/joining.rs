//! Makes findings of the candidates that are confirmed, and puts them in order.

use super::candidates::{Candidate, Setting};
use super::change::{Change, Direction, Kind, Status};
use super::finding::Finding;
use super::findings::Findings;
use crate::judge::remark::Remark;
use crate::judge::stats::together::{self, MOST_UNLIKE, Step};

impl Setting<'_> {
    /// Sorts the candidates into changes and suspects, and joins each kind.
    pub(super) fn join(
        &self,
        mut candidates: Vec<Candidate>,
        steps: &[Step],
        findings: &mut Findings,
    ) {
        for (Candidate { change, as_suspect, .. }, step) in candidates.iter_mut().zip(steps) {
            change.new = step.confirmed.is_some_and(|time| time >= self.history.latest_batch_began);
            if let Some(runs) = as_suspect.filter(|_| step.confirmed.is_none()) {
                change.note_first(&Remark::SeenIn { runs });
            }
        }
        let all = 0..candidates.len();
        let (confirmed, mut suspects): (Vec<usize>, Vec<usize>) =
            all.partition(|index| steps[*index].confirmed.is_some());
        suspects.retain(|index| candidates[*index].as_suspect.is_some());
        let [of_confirmed, of_suspects] =
            [&confirmed, &suspects].map(|chosen| together::join(steps, chosen.iter().copied()));
        for group in &of_confirmed {
            accept_as_a_whole(&group.steps, &mut candidates);
        }

        let mut numbers = vec![0; candidates.len()];
        let mut sorted = |mut chosen: Vec<usize>| {
            chosen.sort_by(|left, right| {
                let [left, right] = [left, right].map(|index| &candidates[*index].change);
                let kinds = (left.direction, left.status).cmp(&(right.direction, right.status));
                kinds.then(right.size().total_cmp(&left.size()))
            });
            chosen.iter().enumerate().for_each(|(number, index)| numbers[*index] = number);
            chosen
        };
        let [confirmed, suspects] = [confirmed, suspects].map(&mut sorted);
        [findings.findings, findings.suspected] = [of_confirmed, of_suspects].map(|groups| {
            let mut all: Vec<Finding> =
                groups.iter().map(|group| self.finding(group, &candidates, steps)).collect();
            all.iter().for_each(|finding| say_which_machines_moved(finding, &mut candidates));
            all.iter_mut()
                .flat_map(|finding| &mut finding.changes)
                .for_each(|index| *index = numbers[*index]);
            rank(&mut all);
            all
        });
        let mut changes: Vec<Option<Change>> =
            candidates.into_iter().map(|candidate| Some(candidate.change)).collect();
        [findings.changes, findings.suspects] = [confirmed, suspects]
            .map(|chosen| chosen.iter().filter_map(|index| changes[*index].take()).collect());
    }
}

/// The series that join an accepted finding are accepted with it, unless they are far worse.
fn accept_as_a_whole(members: &[usize], candidates: &mut [Candidate]) {
    let changes = members.iter().map(|index| &candidates[*index].change);
    let accepted = changes.filter(|change| change.accepted_as_finding.is_some());
    let Some((_, remark)) = accepted.clone().find_map(|change| change.accepted_as_finding.clone())
    else {
        return;
    };
    let has_failure = accepted.clone().any(|change| change.kind == Kind::Failure);
    let largest = accepted.map(Change::first_size).fold(0.0, f64::max);
    for index in members {
        let change = &mut candidates[*index].change;
        let is_covered = if change.kind == Kind::Failure {
            has_failure
        } else {
            change.first_size() <= MOST_UNLIKE * largest
        };
        if change.is_open_regression() && is_covered {
            change.note(&remark);
            change.status = Status::Accepted;
        }
    }
}

/// Only the whole finding shows that, since a machine may have moved later or in another test.
fn say_which_machines_moved(finding: &Finding, candidates: &mut [Candidate]) {
    let Some(note) =
        finding.coded_notes.iter().find(|note| note.code == "only_some_machines_moved")
    else {
        return;
    };
    for index in &finding.changes {
        let Candidate { change, peers, .. } = &mut candidates[*index];
        if !peers.stayed.is_empty() {
            change.notes.push(note.text.clone());
            change.coded_notes.push(note.clone());
        }
    }
}

/// Open regressions come first: the new ones, then by weight, and the old ones last. Others go by time.
pub(super) fn rank(findings: &mut [Finding]) {
    findings.sort_by(|left, right| {
        let kind = |finding: &Finding| (finding.direction, finding.status);
        let by_kind = kind(left).cmp(&kind(right));
        if kind(left) == (Direction::Worse, Status::Open) {
            let urgency = |finding: &Finding| (!finding.new, finding.old);
            by_kind
                .then(urgency(left).cmp(&urgency(right)))
                .then(right.weight.total_cmp(&left.weight))
        } else {
            by_kind.then(right.time.unix_micros().cmp(&left.time.unix_micros()))
        }
    });
}
