//! The order of runs by their commits: by git's ancestry, or else by the commits' dates, or else by
//! when each commit first ran.

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::Inference;
use crate::dataset::Context;
use crate::support::{DAY, short_commit};

struct Commit {
    depth: Option<u32>,
    date: Option<i64>,
    first_run: i64,
    /// Where it stands on the axis of time.
    position: i64,
}

/// Sorts the indices of some contexts.
pub(crate) fn sort(contexts: &[&Context], chosen: &mut [u32]) -> Vec<Inference> {
    let context = |index: &u32| contexts[*index as usize];
    let mut commits = IndexMap::<&str, Commit, RandomState>::default();
    for context in chosen.iter().map(context) {
        let Some(id) = context.commit.as_deref() else { continue };
        let blank = Commit { depth: None, date: None, first_run: context.time, position: 0 };
        let commit = commits.entry(id).or_insert(blank);
        commit.depth = commit.depth.max(context.commit_depth);
        commit.date = commit.date.into_iter().chain(context.commit_time).min();
        commit.first_run = commit.first_run.min(context.time);
    }
    let mut notes = Vec::new();
    notes.extend(drop_impossible_dates(&mut commits));
    commits
        .values_mut()
        .for_each(|commit| commit.position = commit.date.unwrap_or(commit.first_run));
    commits.sort_by(|left_id, left, right_id, right| {
        (left.position, left.first_run, left_id).cmp(&(right.position, right.first_run, right_id))
    });
    notes.extend(contradiction(&commits));
    follow_ancestry(&mut commits);

    chosen.sort_by_cached_key(|index| {
        let context = context(index);
        let commit = context.commit.as_deref().map(|id| &commits[id]);
        let position =
            commit.map(|commit| commit.position).or(context.commit_time).unwrap_or(context.time);
        // A table may have only dates, and then the run 9 comes before the run 10.
        let depth = commit.and_then(|commit| commit.depth);
        (position, depth, context.time, context.run_id.len(), context.run_key(), context)
    });
    notes
}

/// No commit runs before it is made. A day allows for clocks in other zones.
fn drop_impossible_dates(commits: &mut IndexMap<&str, Commit, RandomState>) -> Option<Inference> {
    let mut named = Vec::new();
    for (id, commit) in commits.iter_mut() {
        let was_impossible =
            commit.date.take_if(|date| *date > commit.first_run.saturating_add(DAY)).is_some();
        if was_impossible && commit.depth.is_none() {
            named.push(short_commit(id, 7));
        }
    }
    named.sort_unstable();
    (!named.is_empty()).then_some(Inference::CommitsDatedAfterRuns { commits: named })
}

/// The first neighbours by date that ran in the other order, unless git has ordered both.
fn contradiction(commits: &IndexMap<&str, Commit, RandomState>) -> Option<Inference> {
    let dated: Vec<_> = commits.iter().filter(|(_, commit)| commit.date.is_some()).collect();
    let is_contradiction = |[(_, earlier), (_, later)]: &&[(&&str, &Commit); 2]| {
        earlier.first_run > later.first_run && (earlier.depth.is_none() || later.depth.is_none())
    };
    let [(earlier, _), (later, _)] = dated.array_windows().find(is_contradiction)?;
    Some(Inference::DatesContradictRuns {
        earlier: short_commit(earlier, 7),
        later: short_commit(later, 7),
    })
}

/// The commits whose depth is known share out their positions in that order. The others stay.
fn follow_ancestry(commits: &mut IndexMap<&str, Commit, RandomState>) {
    let mut known: Vec<&mut Commit> =
        commits.values_mut().filter(|commit| commit.depth.is_some()).collect();
    let positions: Vec<i64> = known.iter().map(|commit| commit.position).collect();
    known.sort_by_key(|commit| (commit.depth, commit.first_run));
    for (commit, position) in known.into_iter().zip(positions) {
        commit.position = position;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::Coded;

    /// Each run has its commit, that commit's day and depth, and its own day.
    fn sorted(runs: &[(&str, Option<i64>, Option<u32>, i64)]) -> (String, Vec<&'static str>) {
        let context =
            |(commit, date, depth, day): &(&str, Option<i64>, Option<u32>, i64)| Context {
                commit: Some((*commit).to_owned()),
                commit_time: date.map(|day| day * DAY),
                commit_depth: *depth,
                time: day * DAY,
                ..Context::default()
            };
        let contexts: Vec<Context> = runs.iter().map(context).collect();
        let mut order: Vec<u32> = (0..runs.len() as u32).rev().collect();
        let notes = sort(&contexts.iter().collect::<Vec<_>>(), &mut order);
        (
            order.iter().map(|index| runs[*index as usize].0).collect(),
            notes.iter().map(Coded::code).collect(),
        )
    }

    #[test]
    fn ancestry_overrules_dates() {
        let rebased =
            [("a", Some(9), Some(1), 20), ("b", Some(5), Some(2), 21), ("c", Some(1), Some(3), 22)];
        assert_eq!(sorted(&rebased), ("abc".to_owned(), vec![]));
    }

    #[test]
    fn older_rows_without_a_depth_keep_their_place() {
        let mixed =
            [("a", Some(1), None, 1), ("b", Some(4), Some(7), 5), ("c", Some(3), Some(8), 6)];
        assert_eq!(sorted(&mixed), ("abc".to_owned(), vec![]));
    }

    #[test]
    fn dates_that_contradict_the_runs_are_named() {
        let rebased = [("a", Some(9), None, 20), ("b", Some(5), None, 21)];
        assert_eq!(sorted(&rebased), ("ba".to_owned(), vec!["commit_order_uncertain"]));
    }

    #[test]
    fn a_date_after_the_first_run_is_not_believed() {
        let future = [("a", Some(1), None, 1), ("b", Some(400), None, 2), ("c", Some(3), None, 3)];
        assert_eq!(sorted(&future), ("abc".to_owned(), vec!["commit_dated_after_run"]));
    }
}
