//! Which runs count on each side. docs/compare.md states the rules.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};
use serde::Serialize;

use super::catalog::{Attempt, Catalog};
use crate::model::{Kept, Run};
use crate::support::{counted, some_of};

/// A pause between commands tells where a suite began if it is this long, in microseconds.
const LONG_PAUSE: i64 = 600_000_000;

/// A run without its results, and their attempts. On a new path each has a `D` beside it.
pub(super) struct Loaded<D> {
    pub(super) run: Run,
    pub(super) tests: Vec<Kept<(Attempt, Option<D>)>>,
    /// The index of the path in which it was found.
    pub(super) path: usize,
    pub(super) on_base_path: bool,
    pub(super) on_new_path: bool,
    /// For another harness's file, what it shares with that file of other nights.
    pub(super) label: String,
}

/// The ids of the runs that a comparison used and left out, oldest first.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct RunsUsed {
    /// The base's.
    pub base: Vec<String>,
    /// The new side's.
    pub new: Vec<String>,
    /// Those in the given paths that are on neither side.
    pub left_out: Vec<String>,
    /// How many suites the base's and the new side's make up.
    #[serde(skip)]
    pub(super) suites: [usize; 2],
}

impl<D> Loaded<D> {
    pub(super) fn attempts(&self) -> impl Iterator<Item = &Attempt> {
        self.tests.iter().map(|kept| &kept.test.0)
    }

    pub(super) fn attempts_mut(&mut self) -> impl Iterator<Item = &mut Attempt> {
        self.tests.iter_mut().map(|kept| &mut kept.test.0)
    }

    /// When a journal took its first result.
    pub(super) fn recorded_at(&self) -> Option<i64> {
        self.tests.first().map(|test| test.recorded_at).filter(|at| *at != 0)
    }

    /// The time since the run before it ended. Another commit counts as the longest pause.
    fn pause_after(&self, before: &Self) -> i64 {
        let commit = |loaded: &Self| loaded.run.sessions.first()?.trt_change_id.to_label();
        let ended = before.tests.last().map(|test| test.recorded_at).filter(|at| *at != 0);
        match (commit(self).zip(commit(before)), self.run.began().or(self.recorded_at()).zip(ended))
        {
            (Some((own, other)), _) if own != other => i64::MAX,
            (_, Some((began, ended))) => began.saturating_sub(ended),
            _ => 0,
        }
    }
}

/// Equal for attempts of one test. Two harnesses may each report on it, as pytest-benchmark and JUnit do.
pub(super) fn identity(attempt: &Attempt, catalog: &Catalog) -> u64 {
    let conditions = catalog.conditions(attempt.conditions);
    FixedState::default().hash_one((
        attempt.name,
        conditions.rank,
        &conditions.machine,
        &conditions.harness,
    ))
}

/// Where the last `count` suites begin.
pub(super) fn last_suites<D>(runs: &[Loaded<D>], count: usize, catalog: &Catalog) -> usize {
    if runs.len() <= count {
        return 0;
    }
    let starts = suite_starts(runs, catalog);
    starts[starts.len().saturating_sub(count.max(1))]
}

/// A suite is successive runs of different tests, as a series of commands makes. Suites are counted
/// from the oldest run on, since counting back would take an older result for one that is missing.
pub(super) fn suite_starts<D>(runs: &[Loaded<D>], catalog: &Catalog) -> Vec<usize> {
    if runs.len() <= 1 {
        return vec![0];
    }
    let (mut starts, mut last_run_of) = (vec![0], HashMap::default());
    for (index, loaded) in runs.iter().enumerate() {
        let file = loaded.run.file.as_ref().map(|_| FixedState::default().hash_one(&loaded.label));
        let earlier = |key: u64| last_run_of.get(&key).map(|run| *run as usize);
        let repeated = match file {
            _ if !loaded.tests.is_empty() => {
                loaded.attempts().filter_map(|attempt| earlier(identity(attempt, catalog))).max()
            }
            // Older results must not pass for those of a run that has none.
            Some(file) => earlier(file),
            None => (index + 1 == runs.len()).then(|| index - 1),
        };
        if let Some(repeated) =
            repeated.filter(|run| starts.last().is_some_and(|start| run >= start))
        {
            // A new suite may have begun with tests that the last one lacked.
            let pause = |index: &usize| runs[*index].pause_after(&runs[index - 1]);
            let is_clear =
                |start: &usize| pause(start) >= LONG_PAUSE && pause(start) / 4 > pause(&index);
            starts.push((repeated + 1..index).max_by_key(pause).filter(is_clear).unwrap_or(index));
        }
        let keys = loaded.attempts().map(|attempt| identity(attempt, catalog)).chain(file);
        last_run_of.extend(keys.map(|key| (key, index as u32)));
    }
    starts
}

/// Drops the runs that came before by another path, as those of a merged copy do.
pub(super) fn drop_copies<D>(runs: &mut Vec<Loaded<D>>, seen: &mut HashSet<(String, i64)>) {
    runs.retain(|loaded| {
        loaded.recorded_at().is_none_or(|at| seen.insert((loaded.run.run_id.clone(), at)))
    });
}

impl RunsUsed {
    /// Such as "Base: 3 runs (a, b, c). New: 1 run in 2 parts (d, e)."
    #[cfg(feature = "analysis")]
    pub(crate) fn sentence(&self) -> String {
        let side = |ids: &[String], suites: usize| match ids.len() > suites {
            true => format!("{} in {}", counted(suites as u64, "run"), describe(ids, "part")),
            false => describe(ids, "run"),
        };
        format!(
            "Base: {}. New: {}.",
            side(&self.base, self.suites[0]),
            side(&self.new, self.suites[1])
        )
    }
}

pub(super) fn describe(ids: &[String], noun: &str) -> String {
    let mut distinct = ids.to_vec();
    distinct.dedup();
    let names = match &distinct[..] {
        [first, _, _, _, .., last] => format!("{first} to {last}"),
        few => some_of(few, 4),
    };
    format!("{} ({names})", counted(ids.len() as u64, noun))
}
